"""The curve from a device's raw ranges to true ones."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial

from ftm_localization.model.arrays import Floats

# Where a device gives no height: a phone in the hand.
DEFAULT_HEIGHT_M = 1.2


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


@dataclass(frozen=True)
class Device:
    """What the map knows of one phone or robot."""

    id: str
    calibration: Calibration = Calibration()
    offset_sigma_m: float = 0.0  # how far the whole curve may still be off
    noise_scale: float = 1.0  # of its direct-path noise, against the site's error model
    height_m: float = math.nan  # the antenna height that it last reported
    trusted: bool = True  # false where its ranges contradict the other devices'
