"""The EKF's update on one range.

A range's error belongs to the place, so the state remembers it for each AP. A new range then has
two kinds of explanation: the error has stayed, which tells how the device moved, or it was drawn
anew from the error model, which tells where the device is.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ftm_localization.model.calibration import distortion_terms
from ftm_localization.model.error_model import GARBAGE_DENSITY_PER_M
from ftm_localization.tracking import belief as state
from ftm_localization.tracking.belief import Belief, variance_along
from ftm_localization.tracking.mixture_update import (
    Explanation,
    Projection,
    update_with_mixture,
    weigh,
)
from ftm_localization.tracking.roughness import UNGRADED
from ftm_localization.tracking.sightings import Sighting
from ftm_localization.tracking.site import Site

# The direct path's variance is part white, part lasting from place to place, and the rest local.
WHITE_SHARE, LASTING_SHARE = 0.55, 0.28
# The noise level is learned from how ranges scatter, which cannot vouch for their slower errors:
# it lowers those to this share at most.
LEAST_SLOW_NOISE = 0.7
# A reflected signal is weak, so it scatters more: metres of noise for each metre of delay.
NOISE_PER_DELAY = 0.2
# The local error survives about this much travel, and can change with none, as doors open.
STAY_M, MIN_REDRAW = 0.75, 0.05
# While it stays, it drifts: variance for each metre of travel, and as a share of its square.
DRIFT_M2_PER_M, DRIFT_PER_M = 0.01, 0.025
# Single ranges that are metres off, after which the error is what it was.
STRAY_SHARE, STRAY_VARIANCE_M2 = 0.035, 5.0**2
# Multipath explains any long range, so only a short one contradicts a belief.
SHORT_SIGMAS = 2.5
# A range has leapt when it changes by this much, beyond the travel and a share of its delay.
LEAP_SIGMAS, LEAP_PER_DELAY = 2.5, 0.3
# The share of ranges that follow the multipath layer where it has full support.
# It falls, AP by AP, where the building has changed, by up to this much in a metre.
LAYER_TRUST, LEAST_TRUST, TRUST_PER_M = 0.85, 0.1, 0.5
# From this trust on, the layer knows the delay better than the ranges' roughness does.
MAPPED_TRUST = 0.2
# Of its spread, this share is the place's own: the rest came from the track it was learned along.
LAYER_SPREAD_SHARE, MIN_LAYER_M2 = 0.8, 0.05

# The error model's flat floor, as a Gaussian that is wider than any range.
_GARBAGE_VARIANCE_M2 = 200.0**2
_GARBAGE_SHARE = GARBAGE_DENSITY_PER_M * math.sqrt(math.tau * _GARBAGE_VARIANCE_M2)
_GARBAGE = (_GARBAGE_SHARE, 0.0, STRAY_VARIANCE_M2, _GARBAGE_VARIANCE_M2)


@dataclass(slots=True)
class Link:
    """What one belief remembers of one AP, beside its slot in the state."""

    slot: int
    travel_m: float = -math.inf  # the device's total when the AP was last ranged
    position: complex = 0j  # the AP's in the map then
    repeats: int = 0  # ranges since the device last moved
    excess_m: float | None = None  # that the multipath layer expected then
    layer_trust: float = LAYER_TRUST
    misfits: int = 0  # ranges in a row that could not be explained
    too_short: bool = False  # the last range was shorter than the belief allows
    leapt: bool = False  # or it differed from the one before by more than the travel allows


class Conditions(NamedTuple):
    """How this device on this site differs from the map's error model."""

    clutter: float  # as in its regime
    noise: float  # scales the direct path's variance


class Linearized(NamedTuple):
    expected_m: float  # the range on the direct path, as the device would read it
    jacobian: tuple[float, ...]  # by the states before the slots
    antenna: complex  # at the range's own time
    distance_m: float
    curvature_m2: float  # the variance that the linear form leaves out


def linearize(belief: Belief, sighting: Sighting) -> Linearized:
    x, y, rate_x, rate_y, offset_m, scale, curve = belief.mean[: state.LOCAL].tolist()
    antenna = complex(x, y) + sighting.shift * complex(rate_x, rate_y)
    away, item = antenna - sighting.landmark.position, belief.covariance.item
    flat_m2 = abs(away) ** 2 + 1e-6
    # Uncertainty across the line of sight can only lengthen the distance.
    across_m2 = variance_along(1j * away, item(0, 0), item(0, 1), item(1, 1)) / flat_m2
    distance_m = math.sqrt(flat_m2 + sighting.rise_m**2 + across_m2)
    (_, _, bend_m, _), (_, _, bend_slope, _) = distortion_terms(distance_m)
    by_position = away * ((1 + scale + curve * bend_slope) / distance_m)
    by_rate = by_position * sighting.shift.conjugate()
    jacobian = by_position.real, by_position.imag, by_rate.real, by_rate.imag, 1, distance_m, bend_m
    expected_m = offset_m + (1 + scale) * distance_m + curve * bend_m
    curvature_m2 = 0.5 * (across_m2 / distance_m) ** 2
    return Linearized(expected_m, jacobian, antenna, distance_m, curvature_m2)


