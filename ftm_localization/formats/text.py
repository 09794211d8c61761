"""Opening text files, and naming the file and line of whatever is wrong in them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import (
    MAX_CHARS_BEFORE_DATA,
    MAX_LINE_CHARS,
    MAX_LINES_BEFORE_DATA,
)

STANDARD_INPUT = "-"
UNDECODABLE = "\N{REPLACEMENT CHARACTER}"
NOT_UTF8 = "is not UTF-8 text: save it as UTF-8"
LINE_TOO_LONG = f"the line is longer than the limit of {MAX_LINE_CHARS} characters"
_BLOCK_CHARS = 1 << 20


@contextmanager
def located(source: Path | str | None, line: int | None = None) -> Iterator[None]:
    """Add the place to errors that lack it."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.source or source, error.line or line) from None


@contextmanager
def open_text(path: Path | str) -> Iterator[TextIO]:
    """Open a file, or standard input for "-". Errors raised meanwhile get its name."""
    piped = str(path) == STANDARD_INPUT
    with located("standard input" if piped else path):
        try:
            file = sys.stdin.fileno() if piped else path
            with open(file, encoding="utf-8-sig", errors="replace", closefd=not piped) as stream:
                yield stream
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}") from None


def line_blocks(stream: TextIO) -> Iterator[tuple[str, int]]:
    """Yield blocks of lines, each with its first line's number. Only the last may lack its end."""
    number = 1
    while text := stream.read(_BLOCK_CHARS):
        text = text + stream.readline(MAX_LINE_CHARS + 1)
        start = 0
        while len(text) - start > MAX_LINE_CHARS:
            end = text.rfind("\n", start, start + MAX_LINE_CHARS + 1)
            if end < 0:
                raise InputError(LINE_TOO_LONG, line=number + text.count("\n", 0, start))
            start = end + 1
        yield text, number
        number += text.count("\n")


class Preamble:
    """Counts what comes before a file's data, so that the search for its start is bounded."""

    def __init__(self) -> None:
        self._lines = self._chars = 0

    def overflows_with(self, line: str) -> bool:
        """Whether this is the line with which it passes a limit."""
        was_within = self._is_within()
        self._lines, self._chars = self._lines + 1, self._chars + len(line)
        return was_within and not self._is_within()

    def _is_within(self) -> bool:
        return self._lines < MAX_LINES_BEFORE_DATA and self._chars < MAX_CHARS_BEFORE_DATA


def numbered_lines(text: str, first_line: int) -> Iterator[tuple[int, str, int]]:
    """Yield each line's number, the line and where it starts, without splitting the rest."""
    start = 0
    while start <= len(text):
        end = text.find("\n", start)
        end = len(text) if end < 0 else end
        yield first_line, text[start:end], start
        first_line, start = first_line + 1, end + 1
