"""Each AP's floor, given those of the blocks.

An AP of a floor that nobody has visited is weak from everywhere, much like one of low power. What
tells them apart is that a slab weakens many APs alike, so the loss and the share of such APs are
summed over for all APs together.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from ftm_localization.learning.floors.attenuation import Attenuation
from ftm_localization.learning.floors.partition import NONE, Partition
from ftm_localization.learning.floors.soundings import TEMPERATURE, Soundings
from ftm_localization.model.arrays import Floats, Ints, Mask
from ftm_localization.model.floors import (
    AP_POWER_DB,
    MAX_SLAB_DB,
    MIN_SLAB_DB,
    SHADOW_DB,
    seclusion_log_odds,
    shadow_density,
)

# The grids that are summed over. Soundings are counted by their level and its deviation.
STEP_DB = 2.0
LEVELS_DB, SIGMAS_DB = np.arange(-40.0, 17.0, STEP_DB), SHADOW_DB * 1.25 ** np.arange(0.5, 7)
POWERS_DB, USUAL_POWERS_DB = np.arange(-24.0, 17.0, STEP_DB), np.arange(-6.0, 5.0, STEP_DB)
LOSSES_DB, SLABS_DB = np.arange(0.0, 41.0, STEP_DB), np.arange(MIN_SLAB_DB, MAX_SLAB_DB, STEP_DB)
HEADROOMS_DB = np.array([2.0, 6.0, 16.0])
# An AP that is heard at all is not heard only in its rarest luck.
MIN_HEARD_SHARE = 0.3
# The usual power is that of the APs which are strongest somewhere, to within this.
USUAL_SIGMA_DB = 2.0
# Most APs are hardly ever heard through an opening, and those beside an atrium mostly.
OPEN_SHARES, BESIDE_ATRIUM = (0.05, 0.5), 0.2
# The odds that an AP which is the strongest somewhere is on a floor that has been visited.
STRONGEST_ODDS = 5.0
# With no other sign of floors, a smaller step is likelier between two makes or bands of AP.
MIN_LONE_SLAB_DB = 10.0
# Of the APs heard, those of unvisited floors. Then the chance of none, with and without a sign.
SHARES_ELSEWHERE = np.array([0.0, 0.1, 0.3, 0.5, 0.7])
NONE_ELSEWHERE, NONE_ELSEWHERE_LONE = 0.7, 0.9
# Of those APs, the ones behind a thicker slab than the rest, or behind two.
THICKER_SHARE = 0.5
# However often a floor is toured, a ring around an AP holds no more independent shadows than this.
MAX_SOUNDINGS = 6.0
# The log odds that a floor which the user gave is right.
GIVEN_LOG_ODDS = 8.0


@dataclass(frozen=True, eq=False)
class ApFloors:
    probability: Floats  # (A, F + 1) of each floor, and last of an unvisited one
    any_elsewhere: float  # the probability that some APs are on unvisited floors
    power_db: Floats  # (A,)
    loss_db: Floats  # (A, F) from each floor

    @classmethod
    def of(
        cls, soundings: Soundings, partition: Partition, fit: Attenuation, given: Floats
    ) -> ApFloors:
        """`given` (A, F + 1) is 1 where the user has put an AP, and otherwise 0."""
        count, aps = partition.count, np.arange(soundings.ap_count)
        counts, unrated = _counted(soundings, partition, fit)
        # The losses to an AP on each floor, and then a slab beyond each floor or beyond all.
        beyond_db = np.vstack([fit.loss_db, np.zeros(count)]) + SLABS_DB[:, None, None]
        losses_db = np.vstack([fit.loss_db, *beyond_db])
        by_loss = counts.reshape(len(aps) * count, -1) @ _log_densities()
        by_loss = by_loss.reshape(len(aps), count, len(LOSSES_DB), -1)
        by_opening = sum(
            by_loss[:, floor, _nearest(LOSSES_DB, losses_db[:, floor])] for floor in range(count)
        )
        shut, beside = np.split(by_opening, 2, axis=2)  # (A, rows of losses_db, powers)
        log_likelihood = np.logaddexp(shut, beside + np.log(BESIDE_ATRIUM))
        source = np.c_[fit.heard, np.ones(count)]
        whence = counts.sum(axis=2) @ np.log(source / source.sum(axis=0))
        # Being heard from only one floor says nothing unless all that are heard have been visited.
        others = unrated.sum(axis=1, keepdims=True) - unrated
        secluded = seclusion_log_odds(unrated, others) * (count > 1 and not given[:, -1].any())
        log_likelihood += np.c_[whence[:, :count] + secluded, np.tile(whence, len(SLABS_DB))][
            ..., None
        ]
        likelihood = np.exp(log_likelihood - log_likelihood.max(axis=(1, 2), keepdims=True))
        by_usual = likelihood @ _power_prior(POWERS_DB - USUAL_POWERS_DB[:, None]).T + 1e-30
        beyond = by_usual[:, count:].reshape(len(aps), len(SLABS_DB), count + 1, -1).mean(axis=2)
        beyond[soundings.ever_strongest] /= STRONGEST_ODDS
        probability, any_elsewhere = _posterior(by_usual[:, :count], beyond, given)

        joint = likelihood * _power_prior(POWERS_DB)
        floor = probability.argmax(axis=1)
        row = np.where(floor < count, floor, count + joint[:, count:].sum(axis=2).argmax(axis=1))
        power_db = _shares(joint[aps, row] + 1e-30) @ POWERS_DB
        return cls(probability, any_elsewhere, power_db, losses_db[row])


def _counted(soundings: Soundings, partition: Partition, fit: Attenuation) -> tuple[Floats, Floats]:
    """The worth of each AP's soundings from each floor: (A, F, bins), and (A, F) with no level."""
    floor, shape = partition.of_block[soundings.block], (soundings.ap_count, partition.count)
    counts = np.zeros((*shape, len(LEVELS_DB) + 1, len(HEADROOMS_DB), len(SIGMAS_DB)))
    level = np.where(soundings.has_level, _nearest(LEVELS_DB, fit.level_db), -1)
    headroom = _nearest(HEADROOMS_DB, soundings.headroom_db)
    bins = soundings.ap, floor, level, headroom, _nearest(SIGMAS_DB, soundings.sigma_db)
    np.add.at(counts, bins, soundings.weight * (floor != NONE) / TEMPERATURE)
    in_ring = counts.sum(axis=(2, 3), keepdims=True).max(axis=1, keepdims=True)
    counts /= 1 + in_ring / MAX_SOUNDINGS
    return counts[:, :, :-1].reshape(*shape, -1), counts[:, :, -1].sum(axis=(2, 3))


