"""The one search loop: propose, refine, score, merge, and keep the best few."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ftm_localization.learning.faults import ABOUT_APS, Faults
from ftm_localization.learning.graph.objective import minimize
from ftm_localization.learning.graph.state import OFFSET
from ftm_localization.learning.search.history import History
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.placement import improved_track
from ftm_localization.learning.search.pool import PLAUSIBLE_GAP, SAME_BASIN_SHARE, Pool, apart
from ftm_localization.learning.search.proposals import (
    OTHER_TRACK,
    RESTART,
    Proposal,
    all_proposals,
    layout_proposals,
)
from ftm_localization.learning.search.score import WIDENING, Scorer
from ftm_localization.learning.search.subproblem import Subproblem, Variant
from ftm_localization.model.arrays import Floats, Mask
from ftm_localization.model.geometry import Similarity

# A rival that trails by up to this may only have a mirror image to lose, so it is searched too, for
# so many guesses after each change of leader. Each counts against it by the last number.
HOPEFUL_GAP, PATIENCE, GAP_PER_GUESS = 15.0, 25, 0.2
# A lead this small is not worth searching everything again.
TIE = 0.5
# So many rivals that trail by less than this get their tracks mended.
CLOSE_RIVALS, CLOSE_GAP = 3, 1.5
# So many rough guesses are remembered, so that one like them is not refined again.
REMEMBERED = 100


class Search:
    """Works through the leader's proposals, and then through those of its closest rivals."""

    def __init__(self, scorer: Scorer, start: Hypothesis) -> None:
        self._history = History()
        self.work = 0.0
        self.rescore(scorer, start)

    def rescore(self, scorer: Scorer, start: Hypothesis) -> None:
        """Begin a new pool on new terms. What has been tried stays so."""
        self.scorer, self.pool = scorer, Pool(scorer, scorer.refined(start.on(scorer.graph.nodes)))
        self._history.forget(OTHER_TRACK)
        self._part: Subproblem | None = None
        self._seen: dict[Faults, deque[Floats]] = defaultdict(lambda: deque(maxlen=REMEMBERED))
        self._variants: list[Variant] = []

    def run(self, due: Callable[[Proposal], bool], budget: float) -> list[Proposal]:
        """Try what is due, and all that a new leader calls for. Returns what the budget left."""
        for proposal in all_proposals(self.scorer, self.pool.leader):
            if not due(proposal):
                self._history.note(proposal, self.pool.leader)
        patience, work_before = 0, self.work
        while True:
            leader, queue = self.pool.leader, self._queue()
            patience = PATIENCE if RESTART in queue else patience
            while queue and self.work < budget and self._leads(leader):
                improved = same_mode(self.scorer, leader, self.pool.leader)
                self.attempt(queue.pop(0), self.pool.leader if improved else leader)
            if self.work >= budget:
                return self._queue()
            if self._leads(leader):
                self._carry_variants()
            self._explore_rivals(leader, patience)
            if self._leads(leader) and self.work > work_before:
                self._mend_close_rivals()
            if self._leads(leader):
                return []

    def attempt(self, proposal: Proposal, parent: Hypothesis) -> int:
        """Refine each of the proposal's guesses, and offer it to the pool. Returns their number."""
        self._history.note(proposal, parent)
        part = self._subproblem(parent, proposal.around)
        guesses = proposal.guesses(part.scorer, part.start, *proposal.arguments)
        return self._refine(part, guesses, proposal.rough)

    def graft(
        self, rival: Hypothesis, base: Hypothesis, gap: float = 0.0, news: Mask | None = None
    ) -> None:
        """Try on the leader that in which a rival differs from its base.

        Where none of its nodes has news, it trails by the gap that it had.
        """
        leader, limit_m = self.pool.leader, SAME_BASIN_SHARE * self.scorer.distinct_m
        changed = apart(self.scorer.positions(rival), self.scorer.positions(base), limit_m)
        part = self._subproblem(leader, tuple(np.flatnonzero(changed).tolist()))
        is_free, index = part.scorer.free_aps, self.scorer.landmarks.index
        elsewhere = {
            fault
            for fault in (*leader.faults, *rival.faults)
            if fault.kind in ABOUT_APS and not is_free[index[fault.subject]]
        }
        faults = rival.faults.minus(*elsewhere).plus(*(elsewhere & leader.faults.members))
        guess = part.within(rival.with_faults(faults, {**leader.origins, **rival.origins}))
        if news is None or news[part.nodes].any() or not same_mode(self.scorer, base, leader):
            self._refine(part, [guess], rough=False)
        else:
            self.pool.add(replace(part.within_parent(part.held(guess)), score=leader.score + gap))

    def _subproblem(self, parent: Hypothesis, around: tuple[int, ...]) -> Subproblem:
        """The last one serves again if it has these APs free."""
        last, aps = self._part, self.scorer.landmarks.ap_of(parent.faults)[list(around)]
        fits = last and last.parent is parent and last.is_local and len(aps) > 1
        if not (last and fits and last.scorer.free_aps[aps].all()):
            last = self._part = Subproblem(self.scorer, parent, around)
        return last

    def _queue(self) -> list[Proposal]:
        """What the leader has not had tried, with repeats for a changed layout last."""
        leader = self.pool.leader
        proposals = dict.fromkeys(all_proposals(self.scorer, leader))
        waiting = [
            each for each in proposals if not self._history.covers(self.scorer, each, leader)
        ]
        return sorted(waiting, key=self._history.count)

    def _carry_variants(self) -> None:
        """Give the leader the gains and the rivals that were found for its forebears elsewhere."""
        for variant in sorted(self._variants, key=lambda v: v.hypothesis.score - v.parent.score):
            leader = self.pool.leader
            if variant.parent is not leader and (same := variant.carried_to(self.scorer, leader)):
                self._add_local(same)

    def _mend_close_rivals(self) -> None:
        """A rival has had one descent and the leader many, which is enough to tip a close race."""
        pool = self.pool
        close = [
            (rival, tuple(np.flatnonzero(dissent).tolist()))
            for rival, gap, dissent in zip(pool.members, pool.gaps, pool.dissent)
            if 0 < gap < CLOSE_GAP and dissent.any()
        ]
        for rival, around in close[:CLOSE_RIVALS]:
            part = self._subproblem(rival, around)
            state = improved_track(part.scorer.objective(rival.faults), part.start.state)
            mended = part.scorer.refined(part.start.with_state(state))
            self.work += part.nodes.mean()
            add = self._add_local if part.is_local else pool.add
            add(part.whole(part.scorer.refined(mended)))

    def _explore_rivals(self, leader: Hypothesis, patience: int) -> None:
        spent: dict[Hypothesis, float] = defaultdict(float)
        queues: dict[Hypothesis, Iterator[Proposal]] = {}
        while patience > 0 and self._leads(leader):
            pool = self.pool
            ranks = [
                gap + spent[rival] if rival.faults != leader.faults or dissent.sum() > 1 else np.inf
                for rival, gap, dissent in zip(pool.members, pool.gaps, pool.dissent)
            ]
            best = int(np.argmin(ranks))
            if ranks[best] > HOPEFUL_GAP:
                return
            rival = pool.members[best]
            if rival not in queues:
                aps = pool.dissent[best][self.scorer.landmarks.ap_of(rival.faults)]
                queues[rival] = layout_proposals(self.scorer, rival, aps)
            proposal = next(
                (p for p in queues[rival] if not self._history.covers(self.scorer, p, rival)), None
            )
            count = self.attempt(proposal, rival) if proposal else 0
            spent[rival] += GAP_PER_GUESS * count if proposal else np.inf
            patience -= count

    def _refine(self, part: Subproblem, guesses: Iterable[Hypothesis], rough: bool) -> int:
        scorer, count = part.scorer, 0
        for guess in map(part.held, guesses):
            self.work, count = self.work + part.nodes.mean(), count + 1
            if rough:
                wide = scorer.objective(guess.faults).widened(WIDENING)
                guess = guess.with_state(minimize(wide, guess.state, 4, 0.15).state)
                guess = scorer.acquitted(guess)
                if self._is_known(guess, part.parent):
                    continue
            target = self.pool.leader.score + PLAUSIBLE_GAP - part.outside_score
            refined = scorer.refined(guess, target)
            if refined.score < target + HOPEFUL_GAP:
                self._offer(part.whole(refined), part)
        return count

    def _offer(self, hypothesis: Hypothesis, part: Subproblem) -> None:
        leader, scorer, parent = self.pool.leader, self.scorer, part.parent
        if part.is_local:
            moved = apart(scorer.positions(hypothesis), scorer.positions(parent), scorer.distinct_m)
            # Whatever it has gained in its parent's basin, it may have lost outside its nodes.
            if not moved.any() and hypothesis.faults == parent.faults:
                return
            if hypothesis.score - parent.score < PLAUSIBLE_GAP:
                self._variants.append(part.variant(hypothesis))
            self._add_local(hypothesis)
        elif _is_gauge_free(scorer, hypothesis):
            self.pool.add(_aligned(scorer, hypothesis, leader))
        else:
            self.pool.add(hypothesis)

    def _add_local(self, hypothesis: Hypothesis) -> None:
        """A score from a subproblem is an estimate, whose errors would add up from lead to lead."""
        if hypothesis.score < self.pool.leader.score:
            hypothesis, self.work = self.scorer.refined(hypothesis), self.work + 1
        self.pool.add(hypothesis)

    def _is_known(self, guess: Hypothesis, parent: Hypothesis) -> bool:
        """Whether wide noise has taken a guess where its parent is, or an earlier guess went."""
        layout, limit_m = (
            guess.state.aps[:, : OFFSET + 1],
            SAME_BASIN_SHARE * self.scorer.distinct_m,
        )
        seen = self._seen[guess.faults]
        others = (
            [*seen, parent.state.aps[:, : OFFSET + 1]] if parent.faults == guess.faults else seen
        )
        if others and (abs(layout - np.array(others)).max(axis=(1, 2)) < limit_m).any():
            return True
        seen.append(layout)
        return False

    def _leads(self, hypothesis: Hypothesis) -> bool:
        """Whether the leader is still this one, or only ties with it."""
        leader = self.pool.leader
        tied = hypothesis.faults == leader.faults and hypothesis.score < leader.score + TIE
        return tied or same_mode(self.scorer, hypothesis, leader)


