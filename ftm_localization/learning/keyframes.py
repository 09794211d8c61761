"""Merging one device's readings into keyframes."""

from __future__ import annotations

import cmath
import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import Reading

# Two ranges further apart than this within one keyframe are not the same path.
SAME_PATH_M = 6.0
# An antenna said to be further from its base, or from the floor, is garbage.
MAX_MOUNT_M = 100.0
UNKNOWN = complex(math.nan, math.nan)


@dataclass(frozen=True, slots=True)
class Keyframe:
    stamp_s: float
    height_m: float
    odometry: tuple[float, float, float]  # of the antenna, with the base's yaw
    reference: tuple[float, float]
    # bssid, range, deviation, lag and shift, as in SIGHTING_DTYPE
    sightings: list[tuple[int, float, float, float, tuple[float, float]]]


def merge(readings: list[Reading], scan: Scan) -> Keyframe:
    """Reduce the readings to one for each AP. The scan says how the antenna is mounted."""
    offset = complex(*scan.antenna_offset_m)
    offset = offset if abs(offset.real) + abs(offset.imag) < MAX_MOUNT_M else 0j
    middle = readings[len(readings) // 2]
    origin = _antenna(middle.odometry, offset)
    by_ap = defaultdict(list)
    for reading in readings:
        by_ap[reading.bssid].append(reading)
    sightings = []
    for bssid, heard in by_ap.items():
        central = _central(heard)
        first, last = central[0], central[-1]
        shift = 0j
        if middle.odometry:
            shift = (
                _antenna(first.odometry, offset) + _antenna(last.odometry, offset)
            ) / 2 - origin
        deviations = [reading.std_m for reading in heard if reading.std_m > 0]
        sightings.append(
            (
                bssid,
                (first.range_m + last.range_m) / 2,
                median(deviations) if deviations else math.nan,
                (first.stamp_s + last.stamp_s) / 2 - middle.stamp_s,
                (shift.real, shift.imag),
            )
        )
    reference = _antenna(middle.reference, offset)
    yaw = middle.odometry[2] if middle.odometry else math.nan
    return Keyframe(
        middle.stamp_s,
        scan.height_m if abs(scan.height_m) < MAX_MOUNT_M else math.nan,
        (origin.real, origin.imag, yaw),
        (reference.real, reference.imag),
        sightings,
    )


def _central(heard: list[Reading]) -> list[Reading]:
    """The one or two readings that make the median; of two that disagree, the shorter."""
    if len(heard) == 1:
        return heard
    ordered = sorted(heard, key=lambda reading: reading.range_m)
    low, high = ordered[(len(heard) - 1) // 2], ordered[len(heard) // 2]
    return [low, high] if high.range_m - low.range_m < SAME_PATH_M else [low]


def _antenna(base: tuple[float, float, float] | None, offset: complex) -> complex:
    if base is None:
        return UNKNOWN
    x, y, yaw = base
    return complex(x, y) + (offset * cmath.rect(1.0, yaw) if math.isfinite(yaw) else 0.0)
