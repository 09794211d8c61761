"""Ranges as a file lists them, before they are gathered into scans."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.table import Columns, Table
from ftm_localization.model.arrays import Floats, Ints, Mask, Records
from ftm_localization.model.scan import DEFAULT_DEVICE, RANGE_DTYPE, RangeStatus, blank_ranges
from ftm_localization.model.screening import MAX_MAGNITUDE

_MAX_COUNT = np.iinfo(np.uint16).max
_MAX_SINGLE = float(np.finfo(np.float32).max)
# numpy copies opaque records many times faster than it copies them field by field.
_OPAQUE = np.dtype((np.void, RANGE_DTYPE.itemsize))


class Row(NamedTuple):
    """One result in a log. The fields after `device` are columns of a scan's ranges."""

    device: str
    stamp_s: float
    bssid: int
    status: int = RangeStatus.SUCCESS
    range_m: float = math.nan
    std_m: float = math.nan
    rssi_dbm: float = math.nan
    attempted: float = 0
    successful: float = 0
    frequency_mhz: float = 0
    bandwidth_mhz: float = 0
    two_sided: bool = True


@dataclass(frozen=True)
class Origin:
    """What all the ranges of a scan share."""

    device: str
    run_id: str = ""
    odometry_segment: int = 0
    antenna_offset_m: tuple[float, float] = (0.0, 0.0)
    height_m: float = math.nan


@dataclass(frozen=True, eq=False)
class Rows:
    ranges: Records  # of RANGE_DTYPE
    origin: Ints  # for each range, an index into `origins`
    origins: Sequence[Origin]

    def __len__(self) -> int:
        return len(self.ranges)

    def __getitem__(self, chosen: Ints | Mask | slice) -> Rows:
        ranges = self.ranges.view(_OPAQUE)[chosen].view(RANGE_DTYPE)
        return Rows(ranges, self.origin[chosen], self.origins)

    def compact(self) -> Rows:
        """The same rows, with only the origins that they use."""
        used = np.bincount(self.origin, minlength=len(self.origins)) > 0
        origins = [self.origins[index] for index in np.flatnonzero(used).tolist()]
        return Rows(self.ranges, (np.cumsum(used) - 1)[self.origin], origins)


class RowReader(ABC):
    """One text format. It is given a file in large blocks, or a live source line by line."""

    boot_clock = False  # whether its times start again when the device reboots
    round_is_over = False  # whether the last line ended a round of ranging
    silent: tuple[str, float] | None = None  # who said in the last line that it heard nothing, when

    @abstractmethod
    def recognizes(self, line: str) -> bool:
        """Whether the format starts at this line, which is then the first to be read."""

    @abstractmethod
    def read(self, lines: list[str], first_line: int) -> Rows: ...

    def flush(self) -> Rows:
        """Give up a result whose last line may not have come."""
        return rows_of([])


class LineReader(RowReader):
    """A format that a device prints line by line."""

    boot_clock = True
    round_is_over = True

    @abstractmethod
    def results(self, line: str) -> list[Row]:
        """The results that this line completes."""

    def read(self, lines: list[str], first_line: int) -> Rows:
        results = []
        for number, line in enumerate(lines, first_line):
            try:
                results += self.results(line)
            except InputError as error:
                raise InputError(error.cause, line=number) from None
        return rows_of(results)


class TableReader(RowReader):
    """A format that is a table."""

    table: Table

    @abstractmethod
    def rows(self, columns: Columns) -> Rows: ...

    def recognizes(self, line: str) -> bool:
        return self.table.try_header(line)

    def read(self, lines: list[str], first_line: int) -> Rows:
        columns = self.table.read(lines, first_line)
        return self.rows(columns) if len(columns["line"]) else rows_of([])


def unnamed_rows(fields: Columns, line: Floats) -> Rows:
    """The rows of a table that names no device."""
    if not (timed := np.abs(fields["stamp_s"]) < MAX_MAGNITUDE).all():
        raise InputError("the time is missing or too large", line=int(line[~timed][0]))
    return Rows(make_ranges(fields), np.zeros(len(line), np.int32), [Origin(DEFAULT_DEVICE)])


def make_ranges(columns: dict[str, Records]) -> Records:
    """Fill ranges from columns of floats, in which NaN stands for "unknown"."""
    ranges = blank_ranges(len(columns["stamp_s"]))
    for name, values in columns.items():
        kind = RANGE_DTYPE[name]
        if kind == np.uint16:
            values = np.where((values >= 0) & (values <= _MAX_COUNT), values, 0)
        elif kind == np.float32:
            # A burst with one success reports a deviation of 0, which says nothing.
            known = values > (0.0 if name == "std_m" else -_MAX_SINGLE)
            values = np.where(known & (values < _MAX_SINGLE), values, np.nan)
        ranges[name] = values
    return ranges


def rows_of(results: Sequence[Row]) -> Rows:
    devices: dict[str, int] = {}
    origin = [devices.setdefault(row.device, len(devices)) for row in results]
    names = Row._fields[1:]
    values = np.array([row[1:] for row in results], float).reshape(-1, len(names))
    ranges = make_ranges(dict(zip(names, values.T)))
    return Rows(ranges, np.array(origin, np.int32), [Origin(device) for device in devices])


def joined_ranges(parts: Sequence[Records]) -> Records:
    """Concatenate arrays of ranges."""
    opaque = [np.empty(0, _OPAQUE), *(p.view(_OPAQUE) for p in parts)]
    return np.concatenate(opaque).view(RANGE_DTYPE)


def joined_rows(parts: Sequence[Rows]) -> Rows:
    parts = [part for part in parts if len(part)]
    if len(parts) == 1:
        return parts[0]
    codes: dict[Origin, int] = {}
    origin = [np.empty(0, np.int32)]
    for part in parts:
        renumbered = [codes.setdefault(known, len(codes)) for known in part.origins]
        origin.append(np.array(renumbered, np.int32)[part.origin])
    return Rows(joined_ranges([part.ranges for part in parts]), np.concatenate(origin), list(codes))
