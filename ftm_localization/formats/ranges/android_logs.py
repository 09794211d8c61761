"""The CSV logs of the Android apps WifiRttScan and WifiRttScanX."""

from __future__ import annotations

import re
from datetime import datetime, timezone

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.ranges.rows import Rows, TableReader, unnamed_rows
from ftm_localization.formats.tables.cells import flag
from ftm_localization.formats.tables.column import (
    Column,
)
from ftm_localization.formats.tables.header import HeaderSearch
from ftm_localization.formats.tables.shared_columns import BSSID
from ftm_localization.formats.tables.table import Columns, Table

# Android's codes for a channel's width, which WifiRttScan writes under the title "Ch-MHz".
_WIDTH_CODES_MHZ = (20, 40, 80, 160, 160, 320)
_LOWEST_CHANNEL_MHZ = 900
_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_TIME_OF_DAY = re.compile(r"(\d\d?)[-:](\d\d)[-:](\d\d(?:[.,]\d{1,9})?)")
_NOT_A_RANGE = re.compile(r'(?:^|[,;\t|]) *"?\*"? *(?:[,;\t|]|$)')


class WifiRttScanReader(TableReader):
    def __init__(self) -> None:
        self.table = Table(
            HeaderSearch(
                [
                    Column("Time(ms)", required=True),
                    Column("Est. Range(m)", required=True),
                    BSSID,
                    *map(Column, ("Std dev(m)", "Successes#", "Burst#", "RSSI(dBm)", "Ch-MHz")),
                ]
            ),
            ragged=True,
        )

    def rows(self, columns: Columns) -> Rows:
        titles = {
            "range_m": "Est. Range(m)",
            "std_m": "Std dev(m)",
            "successful": "Successes#",
            "attempted": "Burst#",
            "rssi_dbm": "RSSI(dBm)",
        }
        fields: Columns = {"stamp_s": columns["Time(ms)"] / 1000}
        if (channel := columns.get("Ch-MHz")) is not None:
            codes = [channel == code for code in range(len(_WIDTH_CODES_MHZ))]
            fields["bandwidth_mhz"] = np.select(codes, _WIDTH_CODES_MHZ)
            fields["frequency_mhz"] = np.where(channel > _LOWEST_CHANNEL_MHZ, channel, 0)
        return _app_rows(columns, titles, fields)


class WifiRttScanXReader(TableReader):
    """The log's local time names no zone, so it is taken as UTC."""

    def __init__(self) -> None:
        self.table = Table(
            HeaderSearch(
                [
                    Column("Date", required=True, read=_midnight_s),
                    Column("Time", required=True, read=_since_midnight_s),
                    Column("Distance", required=True),
                    Column("St Dev", required=True),
                    BSSID,
                    *map(Column, ("Successes", "Attempts", "RSSI(range)", "Frequency", "BW")),
                    Column("RTT(range)", read=flag),
                ]
            ),
            ragged=True,
            key="bssid",  # a log ends with a short line about the phone
        )

    def read(self, text: str, first_line: int) -> Rows:
        lines = ("" if _NOT_A_RANGE.search(line) else line for line in text.split("\n"))
        return super().read("\n".join(lines), first_line)

    def rows(self, columns: Columns) -> Rows:
        titles = {
            "range_m": "Distance",
            "std_m": "St Dev",
            "successful": "Successes",
            "attempted": "Attempts",
            "rssi_dbm": "RSSI(range)",
            "frequency_mhz": "Frequency",
            "bandwidth_mhz": "BW",
            "two_sided": "RTT(range)",
        }
        return _app_rows(columns, titles, {"stamp_s": columns["Date"] + columns["Time"]})


def _app_rows(columns: Columns, titles: dict[str, str], fields: Columns) -> Rows:
    fields |= {name: columns[title] for name, title in titles.items() if title in columns}
    # The apps log a burst in which nothing succeeded as a range, mostly of 0.
    fields["range_m"] = np.where(fields.get("successful") == 0, np.nan, fields["range_m"])
    return unnamed_rows(fields | {"bssid": columns["bssid"]}, columns["line"])


def _midnight_s(cell: str) -> float:
    try:
        if date := _DATE.fullmatch(cell.strip()):
            year, month, day = map(int, date.groups())
            return datetime(year, month, day, tzinfo=timezone.utc).timestamp()
    except ValueError:
        pass
    raise InputError(f"{cell[:40]!r} is not a date such as 2025-12-31")


def _since_midnight_s(cell: str) -> float:
    if not (time := _TIME_OF_DAY.fullmatch(cell.strip())):
        raise InputError(f"{cell[:40]!r} is not a time such as 23-59-59.900")
    return 3600 * int(time[1]) + 60 * int(time[2]) + float(time[3].replace(",", "."))
