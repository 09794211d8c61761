"""The phone line: one JSON object with the fields of Android's `RangingResult`."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, field
from typing import Any

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import device_name
from ftm_localization.formats.ranges.rows import Row
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.scan import RangeStatus, Scan
from ftm_localization.model.screening import MAX_MAGNITUDE
from ftm_localization.model.steps import STEP_LENGTH_M, Step

VERSION = 1
MAX_RESULTS = MAX_STEPS = 256
MAX_STEP_LENGTH_M = 3.0
MAX_WALK_CHARS = 64
_COUNTS = ("attempted", "successful", "frequency_mhz", "bandwidth_mhz")
_MAX_MILLISECONDS = 1000 * MAX_MAGNITUDE


@dataclass(frozen=True)
class PhoneLine:
    """One line. Its times are on the phone's clock."""

    device: str
    sent_s: float
    stamp_s: float  # when its round of ranging ended
    rows: list[Row]
    steps: list[Step]
    pressure_hpa: float
    walk: str  # new each time the app is started
    next_line: int | None  # only in a greeting: the number of the oldest line that the phone holds
    secret: str = field(repr=False)


def parse_phone_line(line: str) -> PhoneLine:
    """Read a line. Errors never quote the secret."""
    try:
        record = json.loads(line, parse_int=float)
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON at column {error.colno}: {error.msg}") from None
    except RecursionError:
        raise InputError("not JSON that can be read: it is nested too deeply") from None
    if not isinstance(record, dict):
        raise InputError("a phone line must be a JSON object")
    if (version := _number(record, "v", VERSION)) != VERSION:
        raise InputError(f"phone line version {version:g} is not supported, only {VERSION}")
    next_line = _line_number(record)
    device = device_name(_text(record, "device"))
    results = _objects(record, "results", MAX_RESULTS, required=next_line is None)
    rows = [_row(device, result) for result in results]
    sent_s, ended_s = _seconds(record, "sent_ms"), _seconds(record, "timestamp_ms")
    # Android gives a failure no time. It belongs to the round of the results beside it.
    newest_s = max(
        (row.stamp_s for row in rows if not math.isnan(row.stamp_s)),
        default=sent_s if math.isnan(ended_s) else ended_s,
    )
    if math.isnan(newest_s):
        raise InputError('"sent_ms" is missing')
    if len(walk := _text(record, "walk")) > MAX_WALK_CHARS:
        raise InputError(f'"walk" is longer than the limit of {MAX_WALK_CHARS} characters')
    pressure_hpa = _number(record, "pressure_hpa")
    return PhoneLine(
        device=device,
        sent_s=newest_s if math.isnan(sent_s) else sent_s,
        stamp_s=newest_s,
        rows=[row._replace(stamp_s=newest_s) if math.isnan(row.stamp_s) else row for row in rows],
        steps=list(map(_step, _objects(record, "steps", MAX_STEPS))),
        pressure_hpa=pressure_hpa if 0 < pressure_hpa < MAX_MAGNITUDE else math.nan,
        walk=walk,
        next_line=next_line,
        secret=_text(record, "secret"),
    )


def _objects(
    record: dict[str, Any], key: str, limit: int, required: bool = False
) -> list[dict[str, Any]]:
    values = record.get(key)
    if values is None and not required:
        return []
    if not isinstance(values, list) or not all(isinstance(value, dict) for value in values):
        raise InputError(f'"{key}" must be a list of objects')
    if len(values) > limit:
        raise InputError(f"more than the limit of {limit} {key} in one line")
    return values


def _line_number(record: dict[str, Any]) -> int | None:
    if record.get("next") is None:
        return None
    if not (0 <= (number := _number(record, "next")) < MAX_MAGNITUDE and number.is_integer()):
        raise InputError('"next" must be the number of a line')
    return int(number)


