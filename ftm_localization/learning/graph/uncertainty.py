"""How sure the solution is of each AP, each device and the tracks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.graph.noise import Noise
from ftm_localization.learning.graph.normal_equations import NormalEquations
from ftm_localization.learning.graph.objective import MIN_DAMPING, Evaluation
from ftm_localization.learning.graph.state import AP_SIZE, DEVICE_SIZE, NODE_SIZE, OFFSET, X, Y
from ftm_localization.model.arrays import Floats, Mask, Points

# An AP's own offset and its antenna's phase centre are never known better than this.
FLOOR_M = 0.1
# Of the error that a place's ranges share, this much is common to all of an AP's places.
COMMON_SHARE = 0.6
# The track's deviation is taken from so many random draws, which gives it to about a seventh.
TRACK_DRAWS = 16
# The offsets' deviation leans on the assumed one as on this many APs, and no offset counts as more
# than so many times that.
LEAN_APS, ODD_OFFSET = 2.0, 2.0


@dataclass(frozen=True, eq=False)
class Uncertainty:
    ap_covariance: Floats  # (A, 3) xx, xy, yy
    device_offset_sigma_m: Floats  # (D,)
    track_sigma_m: Floats  # (K,) along one axis

    @classmethod
    def of(cls, best: Evaluation, noise: Noise, gauge_free: Mask) -> Uncertainty:
        """The `gauge_free` APs are described in the frame that fits them best as a whole."""
        free, state = best.objective.free, best.state
        # A range informs as far as it is likely to be on the direct path, not by its luck.
        mixture = best.objective.mixture
        expected = np.minimum(
            best.fit.derivatives()[1], (mixture.share / mixture.variance_m2).sum(axis=0)
        )
        equations = best.equations(MIN_DAMPING / 100, expected)
        covariance: Floats = np.zeros((len(free), len(free)))
        covariance[np.ix_(free, free)] = np.linalg.inv(equations.information)
        x, y = (np.arange(axis, state.aps.size, AP_SIZE) for axis in (X, Y))
        if gauge_free.any():
            ranges = best.objective.graph.ranges
            support = np.bincount(ranges.ap, best.objective.weight * expected, len(x))
            covariance = _without_rigid_motion(
                covariance, state.ap_positions, np.where(gauge_free, support, 0.0)
            )
        blocks = np.column_stack([covariance[x, x], covariance[x, y], covariance[y, y]])
        offsets = np.diag(covariance)[state.aps.size :: DEVICE_SIZE]
        shared_m = noise.correlation.mean() * np.sqrt(np.median(mixture.variance_m2[0]))
        floor_m = np.hypot(FLOOR_M * best.objective.graph.scale, COMMON_SHARE * shared_m)
        floor = floor_m**2 * np.array([1, 0, 1])
        track_sigma_m = _track_sigma_m(equations, covariance, len(state.track))
        return cls(blocks + floor, np.sqrt(offsets.clip(0)), track_sigma_m)


def offset_spread_m(best: Evaluation, assumed_m: float) -> float:
    """How much the APs' offsets differ, by MacKay's update of their prior's deviation."""
    free, sigma_m = best.objective.free, best.objective.priors.offset_sigma_m
    columns = np.arange(OFFSET, best.state.aps.size, AP_SIZE)
    heard = free[columns]
    covariance = np.linalg.inv(best.equations(MIN_DAMPING).information)
    variance_m2 = np.diag(covariance)[np.cumsum(free)[columns[heard]] - 1]
    determined = (1 - variance_m2 / sigma_m**2).clip(0).sum()
    squared_m2 = (best.state.aps[heard, OFFSET] ** 2).clip(max=(ODD_OFFSET * assumed_m) ** 2)
    return float(np.sqrt((squared_m2.sum() + LEAN_APS * assumed_m**2) / (determined + LEAN_APS)))


def _track_sigma_m(equations: NormalEquations, covariance: Floats, node_count: int) -> Floats:
    variances, axes = np.linalg.eigh(covariance)
    rng, variance_m2 = np.random.default_rng(0), np.zeros(node_count)
    for _ in range(TRACK_DRAWS):
        shared = axes @ (np.sqrt(variances.clip(0)) * rng.standard_normal(len(variances)))
        error = equations.track_error(shared, rng.standard_normal(NODE_SIZE * node_count))
        variance_m2 += (error.reshape(-1, NODE_SIZE)[:, :2] ** 2).mean(axis=1) / TRACK_DRAWS
    return np.sqrt(variance_m2)


def _without_rigid_motion(covariance: Floats, positions: Points, weight: Floats) -> Floats:
    """Project out the shift and turn that best explain an error of the weighted APs."""
    x, y = (axis + AP_SIZE * np.arange(len(positions)) for axis in (X, Y))
    moving = weight > 0
    arm = moving * (positions - np.average(positions, weights=weight))
    motions, weighted = np.zeros((2, len(covariance), 3))
    motions[x, 0] = motions[y, 1] = moving
    motions[x, 2], motions[y, 2] = -arm.imag, arm.real
    weighted[x], weighted[y] = weight[:, None] * motions[x], weight[:, None] * motions[y]
    held = np.eye(len(covariance)) - motions @ np.linalg.pinv(weighted.T @ motions) @ weighted.T
    return np.asarray(held @ covariance @ held.T)
