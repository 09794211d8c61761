"""The part of a site in which a proposal is refined, so that a large site costs it no more."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ftm_localization.learning.graph.state import State
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.pool import SAME_BASIN_SHARE, apart
from ftm_localization.learning.search.score import Scorer
from ftm_localization.model.arrays import Mask

# A small proposal involves this many APs around its own. Of any, so many more are held.
NEIGHBOURHOOD, RIM = 10, 4
# A subproblem with more of the APs would save too little.
LOCAL_SHARE = 0.65


class Subproblem:
    """The inner APs are free. Those at the rim hold the rest of the site's say."""

    def __init__(self, whole: Scorer, parent: Hypothesis, around: tuple[int, ...]) -> None:
        self.parent, self.scorer = parent, whole
        self.nodes = np.ones(len(parent.state.track), bool)
        near = self._near = neighbourhood(whole, parent, around)
        self.is_local = bool(near.sum() < LOCAL_SHARE * whole.graph.heard.sum())
        if self.is_local:
            self.nodes = near[whole.graph.nearest_ap]
            if len(around) == 1:
                ap = whole.landmarks.ap_of(parent.faults)[around[0]]
                self.nodes |= whole.graph.nodes_of(whole.graph.ranges.ap == ap)
            self.scorer = whole.part(self.nodes, neighbourhood(whole, parent, around, rim=0))
        self.start = self.within(parent)

    def within(self, hypothesis: Hypothesis) -> Hypothesis:
        state = hypothesis.state.with_track(hypothesis.state.track[self.nodes])
        return Hypothesis(self.scorer.graph.nodes, state, hypothesis.faults)

    def held(self, guess: Hypothesis) -> Hypothesis:
        """With the APs that are not free where the parent has them."""
        aps, held = guess.state.aps.copy(), np.flatnonzero(~self.scorer.free_aps)
        aps[held] = self.parent.state.aps[held]
        return guess.with_state(replace(guess.state, aps=aps))

    @cached_property
    def outside_score(self) -> float:
        """What the rest of the site adds, so a guess scores what it gains here over its parent."""
        return self.parent.score - self.scorer.refined(self.start).score if self.is_local else 0.0

    def within_parent(self, own: Hypothesis) -> Hypothesis:
        track = self.parent.state.track.copy()
        track[self.nodes] = own.state.track
        return Hypothesis(self.parent.nodes, own.state.with_track(track), own.faults)

    def whole(self, refined: Hypothesis) -> Hypothesis:
        return replace(self.within_parent(refined), score=refined.score + self.outside_score)

    def variant(self, whole: Hypothesis) -> Variant:
        return Variant(whole, self.parent, self.nodes, self._near, self.scorer.free_aps)


@dataclass(frozen=True, eq=False)
class Variant:
    """What a hypothesis changes in its parent, within one subproblem."""

    hypothesis: Hypothesis
    parent: Hypothesis
    nodes: Mask
    near: Mask  # (A,) the APs that the subproblem involves
    free: Mask  # (A,)

    def carried_to(self, scorer: Scorer, other: Hypothesis) -> Hypothesis | None:
        """The same change in another parent, unless that differs nearby or in its faults."""
        limit_m = SAME_BASIN_SHARE * scorer.distinct_m
        moved = apart(scorer.positions(other), scorer.positions(self.parent), limit_m)
        if other.faults != self.parent.faults or (moved & self.near).any():
            return None
        own, held = self.hypothesis, np.flatnonzero(~self.free)
        aps = own.state.aps.copy()
        aps[held] = other.state.aps[held]
        track = np.where(self.nodes[:, None], own.state.track, other.state.track)
        score = other.score + own.score - self.parent.score
        return replace(own, state=State(track, aps, other.state.devices), score=score)


def neighbourhood(
    scorer: Scorer, parent: Hypothesis, around: tuple[int, ...], rim: int = RIM
) -> Mask:
    """(A,) the APs nearest to any of these landmarks, or all where there is none."""
    graph, positions = scorer.graph, parent.state.ap_positions
    near = np.full(graph.ap_count, not around)
    if around:
        distance_m = abs(positions[: graph.ap_count, None] - positions[list(around)]).min(axis=1)
        size = NEIGHBOURHOOD - RIM
        order = np.argsort(np.where(graph.heard, distance_m, np.inf), kind="stable")
        near[order[: max(size, len(around)) + rim]] = True
        near[scorer.landmarks.ap_of(parent.faults)[list(around)]] = True
    return near
