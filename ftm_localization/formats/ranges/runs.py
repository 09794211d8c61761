"""Telling which rows are one run of a device, and putting runs in the order that they play in."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from operator import attrgetter

import numpy as np

from ftm_localization.formats.limits import check_counts
from ftm_localization.formats.ranges.rounds import scans_of
from ftm_localization.formats.ranges.rows import Rows, joined_rows
from ftm_localization.formats.tables.table import Columns
from ftm_localization.model.arrays import Floats, Ints, Records
from ftm_localization.model.scan import MAX_SCAN_DURATION_S, Scan

Run = list[Scan]  # one device's, in order of time

# A result is never this late: a step further back, which the rows around confirm, is a new start.
RESTART_S = 10.0
CONFIRMING_ROWS = 9
# A table that starts again more often than this is not recordings joined end to end, but shuffled.
MIN_RECORDING_ROWS = 18
# About what a reboot takes. Files that follow each other more closely are one run.
BREAK_S = 60.0
_ID_ROWS = 16


@dataclass(eq=False)
class _Stretch:
    """Rows of one device that are known to be of one run."""

    rows: Rows
    file: int
    start_s: float = field(init=False)
    end_s: float = field(init=False)

    def __post_init__(self) -> None:
        stamp_s = self.rows.stamp_s
        self.start_s, self.end_s = float(stamp_s.min()), float(stamp_s.max())

    def gap_s(self, other: _Stretch) -> float:
        return max(self.start_s - other.end_s, other.start_s - self.end_s)

    @cached_property
    def aps(self) -> set[float]:
        return set(np.unique(self.rows.bssid).tolist())

    def clashes_with(self, other: _Stretch) -> bool:
        """One device cannot write two logs of the same AP at the same time."""
        return self.gap_s(other) < -MAX_SCAN_DURATION_S and not self.aps.isdisjoint(other.aps)


def runs_of(files: Sequence[tuple[Rows, bool]]) -> list[Run]:
    """Gather files, each with whether its clock counts from boot, into runs of scans."""
    groups: defaultdict[tuple[str, str], list[list[_Stretch]]] = defaultdict(list)
    for file, (rows, boot_clock) in enumerate(files):
        for name, own in _by_device(rows):
            for piece in [_on_one_clock(own)] if boot_clock else _cut_at_restarts(own):
                _place(_Stretch(piece, file), groups[name])
    runs: dict[tuple[str, str], Run] = {}
    for (device, given_id), own_groups in groups.items():
        for group in own_groups:
            rows = joined_rows([stretch.rows for stretch in group])
            run_id = given_id or run_id_of(device, rows.columns)
            if (device, run_id) in runs:
                run_id = f"{run_id}.{len(runs)}"
            origins = [replace(origin, run_id=run_id) for origin in rows.origins]
            runs[device, run_id] = scans_of(Rows(rows.columns, rows.origin, origins))
    return list(runs.values())


def run_id_of(device: str, ranges: Records | Columns) -> str:
    """Name a run by its first ranges, so that neither a rename nor a later row changes it."""
    stamp_s = ranges["stamp_s"]
    first = np.flatnonzero(stamp_s <= stamp_s.min(initial=np.inf) + MAX_SCAN_DURATION_S)
    facts = sorted(zip(*(ranges[name][first].tolist() for name in ("stamp_s", "bssid", "range_m"))))
    return hashlib.sha256(repr((device, facts[:_ID_ROWS])).encode()).hexdigest()[:12]


def in_playing_order(runs: Sequence[Run]) -> list[Scan]:
    """Merge runs by time. One that overlaps another of its device plays after all of those."""
    passes: list[defaultdict[str, list[Run]]] = []
    for run in sorted(runs, key=lambda run: run[0].device):
        device = run[0].device
        free = next((p for p in passes if not any(overlap(run, r) for r in p[device])), None)
        if free is None:
            free = defaultdict(list)
            passes.append(free)
        free[device].append(run)
    by_time = attrgetter("stamp_s")
    merged = (sorted(chain(*chain(*by_device.values())), key=by_time) for by_device in passes)
    return list(chain.from_iterable(merged))


def overlap(run: Run, other: Run) -> bool:
    """Whether two runs of one device have it in two places at once."""
    return run[0].stamp_s < other[-1].stamp_s and other[0].stamp_s < run[-1].stamp_s


def next_start_s(run: Run, runs: Sequence[Run]) -> float:
    """When the device's next run begins."""
    starts_s = (other[0].stamp_s for other in runs if other[0].device == run[0].device)
    return min((start_s for start_s in starts_s if start_s > run[-1].stamp_s), default=np.inf)


