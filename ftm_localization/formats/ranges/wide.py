"""A ranges table with a row for each round and a column for each AP."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.tables.column import Column, title_key
from ftm_localization.formats.tables.header import HeaderSearch
from ftm_localization.formats.tables.shared_columns import HARDWARE_ID
from ftm_localization.formats.tables.table import Columns
from ftm_localization.model.bssid import bssid_number

_AP_COLUMN = "range to "  # and its BSSID's number
_NARROW = ("bssid", "range_m")
_FEWEST_APS = 2


class RangesHeaderSearch(HeaderSearch):
    """Finds a header with a BSSID and a range, or else one whose titles name the APs."""

    def __init__(self, columns: Sequence[Column], option: str) -> None:
        (self._range,) = (column for column in columns if column.name == "range_m")
        super().__init__([c for c in columns if "*" not in c.title], option)

    def match(self, titles: list[str]) -> dict[int, Column]:
        found = super().match(titles)
        if any(column.name in _NARROW for column in found.values()):
            return found
        aps = {}
        for index, title in enumerate(titles):
            with suppress(InputError):
                if index not in found and (column := self._ap_column(title.strip())):
                    aps[index] = column
        if len({column.name for column in aps.values()}) < max(len(aps), _FEWEST_APS):
            return found
        return found | aps

    def missing(self, found: dict[int, Column]) -> list[Column]:
        missing = super().missing(found)
        if any(column.name.startswith(_AP_COLUMN) for column in found.values()):
            return [column for column in missing if column.name not in _NARROW]
        return [*missing, self._range] if "*" in self._range.title else missing

    def _ap_column(self, title: str) -> Column | None:
        """A title such as `1A01 range (mm)`, or one that fits the user's pattern."""
        before, star, after = self._range.title.partition("*")
        if star:
            named = re.fullmatch(f"{re.escape(before)}(.+){re.escape(after)}", title)
            name, divisor = named[1] if named else "", self._range.unit_in(f"{before}AP{after}")
        else:
            named = HARDWARE_ID.search(title)
            name = named[0] if named else ""
            rest = title_key(title.replace(name, ""))
            stated = {"": None, **self._range.units, **self._range.keys}
            if rest not in stated:
                return None
            divisor = stated[rest]
        name = f"{_AP_COLUMN}{bssid_number(name)}"
        return replace(self._range, name=name, divisor=self._range.divisor or divisor)


def narrowed(columns: Columns) -> Columns:
    """Give each range a row of its own. An empty cell is an AP that was not tried."""
    aps = [name for name in columns if name.startswith(_AP_COLUMN)]
    if not aps:
        return columns
    range_m = np.column_stack([columns[name] for name in aps])
    row, ap = np.nonzero(~np.isnan(range_m))
    bssids = np.array([name.removeprefix(_AP_COLUMN) for name in aps], float)
    shared = {name: values[row] for name, values in columns.items() if name not in aps}
    return shared | {"bssid": bssids[ap], "range_m": range_m[row, ap]}
