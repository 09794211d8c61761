"""The noise as the solver sees it, learned from the residuals."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.graph import places
from ftm_localization.learning.graph.error_fit import MAX_NOISE_SCALE, MIN_SIGMA_M, ErrorFit, hats
from ftm_localization.learning.graph.factor_graph import FactorGraph, Ranges
from ftm_localization.learning.graph.range_factor import Prediction
from ftm_localization.learning.graph.series import weighted_quantile
from ftm_localization.learning.graph.state import State
from ftm_localization.model.arrays import Floats
from ftm_localization.model.error_model import ErrorModel, Mixture
from ftm_localization.model.motion import OdometrySettings
from ftm_localization.model.scatter import (
    BY_ROUGHNESS,
    MIN_SMOOTH_M,
    SMOOTH_SHARE,
    UNKNOWN_ROUGHNESS,
)

# The shares under which any delay up to some 30 m is as likely as any other.
ANY_DELAY = np.array([0.018, 0.016, 0.045, 0.105, 0.17, 0.646])[:, None]
TYPICAL_SMOOTH_M = 0.4
# Roughness is taken to be somewhat more at a long range: this power of its share of the reach.
RANGE_POWER, RANGE_SOFTENING = 0.45, 1 / 3
# Doubt sets in beyond this roughness, and beyond the reach: this far in an office, where the
# nearest AP is typically within the second distance, and further where APs are sparser.
DOUBTFUL_ROUGHNESS, OFFICE_REACH_M, OFFICE_NEAREST_M = 1.5, 15.0, 7.0
# How much doubt there is at those limits, where the errors within a place are fully alike.
DOUBT_AT_LIMIT = 0.5
# At this doubt a range counts half, even as an upper bound.
HALVING_DOUBT = 10.0
# A track takes up much of the error that a place's ranges share, so residuals are narrower than
# errors. Under noise as narrow as they are, a fit would chase chance agreements. So the noise is
# widened by its correlation, and on coarse nodes as if by this one. A small site has few walls to
# make such errors, so the widening shrinks with the site's scale.
COARSE_CORRELATION = 1.2
FIT_STEPS = 3
BANDS_M = ErrorModel().distance_m
# BSSIDs this close together are one physical AP.
TWIN_M = 1.0
# Neighbouring places share part of their error too. Where the errors within a place are fully
# alike, this many places tell as much as one independent range.
ALIKE_PLACES = 6.0
# The columns of `Noise.motion_scale`.
TRANSLATION, ROTATION, REFERENCE = range(3)
# Until it is learned, odometry is taken to be halfway from wheels to a walker's steps.
ASSUMED_MOTION_SCALE = (3.0, 3.0, 1.0)


@dataclass(frozen=True, eq=False)
class Noise:
    """In raw metres, which differ from true ones by the slope of a device's curve."""

    errors: ErrorModel
    correlation: Floats  # at each of BANDS_M, between errors to one AP from one place
    reach_m: float  # ranges longer than this are seldom on the direct path
    device_scale: Floats  # (D,) of the direct-path noise
    smooth_m: Floats  # (D,) the scatter of the device's smooth ranges
    odometry: OdometrySettings
    motion_scale: Floats  # (D, 3) factors on the deviations of odometry and reference poses
    widening: float
    offset_scale: float = 1.0  # a factor on the deviation of the APs' offsets

    @classmethod
    def assumed(cls, graph: FactorGraph, state: State, odometry: OdometrySettings) -> Noise:
        smooth_m = _smooth_scatter(graph, graph.ranges.count)
        return cls(
            _office_errors(graph.scale),
            np.full(len(BANDS_M), places.ASSUMED_CORRELATION),
            _reach_m(graph, state, graph.ranges.count),
            _scale_of(smooth_m, graph.scale),
            smooth_m,
            odometry,
            np.tile(ASSUMED_MOTION_SCALE, (graph.device_count, 1)),
            _widening(places.ASSUMED_CORRELATION, graph.scale),
        )

    @property
    def temperature(self) -> float:
        """Every range's cost is divided by this, for the errors that places have in common."""
        return float(1 + (ALIKE_PLACES - 1) * self.correlation.mean())

    def impartial(self, scale: float) -> Noise:
        """With the office's errors. Those learned under one layout would favour it over others."""
        device_scale = _scale_of(self.smooth_m, scale)
        return dataclasses.replace(
            self,
            errors=_office_errors(scale),
            device_scale=device_scale,
            widening=_widening(COARSE_CORRELATION, scale),
        )

    def extended(self, assumed: Noise) -> Noise:
        """With the devices that have come since."""
        count = len(self.smooth_m)
        return dataclasses.replace(
            self,
            device_scale=np.append(self.device_scale, assumed.device_scale[count:]),
            smooth_m=np.append(self.smooth_m, assumed.smooth_m[count:]),
            motion_scale=np.vstack([self.motion_scale, assumed.motion_scale[count:]]),
        )

    def mixture(self, ranges: Ranges, state: State) -> Mixture:
        """The doubtful part of a range only says that the distance is no longer than it."""
        roughness = self._roughness(ranges, state)
        scale = self.widening * self.device_scale[ranges.device]
        mixture = self.errors.mixture(roughness, ranges.std_m, scale)
        trust = 1 / (1 + self._doubt(ranges, state))
        share = ANY_DELAY * (mixture.share / ANY_DELAY) ** trust
        variance_m2 = mixture.variance_m2 + ranges.step_variance_m2
        parts = (share / share.sum(axis=0), mixture.mean_m, variance_m2)
        # Single precision is plenty for a density, and twice as fast.
        return Mixture(*(part.astype(np.float32) for part in parts))

    def weights(self, graph: FactorGraph, state: State, prediction: Prediction) -> Floats:
        """How much of each range is new evidence, before the temperature."""
        ranges = graph.ranges
        place = places.place_numbers(ranges.ap, prediction.from_ap, graph.scale)
        correlation = np.interp(prediction.distance_m, BANDS_M, self.correlation)
        at = state.ap_positions
        twins = (abs(at[:, None] - at[graph.heard]) < TWIN_M * graph.scale).sum(axis=1)
        count = places.effective_count(place, ranges.count, correlation) / twins[ranges.ap]
        return np.asarray(count / (1 + self._doubt(ranges, state) / HALVING_DOUBT))

    def _doubt(self, ranges: Ranges, state: State) -> Floats:
        """Behind a wall, long and rough ranges are all delayed alike, far beyond one place."""
        length = (_length_m(ranges, state) / self.reach_m) ** 4
        roughness = (self._roughness(ranges, state) / DOUBTFUL_ROUGHNESS) ** 4
        walls = self.correlation[np.array(BANDS_M) > 10.0].mean() - places.MIN_CORRELATION
        return np.asarray(DOUBT_AT_LIMIT * walls * (length + roughness))

    def refitted(self, graph: FactorGraph, state: State, prediction: Prediction) -> Noise:
        ranges, weight = graph.ranges, self.weights(graph, state, prediction)
        roughness = self._roughness(ranges, state)
        fit = ErrorFit(
            BY_ROUGHNESS, roughness, prediction.error_m, weight, ranges.std_m, ranges.device
        )
        errors, scale = fit.improved(
            self.errors, self.device_scale, FIT_STEPS, MIN_SIGMA_M * graph.scale
        )
        correlation = places.correlation_within(
            places.place_numbers(ranges.ap, prediction.from_ap, graph.scale),
            np.arcsinh(prediction.error_m / (np.mean(errors.sigma_m) * scale[ranges.device])),
            hats(prediction.distance_m, BANDS_M),
            int(graph.heard.sum()),
        )
        return dataclasses.replace(
            self,
            errors=errors,
            correlation=correlation,
            widening=_widening(float(correlation.mean()), graph.scale),
            reach_m=_reach_m(graph, state, weight),
            device_scale=scale,
            smooth_m=_smooth_scatter(graph, weight),
        )

    def _roughness(self, ranges: Ranges, state: State) -> Floats:
        ratio = ranges.scatter_m / self.smooth_m[ranges.device]
        growth = (_length_m(ranges, state) / self.reach_m + RANGE_SOFTENING) / (1 + RANGE_SOFTENING)
        return np.asarray(np.where(np.isnan(ratio), UNKNOWN_ROUGHNESS, ratio) * growth**RANGE_POWER)


