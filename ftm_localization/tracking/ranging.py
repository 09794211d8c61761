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
from ftm_localization.tracking.belief import Belief
from ftm_localization.tracking.measurements import Measurement
from ftm_localization.tracking.mixture_update import (
    Explanation,
    Projection,
    update_with_mixture,
    weigh,
)
from ftm_localization.tracking.range_noise import RangeNoise
from ftm_localization.tracking.roughness import UNGRADED
from ftm_localization.tracking.site import Site

# The shares of the direct path's variance that are local, and that last from place to place.
LOCAL_SHARE, LASTING_SHARE = 0.35, 0.45
# A reflected signal is weak, so it scatters more: metres of noise for each metre of delay.
NOISE_PER_DELAY = 0.2
# The local error survives about this much travel, and can change with none, as doors open.
STAY_M, MIN_REDRAW = 0.75, 0.06
# While it stays, it drifts: variance for each metre of travel, and as a share of its square.
DRIFT_M2_PER_M, DRIFT_PER_M = 0.01, 0.025
# Single ranges that are metres off, after which the error is what it was.
STRAY_SHARE, STRAY_VARIANCE_M2 = 0.035, 5.0**2
# Multipath explains any long range, so only a short one contradicts a belief.
SHORT_SIGMAS = 2.5
# A range has leapt when it changes by this much, beyond the travel and a share of its delay.
LEAP_SIGMAS, LEAP_PER_DELAY = 2.5, 0.3
# Some APs' ranges leap all the time. Each range has this weight in an AP's rate of leaps.
LEAP_MEMORY, MIN_LEAP_RATE = 0.05, 0.01
# The share of ranges that follow the multipath layer where it has full support.
# It falls, AP by AP, where the building has changed, by up to this much in a metre.
LAYER_TRUST, MIN_TRUST, TRUST_PER_M = 0.85, 0.05, 0.5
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
    leap_rate: float = MIN_LEAP_RATE  # how often earlier ones did


class Fit(NamedTuple):
    """How well a range fitted."""

    density_per_m: float  # were nothing remembered of its error
    residual: float  # in the error model's deviations


class Linearized(NamedTuple):
    expected_m: float  # the range on the direct path, as the device would read it
    jacobian: tuple[float, ...]  # by the states before the slots
    antenna: complex  # at the range's own time
    distance_m: float
    curvature_m2: float  # the variance that the linear form leaves out


def linearize(belief: Belief, measurement: Measurement) -> Linearized:
    offset_m, scale, curve = belief.mean[state.CALIBRATION].tolist()
    time_s, step, _ = measurement.shift
    antenna = belief.position + time_s * belief.velocity + step * belief.rotation
    away = antenna - measurement.landmark.position
    flat_m2 = abs(away) ** 2 + 1e-6
    # Uncertainty across the line of sight can only lengthen the distance.
    across_m2 = belief.variance_along(state.POSITION, 1j * away) / flat_m2
    distance_m = math.sqrt(flat_m2 + measurement.rise_m**2 + across_m2)
    (_, _, bend_m, _), (_, _, bend_slope, _) = distortion_terms(distance_m)
    by_position = away * ((1 + scale + curve * bend_slope) / distance_m)
    x, y, by_rotation = by_position.real, by_position.imag, by_position * step.conjugate()
    by_motion = x, y, time_s * x, time_s * y, by_rotation.real, by_rotation.imag, 0, 0
    jacobian = *by_motion, 1, distance_m, bend_m
    expected_m = offset_m + (1 + scale) * distance_m + curve * bend_m
    curvature_m2 = 0.5 * (across_m2 / distance_m) ** 2
    return Linearized(expected_m, jacobian, antenna, distance_m, curvature_m2)


