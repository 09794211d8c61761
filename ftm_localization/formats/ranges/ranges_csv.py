"""Our own table of ranges. Its optional columns carry every field of a scan."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.ranges.rows import (
    SCAN_COLUMNS,
    Origin,
    Rows,
    TableReader,
)
from ftm_localization.formats.ranges.wide import RangesHeaderSearch, narrowed
from ftm_localization.formats.tables.cells import Labels, flag, is_unknown
from ftm_localization.formats.tables.column import (
    ANGLE,
    LENGTH,
    PRESSURE,
    Column,
    chosen,
)
from ftm_localization.formats.tables.csv_writer import write_table
from ftm_localization.formats.tables.shared_columns import BSSID, FLOOR, TIME, BeaconNames, Devices
from ftm_localization.formats.tables.table import Columns, Table
from ftm_localization.model.arrays import Ints, Records
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.scan import (
    DEFAULT_DEVICE,
    RANGE_DTYPE,
    RangeStatus,
    Scan,
    blank_ranges,
    ranges_of,
)

_RANGE_FIELDS = tuple(RANGE_DTYPE.fields or ())
_PLAIN_FIELDS = ("range_m", "std_m", "rssi_dbm")
_OPTIONAL_FIELDS = [f for f in _RANGE_FIELDS if f not in ("stamp_s", "bssid", *_PLAIN_FIELDS)]
_SCAN_FIELDS = {"odom_segment": 0.0, "antenna_x": 0.0, "antenna_y": 0.0, "antenna_height": math.nan}
_PLACES = (
    *("odom_x", "odom_y", "reference_x", "reference_y"),
    *("antenna_x", "antenna_y", "antenna_height"),
)
_STATUS_WORDS = (
    {status.name.lower(): status for status in RangeStatus}
    | {str(status.value): status for status in RangeStatus}
    | {"ok": RangeStatus.SUCCESS, "fail": RangeStatus.FAILED, "failure": RangeStatus.FAILED}
)
_MAX_SEGMENT = np.iinfo(np.uint32).max


def _status(cell: str) -> float:
    word = cell.strip().lower().removesuffix(".0")
    if is_unknown(word):
        return math.nan
    if word not in _STATUS_WORDS:
        raise InputError(f"{cell[:40]!r} is not 0 (success), 1 (failed) or 2 (unsupported)")
    return _STATUS_WORDS[word]


class RangesReader(TableReader):
    def __init__(self, choices: str = "") -> None:
        self._devices, self._runs, self._beacons = Devices(), Labels(), BeaconNames()
        columns = [
            TIME,
            self._devices.column,
            BSSID,
            Column("range_m", ("range", "distance", "dist"), LENGTH, required=True),
            Column("std_m", ("std", "std dev", "sigma", "distance std dev"), LENGTH),
            Column("rssi_dbm", ("rssi",)),
            Column("status", read=_status),
            Column("attempted", ("attempts", "num attempted measurements")),
            Column("successful", ("successes", "num successful measurements")),
            *map(Column, ("frequency_mhz", "bandwidth_mhz", "odom_segment")),
            Column("two_sided", read=flag),
            *(Column(name, units=LENGTH) for name in _PLACES),
            *(Column(name, units=ANGLE) for name in ("odom_yaw", "reference_yaw")),
            FLOOR,
            Column("pressure_hpa", ("pressure",), PRESSURE),
            Column("run_id", read=self._runs),
        ]
        columns = chosen(columns, choices)
        self._time_is_chosen = columns[0].divisor is not None
        self.table = Table(RangesHeaderSearch(columns, "--columns"))

    @property
    def time_unit_is_stated(self) -> bool:
        """By the user, or as other than seconds: people copy the title time_s without a thought."""
        assert self.table.header
        (time,) = (c for c in self.table.header.columns.values() if c.name == TIME.name)
        return self._time_is_chosen or time.divisor not in (None, 1)

    def is_cut_short(self, line: str) -> bool:
        header = self.table.header
        return header is not None and line.count(header.separator) < header.width - 1

    def rows(self, columns: Columns) -> Rows:
        columns = narrowed(columns)
        self._beacons.check(columns)
        fields = {
            name: columns[name] for name in (*_RANGE_FIELDS, *SCAN_COLUMNS) if name in columns
        }
        if "successful" in fields:  # with no attempt either, both counts are unknown
            unanswered = (fields["successful"] == 0) & (fields.get("attempted") != 0)
            status = fields.get("status", np.nan)
            fields["status"] = np.where(unanswered, np.fmax(status, RangeStatus.FAILED), status)
        return Rows(fields | {"stamp_s": columns["time_s"]}, *self._origins(columns))

    def _origins(self, columns: Columns) -> tuple[Ints, list[Origin]]:
        names = [name for name in ("device", "run_id", *_SCAN_FIELDS) if name in columns]
        if not names:
            return np.zeros(len(columns["line"]), np.int32), [Origin(DEFAULT_DEVICE)]
        if names == ["device"]:
            return columns["device"].astype(np.int32), list(map(Origin, self._devices.texts))
        values = np.nan_to_num(np.c_[tuple(columns[name] for name in names)], nan=math.inf)
        distinct, origin = np.unique(values, axis=0, return_inverse=True)
        origins = []
        for row in distinct.tolist():
            given = {name: value for name, value in zip(names, row) if abs(value) <= _MAX_SEGMENT}
            segment, forward_m, left_m, height_m = (given.get(*f) for f in _SCAN_FIELDS.items())
            device = self._devices.texts[int(given["device"])] if "device" in given else None
            run_id = self._runs.texts[int(given["run_id"])] if "run_id" in given else ""
            offset_m = (forward_m, left_m)
            origins.append(
                Origin(device or DEFAULT_DEVICE, run_id, abs(int(segment)), offset_m, height_m)
            )
        return origin.ravel().astype(np.int32), origins


def write_ranges(path: Path | str, scans: Sequence[Scan]) -> None:
    """Write a row for each range, with those optional columns that hold anything."""
    ranges = ranges_of(scans)
    owner = np.repeat(np.arange(len(scans)), [len(scan.ranges) for scan in scans]).tolist()
    columns: dict[str, Records | list[str]] = {
        "time_s": ranges["stamp_s"],
        "device": [scans[index].device for index in owner],
        "bssid": list(map(bssid_text, ranges["bssid"].tolist())),
        **{name: ranges[name] for name in _PLAIN_FIELDS},
    }
    blank = blank_ranges(1)
    for name in _OPTIONAL_FIELDS:
        if _holds_other_than(ranges[name], blank[name].item()):
            columns[name] = ranges[name]
    if "successful" in columns:  # read back, a count of 0 would make a failure of the range
        columns["successful"] = np.where(ranges["successful"] > 0, ranges["successful"], np.nan)
    if len({(s.device, s.run_id) for s in scans}) > len({scan.device for scan in scans}):
        columns["run_id"] = [scans[index].run_id for index in owner]
    shared = np.array([(s.odometry_segment, *s.antenna_offset_m, s.height_m) for s in scans], float)
    for (name, default), values in zip(_SCAN_FIELDS.items(), shared.T):
        if _holds_other_than(values, default):
            columns[name] = values[owner]
    for name in SCAN_COLUMNS:
        values = np.array([getattr(scan, name) for scan in scans], float)
        if _holds_other_than(values, math.nan):
            columns[name] = values[owner]
    write_table(path, columns)


def _holds_other_than(values: Records, default: float) -> bool:
    return not (np.isnan(values) if math.isnan(default) else values == default).all()