def same_mode(scorer: Scorer, one: Hypothesis, other: Hypothesis) -> bool:
    """Whether two hypotheses blame the same, and have no AP at distinct positions."""
    blamed = [
        [(f.kind, f.subject, f.lasts, f.swapped_with) for f in each.faults] for each in (one, other)
    ]
    moved = apart(scorer.positions(one), scorer.positions(other), scorer.distinct_m)
    return blamed[0] == blamed[1] and not moved.any()


def _is_gauge_free(scorer: Scorer, hypothesis: Hypothesis) -> bool:
    """Whether it can be turned as a whole at no cost."""
    objective = scorer.objective(hypothesis.faults)
    anchors = (objective.priors.given & objective.graph.heard).sum()
    return bool(anchors < 2 and not objective.motion.reference_precision.any())


def _aligned(scorer: Scorer, hypothesis: Hypothesis, leader: Hypothesis) -> Hypothesis:
    own, target = scorer.positions(hypothesis), scorer.positions(leader)
    common = np.isfinite(own + target)
    if not common.any():
        return hypothesis
    may_mirror = not scorer.graph.nodes.has_odometry.any()
    fit = Similarity.robust(own[common], target[common], scorer.distinct_m, may_mirror)
    return replace(hypothesis, state=hypothesis.state.transformed(fit))
