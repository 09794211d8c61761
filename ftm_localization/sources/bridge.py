"""The phone bridge: a TCP server for the lines of many phones."""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import ipaddress
import re
import socket
from collections.abc import Callable

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.limits import MAX_DEVICES
from ftm_localization.formats.ranges.phone import PhoneLine, parse_phone_line
from ftm_localization.formats.ranges.phone_log import PhoneReader
from ftm_localization.sources.clock import JUMP_S
from ftm_localization.sources.pairing import Pairing, pairing_for
from ftm_localization.sources.phone_link import MAX_LINES_PER_S, PhoneLink, RefusalError
from ftm_localization.sources.settings import BridgeSettings
from ftm_localization.sources.source import Outlet, Source
from ftm_localization.sources.stamping import Stamper, host_time_s

MAX_CONNECTIONS = 500  # half of the files that a process may open by default
MAX_DEVICES_PER_CONNECTION = 32
MAX_BAD_LINES_IN_A_ROW = 100
MAX_RESULT_AGE_S = 3600.0
# A phone that has reconnected waits this long for its old connection to end or fall silent.
HANDOVER_S = 2.0
WATCH_PERIOD_S = 0.2
# A web page can make a browser post lines to a port on loopback.
_HTTP_REQUEST = re.compile(r"[A-Z]+ \S+ HTTP/")
_TOO_MANY = "more than the limit of {} connections"


