"""Reading tables: the one place that knows about separators, headers, titles and empty rows."""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.cells import Numbers
from ftm_localization.formats.limits import MAX_LINES_BEFORE_DATA
from ftm_localization.formats.text import NOT_UTF8, line_blocks, open_text
from ftm_localization.model.arrays import Floats
from ftm_localization.model.screening import MAX_MAGNITUDE

Columns = dict[str, Floats]
SEPARATORS = ",;\t| "
# Under this many lines, setting numpy's reader up takes longer than it saves.
_BULK_LINES = 64


@dataclass(frozen=True)
class Column:
    """A column, found by its name or an alias whatever their case, spaces and punctuation."""

    name: str
    aliases: tuple[str, ...] = ()
    required: bool = False  # in the header
    finite: bool = False  # in every row
    read: Callable[[str], float] | None = None  # for cells that are not plain numbers

    def answers_to(self, title: str) -> bool:
        return _key(title) in map(_key, (self.name, *self.aliases))


def _key(title: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", title).lower())


def split(line: str, separator: str) -> list[str]:
    """The cells of one line, or none if it is not a row at all."""
    with suppress(csv.Error):
        return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    return []


class _Remembered(dict[str, float]):
    """A column's cells by their text. Most repeat, and numpy then runs no Python for them."""

    def __init__(self, read: Callable[[str], float]) -> None:
        self._read = read

    def __missing__(self, cell: str) -> float:
        self[cell] = value = self._read(cell)
        return value


class Table:
    """Reads a table's lines as they come into columns of floats, with NaN for empty cells."""

    def __init__(self, columns: Sequence[Column], ragged: bool = False) -> None:
        self._columns = columns
        self._ragged = ragged  # whether rows may be longer than the header
        self._numbers = Numbers()
        self._separator = ""
        self._width = 0
        self._found: dict[int, Column] = {}
        self._closest: dict[int, Column] = {}
        self._header: str | None = None
        self._looks_binary = False

    @property
    def has_header(self) -> bool:
        return bool(self._found)

    def try_header(self, line: str) -> bool:
        """Take the line as the header if it names every required column."""
        self._looks_binary |= "\0" in line
        for separator in filter(line.__contains__, SEPARATORS):
            titles = split(line, separator)
            found = self._match(titles)
            if not self._missing(found):
                self._refuse_twins(titles, found)
                self.set_header(separator, found, len(titles))
                self._header = line
                return True
            self._closest = max(self._closest, found, key=len)
        return False

    def set_header(self, separator: str, found: dict[int, Column], width: int) -> None:
        self._separator, self._found, self._width = separator, found, width

    @property
    def closeness(self) -> float:
        """How near a line came to being the header."""
        return len(self._closest) / (1 + len(self._missing(self._closest))) + self._looks_binary

    def header_fault(self) -> str:
        """Say why no line so far was the header."""
        if self._looks_binary:
            return NOT_UTF8
        if self._closest:
            has = ", ".join(column.name for column in self._closest.values())
            return f"the header has {has} but lacks {', '.join(self._missing(self._closest))}"
        return f"no header row names the columns {', '.join(self._missing({}))}"

    def read(self, lines: list[str], first_line: int) -> Columns:
        """Read lines, passing over those up to the header. "line" holds each row's number."""
        start = 0
        while not self._found and start < len(lines) and not self.try_header(lines[start]):
            start += 1
            if first_line + start > MAX_LINES_BEFORE_DATA:
                raise InputError(self.header_fault())
        if start < len(lines) and lines[start] == self._header:
            start += 1
        lines, first_line = lines[start:], first_line + start
        rows = self._read_plain(lines, first_line) if len(lines) >= _BULK_LINES else None
        if rows is None:
            rows = np.array(list(self._read_any(lines, first_line)), float)
        names = [*(column.name for column in self._found.values()), "line"]
        values = dict(zip(names, rows.reshape(-1, len(names)).T))
        for column in self._found.values():
            if column.finite and not (sane := np.abs(values[column.name]) < MAX_MAGNITUDE).all():
                value, line = values[column.name][~sane][0], int(values["line"][~sane][0])
                fault = "has no value" if math.isnan(value) else f"is too large at {value:g}"
                raise InputError(f"{column.name} {fault}", line=line)
        return values

    def _match(self, titles: list[str]) -> dict[int, Column]:
        """Place each column, by its own name before any alias."""
        keys = [_key(title) for title in titles]
        found = {}
        for column in self._columns:
            known = (key for key in map(_key, (column.name, *column.aliases)) if key in keys)
            if (key := next(known, None)) is not None:
                found[keys.index(key)] = column
        return found

    def _missing(self, found: dict[int, Column]) -> list[str]:
        return [c.name for c in self._columns if c.required and c not in found.values()]

    @staticmethod
    def _refuse_twins(titles: list[str], found: dict[int, Column]) -> None:
        keys = [_key(title) for title in titles]
        for index in found:
            if keys.count(keys[index]) > 1:
                raise InputError(f"the header has two columns named {titles[index].strip()!r}")

    def _read_plain(self, lines: list[str], first_line: int) -> Floats | None:
        """Read a block at numpy's speed, or give None if any line needs a closer look."""
        if self._separator == " " or any(map(str.__contains__, lines, '"' * len(lines))):
            return None
        readers: dict[Any, Callable[[str], float]] = dict.fromkeys(range(self._width), len)
        for index, column in self._found.items():
            if column.read is None and column.required:
                del readers[index]
            else:
                readers[index] = _Remembered(column.read or self._numbers).__getitem__
        if lines[0].count(self._separator) + 1 != self._width:
            return None
        try:
            rows = np.loadtxt(
                lines, delimiter=self._separator, converters=readers, comments=None, encoding=None
            )
        except (ValueError, IndexError, InputError):
            return None
        if len(rows) != len(lines):
            return None
        return np.column_stack([rows[:, list(self._found)], first_line + np.arange(len(lines))])

    def _read_any(self, lines: list[str], first_line: int) -> Iterator[list[float]]:
        readers = [
            (index, column, _Remembered(column.read or self._numbers))
            for index, column in self._found.items()
        ]
        for cells, line in self._rows(lines, first_line):
            cells += [""] * (self._width - len(cells))
            row = []
            try:
                for index, column, reader in readers:  # noqa: B007
                    row.append(reader[cells[index]])
            except InputError as error:
                if self._missing(self._match(cells)):  # else the header again, in joined files
                    raise InputError(f"{column.name}: {error.cause}", line=line) from None
                if self._match(cells) != self._found:
                    raise InputError("a second header has other columns", line=line) from None
                continue
            if not self._ragged and "".join(cells[self._width :]).strip():
                raise InputError(
                    f"{len(cells)} cells under a header of {self._width}: "
                    f"put quotes around a value that holds {self._separator!r}",
                    line=line,
                )
            yield [*row, line]

    def _rows(self, lines: list[str], first_line: int) -> Iterator[tuple[list[str], int]]:
        """Yield each row that holds data, and its line. A quoted cell may span lines."""
        if not lines:
            return
        text = io.StringIO(
            "\n".join("" if _is_comment(line) else line.strip(" ") for line in lines)
        )
        reader = csv.reader(text, delimiter=self._separator, skipinitialspace=True)
        line = first_line
        try:
            for cells in reader:
                if line < first_line + reader.line_num - 1 and _swallows_rows(
                    cells, self._separator, self._width
                ):
                    raise InputError("a quote is never closed", line=line)
                if "".join(cells).strip(" \t\u00a0\x1a"):
                    yield cells, line
                line = first_line + reader.line_num
        except csv.Error as error:
            raise InputError(f"not a row of a table: {error}", line=line) from None


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("# ", "#<")) or line.strip() == "#"


def _swallows_rows(cells: list[str], separator: str, width: int) -> bool:
    """Whether a cell of several lines holds what looks like the table's next row."""
    later_lines = (line for cell in cells for line in cell.split("\n")[1:])
    return any(line.count(separator) >= width - 1 for line in later_lines)


def table_blocks(path: Path | str, table: Table) -> Iterator[Columns]:
    """Read a file in blocks of rows. Columns that it lacks are left out."""
    with open_text(path) as stream:
        for lines, first_line in line_blocks(stream):
            block = table.read(lines, first_line)
            if table.has_header:
                yield block
        if not table.has_header:
            raise InputError(table.header_fault())


def read_table(path: Path | str, table: Table) -> Columns:
    blocks = list(table_blocks(path, table))
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
