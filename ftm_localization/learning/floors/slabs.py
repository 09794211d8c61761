"""Which groups are floors. One floor is the null hypothesis, so two must be shown to be apart.

A wall takes as much signal as a slab. But what lies behind a wall is further away than what lies
before it, and the APs of the next floor are as near as one's own.
"""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.floors.attenuation import Attenuation
from ftm_localization.learning.floors.climbs import Climbs
from ftm_localization.learning.floors.partition import NONE, Partition
from ftm_localization.learning.floors.soundings import Soundings
from ftm_localization.model.arrays import Floats, Mask
from ftm_localization.model.floors import MIN_SLAB_DB

# Fewer APs give no fix, and fewer blocks are no more than a landing.
MIN_APS, MIN_BLOCKS = 3, 5
SIGMAS = 2.0
# Sorting blocks and APs by their shadows alone makes about this much of a loss.
OPEN_DB = 2.0
# How often a range to the other group is shorter than one within the own. It is a half where one
# lies on the other, and from a sixth to over a third for two parts of one corridor.
STACKED_OVERLAP = 0.38
# Where two parts of a floor meet, most APs of both are heard. Up an atrium, only a few are.
ADJOINING_REACH = 0.6
RANGE_BINS_M = np.geomspace(2.0, 60.0, 24)
# One floor number may be a typing error.
FIRM_VOTES = 2


def floors_among(
    soundings: Soundings, climbs: Climbs, given: Floats, partition: Partition
) -> Partition:
    """Join the groups that nothing shows to be apart, and drop those that remain too small."""
    partition = _at_least(soundings, partition, 1, 2)
    while partition.count > 1:
        fit = Attenuation.fitted(soundings, partition)
        overlap = _overlap(soundings, partition)
        margin_db = SIGMAS * fit.loss_sigma_db
        stacked = (fit.loss_db - margin_db > OPEN_DB) & (overlap > STACKED_OVERLAP)
        stacked &= fit.near_loss_db > OPEN_DB
        adjoining = _reach(soundings, partition) > ADJOINING_REACH
        is_open = adjoining & (fit.loss_db + margin_db < MIN_SLAB_DB / 2)
        floor, firm = named_floors(soundings, given, partition)
        same, other = floor[:, None] == floor, abs(floor[:, None] - floor) > 0
        firm = firm[:, None] & firm
        apart = stacked | (other & firm) | ((other | _climbed(climbs, partition)) & ~is_open)
        apart &= ~(same & firm)
        if not apart.any():
            return partition.renumbered(np.zeros(partition.count, int))
        joinable = np.triu(~apart & (adjoining | same), 1)
        if not joinable.any():
            break
        least = np.where(joinable, np.where(same, 0.0, fit.loss_db + margin_db), np.inf).argmin()
        partition = partition.joined(*divmod(int(least), partition.count))
    return _at_least(soundings, partition, MIN_APS, MIN_BLOCKS)


def lie_over(soundings: Soundings, aps: Mask) -> bool:
    """Whether these APs are as near to a single floor's devices as the others are."""
    split = Partition(2, np.zeros(soundings.block_count, int), aps.astype(int))
    return bool(_overlap(soundings, split)[0, 1] > STACKED_OVERLAP)


def _at_least(soundings: Soundings, partition: Partition, aps: int, blocks: int) -> Partition:
    """The groups of this size, and those that a device says are floors."""
    stated = partition.majority(partition.of_block, soundings.stated)[1] > 0
    has_aps = partition.sizes(partition.of_ap[soundings.lasting]) >= aps
    return partition.keeping(stated | (has_aps & (partition.sizes(partition.of_block) >= blocks)))


def named_floors(soundings: Soundings, given: Floats, partition: Partition) -> tuple[Floats, Mask]:
    """Each group's floor by its devices and its APs, or NaN, and whether that is firm."""
    floor, votes = partition.majority(
        np.append(partition.of_block, partition.of_ap), np.append(soundings.stated, given)
    )
    return floor, votes >= FIRM_VOTES


def _overlap(soundings: Soundings, partition: Partition) -> Floats:
    """(F, F) the lesser overlap of the two directions, where they are heard."""
    here, there = partition.of_block[soundings.block], partition.of_ap[soundings.ap]
    used, count = (here != NONE) & (there != NONE), partition.count
    counts = np.zeros((count, count, len(RANGE_BINS_M) + 1))
    bins = np.searchsorted(RANGE_BINS_M, soundings.range_m)
    np.add.at(counts, (here[used], there[used], bins[used]), soundings.weight[used])
    total = counts.sum(axis=2)
    share = counts / np.where(total > 0, total, np.nan)[..., None]
    own = share[np.arange(count), np.arange(count), None]
    overlap = (share * (1 - own.cumsum(axis=2) + own / 2)).sum(axis=2)
    return np.asarray(np.nan_to_num(np.fmin(overlap, overlap.T)))


def _reach(soundings: Soundings, partition: Partition) -> Floats:
    """(F, F) how many of a group's APs another hears at best, against the usual number at home."""
    count, groups = partition.count, np.arange(partition.count)
    heard = np.zeros((soundings.block_count, count + 1))
    np.add.at(heard, (soundings.block, partition.of_ap[soundings.ap]), 1.0)
    most, total = np.zeros((2, count + 1, count + 1))
    np.maximum.at(most, partition.of_block, heard)
    np.add.at(total, partition.of_block, heard)
    usual = total[groups, groups] / partition.sizes(partition.of_block)
    reach = most[:NONE, :NONE] / np.maximum(usual, 1.0)
    return np.asarray(np.minimum(reach, reach.T))


def _climbed(climbs: Climbs, partition: Partition) -> Mask:
    """(F, F) whether a climb leads from one group to the other."""
    joined = np.zeros((partition.count + 1,) * 2, bool)
    joined[climbs.ends_in(partition)] = True
    np.fill_diagonal(joined, False)
    return np.asarray((joined | joined.T)[:NONE, :NONE])
