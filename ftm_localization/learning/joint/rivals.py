"""The runner-up places that a search has met."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.joint.estimate import Estimate
from ftm_localization.model.arrays import Floats, Mask, Points

# Two places for an AP are rivals, not one place and its error, if they are this far apart.
DISTINCT_M = 3.0


@dataclass(frozen=True, eq=False)
class Rivals:
    """For each AP, its best other place, and how much worse that fits."""

    place: Points
    gap: Floats

    @classmethod
    def none(cls, count: int) -> Rivals:
        return cls(np.full(count, np.nan, complex), np.full(count, np.inf))

    @classmethod
    def unsearched(cls, count: int) -> Rivals:
        """Until a search has been made, any other place may fit as well."""
        return cls(np.full(count, np.nan, complex), np.zeros(count))

    def note(self, best: Estimate, other: Estimate, gap: float) -> None:
        closer = (abs(best.ap_places - other.ap_places) > DISTINCT_M) & (gap < self.gap)
        self.place[closer], self.gap[closer] = other.ap_places[closer], gap

    def keep(self, older: Rivals, aps: Mask) -> None:
        """Take over the older rivals of these APs, unless closer ones have turned up."""
        kept = aps & (older.gap < self.gap)
        self.place[kept], self.gap[kept] = older.place[kept], older.gap[kept]