def _step(step: dict[str, Any]) -> Step:
    stamp_s, heading_rad = _seconds(step, "timestamp_ms"), _number(step, "heading_rad")
    if math.isnan(stamp_s) or not abs(heading_rad) < MAX_MAGNITUDE:
        raise InputError('a step needs "timestamp_ms" and "heading_rad"')
    length_m = _number(step, "length_mm", 1000 * STEP_LENGTH_M) / 1000
    if not 0 <= length_m <= MAX_STEP_LENGTH_M:
        raise InputError(f'"length_mm" must be from 0 to {1000 * MAX_STEP_LENGTH_M:g}')
    return Step(stamp_s, heading_rad, length_m)


def _row(device: str, result: dict[str, Any]) -> Row:
    bssid = bssid_number(_text(result, "bssid"))
    stamp_s = _seconds(result, "timestamp_ms")
    if status := _number(result, "status", RangeStatus.SUCCESS):
        unsupported = status == RangeStatus.UNSUPPORTED
        return Row(
            device, math.nan, bssid, RangeStatus.UNSUPPORTED if unsupported else RangeStatus.FAILED
        )
    if result.get("distance_mm") is None:
        raise InputError('a result with status 0 needs "distance_mm"')
    two_sided = result.get("two_sided")
    if two_sided not in (None, True, False):
        raise InputError('"two_sided" must be true or false')
    attempted, successful, frequency_mhz, bandwidth_mhz = (_number(result, key) for key in _COUNTS)
    return Row(
        device,
        stamp_s,
        bssid,
        RangeStatus.SUCCESS,
        _number(result, "distance_mm") / 1000,
        _number(result, "std_mm") / 1000,
        _number(result, "rssi"),
        attempted,
        successful,
        frequency_mhz,
        bandwidth_mhz,
        two_sided is None or bool(two_sided),
    )


def _number(record: dict[str, Any], key: str, default: float = math.nan) -> float:
    value = record.get(key)
    if value is None:
        return default
    if not isinstance(value, float):
        raise InputError(f'"{key}" must be a number')
    return value


def _seconds(record: dict[str, Any], key: str) -> float:
    milliseconds = _number(record, key)
    if abs(milliseconds) >= _MAX_MILLISECONDS:
        raise InputError(f'"{key}" is too large to be milliseconds')
    return milliseconds / 1000


def _text(record: dict[str, Any], key: str) -> str:
    value = record.get(key)
    if not isinstance(value, str | None):
        raise InputError(f'"{key}" must be text')
    return value or ""


def phone_line(scan: Scan, sent_s: float | None = None, secret: str = "") -> str:
    """Write a scan as a phone would send it, without the line's end."""
    results = []
    for row in scan.ranges[list(Row._fields[1:])].tolist():
        result = Row(scan.device, *row)
        fields: dict[str, Any] = {"bssid": bssid_text(result.bssid), "status": result.status}
        if result.status == RangeStatus.SUCCESS and not math.isfinite(result.range_m * 1000):
            fields["status"] = RangeStatus.FAILED.value
        elif result.status == RangeStatus.SUCCESS:
            numbers = {
                "timestamp_ms": result.stamp_s * 1000,
                "distance_mm": result.range_m * 1000,
                "std_mm": result.std_m * 1000,
                "rssi": result.rssi_dbm,
            } | {key: getattr(result, key) or math.nan for key in _COUNTS}
            fields |= {key: round(value) for key, value in numbers.items() if math.isfinite(value)}
            fields["two_sided"] = result.two_sided
        results.append(fields)
    sent_ms = round(1000 * (scan.stamp_s if sent_s is None else sent_s))
    record = {"v": VERSION, "device": scan.device, "sent_ms": sent_ms, "results": results}
    if math.isfinite(scan.pressure_hpa):
        record["pressure_hpa"] = scan.pressure_hpa
    return json.dumps(record | ({"secret": secret} if secret else {}))


def greeting_line(device: str, sent_s: float, walk: str, secret: str) -> str:
    """The first line of a connection whose lines the driver is to confirm, counting from 0."""
    record = {"v": VERSION, "device": device, "sent_ms": round(1000 * sent_s), "walk": walk}
    return json.dumps(record | {"next": 0, "secret": secret})
