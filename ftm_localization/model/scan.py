"""One round of ranging by one device, complete with where its odometry stood."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ftm_localization.model.arrays import Records

MAX_SCAN_DURATION_S = 1.0
DEFAULT_DEVICE = "device"


class RangeStatus(IntEnum):
    """The outcome of one range. The numbers are those of `ftm_msgs/Range`."""

    SUCCESS = 0
    FAILED = 1
    UNSUPPORTED = 2  # the AP does not answer FTM requests


# Each column of a scan's ranges, with its type and the value that stands for "unknown".
_COLUMNS = {
    "stamp_s": ("f8", math.nan),
    "bssid": ("u8", 0),
    "status": ("u1", RangeStatus.SUCCESS),
    "range_m": ("f8", math.nan),
    "std_m": ("f4", math.nan),
    "rssi_dbm": ("f4", math.nan),
    "attempted": ("u2", 0),
    "successful": ("u2", 0),
    "frequency_mhz": ("u2", 0),
    "bandwidth_mhz": ("u2", 0),
    "two_sided": ("?", True),
    # The base's pose at the range's own time: in the odometry frame, and in the map frame
    # according to another localizer.
    "odom_x": ("f8", math.nan),
    "odom_y": ("f8", math.nan),
    "odom_yaw": ("f8", math.nan),
    "reference_x": ("f8", math.nan),
    "reference_y": ("f8", math.nan),
    "reference_yaw": ("f8", math.nan),
}
RANGE_DTYPE = np.dtype([(name, kind) for name, (kind, _) in _COLUMNS.items()])
_BLANK_RANGE = np.array([tuple(unknown for _, unknown in _COLUMNS.values())], RANGE_DTYPE)


def blank_ranges(count: int) -> Records:
    """Make successful two-sided ranges whose other columns are all unknown, to be filled in."""
    return np.repeat(_BLANK_RANGE, count)


@dataclass(frozen=True, slots=True, eq=False)
class Scan:
    """The ranges of one round, in order of time. A scan with none still carries odometry."""

    device: str
    stamp_s: float  # of the last range, or of the odometry where there is none
    ranges: Records  # of RANGE_DTYPE
    run_id: str = ""  # new for each live run or recording, and the same when a recording loops
    sequence: int = 0  # counts a device's scans within a run
    odometry: tuple[float, float, float] | None = None  # x, y, yaw of the base at stamp_s
    odometry_segment: int = 0  # odometry poses are comparable only within one segment
    antenna_offset_m: tuple[float, float] = (0.0, 0.0)  # forward and left of the base
    height_m: float = math.nan  # of the antenna above the floor
    floor: int | None = None  # where the device knows which it is on
    pressure_hpa: float = math.nan  # its barometer


def ranges_of(scans: Iterable[Scan]) -> Records:
    """Copy the ranges of many scans into one array, without numpy's cost for each of them."""
    return np.frombuffer(bytearray().join(scan.ranges.tobytes() for scan in scans), RANGE_DTYPE)
