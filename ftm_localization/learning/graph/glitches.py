"""Ranges far below zero. An uncalibrated device gives them steadily, and a glitch at random."""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.evidence import Evidence

# A steady range is this close to the one before and the one after, of the same AP.
STEADY_M = 4.0
# Nothing real lies this far below zero and also stands alone, or lies this far below nearly all of
# its device's steady ranges.
MARGIN_M, LOWEST_SHARE = 5.0, 0.02


def without_glitches(evidence: Evidence) -> Evidence:
    """A fit starts from the shortest ranges, so it would take glitches for a device's offset."""
    ranges = evidence.ranges
    range_m, device = ranges["range_m"], evidence.keyframes["device"][ranges["keyframe"]]
    glitch = range_m < -MARGIN_M
    if not glitch.any():
        return evidence
    for each in np.unique(device[glitch]):
        own = np.flatnonzero(device == each)
        own = own[np.argsort(ranges["ap"][own], kind="stable")]
        close = abs(np.diff(range_m[own])) < STEADY_M
        steady_m = range_m[own[1:-1][close[1:] & close[:-1]]]
        lowest_m = np.quantile(steady_m, LOWEST_SHARE) if len(steady_m) else -np.inf
        lone = ~(np.append(close, False) | np.append(False, close))
        glitch[own] &= lone | (range_m[own] < lowest_m - MARGIN_M)
    return evidence.select(ranges=~glitch)
