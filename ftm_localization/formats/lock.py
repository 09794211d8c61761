"""The sole right to write a file, among all processes and under all of the file's names."""

from __future__ import annotations

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from ftm_localization.errors import InputError


class WriteLock:
    """Held from its making until `release`, or until its process ends."""

    def __init__(self, path: Path) -> None:
        target = Path(os.path.realpath(path))
        self._path = target.with_name(f".{target.name}.lock")
        while not self._acquire(path):
            self._file.close()

    def release(self) -> None:
        if not self._file.closed:
            self._path.unlink(missing_ok=True)
            self._file.close()

    def _acquire(self, path: Path) -> bool:
        """False if the last holder removed the lock file just as it was opened here."""
        self._file = self._path.open("ab")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            cause = "is in use by another learner. Stop that one, or choose another name"
            raise InputError(cause, path) from None
        with suppress(FileNotFoundError):
            return os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
        return False
