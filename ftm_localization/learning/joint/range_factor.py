"""What an estimate predicts for each range, and how the prediction moves with the unknowns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.joint import curve
from ftm_localization.learning.joint.estimate import (
    AP_SIZE,
    CURVE_SIZE,
    DEVICE_SIZE,
    KNOT_SIZE,
    OFFSET,
    Estimate,
    X,
    Y,
    Z,
)
from ftm_localization.learning.joint.problem import Problem
from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.error_model import GARBAGE_DENSITY_PER_M, Mixture

# Keeps the direction to an AP defined right under it.
SOFTENING_M2 = 0.01
# Newton's curvature vanishes between two modes of the mixture. It is kept above this share of the
# curvature of expectation-maximization, which never overshoots.
MIN_CURVATURE_SHARE = 0.4


class Prediction:
    def __init__(self, problem: Problem, estimate: Estimate) -> None:
        ranges = self._ranges = problem.ranges
        self.place = problem.places(estimate.track)
        self.from_ap = self.place - estimate.ap_places[ranges.ap]
        self._rise_m = estimate.aps[:, Z][ranges.ap] - ranges.height_m
        self.distance_m: Floats = np.sqrt(
            self.from_ap.real**2 + self.from_ap.imag**2 + self._rise_m**2 + SOFTENING_M2
        )
        path_m = self.distance_m + estimate.aps[:, OFFSET][ranges.ap]
        self._terms, self._slopes = curve.basis(path_m)
        self._curve = estimate.devices.T[:CURVE_SIZE].take(ranges.device, axis=1)
        bias_m = np.einsum("jn,jn->n", self._curve, self._terms)
        self.error_m: Floats = ranges.raw_m - path_m - bias_m

    @property
    def slope(self) -> Floats:
        """Raw metres per true metre."""
        return np.asarray(1.0 + np.einsum("jn,jn->n", self._curve, self._slopes))

    def jacobians(self) -> tuple[Floats, Floats]:
        """Derivatives of the predicted raw range by its knot, and by its `shared_columns`."""
        slope = self.slope
        per_m = slope / self.distance_m
        by_knot = np.empty((len(slope), KNOT_SIZE // 2), complex)
        by_knot[:, 0] = outward = self.from_ap * per_m
        by_knot[:, 1] = outward * self._ranges.step.conj()
        by_shared = np.empty((len(slope), AP_SIZE + CURVE_SIZE))
        by_shared[:, X], by_shared[:, Y] = -outward.real, -outward.imag
        by_shared[:, OFFSET], by_shared[:, Z] = slope, self._rise_m * per_m
        by_shared[:, AP_SIZE:] = self._terms.T
        return by_knot.view(float), by_shared


def shared_columns(problem: Problem) -> Ints:
    """For each range, the columns of its AP and of its device's curve."""
    ap = AP_SIZE * problem.ranges.ap
    device = AP_SIZE * problem.ap_count + DEVICE_SIZE * problem.ranges.device
    return np.hstack([ap[:, None] + np.arange(AP_SIZE), device[:, None] + np.arange(CURVE_SIZE)])


@dataclass(frozen=True, eq=False)
class Fit:
    """How errors fit a mixture."""

    mixture: Mixture
    error_m: Floats
    parts: Floats  # (K, N)
    density: Floats  # (N,)

    @classmethod
    def of(cls, mixture: Mixture, error_m: Floats) -> Fit:
        error_m = error_m.astype(mixture.share.dtype)
        parts = mixture.densities(error_m)
        return cls(mixture, error_m, parts, parts.sum(axis=-2) + GARBAGE_DENSITY_PER_M)

    @property
    def cost(self) -> Floats:
        return np.asarray(-np.log(self.density))

    def derivatives(self) -> tuple[Floats, Floats]:
        """The slope of each range's cost in its error, and a positive curvature."""
        scaled = (self.error_m - self.mixture.mean_m) / self.mixture.variance_m2
        weighted = self.parts * scaled
        slope = weighted.sum(axis=0) / self.density
        cautious = (self.parts / self.mixture.variance_m2).sum(axis=0) / self.density
        newton = cautious + slope**2 - np.einsum("kn,kn->n", weighted, scaled) / self.density
        return slope, np.maximum(newton, MIN_CURVATURE_SHARE * cautious) + 1e-9
