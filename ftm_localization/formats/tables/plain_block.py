"""Whole columns at once from a block of rows that have no quotes and all their cells.

`numpy.loadtxt` reads no empty cell and no text as a code without a Python call for each, and before
numpy 1.23 it is a Python loop throughout.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ftm_localization.model.arrays import Floats, Ints, Records

_MAX_CELL_BYTES = 128
_WORD_BYTES = 8
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(_WORD_BYTES + 1)], "<u8")
_HASH_BITS = 16
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
# A whole number below this and a power of ten are exact floats, so their ratio is rounded but once.
_EXACT_BELOW = 2.0**53
_MAX_NUMBER_BYTES = 18
_POWERS_OF_TEN = 10.0 ** np.arange(_MAX_NUMBER_BYTES + 1)


class PlainBlock:
    def __init__(self, data: bytes, edges: Ints, width: int) -> None:
        self._data, self._edges, self._width = data, edges, width
        self._bytes = np.frombuffer(data, np.uint8)
        self._word_at = np.ndarray(len(data) - _WORD_BYTES + 1, "<u8", data, strides=(1,))
        self.rows = len(edges) // width

    @classmethod
    def of(cls, text: str, separator: str, width: int) -> PlainBlock | None:
        """Find the cells of lines, or give None if any line needs a closer look."""
        if '"' in text or "\0" in text or "#" in text:
            return None
        data = b"\n%b\n%b" % (text.encode(), bytes(_MAX_CELL_BYTES + _WORD_BYTES))
        characters = np.frombuffer(data, np.uint8)
        line_ends = characters == ord("\n")
        edges = np.flatnonzero(line_ends | (characters == ord(separator)))
        rows = np.count_nonzero(line_ends) - 1
        regular = len(edges) == rows * width + 1 and line_ends[edges[::width]].all()
        if not regular or np.diff(edges).max() > _MAX_CELL_BYTES:
            return None
        return cls(data, edges, width)

    def distinct(self, column: int, read: Callable[[str], float]) -> Floats:
        """Read a column by calling `read` about once for each distinct cell."""
        return self._read_distinct(*self._cells(column), read)

    def numbers(self, column: int, read: Callable[[str], float]) -> Floats:
        """Read a column of numbers, leaving to `read` the cells that are not plainly one."""
        start, length = self._cells(column)
        words = self._words(start, length)
        cells = np.column_stack(words).view(np.uint8)
        values, done = _decimals(cells[:, : min(length.max(), _MAX_NUMBER_BYTES)].T.copy(), length)
        if len(rest := np.flatnonzero(~done)):
            try:
                values[rest] = cells[rest].view(f"S{cells.shape[1]}").ravel().astype(float)
            except ValueError:
                values[rest] = self._read_distinct(start[rest], length[rest], read)
        return values

    def _cells(self, column: int) -> tuple[Ints, Ints]:
        start = self._edges[column : -1 : self._width] + 1
        start += self._bytes[start] == ord(" ")
        return start, self._edges[column + 1 :: self._width] - start

    def _words(self, start: Ints, length: Ints) -> list[Records]:
        """The cells' bytes, eight at a time, with zeros after each cell's end."""
        return [
            self._word_at[start + offset] & _FIRST_BYTES.take(length - offset, mode="clip")
            for offset in range(0, max(length.max(), 1), _WORD_BYTES)
        ]

    def _read_distinct(self, start: Ints, length: Ints, read: Callable[[str], float]) -> Floats:
        words, own = self._words(start, length), np.arange(len(start))
        hashed = np.zeros(len(start), np.uint64)
        for word in words:
            hashed = (hashed ^ word ^ (hashed >> np.uint64(32))) * _HASH_FACTOR
        slot = (hashed >> np.uint64(64 - _HASH_BITS)).view(np.int64)
        holder = np.empty(1 << _HASH_BITS, np.intp)
        holder[slot] = own
        twin = holder[slot]
        for word in words:  # a cell that shares its slot with another text stands for itself
            twin = np.where(word[twin] == word, twin, own)
        chosen = np.flatnonzero(twin == own)
        spans = zip(start[chosen].tolist(), (start + length)[chosen].tolist())
        values = np.empty(len(start))
        values[chosen] = [read(self._data[first:last].decode()) for first, last in spans]
        return values[twin]


def _decimals(characters: Records, length: Ints) -> tuple[Floats, Records]:
    """Read cells, (bytes, N), such as -12.345, and say which were like that, or empty."""
    digit = characters - np.uint8(ord("0"))
    is_digit, is_point = (digit < 10).view(np.uint8), (characters == ord(".")).view(np.uint8)
    whole = np.zeros(len(length))
    for factor, addend in zip(is_digit * np.uint8(9) + np.uint8(1), digit * is_digit):
        whole *= factor
        whole += addend
    place = np.arange(len(characters), dtype=np.uint8)[:, None]
    digits, points, point_place, signs = (
        counted.sum(axis=0, dtype=np.uint8)
        for counted in (is_digit, is_point, is_point * place, characters[:1] == ord("-"))
    )
    values = whole / _POWERS_OF_TEN.take((length - 1 - point_place) * points, mode="clip")
    np.negative(values, out=values, where=signs > 0)
    values[length == 0] = np.nan
    plain = (digits + points + signs == length) & (digits > 0) & (points <= 1)
    return values, (plain & (whole < _EXACT_BELOW)) | (length == 0)
