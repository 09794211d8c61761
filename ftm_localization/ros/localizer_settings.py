"""The settings of `ekf_localizer`, beside those of the tracker itself."""

from __future__ import annotations

from dataclasses import dataclass

from ftm_localization.errors import FtmError
from ftm_localization.settings import Settings, setting

# These take effect while the node runs, and so do all of the tracker's.
CHANGEABLE = ("tf_broadcast", "transform_tolerance", "publish_amcl_pose")


@dataclass(frozen=True)
class LocalizerNodeSettings(Settings):
    map: str = setting(
        "",
        "A map or anchors file to localize on. Of broadcast maps, only revisions of that same "
        "map are then taken. Empty to follow the learner's broadcast.",
        is_path=True,
    )
    use_odometry: bool = setting(
        False, "Follow one robot with the odometry in its scans, and publish map -> odom."
    )
    device: str = setting(
        "",
        "The one device to follow. Empty for every device or, with use_odometry or "
        "base_frame_id, for the first that fits.",
    )
    best_effort: bool = setting(False, "Take scans with best-effort delivery.")
    global_frame_id: str = setting("map", "The frame of the map.")
    odom_frame_id: str = setting("odom", "The frame of the odometry.")
    base_frame_id: str = setting(
        "", "Without odometry, the frame to publish. Empty for one named after the device."
    )
    tf_broadcast: bool = setting(True, "Publish on /tf. Turn it off beside AMCL.")
    transform_tolerance: float = setting(
        1.0, "How far map -> odom is dated into the future.", unit="s", low=0.0, high=10.0
    )
    publish_amcl_pose: bool = setting(False, "Also publish the pose on amcl_pose, in AMCL's place.")
    set_initial_pose: bool = setting(
        False,
        "Start from the parameters initial_pose.x, initial_pose.y and initial_pose.yaw, and not "
        "from the saved pose.",
    )
    resume: bool = setting(
        True, "With use_odometry, save the pose, and go on from it after a restart in that place."
    )
    pose_file: str = setting(
        "",
        "Where the pose is saved. Empty for a file under $ROS_HOME/ftm_localization, or under "
        "use_sim_time for none.",
        is_path=True,
    )
    autostart: bool = setting(True, "Become active at once, with no lifecycle manager.")
    bond_heartbeat_period: float = setting(
        0.1,
        "Without autostart, the time between heartbeats to Nav2's lifecycle manager. 0 for none.",
        unit="s",
        low=0.0,
        high=2.0,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        child = self.odom_frame_id if self.use_odometry else self.base_frame_id
        if child == self.global_frame_id:
            raise FtmError("global_frame_id must differ from odom_frame_id and base_frame_id")
        for name in ("global_frame_id", "odom_frame_id", "base_frame_id"):
            frame_id = getattr(self, name)
            if frame_id.startswith("/") or not (frame_id or name == "base_frame_id"):
                raise FtmError(f"{name} must be a name with no leading slash, not {frame_id!r}")
