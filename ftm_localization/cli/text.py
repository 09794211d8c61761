"""Text for a terminal."""

from __future__ import annotations

from collections.abc import Sequence


def printable(text: str) -> str:
    """Spell out line breaks and escape codes, so that a name from a file stays one plain line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def table(rows: Sequence[Sequence[str]], alignments: str) -> str:
    """Lay out rows in columns, each aligned by its `<` or `>`."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    formats = [f"{side}{width}" for side, width in zip(alignments, widths)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in cells)
