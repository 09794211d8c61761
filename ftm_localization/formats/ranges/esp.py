"""The console of an ESP32 that runs the FTM example of ESP-IDF or of Arduino."""

from __future__ import annotations

import re

from ftm_localization.formats.ranges.rows import LineReader, Row
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.scan import DEFAULT_DEVICE, RangeStatus

_STAMP = re.compile(r"[EWIDV]\s\((\d{1,12})\)")
_MAC = r"((?:[0-9a-f]{2}:){5}[0-9a-f]{2})"
_START = re.compile(rf"(?:Starting|Requesting)\s+FTM.{{0,40}}?{_MAC}", re.I)
_FAILURE = re.compile(rf"Peer\s?\({_MAC}\)\s+failed(?:.{{0,20}}Status\s-\s(\d{{1,3}}))?", re.I)
_READINGS = re.compile(r"(\d{1,4})\svalid\sreadings\sout\sof\s(\d{1,4})")
_RSSI = re.compile(r"Avg\sRSSI:\s*(-\d{2,3})")  # early versions print a meaningless -1
DISTANCE = re.compile(
    r"(?:Estimated\sDistance\s+-|FTM\sEstimate:\sDistance:)\s+(-?\d{1,10}\.\d{1,6})\s+m", re.I
)
_ABANDONED = re.compile(r"FTM\sprocedure\stimed\sout|Failed\sto\sstart\sFTM", re.I)
_STATUS_UNSUPPORTED = "1"

# Arduino's example ranges to the one AP that it has joined, and prints neither its name nor a time.
_ARDUINO = re.compile(r"FTM\s(?:Estimate:|Error:\s(\w+))")
ARDUINO_BEACON = "ftm_responder"
# Longer than any of its sessions, so that live, each result is dated by its arrival.
ARDUINO_PERIOD_S = 2.0


class EspReader(LineReader):
    """A session's result names no AP, so a result whose start was not seen is passed over."""

    def __init__(self) -> None:
        self._session: Row | None = None
        self._stamp_s = 0.0

    def recognizes(self, line: str) -> bool:
        return bool(_START.search(line) or _FAILURE.search(line) or _ARDUINO.search(line))

    def results(self, line: str) -> list[Row]:
        if stamp := _STAMP.search(line):
            self._stamp_s = int(stamp[1]) / 1000
        if start := _START.search(line):
            self._session = Row(DEFAULT_DEVICE, self._stamp_s, bssid_number(start[1]))
        elif failure := _FAILURE.search(line):
            self._session = Row(DEFAULT_DEVICE, self._stamp_s, bssid_number(failure[1]))
            return self._end(line, is_unsupported=failure[2] == _STATUS_UNSUPPORTED)
        elif arduino := _ARDUINO.search(line):
            self._stamp_s += ARDUINO_PERIOD_S
            unnamed = Row(DEFAULT_DEVICE, self._stamp_s, bssid_number(ARDUINO_BEACON))
            self._session = self._session or unnamed
            return self._end(line, is_unsupported=arduino[1] == "UNSUPPORTED")
        elif self._session:
            if readings := _READINGS.search(line):
                successful, attempted = map(int, readings.groups())
                self._session = self._session._replace(attempted=attempted, successful=successful)
            if rssi := _RSSI.search(line):
                self._session = self._session._replace(rssi_dbm=int(rssi[1]))
            if DISTANCE.search(line) or _ABANDONED.search(line):
                return self._end(line)
        return []

    def _end(self, line: str, is_unsupported: bool = False) -> list[Row]:
        assert self._session
        row, self._session = self._session._replace(stamp_s=self._stamp_s), None
        if distance := DISTANCE.search(line):
            return [row._replace(range_m=float(distance[1]))]
        status = RangeStatus.UNSUPPORTED if is_unsupported else RangeStatus.FAILED
        return [row._replace(status=status)]
