"""The noise as the solver sees it, learned from the residuals."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.joint import places
from ftm_localization.learning.joint.error_fit import ErrorFit, hats
from ftm_localization.learning.joint.estimate import Estimate
from ftm_localization.learning.joint.problem import Problem, Ranges
from ftm_localization.learning.joint.range_factor import Prediction
from ftm_localization.learning.joint.series import weighted_quantile
from ftm_localization.model.arrays import Floats
from ftm_localization.model.error_model import ErrorModel, Mixture
from ftm_localization.model.scatter import SMOOTH_SHARE

# The solver's error model runs along roughness where the map's runs along distance. Roughness is a
# range's scatter over that of its device's smooth ranges, and somewhat more at a long range.
BY_ROUGHNESS = ErrorModel(
    distance_m=(0.8, 1.4, 1.9, 2.6, 4.0, 6.0),
    sigma_m=(0.35,) * 6,
    delay_m=(0.0, 1.0, 2.5, 6.0, 14.0, 28.0),
    shares=(
        (0.88, 0.105, 0.011, 0.003, 0.0007, 0.0003),
        (0.52, 0.27, 0.15, 0.055, 0.004, 0.001),
        (0.23, 0.24, 0.3, 0.21, 0.018, 0.002),
        (0.06, 0.11, 0.28, 0.42, 0.12, 0.01),
        (0.012, 0.033, 0.125, 0.41, 0.36, 0.06),
        (0.003, 0.007, 0.04, 0.23, 0.57, 0.15),
    ),
)
# The shares under which any delay up to some 30 m is as likely as any other.
ANY_DELAY = np.array([0.018, 0.016, 0.045, 0.105, 0.17, 0.646])[:, None]
TYPICAL_SMOOTH_M, LEAST_SMOOTH_M = 0.4, 0.35
UNKNOWN_ROUGHNESS = 2.2
RANGE_POWER, RANGE_SOFTENING_M = 0.3, 5.0
# Doubt sets in beyond this roughness, and beyond the reach: this far in an office, where the
# nearest AP is typically within the second distance, and further where APs are sparser.
DOUBTFUL_ROUGHNESS, OFFICE_REACH_M, OFFICE_NEAREST_M = 1.5, 15.0, 7.0
# At this doubt a range counts half, even as an upper bound.
HALVING_DOUBT = 10.0
FIT_STEPS = 3
BANDS_M = ErrorModel().distance_m
# BSSIDs this close together are one physical AP.
TWIN_M = 1.0


@dataclass(frozen=True, eq=False)
class Noise:
    """In raw metres, which differ from true ones by the slope of a device's curve."""

    errors: ErrorModel
    correlation: Floats  # at each of BANDS_M, between errors to one AP from one place
    reach_m: float  # ranges longer than this are seldom on the direct path
    device_scale: Floats  # (D,) of the direct-path noise
    smooth_m: Floats  # (D,) the scatter of the device's smooth ranges
    drift_rad_s: Floats  # (D,) of the odometry's heading

    @classmethod
    def assumed(cls, problem: Problem, estimate: Estimate) -> Noise:
        count = problem.device_count
        smooth_m = _smooth_scatter(problem, problem.ranges.count)
        scale = _scale_of(smooth_m)
        correlation = np.full(len(BANDS_M), places.ASSUMED_CORRELATION)
        return cls(
            BY_ROUGHNESS,
            correlation,
            _reach_m(problem.ranges, estimate, problem.ranges.count),
            scale,
            smooth_m,
            np.zeros(count),
        )

    def impartial(self) -> Noise:
        """With the office's errors. Those learned under one layout would favour it over others."""
        return dataclasses.replace(self, errors=BY_ROUGHNESS, device_scale=_scale_of(self.smooth_m))

    def drifting(self, problem: Problem, estimate: Estimate) -> Noise:
        return dataclasses.replace(self, drift_rad_s=_drift_rad_s(problem, estimate))

    def mixture(self, ranges: Ranges, estimate: Estimate, widening: float = 1.0) -> Mixture:
        """The doubtful part of a range only says that the distance is no longer than it."""
        roughness = self._roughness(ranges, estimate)
        mixture = self.errors.mixture(
            roughness, ranges.std_m, widening * self.device_scale[ranges.device]
        )
        trust = 1 / (1 + self._doubt(ranges, estimate))
        share = ANY_DELAY * (mixture.share / ANY_DELAY) ** trust
        parts = (share / share.sum(axis=0), mixture.mean_m, mixture.variance_m2)
        # Single precision is plenty for a density, and twice as fast.
        return Mixture(*(part.astype(np.float32) for part in parts))

    def weights(self, ranges: Ranges, estimate: Estimate, prediction: Prediction) -> Floats:
        """How much of each range is new evidence."""
        place = places.place_numbers(ranges.ap, prediction.from_ap)
        correlation = np.interp(prediction.distance_m, BANDS_M, self.correlation)
        at = estimate.ap_places
        heard = np.bincount(ranges.ap, minlength=len(at)) > 0
        twins = (abs(at[:, None] - at[heard]) < TWIN_M).sum(axis=1)
        worth = places.worth(place, ranges.count, correlation) / twins[ranges.ap]
        return np.asarray(worth / (1 + self._doubt(ranges, estimate) / HALVING_DOUBT))

    def _doubt(self, ranges: Ranges, estimate: Estimate) -> Floats:
        """Behind a wall, long and rough ranges are all delayed alike, far beyond one place."""
        length = (_length_m(ranges, estimate) / self.reach_m) ** 4
        roughness = (self._roughness(ranges, estimate) / DOUBTFUL_ROUGHNESS) ** 4
        walls = self.correlation[np.array(BANDS_M) > 10.0].mean() - places.MIN_CORRELATION
        return np.asarray(walls * (length + roughness))

    def refitted(
        self, problem: Problem, estimate: Estimate, prediction: Prediction, weight: Floats
    ) -> Noise:
        ranges = problem.ranges
        roughness = self._roughness(ranges, estimate)
        fit = ErrorFit(
            BY_ROUGHNESS, roughness, prediction.error_m, weight, ranges.std_m, ranges.device
        )
        errors, scale = fit.improved(self.errors, self.device_scale, steps=FIT_STEPS)
        correlation = places.correlation_within(
            places.place_numbers(ranges.ap, prediction.from_ap),
            np.arcsinh(prediction.error_m / (np.mean(errors.sigma_m) * scale[ranges.device])),
            hats(prediction.distance_m, BANDS_M),
        )
        smooth_m = _smooth_scatter(problem, weight)
        return Noise(
            errors,
            correlation,
            _reach_m(ranges, estimate, weight),
            scale,
            smooth_m,
            _drift_rad_s(problem, estimate),
        )

    def _roughness(self, ranges: Ranges, estimate: Estimate) -> Floats:
        ratio = ranges.scatter_m / self.smooth_m[ranges.device]
        growth = (_length_m(ranges, estimate) + RANGE_SOFTENING_M) / (
            self.reach_m + RANGE_SOFTENING_M
        )
        return np.asarray(np.where(np.isnan(ratio), UNKNOWN_ROUGHNESS, ratio) * growth**RANGE_POWER)


