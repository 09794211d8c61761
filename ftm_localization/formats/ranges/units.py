"""Noticing ranges and times that are plainly in another unit than metres and seconds."""

from __future__ import annotations

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.ranges.rows import Rows
from ftm_localization.model.scan import RangeStatus
from ftm_localization.model.screening import MAX_RANGE_M

# A result that includes the AP's turnaround time is about 2400 m long, and is no sign of either.
_ONE_SIDED_M = (2000.0, 3000.0)
# Spikes are rare. In centimetres, only the ranges under 2 m would pass for metres.
_SHARE_OF_WILD_RANGES = 0.8
# In milliseconds, even the ranges of one round are whole numbers this far apart.
_STEP_OF_MILLISECONDS = 10
_TELLING_TIMES = 20
_SAMPLE_ROWS = 10_000


def check_units(rows: Rows) -> None:
    _check_ranges(rows)
    _check_times(rows)


def _check_ranges(rows: Rows) -> None:
    sample = rows[:: 1 + len(rows) // _SAMPLE_ROWS].ranges()
    range_m = sample["range_m"][(sample["status"] == RangeStatus.SUCCESS) & sample["two_sided"]]
    range_m = range_m[np.isfinite(range_m)]
    range_m = range_m[(range_m < _ONE_SIDED_M[0]) | (range_m > _ONE_SIDED_M[1])]
    if len(range_m) and np.mean(np.abs(range_m) > MAX_RANGE_M) > _SHARE_OF_WILD_RANGES:
        raise InputError(
            f"a typical range is {np.median(range_m):.0f}, which looks like millimetres or "
            "centimetres: write ranges in metres"
        )


def _check_times(rows: Rows) -> None:
    first = rows[:_SAMPLE_ROWS]
    stamp_s = np.unique(first.stamp_s)
    whole = len(stamp_s) > _TELLING_TIMES and not (stamp_s % 1).any()
    if whole and np.median(np.diff(stamp_s)) >= _STEP_OF_MILLISECONDS:
        raise InputError("the times look like milliseconds: write them in seconds")
    if np.ptp(rows.stamp_s) == 0:
        pairs = set(zip(first.origin.tolist(), first.bssid.tolist()))
        if len(first) > 4 * len(pairs):
            raise InputError("every range has the same time: save the times with all their digits")
