"""A recording that is readable all the while it grows, so that a power cut costs only its end."""

from __future__ import annotations

import csv
import io
import math
import os
import struct
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ftm_localization.errors import FtmError
from ftm_localization.formats.atomic import atomic_write
from ftm_localization.formats.bags.bag_scans import SCAN_TOPIC, read_bags, write_bag
from ftm_localization.formats.bags.bag_types import SCAN_TYPE, make, typestore
from ftm_localization.formats.messages import NANOSECONDS, scan_to_message
from ftm_localization.formats.ranges.runs import in_playing_order
from ftm_localization.formats.settings import DeviceSettings
from ftm_localization.formats.tables.cells import text_cell
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.scan import Scan

_MEASURED = ("status", "range_m", "std_m", "rssi_dbm", "two_sided", "odom_x", "odom_y", "odom_yaw")
_COUNTS = ("attempted", "successful", "frequency_mhz", "bandwidth_mhz")  # 0 where unknown
_OF_SCAN = ("odom_segment", "antenna_x", "antenna_y", "antenna_height", "floor", "pressure_hpa")

_MCAP_MAGIC = b"\x89MCAP0\r\n"
_MCAP_HEADER, _MCAP_FOOTER, _MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE = 1, 2, 3, 4, 5
_MCAP_ID = struct.pack("<H", 1)  # of the one schema, and of the one channel


class Journal:
    """A ranges CSV, an .mcap file or a bag folder. Nothing is made before the first scans come."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_table = path.suffix.lower() == ".csv"
        self._file = path if self._is_table or path.suffix == ".mcap" else path / "unfinished.mcap"
        if path.suffix == ".db3":
            raise FtmError(f"{path}: cannot be written as it grows: name a .csv, .mcap or folder")
        if self._file != path and path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise FtmError(f"{path}: exists already, and a bag is never written over it")
        header = ("time_s", "device", "bssid", *_MEASURED, *_COUNTS, *_OF_SCAN)
        self._head = _csv([header]) if self._is_table else _mcap_head()
        self._size = self._logged_ns = 0

    def append(self, scans: Sequence[Scan]) -> None:
        """Return once they are on disk."""
        data = b"".join(map(_csv_rows if self._is_table else self._mcap_message, scans))
        if not self._size:
            with atomic_write(self._file) as stream:
                self._size = stream.write(self._head + data)
            return
        try:
            with self._file.open("ab") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
        except OSError as error:
            if self._file.is_file():
                os.truncate(self._file, self._size)  # a full disk leaves half a row
            raise FtmError(f"{self.path}: cannot be written: {error.strerror}") from None
        self._size += len(data)

    def finish(self) -> None:
        """Give a bag the index and the metadata that `ros2 bag` wants."""
        if self._is_table or not self._size:
            return
        with self._file.open("ab") as stream:
            stream.write(_mcap_record(_MCAP_FOOTER, bytes(20)) + _MCAP_MAGIC)
        scans = in_playing_order(read_bags([self._file], DeviceSettings()))
        if self._file == self.path:
            write_bag(self.path, scans)
        else:
            with TemporaryDirectory(prefix=".", dir=self.path) as folder:
                write_bag(Path(folder, "bag"), scans)
                for file in Path(folder, "bag").iterdir():
                    file.replace(self.path / file.name)
            os.sync()
            self._file.unlink()

    def _mcap_message(self, scan: Scan) -> bytes:
        # With no index the file's own times must never go back, though the scans' may.
        self._logged_ns = max(self._logged_ns, round(scan.stamp_s * NANOSECONDS))
        times = struct.pack("<IQQ", 0, self._logged_ns, self._logged_ns)
        data = typestore().serialize_cdr(scan_to_message(scan, make), SCAN_TYPE)
        return _mcap_record(_MCAP_MESSAGE, _MCAP_ID, times, bytes(data))


def _csv(rows: Sequence[Sequence[str]]) -> bytes:
    text = io.StringIO()
    # A spreadsheet may also split at a ; in a name, and run the rest as a formula.
    quoting: Any = csv.QUOTE_ALL if ";" in "".join(chain(*rows)) else csv.QUOTE_MINIMAL
    csv.writer(text, lineterminator="\n", quoting=quoting).writerows(rows)
    return text.getvalue().encode()


def _csv_rows(scan: Scan) -> bytes:
    floor = math.nan if scan.floor is None else scan.floor
    of_scan = (
        scan.odometry_segment, *scan.antenna_offset_m, scan.height_m, floor, scan.pressure_hpa
    )  # fmt: skip
    rows = []
    for entry in scan.ranges:
        numbers = [*entry[list(_MEASURED)].item(), *(entry[n] or math.nan for n in _COUNTS)]
        names = (text_cell(scan.device), text_cell(bssid_text(int(entry["bssid"]))))
        rows.append([_cell(entry["stamp_s"]), *names, *map(_cell, (*numbers, *of_scan))])
    return _csv(rows)


def _cell(number: float) -> str:
    return "" if math.isnan(number) else repr(round(float(number), 6)).removesuffix(".0")


def _mcap_record(kind: int, *fields: bytes | str) -> bytes:
    """rosbags' own writer holds messages back until it closes, so these few are written here."""
    parts = (
        struct.pack("<I", len(field.encode())) + field.encode() if isinstance(field, str) else field
        for field in fields
    )
    content = b"".join(parts)
    return struct.pack("<BQ", kind, len(content)) + content


def _mcap_head() -> bytes:
    definition, _ = typestore().generate_msgdef(SCAN_TYPE, ros_version=2)
    return (
        _MCAP_MAGIC
        + _mcap_record(_MCAP_HEADER, "ros2", "ftm record")
        + _mcap_record(_MCAP_SCHEMA, _MCAP_ID, SCAN_TYPE, "ros2msg", definition)
        + _mcap_record(_MCAP_CHANNEL, _MCAP_ID, _MCAP_ID, SCAN_TOPIC, "cdr", "")
    )
