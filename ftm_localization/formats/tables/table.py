"""Reading a table's rows, as they come, into columns of floats."""

from __future__ import annotations

import csv
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.tables.cells import Numbers
from ftm_localization.formats.tables.header import Column, Header, HeaderSearch
from ftm_localization.formats.tables.plain_block import PlainBlock
from ftm_localization.formats.text import Preamble, line_blocks, numbered_lines, open_text
from ftm_localization.model.arrays import Floats
from ftm_localization.model.screening import MAX_MAGNITUDE

Columns = dict[str, Floats]
# For less text than this, setting numpy up takes longer than it saves.
_BULK_CHARS = 2000
_REMEMBERED_CELLS = 10_000
_BLANKS = " \t\u00a0\x1a"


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
    """Empty cells become NaN. The extra column "line" holds each row's line number."""

    def __init__(self, columns: Sequence[Column] | HeaderSearch, ragged: bool = False) -> None:
        self.search = columns if isinstance(columns, HeaderSearch) else HeaderSearch(columns)
        self.header: Header | None = None
        self._ragged = ragged  # whether rows may be longer than the header
        self._readers: dict[int, _Remembered] = {}
        self._preamble = Preamble()

    def starts_at(self, line: str) -> bool:
        """Whether the table has begun, with this line or before it."""
        if self.header is None and (header := self.search.look_at(line)):
            self.header, numbers = header, Numbers()
            self._readers = {i: _Remembered(c.read or numbers) for i, c in header.columns.items()}
        return self.header is not None

    def read(self, text: str, first_line: int) -> Columns:
        """Read lines, passing over those up to the header. Before it there are no columns."""
        for number, line, start in numbered_lines(text, first_line):
            if not self.starts_at(line) and self._preamble.overflows_with(line):
                raise InputError(self.search.fault())
            if self.header and line != self.header.line:
                return self._read_rows(self.header, text[start:], number)
        return self._read_rows(self.header, "", first_line) if self.header else {}

    def _read_rows(self, header: Header, text: str, first_line: int) -> Columns:
        names = [*(column.name for column in header.columns.values()), "line"]
        try:
            if plain := self._read_plain(header, text, first_line):
                return _checked(header, dict(zip(names, plain)))
        except InputError:
            pass  # reading row by row finds the line, or that the row is one to pass over
        rows = np.array(list(self._read_each(header, text, first_line)), float)
        return _checked(header, dict(zip(names, rows.reshape(-1, len(names)).T)))

    def _read_plain(self, header: Header, text: str, first_line: int) -> list[Floats] | None:
        if len(text) < _BULK_CHARS or header.separator == " ":
            return None
        if (block := PlainBlock.of(text, header.separator, header.width)) is None:
            return None
        has_decimal_commas = header.separator != "," and "," in text
        columns = []
        for index, column in header.columns.items():
            read = block.distinct if column.read or has_decimal_commas else block.numbers
            columns.append(read(index, self._readers[index].__getitem__))
        return [*columns, np.arange(first_line, first_line + block.rows, dtype=float)]

    def _read_each(self, header: Header, text: str, first_line: int) -> Iterator[list[float]]:
        for cells, line in _split_rows(header, text, first_line):
            cells += [""] * (header.width - len(cells))
            row = []
            try:
                for index, reader in self._readers.items():
                    row.append(reader[cells[index]])
            except InputError as error:
                titled = self.search.match(cells)
                if titled == header.columns:  # the header again, where files were joined
                    continue
                cause = f"{header.columns[index].name}: {error.cause}"
                if not self.search.missing(titled):
                    cause = "a second header has other columns"
                raise InputError(cause, line=line) from None
            if not self._ragged and "".join(cells[header.width :]).strip():
                raise InputError(
                    f"{len(cells)} cells under a header of {header.width}: "
                    f"put quotes around a value that holds {header.separator!r}",
                    line=line,
                )
            yield [*row, line]


def _split_rows(header: Header, text: str, first_line: int) -> Iterator[tuple[list[str], int]]:
    """Yield each row that holds data, and its line. A quoted cell may span lines."""
    lines = ("" if _is_comment(line) else line.strip(" ") + "\n" for line in text.split("\n"))
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            joined = "".join(cells)
            later_lines = joined.split("\n")[1:]
            if any(rest.count(header.separator) >= header.width - 1 for rest in later_lines):
                raise InputError("a quote is never closed", line=line)
            if joined.strip(_BLANKS):
                yield cells, line
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"not a row of a table: {error}", line=line) from None


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("# ") or line.strip() == "#"


def _checked(header: Header, columns: Columns) -> Columns:
    for name in (column.name for column in header.columns.values() if column.finite):
        if len(wrong := np.flatnonzero(~(np.abs(columns[name]) < MAX_MAGNITUDE))):
            value, line = columns[name][wrong[0]], int(columns["line"][wrong[0]])
            fault = "has no value" if math.isnan(value) else f"is {value:g}, which is far too large"
            raise InputError(f"{name} {fault}", line=line)
    return columns


def table_blocks(path: Path | str, table: Table) -> Iterator[Columns]:
    """Read a file in blocks of rows. Columns that it lacks are left out."""
    with open_text(path) as stream:
        yield from filter(None, (table.read(*block) for block in line_blocks(stream)))
        if table.header is None:
            raise InputError(table.search.fault())


def read_table(path: Path | str, table: Table) -> Columns:
    blocks = list(table_blocks(path, table))
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
