"""The settings of `ekf_localizer`, beside those of the tracker itself."""

from __future__ import annotations

from dataclasses import dataclass

from ftm_localization.errors import FtmError
from ftm_localization.settings import Settings, setting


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

    def __post_init__(self) -> None:
        super().__post_init__()
        child = self.odom_frame_id if self.use_odometry else self.base_frame_id
        if child == self.global_frame_id:
            raise FtmError("global_frame_id must differ from odom_frame_id and base_frame_id")
        for name in ("global_frame_id", "odom_frame_id", "base_frame_id"):
            frame_id = getattr(self, name)
            if frame_id.startswith("/") or not (frame_id or name == "base_frame_id"):
                raise FtmError(f"{name} must be a name with no leading slash, not {frame_id!r}")
