"""The map file: YAML that holds a whole `ApMap`, and that a survey can be typed in."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ftm_localization.errors import InputError
from ftm_localization.formats.atomic import write_text
from ftm_localization.formats.limits import MAX_YAML_CHARS, floor_number
from ftm_localization.formats.maps.anchors import (
    NAME,
    Z,
    distinct_aps,
    read_anchors_table,
    typed_ap,
)
from ftm_localization.formats.maps.fields import AP_FIELDS, DEVICE_FIELDS, Field
from ftm_localization.formats.maps.map_checks import checked_map, status_named
from ftm_localization.formats.maps.map_writer import FIRST_LINE, FORMAT, LAST_LINE, map_to_text
from ftm_localization.formats.maps.multipath import layer_from_yaml
from ftm_localization.formats.tables.cells import Numbers, flag
from ftm_localization.formats.tables.column import (
    Column,
    title_key,
)
from ftm_localization.formats.tables.shared_columns import BSSID, X, Y
from ftm_localization.formats.text import NOT_UTF8, UNDECODABLE, located, open_text
from ftm_localization.formats.yaml_reader import Entry, load_yaml
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.calibration import Calibration, Device
from ftm_localization.model.error_model import ErrorModel

__all__ = ["check_map_name", "map_from_text", "map_to_text", "read_map", "write_map"]

YAML_SUFFIXES = (".yaml", ".yml", ".json")
_TEXT_KEYS = {
    "bssid",
    *BSSID.aliases,
    "name",
    *NAME.aliases,
    "id",
    "map_id",
    "frame_id",
    "warnings",
}
_LOOKS_LIKE_YAML = re.compile(r"access_points\W?\s*:|bssid\W?\s*:\s", re.I)
_MAX_REVISION = 2**63


def read_map(path: Path | str, columns: str = "") -> ApMap:
    """Read a learned map, or a survey in YAML or CSV. `columns` says which column is which."""
    with open_text(path) as stream:
        suffix = Path(path).suffix.lower()
        # A pipe can be read only once, and a table's title may look like YAML.
        start = stream.read(4096) if Path(path).is_file() and suffix != ".csv" else ""
        if suffix in YAML_SUFFIXES or _LOOKS_LIKE_YAML.search(start):
            if columns:
                raise InputError("is YAML, and only a table has columns to choose")
            return map_from_text(start + stream.read(MAX_YAML_CHARS + 1))
    if not (aps := read_anchors_table(path, columns)):
        raise InputError("lists no APs", path)
    return ApMap(aps)


def check_map_name(path: Path | str) -> None:
    """Refuse a name under which a map could not be read back."""
    if Path(path).suffix.lower() == ".csv":
        raise InputError("a map is written as YAML: end its name in .yaml", path)


def write_map(path: Path | str, ap_map: ApMap) -> None:
    check_map_name(path)
    write_text(path, map_to_text(ap_map))


def map_from_text(text: str) -> ApMap:
    if text.startswith(FIRST_LINE) and f"\n{LAST_LINE}" not in text:
        raise InputError(f"is cut short: its last line, {LAST_LINE!r}, is missing")
    document = load_yaml(text, _TEXT_KEYS)
    if isinstance(document, list):
        document = Entry(access_points=document)
    top = _Fields(document if isinstance(document, Entry) else Entry(), Numbers())
    if (version := top.number("format", FORMAT)) not in range(1, FORMAT + 1):
        raise InputError(
            f"is a map of format {version:g}, and this release reads up to {FORMAT}: "
            "install a newer ftm_localization"
        )
    if "access_points" not in top.entry:
        raise InputError("is not a map: it has no access_points")
    revision = top.number("revision", 0)
    if not (0 <= revision < _MAX_REVISION and math.isfinite(top.number("stamp_s", 0))):
        raise InputError("revision or stamp_s is out of range")
    layer = top.entry.get("multipath")
    return checked_map(
        ApMap(
            access_points=distinct_aps(map(_listed_ap, top.entries("access_points"))),
            devices=tuple(map(_device, top.entries("devices"))),
            error_model=_error_model(top),
            multipath=None if layer is None else layer_from_yaml(layer),
            frame_id=top.text("frame_id") or ApMap.frame_id,
            map_id=top.text("map_id"),
            revision=int(revision),
            stamp_s=top.number("stamp_s", 0.0),
            warnings=tuple(map(str, top.listed("warnings"))),
        )
    )


class _Fields:
    """The values of one mapping, each checked for its type. A null counts as not given."""

    def __init__(self, entry: Entry, numbers: Numbers) -> None:
        self.entry, self._numbers = entry, numbers

    def key_of(self, column: Column) -> str:
        """The key under which a survey gives what a table would have in this column."""
        given = {title_key(key): key for key in self.entry}
        return next((given[key] for key in column.keys if key in given), column.name)

    def length_m(self, column: Column) -> float:
        key = self.key_of(column)
        return float(self.number(key) / (column.keys[title_key(key)] or 1))

    def text(self, key: str) -> str:
        value = self.entry.get(key)
        if not isinstance(value, str | None):
            raise InputError(f"{key} must be text")
        if value and UNDECODABLE in value:
            raise InputError(f"{key} {NOT_UTF8}")
        return value or ""

    def yes(self, key: str) -> bool:
        return flag(str(self.entry.get(key))) == 1

    def number(self, key: str, default: Any = math.nan) -> Any:
        value = self.entry.get(key)
        return default if value is None else self.as_number(key, value)

    def numbers(self, key: str, *counts: int, default: Any = None) -> Any:
        if self.entry.get(key) is None:
            return default
        values = tuple(self.as_number(key, value) for value in self.listed(key))
        if counts and len(values) not in counts:
            raise InputError(f"{key} must be a list of {counts[0]} numbers")
        return values

    def values(self, fields: Iterable[Field]) -> dict[str, Any]:
        """Read those of the fields that are given."""
        given = (field for field in fields if self.entry.get(field.name) is not None)
        return {field.name: self._value(field) for field in given}

    def _value(self, field: Field) -> Any:
        if field.kind is tuple:
            return self.numbers(field.name, field.length)
        if field.kind is int:
            return floor_number(self.number(field.name))
        readers: dict[type, Any] = {str: self.text, bool: self.yes, float: self.number}
        return readers[field.kind](field.name)

    def listed(self, key: str) -> list[Any]:
        values = self.entry.get(key)
        if not isinstance(values, list | None):
            raise InputError(f"{key} must be a list")
        return values or []

    def entries(self, key: str) -> list[_Fields]:
        return [self.nested(key, entry) for entry in self.listed(key)]

    def nested(self, key: str, entry: Any) -> _Fields:
        if not isinstance(entry, Entry):
            raise InputError(f"{key} must hold mappings of keys to values")
        return _Fields(entry, self._numbers)

    def as_number(self, key: str, value: Any) -> float:
        if type(value) in (float, int):
            return float(value)
        if not isinstance(value, str):
            raise InputError(f"{key} must be a number")
        try:
            return self._numbers(value)
        except InputError as error:
            raise InputError(f"{key}: {error.cause}") from None


def _listed_ap(ap: _Fields) -> tuple[AccessPoint, int]:
    with located(None, ap.entry.line):
        # In {x: 1,5} the comma ends the value, and "5" becomes a key.
        if stray := next(filter(str.isdigit, ap.entry), None):
            raise InputError(f"a stray {stray[:40]}: write decimals with a point, not a comma")
        bssid = bssid_text(bssid_number(ap.text(ap.key_of(BSSID))))
        x, y, z = map(ap.length_m, (X, Y, Z))
        typed = typed_ap(bssid, x, y, z, ap.text(ap.key_of(NAME)), ap.yes("guess"))
        if typed.position is None and not ({"status", ap.key_of(X)} & ap.entry.keys()):
            raise InputError(f"{bssid} has no x and y")
        status = status_named(ap.text("status")) if ap.text("status") else typed.status
        survey = ap.numbers("survey", 2, 3)
        if survey is None and status is ApStatus.ANCHOR and typed.position:
            survey = (*typed.position, typed.z)
        values = ap.values(AP_FIELDS)
        values.update(z=typed.z, name=typed.name)
        return AccessPoint(
            bssid=bssid,
            status=status,
            position=typed.position,
            survey=survey and survey[:2],
            survey_z=survey[2] if survey and survey[2:] else None,
            **values,
        ), ap.entry.line


def _device(device: _Fields) -> Device:
    with located(None, device.entry.line):
        if not device.text("id"):
            raise InputError("a device needs an id")
        return Device(
            device.text("id"),
            Calibration(
                device.numbers("calibration", default=Calibration.coefficients),
                device.numbers("interval_m", 2, default=Calibration.interval_m),
            ),
            **device.values(DEVICE_FIELDS),
        )


def _error_model(top: _Fields) -> ErrorModel:
    if top.entry.get("error_model") is None:
        return ErrorModel()
    model = top.nested("error_model", top.entry["error_model"])
    with located(None, model.entry.line):
        rows = [top.nested("shares", Entry(shares=row)) for row in model.listed("shares")]
        return ErrorModel(
            model.numbers("distance_m", default=()),
            model.numbers("sigma_m", default=()),
            model.numbers("delay_m", default=()),
            tuple(row.numbers("shares", default=()) for row in rows),
            model.number("deviation_power", ErrorModel.deviation_power),
            model.number("typical_deviation_m", ErrorModel.typical_deviation_m),
        )
