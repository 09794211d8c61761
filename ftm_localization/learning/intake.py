"""From one device's scans to its keyframes in the store."""

from __future__ import annotations

import math
from collections.abc import Callable

from ftm_localization.learning.evidence import MAX_LINK_S
from ftm_localization.learning.keyframes import merge
from ftm_localization.learning.window_store import WindowStore
from ftm_localization.model.motion import is_jump
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import RangeScreen, Reading, Rejection, is_sane

# Scans a period apart belong to two keyframes, in spite of jitter in their stamps.
PERIOD_SHARE = 0.95
# A range can come this late. An earlier one means that the clock was set back.
MAX_LATENESS_S = 2.0
REMEMBERED_RUNS = 100


class DeviceIntake:
    def __init__(self, store: WindowStore, keyframe_period_s: float) -> None:
        self.screen = RangeScreen()
        self.runs: dict[str, tuple[int, float]] = {}  # the last sequence number and stamp of each
        self.unsolved_s = 0.0  # the recording time that has gone into keyframes since a snapshot
        self._store = store
        self._period_s = PERIOD_SHARE * keyframe_period_s
        self._waiting: list[Reading] = []
        self._scan: Scan | None = None
        self._last: Reading | None = None
        self._last_odometry: Reading | None = None
        self._segment = -1
        self._continuity: tuple[str, int] | None = None
        self._closed_s = 0.0

    def add(self, scan: Scan, has_room: Callable[[int], bool] = bool) -> list[Reading]:
        """Take a scan in, and return those of its readings that are new and usable."""
        if not is_sane((scan.stamp_s,)):
            self.screen.rejected[0, Rejection.WILD] += max(len(scan.ranges), 1)
            return []
        if self._is_replayed(scan):
            return []
        readings = [reading for reading in self.screen.readings(scan) if has_room(reading.bssid)]
        for reading in readings:
            continuity = (scan.run_id, scan.odometry_segment)
            if continuity != self._continuity or self._is_leap(reading):
                self.flush()
                self._segment = self._store.new_segment(scan.device)
                self._continuity, self._closed_s = continuity, reading.stamp_s
                self._last_odometry = None
            elif self._waiting and reading.stamp_s - self._waiting[0].stamp_s >= self._period_s:
                self.flush()
            self._waiting.append(reading)
            self._scan, self._last = scan, reading
            if reading.odometry:
                self._last_odometry = reading
        return readings

    def flush(self) -> None:
        """Make a keyframe of the readings that wait for one."""
        if self._scan is not None and self._waiting:
            keyframe = merge(self._waiting, self._scan)
            self._store.add(self._segment, keyframe)
            self.unsolved_s += min(
                max(keyframe.stamp_s - self._closed_s, self._period_s), MAX_LINK_S
            )
            self._waiting, self._closed_s = [], keyframe.stamp_s

    def _is_leap(self, reading: Reading) -> bool:
        """Whether the clock was set back, or the odometry went further than a robot can."""
        if self._last and reading.stamp_s < self._last.stamp_s - MAX_LATENESS_S:
            return True
        last = self._last_odometry
        if not (last and last.odometry and reading.odometry):
            return False
        elapsed_s = min(abs(reading.stamp_s - last.stamp_s) + MAX_LATENESS_S, MAX_LINK_S)
        return is_jump(math.dist(last.odometry[:2], reading.odometry[:2]), 0.0, elapsed_s)

    def _is_replayed(self, scan: Scan) -> bool:
        """A recording that loops, or is played again, repeats its run id and sequence numbers."""
        if scan.run_id in self.runs:
            sequence, stamp_s = self.runs[scan.run_id]
            numbered = sequence > 0 and scan.run_id != ""
            if scan.sequence <= sequence and (numbered or scan.stamp_s <= stamp_s):
                return True
        elif len(self.runs) == REMEMBERED_RUNS:
            del self.runs[next(iter(self.runs))]
        self.runs[scan.run_id] = (scan.sequence, scan.stamp_s)
        return False
