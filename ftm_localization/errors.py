"""The errors that a user can put right."""

from __future__ import annotations

import os

NO_RESULT, BAD_INPUT = 1, 2  # exit statuses


class FtmError(Exception):
    """A fault outside the program. Its message is one line that names the cause."""


class NoResultError(FtmError):
    """The input could be read, and nothing usable comes of it."""


class InputError(FtmError):
    """Bad content in a file or stream, reported as `source:line: cause`."""

    def __init__(
        self, cause: str, source: str | os.PathLike[str] | None = None, line: int | None = None
    ) -> None:
        self.cause, self.source, self.line = cause, source, line
        place = ":".join(str(part) for part in (source, line) if part is not None)
        super().__init__(f"{place}: {cause}" if place else cause)