def update(
    belief: Belief,
    measurement: Measurement,
    site: Site,
    link: Link,
    moved_m: float,
    noise: RangeNoise,
    clutter: float,
    judge_only: bool,
) -> Fit:
    """Take in a range, `moved_m` of travel after the last one to the same AP."""
    local, lasting = state.LOCAL + link.slot, state.LASTING + link.slot
    expected_m, jacobian, antenna, distance_m, curvature_m2 = linearize(belief, measurement)
    layer = site.map.multipath
    excess = layer.at(measurement.landmark.bssid, antenna.real, antenna.imag) if layer else None
    trust = link.layer_trust * excess.support if excess else 0.0

    grade = measurement.grade if trust < MAPPED_TRUST else UNGRADED
    scale = noise.slow_scale
    # The more precise a radio, the further it goes on finding the direct path.
    direct_m2, components = site.components(distance_m * clutter * scale, grade, scale)
    map_m2, doubt_m2 = measurement.landmark.variances_m2(antenna)
    sigma_m = math.sqrt(direct_m2 * measurement.noise)
    white_m2 = max(noise.white_m(measurement.scatter_m, sigma_m) ** 2, measurement.reported_m2)
    white_m2 += measurement.shift.variance_m2 + curvature_m2 + doubt_m2
    direct_m2 = (scale * sigma_m) ** 2
    local_m2 = LOCAL_SHARE * direct_m2
    # The layer was learned with the same lasting errors, so it takes them out.
    lasting_m = math.sqrt((1 - trust) * (LASTING_SHARE * direct_m2 + map_m2) + doubt_m2)

    rows = np.zeros((2, state.SIZE))
    rows[0, : state.LOCAL] = jacobian
    rows[0, lasting], rows[1, local] = lasting_m, 1.0
    _, rest_m2, shared_m2, old_m2 = seen = Projection.of(belief, rows)
    error_m = measurement.range_m - expected_m - lasting_m * belief.mean.item(lasting)
    old_m = belief.mean.item(local)

    draws = [((1 - trust) * share, m, m2 + local_m2, white_m2) for share, m, m2 in components]
    draws.append(_GARBAGE)
    if excess:
        spread_m2 = max(LAYER_SPREAD_SHARE * excess.variance_m2 - white_m2, MIN_LAYER_M2 * scale**2)
        draws.append((trust, excess.mean_m, spread_m2, white_m2))
        if link.excess_m is not None:
            old_m += trust * (excess.mean_m - link.excess_m)
    drawn = weigh(draws, error_m, rest_m2, 0.0)

    if excess:
        followed = weigh(draws[-1:], error_m, rest_m2, 0.0)[0] / drawn[0]
        learned = link.layer_trust + TRUST_PER_M * min(moved_m, STAY_M) * (followed - trust)
        link.layer_trust = min(max(learned, MIN_TRUST), LAYER_TRUST)

    link.excess_m = excess.mean_m if excess else None
    was_short = link.too_short
    link.too_short = error_m < -SHORT_SIGMAS * math.sqrt(rest_m2 + local_m2 + white_m2)
    leap_m = abs(error_m - old_m) - LEAP_PER_DELAY * abs(old_m) - 2 * moved_m
    link.leap_rate += LEAP_MEMORY * (max(link.leapt, MIN_LEAP_RATE) - link.leap_rate)
    link.leapt = leap_m > LEAP_SIGMAS * math.sqrt(rest_m2 + 2 * shared_m2 + old_m2 + white_m2)
    # An AP that was out of view has no last range to leap from.
    link.leapt |= link.too_short and not was_short and moved_m > STAY_M
    fit = Fit(drawn[0], (measurement.range_m - expected_m) / sigma_m)
    if judge_only:
        return fit
    stayed = weigh(_stays(old_m, old_m2, white_m2, moved_m, scale), error_m, rest_m2, shared_m2)
    stay = (1 - MIN_REDRAW) * math.exp(-moved_m / STAY_M)
    update_with_mixture(belief, local, seen, drawn, stayed, stay)
    return fit


def _stays(
    old_m: float, old_m2: float, white_m2: float, moved_m: float, scale: float
) -> list[Explanation]:
    """The explanations in which the local error is what it was."""
    old_m2 += min(moved_m, STAY_M) * (DRIFT_M2_PER_M * scale**2 + DRIFT_PER_M * old_m * old_m)
    white_m2 = (math.sqrt(white_m2) + NOISE_PER_DELAY * max(old_m, 0.0)) ** 2
    return [
        (1 - STRAY_SHARE, old_m, old_m2, white_m2),
        (STRAY_SHARE, old_m, old_m2, white_m2 + STRAY_VARIANCE_M2),
        (_GARBAGE_SHARE, old_m, old_m2, _GARBAGE_VARIANCE_M2),
    ]
