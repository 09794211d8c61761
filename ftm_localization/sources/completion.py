"""Completing live scans: the device's name and antenna, its odometry, and their numbers."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
import uuid
from collections.abc import Iterator

from ftm_localization.formats.limits import MAX_DEVICES, floor_number
from ftm_localization.formats.settings import DeviceSettings
from ftm_localization.model.odometry import OdometryJoiner
from ftm_localization.model.scan import Scan


class Completer:
    """Odometry, reference poses and a floor belong to the device named, else the first heard."""

    def __init__(self, settings: DeviceSettings, has_odometry: bool = False) -> None:
        self.robot = settings.device.strip()
        self.joiner = OdometryJoiner()
        self.floor = floor_number(settings.device_floor)  # that the robot says it is on
        self._settings, self._has_odometry = settings, has_odometry
        # A device that comes back after being crowded out starts a new run.
        self._run = functools.lru_cache(MAX_DEVICES)(_new_run)

    def completed(self, scan: Scan) -> Scan:
        scan = self._settings.applied(scan)
        self.robot = self.robot or scan.device
        if scan.device == self.robot:
            scan = self.joiner.join(_without_steps(scan) if self._has_odometry else scan)
        return self._numbered(scan)

    def idle_scan(self) -> Scan | None:
        """An empty scan, if one is due because odometry flows and ranges do not."""
        scan = self.joiner.idle_scan(self.robot) if self.robot else None
        return scan and self._numbered(self._settings.applied(scan))

    def _numbered(self, scan: Scan) -> Scan:
        run_id, sequence = self._run(scan.device)
        floor = self.floor if scan.device == self.robot and scan.floor is None else scan.floor
        return dataclasses.replace(scan, run_id=run_id, sequence=next(sequence), floor=floor)


def _without_steps(scan: Scan) -> Scan:
    """A phone on a robot may take its jolts for steps. They must never pass for its odometry."""
    ranges = scan.ranges.copy()
    ranges["odom_x"] = ranges["odom_y"] = ranges["odom_yaw"] = math.nan
    return dataclasses.replace(scan, ranges=ranges, odometry=None, odometry_segment=0)


def _new_run(device: str) -> tuple[str, Iterator[int]]:
    return uuid.uuid4().hex[:16], itertools.count()
