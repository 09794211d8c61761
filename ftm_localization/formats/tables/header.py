"""Finding a table's header, and with it the separator, among whatever titles stand above it."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import MAX_COLUMNS
from ftm_localization.formats.text import NOT_UTF8

_SEPARATORS = ",;\t| "


@dataclass(frozen=True)
class Column:
    """A column, found by its name or an alias whatever their case, spaces and punctuation."""

    name: str
    aliases: tuple[str, ...] = ()
    required: bool = False  # in the header
    finite: bool = False  # in every row
    read: Callable[[str], float] | None = None  # for cells that are not plain numbers

    @cached_property
    def keys(self) -> list[str]:
        return [_key(title) for title in (self.name, *self.aliases)]

    def answers_to(self, title: str) -> bool:
        return _key(title) in self.keys


@dataclass(frozen=True)
class Header:
    separator: str
    width: int
    columns: dict[int, Column]  # by their place in a row
    line: str | None = None  # none where a table starts with its first row


class HeaderSearch:
    """Looks at lines for one that names every required column, and remembers the nearest miss."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._closest: dict[int, Column] = {}
        self._looks_binary = False

    def look_at(self, line: str) -> Header | None:
        if "\0" in line:
            self._looks_binary = True
            return None
        for separator, titles in splits(line):
            found = self.match(titles)
            is_a_sentence = separator == " " and 2 * len(found) <= len(titles)
            if not self.missing(found) and not is_a_sentence:
                _check(titles, found)
                return Header(separator, len(titles), found, line)
            if not is_a_sentence:
                self._closest = max(self._closest, found, key=len)
        return None

    def match(self, titles: list[str]) -> dict[int, Column]:
        """Place each column, by its own name before any alias."""
        keys = [_key(title) for title in titles]
        found = {}
        for column in self._columns:
            if key := next((key for key in column.keys if key in keys), None):
                found[keys.index(key)] = column
        return found

    def missing(self, found: dict[int, Column]) -> list[str]:
        return [c.name for c in self._columns if c.required and c not in found.values()]

    @property
    def closeness(self) -> float:
        """How much `fault` has to tell."""
        return len(self._closest) / (1 + len(self.missing(self._closest))) + self._looks_binary

    def fault(self) -> str:
        """Say why no line so far was the header."""
        missing = ", ".join(self.missing(self._closest))
        if self._looks_binary:
            return NOT_UTF8
        if self._closest:
            has = ", ".join(column.name for column in self._closest.values())
            return f"the header has {has} but lacks {missing}"
        return f"no header row names the columns {missing}"


def splits(line: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each separator that a line could have, with the cells that it would give."""
    for separator in filter(line.__contains__, _SEPARATORS):
        with suppress(csv.Error):
            (cells,) = csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)
            yield separator, cells


def _key(title: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", title).lower())


def _check(titles: list[str], found: dict[int, Column]) -> None:
    if len(titles) > MAX_COLUMNS:
        raise InputError(f"more than the limit of {MAX_COLUMNS} columns")
    keys = [_key(title) for title in titles]
    for index in found:
        if keys.count(keys[index]) > 1:
            raise InputError(f"the header has two columns named {titles[index].strip()!r}")
