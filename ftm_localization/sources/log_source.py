"""The base of the sources that read a text log as it is written."""

from __future__ import annotations

import codecs
import io

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import MAX_LINE_CHARS
from ftm_localization.formats.ranges.logs import LogParser
from ftm_localization.model.scan import Scan
from ftm_localization.sources.source import Outlet, Source
from ftm_localization.sources.stamping import Stamper


class LogSource(Source):
    def __init__(self, outlet: Outlet, format: str | None, name: str, columns: str = "") -> None:
        super().__init__(outlet)
        self._format, self._name, self._columns = format, name, columns
        self._start_over()

    def _start_over(self) -> None:
        """Forget the unfinished line and result, and the device's clock."""
        self._stamper = Stamper(self._outlet.now_s)
        self._parser = LogParser(self._format, self._name, self._columns)
        utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
        self._unfinished = ""

    def _parse(self, data: bytes) -> list[Scan]:
        """The scans that these bytes complete, on the device's clock."""
        *lines, rest = (self._unfinished + self._decoder.decode(data)).split("\n")
        self._unfinished = rest[: MAX_LINE_CHARS + 1]  # enough to be refused as too long
        scans = []
        for line in lines:
            try:
                scans += self._parser.feed(line)
            except InputError as error:
                self._refuse("bad lines", str(error))
        return scans
