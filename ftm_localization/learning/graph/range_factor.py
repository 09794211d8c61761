"""What a state predicts for each range, and how the prediction moves with the unknowns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.graph import curve
from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.state import (
    AP_SIZE,
    CURVE_SIZE,
    DEVICE_SIZE,
    NODE_SIZE,
    OFFSET,
    State,
    X,
    Y,
    Z,
)
from ftm_localization.model.arrays import Floats, Ints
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

    def jacobians(self) -> tuple[Floats, Floats]:
        """Derivatives of the predicted raw range by its node, and by its `shared_columns`."""
        slope = self.slope
        per_m = slope / self.distance_m
        by_node = np.empty((len(slope), NODE_SIZE // 2), complex)
        by_node[:, 0] = outward = self.from_ap * per_m
        by_node[:, 1] = outward * self._ranges.step.conj()
        by_shared = np.empty((len(slope), AP_SIZE + CURVE_SIZE))
        by_shared[:, X], by_shared[:, Y] = -outward.real, -outward.imag
        by_shared[:, OFFSET], by_shared[:, Z] = slope, self._rise_m * per_m
        by_shared[:, AP_SIZE:] = self._terms.T
        return by_node.view(float), by_shared


def shared_columns(graph: FactorGraph) -> Ints:
    """For each range, the columns of its AP and of its device's curve."""
    ap = AP_SIZE * graph.ranges.ap
    device = AP_SIZE * graph.ap_count + DEVICE_SIZE * graph.ranges.device
    return np.hstack([ap[:, None] + np.arange(AP_SIZE), device[:, None] + np.arange(CURVE_SIZE)])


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
        scaled = (self.error_m - self.mixture.mean_m) / self.mixture.variance_m2
        weighted = self.parts * scaled
        slope = weighted.sum(axis=0) / self.density
        cautious = (self.parts / self.mixture.variance_m2).sum(axis=0) / self.density
        newton = cautious + slope**2 - np.einsum("kn,kn->n", weighted, scaled) / self.density
        return slope, np.maximum(newton, MIN_CURVATURE_SHARE * cautious) + 1e-9
