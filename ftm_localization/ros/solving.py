"""Runs the learner's solves away from the executor, one at a time."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from rclpy.task import Future

from ftm_localization.errors import FtmError
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.snapshot import Solution
from ftm_localization.ros.background import Background, finished
from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.runtime import FtmNode
from ftm_localization.ros.solver_process import SolverProcess

# Whatever made a solve fail, trying again at once would only burn a core.
RETRY_DELAY_S = 5.0


class Solving:
    def __init__(self, node: FtmNode, learner: Learner, on_new_map: Callable[[], None]) -> None:
        self._learner, self._on_new_map = learner, on_new_map
        self._process = SolverProcess()
        self._background = Background(node)
        self._solves = self._failures = 0
        self._started_s = self._duration_s = self._retry_s = 0.0
        self._fault = ""
        self._flushing = False
        self._outcome: Future | None = None

    def start_if_due(self) -> None:
        idle = not (self._background.busy or self._flushing)
        if idle and self._learner.due and time.monotonic() >= self._retry_s:
            self._outcome = self._start(final=False)

    async def solve_all(self) -> None:
        """Solve all that has arrived, after the solve that may be under way."""
        self._flushing = True
        try:
            if self._outcome is not None:
                await self._outcome
            await finished(self._start(final=True))
        finally:
            self._flushing = False

    def health(self) -> Health:
        values = {
            "solves": self._solves,
            "failures": self._failures,
            "solving": self._background.busy,
            "last solve (s)": f"{self._duration_s:.2f}",
            "ranges held": self._learner.evidence_size,
        }
        if self._fault:
            message = f"The last solve failed, and the map stays as it was: {self._fault}"
            return Health("solver", Level.ERROR, message, values)
        return Health("solver", Level.OK, "Solving." if self._background.busy else "Idle.", values)

    def close(self) -> None:
        self._process.close()
        self._background.close()

    def finish(self, timeout_s: float) -> None:
        """After `close`: solve all that has arrived, on this thread."""
        process, started_s = SolverProcess(), time.monotonic()
        timer = threading.Timer(timeout_s, process.close)
        timer.start()
        try:
            self._learner.commit(process.solve(self._learner.snapshot(final=True)))
        except FtmError as error:
            late = time.monotonic() - started_s >= timeout_s
            raise (
                FtmError(f"it took over stop_timeout, {timeout_s:g} s") if late else error
            ) from None
        finally:
            timer.cancel()
            process.close()

    def _start(self, final: bool) -> Future:
        snapshot = self._learner.snapshot(final)
        self._started_s = time.monotonic()
        return self._background.submit(
            lambda: self._process.solve(snapshot), self._commit, self._fail
        )

    def _commit(self, solution: Solution) -> None:
        self._solves += 1
        self._fault, self._duration_s = "", time.monotonic() - self._started_s
        if self._learner.commit(solution):
            self._on_new_map()
        self.start_if_due()

    def _fail(self, error: FtmError) -> None:
        self._failures += 1
        self._retry_s = time.monotonic() + RETRY_DELAY_S
        self._fault = str(error)