def _scale_of(smooth_m: Floats) -> Floats:
    return np.asarray(np.maximum(smooth_m / TYPICAL_SMOOTH_M, 1.0))


def _length_m(ranges: Ranges, estimate: Estimate) -> Floats:
    return np.asarray(np.maximum(ranges.raw_m - estimate.devices[:, 0][ranges.device], 0.0))


def _reach_m(ranges: Ranges, estimate: Estimate, weight: Floats) -> float:
    """APs are hung about as far apart as the walls let them reach."""
    firsts = np.flatnonzero(np.diff(ranges.knot, prepend=-1))
    nearest_m = np.minimum.reduceat(_length_m(ranges, estimate), firsts)
    typical_m = weighted_quantile(nearest_m, np.add.reduceat(weight, firsts), 0.5)
    return OFFICE_REACH_M * max(1.0, typical_m / OFFICE_NEAREST_M)


def _smooth_scatter(problem: Problem, weight: Floats) -> Floats:
    smooth_m, ranges = np.full(problem.device_count, TYPICAL_SMOOTH_M), problem.ranges
    known = np.isfinite(ranges.scatter_m)
    for device in np.unique(ranges.device[known]):
        own = known & (ranges.device == device)
        smooth_m[device] = weighted_quantile(ranges.scatter_m[own], weight[own], SMOOTH_SHARE)
    return np.asarray(np.maximum(smooth_m, LEAST_SMOOTH_M))


def _drift_rad_s(problem: Problem, estimate: Estimate) -> Floats:
    """The mean rate at which the odometry's frame turns against the map's."""
    rolling = problem.linked & problem.knots.wheeled[1:]
    device, pace = problem.knots.device[1:][rolling], estimate.track[:, 1]
    turned_rad = np.angle(pace[1:] * pace[:-1].conj())[rolling].clip(-0.2, 0.2)
    elapsed_s = np.bincount(device, problem.gap_s[1:][rolling], problem.device_count)
    return np.asarray(np.bincount(device, turned_rad, problem.device_count) / (elapsed_s + 30.0))
