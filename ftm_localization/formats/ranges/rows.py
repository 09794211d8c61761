"""Ranges as a file lists them, before they are gathered into scans."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.tables.table import Columns, Table
from ftm_localization.model.arrays import Floats, Ints, Records
from ftm_localization.model.scan import DEFAULT_DEVICE, RANGE_DTYPE, RangeStatus, Scan, blank_ranges
from ftm_localization.model.screening import MAX_MAGNITUDE
from ftm_localization.model.value import Value

# Columns that a scan takes from the last of its rows that has a value.
SCAN_COLUMNS = ("floor", "pressure_hpa")
_MAX_COUNT = np.iinfo(np.uint16).max
_MAX_SINGLE = float(np.finfo(np.float32).max)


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


@dataclass(frozen=True, eq=False)
class Origin(Value):
    """What all the ranges of a scan share."""

    device: str
    run_id: str = ""
    odometry_segment: int = 0
    antenna_offset_m: tuple[float, float] = (0.0, 0.0)
    height_m: float = math.nan


@dataclass(frozen=True, eq=False)
class Rows:
    """Columns of floats, with NaN for "unknown". Those that a file lacks take no room."""

    columns: Columns  # a scan's ranges' and SCAN_COLUMNS, always with stamp_s, bssid and range_m
    origin: Ints  # for each row, an index into `origins`
    origins: Sequence[Origin]

    def __len__(self) -> int:
        return len(self.origin)

    def __getitem__(self, chosen: Ints | slice) -> Rows:
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return Rows(columns, self.origin[chosen], self.origins)

    @property
    def stamp_s(self) -> Floats:
        return self.columns["stamp_s"]

    @property
    def bssid(self) -> Floats:
        return self.columns["bssid"]

    @property
    def range_m(self) -> Floats:
        return self.columns["range_m"]

    def ranges(self) -> Records:
        """The rows in the form that a scan holds them."""
        ranges = blank_ranges(len(self))
        ranges["status"][np.isnan(self.range_m)] = RangeStatus.FAILED
        for name, values in self.columns.items():
            if name in SCAN_COLUMNS:
                continue
            kind = RANGE_DTYPE[name]
            if name == "status":
                values = np.where(np.isnan(values), ranges["status"], values)
            elif kind == np.uint16:
                values = np.where((values >= 0) & (values <= _MAX_COUNT), values, 0)
            elif kind == np.float32:
                # A burst with one success reports a deviation of 0, which says nothing.
                known = values > (0.0 if name == "std_m" else -_MAX_SINGLE)
                values = np.where(known & (values < _MAX_SINGLE), values, np.nan)
            ranges[name] = values
        return ranges

    def compact(self) -> Rows:
        """The same rows, with only the origins that they use."""
        used = np.bincount(self.origin, minlength=len(self.origins)) > 0
        origins = [self.origins[index] for index in np.flatnonzero(used).tolist()]
        return Rows(self.columns, (np.cumsum(used) - 1)[self.origin], origins)


class RowReader(ABC):
    """One text format. It is given a file in large blocks, or a live source line by line."""

    boot_clock = False  # whether its times start again when the device reboots
    round_is_over = False  # whether the last line ended a round of ranging
    silent: Scan | None = None  # the empty scan of a last line that said it heard nothing

    @property
    def time_unit_is_stated(self) -> bool:
        return True

    @abstractmethod
    def recognizes(self, line: str) -> bool:
        """Whether the format starts at this line, which is then the first to be read."""

    @abstractmethod
    def read(self, text: str, first_line: int) -> Rows: ...

    def is_cut_short(self, line: str) -> bool:
        """Whether a file's last line, which has no end, was still being written."""
        return False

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

    def read(self, text: str, first_line: int) -> Rows:
        results = []
        for number, line in enumerate(text.split("\n"), first_line):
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
        return self.table.starts_at(line)

    def read(self, text: str, first_line: int) -> Rows:
        columns = self.table.read(text, first_line)
        return self.rows(columns) if len(columns["line"]) else rows_of([])


def unnamed_rows(fields: Columns, line: Floats) -> Rows:
    """The rows of a table that names no device."""
    if not (timed := np.abs(fields["stamp_s"]) < MAX_MAGNITUDE).all():
        raise InputError("the time is missing or too large", line=int(line[~timed][0]))
    return Rows(fields, np.zeros(len(line), np.int32), [Origin(DEFAULT_DEVICE)])


def rows_of(results: Sequence[Row]) -> Rows:
    devices: dict[str, int] = {}
    origin = [devices.setdefault(row.device, len(devices)) for row in results]
    names = Row._fields[1:]
    values = np.array([row[1:] for row in results], float).reshape(-1, len(names))
    return Rows(dict(zip(names, values.T)), np.array(origin, np.int32), list(map(Origin, devices)))


def joined_rows(parts: Sequence[Rows]) -> Rows:
    parts = [part for part in parts if len(part)] or [rows_of([])]
    if len(parts) == 1:
        return parts[0]
    codes: dict[Origin, int] = {}
    origin = []
    for part in parts:
        renumbered = [codes.setdefault(known, len(codes)) for known in part.origins]
        origin.append(np.array(renumbered, np.int32)[part.origin])
    columns = {
        name: np.concatenate(
            [p.columns[name] if name in p.columns else np.full(len(p), np.nan) for p in parts]
        )
        for name in {name: None for part in parts for name in part.columns}
    }
    return Rows(columns, np.concatenate(origin), list(codes))
