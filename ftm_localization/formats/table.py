"""Reading tables: the one place that knows about separators, headers, titles and empty rows."""

from __future__ import annotations

import csv
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.cells import Numbers
from ftm_localization.formats.limits import MAX_COLUMNS
from ftm_localization.formats.plain_block import PlainBlock
from ftm_localization.formats.text import NOT_UTF8, Preamble, line_blocks, numbered_lines, open_text
from ftm_localization.model.arrays import Floats
from ftm_localization.model.screening import MAX_MAGNITUDE

Columns = dict[str, Floats]
SEPARATORS = ",;\t| "
# For less text than this, setting numpy up takes longer than it saves.
_BULK_CHARS = 2000
_REMEMBERED_CELLS = 10_000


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


def _key(title: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", title).lower())


def split(line: str, separator: str) -> list[str]:
    """The cells of one line, or none if it is not a row at all."""
    with suppress(csv.Error):
        return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    return []


class _Remembered(dict[str, float]):
    """A column's cells by their text. Most repeat, and are then read once."""

    def __init__(self, read: Callable[[str], float]) -> None:
        self._read = read

    def __missing__(self, cell: str) -> float:
        if len(self) >= _REMEMBERED_CELLS:
            self.clear()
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
        self._readers: dict[int, _Remembered] = {}
        self._closest: dict[int, Column] = {}
        self._header: str | None = None
        self._looks_binary = False
        self._preamble = Preamble()

    @property
    def has_header(self) -> bool:
        return bool(self._found)

    def try_header(self, line: str) -> bool:
        """Take the line as the header if it names every required column."""
        if "\0" in line:
            self._looks_binary = True
            return False
        for separator in filter(line.__contains__, SEPARATORS):
            titles = split(line, separator)
            found = self._match(titles)
            if not self._missing(found):
                self._check_header(titles, found)
                self.set_header(separator, found, len(titles))
                self._header = line
                return True
            self._closest = max(self._closest, found, key=len)
        return False

    def set_header(self, separator: str, found: dict[int, Column], width: int) -> None:
        self._separator, self._found, self._width = separator, found, width
        self._readers = {index: _Remembered(c.read or self._numbers) for index, c in found.items()}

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

    def read(self, text: str, first_line: int) -> Columns:
        """Read lines, passing over those up to the header. "line" holds each row's number."""
        for number, line, start in numbered_lines(text, first_line):
            if (self._found or self.try_header(line)) and line != self._header:
                text, first_line = text[start:], number
                break
            if not self._found and self._preamble.overflows_with(line):
                raise InputError(self.header_fault())
        else:
            text = ""
        columns = self._read_plain(text, first_line) if len(text) >= _BULK_CHARS else None
        if columns is None:
            rows = np.array(list(self._read_any(text, first_line)), float)
            columns = list(rows.reshape(-1, len(self._found) + 1).T)
        values = dict(zip([*(column.name for column in self._found.values()), "line"], columns))
        for column in self._found.values():
            if column.finite and not (sane := np.abs(values[column.name]) < MAX_MAGNITUDE).all():
                value, number = values[column.name][~sane][0], int(values["line"][~sane][0])
                fault = (
                    "has no value" if math.isnan(value) else f"is {value:g}, which is far too large"
                )
                raise InputError(f"{column.name} {fault}", line=number)
        return values

    def _match(self, titles: list[str]) -> dict[int, Column]:
        """Place each column, by its own name before any alias."""
        keys = [_key(title) for title in titles]
        found = {}
        for column in self._columns:
            known = (key for key in column.keys if key in keys)
            if (key := next(known, None)) is not None:
                found[keys.index(key)] = column
        return found

    def _missing(self, found: dict[int, Column]) -> list[str]:
        return [c.name for c in self._columns if c.required and c not in found.values()]

    @staticmethod
    def _check_header(titles: list[str], found: dict[int, Column]) -> None:
        if len(titles) > MAX_COLUMNS:
            raise InputError(f"more than the limit of {MAX_COLUMNS} columns")
        keys = [_key(title) for title in titles]
        for index in found:
            if keys.count(keys[index]) > 1:
                raise InputError(f"the header has two columns named {titles[index].strip()!r}")

    def _read_plain(self, text: str, first_line: int) -> list[Floats] | None:
        """Read a block at numpy's speed, or give None if any line needs a closer look."""
        block = (
            None if self._separator == " " else PlainBlock.of(text, self._separator, self._width)
        )
        if block is None:
            return None
        has_commas = self._separator != "," and "," in text
        try:
            columns = [
                block.distinct(index, self._readers[index].__getitem__)
                if column.read or has_commas
                else block.numbers(index, self._readers[index].__getitem__)
                for index, column in self._found.items()
            ]
        except InputError:
            return None
        return [*columns, np.arange(first_line, first_line + block.rows, dtype=float)]

    def _read_any(self, text: str, first_line: int) -> Iterator[list[float]]:
        for cells, line in self._rows(text, first_line):
            cells += [""] * (self._width - len(cells))
            row = []
            try:
                for index, reader in self._readers.items():
                    row.append(reader[cells[index]])
            except InputError as error:
                if self._missing(self._match(cells)):  # else the header again, in joined files
                    raise InputError(
                        f"{self._found[index].name}: {error.cause}", line=line
                    ) from None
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

    def _rows(self, text: str, first_line: int) -> Iterator[tuple[list[str], int]]:
        """Yield each row that holds data, and its line. A quoted cell may span lines."""
        if not text:
            return
        lines = ("" if _is_comment(line) else line.strip(" ") + "\n" for line in text.split("\n"))
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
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
        for text, first_line in line_blocks(stream):
            block = table.read(text, first_line)
            if table.has_header:
                yield block
        if not table.has_header:
            raise InputError(table.header_fault())


def read_table(path: Path | str, table: Table) -> Columns:
    blocks = list(table_blocks(path, table))
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
