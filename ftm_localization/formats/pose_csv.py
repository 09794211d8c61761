"""Tables of given poses: odometry, reference poses and true tracks."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.columns import TIME, Devices
from ftm_localization.formats.csv_writer import write_table
from ftm_localization.formats.table import Column, Table, read_table
from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.scan import DEFAULT_DEVICE

# Between two samples a base turns by less than a radian, but often by more than a degree.
_TURN_ONLY_IN_DEGREES = 1.5
_SHARE_OF_SUCH_TURNS = 0.25


def read_poses(path: Path | str, need_yaw: bool = False) -> dict[str, PoseSeries]:
    """Read each device's poses, in order of time."""
    devices = Devices()
    columns = read_table(
        path,
        Table(
            [
                TIME,
                devices.column,
                Column("x", ("x_m",), required=True),
                Column("y", ("y_m",), required=True),
                Column("yaw", ("yaw_rad", "theta", "theta_rad"), required=need_yaw),
            ]
        ),
    )
    stamp_s = columns["time_s"]
    if not len(stamp_s):
        raise InputError("holds no poses", path)
    pose = np.c_[columns["x"], columns["y"], columns.get("yaw", np.full(len(stamp_s), np.nan))]
    device = columns.get("device", np.zeros(len(stamp_s)))
    order = np.lexsort((stamp_s, device))
    own_rows = np.split(order, np.flatnonzero(np.diff(device[order])) + 1)
    if any(_looks_like_degrees(pose[rows, 2]) for rows in own_rows):
        raise InputError("yaw looks like degrees: write it in radians", path)
    names = devices.texts or [DEFAULT_DEVICE]
    return {names[int(device[rows[0]])]: PoseSeries(stamp_s[rows], pose[rows]) for rows in own_rows}


def _looks_like_degrees(yaw: Floats) -> bool:
    """Yaw beyond a full turn may just be unwrapped. Then it changes smoothly, unlike degrees."""
    yaw = yaw[np.abs(yaw) <= 360.0]
    if not (np.abs(yaw) > 2.5 * math.pi).any():
        return False
    turn = np.abs(np.diff(yaw))
    fast = turn[turn > _TURN_ONLY_IN_DEGREES].sum()
    return bool(
        fast > _SHARE_OF_SUCH_TURNS * turn.sum() and (turn > _TURN_ONLY_IN_DEGREES).sum() > 2
    )


def write_poses(path: Path | str, poses: Mapping[str, PoseSeries]) -> None:
    stamp_s = np.concatenate([np.empty(0), *(series.stamp_s for series in poses.values())])
    pose = np.vstack([np.empty((0, 3)), *(series.pose for series in poses.values())])
    devices = [device for device, series in poses.items() for _ in series.stamp_s]
    order = np.argsort(stamp_s, kind="stable")
    x, y, yaw = pose[order].T
    named = [devices[index] for index in order]
    write_table(path, {"time_s": stamp_s[order], "device": named, "x": x, "y": y, "yaw": yaw})
