"""A partition in finer groups, so that two floors which have passed for one are compared again."""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.floors.attenuation import Attenuation
from ftm_localization.learning.floors.partition import NONE, Partition
from ftm_localization.learning.floors.soundings import Soundings
from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.floors import SHADOW_DB

# A mean level rests on at least this precision, so that a single sounding makes no change.
MIN_PRECISION = SHADOW_DB**-2


def split_up(soundings: Soundings, partition: Partition, fit: Attenuation) -> Partition:
    """Each unbroken stay in two groups, with the APs that were strongest in them."""
    floor, block, ap = partition.of_block, soundings.block, soundings.ap
    begins = np.isinf(soundings.gap_s) | (np.diff(floor, prepend=NONE) != 0)
    own = np.flatnonzero((floor[block] == partition.of_ap[ap]) & (floor[block] != NONE))
    for rows in np.split(own, np.flatnonzero(np.diff(np.cumsum(begins)[block[own]])) + 1):
        if len(rows):
            precision = soundings.precision[rows]
            begins[_change_point(block[rows], ap[rows], fit.level_db[rows], precision)] = True
    stay = np.cumsum(begins)
    votes = np.zeros((soundings.ap_count, stay[-1] + 1))
    np.add.at(votes, (ap[own], stay[block[own]]), soundings.weight[own] / (1 + soundings.rank[own]))
    of_ap = np.where(votes.any(axis=1), votes.argmax(axis=1), NONE)
    return Partition(int(stay[-1]) + 1, np.where(floor == NONE, NONE, stay), of_ap)


def _change_point(block: Ints, ap: Ints, level_db: Floats, precision: Floats) -> int:
    """The block from which on the APs' levels differ most from those before."""
    aps, column = np.unique(ap, return_inverse=True)
    sums = np.zeros((2, block[-1] - block[0] + 2, len(aps)))
    sums[:, block - block[0] + 1, column] = precision, precision * level_db
    before = sums.cumsum(axis=1)[:, :-1]
    after = sums.sum(axis=1, keepdims=True) - before
    explained = sum(total**2 / (weight + MIN_PRECISION) for weight, total in (before, after))
    return int(block[0] + np.sum(explained, axis=1).argmax())
