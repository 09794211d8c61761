"""Single values as people and spreadsheets write them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timezone

from ftm_localization.errors import InputError
from ftm_localization.formats.text import NOT_UTF8, UNDECODABLE

_UNKNOWN = frozenset(("", "-", "na", "n/a", "#n/a", "null", "none", "\\n"))
_YES = frozenset(("1", "1.0", "true", "yes", "y", "x"))
_NO = frozenset(("0", "0.0", "false", "no", "n"))
# The typeset minus and apostrophe.
_PLAIN = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([,.' ])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d*))?")
_LIKE_A_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_CLOCK_TIME = re.compile(
    r"(?:(\d{4})[-/.](\d\d?)[-/.](\d\d?)[T ]+)?(\d\d?):(\d\d):(\d\d)([.,]\d+)?"
    r" ?(?:Z|UTC|([+-])(\d\d):?(\d\d)?)?"
)


def is_unknown(cell: str) -> bool:
    return cell.strip().lower() in _UNKNOWN


class Numbers:
    """Reads the numbers of one file, whose decimal mark may be a point or a comma.

    A value such as 1,234 is taken to have decimals, and is refused if the file also has the other
    mark as its decimal mark.
    """

    def __init__(self) -> None:
        self._decimal_marks: set[str] = set()
        self._doubtful: dict[str, str] = {}

    def __call__(self, cell: str) -> float:
        text = cell.strip()
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text).translate(_PLAIN)
        grouped = _GROUPED.fullmatch(text)
        if grouped is None:
            self._decimal_marks.update(mark for mark in ".," if mark in text)
        elif grouped[2] in ".," and text.count(grouped[2]) == 1 and not grouped[3]:
            self._doubtful.setdefault(grouped[2], text)
        else:
            self._decimal_marks.add(grouped[3] or {".": ",", ",": "."}.get(grouped[2], ""))
            text = f"{grouped[1].replace(grouped[2], '')}.{grouped[4] or ''}"
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            if is_unknown(text):
                return math.nan
            raise InputError(f"{cell.strip()[:40]!r} is not a number") from None
        for mark, other in (".,", ",."):
            if mark in self._doubtful and other in self._decimal_marks:
                raise InputError(
                    f"{self._doubtful[mark]!r} could have decimals or thousands, as the file's "
                    f"decimal mark seems to be {other!r}: write numbers with no thousands separator"
                )
        return value


def may_be_thousands(cells: Iterable[str]) -> str | None:
    """A cell such as 7,310, if none of them has a mark that can only stand before decimals."""
    marked = [cell.strip() for cell in cells if "." in cell or "," in cell]
    return marked[0] if marked and all(map(_GROUPED.fullmatch, marked)) else None


def clock_time_s(cell: str) -> float:
    """Read an ISO 8601 time, or a time of day. With no zone it is taken as UTC."""
    with suppress(ValueError):
        if parts := _CLOCK_TIME.fullmatch(cell.strip()):
            year, month, day = map(int, parts.group(1, 2, 3)) if parts[1] else (1970, 1, 1)
            hour, minute, second = map(int, parts.group(4, 5, 6))
            moment = datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc)
            fraction, sign, zone_h, zone_min = parts.groups("0")[6:]
            zone_s = (3600 * int(zone_h) + 60 * int(zone_min)) * (-1 if sign == "-" else 1)
            return moment.timestamp() - zone_s + float(fraction.replace(",", "."))
    raise InputError(f"{cell.strip()[:40]!r} is not a time such as 2025-12-31T23:59:59.9Z")


def flag(cell: str) -> float:
    """Read yes or no as 1 or 0, and an empty cell as NaN."""
    word = cell.strip().lower()
    if word in _YES or word in _NO:
        return float(word in _YES)
    if is_unknown(word):
        return math.nan
    raise InputError(f"{cell.strip()[:40]!r} is neither yes nor no")


class Labels:
    """Numbers the distinct texts of a column, so that a table can be one array of floats."""

    def __init__(self, clean: Callable[[str], str] = str.strip) -> None:
        self._clean = clean
        self._codes: dict[str, int] = {}
        self.texts: list[str] = []

    def __call__(self, cell: str) -> float:
        text = self._clean(cell_text(cell))
        if text not in self._codes:
            self._codes[text] = len(self.texts)
            self.texts.append(text)
        return float(self._codes[text])


def text_cell(text: str) -> str:
    """Write text so that no spreadsheet runs it as a formula. `cell_text` undoes this."""
    return f"'{text}" if _LIKE_A_FORMULA.match(text) else text


def cell_text(cell: str) -> str:
    if UNDECODABLE in cell:
        raise InputError(f"{cell[:40]!r} {NOT_UTF8}")
    text = cell.strip()
    return text[1:] if text.startswith("'") and _LIKE_A_FORMULA.match(text) else text
