"""Fitting an error model to residuals, by expectation-maximization."""

from __future__ import annotations

import dataclasses

import numpy as np

from ftm_localization.learning.graph.range_factor import MixtureFit
from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.error_model import ErrorModel

# Each knot leans on the site-wide shape by this share of its own data, plus this many ranges.
LEAN_SHARE, LEAN_COUNT = 1.5, 10.0
MIN_SIGMA_M, MAX_SIGMA_M = 0.2, 4.0
MIN_NOISE_SCALE, MAX_NOISE_SCALE = 0.4, 3.0
# Components from this one on are too long to be mistaken for a device's offset.
FIRST_LONG_COMPONENT = 2


def hats(values: Floats, knots: tuple[float, ...]) -> Floats:
    """(knots, N) the weights of linear interpolation."""
    return np.array([np.interp(values, knots, row) for row in np.eye(len(knots))])


class ErrorFit:
    """Weighted residuals, each with its place along the model's knots, its deviation and device."""

    def __init__(
        self,
        shape: ErrorModel,
        along: Floats,
        error_m: Floats,
        weight: Floats,
        std_m: Floats,
        device: Ints,
    ) -> None:
        self._office = np.array(shape.shares)
        self._along, self._hats = along, hats(along, shape.distance_m)
        self._error_m, self._weight, self._std_m, self._device = error_m, weight, std_m, device

    def improved(
        self, model: ErrorModel, scale: Floats, steps: int, min_sigma_m: float = MIN_SIGMA_M
    ) -> tuple[ErrorModel, Floats]:
        """A better model, and a better noise scale for each device."""
        reported_m = self._std_m[np.isfinite(self._std_m)]
        if len(reported_m):
            model = dataclasses.replace(model, typical_deviation_m=float(np.median(reported_m)))
        for _ in range(steps):
            model, scale = self._step(model, scale, min_sigma_m)
        return model, scale

    def _step(
        self, model: ErrorModel, scale: Floats, min_sigma_m: float
    ) -> tuple[ErrorModel, Floats]:
        fit = MixtureFit.of(
            model.mixture(self._along, self._std_m, scale[self._device]), self._error_m
        )
        components = fit.parts * (self._weight / fit.density)
        direct = components[0]
        # Squared direct errors over their variance: 1 on average where the model is right.
        squared = direct * self._error_m**2 / fit.mixture.variance_m2[0]
        overall = (squared.sum() + LEAN_COUNT) / (direct.sum() + LEAN_COUNT)
        sigma_m = self._sigma_m(np.array(model.sigma_m), direct, squared, overall)
        model = dataclasses.replace(
            model,
            shares=tuple(map(tuple, self._shares(components).tolist())),
            sigma_m=tuple(sigma_m.clip(min_sigma_m, MAX_SIGMA_M).tolist()),
            deviation_power=self._deviation_power(model, direct, squared / overall),
        )
        spread = scale**2 * np.bincount(self._device, squared / overall, len(scale))
        count = np.bincount(self._device, direct, len(scale))
        scale = np.sqrt((spread + LEAN_COUNT) / (count + LEAN_COUNT))
        return model, scale.clip(MIN_NOISE_SCALE, MAX_NOISE_SCALE)

    def _shares(self, components: Floats) -> Floats:
        """The counts lean on an office's, at the odds of delay that the long ones here imply."""
        counts = self._hats @ components.T
        totals = counts.sum(axis=1, keepdims=True)
        delayed = np.arange(counts.shape[1]) > 0
        shapes = np.geomspace(1e-3, 3.0, 60)[:, None, None] ** delayed * self._office
        shapes /= shapes.sum(axis=2, keepdims=True)
        seen = counts[:, FIRST_LONG_COMPONENT:].sum() + self._office[:, FIRST_LONG_COMPONENT:].sum()
        implied = shapes[:, :, FIRST_LONG_COMPONENT:].sum(axis=2) @ (totals[:, 0] + 1)
        lean = LEAN_SHARE * totals + LEAN_COUNT
        return np.asarray(
            (counts + lean * shapes[np.argmin(abs(implied - seen))]) / (totals + lean)
        )

    def _sigma_m(self, sigma_m: Floats, direct: Floats, squared: Floats, overall: float) -> Floats:
        count = self._hats @ direct
        typical_m2 = overall * np.average(sigma_m**2, weights=count + 1)
        lean = LEAN_SHARE * count + LEAN_COUNT
        variance_m2 = (sigma_m**2 * (self._hats @ squared) + lean * typical_m2) / (count + lean)
        return np.asarray(np.sqrt(variance_m2))

    def _deviation_power(self, model: ErrorModel, direct: Floats, squared: Floats) -> float:
        """One Newton step on the likelihood of the direct-path errors."""
        log_ratio = np.log(model.deviation_ratio(self._std_m))
        log_ratio -= direct @ log_ratio / (direct.sum() + 1e-9)
        step = (squared - direct) @ log_ratio / (2 * direct @ log_ratio**2 + 1.0)
        return float(np.clip(model.deviation_power + step, 0.0, 1.0))
