"""The files of Intel's Wi-Fi location measurement database, which also hold the truth."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.ranges.rows import Rows, TableReader, unnamed_rows
from ftm_localization.formats.tables.column import Column
from ftm_localization.formats.tables.header import Header, HeaderSearch, splits
from ftm_localization.formats.tables.table import Columns, Table, read_table
from ftm_localization.model.ap_map import AccessPoint, anchor
from ftm_localization.model.arrays import Ints
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.pose import PoseSeries

# The database numbers its APs. They get BSSIDs from the locally administered block.
_FIRST_BSSID = 0x02_00_00_00_00_00
_NAMES = ("time", "x", "y", "z", "range", "AP x", "AP y", "AP z", "AP number")
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+(?:e[-+]?\d+)?\s*", re.I)


class _FirstRowSearch(HeaderSearch):
    """The files have no header: the first row of nine numbers shows the separator."""

    def __init__(self) -> None:
        super().__init__([Column(name, required=True, finite=name != "range") for name in _NAMES])

    def look_at(self, line: str) -> Header | None:
        for separator, cells in splits(line.rstrip(",;\t")):
            # A first row with a bad cell is a row to complain of, not a title to pass over.
            if len(cells) == len(_NAMES) and sum(not _NUMBER.fullmatch(c) for c in cells) <= 1:
                return Header(separator, len(cells), dict(enumerate(self._columns)))
        return None

    def fault(self) -> str:
        return f"no row holds the nine numbers {', '.join(_NAMES)}"


class IntelReader(TableReader):
    def __init__(self) -> None:
        self.table = Table(_FirstRowSearch())

    def rows(self, columns: Columns) -> Rows:
        fields = {
            "stamp_s": columns["time"],
            "bssid": _bssids(columns).astype(float),
            "range_m": columns["range"],
        }
        return unnamed_rows(fields, columns["line"])


def _bssids(columns: Columns) -> Ints:
    number = columns["AP number"]
    if (wrong := (number < 0) | (number % 1 != 0)).any():
        line = int(columns["line"][wrong][0])
        raise InputError("the AP number, in the last column, is not a whole number", line=line)
    return _FIRST_BSSID + number.astype(np.int64)


def read_intel_truth(path: Path | str) -> tuple[list[AccessPoint], PoseSeries]:
    """The surveyed APs and the true track."""
    columns = read_table(path, Table(_FirstRowSearch()))
    bssids, first = np.unique(_bssids(columns), return_index=True)
    places = np.c_[columns["AP x"], columns["AP y"], columns["AP z"]][first].tolist()
    aps = [anchor(bssid_text(bssid), *place) for bssid, place in zip(bssids.tolist(), places)]
    stamp_s, first = np.unique(columns["time"], return_index=True)
    pose = np.c_[columns["x"][first], columns["y"][first], np.full(len(first), np.nan)]
    return aps, PoseSeries(stamp_s, pose)
