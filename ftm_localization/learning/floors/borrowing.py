"""A frame for a floor with too few anchors, from the sure APs of the floors next to it.

Two things tie it to them: ranges through the slab, and the track on each side of the stairs or the
lift, with its odometry. Both go into the floor's own solve, as if those APs hung on this floor.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.floors.assignment import Assignment
from ftm_localization.model.ap_map import AccessPoint, ApStatus
from ftm_localization.model.arrays import Floats, Mask
from ftm_localization.model.calibration import DEFAULT_HEIGHT_M, Calibration
from ftm_localization.model.floors import AP_RISE_M, SLAB_DELAY_M

# So many keyframes before and after a stay reach across the ride, and some way beyond.
APPROACH_KEYFRAMES = 60
# A slab's delay and the storey's height are guessed, which leaves the frame about this unsure.
FRAME_SIGMA_M = 0.5


def as_landmark(ap: AccessPoint) -> AccessPoint:
    """A neighbour's AP, to be held where it is."""
    covariance = widened(ap).covariance or (FRAME_SIGMA_M**2, 0.0, FRAME_SIGMA_M**2)
    return AccessPoint(ap.bssid, ApStatus.LOCATED, ap.position, ap.z, covariance, floor=ap.floor)


def widened(ap: AccessPoint) -> AccessPoint:
    """With the doubt of a borrowed frame."""
    if ap.covariance is None:
        return ap
    xx, xy, yy = ap.covariance
    return replace(ap, covariance=(xx + FRAME_SIGMA_M**2, xy, yy + FRAME_SIGMA_M**2))


def with_borrowed(
    evidence: Evidence,
    assignment: Assignment,
    floor: int,
    borrowed: Mapping[str, AccessPoint],
    calibrations: Mapping[str, Calibration],
) -> Evidence:
    """The evidence of one floor, with the ranges that tie it to these APs of others."""
    keyframes, ranges = evidence.keyframes, evidence.ranges.copy()
    aps = [borrowed.get(bssid) for bssid in evidence.bssids]
    here, there = assignment.of_keyframe[ranges["keyframe"]], assignment.of_ap[ranges["ap"]]
    is_borrowed = np.array([ap is not None for ap in aps])[ranges["ap"]]
    through = is_borrowed & (here == floor)

    numbers = np.array(assignment.numbers, float)
    own = keyframes[ranges["keyframe"][through]]
    z_m = np.array([ap and ap.z for ap in aps], float)[ranges["ap"][through]]
    rise_m = np.nan_to_num(
        z_m - np.nan_to_num(own["height_m"], nan=DEFAULT_HEIGHT_M), nan=AP_RISE_M
    )
    raw_m = ranges["range_m"][through]
    true_m = raw_m.astype(float)
    for index, device in enumerate(evidence.devices):
        rows = own["device"] == index
        true_m[rows] = calibrations.get(device, Calibration()).true_range(true_m[rows])
    above_m = (numbers[there[through]] - numbers[floor]) * assignment.storey_m
    ranges["range_m"][through] = raw_m + flattened_m(true_m, rise_m, above_m) - true_m

    kept = np.isfinite(ranges["range_m"]) & (through | (here == there) & is_borrowed)
    near = _approaches(evidence, assignment.of_keyframe == floor)
    return replace(evidence, ranges=ranges).select(near, kept | (here == floor) & (there == floor))


def flattened_m(range_m: Floats, rise_m: Floats, above_m: Floats) -> Floats:
    """What a range through a slab would be with the AP on this floor. NaN where it is too steep."""
    level_m2 = (range_m - SLAB_DELAY_M).clip(0) ** 2 - (rise_m + above_m) ** 2
    return np.sqrt(np.where(level_m2 > (rise_m + above_m) ** 2, level_m2 + rise_m**2, np.nan))


def _approaches(evidence: Evidence, on_floor: Mask) -> Mask:
    """The floor's keyframes, and those shortly before and after them on the same track."""
    index = np.arange(len(on_floor))
    starts = np.append(evidence.segment_starts, len(index))
    track = np.searchsorted(starts, index, "right")
    first = np.maximum(index - APPROACH_KEYFRAMES, starts[track - 1])
    end = np.minimum(index + APPROACH_KEYFRAMES + 1, starts[track])
    passed = np.append(0, np.cumsum(on_floor))
    return np.asarray(passed[end] > passed[first])
