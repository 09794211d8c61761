"""A tracker for each device that is heard."""

from __future__ import annotations

from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.pose import Pose
from ftm_localization.model.scan import Scan
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.tracker import Tracker


class Trackers:
    """With `use_odometry` None, each device uses odometry from its first scan that has some."""

    def __init__(self, settings: TrackerSettings, use_odometry: bool | None = None) -> None:
        self.by_device: dict[str, Tracker] = {}
        self.refused = 0  # scans of devices beyond `max_devices`
        self.settings, self._use_odometry = settings, use_odometry
        self._map = ApMap()
        self._heard_s: dict[str, float] = {}

    def set_settings(self, settings: TrackerSettings) -> None:
        self.settings = settings
        for tracker in self.by_device.values():
            tracker.set_settings(settings)

    def set_map(self, ap_map: ApMap) -> None:
        self._map = ap_map
        for tracker in self.by_device.values():
            tracker.set_map(ap_map)

    def update(self, scan: Scan) -> Pose | None:
        """The pose of the scan's device, or None before its first fix."""
        tracker = self.tracker_for(scan)
        return tracker.update(scan) if tracker else None

    def tracker_for(self, scan: Scan) -> Tracker | None:
        """That of the scan's device, which is new if need be. None where there is no room."""
        tracker = self.by_device.get(scan.device)
        if tracker is None and len(self.by_device) >= self.settings.max_devices:
            self.lapse(scan.stamp_s)
            if len(self.by_device) >= self.settings.max_devices:
                self.refused += 1
                return None
        driven = scan.odometry is not None if self._use_odometry is None else self._use_odometry
        if tracker is None:
            tracker = self.by_device[scan.device] = Tracker(scan.device, self.settings, driven)
            tracker.set_map(self._map)
        tracker.use_odometry |= driven
        self._heard_s[scan.device] = scan.stamp_s
        return tracker

    def lapse(self, now_s: float) -> list[str]:
        """Stop following the devices that have fallen silent, and name them."""
        timeout_s = self.settings.device_timeout
        gone = [d for d, heard_s in self._heard_s.items() if not abs(now_s - heard_s) <= timeout_s]
        for device in gone:
            del self.by_device[device], self._heard_s[device]
        return gone
