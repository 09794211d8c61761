"""Which devices a localizer follows, and which of them its main topics show."""

from __future__ import annotations

from collections.abc import Callable

from ftm_localization.errors import FtmError
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose import Pose, TrackingState
from ftm_localization.model.scan import Scan
from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.localizer_settings import LocalizerNodeSettings
from ftm_localization.tracking.fleet import Trackers
from ftm_localization.tracking.resume import SavedPose
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.status import Cause
from ftm_localization.tracking.tracker import Tracker

_LEVELS = {TrackingState.OK: Level.OK, TrackingState.LOST: Level.ERROR}


class Following:
    """Follows one device for good, or else every device for as long as it is heard."""

    def __init__(self, settings: LocalizerNodeSettings, tracking: TrackerSettings) -> None:
        self.trackers = Trackers(tracking, settings.use_odometry)
        self.single = bool(settings.use_odometry or settings.device or settings.base_frame_id)
        self.primary = settings.device or None
        self.poses: dict[str, Pose] = {}  # the latest of each device, oldest device first
        self._settings = settings
        self._map_id = ""
        self._first_step: Callable[[Tracker], None] | None = None  # for a tracker yet to come
        self._latest: Scan | None = None
        self._ignored = self._second_robot = ""

    @property
    def tracker(self) -> Tracker | None:
        """That of the primary device."""
        return None if self.primary is None else self.trackers.by_device.get(self.primary)

    @property
    def shown(self) -> str:
        """The device whose state the main topic shows: before any fix, the last one heard."""
        return self.primary or (self._latest.device if self._latest else "")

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
        tracker = self.trackers.tracker_for(scan)
        if tracker is None:
            return None
        if self._first_step:
            self._first_step(tracker)
            self._first_step = None
        pose = tracker.update(scan)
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
        self._tell(lambda tracker: tracker.set_pose(*given))

    def resume(self, saved: SavedPose) -> None:
        self._tell(lambda tracker: tracker.resume(saved))

    def _tell(self, step: Callable[[Tracker], None]) -> None:
        trackers = list(self.trackers.by_device.values())
        if len(trackers) > 1:
            raise FtmError("several devices are followed, and it names none. Set `device`")
        if trackers:
            step(trackers[0])
        else:
            self._first_step = step

    def reinitialize(self) -> None:
        self._first_step = None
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

    def status(self, device: str, now_s: float) -> tuple[TrackingState, str]:
        """The state and its cause."""
        tracker, pose = self.trackers.by_device.get(device), self.poses.get(device)
        # With no scans the odometry is missing too, so not even the covariance can keep up.
        if pose and now_s - pose.stamp_s > self.trackers.settings.device_timeout:
            return TrackingState.LOST, Cause.NO_SCANS.value
        if tracker:
            return tracker.state(now_s), tracker.cause(now_s)
        unfit = self._settings.use_odometry and self._ignored and not self._settings.device
        return TrackingState.INITIALIZING, (Cause.NO_ODOMETRY if unfit else Cause.NO_SCANS).value

    def health(self, now_s: float) -> Health:
        (state, cause), scan = self.status(self.shown, now_s), self._latest
        level = _LEVELS.get(state, Level.WARN)
        message = f"{state.value.capitalize()}: {cause}" if cause else "Tracking."
        if self._settings.use_odometry and self._second_robot:
            level = Level.ERROR
            message = f"Both {self.primary} and {self._second_robot} send odometry. Set `device`."
        elif scan is None and self._ignored and self._settings.device:
            message = f"No scan of {self.primary} comes, only of {self._ignored}. Check `device`."
        elif self._settings.use_odometry and (
            cause == Cause.NO_ODOMETRY or (scan and not self.poses and not scan.odometry)
        ):
            level = max(level, Level.WARN)
            message = "The scans carry no odometry. Check ranging_driver's use_odometry and odom."
        elif (
            self.trackers.refused
            and len(self.trackers.by_device) >= self.trackers.settings.max_devices
        ):
            level, message = Level.WARN, "Further devices are ignored: raise max_devices."
        values = {"state": state.value, "device": self.primary or "", "devices": len(self.poses)}
        return Health("tracking", level, message, values)
