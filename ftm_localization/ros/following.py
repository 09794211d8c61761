"""Which devices a localizer follows, and which of them its main topics show."""

from __future__ import annotations

from ftm_localization.errors import FtmError
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose import Pose, TrackingState
from ftm_localization.model.scan import Scan
from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.localizer_settings import LocalizerNodeSettings
from ftm_localization.tracking.fleet import Trackers
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.tracker import Tracker

_STATE_HEALTH = {
    TrackingState.INITIALIZING: (Level.WARN, "No fix yet: it needs ranges to three placed APs."),
    TrackingState.OK: (Level.OK, "Tracking."),
    TrackingState.DEGRADED: (
        Level.WARN,
        "The pose is unsure: ranges or odometry are missing, or the robot has yet to move.",
    ),
    TrackingState.LOST: (
        Level.ERROR,
        "Lost: the ranges contradict the pose, or the scans have stopped. "
        "It recovers by itself as they come, or give an initialpose.",
    ),
}


class Following:
    """Follows one device for good, or else every device for as long as it is heard."""

    def __init__(self, settings: LocalizerNodeSettings, tracking: TrackerSettings) -> None:
        self.trackers = Trackers(tracking, settings.use_odometry)
        self.single = bool(settings.use_odometry or settings.device or settings.base_frame_id)
        self.primary = settings.device or None
        self.poses: dict[str, Pose] = {}  # the latest of each device, oldest device first
        self._settings, self._tracking = settings, tracking
        self._map_id = ""
        self._given: tuple[float, float, float, Floats] | None = None
        self._latest: Scan | None = None
        self._ignored = self._second_robot = ""

    @property
    def tracker(self) -> Tracker | None:
        """That of the primary device."""
        return None if self.primary is None else self.trackers.by_device.get(self.primary)

    def admits(self, scan: Scan) -> bool:
        if not self.single:
            return True
        fits = scan.odometry is not None or not self._settings.use_odometry
        if self.primary is None and fits:
            self.primary = scan.device
        if scan.device != self.primary:
            self._ignored = scan.device
            if scan.odometry is not None and not self._settings.device:
                self._second_robot = scan.device
        return scan.device == self.primary

    def update(self, scan: Scan) -> Pose | None:
        self._latest = scan
        pose = self.trackers.update(scan)
        if self._given and (tracker := self.trackers.by_device.get(scan.device)):
            given, self._given = self._given, None
            tracker.set_pose(*given)
        if pose is not None:
            self.poses[pose.device] = pose
            self.primary = pose.device if self.primary is None else self.primary
        return pose

    def set_map(self, ap_map: ApMap) -> bool:
        """Say whether it is another map, so that all earlier poses are void."""
        self.trackers.set_map(ap_map)
        another, self._map_id = ap_map.map_id != self._map_id, ap_map.map_id
        if another:
            self.poses.clear()
        return another

    def set_pose(self, given: tuple[float, float, float, Floats]) -> None:
        trackers = list(self.trackers.by_device.values())
        if len(trackers) > 1:
            raise FtmError("several devices are followed, and it names none. Set `device`")
        if trackers:
            trackers[0].set_pose(*given)
        else:
            self._given = given

    def reinitialize(self) -> None:
        self._given = None
        self.poses.clear()
        for tracker in self.trackers.by_device.values():
            tracker.reinitialize()

    def lapse(self, now_s: float) -> None:
        if self.single:
            return
        self.trackers.lapse(now_s)
        self.poses = {d: pose for d, pose in self.poses.items() if d in self.trackers.by_device}
        if self.tracker is None:
            self.primary = next(iter(self.poses), None)

    def state(self, device: str, now_s: float) -> TrackingState:
        tracker, pose = self.trackers.by_device.get(device), self.poses.get(device)
        # With no scans the odometry is missing too, so not even the covariance can keep up.
        if pose and now_s - pose.stamp_s > self._tracking.device_timeout:
            return TrackingState.LOST
        return tracker.state(now_s) if tracker else TrackingState.INITIALIZING

    def health(self, now_s: float) -> Health:
        state, scan = self.state(self.primary or "", now_s), self._latest
        level, message = _STATE_HEALTH[state]
        if self._settings.use_odometry and self._second_robot:
            level = Level.ERROR
            message = f"Both {self.primary} and {self._second_robot} send odometry. Set `device`."
        elif scan is None and self._ignored and self._settings.device:
            message = f"No scan of {self.primary} comes, only of {self._ignored}. Check `device`."
        elif self._settings.use_odometry and (scan.odometry is None if scan else self._ignored):
            level = max(level, Level.WARN)
            message = "The scans carry no odometry. Check ranging_driver's use_odometry and odom."
        elif self.trackers.refused and len(self.trackers.by_device) >= self._tracking.max_devices:
            level, message = Level.WARN, "Further devices are ignored: raise max_devices."
        values = {"state": state.value, "device": self.primary or "", "devices": len(self.poses)}
        return Health("tracking", level, message, values)
