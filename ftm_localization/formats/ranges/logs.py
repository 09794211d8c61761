"""Every text format of ranges behind one face, for whole files and for live sources."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.limits import MAX_LINE_CHARS, check_counts
from ftm_localization.formats.ranges.android_logs import WifiRttScanReader, WifiRttScanXReader
from ftm_localization.formats.ranges.esp import EspReader
from ftm_localization.formats.ranges.intel import IntelReader
from ftm_localization.formats.ranges.iw import IwReader
from ftm_localization.formats.ranges.phone_log import PhoneReader
from ftm_localization.formats.ranges.ranges_csv import RangesReader
from ftm_localization.formats.ranges.rounds import scans_of
from ftm_localization.formats.ranges.rows import (
    SCAN_COLUMNS,
    Origin,
    RowReader,
    Rows,
    TableReader,
    joined_rows,
    rows_of,
)
from ftm_localization.formats.text import (
    LINE_TOO_LONG,
    Preamble,
    located,
    numbered_lines,
    open_text,
)
from ftm_localization.model.scan import Scan

# In the order in which they are tried: the apps' headers also hold a time, a BSSID and a range.
READERS: dict[str, Callable[[], RowReader]] = {
    "phone": PhoneReader,
    "wifirttscanx": WifiRttScanXReader,
    "wifirttscan": WifiRttScanReader,
    "csv": RangesReader,
    "intel": IntelReader,
    "iw": IwReader,
    "esp": EspReader,
}


class LogReader:
    """Passes over a log's lines until one shows the format, and reads rows from there on."""

    def __init__(self, format: str | None = None, columns: str = "") -> None:
        if format and format not in READERS:
            raise FtmError(f"format must be one of {', '.join(READERS)}, not {format!r}")
        self._candidates = {name: READERS[name]() for name in ([format] if format else READERS)}
        if columns and "csv" in self._candidates:
            self._candidates = {"csv": RangesReader(columns)}
        self._preamble = Preamble()
        self.format: str | None = None
        self.reader: RowReader | None = None

    def read(self, text: str, first_line: int) -> Rows:
        text, first_line = self.without_preamble(text, first_line)
        return self.reader.read(text, first_line) if self.reader else rows_of([])

    def without_preamble(self, text: str, first_line: int) -> tuple[str, int]:
        """The lines from the one that shows the format on, and that line's number."""
        for number, line, start in numbered_lines(text, first_line):
            if self.reader is None:
                with located(None, number):
                    self._look_at(line)
            if self.reader:
                return text[start:], number
            if self._preamble.overflows_with(line):
                raise InputError(self.fault())
        return "", first_line

    def _look_at(self, line: str) -> None:
        for name, candidate in self._candidates.items():
            if candidate.recognizes(line):
                self.format, self.reader = name, candidate
                return

    def fault(self) -> str:
        """Say why no format was found."""
        searches = [c.table.search for c in self._candidates.values() if isinstance(c, TableReader)]
        closest = max(reversed(searches), key=lambda search: search.closeness, default=None)
        if closest and (closest.closeness or len(self._candidates) == 1):
            return closest.fault()
        if len(self._candidates) == 1:
            return f"holds no ranges in the format {next(iter(self._candidates))}"
        return (
            f"is in none of the formats {', '.join(READERS)}: "
            "a ranges CSV needs a header with time_s, bssid and range_m, or their titles "
            "given with --columns time=TITLE:UNIT,bssid=TITLE,range=TITLE:UNIT"
        )


def format_of(path: Path) -> str | None:
    """The name of a text file's format."""
    log = LogReader()
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            log.read(line.rstrip("\n"), number)
            if log.format:
                break
    return log.format


class LogParser:
    """Turns a live source's lines into scans, in a given format or the one that they show.

    A bad line raises `InputError` and is forgotten.
    """

    def __init__(self, format: str | None, source: str, columns: str = "") -> None:
        self._log, self._source = LogReader(format, columns), source
        self._line = 0
        self._open: dict[Origin, Rows] = {}  # each device's unfinished scan

    def feed(self, line: str) -> list[Scan]:
        self._line += 1
        with located(self._source, self._line):
            if len(line) > MAX_LINE_CHARS:
                raise InputError(LINE_TOO_LONG)
            rows = self._log.read(line.lstrip("\ufeff").rstrip("\r\n"), self._line)
            reader = self._log.reader
            if reader and reader.silent:
                empty, reader.silent = reader.silent, None
                return [empty]
            if reader and reader.round_is_over:
                return self._close(rows)
            return self._extend(rows) if len(rows) else []

    def finish(self) -> list[Scan]:
        """Give the scans that are still open. More lines may follow."""
        return self._close(self._log.reader.flush()) if self._log.reader else []

    def _close(self, rows: Rows) -> list[Scan]:
        unfinished, self._open = self._open, {}
        return scans_of(joined_rows([*unfinished.values(), rows]))

    def _extend(self, row: Rows) -> list[Scan]:
        rows = row.compact()
        (origin,) = rows.origins
        if origin not in self._open:
            check_counts(devices=len(self._open) + 1)
        if earlier := self._open.pop(origin, None):
            rows = joined_rows([earlier, rows])
        scans = scans_of(rows)
        # The scan of this row stays open, even if a clock's restart has made it the earliest.
        went_back = len(scans) > 1 and row.stamp_s[0] < scans[-1].stamp_s
        scan = scans.pop(0 if went_back else -1)
        count = len(scan.ranges)
        columns = {
            name: np.array([getattr(scan, name)] * count, float)
            if name in SCAN_COLUMNS
            else scan.ranges[name].astype(float)
            for name in rows.columns
        }
        self._open[origin] = Rows(columns, rows.origin[:count], [origin])
        return scans
