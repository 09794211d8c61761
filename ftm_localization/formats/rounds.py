"""Gathering ranges into scans, by a rule that never looks ahead.

A device's scan ends before an AP that it already holds, at a clear gap, or after one second.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ftm_localization.formats.limits import check_counts
from ftm_localization.formats.rows import Row, Rows, rows_of
from ftm_localization.model.arrays import Ints
from ftm_localization.model.scan import MAX_SCAN_DURATION_S, Scan

# One exchange takes 15 ms, and a few that fail in a row up to a quarter of a second.
CLEAR_GAP_S = 0.3
# Where a log gives a whole round one time, any later time is another round. The margin allows for
# two results that share a millisecond by chance.
GAP_AFTER_SHARED_TIME_S = 0.05


def scans_of_rows(results: Sequence[Row]) -> list[Scan]:
    return scans_of(rows_of(results))


def scans_of(rows: Rows) -> list[Scan]:
    """Gather rows, in any order, into scans in order of time. Exact repeats are used once."""
    if not len(rows):
        return []
    rows, repeat = _in_order(rows)
    starts = _scan_starts(rows, repeat)
    ends = np.r_[starts[1:], len(rows)]
    order = np.argsort(rows.ranges["stamp_s"][ends - 1], kind="stable")
    starts, ends = starts[order], ends[order]
    ranges, last = rows.ranges, rows[ends - 1]
    odometry = zip(*(last.ranges[name].tolist() for name in ("odom_x", "odom_y", "odom_yaw")))
    counters: defaultdict[tuple[str, str], Iterator[int]] = defaultdict(itertools.count)
    origins = [(origin, counters[origin.device, origin.run_id]) for origin in rows.origins]
    return [
        Scan(
            origin.device,
            stamp_s,
            ranges[start:end],
            origin.run_id,
            next(counter),
            None if math.isnan(sum(pose)) else pose,
            origin.odometry_segment,
            origin.antenna_offset_m,
            origin.height_m,
        )
        for start, end, stamp_s, pose, (origin, counter) in zip(
            starts.tolist(),
            ends.tolist(),
            last.ranges["stamp_s"].tolist(),
            odometry,
            map(origins.__getitem__, last.origin.tolist()),
        )
    ]


def _in_order(rows: Rows) -> tuple[Rows, Ints]:
    """Sort by origin, then time, and find for each row the next one to the same AP."""
    if (np.diff(rows.ranges["stamp_s"]) < 0).any():
        rows = rows[np.argsort(rows.ranges["stamp_s"], kind="stable")]
    if len(rows.origins) > 1:
        rows = rows[np.argsort(_narrow(rows.origin), kind="stable")]
    bssid = rows.ranges["bssid"].copy()
    aps = np.unique(bssid)
    check_counts(aps=len(aps))
    by_ap = np.argsort(_narrow(np.searchsorted(aps, bssid)), kind="stable")
    earlier, later = by_ap[:-1], by_ap[1:]
    same = (bssid[earlier] == bssid[later]) & (rows.origin[earlier] == rows.origin[later])
    earlier, later = earlier[same], later[same]
    stamp_s = rows.ranges["stamp_s"].copy()
    tied = np.flatnonzero(stamp_s[earlier] == stamp_s[later])
    again = later[tied][
        rows.ranges["range_m"][earlier[tied]] == rows.ranges["range_m"][later[tied]]
    ]
    if len(again):
        return _in_order(rows[np.delete(np.arange(len(rows)), again)])
    repeat = np.full(len(rows), len(rows))
    repeat[earlier] = later
    return rows, repeat


def _narrow(codes: Ints) -> Ints:
    """Use the smallest integer type that fits: numpy sorts 16 bits or fewer in linear time."""
    return codes.astype(np.min_scalar_type(int(codes.max())))


def _scan_starts(rows: Rows, repeat: Ints) -> Ints:
    """Find where a scan that began at each row would end, then follow those ends from the top."""
    stamp_s = rows.ranges["stamp_s"].copy()
    gap_s = np.diff(stamp_s)
    new_origin = np.diff(rows.origin) != 0
    shared_time = np.r_[False, (gap_s == 0) & ~new_origin][:-1]
    breaks = new_origin | (gap_s > CLEAR_GAP_S) | (shared_time & (gap_s > GAP_AFTER_SHARED_TIME_S))
    end = repeat.copy()
    end[:-1][breaks] = np.flatnonzero(breaks) + 1
    end = np.minimum.accumulate(end[::-1])[::-1]
    too_long = stamp_s[end - 1] - stamp_s > MAX_SCAN_DURATION_S
    starts, start = [], 0
    while start < len(rows):
        starts.append(start)
        stop = end.item(start)
        if too_long.item(start):
            elapsed_s = stamp_s[start:stop] - stamp_s[start]
            stop = start + int(np.searchsorted(elapsed_s, MAX_SCAN_DURATION_S, "right"))
        start = stop
    return np.array(starts)
