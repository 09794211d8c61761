"""One phone's TCP connection: its lines, within the limits on length, rate and silence."""

from __future__ import annotations

import asyncio
import contextlib
import json

from ftm_localization.errors import FtmError
from ftm_localization.formats.text import LINE_TOO_LONG
from ftm_localization.sources.stamping import host_time_s

# A phone ranges ten times a second at most. A long line counts as several.
MAX_LINES_PER_S, BYTES_PER_LINE = 500, 4096
BURST_S = 1.0  # the lines of this long may come at once
GREETING_TIMEOUT_S, IDLE_TIMEOUT_S = 10.0, 60.0
# Closing with unread input resets the connection, and the phone might never see the reason.
FAREWELL_S = 0.2


class RefusalError(FtmError):
    """A reason to end a connection."""


class PhoneLink:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.peer = ":".join(map(str, (writer.get_extra_info("peername") or ("a phone",))[:2]))
        self.devices: set[str] = set()  # empty until its first good line
        self.lines = 0
        self.arrived_s = self._opened_s = self._allowed_s = host_time_s()
        self.closed = asyncio.Event()

    @property
    def too_fast(self) -> bool:
        """Whether the next line must wait."""
        return self._allowed_s > host_time_s() + BURST_S

    @property
    def overdue(self) -> str:
        """Why the connection has lapsed, if it has."""
        if not self.devices and host_time_s() - self._opened_s > GREETING_TIMEOUT_S:
            return f"no good line within {GREETING_TIMEOUT_S:g} s"
        if host_time_s() - self.arrived_s > IDLE_TIMEOUT_S:
            return f"no line for {IDLE_TIMEOUT_S:g} s"
        return ""

    async def next_line(self) -> str:
        """Read a line, or nothing at the end. Too fast a sender is slowed by TCP, losing none."""
        # Even a sleep of 0 gives the other connections their turn.
        await asyncio.sleep(max(self._allowed_s - BURST_S - host_time_s(), 0.0))
        try:
            data = await self._reader.readline()
        except ValueError:
            raise RefusalError(LINE_TOO_LONG) from None
        self.lines += 1
        self.arrived_s = host_time_s()
        cost_s = (1 + len(data) // BYTES_PER_LINE) / MAX_LINES_PER_S
        self._allowed_s = max(self._allowed_s, self.arrived_s) + cost_s
        return data.decode("utf-8-sig", "replace")

    def refuse(self, reason: str) -> None:
        """End the connection from outside its task."""
        self._reader.set_exception(RefusalError(reason))

    async def explain(self, reason: str) -> None:
        with contextlib.suppress(OSError):
            self._writer.write(json.dumps({"error": reason}).encode() + b"\n")
            self._writer.write_eof()
        await asyncio.sleep(FAREWELL_S)

    def close(self) -> None:
        self._writer.close()
        self.closed.set()
