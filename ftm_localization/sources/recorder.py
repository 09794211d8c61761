"""The outlet of `ftm record`: it keeps a source's scans for the disk, and a tally of its APs."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field

from ftm_localization.formats.settings import DeviceSettings
from ftm_localization.model.scan import RangeStatus, Scan
from ftm_localization.model.screening import MAX_APS
from ftm_localization.sources.completion import Completer
from ftm_localization.sources.hearing import Hearing

# Long enough to hold a few of an ESP32's turns for each AP.
WINDOW_S = 30.0
WARNINGS_KEPT = 100


@dataclass
class Tally:
    """One device's ranges to one AP."""

    range_m: float = math.nan
    rssi_dbm: float = math.nan
    remark: str = ""
    attempts: deque[tuple[float, bool]] = field(default_factory=deque)  # when, and whether usable


@dataclass(frozen=True)
class ApRow:
    """The share and the rate are those of the last `WINDOW_S`."""

    device: str
    bssid: int
    range_m: float
    rssi_dbm: float
    success_share: float
    rate_hz: float
    remark: str


class Recorder:
    def __init__(self, settings: DeviceSettings) -> None:
        self._completer = Completer(settings)
        self._lock = threading.Lock()
        self._scans: list[Scan] = []
        self._warnings: deque[str] = deque(maxlen=WARNINGS_KEPT)
        self._tallies: dict[tuple[str, int], Tally] = {}  # the one heard longest ago first
        self._first_s = math.inf
        self.hearing = Hearing()

    def now_s(self) -> float:
        return time.time()

    def send(self, scan: Scan) -> None:
        now_s = time.monotonic()
        with self._lock:
            scan = self._completer.completed(scan)
            self._scans.append(scan)
            self.hearing.note(scan, now_s)
            # By the ranges' own times, or a phone that catches up would seem to range fast.
            taken_s = now_s - max(self.now_s() - scan.stamp_s, 0.0)
            self._first_s = min(self._first_s, taken_s)
            self._count(scan, taken_s)

    def _count(self, scan: Scan, taken_s: float) -> None:
        columns = ["bssid", "status", "range_m", "rssi_dbm", "two_sided"]
        for bssid, status, range_m, rssi_dbm, two_sided in scan.ranges[columns].tolist():
            tally = self._tallies.pop((scan.device, bssid), None) or Tally()
            self._tallies[scan.device, bssid] = tally
            tally.attempts.append((taken_s, status == RangeStatus.SUCCESS and two_sided))
            if status == RangeStatus.SUCCESS:
                tally.range_m, tally.rssi_dbm = range_m, rssi_dbm
                tally.remark = "" if two_sided else "one-sided, so not used"
            elif status == RangeStatus.UNSUPPORTED:
                tally.remark = "does not answer FTM"
            if len(self._tallies) > MAX_APS:
                del self._tallies[next(iter(self._tallies))]

    def wait_for_backlog(self, at_most: int, stopping: threading.Event) -> None:
        """The disk is faster than any source."""

    def warn(self, message: str) -> None:
        with self._lock:
            self._warnings.append(message)

    def take(self) -> tuple[list[Scan], list[str]]:
        """The scans and the warnings since the last call."""
        with self._lock:
            scans, self._scans, warnings = self._scans, [], list(self._warnings)
            self._warnings.clear()
        return scans, warnings

    def devices(self) -> dict[str, bool]:
        with self._lock:
            return self.hearing.devices(time.monotonic())

    def rows(self) -> list[ApRow]:
        """Those that answer first, and among them the nearest."""
        rows, now_s = [], time.monotonic()
        with self._lock:
            span_s = min(max(now_s - self._first_s, 1.0), WINDOW_S)
            for (device, bssid), tally in self._tallies.items():
                while tally.attempts and tally.attempts[0][0] < now_s - WINDOW_S:
                    tally.attempts.popleft()
                good = sum(usable for _, usable in tally.attempts)
                share = good / len(tally.attempts) if tally.attempts else math.nan
                values = (tally.range_m, tally.rssi_dbm, share, good / span_s, tally.remark)
                rows.append(ApRow(device, bssid, *values))
        return sorted(rows, key=lambda row: row.range_m if row.rate_hz else math.inf)
