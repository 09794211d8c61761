"""The EKF's update on one range.

A range's error belongs to the place, so the state remembers it for each AP. A new range then has
two kinds of explanation: the error has stayed, which tells how the device moved, or it was drawn
anew from the error model, which tells where the device is. The update is the Gaussian with the
mean and covariance of the mixture of them all.

This is the hot path: for a handful of numbers, plain floats are several times faster than arrays.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ftm_localization.model.error_model import GARBAGE_DENSITY_PER_M
from ftm_localization.tracking import belief as state
from ftm_localization.tracking.belief import Belief, variance_along
from ftm_localization.tracking.sightings import Sighting
from ftm_localization.tracking.site import Site

# The direct path's variance is part white, part lasting from place to place, and the rest local.
WHITE_SHARE, LASTING_SHARE = 0.48, 0.32
# A reflected signal is weak, so it scatters more: metres of noise for each metre of delay.
NOISE_PER_DELAY = 0.22
# The local error survives about this much travel, and can change with none, as doors open.
STAY_M, MIN_REDRAW = 0.85, 0.05
# While it stays, it drifts: variance for each metre of travel, and as a share of its square.
DRIFT_M2_PER_M, DRIFT_PER_M = 0.01, 0.025
# Single ranges that are metres off, after which the error is what it was.
STRAY_SHARE, STRAY_VARIANCE_M2 = 0.035, 5.0**2
# Multipath explains any long range, so only a short one contradicts a belief.
SHORT_SIGMAS = 2.2
LEAP_SIGMAS, LEAP_PER_DELAY = 2.5, 0.3
# The share of ranges that follow the multipath layer where it has full support.
LAYER_TRUST = 0.85
# Of its spread, this share is the place's own: the rest came from the track it was learned along.
LAYER_SPREAD_SHARE, MIN_LAYER_M2 = 0.8, 0.05
# The calibration's square term is in units of its first at this distance.
CURVE_M = 30.0

_ROOT_TWO_PI = math.sqrt(2 * math.pi)
# The error model's flat floor, as a Gaussian that is wider than any range.
_GARBAGE_VARIANCE_M2 = 200.0**2
_GARBAGE_SHARE = GARBAGE_DENSITY_PER_M * _ROOT_TWO_PI * math.sqrt(_GARBAGE_VARIANCE_M2)
_GARBAGE = (_GARBAGE_SHARE, 0.0, STRAY_VARIANCE_M2, _GARBAGE_VARIANCE_M2)

# Its prior share, the local error's mean and variance, and the variance of the white noise.
_Explanation = tuple[float, float, float, float]


@dataclass(slots=True)
class Link:
    """What one belief remembers of one AP, beside its slot in the state."""

    slot: int
    travel_m: float = -math.inf  # the device's total when the AP was last ranged
    repeats: int = 0  # ranges since the device last moved
    excess_m: float | None = None  # that the multipath layer expected then
    misfits: int = 0  # ranges in a row that could not be explained
    too_short: bool = False  # the last range was shorter than the belief allows
    leapt: bool = False  # or it differed from the one before by more than the travel allows


class Conditions(NamedTuple):
    """How this device on this site differs from the map's error model."""

    clutter: float  # the model is read at this share of the distance
    noise: float  # scales the direct path's variance


class Fit(NamedTuple):
    density_per_m: float  # of the range, were nothing remembered of its error
    noise_slope: float  # of its log likelihood against the log of `Conditions.noise`


def linearize(
    belief: Belief, sighting: Sighting
) -> tuple[float, tuple[float, ...], complex, float, float]:
    """The range that the belief expects on the direct path, and its Jacobian up to the slots.

    Also the antenna's place, its distance, and the variance that the linear form leaves out.
    """
    x, y, rate_x, rate_y, offset_m, scale, curve = belief.mean[: state.LOCAL].tolist()
    antenna = complex(x, y) + sighting.shift * complex(rate_x, rate_y)
    away, item = antenna - sighting.landmark.position, belief.covariance.item
    flat_m2 = abs(away) ** 2 + 1e-6
    # Uncertainty across the line of sight can only lengthen the distance.
    across_m2 = variance_along(1j * away, item(0, 0), item(0, 1), item(1, 1)) / flat_m2
    distance_m = math.sqrt(flat_m2 + sighting.rise_m**2 + across_m2)
    bend_m = distance_m * distance_m / CURVE_M
    by_position = away * ((1 + scale) / distance_m + 2 * curve / CURVE_M)
    by_rate = by_position * sighting.shift.conjugate()
    jacobian = by_position.real, by_position.imag, by_rate.real, by_rate.imag, 1, distance_m, bend_m
    expected_m = offset_m + (1 + scale) * distance_m + curve * bend_m
    return expected_m, jacobian, antenna, distance_m, 0.5 * (across_m2 / distance_m) ** 2


