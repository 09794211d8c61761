"""A log in any format, piped in as it grows."""

from __future__ import annotations

import os
import select

from ftm_localization.formats.rounds import CLEAR_GAP_S
from ftm_localization.model.scan import Scan
from ftm_localization.sources.log_source import LogSource
from ftm_localization.sources.source import Outlet
from ftm_localization.sources.stamping import host_time_s
from ftm_localization.sources.window import WINDOW_SCANS

CHUNK_BYTES = 1 << 16
# A pause in which an app has surely finished writing its round.
IDLE_S = CLEAR_GAP_S
# What the log held already is read whole before it is stamped, up to a day of ranging.
MAX_BACKLOG_SCANS = 200_000


class PipeSource(LogSource):
    def __init__(self, outlet: Outlet, descriptor: int, format: str | None) -> None:
        super().__init__(outlet, format, "standard input")
        self._descriptor = descriptor
        self._ended = False

    def why_silent(self) -> str:
        if self._ended:
            return "standard input has ended: follow a growing log with tail -n +1 -f"
        return "no ranges on standard input: check that the log grows, and begins with its header"

    def run(self) -> None:
        scans: list[Scan] = []
        arrived_s = host_time_s()
        while not (self._ended or self._stopping.is_set()):
            if self._readable(IDLE_S):
                data, arrived_s = os.read(self._descriptor, CHUNK_BYTES), host_time_s()
                self._ended = not data
                scans += self._parse(data) if data else self._parse(b"\n") + self._parser.finish()
                if data and len(scans) < MAX_BACKLOG_SCANS and self._more_is_waiting(data):
                    continue
            else:
                scans += self._parser.finish()
            for scan in self._stamper.stamped(scans, arrived_s):
                self._outlet.wait_for_backlog(WINDOW_SCANS, self._stopping)
                if not self._stopping.is_set():
                    self._outlet.send(scan)
            scans = []

    def _more_is_waiting(self, data: bytes) -> bool:
        """A backlog comes in large blocks, and its writer may need a moment for the next."""
        return self._readable(IDLE_S if len(data) >= select.PIPE_BUF else 0.0)

    def _readable(self, timeout_s: float) -> bool:
        return bool(select.select([self._descriptor], [], [], timeout_s)[0])
