"""When to search again. New evidence calls for a search, and it also earns the trials for one."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ftm_localization.learning.joint.places import LEAST_PLACES
from ftm_localization.model.arrays import Floats, Ints

# An AP is searched again once it has been heard from this many times as many places, and sooner
# while it has a close rival.
SETTLED_GROWTH, DOUBTFUL_GROWTH, CLOSE_GAP = 1.6, 1.1, 10.0
# The sketch is drawn again, and the whole search is begun afresh, at this growth of all evidence.
SKETCH_GROWTH, RESTART_GROWTH, FIRST_RESTART_KEYFRAMES = 1.5, 2.5, 1000
TIED_GAP, TIED_RESTART_GROWTH, RESTART_TRIALS_PER_AP = 3.0, 1.25, 8
# Searching takes a fixed small share of a core, whatever the evidence is like.
TRIALS_PER_KEYFRAME, MOST_CREDIT, FIRST_CREDIT = 0.6, 200.0, 20.0
SKETCH_TRIALS, LEAST_TRIALS = 12, 12


@dataclass(frozen=True, eq=False)
class Effort:
    searched_places: Floats  # (A,) from how many places the AP had been heard at its last search
    sketched_places: float  # the same over all APs, at the last sketch
    keyframe_id: int  # the newest one
    restarted_id: int  # the newest one at the last search from nothing
    credit: float  # in trials

    @classmethod
    def first(cls, places: Floats, keyframe_id: int) -> Effort:
        return cls(places, places.sum(), keyframe_id, keyframe_id, FIRST_CREDIT)

    def grown(self, searched_places: Floats, keyframe_id: int) -> Effort:
        earned = TRIALS_PER_KEYFRAME * (keyframe_id - self.keyframe_id)
        credit = min(self.credit + earned, max(MOST_CREDIT, earned))
        return replace(
            self, searched_places=searched_places, keyframe_id=keyframe_id, credit=credit
        )

    def restart_due(self, places: Floats, gap: Floats) -> bool:
        """Of two layouts that tie, the one in place has the edge. Starting afresh removes it."""
        tied = ((gap < TIED_GAP) & (places >= LEAST_PLACES)).any()
        if tied and self.credit >= min(RESTART_TRIALS_PER_AP * len(gap) / 2, MOST_CREDIT):
            return self.keyframe_id > TIED_RESTART_GROWTH * self.restarted_id
        return self.keyframe_id > max(RESTART_GROWTH * self.restarted_id, FIRST_RESTART_KEYFRAMES)

    def sketch_due(self, places: Floats) -> bool:
        return bool(places.sum() > SKETCH_GROWTH * self.sketched_places)

    def due(self, places: Floats, gap: Floats) -> Ints:
        """The APs to search around now, the most urgent first."""
        allowed = np.where(gap < CLOSE_GAP, DOUBTFUL_GROWTH, SETTLED_GROWTH)
        urgency = (places >= LEAST_PLACES) * places / (allowed * self.searched_places + 1.0)
        order = np.argsort(-urgency, kind="stable")
        return np.asarray(order[(urgency[order] > 1) & (self.credit >= LEAST_TRIALS)])

    def spent(self, places: Floats, visited: Ints, sketched: bool, trials: int) -> Effort:
        searched = self.searched_places.copy()
        searched[visited] = places[visited]
        return replace(
            self,
            searched_places=searched,
            sketched_places=places.sum() if sketched else self.sketched_places,
            credit=self.credit - trials - SKETCH_TRIALS * sketched,
        )

    def restarted(self, places: Floats) -> Effort:
        credit = max(self.credit - RESTART_TRIALS_PER_AP * len(places), -MOST_CREDIT / 2)
        return Effort(places, places.sum(), self.keyframe_id, self.keyframe_id, credit)
