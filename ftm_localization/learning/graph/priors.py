"""What is believed about APs and devices before any range is seen."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ftm_localization.learning.graph.state import AP_SIZE, OFFSET, State, Z
from ftm_localization.model.arrays import Floats, Ints, Mask, Points

# Keeps the equations solvable where nothing else holds an AP.
ANYWHERE_M = 1000.0
# Most APs add a few decimetres to a range, and a rare one adds many metres.
AP_OFFSET_SIGMA_M = 0.4
AP_FREEDOM = np.array([3.0, 3.0])  # of its offset and its height
# A device's offset, the slope and bends of its curve, and its odometry's scale. Many devices are
# calibrated by their makers and some are far off, so the tails are heavy. Slope and bends go
# together: a curve that is wrong in one is likely wrong in the others.
CURVE_SIGMA = (1.0, 0.02, 0.01, 0.004)
# Wheels are true to scale, and a guessed stride is not. Where no survey gives the map its scale,
# the odometry has to.
ODOMETRY_SIGMA, SCALE_GIVING_SIGMA = 0.05, 0.01
DEVICE_GROUP = np.array([0, 1, 1, 1, 2])
DEVICE_FREEDOM = np.array([1.0, 2.0, 3.0])
GAUSSIAN = 1e9


def student(squared: Floats, freedom: Floats | float) -> tuple[Floats, Floats]:
    """Student's cost of squared, whitened residuals, and their weight against a Gaussian's."""
    ratio = squared / freedom
    return 0.5 * (freedom + 1) * np.log1p(ratio), (1 + 1 / freedom) / (1 + ratio)


@dataclass(frozen=True, eq=False)
class Priors:
    """Each array has an entry for each AP."""

    position: Points  # NaN where none is given
    position_sigma_m: Floats
    z_m: Floats
    z_sigma_m: Floats
    offset_sigma_m: float
    device_sigma: Floats  # (DEVICE_SIZE,)
    device_count: int

    @cached_property
    def given(self) -> Mask:
        return np.asarray(np.isfinite(self.position))

    def offset_costs(self, offset_m: Floats) -> Floats:
        """What each AP's offset adds to the cost."""
        return student((offset_m / self.offset_sigma_m) ** 2, AP_FREEDOM[0])[0]

    def device_costs(self, devices: Floats) -> Floats:
        """(D,) each device's part of the cost."""
        squared = (devices / self.device_sigma) ** 2 @ np.eye(len(DEVICE_FREEDOM))[DEVICE_GROUP]
        return np.asarray(student(squared, DEVICE_FREEDOM)[0].sum(axis=1))

    def without(self, aps: Mask) -> Priors:
        return dataclasses.replace(self, position=np.where(aps, np.nan, self.position))

    def terms(self, heard: Mask) -> PriorTerms:
        """An AP that is not heard is no part of a state, so it costs nothing wherever it is."""
        count, given, device_count = len(self.position), self.given, self.device_count
        mean, sigma = np.zeros((2, count, AP_SIZE))
        mean[given, :OFFSET], mean[:, Z] = self.position[given, None].view(float), self.z_m
        sigma[:, :OFFSET] = np.where(given, self.position_sigma_m, ANYWHERE_M)[:, None]
        sigma[:, OFFSET], sigma[:, Z] = self.offset_sigma_m, self.z_sigma_m
        sigma[~heard] = np.inf
        devices = len(DEVICE_FREEDOM) * np.arange(device_count)[:, None] + DEVICE_GROUP
        ap_freedom = np.tile([GAUSSIAN, GAUSSIAN, *AP_FREEDOM], count)
        return PriorTerms(
            np.append(mean, np.zeros(devices.size)),
            np.append(sigma, np.tile(self.device_sigma, device_count)) ** -2.0,
            np.append(np.arange(mean.size), mean.size + devices),
            np.append(ap_freedom, np.tile(DEVICE_FREEDOM, device_count)),
        )


class PriorTerms(NamedTuple):
    """Over `State.shared`. The unknowns of one group share one Student's distribution."""

    mean: Floats
    precision: Floats
    group: Ints
    freedom: Floats  # of each group

    def at(self, state: State) -> tuple[float, Floats, Floats]:
        """The cost, its curvature, and minus its slope."""
        error = self.mean - state.shared
        costs, trust = student(np.bincount(self.group, self.precision * error**2), self.freedom)
        curvature = self.precision * trust[self.group]
        return float(costs.sum()), curvature, curvature * error
