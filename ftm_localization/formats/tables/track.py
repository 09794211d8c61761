"""Estimated poses, as CSV or in the TUM form that evo reads."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from ftm_localization.errors import FtmError
from ftm_localization.formats.atomic import write_text
from ftm_localization.formats.tables.csv_writer import write_table
from ftm_localization.model.pose import Pose, quaternion_zw

TUM_SUFFIXES = (".tum", ".txt")


def check_track_holds(path: Path | str, devices: Collection[str]) -> None:
    if _is_tum(path) and len(devices) > 1:
        raise FtmError(f"{path}: a TUM file holds one device, not {len(devices)}: write a .csv")


def write_track(path: Path | str, poses: Sequence[Pose]) -> None:
    check_track_holds(path, {pose.device for pose in poses})
    if _is_tum(path):
        _write_tum(path, poses)
        return
    stamp_s, x, y, yaw = (
        np.array([(p.stamp_s, p.x, p.y, p.yaw) for p in poses], float).reshape(-1, 4).T
    )
    covariance = np.array([pose.covariance for pose in poses], float).reshape(-1, 3, 3)
    spread = {
        "cov_xx": covariance[:, 0, 0],
        "cov_xy": covariance[:, 0, 1],
        "cov_yy": covariance[:, 1, 1],
    }
    devices = [pose.device for pose in poses]
    states = [pose.state.value for pose in poses]
    floor = np.array([pose.floor for pose in poses], float)
    write_table(
        path,
        {
            "time_s": stamp_s,
            "device": devices,
            "x": x,
            "y": y,
            "yaw": yaw,
            **spread,
            "state": states,
            **({} if np.isnan(floor).all() else {"floor": floor}),
        },
        exact=list(spread),  # rounding could leave a thin ellipse with no area
    )


def _is_tum(path: Path | str) -> bool:
    return Path(path).suffix.lower() in TUM_SUFFIXES


def _write_tum(path: Path | str, poses: Sequence[Pose]) -> None:
    lines = []
    for pose in poses:
        z, w = quaternion_zw(0.0 if math.isnan(pose.yaw) else pose.yaw)
        lines.append(f"{pose.stamp_s:.6f} {pose.x:.6f} {pose.y:.6f} 0 0 0 {z:.9f} {w:.9f}\n")
    write_text(path, "".join(lines))
