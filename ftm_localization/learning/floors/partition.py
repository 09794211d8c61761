"""Blocks and APs in groups, each of which is taken for one floor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats, Ints, Mask

NONE = -1


@dataclass(frozen=True, eq=False)
class Partition:
    count: int
    of_block: Ints  # (B,) the group, or NONE
    of_ap: Ints  # (A,)

    def renumbered(self, new: Ints) -> Partition:
        """`new` has a label or NONE for each group. Those with the same label become one."""
        labels, index = np.unique(np.append(new, NONE), return_inverse=True)
        return Partition(len(labels) - 1, index[self.of_block] - 1, index[self.of_ap] - 1)

    def keeping(self, groups: Mask) -> Partition:
        return self.renumbered(np.where(groups, np.arange(self.count), NONE))

    def joined(self, one: int, other: int) -> Partition:
        groups = np.arange(self.count)
        return self.renumbered(np.where(groups == other, one, groups))

    def sizes(self, group_of: Ints) -> Ints:
        return np.bincount(group_of[group_of != NONE], minlength=self.count)

    def majority(self, group_of: Ints, floor: Floats) -> tuple[Floats, Ints]:
        """For each group, the floor that most members give, or NaN, and how many give it."""
        floors, votes = np.full(self.count, np.nan), np.zeros(self.count, int)
        given = np.isfinite(floor) & (group_of != NONE)
        for group in np.unique(group_of[given]):
            named, counts = np.unique(floor[given & (group_of == group)], return_counts=True)
            floors[group], votes[group] = named[counts.argmax()], counts.max()
        return floors, votes
