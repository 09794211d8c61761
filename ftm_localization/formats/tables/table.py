"""Reading a table's rows, as they come, into columns of floats in our units."""

from __future__ import annotations

import csv
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.tables.cells import Numbers, clock_time_s, may_be_thousands
from ftm_localization.formats.tables.column import DURATION, Column
from ftm_localization.formats.tables.header import Header, HeaderSearch
from ftm_localization.formats.text import Preamble, line_blocks, numbered_lines, open_text
from ftm_localization.model.arrays import Floats
from ftm_localization.model.screening import MAX_MAGNITUDE

Columns = dict[str, Floats]
_BLANKS = " \t\u00a0\x1a"


class Table:
    """Empty cells become NaN. The extra column "line" holds each row's line number."""

    def __init__(self, search: HeaderSearch, ragged: bool = False, key: str = "") -> None:
        self.search = search
        self.header: Header | None = None
        self._ragged = ragged  # whether rows may be longer than the header
        self._key = key  # a column whose empty cells mark the rows to pass over
        self._numbers = Numbers()
        self._preamble = Preamble()

    def starts_at(self, line: str) -> bool:
        """Whether the table has begun, with this line or before it."""
        self.header = self.header or self.search.look_at(line)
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
        rows = dict(self._rows(header, text, first_line))
        # Without commas in cells, whatever Python reads as a number means just that.
        plain = ('"' if header.separator == "," else ",") not in text
        while True:
            try:
                return self._columns(header, rows, plain)
            except InputError as error:
                assert error.line
                titles = rows[error.line]
                if (titled := self.search.match(titles)) != header.columns:
                    cause = "a second header has other columns"
                    is_header = not self.search.missing(titled)
                    raise InputError(cause, line=error.line) if is_header else error from None
                # Files were joined, each with its header.
                rows = {line: cells for line, cells in rows.items() if cells != titles}

    def _rows(self, header: Header, text: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that holds data, with its line. A quoted cell may span lines."""
        lines = ("" if _is_comment(line) else line.strip(" ") + "\n" for line in text.split("\n"))
        reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
        key = next((i for i, column in header.columns.items() if column.name == self._key), None)
        line = first_line
        try:
            for cells in reader:
                joined = "".join(cells)
                if "\n" in joined or len(cells) > header.width:
                    self._check_shape(header, cells, line)
                if joined.strip(_BLANKS) and (key is None or any(cells[key : key + 1])):
                    yield line, cells
                line = first_line + reader.line_num
        except csv.Error as error:
            raise InputError(f"not a row of a table: {error}", line=line) from None

    def _check_shape(self, header: Header, cells: list[str], line: int) -> None:
        later_lines = "".join(cells).split("\n")[1:]
        if any(rest.count(header.separator) >= header.width - 1 for rest in later_lines):
            raise InputError("a quote is never closed", line=line)
        if not self._ragged and "".join(cells[header.width :]).strip():
            raise InputError(
                f"{len(cells)} cells under a header of {header.width}: "
                f"put quotes around a value that holds {header.separator!r}",
                line=line,
            )

    def _columns(self, header: Header, rows: dict[int, list[str]], plain: bool) -> Columns:
        lines, by_column = list(rows), list(zip_longest(*rows.values(), fillvalue=""))
        columns = {"line": np.array(lines, float)}
        for index, column in header.columns.items():
            cells = by_column[index] if index < len(by_column) else [""] * len(lines)
            columns[column.name] = self._values(column, cells, lines, plain)
            _check_thousands(column, columns[column.name], cells, lines)
        for column in header.columns.values():
            if column.finite:
                _check_finite(column, columns[column.name], lines)
        return columns

    def _values(
        self, column: Column, cells: Sequence[str], lines: list[int], plain: bool
    ) -> Floats:
        if plain and not column.read:
            with suppress(ValueError):
                numbers: Floats = np.array([float(cell or "nan") for cell in cells])
                return numbers / (column.divisor or 1)
        values = dict.fromkeys(cells, math.nan)
        for cell in values:
            try:
                values[cell] = self._value(column, cell)
            except InputError as error:
                line = lines[cells.index(cell)]
                raise InputError(f"{column.name}: {error.cause}", line=line) from None
        return np.array([values[cell] for cell in cells], float)

    def _value(self, column: Column, cell: str) -> float:
        if column.read:
            return column.read(cell)
        if column.units is DURATION and ":" in cell:
            return clock_time_s(cell)
        return self._numbers(cell) / (column.divisor or 1)


def _is_comment(line: str) -> bool:
    return "#" in line and (line.lstrip().startswith("# ") or line.strip() == "#")


def _check_thousands(
    column: Column, values: Floats, cells: Sequence[str], lines: list[int]
) -> None:
    """In millimetres, 7,310 is likelier 7.31 m than 7.31 mm if no value then reaches a metre."""
    is_small = column.required and (column.divisor or 1) >= 100 and not (np.abs(values) >= 1).any()
    if is_small and (cell := may_be_thousands(cells)):
        cause = f"{cell!r} could have decimals or thousands: write it with no thousands separator"
        line = next(line for line, text in zip(lines, cells) if text.strip() == cell)
        raise InputError(f"{column.name}: {cause}", line=line)


def _check_finite(column: Column, values: Floats, lines: list[int]) -> None:
    if len(wrong := np.flatnonzero(~(np.abs(values) < MAX_MAGNITUDE))):
        value = values[wrong[0]]
        fault = "has no value" if math.isnan(value) else f"is {value:g}, which is far too large"
        if column.units is DURATION and not math.isnan(value):
            fault += ": name its unit in its title, as in time_ms or time_ns"
        raise InputError(f"{column.name} {fault}", line=lines[wrong[0]])


def table_blocks(path: Path | str, table: Table) -> Iterator[Columns]:
    """Read a file in blocks of rows. Columns that it lacks are left out."""
    with open_text(path) as stream:
        yield from filter(None, (table.read(*block) for block in line_blocks(stream)))
        if table.header is None:
            raise InputError(table.search.fault())


def read_table(path: Path | str, table: Table) -> Columns:
    blocks = list(table_blocks(path, table))
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
