"""What a phone's lines mean together: repeats are dropped, and steps become odometry."""

from __future__ import annotations

import functools
import logging
import math
from collections.abc import Iterable

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import MAX_DEVICES
from ftm_localization.formats.ranges.phone import PhoneLine, parse_phone_line
from ftm_localization.formats.ranges.rounds import scans_of
from ftm_localization.formats.ranges.rows import Origin, Row, RowReader, Rows, rows_of
from ftm_localization.model.scan import RangeStatus, Scan, blank_ranges
from ftm_localization.model.screening import MAX_APS
from ftm_localization.model.steps import StepOdometry

# A clock that goes back by more has started again, and so has the zero of the heading.
REBOOT_S = 10.0
_EXTRA_COLUMNS = ("odom_x", "odom_y", "odom_yaw", "pressure_hpa")

_log = logging.getLogger(__name__)


class _Phone:
    """What is remembered of one phone from line to line."""

    def __init__(self) -> None:
        self.odometry = StepOdometry()
        self._walk, self._sent_s = "", -math.inf
        self._last_results: dict[int, tuple[float, float]] = {}

    def take(self, line: PhoneLine) -> list[Row]:
        """Note a line's steps, and give those of its results that are new."""
        if line.walk != self._walk or line.sent_s < self._sent_s - REBOOT_S:
            self.odometry = StepOdometry()
        self._walk, self._sent_s = line.walk, line.sent_s
        self.odometry.add(line.steps)
        return [row for row in line.rows if not self._is_repeat(row)]

    def _is_repeat(self, row: Row) -> bool:
        """Asked too soon, 802.11az delivers its last result again, with the old timestamp."""
        if row.status != RangeStatus.SUCCESS:
            return False
        previous = self._last_results.pop(row.bssid, None)
        self._last_results[row.bssid] = (row.stamp_s, row.range_m)
        if len(self._last_results) > MAX_APS:
            del self._last_results[next(iter(self._last_results))]
        return previous == (row.stamp_s, row.range_m)


class PhoneReader(RowReader):
    """Reads the lines of a file, and gives the bridge the scans of each live one."""

    boot_clock = True
    round_is_over = True

    def __init__(self) -> None:
        self._phone = functools.lru_cache(MAX_DEVICES)(lambda device: _Phone())
        self._cut_line: InputError | None = None  # forgiven if it proves to be the file's last

    def recognizes(self, line: str) -> bool:
        return line.lstrip().startswith("{")

    def read(self, text: str, first_line: int) -> Rows:
        lines = []
        for number, line in enumerate(text.split("\n"), first_line):
            if not line.strip():
                continue
            if self._cut_line:
                raise self._cut_line
            try:
                lines.append(parse_phone_line(line))
            except InputError as error:
                fault = InputError(error.cause, line=number)
                if not lines or not error.cause.startswith("not JSON"):
                    raise fault from None
                self._cut_line = fault
        rows = self._rows(lines)
        self.silent = self._empty_scan(lines[-1]) if lines and not len(rows) else None
        return rows

    def flush(self) -> Rows:
        if self._cut_line:
            _log.warning("the last line, %s, is cut short and passed over", self._cut_line.line)
        return rows_of([])

    def scans(self, line: PhoneLine) -> list[Scan]:
        """At least one scan, on the phone's clock."""
        return scans_of(self._rows([line])) or [self._empty_scan(line)]

    def _empty_scan(self, line: PhoneLine) -> Scan:
        odometry = self._phone(line.device).odometry
        return Scan(
            line.device,
            line.stamp_s,
            blank_ranges(0),
            odometry=odometry.at(line.stamp_s),
            odometry_segment=odometry.segment,
            pressure_hpa=line.pressure_hpa,
        )

    def _rows(self, lines: Iterable[PhoneLine]) -> Rows:
        results, extras, codes = [], [], []
        origins: dict[tuple[str, int], int] = {}
        for line in lines:
            phone = self._phone(line.device)
            for row in phone.take(line):
                results.append(row)
                pose = phone.odometry.at(row.stamp_s) or (math.nan,) * 3
                extras.append((*pose, line.pressure_hpa))
                codes.append(origins.setdefault((row.device, phone.odometry.segment), len(origins)))
        values = np.array(extras, float).reshape(-1, len(_EXTRA_COLUMNS)).T
        return Rows(
            rows_of(results).columns | dict(zip(_EXTRA_COLUMNS, values)),
            np.array(codes, np.int32),
            [Origin(device, odometry_segment=segment) for device, segment in origins],
        )
