"""The ESP32 source against a scripted board, on a pseudo-terminal and in simulated time."""

import contextlib
import math
import os
import select
import threading
import time
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.outlet import Collector, running, until

from benchmarks import soak_esp32
from benchmarks.esp32_board import Board, Network
from ftm_localization.errors import FtmError
from ftm_localization.formats.ranges.logs import LogParser
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.scan import RangeStatus
from ftm_localization.sources import esp32
from ftm_localization.sources.esp32_console import Esp32Console
from ftm_localization.sources.settings import Esp32Settings

# Network number n is n metres away.
NETWORKS = [Network(f'dock "{n}"', f"02:00:00:00:00:{n:02x}") for n in range(1, 13)]
NAMES = tuple(network.ssid for network in NETWORKS)


def board_among(networks, **options):
    return Board(lambda _: list(networks), lambda n, _: int(n.bssid[-2:], 16), **options)


@contextlib.contextmanager
def plugged_in(board, path):
    """Under a fixed name, as udev does. The board's time runs fast, to keep the test short."""
    own, port = os.openpty()
    pulled = threading.Event()

    def serve():
        started_s = time.monotonic()
        while not pulled.is_set():
            typed = os.read(own, 999) if select.select([own], [], [], 0.005)[0] else b""
            printed = board.exchange(typed.decode(), 50 * (time.monotonic() - started_s))
            os.write(own, printed.encode("latin-1"))

    thread = threading.Thread(target=serve)
    thread.start()
    path.symlink_to(os.ttyname(port))
    try:
        yield
    finally:
        pulled.set()
        thread.join()
        path.unlink()
        os.close(own)
        os.close(port)


@pytest.fixture
def port(tmp_path):
    return tmp_path / "ttyUSB0"


def source(port, outlet, names=()):
    settings = Esp32Settings(serial_port=str(port), esp32_ssids=names)
    return running(esp32.Esp32Source(outlet, settings))


def ranges_m(outlet):
    return [range_m for scan in list(outlet.scans) for range_m in scan.ranges["range_m"].tolist()]


@pytest.mark.parametrize("under_terminal", [False, True])
def test_one_scan_serves_all_the_sessions(port, under_terminal):
    outlet, board = Collector(), board_among(NETWORKS, under_terminal=under_terminal)
    with plugged_in(board, port), source(port, outlet, NAMES[:3]):
        until(lambda: len(outlet.scans) >= 6)
    assert (ranges_m(outlet)[:6], board.scans) == ([1, 2, 3, 1, 2, 3], 1)


def test_ranging_goes_on_after_the_cable_is_pulled(port, monkeypatch):
    monkeypatch.setattr(esp32, "RETRY_S", 0.05)
    outlet = Collector()
    with source(port, outlet) as radio:
        for network in NETWORKS[:2]:
            until(lambda: "check the cable" in radio.fault)
            outlet.scans.clear()
            with plugged_in(board_among([network]), port):
                plugged_s = time.time()
                until(lambda: outlet.scans and not radio.fault)
            assert bssid_text(outlet.scans[0].ranges["bssid"][0]) == network.bssid
            assert plugged_s < outlet.scans[0].stamp_s < time.time()


def test_a_session_that_cannot_start_is_named_with_the_chip_that_has_no_ftm(port):
    outlet, board = Collector(), board_among(NETWORKS)
    board.can_start = False
    with plugged_in(board, port), source(port, outlet, NAMES[:1]):
        until(lambda: len(outlet.warnings) > 1)
    assert "Failed to start FTM" in outlet.warnings[0] and "original ESP32" in outlet.warnings[0]


@pytest.mark.parametrize("names", [(), ("elsewhere",)])
def test_with_no_ap_to_range_to_the_band_is_named(port, names):
    board = board_among([Network("google", NETWORKS[0].bssid, advertises_ftm=False)])
    with plugged_in(board, port), source(port, Collector(), names) as radio:
        until(lambda: "5 GHz" in radio.why_silent())


