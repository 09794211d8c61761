"""Slow work on a thread, with its outcome handled back on the executor."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rclpy.task import Future

from ftm_localization.errors import FtmError
from ftm_localization.ros.runtime import FtmNode

Result = TypeVar("Result")


class Background:
    """Runs jobs one after another."""

    def __init__(self, node: FtmNode) -> None:
        self._node = node
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._unfinished = 0

    @property
    def busy(self) -> bool:
        return self._unfinished > 0

    def submit(
        self,
        work: Callable[[], Result],
        on_success: Callable[[Result], object] = lambda _: None,
        on_failure: Callable[[FtmError], object] = lambda _: None,
    ) -> Future:
        """Return a future for `finished`. Both callbacks run on the executor."""
        outcome = Future()
        job = self._thread.submit(work)

        def finish() -> None:
            self._unfinished -= 1
            failure = None
            try:
                on_success(job.result())
            except Exception as error:
                failure = error if isinstance(error, FtmError) else FtmError(repr(error))
                on_failure(failure)
            finally:
                outcome.set_result(failure)

        self._unfinished += 1
        job.add_done_callback(lambda _: self._node.post(finish))
        return outcome

    def close(self) -> None:
        """Wait for the jobs that are under way. Their callbacks no longer run."""
        self._thread.shutdown()


async def finished(outcome: Future) -> None:
    """Wait for a job while other callbacks go on, and raise its failure."""
    if failure := await outcome:
        raise failure
