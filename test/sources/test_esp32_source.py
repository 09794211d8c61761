"""The ESP32 source against a pseudo-terminal. No radio is involved."""

import os
import select
import time

import pytest
from support.outlet import PATIENCE_S, Collector, running, until

from ftm_localization.errors import FtmError
from ftm_localization.sources import esp32
from ftm_localization.sources.settings import Esp32Settings


class Board:
    """Plugs a pseudo-terminal in under a fixed name, as udev does."""

    def __init__(self, path):
        self._path = path
        self._own, self._port = os.openpty()
        path.symlink_to(os.ttyname(self._port))

    def command(self):
        text = b""
        while not text.endswith(b"\r"):
            assert select.select([self._own], [], [], PATIENCE_S)[0]
            text += os.read(self._own, 1)
        return text.decode().strip()

    def session(self, uptime_ms, metres):
        text = (
            f"W ({uptime_ms - 1700}) wifi:Starting FTM session with 02:00:00:00:00:07\r\n"
            f"\x1b[0;32mI ({uptime_ms}) ftm_station: Estimated RTT - 30 nSec, "
            f"Estimated Distance - {metres:.2f} meters\x1b[0m\r\n"
        )
        os.write(self._own, b"\xfe\x80 boot noise\r\n" + text.encode())

    def unplug(self):
        self._path.unlink()
        os.close(self._own)
        os.close(self._port)


def test_sessions_are_started_in_turn_and_go_on_after_the_cable_is_pulled(tmp_path, monkeypatch):
    monkeypatch.setattr(esp32, "RETRY_S", 0.05)
    outlet, port = Collector(), tmp_path / "ttyUSB0"
    settings = Esp32Settings(serial_port=str(port), esp32_ssids=("hall", 'dock "2"'))
    with running(esp32.Esp32Source(outlet, settings)) as source:
        until(lambda: "check the cable" in source.fault)
        board = Board(port)
        assert board.command() == 'ftm -I -s "hall"'
        board.session(900_000, 4.5)
        assert board.command() == r'ftm -I -s "dock \"2\""'
        assert source.fault == ""
        board.unplug()
        until(lambda: source.fault)
        board, rebooted_s = Board(port), time.time()
        board.command()
        board.session(2_000, 7.25)
        until(lambda: len(outlet.scans) == 2)
    board.unplug()
    assert [scan.ranges["range_m"].tolist() for scan in outlet.scans] == [[4.5], [7.25]]
    assert rebooted_s - 0.01 < outlet.scans[1].stamp_s < time.time()


def test_a_port_that_another_program_holds_is_named(tmp_path):
    board, settings = Board(tmp_path / "tty"), Esp32Settings(serial_port=str(tmp_path / "tty"))
    with (
        esp32.serial.Serial(settings.serial_port, exclusive=True),
        running(esp32.Esp32Source(Collector(), settings)) as source,
    ):
        assert "close the other program" in until(lambda: source.fault)
    board.unplug()


def test_a_network_name_cannot_carry_a_second_command():
    with pytest.raises(FtmError, match="cannot be typed"):
        esp32.Esp32Source(Collector(), Esp32Settings(esp32_ssids=("hall\rrestart",)))
