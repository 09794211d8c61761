"""How much the ranges to an AP jump about from one to the next.

A direct path gives a smooth series at any distance. A blocked one gives whichever reflection wins,
which changes with each step. So scatter tells a delayed range, and it needs no map to do so.
"""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.joint.series import window_sums
from ftm_localization.model.arrays import Floats, Ints

NEIGHBOURS = 10
NEAR_S = 20.0
# One wild range must not make all its neighbours look rough.
MAX_JUMP_M = 4.0


def local_scatter(series: Ints, stamp_s: Floats, raw_m: Floats) -> Floats:
    """The mean distance of nearby ranges from the line between their neighbours, or NaN."""
    order = np.lexsort((stamp_s, series))
    gap_s = np.where(np.diff(series[order]) == 0, np.diff(stamp_s[order]).clip(0.05, 60.0), 60.0)
    clock_s, ranges_m = np.append(0.0, np.cumsum(gap_s)), raw_m[order]
    span_s = gap_s[:-1] + gap_s[1:]
    between_m = (ranges_m[:-2] * gap_s[1:] + ranges_m[2:] * gap_s[:-1]) / span_s
    usable, jump_m = np.zeros((2, len(order)))
    usable[1:-1] = span_s < NEAR_S
    jump_m[1:-1] = np.minimum(abs(ranges_m[1:-1] - between_m), MAX_JUMP_M)

    index = np.arange(len(order))
    first = np.maximum(index - NEIGHBOURS, np.searchsorted(clock_s, clock_s - NEAR_S))
    end = np.minimum(index + NEIGHBOURS + 1, np.searchsorted(clock_s, clock_s + NEAR_S))
    total_m, count = (window_sums(values, first, end) for values in (usable * jump_m, usable))
    scatter_m = np.empty(len(order))
    scatter_m[order] = np.where(count >= 3, total_m / np.maximum(count, 1), np.nan)
    return scatter_m
