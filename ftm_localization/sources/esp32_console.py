"""What to type into the console of ESP-IDF's FTM example, and when.

The example ranges to a network by name. It looks the name up in its last scan, and if it is not
there it scans for that name alone, which takes longer than a range and forgets all the others. So
this scans for all, and asks only for names that the scan found.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable

from ftm_localization.errors import FtmError
from ftm_localization.formats.ranges.esp import DISTANCE
from ftm_localization.sources.rota import Rota
from ftm_localization.sources.settings import Esp32Settings

FRAME_COUNTS = (8, 16, 24, 32, 64)
NEAREST, ROUND_SIZE = 4, 5
# The example gives up on a session after 3.2 s, and older versions after 10 s.
ANSWER_TIMEOUT_S = 12.0
# Older versions show the prompt before the answer. After the answer, such a pause does as well.
QUIET_S = 0.3
# A scan costs over a range, so it is for when the APs in reach may have changed.
SCAN_PERIOD_S, SCAN_AFTER_LOSS_S, SCAN_WHILE_ALONE_S = 120.0, 20.0, 2.0

# A board that booted under a terminal asks where the cursor is, and eats all input up to an R.
_CURSOR_QUERY, _CURSOR_ANSWER, _WAKE_UP = "\x1b[6n", "\x1b[1;80R", "R\r"
_PROMPT = re.compile(r"ftm> ?(?:\x1b\[0m)? ?$")
_NETWORK = re.compile(r"ftm_station: \[(.*)\]\[rssi=-?\d+\](\[FTM Responder\])?")
_BOOTED = "Steps to test FTM"
_FAILURES = {
    "No matching AP found": "the board does not hear it",
    "Failed to start FTM session": "the board cannot start FTM: enable the FTM initiator in "
    "menuconfig, on any chip but the original ESP32, which has none",
    "Invalid Frame Count": "set esp32_frames to a number that this firmware takes",
    "Failed to perform scan": "the board cannot scan",
    "FTM procedure timed out": "",
    ") failed!": "",
}


class Esp32Console:
    """Hears the board's output, and says what to type."""

    def __init__(self, settings: Esp32Settings, warn: Callable[[str], None]) -> None:
        if settings.esp32_frames not in FRAME_COUNTS:
            raise FtmError(f"esp32_frames must be one of {FRAME_COUNTS}")
        for name in settings.esp32_ssids:
            if not _can_be_typed(name):
                raise FtmError(f"esp32_ssids: {name!r} has a character that cannot be typed")
        self.networks: list[tuple[str, bool]] | None = None  # of the last scan, and who has FTM
        self._names, self._frames, self._warn = settings.esp32_ssids, settings.esp32_frames, warn
        self._rota = Rota(NEAREST, ROUND_SIZE)
        self._round: list[str] = []
        self._listing: list[tuple[str, bool]] = []
        self._asked: str | None = None  # the name of the session under way
        self._scanning = self._awake = False
        self._scanned_s = self._scan_due_s = self._answer_due_s = self._heard_s = -math.inf
        self._unfinished = ""

    def reply(self, output: str, now_s: float) -> str:
        """Call this often, even with no output."""
        # A query may be cut in two between reads.
        queries = (self._unfinished[1 - len(_CURSOR_QUERY) :] + output).count(_CURSOR_QUERY)
        *lines, rest = (self._unfinished + output).split("\n")
        self._unfinished = rest[-200:]
        self._heard_s = now_s if output else self._heard_s
        for line in lines:
            self._hear(line, now_s)
        if queries:
            return _CURSOR_ANSWER * queries
        if self._scanning or self._asked is not None:
            if now_s < self._answer_due_s:
                return ""
            self._end(math.nan)
            self._awake, self._scan_due_s = False, now_s
        if not self._awake:
            self._awake, self._heard_s, self._unfinished = True, now_s, ""
            return _WAKE_UP
        is_ready = _PROMPT.search(self._unfinished) or now_s - self._heard_s >= QUIET_S
        return self._next_command(now_s) if is_ready else ""

    def _next_command(self, now_s: float) -> str:
        self._answer_due_s = now_s + ANSWER_TIMEOUT_S
        if now_s >= self._scan_due_s:
            self._scanning, self._listing = True, []
            return "scan\r"
        self._round = self._round or self._rota.next_round()
        if not self._round:
            return ""
        self._asked = self._round.pop(0)
        escaped = self._asked.replace("\\", "\\\\").replace('"', '\\"')
        return f'ftm -I -s "{escaped}" -c {self._frames}\r'

    def _hear(self, line: str, now_s: float) -> None:
        if network := _NETWORK.search(line):
            self._listing.append((network[1], bool(network[2])))
        elif _BOOTED in line:
            self._asked, self._scanning, self._scan_due_s = None, False, now_s
        elif self._scanning and ("sta scan done" in line or "No matching AP found" in line):
            self._take_scan(now_s)
        elif "ftm_station: Scanning for" in line:  # the board has lost its scan
            self._scan_due_s = now_s
        elif distance := DISTANCE.search(line):
            if self._asked is None:  # firmware that ranges by itself needs no commands
                self._answer_due_s = now_s + ANSWER_TIMEOUT_S
            else:
                self._end(float(distance[1]))
        elif failure := next((text for text in _FAILURES if text in line), None):
            if _FAILURES[failure]:
                self._warn(f"{self._asked or 'scan'}: {failure}: {_FAILURES[failure]}")
            if self._scanning:
                self._scanning, self._scan_due_s = False, now_s + SCAN_WHILE_ALONE_S
            self._end(math.nan)

    def _end(self, range_m: float) -> None:
        if self._asked is not None:
            answering = len(self._rota.answering())
            self._rota.note(self._asked, range_m)
            if len(self._rota.answering()) < answering and not self._has_all():
                self._scan_due_s = min(self._scan_due_s, self._scanned_s + SCAN_AFTER_LOSS_S)
        self._asked, self._scanning = None, False

    def _take_scan(self, now_s: float) -> None:
        self.networks, self._scanning, self._round = self._listing, False, []
        counts = Counter(
            name
            for name, has_ftm in self._listing
            if (name in self._names if self._names else has_ftm and _can_be_typed(name))
        )
        for name in (name for name, count in counts.items() if count > 1):
            self._warn(f"several APs are named {name}, and the board ranges only to the strongest")
        self._rota.update(counts)
        wait_s = SCAN_PERIOD_S if len(counts) >= NEAREST else SCAN_AFTER_LOSS_S
        wait_s = wait_s if counts else SCAN_WHILE_ALONE_S
        self._scanned_s, self._scan_due_s = now_s, math.inf if self._has_all() else now_s + wait_s

    def _has_all(self) -> bool:
        """Whether no scan could find more."""
        return bool(self._names) and set(self._names) <= {name for name, _ in self.networks or ()}


def _can_be_typed(name: str) -> bool:
    """The console drops every other character."""
    return bool(name) and name.isascii() and name.isprintable()
