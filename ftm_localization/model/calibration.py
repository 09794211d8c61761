"""How a device misreads a distance, and the curve from its raw ranges back to true ones.

The noise is in the raw range, so the estimators fit the distortion, raw = distance + a weighted sum
of `distortion_terms`. The map stores its inverse, a `Calibration`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.polynomial import polynomial

from ftm_localization.model.arrays import Floats
from ftm_localization.model.value import Value

# Where a device gives no height: a phone in the hand.
DEFAULT_HEIGHT_M = 1.2
# At this distance the higher terms of a distortion are as large as the linear one.
TYPICAL_RANGE_M = 20.0
# Few ranges are longer, so a distortion goes on straight from here.
BENDS_UNTIL_M = 40.0
DISTORTION_TERMS = 4

_Values = TypeVar("_Values", float, Floats)


def distortion_terms(distance_m: _Values) -> tuple[tuple[_Values, ...], tuple[_Values, ...]]:
    """The terms 1, d, d^2 / 20 and d^3 / 400 at a distance d, and their derivatives."""
    # The distance clipped to the bent part, in a form that is fast for floats and arrays alike.
    bent_m = (abs(distance_m) - abs(distance_m - BENDS_UNTIL_M) + BENDS_UNTIL_M) / 2
    ratio, zero = bent_m / TYPICAL_RANGE_M, 0 * bent_m
    square_m = ratio * (2 * distance_m - bent_m)
    cube_m = ratio * ratio * (3 * distance_m - 2 * bent_m)
    return (zero + 1, distance_m, square_m, cube_m), (zero, zero + 1, 2 * ratio, 3 * ratio * ratio)


@dataclass(frozen=True)
class Calibration:
    """true = c0 + c1 raw + c2 raw^2 + ... inside the interval, and its tangent outside."""

    coefficients: tuple[float, ...] = (0.0, 1.0)
    interval_m: tuple[float, float] = (0.0, 60.0)

    def true_range(self, raw_m: Floats) -> Floats:
        inside_m = np.clip(raw_m, *self.interval_m)
        at_edge_m = polynomial.polyval(inside_m, self.coefficients)
        return np.asarray(at_edge_m + self.slope(raw_m) * (raw_m - inside_m))

    def slope(self, raw_m: Floats) -> Floats:
        """True metres per raw metre: it also scales a reported deviation."""
        derivative = [power * c for power, c in enumerate(self.coefficients)][1:] or [0.0]
        return np.asarray(polynomial.polyval(np.clip(raw_m, *self.interval_m), derivative))


@dataclass(frozen=True, eq=False)
class Device(Value):
    """What the map knows of one phone or robot."""

    id: str
    calibration: Calibration = Calibration()
    offset_sigma_m: float = 0.0  # how far the whole curve may still be off
    noise_scale: float = 1.0  # of its direct-path noise, against the site's error model
    height_m: float = math.nan  # the antenna height that it last reported
    trusted: bool = True  # false where its ranges contradict the other devices'
    # Of its odometry's noise, against the configured noise.
    translation_noise_scale: float = 1.0
    rotation_noise_scale: float = 1.0
