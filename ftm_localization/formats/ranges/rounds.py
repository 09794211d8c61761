"""Gathering ranges into scans, by a rule that never looks ahead.

A device's scan ends before an AP that it already holds, at a clear gap, or after one second.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

import numpy as np

from ftm_localization.formats.limits import check_counts, floor_number
from ftm_localization.formats.ranges.rows import Origin, Rows
from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.scan import MAX_SCAN_DURATION_S, Scan
from ftm_localization.model.screening import is_sane

# One exchange takes 15 ms, and a few that fail in a row up to a quarter of a second.
CLEAR_GAP_S = 0.3
# Where a log gives a whole round one time, any later time is another round. The margin allows for
# two results that share a millisecond by chance.
GAP_AFTER_SHARED_TIME_S = 0.05


def scans_of(rows: Rows) -> list[Scan]:
    """Gather rows, in any order, into scans in order of time. Exact repeats are used once."""
    if not len(rows):
        return []
    rows, repeat = _in_order(rows)
    starts = _scan_starts(rows, repeat)
    ends = np.r_[starts[1:], len(rows)]
    order = np.argsort(rows.stamp_s[ends - 1], kind="stable")
    starts, ends = starts[order], ends[order]
    ranges, last = rows.ranges(), rows[ends - 1]
    counters: defaultdict[tuple[str, str], Iterator[int]] = defaultdict(itertools.count)
    own_counters = [counters[origin.device, origin.run_id] for origin in rows.origins]
    codes = last.origin.tolist()
    shared = {
        field.name: map([getattr(origin, field.name) for origin in rows.origins].__getitem__, codes)
        for field in dataclasses.fields(Origin)
    }
    return _many_scans(
        len(starts),
        stamp_s=last.stamp_s.tolist(),
        ranges=[ranges[start:end] for start, end in zip(starts.tolist(), ends.tolist())],
        sequence=map(next, map(own_counters.__getitem__, codes)),
        odometry=_odometry(last),
        floor=map(floor_number, _last_known(rows, "floor", starts, ends)),
        pressure_hpa=_last_known(rows, "pressure_hpa", starts, ends),
        **shared,
    )


def _many_scans(count: int, **values: Iterable[object]) -> list[Scan]:
    """Fill scans field by field. A frozen class's constructor would take a quarter of a read."""
    scans = list(map(object.__new__, itertools.repeat(Scan, count)))
    for field in dataclasses.fields(Scan):
        deque(map(getattr(Scan, field.name).__set__, scans, values[field.name]), maxlen=0)
    return scans


def _last_known(rows: Rows, name: str, starts: Ints, ends: Ints) -> list[float]:
    """For each scan, the last value that its rows have in a column."""
    if (values := rows.columns.get(name)) is None:
        return [math.nan] * len(starts)
    last = np.maximum.accumulate(np.where(np.isnan(values), -1, np.arange(len(values))))[ends - 1]
    return list(np.where(last >= starts, values[last], np.nan).tolist())


def _odometry(rows: Rows) -> Iterable[tuple[float, float, float] | None]:
    names = ("odom_x", "odom_y", "odom_yaw")
    if not all(name in rows.columns for name in names):
        return itertools.repeat(None)
    x, y, yaw = (rows.columns[name].tolist() for name in names)
    return (pose if is_sane(pose) else None for pose in zip(x, y, yaw))


def _in_order(rows: Rows) -> tuple[Rows, Ints]:
    """Sort by origin, then time, and find for each row the next one to the same AP."""
    if len(rows.origins) > 1:
        rows = rows[np.lexsort((rows.stamp_s, rows.origin))]
    elif (rows.stamp_s[1:] < rows.stamp_s[:-1]).any():
        rows = rows[np.argsort(rows.stamp_s, kind="stable")]
    by_ap = _by_ap(rows.bssid)
    earlier, later = by_ap[:-1], by_ap[1:]
    same = (np.diff(rows.bssid[by_ap]) == 0) & (np.diff(rows.origin[by_ap]) == 0)
    tied = np.flatnonzero(same & (np.diff(rows.stamp_s[by_ap]) == 0))
    again = later[tied][rows.range_m[earlier[tied]] == rows.range_m[later[tied]]]
    if len(again):
        return _in_order(rows[np.delete(np.arange(len(rows)), again)])
    repeat = np.full(len(rows), len(rows))
    repeat[earlier] = np.where(same, later, len(rows))
    return rows, repeat


def _by_ap(bssid: Floats) -> Ints:
    """A stable order by BSSID, 16 bits at a time, as numpy sorts those in linear time."""
    digits = bssid.astype("<u8").view("<u2").reshape(-1, 4).T
    order = np.lexsort([digit for digit in digits if digit.min() < digit.max()] or digits[:1])
    check_counts(aps=1 + int(np.count_nonzero(np.diff(bssid[order]))))
    return order


def _scan_starts(rows: Rows, repeat: Ints) -> Ints:
    """Find where a scan that began at each row would end, then follow those ends from the top."""
    stamp_s = rows.stamp_s
    gap_s = np.diff(stamp_s)
    new_origin = np.diff(rows.origin) != 0
    shared_time = np.r_[False, (gap_s == 0) & ~new_origin][:-1]
    breaks = new_origin | (gap_s > CLEAR_GAP_S) | (shared_time & (gap_s > GAP_AFTER_SHARED_TIME_S))
    end = repeat.copy()
    end[:-1][breaks] = np.flatnonzero(breaks) + 1
    end = np.minimum.accumulate(end[::-1])[::-1]
    end[stamp_s[end - 1] - stamp_s > MAX_SCAN_DURATION_S] *= -1  # to be found by time instead
    starts, start, count = [], 0, len(rows)
    while start < count:
        starts.append(start)
        stop = end.item(start)
        if stop < 0:
            elapsed_s = stamp_s[start:-stop] - stamp_s[start]
            stop = start + int(np.searchsorted(elapsed_s, MAX_SCAN_DURATION_S, "right"))
        start = stop
    return np.array(starts)
