"""A progress line on a terminal, and nothing in a pipe."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

BAR_WIDTH = 30
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress(label: str, then: str = "") -> Iterator[Callable[[float], None]]:
    """Give a function to call with the share that is done. At 1 the line turns to `then`."""

    def show(line: str) -> None:
        if sys.stderr.isatty():
            print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)

    def report(share: float) -> None:
        bar = "#" * int(share * BAR_WIDTH)
        show(f"{then}..." if then and share >= 1 else f"{label} [{bar:<{BAR_WIDTH}}] {share:.0%}")

    show(f"{label}...")
    try:
        yield report
    finally:
        show("")
