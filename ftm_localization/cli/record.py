"""ftm record"""

from __future__ import annotations

import argparse
import contextlib
import math
import shutil
import signal
import sys
import textwrap
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import TYPE_CHECKING

from ftm_localization.cli.options import add_settings, settings_from
from ftm_localization.cli.outputs import ORIGINAL, check_results
from ftm_localization.cli.text import printable, table
from ftm_localization.errors import NoResultError
from ftm_localization.sources.settings import RecordSettings

if TYPE_CHECKING:
    from ftm_localization.formats.journal import Journal
    from ftm_localization.sources.recorder import ApRow, Recorder
    from ftm_localization.sources.source import Source

HELP = "show what a phone, Wi-Fi card or ESP32 hears, and record it, without ROS"
EXAMPLE = "ftm record --source esp32 --serial-port /dev/ttyUSB0 -o walk.csv"

REFRESH_S = 0.5  # of the table, and of the file on disk
MAX_REMEMBERED = 1000  # messages that are not said twice
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, help="a new .csv, .mcap or bag folder; without it, only show"
    )
    add_settings(parser, RecordSettings)


def run(args: argparse.Namespace) -> None:
    settings = settings_from(args, RecordSettings)

    from ftm_localization.formats.journal import Journal
    from ftm_localization.sources.live import open_source
    from ftm_localization.sources.recorder import Recorder

    if args.output and not args.output.is_dir():
        check_results([(args.output, ORIGINAL)])
    recorder = Recorder(settings)
    session = _Session(
        recorder, open_source(recorder, settings), args.output and Journal(args.output)
    )
    with _until_signal() as stopping:
        session.record(stopping, settings.duration or math.inf)
    if not recorder.hearing.ranges:
        raise NoResultError(f"no range came: {session.trouble}")
    count = f"{recorder.hearing.ranges} ranges and {recorder.hearing.failed} failed attempts"
    print(printable(f"{args.output}: {count}" if args.output else f"Heard {count}. -o keeps them."))


@contextlib.contextmanager
def _until_signal() -> Iterator[threading.Event]:
    stopping = threading.Event()
    # Under nohup, a closed terminal is to end nothing.
    endings = [n for n in _ENDINGS if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, lambda *_: stopping.set()) for number in endings}
    try:
        yield stopping
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class _Session:
    def __init__(self, recorder: Recorder, source: Source, journal: Journal | None) -> None:
        self.trouble = ""
        self._recorder, self._source, self._journal = recorder, source, journal
        self._started_s = time.monotonic()
        self._said: set[str] = set()
        self._drawn_lines = 0

    def record(self, stopping: threading.Event, duration_s: float) -> None:
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self._source.run)
            try:
                while not (running.done() or stopping.is_set() or self._elapsed_s() > duration_s):
                    self._refresh()
                    wait([running], REFRESH_S)
                self._refresh()
            finally:
                self._source.stop()
        self._save()
        if self._journal:
            self._journal.finish()
        running.result()
        if not sys.stdout.isatty():
            print(*_table(self._recorder.rows()), sep="\n")

    def _elapsed_s(self) -> float:
        return time.monotonic() - self._started_s

    def _save(self) -> list[str]:
        scans, warnings = self._recorder.take()
        if self._journal and scans and self._recorder.hearing.ranges:
            self._journal.append(scans)
        return warnings

    def _refresh(self) -> None:
        """A terminal has warnings scroll by above the table. A log gets each message once."""
        from ftm_localization.sources.hearing import why_no_ranges

        news = self._save()
        self.trouble = self._source.fault or why_no_ranges(self._source, self._recorder.devices())
        if not sys.stdout.isatty():
            news.append(self.trouble)
        news = [text for text in dict.fromkeys(news) if text and text not in self._said]
        if len(self._said) > MAX_REMEMBERED:
            self._said.clear()
        self._said.update(news)
        with contextlib.suppress(OSError):  # a terminal that has gone must not end the recording
            if sys.stdout.isatty():
                self._draw([text for text in news if text != self.trouble])
            else:
                sys.stderr.writelines(printable(text) + "\n" for text in news)

    def _draw(self, news: list[str]) -> None:
        width, height = shutil.get_terminal_size()
        minutes, seconds = divmod(int(self._elapsed_s()), 60)
        verb = f"Recording {self._journal.path}" if self._journal else "Not recording"
        lines = [
            f"{verb}: {minutes}:{seconds:02}, {self._recorder.hearing.ranges} ranges. Ctrl-C ends.",
            *textwrap.wrap(self.trouble, width - 1),
            *_table(self._recorder.rows()),
        ]
        if len(lines) >= height:
            lines[height - 2 :] = [f"and {len(lines) - height + 2} more"]
        erase = "\r" + "\x1b[A" * self._drawn_lines + "\x1b[J"
        shown = [*map(printable, news), *(printable(line)[: width - 1] for line in lines)]
        print(erase + "\n".join(shown), flush=True)
        self._drawn_lines = len(lines)


def _table(rows: list[ApRow]) -> list[str]:
    from ftm_localization.model.bssid import bssid_text

    def cell(value: float, form: str) -> str:
        return "-" if math.isnan(value) else form.format(value)

    cells = [
        (
            row.device,
            bssid_text(row.bssid),
            cell(row.range_m, "{:.1f} m"),
            cell(row.rssi_dbm, "{:.0f} dBm"),
            cell(row.success_share, "{:.0%}"),
            cell(row.rate_hz, "{:.2f}/s"),
            row.remark,
        )
        for row in rows
    ]
    header = ("device", "AP", "range", "signal", "success", "rate", "")
    return table([header, *cells], "<<>>>><").splitlines() if rows else []