def test_a_port_that_another_program_holds_is_named(port):
    with (
        plugged_in(board_among([]), port),
        esp32.serial.Serial(str(port), exclusive=True),
        source(port, Collector()) as radio,
    ):
        assert "close the other program" in until(lambda: radio.fault)


@pytest.mark.parametrize(
    "settings",
    [{"esp32_ssids": ("hall\rrestart",)}, {"esp32_ssids": ("café",)}, {"esp32_frames": 9}],
)
def test_what_the_console_would_not_take_is_refused_at_the_start(settings):
    with pytest.raises(FtmError, match=r"cannot be typed|must be one of"):
        esp32.Esp32Source(Collector(), Esp32Settings(**settings))


class Conversation:
    def __init__(self, board, names=()):
        self.warnings, self._now_s, self._board, self._typed = [], 0.0, board, ""
        self._console = Esp32Console(Esp32Settings(esp32_ssids=names), self.warnings.append)
        self._parser = LogParser("esp", "board")

    def reboot(self):
        self._typed = ""
        self._board.reboot()

    def ranges_m(self, duration_s):
        found, end_s = [], self._now_s + duration_s
        while self._now_s < end_s:
            self._now_s += 0.05
            printed = self._board.exchange(self._typed, self._now_s)
            self._typed = "".join(self._console.reply(c, self._now_s) for c in printed or [""])
            for line in printed.split("\n"):
                found += [scan.ranges["range_m"][0] for scan in self._parser.feed(line)]
        return found


def test_the_nearest_get_the_most_turns_and_little_time_goes_to_scans():
    turns = Counter(Conversation(board_among(NETWORKS[::-1], under_terminal=True)).ranges_m(600))
    assert turns.total() > 800
    assert min(turns[n] for n in range(1, 5)) > 2 * max(turns[n] for n in range(5, 13)) > 20


def test_an_ap_that_is_out_of_reach_costs_no_scan_of_its_own_and_is_found_later():
    networks = NETWORKS[:5]
    board = board_among(networks)
    conversation = Conversation(board, NAMES[:6])
    assert set(conversation.ranges_m(60)) == {1, 2, 3, 4, 5} and board.scans == 1
    networks[0] = NETWORKS[5]
    later = conversation.ranges_m(40)
    assert 6 in later and 0 < sum(map(math.isnan, later)) <= 3


def test_a_reboot_costs_one_scan():
    board = board_among(NETWORKS[:4])
    conversation = Conversation(board, NAMES[:4])
    conversation.ranges_m(20)
    conversation.reboot()
    assert len(conversation.ranges_m(20)) > 25 and board.scans == 2


def test_aps_that_share_a_name_are_pointed_out():
    conversation = Conversation(board_among([Network("site", n.bssid) for n in NETWORKS]))
    assert set(conversation.ranges_m(10)) == {1}
    assert "several APs are named site" in conversation.warnings[0]


@given(st.text())
def test_a_name_from_the_air_is_typed_as_one_argument_or_not_at_all(name):
    board = board_among([Network(name, NETWORKS[0].bssid)])
    Conversation(board).ranges_m(5)
    assert board.scans == 1


def test_arduinos_lines_are_ranges_to_its_one_responder():
    parser = LogParser(None, "board")
    lines = ["FTM Estimate: Distance: 6.30 m, Return Time: 42 ns", "FTM Error: UNSUPPORTED"]
    (good,), (bad,) = (scan.ranges for line in lines for scan in parser.feed(line))
    assert (bssid_text(good["bssid"]), good["range_m"]) == ("ftm_responder", 6.3)
    assert bad["status"] == RangeStatus.UNSUPPORTED


def test_a_robot_with_a_board_is_nearly_always_ok():
    share, error_m = soak_esp32.measure(soak_esp32.robot(), soak_esp32.through_the_board, sites=1)
    assert share > 0.9 and error_m < 1.5
