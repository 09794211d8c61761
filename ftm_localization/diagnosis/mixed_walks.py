"""Whether one device's ranges hop to and fro between two tracks."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ftm_localization.diagnosis.sample import MIN_RANGES, Walk

LOOK_BACK = 4
# A hop is this many times the typical distance to the nearest of the ranges just before.
HOP_STEPS, MIN_HOP_M = 6.0, 1.5
# Outliers do not land twice in one place, so at most a quarter of ranges are hops back from one.
SHARE_OF_HOPS = 0.3


def share_of_hops(walk: Walk) -> float:
    """Of all ranges, those far from the last one to their AP and close to one just before it."""
    windows = [
        sliding_window_view(ranges_m, LOOK_BACK + 1) for _, ranges_m in walk.series().values()
    ]
    if sum(map(len, windows)) < 5 * MIN_RANGES:
        return 0.0
    recent_m = np.concatenate(windows)
    steps_m = np.abs(recent_m[:, :-1] - recent_m[:, -1:])
    nearest_m = steps_m.min(axis=1)
    hop_m = max(MIN_HOP_M, HOP_STEPS * float(np.median(nearest_m)))
    return float(np.mean((steps_m[:, -1] > hop_m) & (nearest_m < hop_m / 3)))
