"""One phone's connection: its lines, within the limits on length, rate and silence."""

from __future__ import annotations

import asyncio
import contextlib
import json
import socket
import ssl

from ftm_localization.errors import FtmError
from ftm_localization.formats.limits import MAX_LINE_CHARS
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
    def __init__(self, connection: socket.socket, peer: str) -> None:
        self.peer = peer
        self.devices: set[str] = set()  # empty until its first good line
        self.walk: tuple[str, str] | None = None  # the device and walk that it has greeted with
        self.lines = 0
        self.arrived_s = self._opened_s = self._allowed_s = host_time_s()
        self.closed = asyncio.Event()
        self._connection = connection
        self._reader = asyncio.StreamReader(MAX_LINE_CHARS)
        self._writer: asyncio.StreamWriter | None = None

    async def open(self, tls: ssl.SSLContext | None) -> None:
        def connected(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._writer = writer

        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: asyncio.StreamReaderProtocol(self._reader, connected),
                self._connection,
                ssl=tls,
            )
        except OSError as error:
            cause = getattr(error, "reason", None) or "closed"
            raise RefusalError(
                f"no TLS connection ({cause}): pair this phone with the code that ftm pair shows"
            ) from None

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
        if self._writer and self._writer.transport.get_write_buffer_size() > MAX_LINE_CHARS:
            return "the confirmations of its lines are not being read"
        return ""

    async def next_line(self) -> str:
        """Read a line, or nothing at the end. Too fast a sender is slowed by TCP, losing none."""
        # Even a sleep of 0 gives the other connections their turn.
        await asyncio.sleep(max(self._allowed_s - BURST_S - host_time_s(), 0.0))
        try:
            data = await self._reader.readline()
        except ValueError:
            raise RefusalError(LINE_TOO_LONG) from None
        if self.walk and not data.endswith(b"\n"):
            return ""  # the connection broke in mid-line, and the phone will send that line again
        self.lines += 1
        self.arrived_s = host_time_s()
        cost_s = (1 + len(data) // BYTES_PER_LINE) / MAX_LINES_PER_S
        self._allowed_s = max(self._allowed_s, self.arrived_s) + cost_s
        return data.decode("utf-8-sig", "replace")

    def answer(self, **fields: object) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(json.dumps(fields).encode() + b"\n")

    def refuse(self, reason: str) -> None:
        """End the connection from outside its task. No further line of it is read."""
        self._reader.set_exception(RefusalError(reason))
        if not self._writer:  # it is still shaking hands
            with contextlib.suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)

    async def explain(self, reason: str) -> None:
        if self._writer:
            self.answer(error=reason)
            await asyncio.sleep(FAREWELL_S)

    def close(self) -> None:
        if self._writer:
            # Closing TLS politely would keep the socket until the other side cares to answer.
            self._writer.transport.abort()
        self.closed.set()
