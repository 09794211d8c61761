"""The output of `iw dev INTERFACE measurement ftm_request FILE`."""

from __future__ import annotations

import math
import re

from ftm_localization.errors import InputError
from ftm_localization.formats.ranges.rows import LineReader, Row, Rows, rows_of
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.scan import DEFAULT_DEVICE, RangeStatus

# Half the distance that light travels in a picosecond: the time is that of a round trip.
METRES_PER_PICOSECOND = 299_792_458e-12 / 2

_PEER = re.compile(r"\s*Peer\s+(\S{17}):?(?:\s+status=(\d{1,9}))?[^@]*(?:@(\d{1,20})\b)?", re.I)
_VALUE = re.compile(r"\s*([A-Z_]+):\s*(-?\d{1,20})\s*$", re.I)
_ROUND_EDGE = re.compile(r"peer measurement(?:s|( complete))", re.I)
_COMMAND_FAILED = "command failed:"
# NUM_FTMR_* is of no use: it counts request frames, not the exchanges of a burst.
_KEYS = re.compile(r"(?:DIST|RTT|RSSI)_(?:AVG|VARIANCE)", re.I)


class IwReader(LineReader):
    def __init__(self) -> None:
        self._peer: Row | None = None
        self._values: dict[str, int] = {}
        self._stamp_s = 0.0

    def recognizes(self, line: str) -> bool:
        return bool(_ROUND_EDGE.search(line) or _PEER.match(line)) or _COMMAND_FAILED in line

    def results(self, line: str) -> list[Row]:
        self.round_is_over = False
        if value := _VALUE.match(line):
            if self._peer and _KEYS.fullmatch(value[1]):
                self._values[value[1].upper()] = int(value[2])
        elif edge := _ROUND_EDGE.search(line):
            self.round_is_over = bool(edge[1])  # the heading comes again before each peer
            return self._close_peer()
        elif peer := _PEER.match(line):
            bssid, closed = bssid_number(peer[1]), self._close_peer()
            if peer[3]:
                self._stamp_s = int(peer[3]) / 1e9
            status = RangeStatus.FAILED if int(peer[2] or 0) else RangeStatus.SUCCESS
            self._peer = Row(DEFAULT_DEVICE, self._stamp_s, bssid, status)
            return closed
        elif "FTM failed" in line and self._peer:
            status = RangeStatus.UNSUPPORTED if "NOT_CAPABLE" in line else RangeStatus.FAILED
            self._peer = self._peer._replace(status=status)
        elif _COMMAND_FAILED in line:
            raise InputError(f"iw: {line.strip()[:120]}")
        return []

    def flush(self) -> Rows:
        return rows_of(self._close_peer())

    def _close_peer(self) -> list[Row]:
        peer, values = self._peer, self._values
        self._peer, self._values = None, {}
        if peer is None or peer.status != RangeStatus.SUCCESS:
            return [peer] if peer else []
        if "DIST_AVG" in values:
            quantity, metres = "DIST", 1e-3
        elif "RTT_AVG" in values:
            quantity, metres = "RTT", METRES_PER_PICOSECOND
        else:
            return [peer._replace(status=RangeStatus.FAILED)]
        return [
            peer._replace(
                range_m=_signed(values[f"{quantity}_AVG"], 64) * metres,
                std_m=math.sqrt(max(values.get(f"{quantity}_VARIANCE", 0), 0)) * metres,
                rssi_dbm=_signed(values["RSSI_AVG"], 32) if "RSSI_AVG" in values else math.nan,
            )
        ]


def _signed(value: int, bits: int) -> int:
    """Undo the printing of a signed number as unsigned."""
    return value - (1 << bits) if value >= 1 << (bits - 1) else value