class PhoneBridge(Source):
    """A phone that can keep its lines is not asked for them until `has_readers` holds."""

    def __init__(
        self,
        outlet: Outlet,
        settings: BridgeSettings,
        has_readers: Callable[[], bool] = lambda: True,
    ) -> None:
        super().__init__(outlet)
        self._socket, pairing = _listen(settings)
        self._secret, self._tls = pairing.secret, pairing.server_tls()
        self.host, self.port = self._socket.getsockname()[:2]
        self._has_readers = has_readers
        self._links: dict[PhoneLink, None] = {}  # the oldest first
        self._owners: dict[str, PhoneLink] = {}
        self._next_line: dict[tuple[str, str], int] = {}  # by device and walk, the oldest first
        self._stamper = Stamper(outlet.now_s)
        self._reader = PhoneReader()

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
        accepting = asyncio.create_task(self._accept())
        while not self._stopping.is_set():
            await asyncio.sleep(WATCH_PERIOD_S)
            for link in self._links:
                if reason := link.overdue:
                    link.refuse(reason)
        accepting.cancel()
        await asyncio.wait([accepting])
        self._socket.close()
        # A reset could cost a phone its last confirmations, and the next driver would get repeats.
        for link in self._links:
            link.refuse("the driver is stopping")
        await asyncio.gather(*(link.closed.wait() for link in self._links))

    async def _accept(self) -> None:
        """Not `start_server`, which neither counts nor reports the connections that fail at TLS."""
        conversations: set[asyncio.Task[None]] = set()
        while True:
            try:
                connection, address = await asyncio.get_running_loop().sock_accept(self._socket)
            except OSError as error:
                self._refuse("refused connections", f"cannot take a connection: {error.strerror}")
                await asyncio.sleep(WATCH_PERIOD_S)
                continue
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            link = PhoneLink(connection, f"{address[0]}:{address[1]}")
            conversations.add(task := asyncio.create_task(self._converse(link)))
            task.add_done_callback(conversations.discard)
            await asyncio.sleep(0)  # so that it is counted before the next one is taken

    async def _converse(self, link: PhoneLink) -> None:
        # A connection ends by a reset, or is cancelled when the bridge stops.
        with contextlib.closing(link), contextlib.suppress(OSError, asyncio.CancelledError):
            try:
                await self._attend(link)
            except RefusalError as refusal:
                if not self._stopping.is_set():
                    self._refuse("refused connections", f"{link.peer}: {refusal}")
                await link.explain(str(refusal))

    async def _attend(self, link: PhoneLink) -> None:
        has_room = self._make_room()
        self._links[link] = None
        self.counts["connections"] += 1
        try:
            await link.open(self._tls if has_room else None)
            if not has_room:
                raise RefusalError(_TOO_MANY.format(MAX_CONNECTIONS))
            await self._read_lines(link)
        finally:
            self._links.pop(link, None)
            for device in link.devices:
                if self._owners.get(device) is link:
                    del self._owners[device]

    def _make_room(self) -> bool:
        """Connections that have sent nothing good give way, so that they cannot lock phones out."""
        if len(self._links) < MAX_CONNECTIONS:
            return True
        if stranger := next((link for link in self._links if not link.devices), None):
            stranger.refuse(_TOO_MANY.format(MAX_CONNECTIONS))
            del self._links[stranger]
        return bool(stranger)

    async def _read_lines(self, link: PhoneLink) -> None:
        bad_lines = 0
        while text := await link.next_line():
            if link.too_fast and not link.walk:  # a phone that catches up is not at fault
                reason = f"slowed to the limit of {MAX_LINES_PER_S} lines a second"
                self._refuse("slowed lines", f"{link.peer}: {reason}")
            if text.isspace():
                continue
            if link.walk:
                self._note_next_line(link.walk, self._next_line.get(link.walk, 0) + 1)
            try:
                await self._take(link, parse_phone_line(text))
                bad_lines = 0
            except InputError as error:
                bad_lines += 1
                self._skip(link, text, error, bad_lines)
            if link.walk:
                link.answer(next=self._next_line[link.walk])

    def _skip(self, link: PhoneLink, text: str, error: InputError, in_a_row: int) -> None:
        cause = error.cause.replace(self._secret, "...") if self._secret else error.cause
        if _HTTP_REQUEST.match(text):
            raise RefusalError("this port takes phone lines, not HTTP") from None
        if self._secret and not link.devices:
            raise RefusalError(f"the first line must be a good one: {cause}") from None
        if in_a_row >= MAX_BAD_LINES_IN_A_ROW:
            raise RefusalError(f"{in_a_row} bad lines in a row: {cause}") from None
        self._refuse("bad lines", f"{link.peer}, line {link.lines}: {cause}")

    async def _take(self, link: PhoneLink, line: PhoneLine) -> None:
        if self._secret and not link.devices:
            given = line.secret.encode(errors="replace")
            if not hmac.compare_digest(given, self._secret.encode()):
                raise RefusalError("the secret is wrong or missing")
        stamps_s = [line.stamp_s, *(r.stamp_s for r in line.rows), *(s.stamp_s for s in line.steps)]
        if not all(-JUMP_S < line.sent_s - stamp_s < MAX_RESULT_AGE_S for stamp_s in stamps_s):
            raise InputError('"sent_ms" and "timestamp_ms" are not from the same clock')
        if line.next_line is not None:
            await self._greet(link, line, line.next_line)
            return
        reconnected = self._owners.get(line.device) is not link
        if reconnected:
            await self._claim(link, line.device)
        scans = self._reader.scans(line)
        for scan in self._stamper.stamped(scans, link.arrived_s, line.sent_s, reconnected):
            self._outlet.send(scan)

    async def _greet(self, link: PhoneLink, line: PhoneLine, next_line: int) -> None:
        """Take up a walk where its last connection left off."""
        walk, owner = (line.device, line.walk), self._owners.get(line.device)
        if link.devices:
            raise RefusalError("only the first line may be a greeting")
        if owner and owner.walk == walk:
            owner.refuse("its phone has connected again")
            del self._owners[line.device]
        await self._claim(link, line.device)
        self._stamper.observe(line.device, link.arrived_s, line.sent_s)
        link.walk = walk
        while not (self._has_readers() or self._stopping.is_set()):
            await asyncio.sleep(WATCH_PERIOD_S)
        self._note_next_line(walk, max(next_line, self._next_line.get(walk, 0)))

    def _note_next_line(self, walk: tuple[str, str], number: int) -> None:
        self._next_line.pop(walk, None)
        self._next_line[walk] = number
        if len(self._next_line) > MAX_DEVICES:
            del self._next_line[next(iter(self._next_line))]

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


def _listen(settings: BridgeSettings) -> tuple[socket.socket, Pairing]:
    try:
        family, *_, address = socket.getaddrinfo(
            settings.host or None, settings.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        pairing = pairing_for(str(address[0]), settings.secret_file)
        listener = socket.create_server(address, family=family, backlog=MAX_CONNECTIONS)
    except (OSError, UnicodeError) as error:
        raise FtmError(f"cannot listen on {settings.host}:{settings.port}: {error}") from None
    listener.setblocking(False)
    return listener, pairing
