"""Flights of stairs and lift rides, as a barometer shows them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.floors.partition import NONE, Partition
from ftm_localization.learning.floors.soundings import Soundings
from ftm_localization.model.arrays import Floats, Ints, Mask
from ftm_localization.model.floors import MIN_CLIMB_M

# From one block to the next, slow stairs rise more than this, and noise and weather less.
RISING_M = 0.5
# The rises of so many climbs add up to well within a storey.
IN_A_ROW = 5


@dataclass(frozen=True, eq=False)
class Climbs:
    """Each flight or ride, and each series of them, that ends on another floor than it began."""

    start: Ints  # (C,) the last block before each
    end: Ints  # (C,) the first block after it
    rise_m: Floats  # (C,)
    step_m: Floats  # (B,) from the block before, or NaN
    climbing: Mask  # (B,) on the way from the block before
    steady: Mask  # (B,) at the altitude of the block before

    @classmethod
    def of(cls, soundings: Soundings) -> Climbs:
        altitude_m, linked = soundings.altitude_m, np.isfinite(soundings.gap_s)
        step_m = np.where(linked, np.diff(altitude_m, prepend=np.nan), np.nan)
        rising = abs(step_m) > RISING_M
        # With one block more on each side, which also bridges a landing.
        moving = (rising | np.roll(rising, 1) | np.roll(rising, -1)) & np.isfinite(step_m)
        edges = np.diff(moving.astype(int), append=0)
        start, end = np.flatnonzero(edges > 0), np.flatnonzero(edges < 0)
        rise_m = altitude_m[end] - altitude_m[start]
        real = abs(rise_m) > MIN_CLIMB_M
        climbing = np.zeros(len(moving), bool)
        for before, after in zip(start[real], end[real]):
            climbing[before + 1 : after + 1] = True
        start, end, risen_m = start[real], end[real], np.append(0.0, np.cumsum(rise_m[real]))
        first, more = np.divmod(np.arange(len(start) * IN_A_ROW), IN_A_ROW)
        first, last = first[first + more < len(start)], (first + more)[first + more < len(start)]
        run, rise_m = np.cumsum(np.isnan(step_m)), risen_m[last + 1] - risen_m[first]
        real = (run[start[first]] == run[end[last]]) & (abs(rise_m) > MIN_CLIMB_M)
        steady = np.isfinite(step_m) & ~moving
        return cls(start[first[real]], end[last[real]], rise_m[real], step_m, climbing, steady)

    def ends_in(self, partition: Partition) -> tuple[Ints, Ints]:
        """The group that each climb leaves and the one that it reaches, by most of each stay."""
        stay = np.cumsum(self.climbing | np.isnan(self.step_m))
        votes = np.zeros((stay[-1] + 1, partition.count + 1))
        np.add.at(votes, (stay, partition.of_block), partition.of_block != NONE)
        group = np.where(votes.any(axis=1), votes.argmax(axis=1), NONE)
        return group[stay[self.start]], group[stay[self.end]]
