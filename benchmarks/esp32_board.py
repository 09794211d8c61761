"""A scripted ESP32 that behaves as ESP-IDF's FTM example does, in a time that the caller gives."""

from __future__ import annotations

import math
import shlex
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

# From the example's source and users' logs: a session is a burst of 4 frames every 0.2 s. Newer
# responders send 8 in a burst, and are faster than this.
SCAN_S, SETUP_S, FRAME_S, TIMEOUT_S = 2.9, 0.1, 0.05, 3.2
DEFAULT_FRAMES = 32


@dataclass(frozen=True)
class Network:
    ssid: str
    bssid: str
    advertises_ftm: bool = True


class Board:
    """`in_reach` gives the networks at a time. `range_m` gives one's range, or NaN for none."""

    def __init__(
        self,
        in_reach: Callable[[float], list[Network]],
        range_m: Callable[[Network, float], float],
        under_terminal: bool = False,
    ) -> None:
        self.scans = 0
        self.can_start = True
        self._in_reach, self._range_m, self._under_terminal = in_reach, range_m, under_terminal
        self._cache: list[Network] = []
        self._input: deque[str] = deque()
        self._output: deque[tuple[float, str]] = deque()
        self._line = ""
        self._time_s = 0.0
        self._queries = 2 * under_terminal  # whose answers it awaits; nobody heard it ask

    def exchange(self, typed: str, now_s: float) -> str:
        """Take what was typed, and give what has been printed by now."""
        self._input.extend(typed)
        while self._input and self._time_s <= now_s:
            self._time_s = now_s
            self._take(self._input.popleft())
        printed = ""
        while self._output and self._output[0][0] <= now_s:
            printed += self._output.popleft()[1]
        return printed

    def reboot(self) -> None:
        self._cache, self._line = [], ""
        self._output.clear()
        self._print("\xfe\x80 boot noise\r\n |    Steps to test FTM Initiator    |\r\n")
        self._prompt()

    def _take(self, char: str) -> None:
        if self._queries:
            if char == "R":
                self._queries -= 1
                self._print("\x1b[999C\0\x1b[6n\0" if self._queries else "ftm> ")
        elif char != "\r":
            self._line += char
        else:
            line, self._line = self._line, ""
            self._print(line + "\r\n")
            self._run(shlex.split(line))
            self._prompt()

    def _prompt(self) -> None:
        self._queries = 2 * self._under_terminal
        self._print("\x1b[6n\0" if self._under_terminal else "ftm> ")

    def _run(self, words: list[str]) -> None:
        if words == ["scan"]:
            self._log("sta start to scan")
            self._scan(None)
        elif words[:3] == ["ftm", "-I", "-s"]:
            if network := self._find(words[3]):
                self._session(network, int(words[5]) if words[4:] else DEFAULT_FRAMES)
        elif words:
            self._print("Unrecognized command\r\n")

    def _scan(self, ssid: str | None) -> None:
        self.scans += 1
        self._time_s += SCAN_S
        self._cache = [n for n in self._in_reach(self._time_s) if ssid in (None, n.ssid)]
        for network in self._cache if ssid is None else ():
            self._log(f"[{network.ssid}][rssi=-60]" + "[FTM Responder]" * network.advertises_ftm)
        self._log("sta scan done" if self._cache else "No matching AP found")

    def _find(self, ssid: str) -> Network | None:
        if all(network.ssid != ssid for network in self._cache):
            self._log(f"Scanning for {ssid}")
            self._scan(ssid)
        return next((network for network in self._cache if network.ssid == ssid), None)

    def _session(self, network: Network, frames: int) -> None:
        self._log(f"Requesting FTM session with Frm Count - {frames}, Burst Period - 200mSec")
        if not self.can_start:
            self._log("Failed to start FTM session")
            return
        self._log(f"Starting FTM session with {network.bssid} in 0.100 Sec", "wifi:")
        if network not in self._in_reach(self._time_s):
            self._time_s += TIMEOUT_S
            self._log("FTM procedure timed out!")
            return
        session_s = SETUP_S + frames * FRAME_S
        range_m = self._range_m(network, self._time_s + session_s / 2)
        self._time_s += session_s
        if math.isnan(range_m):
            self._log(f"FTM procedure with Peer({network.bssid}) failed! (Status - 4)")
            self._log("FTM procedure failed!")
        else:
            self._log(f"Estimated RTT - 9 nSec, Estimated Distance - {max(range_m, 0):.2f} meters")

    def _log(self, text: str, tag: str = "ftm_station: ") -> None:
        self._print(f"\x1b[0;32mI ({round(1000 * self._time_s)}) {tag}{text}\x1b[0m\r\n")

    def _print(self, text: str) -> None:
        self._output.append((self._time_s, text))
