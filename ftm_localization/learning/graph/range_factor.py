"""What a state predicts for each range, and how the prediction moves with the unknowns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.graph import curve
from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.sparsity import Factors
from ftm_localization.learning.graph.state import (
    AP_SIZE,
    CURVE_SIZE,
    DEVICE_SIZE,
    NODE_SIZE,
    OFFSET,
    State,
    Z,
)
from ftm_localization.model.arrays import Floats
from ftm_localization.model.error_model import GARBAGE_DENSITY_PER_M, Mixture

# Keeps the direction to an AP defined right under it.
SOFTENING_M2 = 0.01
# Newton's curvature vanishes between two modes of the mixture. It is kept above this share of the
# curvature of expectation-maximization, which never overshoots.
MIN_CURVATURE_SHARE = 0.4


class Prediction:
    def __init__(self, graph: FactorGraph, state: State) -> None:
        ranges = self._ranges = graph.ranges
        self.antenna = graph.antenna(state.track)
        self.from_ap = self.antenna - state.ap_positions[ranges.ap]
        self._rise_m = state.aps[:, Z][ranges.ap] - ranges.height_m
        softening_m2 = SOFTENING_M2 * graph.scale**2
        self.distance_m: Floats = np.sqrt(
            self.from_ap.real**2 + self.from_ap.imag**2 + self._rise_m**2 + softening_m2
        )
        path_m = self.distance_m + state.aps[:, OFFSET][ranges.ap]
        self._terms, self._slopes = curve.basis(path_m)
        self._curve = state.devices.T[:CURVE_SIZE].take(ranges.device, axis=1)
        bias_m = np.einsum("jn,jn->n", self._curve, self._terms)
        self.error_m: Floats = ranges.raw_m - path_m - bias_m

    @property
    def slope(self) -> Floats:
        """Raw metres per true metre."""
        return np.asarray(1.0 + np.einsum("jn,jn->n", self._curve, self._slopes))

    def rows(self, root: Floats, residual: Floats) -> Floats:
        """Of `range_factors`: the derivatives of the predicted raw ranges, whitened by `root`."""
        rows = np.empty((NODE_SIZE + AP_SIZE + CURVE_SIZE + 1, len(root)))
        by_ap, slope = rows[NODE_SIZE:], root * self.slope
        per_m = slope / self.distance_m
        outward = self.from_ap * per_m
        by_velocity = outward * self._ranges.step.conj()
        rows[0], rows[1] = outward.real, outward.imag
        rows[2], rows[3] = by_velocity.real, by_velocity.imag
        by_ap[:OFFSET], by_ap[OFFSET], by_ap[Z] = -rows[:2], slope, self._rise_m * per_m
        by_ap[AP_SIZE:-1], rows[-1] = root * self._terms, residual
        return rows


def range_factors(graph: FactorGraph) -> Factors:
    """Each range touches its AP and its device's curve."""
    ap = AP_SIZE * graph.ranges.ap + np.arange(AP_SIZE)[:, None]
    device = DEVICE_SIZE * graph.ranges.device + np.arange(CURVE_SIZE)[:, None]
    return Factors(graph.ranges.node, np.concatenate([ap, AP_SIZE * graph.ap_count + device]))


@dataclass(frozen=True, eq=False)
class MixtureFit:
    """How errors fit a mixture."""

    mixture: Mixture
    error_m: Floats
    parts: Floats  # (K, N)
    density: Floats  # (N,)

    @classmethod
    def of(cls, mixture: Mixture, error_m: Floats) -> MixtureFit:
        error_m = error_m.astype(mixture.share.dtype)
        parts = mixture.densities(error_m)
        return cls(mixture, error_m, parts, parts.sum(axis=-2) + GARBAGE_DENSITY_PER_M)

    @property
    def cost(self) -> Floats:
        return np.asarray(-np.log(self.density))

    def derivatives(self) -> tuple[Floats, Floats]:
        """The slope of each range's cost in its error, and a positive curvature."""
        scaled = (self.error_m - self.mixture.mean_m) * self.mixture.precision
        weighted = self.parts * scaled
        slope = weighted.sum(axis=0) / self.density
        cautious = np.einsum("kn,kn->n", self.parts, self.mixture.precision) / self.density
        newton = cautious + slope**2 - np.einsum("kn,kn->n", weighted, scaled) / self.density
        return slope, np.maximum(newton, MIN_CURVATURE_SHARE * cautious) + 1e-9
