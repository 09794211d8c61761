"""What is believed about APs and devices before any range is seen."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.graph.state import OFFSET, State, Z
from ftm_localization.model.arrays import Floats, Mask, Points

# Keeps the equations solvable where nothing else holds an AP.
ANYWHERE_M = 1000.0
# Most APs add next to nothing to a range, and a rare one adds many metres.
AP_OFFSET_SIGMA_M = 0.1
AP_FREEDOM = np.array([1.5, 3.0])  # of its offset and its height
# A device's offset, the slope and bends of its curve, and its odometry's scale. Many devices are
# calibrated by their makers and some are far off, so the tails are heavy. Slope and bends go
# together: a curve that is wrong in one is likely wrong in the others.
DEVICE_SIGMA = np.array([1.0, 0.02, 0.01, 0.004, 0.01])
DEVICE_GROUP = np.array([0, 1, 1, 1, 2])
DEVICE_FREEDOM = np.array([1.0, 2.0, 3.0])
_GROUPS = np.eye(len(DEVICE_FREEDOM))[DEVICE_GROUP]
GAUSSIAN = 1e6


def student(squared: Floats, freedom: Floats | float) -> tuple[Floats, Floats]:
    """Student's cost of squared, whitened residuals, and their weight against a Gaussian's."""
    ratio = squared / freedom
    return 0.5 * (freedom + 1) * np.log1p(ratio), (1 + 1 / freedom) / (1 + ratio)


def offset_costs(offset_m: Floats) -> Floats:
    """What each AP's offset adds to the priors' cost."""
    return student((offset_m / AP_OFFSET_SIGMA_M) ** 2, AP_FREEDOM[0])[0]


def device_costs(devices: Floats) -> Floats:
    """(D,) each device's part of the priors' cost."""
    return np.asarray(student(_squared_groups(devices), DEVICE_FREEDOM)[0].sum(axis=1))


def _squared_groups(devices: Floats) -> Floats:
    return np.asarray((devices / DEVICE_SIGMA) ** 2 @ _GROUPS)


@dataclass(frozen=True, eq=False)
class Priors:
    """Each array has an entry for each AP."""

    position: Points  # NaN where none is given
    position_sigma_m: Floats
    z_m: Floats
    z_sigma_m: Floats

    @property
    def given(self) -> Mask:
        return np.asarray(np.isfinite(self.position))

    def without(self, aps: Mask) -> Priors:
        return dataclasses.replace(self, position=np.where(aps, np.nan, self.position))

    def at(self, state: State) -> tuple[float, Floats, Floats]:
        """The cost, then over `State.shared` its curvature and minus its slope."""
        given = self.given
        error, precision = state.aps.copy(), np.empty_like(state.aps)
        error[given, :OFFSET] -= self.position[given, None].view(float)
        error[:, Z] -= self.z_m
        precision[:, :OFFSET] = np.where(given, self.position_sigma_m, ANYWHERE_M)[:, None] ** -2.0
        precision[:, OFFSET], precision[:, Z] = AP_OFFSET_SIGMA_M**-2, self.z_sigma_m**-2.0
        squared = precision * error**2
        ap_cost, ap_trust = student(squared[:, OFFSET:], AP_FREEDOM)
        precision[:, OFFSET:] *= ap_trust
        device_cost, device_trust = student(_squared_groups(state.devices), DEVICE_FREEDOM)
        cost = 0.5 * squared[:, :OFFSET].sum() + ap_cost.sum() + device_cost.sum()
        curvature = np.append(precision, device_trust[:, DEVICE_GROUP] / DEVICE_SIGMA**2)
        return float(cost), curvature, -curvature * np.append(error, state.devices)
