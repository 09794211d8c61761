"""Single values as people and spreadsheets write them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable

from ftm_localization.errors import InputError
from ftm_localization.formats.text import NOT_UTF8, UNDECODABLE

_UNKNOWN = frozenset(("", "-", "na", "n/a", "#n/a", "null", "none", "\\n"))
_YES = frozenset(("1", "1.0", "true", "yes", "y", "x"))
_NO = frozenset(("0", "0.0", "false", "no", "n"))
# The typeset minus and apostrophe.
_PLAIN = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([,.' ])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d*))?")
_LIKE_A_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')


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
            self._decimal_marks.add(grouped[3] or "")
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
                    f"{self._doubtful[mark]!r} could have decimals or thousands, as the file also "
                    f"has {other!r} before decimals: write numbers with no thousands separator"
                )
        return value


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
        if UNDECODABLE in cell:
            raise InputError(f"{cell[:40]!r} {NOT_UTF8}")
        text = cell.strip()
        if text.startswith("'") and _LIKE_A_FORMULA.match(text):
            text = text[1:]
        text = self._clean(text)
        if text not in self._codes:
            self._codes[text] = len(self.texts)
            self.texts.append(text)
        return float(self._codes[text])


def text_cell(text: str) -> str:
    """Write text so that no spreadsheet runs it as a formula. `Labels` undoes this."""
    if _LIKE_A_FORMULA.match(text):
        text = f"'{text}"
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text
