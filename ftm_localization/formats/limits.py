"""Limits on input, set well above real use, so that a wrong file is refused before it is costly."""

from __future__ import annotations

import math
import unicodedata
from functools import lru_cache

from ftm_localization.errors import InputError
from ftm_localization.model.scan import DEFAULT_DEVICE
from ftm_localization.model.screening import MAX_APS

# A phone's line with the ten results that Android allows is under 2000 characters.
MAX_LINE_CHARS = 64 * 1024
MAX_DEVICES = 1000
MAX_RUNS = 2000
MAX_NAME_CHARS = 128
# An ESP32 prints a few hundred lines as it boots, before its first session.
MAX_LINES_BEFORE_DATA = 2000
MAX_CHARS_BEFORE_DATA = 200_000
MAX_FLOOR = 1000
MAX_COLUMNS = 500
MAX_YAML_CHARS = 64 * 1024 * 1024
MAX_YAML_DEPTH = 16
MAX_YAML_VALUES = 5_000_000  # with every alias counted as what it stands for
_JOINER = "\N{ZERO WIDTH JOINER}"  # unprintable, but part of many an emoji in a phone's name


@lru_cache(MAX_DEVICES)
def device_name(text: str) -> str:
    """Check a device's name. A device that gives none gets the default."""
    name = unicodedata.normalize("NFKC", text).strip()
    if len(name) > MAX_NAME_CHARS or not name.replace(_JOINER, "").isprintable():
        raise InputError(f"a device's name must be at most {MAX_NAME_CHARS} printable characters")
    return name or DEFAULT_DEVICE


def floor_number(value: float) -> int | None:
    """Check a floor. NaN is "not given"."""
    if math.isnan(value):
        return None
    if not abs(value) <= MAX_FLOOR or value % 1:
        raise InputError(f"a floor is a whole number within {MAX_FLOOR} of 0, not {value:g}")
    return int(value)


def check_counts(aps: int = 0, devices: int = 0, runs: int = 0) -> None:
    """Refuse more APs, devices or runs than one recording can have."""
    if aps > MAX_APS:
        raise InputError(f"more than the limit of {MAX_APS} APs")
    if devices > MAX_DEVICES:
        raise InputError(f"more than the limit of {MAX_DEVICES} devices")
    if runs > MAX_RUNS:
        raise InputError(f"more than the limit of {MAX_RUNS} runs")
