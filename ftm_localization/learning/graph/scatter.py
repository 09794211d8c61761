"""What series of ranges say with no map: how they scatter, and how fast they change."""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.graph.series import window_sums
from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.scatter import LEAST_JUMPS, MAX_JUMP_M, NEAR_S, off_line_m

NEIGHBOURS = 10


def local_scatter(series: Ints, stamp_s: Floats, raw_m: Floats) -> Floats:
    """The mean distance of nearby ranges from the line between their neighbours, or NaN."""
    order = np.lexsort((stamp_s, series))
    gap_s = np.where(np.diff(series[order]) == 0, np.diff(stamp_s[order]).clip(0.05, 60.0), 60.0)
    clock_s, rise_m = np.append(0.0, np.cumsum(gap_s)), np.diff(raw_m[order])
    usable, jump_m = np.zeros((2, len(order)))
    usable[1:-1] = gap_s[:-1] + gap_s[1:] < NEAR_S
    jump_m[1:-1] = np.minimum(
        off_line_m(rise_m[:-1], gap_s[:-1], rise_m[1:], gap_s[1:]), MAX_JUMP_M
    )

    index = np.arange(len(order))
    first = np.maximum(index - NEIGHBOURS, np.searchsorted(clock_s, clock_s - NEAR_S))
    end = np.minimum(index + NEIGHBOURS + 1, np.searchsorted(clock_s, clock_s + NEAR_S))
    total_m, count = (window_sums(values, first, end) for values in (usable * jump_m, usable))
    scatter_m = np.empty(len(order))
    scatter_m[order] = np.where(count >= LEAST_JUMPS, total_m / np.maximum(count, 1), np.nan)
    return scatter_m


def range_rates(series: Ints, stamp_s: Floats, raw_m: Floats) -> Floats:
    """For each range, the square of the rate at which its series changes there, or NaN.

    It is the product of two rates from different ranges, so noise adds nothing on average.
    """
    order = np.lexsort((stamp_s, series))
    series, stamp_s, raw_m = series[order], stamp_s[order], raw_m[order]
    inner, outer = (
        (raw_m[late] - raw_m[early]) / (stamp_s[late] - stamp_s[early]).clip(0.05)
        for early, late in ((slice(1, -2), slice(2, -1)), (slice(-3), slice(3, None)))
    )
    squared = np.full(len(order), np.nan)
    squared[order[1:-2]] = np.where(series[3:] == series[:-3], inner * outer, np.nan)
    return squared
