"""BSSIDs: text in maps and messages, 48-bit numbers in arrays."""

from __future__ import annotations

import re
from functools import lru_cache

from ftm_localization.errors import InputError

_SPELLINGS = re.compile(
    r"[0-9a-f]{1,2}(?:[:\- ][0-9a-f]{1,2}){5}|[0-9a-f]{4}(?:[.\-][0-9a-f]{4}){2}|[0-9a-f]{12}"
)
_CACHE_SIZE = 8192


@lru_cache(maxsize=_CACHE_SIZE)
def bssid_number(text: str) -> int:
    """Read a BSSID in either case, with colons, dashes, spaces, dots or no separator."""
    spelled = text.strip().lower()
    if not _SPELLINGS.fullmatch(spelled):
        raise InputError(f"{text[:40]!r} is not a BSSID such as 02:00:00:00:00:0a")
    return int("".join(group.zfill(2) for group in re.split(r"[:\-. ]", spelled)), 16)


@lru_cache(maxsize=_CACHE_SIZE)
def bssid_text(number: int) -> str:
    """Write a BSSID in lower case with colons."""
    return int(number).to_bytes(6, "big").hex(":")
