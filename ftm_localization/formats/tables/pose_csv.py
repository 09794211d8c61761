"""Tables of given poses: odometry, reference poses and true tracks."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.tables.column import (
    ANGLE,
    Column,
    chosen,
)
from ftm_localization.formats.tables.csv_writer import write_table
from ftm_localization.formats.tables.header import HeaderSearch
from ftm_localization.formats.tables.shared_columns import TIME, Devices, X, Y
from ftm_localization.formats.tables.table import Table, read_table
from ftm_localization.formats.text import located
from ftm_localization.model.motion import MAX_SPEED_M_S, MAX_TURN_RAD_S
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.pose_history import PoseHistory
from ftm_localization.model.scan import DEFAULT_DEVICE

# Read as radians, degrees make most of the turning impossibly fast, and millimetres most steps.
_SHARE_TOO_FAST = 0.25
_COVARIANCE = ("cov_xx", "cov_xy", "cov_yy")
_TELLING_STEPS = 5
_SHORTEST_STEP_S = 0.02  # stamps closer than this may just have come in a burst


def read_poses(
    path: Path | str, need_yaw: bool = False, choices: str = "", option: str = ""
) -> dict[str, PoseSeries]:
    """Read each device's poses, in order of time. `choices` is what the user gave as `option`."""
    devices = Devices()
    yaw = Column("yaw", ("theta",), ANGLE, required=need_yaw)
    wanted = [TIME, devices.column, X, Y, yaw, *map(Column, _COVARIANCE)]
    columns = read_table(path, Table(HeaderSearch(chosen(wanted, choices), option)))
    stamp_s = columns["time_s"]
    if not len(stamp_s):
        raise InputError("holds no poses", path)
    pose = np.c_[columns["x"], columns["y"], columns.get("yaw", np.full(len(stamp_s), np.nan))]
    device = columns.get("device", np.zeros(len(stamp_s)))
    order = np.lexsort((stamp_s, device))
    own_rows = np.split(order, np.flatnonzero(np.diff(device[order])) + 1)
    names = devices.texts or [DEFAULT_DEVICE]
    spread = [columns[name] for name in _COVARIANCE if name in columns]
    covariance = np.column_stack(spread) if len(spread) == len(_COVARIANCE) else None
    poses = {
        names[int(device[own[0]])]: PoseSeries(
            stamp_s[own], pose[own], None if covariance is None else covariance[own]
        )
        for own in own_rows
    }
    with located(path):
        for series in poses.values():
            _check_units(series)
    return poses


def _check_units(series: PoseSeries) -> None:
    if (history := PoseHistory.of(series, need_yaw=False)) is None:
        return
    step = np.abs(np.diff(history.pose, axis=0))
    elapsed_s = np.maximum(np.diff(history.stamp_s), _SHORTEST_STEP_S)
    turn = np.nan_to_num(step[:, 2])
    too_fast = turn[turn > MAX_TURN_RAD_S * elapsed_s]
    # Yaw beyond a full turn may just be unwrapped. Then it changes slowly, unlike degrees.
    if (
        (np.abs(history.pose[:, 2]) > 1.25 * math.tau).any()
        and len(too_fast) >= _TELLING_STEPS
        and too_fast.sum() > _SHARE_TOO_FAST * turn.sum()
    ):
        raise InputError("yaw looks like degrees: write it in radians, or name the column yaw_deg")
    jumps = history.segment[-1]
    if jumps >= _TELLING_STEPS and jumps > _SHARE_TOO_FAST * len(step):
        raise InputError(
            f"the poses keep moving faster than {MAX_SPEED_M_S:g} m/s: name their units, as in "
            "x_mm or time_days, and give each source a device name of its own"
        )


def write_poses(path: Path | str, poses: Mapping[str, PoseSeries]) -> None:
    stamp_s = np.concatenate([np.empty(0), *(series.stamp_s for series in poses.values())])
    pose = np.vstack([np.empty((0, 3)), *(series.pose for series in poses.values())])
    devices = [device for device, series in poses.items() for _ in series.stamp_s]
    order = np.argsort(stamp_s, kind="stable")
    x, y, yaw = pose[order].T
    named = [devices[index] for index in order]
    write_table(path, {"time_s": stamp_s[order], "device": named, "x": x, "y": y, "yaw": yaw})
