"""The columns that several of our tables share, with the other names that people give them."""

from __future__ import annotations

import math

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import check_counts, device_name, floor_number
from ftm_localization.formats.tables.cells import Labels, Numbers
from ftm_localization.formats.tables.header import Column
from ftm_localization.model.bssid import bssid_number


def bssid_cell(cell: str) -> float:
    """A BSSID as a number, which a float holds exactly. Spreadsheets may put ' before text."""
    return float(bssid_number(cell.strip().lstrip("'")))


def _floor_cell(cell: str) -> float:
    floor = floor_number(Numbers()(cell))
    return math.nan if floor is None else floor


FLOOR = Column("floor", read=_floor_cell)
TIME = Column("time_s", ("time", "t", "timestamp", "timestamp_s", "stamp", "stamp_s"), True, True)
BSSID = Column(
    "bssid", ("mac", "mac address", "ap mac", "ap bssid", "bssid mac"), True, read=bssid_cell
)


class Devices(Labels):
    """The device column of one file."""

    def __init__(self) -> None:
        super().__init__(self._name)
        self._spellings: dict[str, str] = {}
        self.column = Column("device", ("device id", "device name", "phone", "robot"), read=self)

    def _name(self, text: str) -> str:
        name = device_name(text)
        key = name.casefold().rstrip(".")
        check_counts(devices=len(self._spellings) + (key not in self._spellings))
        if (known := self._spellings.setdefault(key, name)) != name:
            raise InputError(f"{name!r} and {known!r} may be one device or two: rename one")
        return name