@cache
def _log_densities() -> Floats:
    """(bins, losses x openings x powers)

    Through a slab only the luckier ranges are heard, so each density is truncated at the cut-off.
    """
    errors_db = np.arange(-100.0, 100.0, STEP_DB)
    density = _shares(shadow_density(errors_db, SIGMAS_DB[:, None])).T
    survival = np.maximum(density[::-1].cumsum(axis=0)[::-1], MIN_HEARD_SHARE)
    cut_off = _nearest(errors_db, errors_db[:, None] - HEADROOMS_DB)
    truncated = density[:, None] / survival[cut_off]  # (errors, headrooms, sigmas)
    level_db, loss_db, power_db = np.ix_(LEVELS_DB, LOSSES_DB, POWERS_DB)
    by_loss = truncated[_nearest(errors_db, level_db + loss_db - power_db)].transpose(0, 3, 4, 1, 2)
    mixed = [(1 - share) * by_loss + share * by_loss[..., :1, :] for share in OPEN_SHARES]
    return np.asarray(np.log(np.stack(mixed, axis=4)).reshape(np.prod(by_loss.shape[:3]), -1))


def _posterior(on_floor: Floats, beyond: Floats, given: Floats) -> tuple[Floats, float]:
    """From likelihoods (A, F, U) and (A, S, U), by the usual power U and the slab's loss S."""
    lone = on_floor.shape[1] == 1 and not given[:, -1].any()
    prior, is_given = np.exp(GIVEN_LOG_ODDS * given), np.asarray(given.any(axis=1), bool)
    on_floor = on_floor * prior[:, :-1, None]
    beyond = beyond[:, (SLABS_DB >= MIN_LONE_SLAB_DB) | (not lone)] * prior[:, -1:, None]
    thicker = np.triu(np.ones((beyond.shape[1],) * 2))
    beyond = (1 - THICKER_SHARE) * beyond + THICKER_SHARE * (_shares(thicker) @ beyond)
    share = _shares_elsewhere(is_given)[:, None, None]
    visited = on_floor.mean(axis=1)[:, None, :, None] * (1 - share)  # (A, 1, U, shares)
    either = visited + beyond[..., None] * share
    none = NONE_ELSEWHERE_LONE if lone else NONE_ELSEWHERE
    log_weight = np.log(either).sum(axis=0)
    log_weight += np.log(np.where(SHARES_ELSEWHERE, (1 - none) / (len(SHARES_ELSEWHERE) - 1), none))
    log_weight -= 0.5 * (USUAL_POWERS_DB[:, None] / USUAL_SIGMA_DB) ** 2
    weight = np.exp(log_weight - log_weight.max())
    weight /= weight.sum()
    is_visited = (weight * visited / either).sum(axis=(1, 3))  # (A, U)
    floors = (on_floor / on_floor.sum(axis=1, keepdims=True) * is_visited[:, None]).sum(axis=2)
    return np.c_[floors, 1 - floors.sum(axis=1)], float(weight[..., 1:].sum())


def _shares_elsewhere(is_given: Mask) -> Floats:
    """(A, shares) A floor that is given stands whatever the share is."""
    return np.where(is_given[:, None], 0.5, SHARES_ELSEWHERE)


def _power_prior(excess_db: Floats) -> Floats:
    return _shares(shadow_density(excess_db, AP_POWER_DB))


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _nearest(grid: Floats, values: Floats) -> Ints:
    return np.searchsorted((grid[1:] + grid[:-1]) / 2, values)
