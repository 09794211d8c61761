"""Playing a recording into a phone bridge, as its devices would."""

from __future__ import annotations

import contextlib
import json
import socket
import ssl
import threading
import uuid
from collections.abc import Callable, Sequence

from ftm_localization.errors import FtmError
from ftm_localization.formats.ranges.phone import greeting_line, phone_line
from ftm_localization.model.scan import Scan
from ftm_localization.sources.bridge import MAX_RESULT_AGE_S
from ftm_localization.sources.pacing import paced
from ftm_localization.sources.pairing import pairing_for
from ftm_localization.sources.phone_link import IDLE_TIMEOUT_S
from ftm_localization.sources.settings import BridgeSettings
from ftm_localization.sources.stamping import host_time_s

TIMEOUT_S = 30.0
MAX_BACKLOG_S = MAX_RESULT_AGE_S - 60
MAX_ANSWER_BYTES = 4096


class Phone:
    """One device's connection to a bridge. It waits for each line to be confirmed."""

    def __init__(self, settings: BridgeSettings) -> None:
        self._settings = settings
        self._socket: socket.socket | None = None
        self._sent_s = 0.0

    def send(self, scan: Scan, clock_s: float) -> None:
        """`clock_s` is what the phone's clock shows."""
        # The bridge drops a connection that is silent through a gap in the recording.
        if host_time_s() - self._sent_s > IDLE_TIMEOUT_S / 2:
            self.close()
        try:
            self._say(self._socket or self._connect(scan, clock_s), phone_line(scan, clock_s))
        except ssl.SSLCertVerificationError:
            raise self._error("its certificate is not the one in the secret file") from None
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise self._error(f"{cause}: is ranging_driver or ftm record running?") from None
        self._sent_s = host_time_s()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _connect(self, scan: Scan, clock_s: float) -> socket.socket:
        settings = self._settings
        self._socket = socket.create_connection((settings.host, settings.port), TIMEOUT_S)
        pairing = pairing_for(self._socket.getpeername()[0], settings.secret_file)
        if tls := pairing.client_tls():
            self._socket = tls.wrap_socket(self._socket)
        walk = uuid.uuid4().hex
        self._say(self._socket, greeting_line(scan.device, clock_s, walk, pairing.secret))
        return self._socket

    def _say(self, connection: socket.socket, line: str) -> None:
        connection.sendall(line.encode() + b"\n")
        with connection.makefile("rb", buffering=0) as stream:
            answer = stream.readline(MAX_ANSWER_BYTES)
        if not answer:
            raise self._error("it closed the connection: if it is paired, give --secret-file")
        try:
            fields = json.loads(answer)
            if "next" not in fields:
                raise self._error(fields["error"])
        except (ValueError, LookupError, TypeError):
            raise self._error("this is not a phone bridge") from None

    def _error(self, cause: str) -> FtmError:
        return FtmError(f"{self._settings.host}:{self._settings.port}: {cause}")


def send_recording(
    scans: Sequence[Scan], settings: BridgeSettings, rate: float, report: Callable[[float], None]
) -> None:
    """At rate 0 the phones catch up on a walk that has just ended, so it keeps its own pace."""
    end_s, started_s = max(scan.stamp_s for scan in scans), host_time_s()
    with contextlib.ExitStack() as stack:
        phones = {
            device: stack.enter_context(contextlib.closing(Phone(settings)))
            for device in {scan.device for scan in scans}
        }
        for number, (_, scan) in enumerate(paced(scans, rate, threading.Event())):
            if scan:
                age_s = 0.0 if rate else end_s + host_time_s() - started_s - scan.stamp_s
                phones[scan.device].send(scan, scan.stamp_s + min(age_s, MAX_BACKLOG_S))
                report(number / len(scans))
