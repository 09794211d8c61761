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
# No radio that rounds to whole metres is typically this far from its APs.
_WHOLE_METRES_M = 60.0
# An uncalibrated device can read 30 m short, but not at a typical distance.
_SIGNAL_STRENGTH_DBM = -35.0
# In milliseconds, even the ranges of one round are whole numbers this far apart.
_STEP_OF_MILLISECONDS = 10
# The time from one range to the next to the same AP, for the fastest radio and the slowest.
_PERIODS_S = (1e-3, 100.0)
_TELLING_ROWS = 20
_SAMPLE_ROWS = 10_000


def check_ranges(rows: Rows) -> None:
    sample = rows[:: 1 + len(rows) // _SAMPLE_ROWS].ranges()
    range_m = sample["range_m"][(sample["status"] == RangeStatus.SUCCESS) & sample["two_sided"]]
    range_m = range_m[np.isfinite(range_m)]
    range_m = range_m[(range_m < _ONE_SIDED_M[0]) | (range_m > _ONE_SIDED_M[1])]
    if not len(range_m):
        return
    # A value for "no answer" can fill most rows, and spikes can be most of the distinct values.
    views = (range_m, np.unique(range_m))
    wild = all(np.mean(np.abs(view) > MAX_RANGE_M) > _SHARE_OF_WILD_RANGES for view in views)
    whole = len(views[1]) > _TELLING_ROWS and not (range_m % 1).any()
    if wild or (whole and min(map(np.median, views)) > _WHOLE_METRES_M):
        raise InputError(
            f"a typical range is {np.median(range_m):.0f}, which looks like millimetres or "
            f"centimetres: {_state_it('range', 'mm')}"
        )
    if len(range_m) > _TELLING_ROWS and max(map(np.median, views)) < _SIGNAL_STRENGTH_DBM:
        raise InputError(
            f"a typical range is {np.median(range_m):.0f}, which looks like a signal strength: "
            "say which column holds the ranges with --columns range=TITLE"
        )


def check_times(rows: Rows, unit_is_stated: bool) -> None:
    first = rows[:_SAMPLE_ROWS]
    first = first[np.lexsort((first.stamp_s, first.bssid, first.origin))]
    same_ap = (np.diff(first.bssid) == 0) & (np.diff(first.origin) == 0)
    if np.ptp(rows.stamp_s) == 0 and np.mean(np.r_[False, same_ap]) > 0.75:
        raise InputError("every range has the same time: save the times with all their digits")
    periods_s = np.diff(first.stamp_s)[same_ap]
    periods_s = periods_s[periods_s > 0]
    if unit_is_stated or len(periods_s) < _TELLING_ROWS:
        return
    stamp_s, period_s = np.unique(first.stamp_s), np.median(periods_s)
    whole = not (stamp_s % 1).any() and np.median(np.diff(stamp_s)) >= _STEP_OF_MILLISECONDS
    found = f"an AP is ranged every {period_s:.3g} s, so the times look like"
    if whole or period_s > _PERIODS_S[1]:
        raise InputError(f"{found} milliseconds: {_state_it('time', 'ms')}")
    if period_s < _PERIODS_S[0]:
        raise InputError(f"{found} a spreadsheet's days: {_state_it('time', 'days')}")


def _state_it(name: str, unit: str) -> str:
    return f"name the unit in the title, as in {name}_{unit}, or with --columns {name}:{unit}"
