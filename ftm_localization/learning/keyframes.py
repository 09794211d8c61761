"""Merging one device's readings into keyframes."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from ftm_localization.model.floors import altitude_m
from ftm_localization.model.motion import antenna_position
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import Reading

# Two ranges further apart than this within one keyframe are not the same path.
SAME_PATH_M = 6.0
# An antenna said to be further from the floor is garbage.
MAX_HEIGHT_M = 100.0
UNKNOWN = complex(math.nan, math.nan)


@dataclass(frozen=True, slots=True)
class Keyframe:
    stamp_s: float
    height_m: float
    odometry: tuple[float, float, float]  # of the antenna, with the base's yaw
    reference: tuple[float, float]
    floor: float
    altitude_m: float
    # bssid, range, deviation, lag, shift and signal strength, as in EVIDENCE_RANGE_DTYPE
    ranges: list[tuple[int, float, float, float, tuple[float, float], float]]


def merge(readings: list[Reading], scan: Scan) -> Keyframe:
    """Reduce the readings to one for each AP. The scan says how the antenna is mounted."""
    offset = scan.antenna_offset_m
    middle = _representative(readings)
    origin = _antenna(middle.odometry, offset)
    by_ap = defaultdict(list)
    for reading in readings:
        by_ap[reading.bssid].append(reading)
    ranges = []
    for bssid, heard in by_ap.items():
        central = _central(heard)
        first, last = central[0], central[-1]
        shift = (_antenna(first.odometry, offset) + _antenna(last.odometry, offset)) / 2 - origin
        deviations = [reading.std_m for reading in heard if reading.std_m > 0]
        strengths = [reading.rssi_dbm for reading in heard if reading.rssi_dbm < 0]
        ranges.append(
            (
                bssid,
                (first.range_m + last.range_m) / 2,
                median(deviations) if deviations else math.nan,
                (first.stamp_s + last.stamp_s) / 2 - middle.stamp_s,
                (shift.real, shift.imag),
                median(strengths) if strengths else math.nan,
            )
        )
    reference = _antenna(middle.reference, offset)
    yaw = middle.odometry[2] if middle.odometry else math.nan
    return Keyframe(
        middle.stamp_s,
        scan.height_m if abs(scan.height_m) < MAX_HEIGHT_M else math.nan,
        (origin.real, origin.imag, yaw),
        (reference.real, reference.imag),
        math.nan if scan.floor is None else scan.floor,
        altitude_m(scan.pressure_hpa),
        ranges,
    )


def _representative(readings: list[Reading]) -> Reading:
    """The middle one of those with the most poses, which may come more seldom than ranges."""
    poses = [bool(reading.odometry) + bool(reading.reference) for reading in readings]
    most = max(poses)
    best = [reading for reading, count in zip(readings, poses) if count == most]
    return best[len(best) // 2]


def _central(heard: list[Reading]) -> list[Reading]:
    """The one or two readings that make the median; of two that disagree, the shorter."""
    if len(heard) == 1:
        return heard
    ordered = sorted(heard, key=lambda reading: reading.range_m)
    low, high = ordered[(len(heard) - 1) // 2], ordered[len(heard) // 2]
    return [low, high] if high.range_m - low.range_m < SAME_PATH_M else [low]


def _antenna(base: tuple[float, float, float] | None, offset_m: tuple[float, float]) -> complex:
    return UNKNOWN if base is None else antenna_position(base, offset_m)
