"""An ESP32 that runs ESP-IDF's FTM example, on a serial port."""

from __future__ import annotations

import errno
import itertools
import termios

import serial

from ftm_localization.errors import FtmError
from ftm_localization.sources.log_source import LogSource
from ftm_localization.sources.settings import Esp32Settings
from ftm_localization.sources.source import Outlet
from ftm_localization.sources.stamping import host_time_s

READ_TIMEOUT_S = 0.2
RETRY_S = 1.0
# A session takes about 1.7 s, after a search for the network that may take three.
SESSION_TIMEOUT_S = 6.0
REMEDIES = {
    errno.EACCES: "add yourself to the dialout group, and log in again",
    errno.EAGAIN: "close the other program that uses it",
    errno.EBUSY: "close the other program that uses it",
}


class Esp32Source(LogSource):
    def __init__(self, outlet: Outlet, settings: Esp32Settings) -> None:
        super().__init__(outlet, "esp", settings.serial_port)
        self._settings = settings
        self._commands = itertools.cycle([_command(ssid) for ssid in settings.esp32_ssids])

    def why_silent(self) -> str:
        return f"no FTM result on {self._name}: check baud_rate, esp32_ssids and the firmware"

    def run(self) -> None:
        settings = self._settings
        while not self._stopping.is_set():
            try:
                with serial.Serial(
                    settings.serial_port,
                    settings.baud_rate,
                    timeout=READ_TIMEOUT_S,
                    write_timeout=RETRY_S,
                    exclusive=True,
                ) as port:
                    self._set_fault("")
                    self._converse(port)
            except (OSError, termios.error) as error:
                remedy = REMEDIES.get(error.args[0], "check the cable and serial_port")
                self._set_fault(f"{self._name}: {error.args[-1]}: {remedy}")
                self._stopping.wait(RETRY_S)

    def _converse(self, port: serial.Serial) -> None:
        self._start_over()
        command_due_s = 0.0
        while not self._stopping.is_set():
            if host_time_s() >= command_due_s and (command := next(self._commands, None)):
                port.write(command)
                command_due_s = host_time_s() + SESSION_TIMEOUT_S
            if scans := self._parse(port.read(port.in_waiting or 1)):
                for scan in self._stamper.stamped(scans, host_time_s()):
                    self._outlet.send(scan)
                command_due_s = 0.0


def _command(ssid: str) -> bytes:
    """The console's command for one session, with the name quoted so that it stays one argument."""
    if not ssid.isprintable():
        raise FtmError(f"esp32_ssids: {ssid!r} has a character that cannot be typed")
    escaped = ssid.replace("\\", "\\\\").replace('"', '\\"')
    return f'ftm -I -s "{escaped}"\r'.encode()
