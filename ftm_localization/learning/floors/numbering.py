"""Numbers for the floors that nobody has named, from how far each is above its neighbours.

A barometer measures that. Without one, APs hang nearer to the ceiling than devices are carried, so
a device comes closer to the APs of the floor below than to those of the floor above.
"""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.floors.climbs import Climbs
from ftm_localization.learning.floors.partition import NONE, Partition
from ftm_localization.learning.floors.soundings import Soundings
from ftm_localization.model.arrays import Floats
from ftm_localization.model.floors import AP_RISE_M, SLAB_DELAY_M, STOREY_M, SURE_OF_FLOOR

# How many floors one may be above another.
STEPS = np.array([*range(-12, 0), *range(1, 13)])
# In log odds, for each floor left out between two that were toured: about one survey in eight.
SKIP_COST = 2.0
# Storeys differ by this share between buildings. A barometer measures a climb to about this.
STOREY_SPREAD, CLIMB_SIGMA_M = 0.15, 0.4
# How far a closest approach strays from the truth, for each slab in the way.
APPROACH_SIGMA_M = 0.7
# The closest approach is that to these APs: the nearest of all may be on the wrong floor. On their
# own floor it is about this.
CLOSEST, OWN_CLOSEST_M = slice(1, 3), 2.0
# No single measurement is beyond all doubt.
MAX_COST = 8.0


def numbered(soundings: Soundings, climbs: Climbs, partition: Partition, named: Floats) -> Floats:
    """Go on from the floors that are named, the surest first. NaN where nothing tells."""
    cost = _climb_costs(climbs, partition) + _approach_costs(soundings, partition)
    cost += cost.transpose(1, 0, 2)[..., ::-1]
    numbers = named.copy()
    while np.isnan(numbers).any():
        known, unknown = np.flatnonzero(np.isfinite(numbers)), np.flatnonzero(np.isnan(numbers))
        free = np.setdiff1d(numbers[known, None] + STEPS, numbers[known])
        steps = free - numbers[known, None]
        total = SKIP_COST * abs(steps).min(axis=0) + sum(
            cost[base, unknown][:, np.searchsorted(STEPS, step).clip(max=len(STEPS) - 1)]
            for base, step in zip(known, steps)
        )
        odds = np.exp(total.min(axis=1, keepdims=True) - total)
        probability = odds / odds.sum(axis=1, keepdims=True)
        if probability.max() < SURE_OF_FLOOR:
            break
        floor, number = divmod(int(probability.argmax()), len(free))
        numbers[unknown[floor]] = free[number]
    return numbers


def storey_m(climbs: Climbs, partition: Partition, numbers: Floats) -> float:
    """The height of a storey, as measured if it has been."""
    left, reached = (np.append(numbers, np.nan)[group] for group in climbs.ends_in(partition))
    steps = abs(reached - left)
    measured = abs(climbs.rise_m[steps > 0]) / steps[steps > 0]
    return float(np.median(measured)) if len(measured) else STOREY_M


def _climb_costs(climbs: Climbs, partition: Partition) -> Floats:
    """(F, F, STEPS) minus the log likelihood that the second floor is so far above the first."""
    cost = np.zeros((partition.count + 1, partition.count + 1, len(STEPS)))
    sigma_m = np.hypot(CLIMB_SIGMA_M, STOREY_SPREAD * STOREY_M * STEPS)
    error_m = climbs.rise_m[:, None] - STOREY_M * STEPS
    np.add.at(cost, climbs.ends_in(partition), _cost(error_m, sigma_m))
    return cost[:NONE, :NONE]


def _approach_costs(soundings: Soundings, partition: Partition) -> Floats:
    """The same, from how near the first floor's devices come to the second's APs."""
    to_aps_m = np.full((partition.count + 1, soundings.ap_count), np.inf)
    np.minimum.at(to_aps_m, (partition.of_block[soundings.block], soundings.ap), soundings.range_m)
    closest_m = np.full((partition.count,) * 2, np.nan)
    for here, there in np.ndindex(*closest_m.shape):
        range_m = np.sort(to_aps_m[here, partition.of_ap == there])[CLOSEST]
        if np.isfinite(range_m).any():
            closest_m[here, there] = range_m[np.isfinite(range_m)].mean()
    # The mean of the two directions grows with the floors' distance. Half their difference is the
    # APs' rise, in which the storey's height, the slab's delay and the devices' offsets cancel.
    own_m = (np.diag(closest_m)[:, None] + np.diag(closest_m)) / 2
    apart_m = ((closest_m + closest_m.T) / 2 - own_m + OWN_CLOSEST_M)[..., None]
    lean_m = (closest_m - closest_m.T)[..., None] / 2
    height_m, sigma_m = (STOREY_M + SLAB_DELAY_M) * abs(STEPS), APPROACH_SIGMA_M * abs(STEPS)
    cost = _cost(apart_m - height_m, np.hypot(sigma_m, STOREY_SPREAD * height_m))
    cost += _cost(lean_m - AP_RISE_M * np.sign(STEPS), sigma_m)
    return np.asarray(np.nan_to_num(cost) / 2)  # each pair is here twice


def _cost(error_m: Floats, sigma_m: Floats) -> Floats:
    return np.asarray(np.minimum(0.5 * (error_m / sigma_m) ** 2 + np.log(sigma_m), MAX_COST))
