"""The phone bridge: a TCP server for the lines of many phones."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import hmac
import ipaddress
import re
import socket

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.limits import MAX_DEVICES, MAX_LINE_CHARS
from ftm_localization.formats.ranges.phone import CachedResults, PhoneLine, parse_phone_line
from ftm_localization.formats.ranges.rounds import scans_of_rows
from ftm_localization.model.scan import Scan, blank_ranges
from ftm_localization.sources.clock import JUMP_S
from ftm_localization.sources.phone_link import MAX_LINES_PER_S, PhoneLink, RefusalError
from ftm_localization.sources.secret import read_secret
from ftm_localization.sources.settings import BridgeSettings
from ftm_localization.sources.source import Outlet, Source
from ftm_localization.sources.stamping import Stamper, host_time_s

MAX_CONNECTIONS = 500  # half of the files that a process may open by default
MAX_DEVICES_PER_CONNECTION = 32
MAX_BAD_LINES_IN_A_ROW = 100
MAX_RESULT_AGE_S = 3600.0
# A phone that has reconnected waits this long for its old connection to end or fall silent.
HANDOVER_S = 2.0
WATCH_PERIOD_S = 0.5
# A web page can make a browser post lines to a port on loopback.
_HTTP_REQUEST = re.compile(r"[A-Z]+ \S+ HTTP/")


class PhoneBridge(Source):
    def __init__(self, outlet: Outlet, settings: BridgeSettings) -> None:
        super().__init__(outlet)
        self._secret = read_secret(settings.secret_file)
        self._socket = _listen(settings, has_secret=bool(self._secret))
        self.host, self.port = self._socket.getsockname()[:2]
        self._links: dict[PhoneLink, None] = {}  # the oldest first
        self._owners: dict[str, PhoneLink] = {}
        self._stamper = Stamper(outlet.now_s)
        self._cached = functools.lru_cache(MAX_DEVICES)(lambda device: CachedResults())

    @property
    def on_loopback(self) -> bool:
        return ipaddress.ip_address(self.host).is_loopback

    def why_silent(self) -> str:
        if self._links:
            return "a phone is connected but sends no scans: check its app"
        hint = f": over USB, run adb reverse tcp:{self.port} tcp:{self.port}"
        return f"no phone is connected to {self.host}:{self.port}{hint * self.on_loopback}"

    def run(self) -> None:
        asyncio.run(self._serve())

    async def _serve(self) -> None:
        server = await asyncio.start_server(
            self._converse, sock=self._socket, limit=MAX_LINE_CHARS, backlog=MAX_CONNECTIONS
        )
        while not self._stopping.is_set():
            await asyncio.sleep(WATCH_PERIOD_S)
            for link in self._links:
                if reason := link.overdue:
                    link.refuse(reason)
        server.close()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        link = PhoneLink(reader, writer)
        # A connection ends by a reset, or is cancelled when the bridge stops.
        with contextlib.closing(link), contextlib.suppress(OSError, asyncio.CancelledError):
            try:
                await self._attend(link)
            except RefusalError as refusal:
                self._refuse("refused connections", f"{link.peer}: {refusal}")
                await link.explain(str(refusal))

    async def _attend(self, link: PhoneLink) -> None:
        self._make_room()
        self._links[link] = None
        self.counts["connections"] += 1
        try:
            await self._read_lines(link)
        finally:
            self._links.pop(link, None)
            for device in link.devices:
                if self._owners.get(device) is link:
                    del self._owners[device]

    def _make_room(self) -> None:
        """Connections that have sent nothing good give way, so that they cannot lock phones out."""
        if len(self._links) >= MAX_CONNECTIONS:
            reason = f"more than the limit of {MAX_CONNECTIONS} connections"
            stranger = next((link for link in self._links if not link.devices), None)
            if stranger is None:
                raise RefusalError(reason)
            stranger.refuse(reason)
            del self._links[stranger]

    async def _read_lines(self, link: PhoneLink) -> None:
        bad_lines = 0
        while text := await link.next_line():
            if link.too_fast:
                reason = f"slowed to the limit of {MAX_LINES_PER_S} lines a second"
                self._refuse("slowed lines", f"{link.peer}: {reason}")
            if text.isspace():
                continue
            try:
                await self._take(link, parse_phone_line(text))
                bad_lines = 0
            except InputError as error:
                bad_lines += 1
                cause = error.cause.replace(self._secret, "...") if self._secret else error.cause
                if _HTTP_REQUEST.match(text):
                    raise RefusalError("this port takes phone lines, not HTTP") from None
                if self._secret and not link.devices:
                    raise RefusalError(f"the first line must be a good one: {cause}") from None
                if bad_lines >= MAX_BAD_LINES_IN_A_ROW:
                    raise RefusalError(f"{bad_lines} bad lines in a row: {cause}") from None
                self._refuse("bad lines", f"{link.peer}, line {link.lines}: {cause}")

    async def _take(self, link: PhoneLink, line: PhoneLine) -> None:
        if self._secret and not link.devices:
            given = line.secret.encode(errors="replace")
            if not hmac.compare_digest(given, self._secret.encode()):
                raise RefusalError("the secret is wrong or missing")
        if not all(-JUMP_S < line.sent_s - row.stamp_s < MAX_RESULT_AGE_S for row in line.rows):
            raise InputError('"sent_ms" and "timestamp_ms" are not from the same clock')
        reconnected = self._owners.get(line.device) is not link
        if reconnected:
            await self._claim(link, line.device)
        rows = self._cached(line.device).fresh(line.rows)
        scans = scans_of_rows(rows) or [Scan(line.device, line.sent_s, blank_ranges(0))]
        for scan in self._stamper.stamped(scans, link.arrived_s, line.sent_s, reconnected):
            self._outlet.send(scan)

    async def _claim(self, link: PhoneLink, device: str) -> None:
        """Give a device to a connection. Two phones of one name would be tracked as one."""
        if len(link.devices | {device}) > MAX_DEVICES_PER_CONNECTION:
            limit = MAX_DEVICES_PER_CONNECTION
            raise RefusalError(f"more than the limit of {limit} devices on one connection")
        owner = self._owners.get(device)
        if owner and host_time_s() - owner.arrived_s < HANDOVER_S:
            lines = owner.lines
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(owner.closed.wait(), HANDOVER_S)
            if not owner.closed.is_set() and owner.lines > lines:
                raise RefusalError(
                    f"another phone is connected as {device}: give each its own name"
                )
        link.devices.add(device)
        self._owners[device] = link


def _listen(settings: BridgeSettings, has_secret: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(
            settings.host or None, settings.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        if not has_secret and not ipaddress.ip_address(address[0]).is_loopback:
            raise FtmError(
                f"anyone on the network could send ranges to {address[0]}: "
                "set secret_file, or leave host on loopback"
            )
        return socket.create_server(address, family=family, backlog=MAX_CONNECTIONS)
    except (OSError, UnicodeError) as error:
        raise FtmError(f"cannot listen on {settings.host}:{settings.port}: {error}") from None
