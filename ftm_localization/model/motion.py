"""What the learner and the tracker both assume of odometry: its noise, its jumps, the lever arm."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from ftm_localization.model.arrays import Floats, Mask
from ftm_localization.settings import Settings, setting

# No indoor vehicle is faster. The margins allow for stamps that come in bursts.
MAX_SPEED_M_S, STEP_MARGIN_M = 6.0, 0.5
MAX_TURN_RAD_S, TURN_MARGIN_RAD = 8.0, 0.5
# An antenna said to be further than this from its base is garbage.
MAX_LEVER_ARM_M = 100.0

_Values = TypeVar("_Values", float, Floats)


@dataclass(frozen=True)
class OdometrySettings(Settings):
    translation_noise: float = setting(
        0.025,
        "How far odometry strays in one metre of travel. It grows with the root of the distance.",
        unit="m",
        low=0.001,
        high=1.0,
    )
    rotation_noise_from_translation: float = setting(
        0.012,
        "How far the odometry's heading strays in one metre of travel.",
        unit="rad",
        low=0.0001,
        high=1.0,
    )
    rotation_noise_from_rotation: float = setting(
        0.015,
        "How far the odometry's heading strays in one radian of turning.",
        unit="rad",
        low=0.0,
        high=1.0,
    )

    def step_variances(self, length_m: _Values, turn_rad: _Values) -> tuple[_Values, _Values]:
        """What a step adds to the variance of the position on each axis, and of the heading."""
        return (
            self.translation_noise**2 * length_m,
            self.rotation_noise_from_translation**2 * length_m
            + self.rotation_noise_from_rotation**2 * abs(turn_rad),
        )


@overload
def is_jump(length_m: float, turn_rad: float, elapsed_s: float) -> bool: ...
@overload
def is_jump(length_m: Floats, turn_rad: Floats, elapsed_s: Floats) -> Mask: ...
def is_jump(length_m: Any, turn_rad: Any, elapsed_s: Any) -> Any:
    """Whether no motion of the base explains a step of its odometry. The turn is at most pi."""
    too_far = length_m > STEP_MARGIN_M + MAX_SPEED_M_S * abs(elapsed_s)
    return too_far | (abs(turn_rad) > TURN_MARGIN_RAD + MAX_TURN_RAD_S * abs(elapsed_s))


def antenna_position(base: tuple[float, float, float], offset_m: tuple[float, float]) -> complex:
    """Where the antenna is, as x + iy. With no yaw or no sane offset, it counts as on the base."""
    x, y, yaw = base
    if not (math.isfinite(yaw) and math.hypot(*offset_m) < MAX_LEVER_ARM_M):
        return complex(x, y)
    return complex(x, y) + complex(*offset_m) * cmath.rect(1.0, yaw)