def _widening(correlation: float, scale: float) -> float:
    return 1 + correlation * scale


def _office_errors(scale: float) -> ErrorModel:
    sigma_m, delay_m = (
        tuple(scale * each for each in row) for row in (BY_ROUGHNESS.sigma_m, BY_ROUGHNESS.delay_m)
    )
    return dataclasses.replace(BY_ROUGHNESS, sigma_m=sigma_m, delay_m=delay_m)


def _scale_of(smooth_m: Floats, scale: float) -> Floats:
    return np.asarray(np.clip(smooth_m / (TYPICAL_SMOOTH_M * scale), 1.0, MAX_NOISE_SCALE))


def _length_m(ranges: Ranges, state: State) -> Floats:
    return np.asarray(np.maximum(ranges.raw_m - state.devices[:, 0][ranges.device], 0.0))


def _reach_m(graph: FactorGraph, state: State, weight: Floats) -> float:
    """APs are hung about as far apart as the walls let them reach."""
    ranges = graph.ranges
    firsts = np.flatnonzero(np.diff(ranges.node, prepend=-1))
    nearest_m = np.minimum.reduceat(_length_m(ranges, state), firsts)
    typical_m = weighted_quantile(nearest_m, np.add.reduceat(weight, firsts), 0.5)
    return OFFICE_REACH_M * max(graph.scale, typical_m / OFFICE_NEAREST_M)


def _smooth_scatter(graph: FactorGraph, weight: Floats) -> Floats:
    smooth_m, ranges = np.full(graph.device_count, TYPICAL_SMOOTH_M * graph.scale), graph.ranges
    known = np.isfinite(ranges.scatter_m)
    for device in np.unique(ranges.device[known]):
        own = known & (ranges.device == device)
        smooth_m[device] = weighted_quantile(ranges.scatter_m[own], weight[own], SMOOTH_SHARE)
    return np.asarray(np.maximum(smooth_m, MIN_SMOOTH_M * graph.scale))
