"""Solves in a process of its own, which neither holds the node's GIL nor takes it down.

The node and the process exchange pickles over two pipes that only they hold.
"""

from __future__ import annotations

import ctypes
import os
import pickle
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from ftm_localization.errors import FtmError
from ftm_localization.learning.snapshot import Snapshot, Solution

# On a robot, everything else is more urgent than a better map.
NICENESS = 10


class SolverProcess:
    """Starts with the first solve, and again after it has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._lock = threading.Lock()

    def solve(self, snapshot: Snapshot) -> Solution:
        """Block until the solution is there. Any failure is raised as an `FtmError`."""
        process = self._running()
        assert process.stdin and process.stdout
        try:
            _send(snapshot, process.stdin)
            answer: Solution | str = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            process.kill()
            raise FtmError(
                f"the solver process ended with status {process.wait()}. "
                "If memory ran out, lower ranges_per_ap"
            ) from None
        if isinstance(answer, str):
            raise FtmError(answer)
        return answer

    def close(self) -> None:
        """End the process at once, even in mid-solve. Any thread may call this."""
        with self._lock:
            self._closed = True
            if self._process:
                self._process.kill()
                self._process.wait()

    def _running(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise FtmError("the node is shutting down")
            if self._process is None or self._process.poll() is not None:
                # Its own session keeps the terminal's Ctrl-C from it: the node ends it.
                self._process = subprocess.Popen(
                    [sys.executable, "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    cwd=Path(__file__).parents[2],  # -m then imports this very package
                    start_new_session=True,
                )
            return self._process


def _send(value: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _receive(snapshots: queue.SimpleQueue[Snapshot]) -> None:
    """Keep reading during a solve, so that the node's death, which closes the pipe, ends it."""
    try:
        while True:
            snapshots.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _serve() -> None:
    os.nice(NICENESS)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's print must not enter the pipe
    snapshots: queue.SimpleQueue[Snapshot] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(snapshots,), daemon=True).start()
    from ftm_localization.learning.solve import solve  # the node is spared scipy

    while True:
        answer: Solution | str
        try:
            answer = solve(snapshots.get())
        except FtmError as error:
            answer = str(error)
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
            answer = f"{type(error).__name__}: {error}"
        with suppress(BrokenPipeError):
            _send(answer, answers)
        # A solve's arrays leave holes in the heap, which glibc alone would keep.
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)


if __name__ == "__main__":
    _serve()