def update(
    belief: Belief,
    sighting: Sighting,
    site: Site,
    link: Link,
    moved_m: float,
    conditions: Conditions,
    judge_only: bool = False,
) -> Fit:
    """Take in a range, `moved_m` of travel after the last one to the same AP."""
    mean, covariance, landmark = belief.mean, belief.covariance, sighting.landmark
    local, lasting = state.LOCAL + link.slot, state.LASTING + link.slot
    expected_m, jacobian, antenna, distance_m, curvature_m2 = linearize(belief, sighting)

    layer = site.map.multipath
    excess = layer.at(landmark.bssid, antenna.real, antenna.imag) if layer else None
    trust = LAYER_TRUST * excess.support if excess else 0.0
    direct_m2, rungs = site.ladder(distance_m * conditions.clutter)
    direct_m2 *= sighting.noise * conditions.noise
    map_m2, doubt_m2 = landmark.variances_m2(antenna)
    # The layer was learned against the same AP position, so it takes that error out.
    lasting_m = math.sqrt(LASTING_SHARE * direct_m2 + (1 - trust) * map_m2 + doubt_m2)
    local_m2 = (1 - WHITE_SHARE - LASTING_SHARE) * direct_m2
    white_m2 = max(WHITE_SHARE * direct_m2, sighting.reported_m2)
    white_m2 += sighting.slack_m2 + curvature_m2 + doubt_m2

    # The range without its local error, and that error as it was.
    rows = np.zeros((2, state.SIZE))
    rows[0, : state.LOCAL] = jacobian
    rows[0, lasting], rows[1, local] = lasting_m, 1.0
    cross = rows.dot(covariance)
    (expected_m2, shared_m2), (_, old_m2) = cross.dot(rows.T).tolist()
    error_m = sighting.range_m - expected_m - lasting_m * mean.item(lasting)
    old_m = mean.item(local)

    draws = [((1 - trust) * share, m, m2 + local_m2, white_m2) for share, m, m2 in rungs]
    draws.append(_GARBAGE)
    if excess:
        draws.append(
            (
                trust,
                excess.mean_m,
                max(LAYER_SPREAD_SHARE * excess.variance_m2 - white_m2, MIN_LAYER_M2),
                white_m2,
            )
        )
        if link.excess_m is not None:
            old_m += trust * (excess.mean_m - link.excess_m)
    link.excess_m = excess.mean_m if excess else None
    drawn, d_pull, d_pull2, d_new, d_new2, d_both = _weigh(draws, error_m, expected_m2, 0.0)
    link.too_short = error_m < -SHORT_SIGMAS * math.sqrt(expected_m2 + direct_m2 + white_m2)
    leap_m = abs(error_m - old_m) - LEAP_PER_DELAY * abs(old_m) - 2 * moved_m
    link.leapt = leap_m > LEAP_SIGMAS * math.sqrt(expected_m2 + 2 * shared_m2 + old_m2 + white_m2)
    if judge_only:
        return Fit(drawn / _ROOT_TWO_PI, 0.0)

    old_m2 += min(moved_m, STAY_M) * (DRIFT_M2_PER_M + DRIFT_PER_M * old_m * old_m)
    white_m2 = (math.sqrt(white_m2) + NOISE_PER_DELAY * max(old_m, 0.0)) ** 2
    stays = [
        (1 - STRAY_SHARE, old_m, old_m2, white_m2),
        (STRAY_SHARE, old_m, old_m2, white_m2 + STRAY_VARIANCE_M2),
        (_GARBAGE_SHARE, old_m, old_m2, _GARBAGE_VARIANCE_M2),
    ]
    stayed, s_pull, s_pull2, s_new, s_new2, s_both = _weigh(stays, error_m, expected_m2, shared_m2)

    # Every explanation moves the state along the first row of `cross`, and those that keep the
    # error move it along the second too. So the mixture's moments are combinations of these two.
    stay = (1 - MIN_REDRAW) * math.exp(-moved_m / STAY_M)
    total = stay * stayed + (1 - stay) * drawn
    s, d = stay / total, (1 - stay) / total
    first, second, new_m = d * d_pull + s * s_pull, s * s_pull, d * d_new + s * s_new
    pull2, mixed = d * d_pull2 + s * s_pull2, s * s_pull2 - first * second
    steps = np.array(
        (
            (pull2 - first * first, mixed),
            (mixed, s * s_pull2 - second * second),
            (first, second),
            (d * d_both + s * s_both - first * new_m, s * (s_both + stayed) - second * new_m),
        )
    ).dot(cross)
    covariance += cross.T.dot(steps[:2])
    mean += steps[2]
    covariance[local] = covariance[:, local] = steps[3]
    covariance[local, local] = d * d_new2 + s * s_new2 - new_m * new_m
    mean[local] = new_m
    return Fit(drawn / _ROOT_TWO_PI, 0.5 * pull2 * direct_m2)


def _weigh(
    explanations: list[_Explanation], error_m: float, expected_m2: float, shared_m2: float
) -> tuple[float, float, float, float, float, float]:
    """Run a Kalman update for each explanation, and sum its terms weighted by its likelihood.

    With pull = innovation / its variance, and the local error after the update, the sums are of:
    1, pull, pull^2 - 1 / variance, the error, its second moment, and its moment with the pull.
    """
    total = pulls = pulls2 = errors = errors2 = both = 0.0
    for share, prior_m, prior_m2, white_m2 in explanations:
        cross_m2 = shared_m2 + prior_m2
        precision = 1 / (expected_m2 + shared_m2 + cross_m2 + white_m2)
        pull = (error_m - prior_m) * precision
        exponent = -0.5 * pull * (error_m - prior_m)
        weight = share * math.sqrt(precision) * math.exp(exponent if exponent > -50.0 else -50.0)
        new_m = prior_m + cross_m2 * pull
        total += weight
        pulls += weight * pull
        pulls2 += weight * (pull * pull - precision)
        errors += weight * new_m
        errors2 += weight * (new_m * new_m + prior_m2 - cross_m2 * cross_m2 * precision)
        both += weight * (pull * new_m - cross_m2 * precision)
    return total, pulls, pulls2, errors, errors2, both
