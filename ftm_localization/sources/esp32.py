"""An ESP32 that runs ESP-IDF's FTM example, on a serial port."""

from __future__ import annotations

import errno
import functools
import termios

import serial

from ftm_localization.sources.esp32_console import Esp32Console
from ftm_localization.sources.log_source import LogSource
from ftm_localization.sources.settings import Esp32Settings
from ftm_localization.sources.source import Outlet
from ftm_localization.sources.stamping import host_time_s

READ_TIMEOUT_S = 0.1
RETRY_S = 1.0
REMEDIES = {
    errno.EACCES: "add yourself to the dialout group, and log in again",
    errno.EAGAIN: "close the other program that uses it",
    errno.EBUSY: "close the other program that uses it",
}


class Esp32Source(LogSource):
    def __init__(self, outlet: Outlet, settings: Esp32Settings) -> None:
        super().__init__(outlet, "esp", settings.serial_port)
        self._settings = settings
        self._console = self._new_console()

    def why_silent(self) -> str:
        networks, names = self._console.networks, self._settings.esp32_ssids
        if networks is None:
            return (
                f"no answer to scan on {self._name} so far: check baud_rate, and that the board "
                "runs ESP-IDF's FTM example, which the original ESP32 cannot"
            )
        if any(name in names if names else has_ftm for name, has_ftm in networks):
            return "the board hears APs, and no session has ended yet"
        lack = "is in esp32_ssids" if names else "advertises FTM"
        return (
            f"of the {len(networks)} networks that the board hears, none {lack}: all ESP32s but "
            "the C5 lack 5 GHz, and Google's APs answer only there"
        )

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
        self._console = self._new_console()
        while not self._stopping.is_set():
            data = port.read(port.in_waiting or 1)
            for scan in self._stamper.stamped(self._parse(data), host_time_s()):
                self._outlet.send(scan)
            if reply := self._console.reply(data.decode("latin-1"), host_time_s()):
                port.write(reply.encode())

    def _new_console(self) -> Esp32Console:
        warn = functools.partial(self._refuse, "board's complaints")
        return Esp32Console(self._settings, warn)
