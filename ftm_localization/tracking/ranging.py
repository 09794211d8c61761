"""The EKF's update on one range.

A range's error belongs to the place, so the state remembers it for each AP. A new range then has
three explanations: the error has stayed, which tells how the device moved; it was drawn anew from
the error model, which tells where the device is; or the range is a stray. The update is the
Gaussian with the same mean and covariance as the mixture of all of them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ftm_localization.model.error_model import GARBAGE_DENSITY_PER_M
from ftm_localization.tracking import belief as state
from ftm_localization.tracking.belief import Belief, variance_along
from ftm_localization.tracking.site import Landmark, Site

WHITE_SHARE = 0.35
LASTING_SHARE = 0.2
WHITE_PER_DELAY = 0.08
STAY_M = 4.0
MIN_REDRAW = 0.01
DRIFT_M2_PER_M = 0.02
DRIFT_PER_DELAY = 0.02
STRAY_SHARE = 0.02
STRAY_SIGMA_M = 3.0
MAP_LOCAL = 0.5
LAYER_TRUST = 0.9
LAYER_SPREAD = 1.0
LAYER_FLOOR = 0.05
LAYER_FOLLOW = 1.0
LAYER_STAY = 1.0
CURVE_M = 30.0
CURVATURE = 1.0

_ROOT_TWO_PI = math.sqrt(2 * math.pi)


class Sighting(NamedTuple):
    """A calibrated range, ready for any belief."""

    landmark: Landmark
    range_m: float  # less the AP's offset
    rise_m: float  # of the AP above the antenna
    noise_scale: float
    reported_m2: float  # the least noise that the radio's own deviation allows
    shift: complex  # from the belief's time to the range's
    slack_m2: float  # how far the antenna may have strayed from that shift


class Fit(NamedTuple):
    """How well a range fits a belief if nothing is remembered of its error."""

    density_per_m: float
    error_m: float
    expected_m: float


def update(
    belief: Belief,
    sighting: Sighting,
    site: Site,
    slot: int,
    moved_m: float,
    clutter: float,
    expected_m: float,
) -> Fit:
    mean, covariance = belief.mean, belief.covariance
    local, lasting = state.LOCAL + slot, state.LASTING + slot
    landmark, range_m, rise_m, noise_scale, reported_m2, shift, slack_m2 = sighting
    x, y, rate_x, rate_y, offset_m, scale, curve = mean[: state.LOCAL].tolist()
    antenna = complex(x, y) + shift * complex(rate_x, rate_y)
    away = antenna - landmark.position
    flat_m = abs(away)
    direction = away / flat_m if flat_m else 1 + 0j
    across_m2 = CURVATURE * variance_along(
        direction * 1j, covariance.item(0, 0), covariance.item(0, 1), covariance.item(1, 1)
    )
    distance_m = math.sqrt(flat_m * flat_m + rise_m * rise_m + across_m2 + 1e-6)
    bend = distance_m * distance_m / CURVE_M
    gradient = away * ((1 + scale + 2 * curve * distance_m / CURVE_M) / distance_m)
    by_rate = gradient * shift.conjugate()

    direct_m2, rungs = site.ladder(distance_m * clutter)
    direct_m2 *= noise_scale * noise_scale
    map_m2 = variance_along(direction, *landmark.covariance)
    doubt_m2 = 0.0
    if landmark.alternative is not None:
        doubt_m2 = (abs(antenna - landmark.alternative) - flat_m) ** 2
    lasting_m = math.sqrt(LASTING_SHARE * direct_m2 + map_m2 + doubt_m2)
    local_m2 = (1 - WHITE_SHARE - LASTING_SHARE) * direct_m2 + MAP_LOCAL * map_m2
    white_m2 = max(WHITE_SHARE * direct_m2, reported_m2) + slack_m2 + doubt_m2
    white_m2 += 0.5 * (across_m2 / distance_m) ** 2

    rows = np.zeros((2, state.SIZE))
    rows[0, : state.LOCAL] = (
        gradient.real,
        gradient.imag,
        by_rate.real,
        by_rate.imag,
        1.0,
        distance_m,
        bend,
    )
    rows[0, lasting] = lasting_m
    rows[1, local] = 1.0
    cross = rows.dot(covariance)
    (predicted_m2, shared_m2), (_, old_m2) = cross.dot(rows.T).tolist()
    error_m = range_m - (
        distance_m * (1 + scale) + offset_m + curve * bend + lasting_m * mean.item(lasting)
    )
    old_m = mean.item(local)
    redraw = 1 - (1 - MIN_REDRAW) * math.exp(-moved_m / STAY_M)
    drift_m2 = min(moved_m, STAY_M) * (DRIFT_M2_PER_M + DRIFT_PER_DELAY * old_m * old_m)

    generic = 1.0
    layer = site.map.multipath
    excess = layer.at(landmark.bssid, antenna.real, antenna.imag) if layer else None
    draws = []
    now_expected_m = math.nan
    if excess:
        trust = LAYER_TRUST * excess.support
        generic -= trust
        variance_m2 = max(LAYER_SPREAD * excess.variance_m2 - white_m2, LAYER_FLOOR)
        draws.append((trust, excess.mean_m, variance_m2))
        now_expected_m = excess.mean_m
        if expected_m == expected_m:
            old_m += LAYER_FOLLOW * trust * (now_expected_m - expected_m)
        redraw = 1 - (1 - MIN_REDRAW) * math.exp(-moved_m / STAY_M * LAYER_STAY)
    draws += [
        (generic * share, delay_m, spread_m2 + local_m2) for share, delay_m, spread_m2 in rungs
    ]

    # Sums over the redrawn explanations.
    total = pull = pull2 = new = new2 = new_pull = 0.0
    for share, delay_m, prior_m2 in draws:
        precision = 1 / (predicted_m2 + prior_m2 + white_m2)
        innovation_m = error_m - delay_m
        a = innovation_m * precision
        weight = share * math.sqrt(precision) * math.exp(-0.5 * a * innovation_m)
        b = delay_m + prior_m2 * a
        total += weight
        pull += weight * a
        pull2 += weight * (a * a - precision)
        new += weight * b
        new2 += weight * (b * b + prior_m2 - prior_m2 * prior_m2 * precision)
        new_pull += weight * (a * b - prior_m2 * precision)
    density = total / _ROOT_TWO_PI + GARBAGE_DENSITY_PER_M

    # And over those that keep the error.
    kept = kpull = kpull2 = knew = knew2 = knew_pull = 0.0
    white_m2 += (WHITE_PER_DELAY * old_m) ** 2
    innovation_m = error_m - old_m
    own_m2 = old_m2 + drift_m2
    both_m2 = shared_m2 + own_m2
    stay = 1 - redraw
    for share, noise_m2 in (
        (stay * (1 - STRAY_SHARE), white_m2),
        (stay * STRAY_SHARE, white_m2 + STRAY_SIGMA_M**2),
    ):
        precision = 1 / (predicted_m2 + shared_m2 + both_m2 + noise_m2)
        a = innovation_m * precision
        weight = share * math.sqrt(precision) * math.exp(-0.5 * a * innovation_m)
        b = old_m + both_m2 * a
        kept += weight
        kpull += weight * a
        kpull2 += weight * (a * a - precision)
        knew += weight * b
        knew2 += weight * (b * b + own_m2 - both_m2 * both_m2 * precision)
        knew_pull += weight * (a * b - both_m2 * precision)
    garbage = GARBAGE_DENSITY_PER_M * _ROOT_TWO_PI
    kept += garbage * stay
    knew += garbage * stay * old_m
    knew2 += garbage * stay * (old_m * old_m + own_m2)
    total += garbage
    new2 += garbage * STRAY_SIGMA_M**2

    norm = 1 / (redraw * total + kept)
    redraw *= norm
    second = kpull * norm
    first = redraw * pull + second
    new = redraw * new + knew * norm
    c11 = kpull2 * norm
    c00 = redraw * pull2 + c11
    k1 = knew_pull * norm
    k0 = redraw * new_pull + k1
    c01 = c11 - first * second
    steps = np.array(
        (
            (c00 - first * first, c01),
            (c01, c11 - second * second),
            (first, second),
            (k0 - first * new, k1 - second * new + kept * norm),
        )
    ).dot(cross)
    covariance += cross.T.dot(steps[:2])
    mean += steps[2]
    covariance[local] = covariance[:, local] = steps[3]
    covariance[local, local] = redraw * new2 + knew2 * norm - new * new
    mean[local] = new
    return Fit(density, error_m / math.sqrt(predicted_m2 + direct_m2 + white_m2), now_expected_m)
