"""The console of an ESP32 that runs ESP-IDF's FTM example."""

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
_DISTANCE = re.compile(r"Estimated\sDistance\s+-\s+(-?\d{1,10}\.\d{1,6})\s+meters", re.I)
_STATUS_UNSUPPORTED = "1"


class EspReader(LineReader):
    """A session's result names no AP, so a result whose start was not seen is passed over."""

    def __init__(self) -> None:
        self._session: Row | None = None
        self._stamp_s = 0.0

    def recognizes(self, line: str) -> bool:
        return bool(_START.search(line) or _FAILURE.search(line))

    def results(self, line: str) -> list[Row]:
        if stamp := _STAMP.search(line):
            self._stamp_s = int(stamp[1]) / 1000
        if start := _START.search(line):
            self._session = Row(DEFAULT_DEVICE, self._stamp_s, bssid_number(start[1]))
        elif failure := _FAILURE.search(line):
            self._session = None
            unsupported = failure[2] == _STATUS_UNSUPPORTED
            status = RangeStatus.UNSUPPORTED if unsupported else RangeStatus.FAILED
            return [Row(DEFAULT_DEVICE, self._stamp_s, bssid_number(failure[1]), status)]
        elif self._session:
            if readings := _READINGS.search(line):
                successful, attempted = map(int, readings.groups())
                self._session = self._session._replace(attempted=attempted, successful=successful)
            if rssi := _RSSI.search(line):
                self._session = self._session._replace(rssi_dbm=int(rssi[1]))
            if distance := _DISTANCE.search(line):
                session, self._session = self._session, None
                return [session._replace(stamp_s=self._stamp_s, range_m=float(distance[1]))]
        return []
