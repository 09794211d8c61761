"""Surveyed APs as people type them."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import check_counts, floor_number
from ftm_localization.formats.maps.map_checks import check_ap
from ftm_localization.formats.tables.cells import Labels, flag
from ftm_localization.formats.tables.column import (
    LENGTH,
    Column,
    chosen,
)
from ftm_localization.formats.tables.csv_writer import write_table
from ftm_localization.formats.tables.header import HeaderSearch
from ftm_localization.formats.tables.shared_columns import BSSID, FLOOR, BeaconNames, X, Y
from ftm_localization.formats.tables.table import Table, table_blocks
from ftm_localization.formats.text import located
from ftm_localization.model.ap_map import AccessPoint, anchor
from ftm_localization.model.arrays import Records
from ftm_localization.model.bssid import bssid_text

Z = Column("z", ("height",), LENGTH)
NAME = Column("name", ("label", "ap name", "ap"))
GUESS = Column("guess", read=flag)
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f]")


class _SurveySearch(HeaderSearch):
    def __init__(self, columns: Sequence[Column]) -> None:
        super().__init__(columns, "--anchor-columns")

    def fault(self) -> str:
        if re.search(r"\blat(itude)?(\b|_)", self._closest_line, re.IGNORECASE):
            return "gives latitude and longitude: project them to x and y in metres, such as UTM"
        return super().fault()


def typed_ap(bssid: str, x: float, y: float, z: float, name: str, guess: bool) -> AccessPoint:
    """An anchor, a rough guess, or with neither x nor y just a name. NaN is "not given"."""
    if math.isnan(x) != math.isnan(y):
        raise InputError(f"{bssid} needs both x and y")
    height_m = None if math.isnan(z) else z
    name = _CONTROLS.sub("", " ".join(name.split()))
    if math.isnan(x) or guess:
        return AccessPoint(bssid, position=None if math.isnan(x) else (x, y), z=height_m, name=name)
    return anchor(bssid, x, y, height_m, name)


def distinct_aps(listed: Iterable[tuple[AccessPoint, int]]) -> tuple[AccessPoint, ...]:
    """Check APs, each with its line. One that is listed twice must be the same both times."""
    seen: dict[str, tuple[AccessPoint, int]] = {}
    for ap, line in listed:
        with located(None, line):
            check_ap(ap)
            first, first_line = seen.setdefault(ap.bssid, (ap, line))
            if dataclasses.replace(ap, name=first.name) != first:
                raise InputError(f"{ap.bssid} is also on line {first_line}, with other values")
            check_counts(aps=len(seen))
    return tuple(ap for ap, _ in seen.values())


def read_anchors_table(path: Path | str, choices: str = "") -> tuple[AccessPoint, ...]:
    with located(path):
        return distinct_aps(_listed_aps(path, choices))


def _listed_aps(path: Path | str, choices: str) -> Iterable[tuple[AccessPoint, int]]:
    names, beacons = Labels(), BeaconNames()
    wanted = [BSSID, X, Y, Z, dataclasses.replace(NAME, read=names), GUESS, FLOOR]
    for block in table_blocks(path, Table(_SurveySearch(chosen(wanted, choices)))):
        beacons.check(block)
        for values in zip(*(column.tolist() for column in block.values())):
            row = dict(zip(block, values))
            name = names.texts[int(row["name"])] if "name" in row else ""
            place = row["x"], row["y"], row.get("z", math.nan)
            line = int(row["line"])
            with located(None, line):
                ap = typed_ap(bssid_text(int(row["bssid"])), *place, name, row.get("guess") == 1)
                floor = floor_number(row.get("floor", math.nan))
            yield dataclasses.replace(ap, floor=floor), line


def write_anchors(path: Path | str, aps: Sequence[AccessPoint]) -> None:
    """Write APs as a survey: each where it was surveyed, else where it is."""
    places = [
        (*ap.survey, ap.survey_z) if ap.survey else (*(ap.position or (None, None)), ap.z)
        for ap in aps
    ]
    x, y, z = np.array(places, float).reshape(-1, 3).T
    columns: dict[str, Records | list[str]] = {"bssid": [ap.bssid for ap in aps]}
    columns |= {"x": x, "y": y, "z": z}
    if any(ap.floor is not None for ap in aps):
        columns["floor"] = np.array([ap.floor for ap in aps], float)
    if any(ap.name for ap in aps):
        columns["name"] = [ap.name for ap in aps]
    write_table(path, columns)
