"""Playing a recording into a phone bridge, as its devices would."""

from __future__ import annotations

import contextlib
import json
import socket
import threading
from collections.abc import Callable, Sequence

from ftm_localization.errors import FtmError
from ftm_localization.formats.ranges.phone import phone_line
from ftm_localization.model.scan import Scan
from ftm_localization.sources.pacing import paced
from ftm_localization.sources.phone_link import IDLE_TIMEOUT_S
from ftm_localization.sources.secret import read_secret
from ftm_localization.sources.settings import BridgeSettings
from ftm_localization.sources.stamping import host_time_s

# At full speed, the bridge may need over a minute for the lines that TCP has buffered.
TIMEOUT_S = 120.0
MAX_ANSWER_BYTES = 4096


class Phone:
    """One device's connection to a bridge."""

    def __init__(self, settings: BridgeSettings, secret: str) -> None:
        self._address, self._secret = (settings.host, settings.port), secret
        self._socket: socket.socket | None = None
        self._sent_s = 0.0

    def send(self, scan: Scan) -> None:
        # The bridge drops a connection that is silent through a gap in the recording.
        if host_time_s() - self._sent_s > IDLE_TIMEOUT_S / 2:
            self.hang_up()
        secret = "" if self._socket else self._secret
        try:
            self._socket = self._socket or socket.create_connection(self._address, TIMEOUT_S)
            self._socket.sendall(phone_line(scan, secret=secret).encode() + b"\n")
        except OSError as error:
            self.hang_up()
            raise self._error(f"{error.strerror or error}: is ranging_driver running?") from None
        self._sent_s = host_time_s()

    def hang_up(self) -> None:
        """Close once the bridge has read everything, and raise its reason if it refused."""
        connection, self._socket = self._socket, None
        if connection is None:
            return
        with connection:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_WR)
            try:
                answer = connection.recv(MAX_ANSWER_BYTES)
            except OSError as error:
                raise self._error(f"not all was taken: {error.strerror or error}") from None
        if answer:
            try:
                reason = json.loads(answer)["error"]
            except (ValueError, LookupError, TypeError):
                reason = "this is not a phone bridge"
            raise self._error(reason)

    def _error(self, cause: str) -> FtmError:
        return FtmError("{}:{}: {}".format(*self._address, cause))


def send_recording(
    scans: Sequence[Scan], settings: BridgeSettings, rate: float, report: Callable[[float], None]
) -> None:
    secret = read_secret(settings.secret_file)
    phones = {device: Phone(settings, secret) for device in {scan.device for scan in scans}}
    for number, (_, scan) in enumerate(paced(scans, rate, threading.Event())):
        if scan:
            phones[scan.device].send(scan)
            report(number / len(scans))
    for phone in phones.values():
        phone.hang_up()
