"""Opening text files, and naming the file and line of whatever is wrong in them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import MAX_LINE_CHARS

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


def line_blocks(stream: TextIO) -> Iterator[tuple[list[str], int]]:
    """Yield the lines in blocks of bounded size, each with the number of its first line."""
    number = 1
    while text := stream.read(_BLOCK_CHARS):
        lines = (text + stream.readline(MAX_LINE_CHARS + 1)).removesuffix("\n").split("\n")
        if max(map(len, lines)) > MAX_LINE_CHARS:
            index = next(i for i, line in enumerate(lines) if len(line) > MAX_LINE_CHARS)
            raise InputError(LINE_TOO_LONG, line=number + index)
        yield lines, number
        number += len(lines)
