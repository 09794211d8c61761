"""Poses on the floor: estimated ones, and series of given ones."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum

from ftm_localization.model.arrays import Floats


class TrackingState(str, Enum):
    INITIALIZING = "initializing"
    OK = "ok"
    DEGRADED = "degraded"
    LOST = "lost"


@dataclass(frozen=True, slots=True, eq=False)
class Pose:
    """Where a device is in the map frame. With odometry it is the base, else the antenna."""

    stamp_s: float
    device: str
    x: float
    y: float
    yaw: float
    covariance: Floats  # (3, 3) over x, y, yaw
    state: TrackingState
    cause: str = ""  # why the state is not ok
    floor: int | None = None


@dataclass(frozen=True, eq=False)
class PoseSeries:
    """One device's odometry, reference poses or true track, in order of time."""

    stamp_s: Floats  # (N,)
    pose: Floats  # (N, 3) x, y, yaw; yaw is NaN where unknown
    covariance: Floats | None = None  # (N, 3) xx, xy, yy, where the poses are estimates


def quaternion_zw(yaw: float) -> tuple[float, float]:
    """The quaternion of a turn on the floor. Its x and y are 0."""
    return math.sin(yaw / 2), math.cos(yaw / 2)
