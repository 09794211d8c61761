"""The checks that every range passes before the learner or a tracker sees it."""

from __future__ import annotations

import math
from collections import Counter
from enum import Enum
from typing import NamedTuple

from ftm_localization.model.non_measurements import NonMeasurements
from ftm_localization.model.scan import RangeStatus, Scan

# An uncalibrated device can read tens of metres short, and no Wi-Fi link reaches further.
MIN_RANGE_M, MAX_RANGE_M = -60.0, 200.0
# Two APs can tie by chance. Three that agree to the millimetre are a driver's filler value.
IDENTICAL_RANGES = 3
MAX_APS = 2000
# Stamps and coordinates beyond this are garbage, and their squares would overflow.
MAX_MAGNITUDE = 1e11


class Rejection(str, Enum):
    FAILED = "failed"
    ONE_SIDED = "one-sided"
    WILD = "wild"
    IDENTICAL = "identical"
    FILLER = "filler"
    FROZEN = "frozen"
    REPEATED = "repeated"
    TOO_MANY_APS = "too many APs"


class Reading(NamedTuple):
    """A range that is fit for use. Unknown values are NaN."""

    stamp_s: float
    bssid: int
    range_m: float
    std_m: float
    rssi_dbm: float
    odometry: tuple[float, float, float] | None
    reference: tuple[float, float, float] | None  # its yaw may be NaN


class RangeScreen:
    """Passes the usable ranges of one device's scans, and counts the rest."""

    def __init__(self) -> None:
        self.accepted: Counter[int] = Counter()
        self.rejected: Counter[tuple[int, Rejection]] = Counter()
        self._previous: dict[int, tuple[float, float]] = {}
        self._non_measurements = NonMeasurements()
        self._counts_successes = False  # until then, a count of 0 may mean that it is unknown

    def readings(self, scan: Scan) -> list[Reading]:
        rows = scan.ranges.tolist()
        distances = [row[3] for row in rows if row[2] == RangeStatus.SUCCESS]
        identical = len(set(distances)) == 1 and len(distances) >= IDENTICAL_RANGES
        passed = []
        for row in rows:
            stamp_s, bssid, status, range_m, std_m, rssi_dbm = row[:6]
            if bssid not in self._previous:
                if len(self._previous) >= MAX_APS:
                    self.rejected[0, Rejection.TOO_MANY_APS] += 1
                    continue
                self._previous[bssid] = (math.nan, math.nan)
            attempted, successful = row[6:8]
            self._counts_successes |= successful > 0
            odometry = row[11:14] if is_sane(row[11:14]) else None
            if status != RangeStatus.SUCCESS or (
                self._counts_successes and attempted and not successful
            ):
                self.rejected[bssid, Rejection.FAILED] += 1
            elif not row[10]:
                self.rejected[bssid, Rejection.ONE_SIDED] += 1
            elif not (MIN_RANGE_M <= range_m <= MAX_RANGE_M and abs(stamp_s) < MAX_MAGNITUDE):
                self.rejected[bssid, Rejection.WILD] += 1
            elif identical:
                self.rejected[bssid, Rejection.IDENTICAL] += 1
            elif self._previous[bssid] == (stamp_s, range_m):
                self.rejected[bssid, Rejection.REPEATED] += 1
            elif self._non_measurements.is_filler(bssid, range_m):
                self.rejected[bssid, Rejection.FILLER] += 1
            elif self._non_measurements.is_frozen(bssid, range_m, odometry):
                self.rejected[bssid, Rejection.FROZEN] += 1
            else:
                self._previous[bssid] = (stamp_s, range_m)
                self.accepted[bssid] += 1
                # A burst with one success reports a deviation of 0, which says nothing.
                std_m = std_m if 0.0 < std_m < MAX_RANGE_M else math.nan
                reference = row[14:17] if is_sane(row[14:16]) else None
                passed.append(
                    Reading(stamp_s, bssid, range_m, std_m, rssi_dbm, odometry, reference)
                )
        return passed

    def forget(self, bssid: int) -> None:
        del self.accepted[bssid]
        for reason in Rejection:
            del self.rejected[bssid, reason]


def is_sane(values: tuple[float, ...]) -> bool:
    """Whether coordinates are all finite, and small enough to compute with."""
    return sum(map(abs, values)) < MAX_MAGNITUDE
