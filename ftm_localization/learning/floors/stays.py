"""Each block's floor, given those of the APs: a hidden Markov model over each device's blocks."""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.floors.ap_floors import ApFloors
from ftm_localization.learning.floors.attenuation import Attenuation
from ftm_localization.learning.floors.climbs import Climbs
from ftm_localization.learning.floors.partition import NONE
from ftm_localization.learning.floors.soundings import TEMPERATURE, Soundings
from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.floors import (
    MAX_SLAB_DB,
    MIN_SLAB_DB,
    STAY_S,
    STEADY_STAY_S,
    SURE_OF_FLOOR,
    level_density,
    seclusion_log_odds,
)

STATED_LOG_ODDS = 30.0
# From an unvisited floor, the others are behind a slab of any kind.
ANY_SLAB_DB, ANY_SLAB_SIGMA_DB = (MAX_SLAB_DB + MIN_SLAB_DB) / 2, (MAX_SLAB_DB - MIN_SLAB_DB) / 3
# So many blocks on each side of a change of floor may be on the stairs.
STAIRS_BLOCKS = 2


def block_floors(
    soundings: Soundings, climbs: Climbs, fit: Attenuation, aps: ApFloors, numbers: Floats
) -> Ints:
    """The floor of each block, or NONE where it is unsure, unvisited, or between two."""
    count, ap = len(numbers), soundings.ap
    on_floor, beyond = aps.probability[ap, :count], aps.probability[ap, count]
    level_db, sigma_db = fit.level_db - aps.power_db[ap], soundings.sigma_db
    share = fit.heard / fit.heard.sum(axis=1, keepdims=True)
    from_floors = level_density(level_db[:, None], aps.loss_db[ap], sigma_db[:, None])
    from_floors *= on_floor @ share.T + beyond[:, None] / count
    loss_db = ANY_SLAB_DB * (1 - beyond / 2)
    from_beyond = level_density(level_db, loss_db, np.hypot(sigma_db, ANY_SLAB_SIGMA_DB)) / count
    fits = np.log(np.c_[from_floors, from_beyond]) * (soundings.has_level / TEMPERATURE)[:, None]
    log_likelihood, heard = np.zeros((2, soundings.block_count, count + 1))
    np.add.at(log_likelihood, soundings.block, fits)
    np.add.at(heard, soundings.block, aps.probability[ap] * ~soundings.has_level[:, None])
    log_likelihood += seclusion_log_odds(heard, heard.sum(axis=1, keepdims=True) - heard)
    log_likelihood[:, :count] += STATED_LOG_ODDS * (soundings.stated[:, None] == numbers)

    stay_s = np.where(climbs.steady, STEADY_STAY_S, STAY_S)
    renewal = np.where(climbs.climbing, 1.0, -np.expm1(-soundings.gap_s / stay_s))
    probability = smoothed(log_likelihood, renewal)
    floor = probability.argmax(axis=1)
    changed = np.isfinite(soundings.gap_s) & (np.diff(floor, prepend=floor[0]) != 0)
    between = climbs.climbing & np.roll(climbs.climbing, -1)
    for first in np.flatnonzero(changed):
        between[max(first - STAIRS_BLOCKS, 0) : first + STAIRS_BLOCKS] = True
    between &= np.isnan(soundings.stated) | changed | np.roll(changed, -1)
    sure = (probability.max(axis=1) > SURE_OF_FLOOR) & (floor < count) & ~between
    return np.where(sure, floor, NONE)


def smoothed(log_likelihood: Floats, renewal: Floats) -> Floats:
    """(B, S) by the forward-backward algorithm. With `renewal`, a block's state is drawn anew."""
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True)) + 1e-100
    states = likelihood.shape[1]
    forward, backward = np.empty_like(likelihood), np.empty_like(likelihood)
    belief = np.full(states, 1 / states)
    for block, chance in enumerate(renewal.tolist()):
        belief = ((1 - chance) * belief + chance / states) * likelihood[block]
        forward[block] = belief = belief / belief.sum()
    belief = np.ones(states)
    for block, chance in reversed(list(enumerate(renewal.tolist()))):
        backward[block] = belief
        belief = belief * likelihood[block]
        belief = (1 - chance) * belief / belief.sum() + chance / states
    joint = forward * backward
    return np.asarray(joint / joint.sum(axis=1, keepdims=True))
