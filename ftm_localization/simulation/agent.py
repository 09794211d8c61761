"""The phones and robots that move about a site."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ftm_localization.model.calibration import DEFAULT_HEIGHT_M, Calibration

ROBOT_HEIGHT_M = 0.4
ROBOT_SPEED_M_S = 0.6


@dataclass(frozen=True)
class Agent:
    """A phone in a walker's hand, or with another `base` a robot that has odometry."""

    device: str = "phone"
    base: Literal["walker", "differential", "holonomic"] = "walker"
    # Points to pass in order, and then it stands still. With none it tours the whole site.
    route: Sequence[tuple[float, float]] = ()
    wait_s: float = 0.0  # before it sets off
    speed_m_s: float = 1.0
    scan_period_s: float = 0.5
    height_m: float = DEFAULT_HEIGHT_M
    antenna_offset_m: tuple[float, float] = (0.0, 0.0)  # forward and left of the base
    calibration: Calibration | None = None  # its true curve; with none, one is drawn
    odometry_drift: float = 1.0  # 1 is good wheel odometry, 0 is perfect
    reference: bool = False  # its scans carry the poses of a lidar localizer
    # In a building: the floors that it tours in turn, each for as long. With none, all of them.
    floors: Sequence[int] = ()
    takes_lift: bool = False  # else the stairs
    barometer: bool = False
    knows_floor: bool = False  # its scans say which floor it is on, except between two


def robot(device: str = "robot", **changes: Any) -> Agent:
    """A slow differential-drive robot with a low antenna, unless `changes` say otherwise."""
    usual: dict[str, Any] = {
        "base": "differential",
        "speed_m_s": ROBOT_SPEED_M_S,
        "height_m": ROBOT_HEIGHT_M,
        "takes_lift": True,
    }
    return Agent(device, **usual | changes)
