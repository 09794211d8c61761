"""A log in any format, piped in as it grows."""

from __future__ import annotations

import os
import select

from ftm_localization.model.scan import Scan
from ftm_localization.sources.log_source import LogSource
from ftm_localization.sources.source import Outlet
from ftm_localization.sources.stamping import host_time_s
from ftm_localization.sources.window import WINDOW_SCANS

CHUNK_BYTES = 1 << 16
POLL_S = 0.2
# After this pause an app has finished writing its round, which need not wait for the next.
IDLE_S = 0.05
# What the log held already is read whole before it is stamped, up to a day of ranging.
MAX_BACKLOG_SCANS = 200_000


class PipeSource(LogSource):
    def __init__(
        self, outlet: Outlet, descriptor: int, format: str | None, columns: str = ""
    ) -> None:
        super().__init__(outlet, format, "standard input", columns)
        self._descriptor = descriptor
        self._ended = False

    def why_silent(self) -> str:
        if self._ended:
            return "standard input has ended: follow a growing log with tail -n +1 -f"
        return "no ranges on standard input: check that the log grows, and begins with its header"

    def run(self) -> None:
        while not (self._ended or self._stopping.is_set()):
            if self._readable(POLL_S):
                for scan in self._stamper.stamped(*self._read_burst()):
                    self._outlet.wait_for_backlog(WINDOW_SCANS, self._stopping)
                    if not self._stopping.is_set():
                        self._outlet.send(scan)

    def _read_burst(self) -> tuple[list[Scan], float]:
        """The scans that have come, and when the last did. A backlog comes in large blocks."""
        scans: list[Scan] = []
        while True:
            data, arrived_s = os.read(self._descriptor, CHUNK_BYTES), host_time_s()
            self._ended = not data
            scans += self._parse(data or b"\n")
            is_backlog = len(data) >= select.PIPE_BUF or self._readable(0.0)
            if self._ended or not self._readable(IDLE_S):
                return scans + self._parser.finish(), arrived_s
            if not is_backlog or len(scans) >= MAX_BACKLOG_SCANS or self._stopping.is_set():
                return scans, arrived_s

    def _readable(self, timeout_s: float) -> bool:
        return bool(select.select([self._descriptor], [], [], timeout_s)[0])
