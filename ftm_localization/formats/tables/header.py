"""Finding a table's header, and with it the separator, among whatever titles stand above it."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import MAX_COLUMNS
from ftm_localization.formats.tables.column import Column, title_key
from ftm_localization.formats.text import NOT_UTF8

_SEPARATORS = ",;\t| "
_SHOWN_CHARS = 120


@dataclass(frozen=True)
class Header:
    separator: str
    width: int
    columns: dict[int, Column]  # by their place in a row
    line: str | None = None  # none where a table starts with its first row


class HeaderSearch:
    """Looks at lines for one that names every required column, and remembers the nearest miss."""

    def __init__(self, columns: Sequence[Column], option: str = "") -> None:
        self._columns = columns
        self._option = option  # with which a user says which column is which
        self._closest: dict[int, Column] = {}
        self._closest_line = ""
        self._looks_binary = False

    def look_at(self, line: str) -> Header | None:
        if "\0" in line:
            self._looks_binary = True
            return None
        for separator, titles in splits(line):
            found = self.match(titles)
            if separator == " " and 2 * len(found) <= len(titles):  # a sentence
                continue
            if not self.missing(found):
                _check(titles, found)
                return Header(separator, len(titles), found, line)
            if len(found) > len(self._closest):
                self._closest, self._closest_line = found, line
        return None

    def match(self, titles: list[str]) -> dict[int, Column]:
        """Place each column under the likeliest of its titles. What the user says comes first."""
        free = {title_key(title): index for index, title in enumerate(titles)}
        found = {}
        for column in sorted(self._columns, key=lambda column: not column.title):
            if key := next(filter(free.__contains__, column.keys), None):
                found[free.pop(key)] = column.found_as(key)
        return dict(sorted(found.items()))

    def missing(self, found: dict[int, Column]) -> list[Column]:
        names = {column.name for column in found.values()}
        return [column for column in self._columns if column.required and column.name not in names]

    @property
    def closeness(self) -> float:
        """How much `fault` has to tell."""
        return len(self._closest) / (1 + len(self.missing(self._closest))) + self._looks_binary

    def fault(self) -> str:
        """Say why no line so far was the header."""
        if self._looks_binary:
            return NOT_UTF8
        missing = self.missing(self._closest)
        names = ", ".join(column.title or column.name for column in missing)
        cause = f"no header row names the columns {names}"
        if self._closest:
            cause = f"the header {self._closest_line.strip()[:_SHOWN_CHARS]!r} lacks {names}"
        if not self._option:
            return cause
        choices = ",".join(f"{c.name}=TITLE{':UNIT' if c.units else ''}" for c in missing)
        return f"{cause}: name them so, or say which they are with {self._option} {choices}"


def splits(line: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each separator that a line could have, with the cells that it would give."""
    for separator in filter(line.__contains__, _SEPARATORS):
        with suppress(csv.Error):
            (cells,) = csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)
            yield separator, cells


def _check(titles: list[str], found: dict[int, Column]) -> None:
    if len(titles) > MAX_COLUMNS:
        raise InputError(f"more than the limit of {MAX_COLUMNS} columns")
    keys = [title_key(title) for title in titles]
    for index in found:
        if keys.count(keys[index]) > 1:
            raise InputError(f"the header has two columns named {titles[index].strip()!r}")
