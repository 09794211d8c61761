"""How sure the solution is of each AP and each device."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.joint.estimate import AP_SIZE, DEVICE_SIZE, X, Y
from ftm_localization.learning.joint.objective import LEAST_DAMPING, Evaluation
from ftm_localization.model.arrays import Floats, Mask, Points

# Neighbouring places share part of their error too, which the weights do not count. Where errors
# within a place are fully alike, this many times the variance makes the ellipses hold.
INFLATION = 6.0
# An AP's own offset and its antenna's phase centre are never known better than this.
FLOOR_M = 0.1


@dataclass(frozen=True, eq=False)
class Uncertainty:
    ap_covariance: Floats  # (A, 3) xx, xy, yy
    device_offset_sigma_m: Floats  # (D,)

    @property
    def ap_sigma_m(self) -> Floats:
        return np.asarray(np.sqrt(self.ap_covariance[:, 0] + self.ap_covariance[:, 2]))

    @classmethod
    def of(cls, best: Evaluation, correlation: float, adrift: Mask) -> Uncertainty:
        """The APs that are `adrift` are described in the frame that fits them best as a whole."""
        free, estimate = best.objective.free, best.estimate
        # A range informs as far as it is likely to be on the direct path, not by its luck.
        mixture = best.objective.mixture
        expected = np.minimum(
            best.fit.derivatives()[1], (mixture.share / mixture.variance_m2).sum(axis=0)
        )
        information = best.equations(LEAST_DAMPING / 100, expected).information
        covariance: Floats = np.zeros((len(free), len(free)))
        covariance[np.ix_(free, free)] = np.linalg.inv(information)
        inflation = 1 + (INFLATION - 1) * correlation
        x, y = (np.arange(axis, estimate.aps.size, AP_SIZE) for axis in (X, Y))
        if adrift.any():
            ranges = best.objective.problem.ranges
            support = np.bincount(ranges.ap, best.objective.weight * expected, len(x))
            covariance = _without_rigid_motion(
                covariance, estimate.ap_places, np.where(adrift, support, 0.0)
            )
        blocks = np.column_stack([covariance[x, x], covariance[x, y], covariance[y, y]])
        offsets = np.diag(covariance)[estimate.aps.size :: DEVICE_SIZE]
        floor = FLOOR_M**2 * np.array([1, 0, 1])
        return cls(inflation * blocks + floor, np.sqrt(inflation * offsets.clip(0)))


def _without_rigid_motion(covariance: Floats, places: Points, weight: Floats) -> Floats:
    """Project out the shift and turn that best explain an error of the weighted APs."""
    x, y = (axis + AP_SIZE * np.arange(len(places)) for axis in (X, Y))
    moving = weight > 0
    arm = moving * (places - np.average(places, weights=weight))
    motions, weighted = np.zeros((2, len(covariance), 3))
    motions[x, 0] = motions[y, 1] = moving
    motions[x, 2], motions[y, 2] = -arm.imag, arm.real
    weighted[x], weighted[y] = weight[:, None] * motions[x], weight[:, None] * motions[y]
    held = np.eye(len(covariance)) - motions @ np.linalg.pinv(weighted.T @ motions) @ weighted.T
    return np.asarray(held @ covariance @ held.T)