def update(
    belief: Belief,
    sighting: Sighting,
    site: Site,
    link: Link,
    moved_m: float,
    conditions: Conditions,
    judge_only: bool,
) -> tuple[float, float]:
    """Take in a range, `moved_m` of travel after the last one to the same AP.

    Returns its density per metre, were nothing remembered of its error, and the slope of its log
    likelihood against the log of `conditions.noise`.
    """
    local, lasting = state.LOCAL + link.slot, state.LASTING + link.slot
    expected_m, jacobian, antenna, distance_m, curvature_m2 = linearize(belief, sighting)
    layer = site.map.multipath
    excess = layer.at(sighting.landmark.bssid, antenna.real, antenna.imag) if layer else None
    trust = link.layer_trust * excess.support if excess else 0.0

    grade = sighting.grade if trust < MAPPED_TRUST else UNGRADED
    direct_m2, rungs = site.ladder(distance_m * conditions.clutter, grade)
    map_m2, doubt_m2 = sighting.landmark.variances_m2(antenna)
    direct_m2 *= sighting.noise
    white_m2 = max(WHITE_SHARE * direct_m2 * conditions.noise, sighting.reported_m2)
    white_m2 += sighting.slack_m2 + curvature_m2 + doubt_m2
    direct_m2 *= max(conditions.noise, LEAST_SLOW_NOISE)
    local_m2 = (1 - WHITE_SHARE - LASTING_SHARE) * direct_m2
    # The layer was learned with the same lasting errors, so it takes them out.
    lasting_m = math.sqrt((1 - trust) * (LASTING_SHARE * direct_m2 + map_m2) + doubt_m2)

    rows = np.zeros((2, state.SIZE))
    rows[0, : state.LOCAL] = jacobian
    rows[0, lasting], rows[1, local] = lasting_m, 1.0
    _, rest_m2, shared_m2, old_m2 = seen = Projection.of(belief, rows)
    error_m = sighting.range_m - expected_m - lasting_m * belief.mean.item(lasting)
    old_m = belief.mean.item(local)

    draws = [((1 - trust) * share, m, m2 + local_m2, white_m2) for share, m, m2 in rungs]
    draws.append(_GARBAGE)
    if excess:
        spread_m2 = max(LAYER_SPREAD_SHARE * excess.variance_m2 - white_m2, MIN_LAYER_M2)
        draws.append((trust, excess.mean_m, spread_m2, white_m2))
        if link.excess_m is not None:
            old_m += trust * (excess.mean_m - link.excess_m)
    drawn = weigh(draws, error_m, rest_m2, 0.0)

    if excess:
        followed = weigh(draws[-1:], error_m, rest_m2, 0.0)[0] / drawn[0]
        learned = link.layer_trust + TRUST_PER_M * min(moved_m, STAY_M) * (followed - trust)
        link.layer_trust = min(max(learned, LEAST_TRUST), LAYER_TRUST)

    link.excess_m = excess.mean_m if excess else None
    link.too_short = error_m < -SHORT_SIGMAS * math.sqrt(rest_m2 + local_m2 + white_m2)
    leap_m = abs(error_m - old_m) - LEAP_PER_DELAY * abs(old_m) - 2 * moved_m
    link.leapt = leap_m > LEAP_SIGMAS * math.sqrt(rest_m2 + 2 * shared_m2 + old_m2 + white_m2)
    if judge_only:
        return drawn[0], 0.0
    stayed = weigh(_stays(old_m, old_m2, white_m2, moved_m), error_m, rest_m2, shared_m2)
    stay = (1 - MIN_REDRAW) * math.exp(-moved_m / STAY_M)
    return drawn[0], direct_m2 * update_with_mixture(belief, local, seen, drawn, stayed, stay)


def _stays(old_m: float, old_m2: float, white_m2: float, moved_m: float) -> list[Explanation]:
    """The explanations in which the local error is what it was."""
    old_m2 += min(moved_m, STAY_M) * (DRIFT_M2_PER_M + DRIFT_PER_M * old_m * old_m)
    white_m2 = (math.sqrt(white_m2) + NOISE_PER_DELAY * max(old_m, 0.0)) ** 2
    return [
        (1 - STRAY_SHARE, old_m, old_m2, white_m2),
        (STRAY_SHARE, old_m, old_m2, white_m2 + STRAY_VARIANCE_M2),
        (_GARBAGE_SHARE, old_m, old_m2, _GARBAGE_VARIANCE_M2),
    ]
