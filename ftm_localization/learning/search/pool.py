"""The few hypotheses worth keeping, and what they say together."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ftm_localization.learning.faults import Kind
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.score import Scorer
from ftm_localization.model.arrays import Floats, Mask, Points
from ftm_localization.model.geometry import Similarity

# Hypotheses whose APs all lie within this share of a distinct position are in one basin.
SAME_BASIN_SHARE = 1 / 3
# A rival that trails by more than this has no say in the map.
PLAUSIBLE_GAP = 4.0
# By chance alone, a rival that moves one AP can trail by this much.
CHANCE_GAP = 0.6
# A wrong survey is priced this much too high, against false alarms. To trust a map, caution asks
# for the opposite, so a rival that blames another survey gets it back.
ALARM_CAUTION = 1.0
# So many of the best are kept whatever their scores, as the search may yet improve them.
KEPT_BEST = 12


class Pool:
    """`members` are in order of score, the leader first."""

    def __init__(self, scorer: Scorer, leader: Hypothesis) -> None:
        self.scorer, self.members = scorer, [leader]
        self.positions: Points = scorer.positions(leader)[None]  # (members, A)

    @property
    def leader(self) -> Hypothesis:
        return self.members[0]

    @property
    def gaps(self) -> Floats:
        """The log posterior ratio of the leader to each member."""
        return np.array([member.score - self.leader.score for member in self.members])

    @property
    def dissent(self) -> Mask:
        """(members, A) where a member has an AP elsewhere than the leader has it."""
        return apart(self.positions, self.positions[0], self.scorer.distinct_m)

    def add(self, hypothesis: Hypothesis) -> None:
        """Of two in one basin the better stays. So does the best that dissents about each AP."""
        positions = self.scorer.positions(hypothesis)
        twin = ~apart(self.positions, positions, SAME_BASIN_SHARE * self.scorer.distinct_m).any(
            axis=1
        )
        if (self.gaps[twin] + self.leader.score <= hypothesis.score).any():
            return
        self.members = [*self.members, hypothesis]
        self.positions = np.vstack([self.positions, positions])
        order = np.argsort([member.score for member in self.members], kind="stable")
        self._keep(order[~np.append(twin, False)[order]].tolist())
        best = np.arange(len(self.members)) < KEPT_BEST
        self._keep(np.flatnonzero(best | self.decisive).tolist())

    @property
    def decisive(self) -> Mask:
        """The members that give some AP its max-marginal, and are plausible."""
        first = np.isin(range(len(self.members)), self.dissent.argmax(axis=0))
        return np.asarray(first & (self.gaps > 0) & (self.gaps < PLAUSIBLE_GAP))

    def transform(self, transform: Similarity) -> None:
        """Into another frame, where nothing ties the members to theirs."""
        self.members = [replace(m, state=m.state.transformed(transform)) for m in self.members]
        self.positions = transform(self.positions)

    def rivals(self) -> Points:
        """(A,) each AP's best other position, or NaN."""
        dissent = self.dissent
        best, exists = dissent.argmax(axis=0), dissent.any(axis=0)
        position = self.positions[best, np.arange(len(best))]
        return np.where(exists, position, np.nan)

    @property
    def margins(self) -> Floats:
        """(A,) the least by which a rival that moves the AP trails, beyond what chance can give.

        Chance differences between two layouts grow with the root of the APs in which they differ.
        """
        dissent = self.dissent
        blamed = [member.faults.lasting(Kind.WRONG_SURVEY) for member in self.members]
        refund = ALARM_CAUTION * np.array([bool(each - blamed[0]) for each in blamed])
        margins = self.gaps - refund - CHANCE_GAP * np.sqrt(dissent.sum(axis=1))
        return np.asarray(np.where(dissent, margins[:, None], np.inf).min(axis=0))

    def _keep(self, indices: list[int]) -> None:
        self.members = [self.members[index] for index in indices]
        self.positions = self.positions[indices]


def apart(one: Points, other: Points, limit_m: float) -> Mask:
    """Where two positions differ by more than the limit, or only one of them is known."""
    return np.asarray((abs(one - other) > limit_m) | (np.isnan(one) != np.isnan(other)))
