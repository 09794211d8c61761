"""The settings of `ranging_driver`."""

from __future__ import annotations

from dataclasses import dataclass

from ftm_localization.settings import setting
from ftm_localization.sources.settings import PaceSettings, SourceSettings


@dataclass(frozen=True)
class DriverSettings(SourceSettings, PaceSettings):
    recording: tuple[str, ...] = setting(
        (), "A bag, ranges CSV or log, or several, to play in place of a live source.", is_path=True
    )
    odometry_file: str = setting("", "The recording's odometry, as CSV.", is_path=True)
    poses_file: str = setting("", "The recording's reference poses, as CSV.", is_path=True)
    loop: bool = setting(False, "Start the recording again when it ends.")
    flush_at_end: bool = setting(False, "Call ap_learner/flush when the recording ends.")
    exit_at_end: bool = setting(False, "End the node when the recording and that flush have ended.")
    wait_for_subscribers: int = setting(
        1, "How many subscribers a recording or standard input waits for.", low=0, high=1000
    )
    wait_for_nodes: tuple[str, ...] = setting(
        (), "The names of learner and localizer nodes that must be among those subscribers."
    )
    use_odometry: bool = setting(False, "Join the odometry of odom_topic to live ranges.")
    odom_topic: str = setting("odom", "The topic of nav_msgs/Odometry.")
    reference_topic: str = setting(
        "",
        "A topic of geometry_msgs/PoseWithCovarianceStamped from another localizer, such as "
        "amcl_pose, to join to live ranges.",
    )
    floor_topic: str = setting(
        "ftm/floor",
        "A topic of std_msgs/Int32 on which a robot says which floor it has reached, in place of "
        "device_floor. A number beyond 1,000 means that it does not know.",
    )
    best_effort: bool = setting(False, "Publish scans with best-effort delivery.")
