"""Playing a recording, with its clock."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from ftm_localization.model.scan import Scan
from ftm_localization.sources.pacing import paced
from ftm_localization.sources.source import Outlet, Source
from ftm_localization.sources.window import WINDOW_SCANS

# Smooth enough for rviz. Each tick costs every Python node a third of a millisecond.
CLOCK_PERIOD_S = 0.02
STOPPED_CLOCK_PERIOD_S = 0.5


class Player(Source):
    """`tick` is given the recording's time, and the share of it that is done.

    The share is 1 only when every reader has processed every scan, and never while looping.
    """

    def __init__(
        self,
        outlet: Outlet,
        scans: Sequence[Scan],
        rate: float,
        loop: bool,
        tick: Callable[[float, float], None],
    ) -> None:
        super().__init__(outlet)
        self._scans, self._rate, self._loop, self._tick = scans, rate, loop, tick
        self.finished = False

    def why_silent(self) -> str:
        return "the recording has a gap here, or a reader holds it back"

    def run(self) -> None:
        self._play()
        while self._loop and not self._stopping.wait(CLOCK_PERIOD_S):
            self._play()
        # A node that starts late still needs the time.
        period_s = CLOCK_PERIOD_S
        while not self._stopping.wait(period_s):
            self.finished, period_s = True, STOPPED_CLOCK_PERIOD_S
            self._tick(self._scans[-1].stamp_s, 1.0)

    def _play(self) -> None:
        played, tick_due_s = 0, 0.0
        for time_s, scan in paced(self._scans, self._rate, self._stopping, CLOCK_PERIOD_S):
            self._outlet.wait_for_backlog(WINDOW_SCANS, self._stopping)
            if time.monotonic() >= tick_due_s:
                self._tick(time_s, played / len(self._scans))
                tick_due_s = time.monotonic() + CLOCK_PERIOD_S / 2
            if scan:
                self._outlet.send(scan)
                played += 1
        self._outlet.wait_for_backlog(0, self._stopping)
