"""The columns that several of our tables share, with the other names that people give them."""

from __future__ import annotations

import math
import re

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import check_counts, device_name, floor_number
from ftm_localization.formats.tables.cells import Labels, Numbers, cell_text, is_unknown
from ftm_localization.formats.tables.column import (
    DURATION,
    LENGTH,
    Column,
)
from ftm_localization.formats.tables.table import Columns
from ftm_localization.model.bssid import bssid_number, bssid_text, is_address

# An address of 48 or 64 bits, or the short address of a UWB radio.
HARDWARE_ID = re.compile(
    r"(?<![^\W_])(?:[0-9a-f]{2}(?:[:-]?[0-9a-f]{2}){5}(?:(?:[:-]?[0-9a-f]{2}){2})?"
    r"|(?:0x)?(?=[a-f]*\d)[0-9a-f]{4})(?![^\W_])",
    re.IGNORECASE,
)


def _bssid_cell(cell: str) -> float:
    """A BSSID as a number, which a float holds exactly. Spreadsheets may put ' before text."""
    return float(bssid_number("" if is_unknown(cell) else cell_text(cell).lstrip("'")))


def _floor_cell(cell: str) -> float:
    floor = floor_number(Numbers()(cell))
    return math.nan if floor is None else floor


FLOOR = Column("floor", read=_floor_cell)
TIME = Column(
    "time_s", ("time", "t", "timestamp", "stamp", "datetime"), DURATION, required=True, finite=True
)
BSSID = Column(
    "bssid",
    (
        *("mac", "mac address", "ap mac", "ap mac address", "ap bssid", "bssid mac", "address"),
        *("beacon", "beacon id", "anchor id", "ap id", "responder", "ap", "anchor", "id"),
    ),
    required=True,
    read=_bssid_cell,
)
X = Column("x", ("easting",), LENGTH, required=True)
Y = Column("y", ("northing",), LENGTH, required=True)


class BeaconNames:
    """Among 48-bit addresses, a name that is no hardware's is a typing error, or a row of sums."""

    def __init__(self) -> None:
        self._has_addresses = False

    def check(self, columns: Columns) -> None:
        numbers, first = np.unique(columns["bssid"], return_index=True)
        for number, row in zip(numbers.tolist(), first):  # addresses come first
            if is_address(number):
                self._has_addresses = True
            elif self._has_addresses and not HARDWARE_ID.fullmatch(name := bssid_text(number)):
                cause = f"bssid: {name!r} is not a BSSID like the others in the file"
                raise InputError(cause, line=int(columns["line"][row]))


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
