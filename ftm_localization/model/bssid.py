"""What a beacon is called: text in maps and messages, and a number in arrays.

A 48-bit address has one spelling, and is its own number. Any other name stays as it was typed. Its
number is a hash, the same in every process, and this module remembers the way back.
"""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache

from ftm_localization.errors import InputError

MAX_NAME_CHARS = 64
MAX_NAMES = 100_000
_ADDRESS = re.compile(
    r"[0-9a-f]{1,2}(?:[:\- ][0-9a-f]{1,2}){5}|[0-9a-f]{4}(?:[.\-][0-9a-f]{4}){2}|[0-9a-f]{12}"
)
# A group or a digit too few or too many, a wrong letter, or what a spreadsheet makes of digits.
_MISTYPED_ADDRESS = re.compile(
    r"\w{0,3}(?::\w{0,3}){2,6}|\w\w(?:-\w{0,3}){4,6}|[0-9a-f]{11}|[0-9a-f]{13}|\d[.,]\d+e\+\d+"
)
# Hashes lie from here to twice this: above every address, and still exact as floats.
_FIRST_HASH = 2**52
_CACHE_SIZE = 8192
_names: dict[int, str] = {}


@lru_cache(maxsize=_CACHE_SIZE)
def bssid_number(text: str) -> int:
    """Read an address in either case and with any usual separator, or another short name."""
    name = text.strip()
    if _ADDRESS.fullmatch(name.lower()):
        return int("".join(group.zfill(2) for group in re.split(r"[:\-. ]", name)), 16)
    is_short_text = 0 < len(name) <= MAX_NAME_CHARS and name.isprintable()
    if not is_short_text or _MISTYPED_ADDRESS.fullmatch(name.lower()):
        raise InputError(
            f"{text[:40]!r} is not a BSSID such as 02:00:00:00:00:0a, "
            f"nor another name of up to {MAX_NAME_CHARS} characters"
        )
    number = _FIRST_HASH + int(hashlib.sha256(name.encode()).hexdigest(), 16) % _FIRST_HASH
    if number not in _names and len(_names) >= MAX_NAMES:
        raise InputError(f"more than the limit of {MAX_NAMES} names of beacons")
    _names[number] = name
    return number


@lru_cache(maxsize=_CACHE_SIZE)
def bssid_text(number: int) -> str:
    """Write an address in lower case with colons, and another name as it was typed."""
    return int(number).to_bytes(6, "big").hex(":") if is_address(number) else _names[int(number)]


def is_address(number: float) -> bool:
    return number < _FIRST_HASH
