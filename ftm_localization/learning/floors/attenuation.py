"""What explains the levels, given a partition.

level = device's gain + AP's power - walls' loss per metre * range - loss between the floors
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.floors.partition import NONE, Partition
from ftm_localization.learning.floors.soundings import Soundings
from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.floors import (
    AP_POWER_DB,
    MAX_SLAB_DB,
    OPEN_SHARE,
    level_density,
    shadow_density,
)

BACKFITS = 5
# The priors' deviations: of a gain against the strongest APs' level, and of the walls' loss.
GAIN_DB, WALLS_SIGMA_DB_PER_M = 5.0, 0.3
# Floors that do not hear each other are at least a thick slab apart, give or take this.
UNHEARD_DB = 20.0
# Levels are referred to the range at which the strongest AP usually is.
USUAL_RANGE_M = 6.0
# Within this range, few paths cross a heavy wall.
NEAR_M = 8.0


@dataclass(frozen=True, eq=False)
class Attenuation:
    level_db: Floats  # (N,) of each sounding, less the gain and the walls
    loss_db: Floats  # (F, F) symmetric, with none within a floor
    loss_sigma_db: Floats  # (F, F)
    near_loss_db: Floats  # (F, F) the same from short ranges alone, and 0 where there are none
    heard: Floats  # (F, F) the soundings from one floor to another

    @classmethod
    def fitted(cls, soundings: Soundings, partition: Partition) -> Attenuation:
        """By backfitting: each term in turn is the ridge estimate from what the others leave."""
        count, device, ap = partition.count, soundings.device, soundings.ap
        here, there = partition.of_block[soundings.block], partition.of_ap[ap]
        precision = soundings.precision * (here != NONE) * (there != NONE)
        pair = (np.minimum(here, there) * count + np.maximum(here, there)).clip(0)
        across, beyond_m = here != there, soundings.range_m - USUAL_RANGE_M

        def ridge(group: Ints, rest_db: Floats, weight: Floats, sigma_db: float) -> Floats:
            total = np.bincount(group, weight * rest_db, count**2)
            return np.asarray(total / (np.bincount(group, weight, count**2) + sigma_db**-2))

        gain: Floats = np.zeros(len(ap))
        power, walls = gain, gain
        through = across.astype(float)  # the chance that a sounding came through the slabs
        for _ in range(BACKFITS):
            beyond_db = gain + power - walls - soundings.level_db - MAX_SLAB_DB
            losses = MAX_SLAB_DB + ridge(pair, beyond_db, precision * through, UNHEARD_DB)
            error_db, sigma_db = -beyond_db - MAX_SLAB_DB, soundings.sigma_db
            is_open = OPEN_SHARE * shadow_density(error_db, sigma_db)
            through = across * (1 - is_open / level_density(error_db, losses[pair], sigma_db))
            clear_db = soundings.level_db + through * losses[pair]
            gain = ridge(device, clear_db - power + walls, precision, GAIN_DB)[device]
            slope = (precision * beyond_m) @ (gain + power - clear_db)
            walls = beyond_m * slope / (precision @ beyond_m**2 + WALLS_SIGMA_DB_PER_M**-2)
            power = ridge(ap, clear_db - gain + walls, precision, AP_POWER_DB)[ap]
        sigmas = (np.bincount(pair, precision * through, count**2) + UNHEARD_DB**-2) ** -0.5
        near = precision * across * (soundings.range_m < NEAR_M)
        near_db = ridge(pair, gain + power - walls - soundings.level_db, near, GAIN_DB)
        halves = (np.triu(each.reshape(count, count), 1) for each in (losses, sigmas, near_db))
        loss_db, sigma_db, near_db = (half + half.T for half in halves)
        heard = np.ones((count + 1, count + 1))
        np.add.at(heard, (here, there), soundings.weight)
        level_db = soundings.level_db - gain + walls
        return cls(level_db, loss_db, sigma_db, near_db, heard[:NONE, :NONE])
