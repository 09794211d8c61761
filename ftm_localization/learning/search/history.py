"""Which proposals have been tried from which hypotheses, so that none is repeated in vain."""

from __future__ import annotations

from collections import defaultdict

from ftm_localization.learning.faults import ABOUT_APS
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.proposals import Needs, Proposal
from ftm_localization.learning.search.score import Scorer
from ftm_localization.learning.search.subproblem import neighbourhood
from ftm_localization.model.arrays import Mask

# A proposal is repeated for other layouts only this often. Beyond that the leader is drifting among
# near ties, and their APs are ambiguous whichever wins.
MAX_LAYOUTS = 3


class History:
    def __init__(self) -> None:
        self._parents: dict[Proposal, list[Hypothesis]] = defaultdict(list)
        self._changes: dict[tuple[Hypothesis, Hypothesis], tuple[Mask, Mask] | None] = {}

    def note(self, proposal: Proposal, parent: Hypothesis) -> None:
        self._parents[proposal].append(parent)

    def forget(self, proposal: Proposal) -> None:
        self._parents[proposal].clear()

    def count(self, proposal: Proposal) -> int:
        return len(self._parents[proposal])

    def covers(self, scorer: Scorer, proposal: Proposal, parent: Hypothesis) -> bool:
        """Whether it was tried from a parent that was the same in all that it depends on."""
        sees_layout = proposal.needs is Needs.LAYOUT and self.count(proposal) < MAX_LAYOUTS
        for earlier in self._parents[proposal]:
            if proposal.needs is Needs.NOTHING:
                return True
            if (earlier, parent) not in self._changes:
                self._changes[earlier, parent] = _changes(scorer, earlier, parent)
            if changes := self._changes[earlier, parent]:
                changed = changes[sees_layout]
                if not (
                    changed.any() and changed[neighbourhood(scorer, parent, proposal.around)].any()
                ):
                    return True
        return False


def _changes(scorer: Scorer, one: Hypothesis, other: Hypothesis) -> tuple[Mask, Mask] | None:
    """Where APs differ in faults, and in faults or position. None if devices differ."""
    blames = ({(fault.kind, fault.subject) for fault in each.faults} for each in (one, other))
    moved = abs(scorer.positions(one) - scorer.positions(other)) > scorer.distinct_m
    blamed = moved & False
    for kind, subject in set.symmetric_difference(*blames):
        if kind not in ABOUT_APS:
            return None
        blamed[scorer.landmarks.index[subject]] = True
    return blamed, blamed | moved