def _by_device(rows: Rows) -> Iterator[tuple[tuple[str, str], Rows]]:
    names: dict[tuple[str, str], int] = {}
    codes = [names.setdefault((o.device, o.run_id), len(names)) for o in rows.origins]
    check_counts(runs=len(names))
    if len(names) == 1:
        yield next(iter(names)), rows
        return
    code = np.array(codes, np.min_scalar_type(len(names)))[rows.origin]
    ends = np.cumsum(np.bincount(code, minlength=len(names)))
    for name, own in zip(names, np.split(np.argsort(code, kind="stable"), ends[:-1])):
        if len(own):
            yield name, rows[own].compact()


def _restarts(stamp_s: Floats) -> list[int]:
    """The rows at which time starts again."""

    def typical_s(start: int) -> float:
        around = sorted(stamp_s[max(start, 0) : start + CONFIRMING_ROWS].tolist())
        return float(around[len(around) // 2])

    back: Ints = np.flatnonzero(np.diff(stamp_s) < -RESTART_S) + 1
    return [i for i in back.tolist() if typical_s(i) < typical_s(i - CONFIRMING_ROWS) - RESTART_S]


def _on_one_clock(rows: Rows) -> Rows:
    """Let the times after each reboot follow on from those before."""
    stamp_s = rows.stamp_s
    shift_s = np.zeros(len(rows))
    for row in _restarts(stamp_s):
        shift_s[row] = stamp_s[row - 1] - stamp_s[row] + BREAK_S
    stamp_s += np.cumsum(shift_s)
    return rows


def _cut_at_restarts(rows: Rows) -> list[Rows]:
    stamp_s = rows.stamp_s
    steps_back = np.count_nonzero(np.diff(stamp_s) < -RESTART_S)
    is_shuffled = steps_back * MIN_RECORDING_ROWS > len(rows) or _is_sorted_by_a_reading(rows)
    starts = [0] if is_shuffled else [0, *_restarts(stamp_s)]
    check_counts(runs=len(starts))
    return [rows[start:end] for start, end in zip(starts, [*starts[1:], len(rows)])]


def _is_sorted_by_a_reading(rows: Rows) -> bool:
    """Time then starts again with each value, though all is one recording."""
    for name in rows.columns.keys() & {"range_m", "std_m", "rssi_dbm"}:
        values = rows.columns[name]
        rises, falls = (np.count_nonzero(way * np.diff(values) > 0) for way in (1, -1))
        if min(rises, falls) == 0 and max(rises, falls) >= CONFIRMING_ROWS:
            return True
    return False


def _place(stretch: _Stretch, groups: list[list[_Stretch]]) -> None:
    """Add a stretch to the first run that it fits, or begin another. A copy is dropped."""
    for group in groups:
        clashing = [other for other in group if stretch.clashes_with(other)]
        if any(
            other.rows.ranges().tobytes() == stretch.rows.ranges().tobytes() for other in clashing
        ):
            return
        near = any(other.file == stretch.file or stretch.gap_s(other) < BREAK_S for other in group)
        if near and not clashing:
            group.append(stretch)
            return
    groups.append([stretch])
