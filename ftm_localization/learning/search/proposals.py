"""Everything worth trying from a hypothesis. Cheap screens only order and bound it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ftm_localization.learning.faults import ABOUT_APS, Kind
from ftm_localization.learning.search import ap_faults, device_faults, mirrors, restarts, twists
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.score import Scorer
from ftm_localization.learning.search.subproblem import NEIGHBOURHOOD
from ftm_localization.model.arrays import Floats, Ints, Mask

GROUP_SIZES = (1, 2, 3, 5, 8, 13)
# Large groups overlap widely. One is tried only if this share of it is new at its size.
SMALL_GROUP, NEW_SHARE = 5, 0.4
# A group with more anchors cannot swing.
HINGE_ANCHORS = 2
# The fewer APs a site has, the further one of them can fold it, and the less a restart costs. So
# the number of restarts of each kind is this, divided by the number of APs.
RESTARTS_WITHOUT_AP, RESAMPLED_RESTARTS = 60, 20
# So many APs are left out in turn whether they misfit or not, and any other that misfits this much.
ALWAYS_LEFT_OUT, SUSPICIOUS = 2 * NEIGHBOURHOOD, 1.5


class Subject(Enum):
    """What a proposal's arguments index."""

    SITE = auto()
    REGION = auto()  # landmarks, though it is due more seldom
    LAYOUT = auto()  # landmarks
    AP = auto()
    DEVICE = auto()


class Needs(Enum):
    """What a proposal's guesses take from their parent. While that stays, they are not repeated."""

    LAYOUT = auto()  # and its faults
    FAULTS = auto()
    NOTHING = auto()


class Proposal(NamedTuple):
    """`guesses(scorer, parent, *arguments)` gives hypotheses for the search to refine."""

    guesses: Callable[..., Iterator[Hypothesis]]
    subject: Subject = Subject.SITE
    arguments: tuple[int, ...] = ()
    rough: bool = True  # whether its guesses need wider noise at first
    needs: Needs = Needs.LAYOUT

    @property
    def around(self) -> tuple[int, ...]:
        """The landmarks that its subproblem lies around, or none for the whole site."""
        return () if self.subject in (Subject.SITE, Subject.DEVICE) else self.arguments


RESTART = Proposal(restarts.restart, rough=False, needs=Needs.FAULTS)
FROM_GUESSES = Proposal(restarts.from_guesses, needs=Needs.FAULTS)
OTHER_TRACK = Proposal(mirrors.other_track, rough=False, needs=Needs.FAULTS)


def layout_proposals(scorer: Scorer, parent: Hypothesis, aps: Mask) -> Iterator[Proposal]:
    """Other layouts of these landmarks, under the parent's faults."""
    objective = scorer.objective(parent.faults)
    yield OTHER_TRACK
    yield Proposal(twists.other_hand)
    yield Proposal(twists.untwisted)
    for wing in mirrors.wings(objective, parent.state.ap_positions):
        yield Proposal(mirrors.folds, Subject.REGION, wing)
    covered = np.zeros((len(GROUP_SIZES), len(aps)), bool)
    for ap in np.flatnonzero(aps & objective.graph.heard).tolist():
        near = neighbours(scorer, parent, ap)
        yield Proposal(mirrors.other_position, Subject.LAYOUT, (ap,))
        if objective.priors.given[ap]:
            # The corridor has to bend as far as the next anchors.
            reach = near[np.cumsum(objective.priors.given[near]) <= HINGE_ANCHORS]
            others = sorted(set(reach.tolist()) - {ap})
            yield Proposal(twists.other_side, Subject.LAYOUT, (ap, *others))
        for size, done in zip(GROUP_SIZES, covered):
            is_new = size <= SMALL_GROUP or (~done[near[:size]]).mean() >= NEW_SHARE
            is_loose = objective.priors.given[near[:size]].sum() <= HINGE_ANCHORS
            if size < len(near) - 1 and is_new and is_loose:
                done[near[:size]] = True
                group = tuple(sorted(near[:size].tolist()))
                yield Proposal(mirrors.mirror_images, Subject.LAYOUT, group)


def all_proposals(scorer: Scorer, leader: Hypothesis) -> Iterator[Proposal]:
    """The likeliest to pay off come first."""
    graph, landmarks, faults = scorer.graph, scorer.landmarks, leader.faults
    misfits = scorer.misfits(leader)
    by_device = worst_runs(scorer, misfits, graph.ranges.device, graph.device_count)
    yield OTHER_TRACK
    for device in np.flatnonzero(graph.present).tolist():
        if faults.of(Kind.BAD_DEVICE, landmarks.devices[device]):
            yield Proposal(device_faults.mended_device, Subject.DEVICE, (device,))
        if by_device[device] > SUSPICIOUS:
            yield Proposal(device_faults.bad_device, Subject.DEVICE, (device,))
        if np.isfinite(graph.nodes.reference[graph.nodes.device == device]).any():
            yield Proposal(device_faults.bad_references, Subject.DEVICE, (device,))
    faulty = {landmarks.index[fault.subject] for fault in faults if fault.kind in ABOUT_APS}
    for ap in sorted(faulty):
        yield Proposal(ap_faults.withdrawal, Subject.AP, (ap,), rough=False)
        yield Proposal(ap_faults.exchange, Subject.AP, (ap,))
    yield from layout_proposals(scorer, leader, np.ones(len(leader.state.aps), bool))

    suspicion = worst_runs(scorer, misfits, graph.ranges.ap, graph.ap_count)
    suspicion[sorted(faulty)] = np.inf
    suspects = [ap for ap in np.argsort(-suspicion, kind="stable").tolist() if graph.heard[ap]]
    for rank, ap in enumerate(suspects):
        if rank < ALWAYS_LEFT_OUT or suspicion[ap] > SUSPICIOUS:
            yield Proposal(ap_faults.leave_one_out, Subject.AP, (ap,))
    yield RESTART
    yield Proposal(restarts.credulous_restart, rough=False, needs=Needs.FAULTS)
    yield Proposal(restarts.anchor_consensus, needs=Needs.FAULTS)
    for ap in suspects[: RESTARTS_WITHOUT_AP // len(suspects)]:
        yield Proposal(ap_faults.credulous_restart_without, arguments=(ap,), needs=Needs.NOTHING)
    sound = [ap for ap in suspects if ap not in faulty and suspicion[ap] > SUSPICIOUS]
    for ap in sound[: RESTARTS_WITHOUT_AP // len(suspects) // 2] if faulty else ():
        yield Proposal(ap_faults.restart_without, arguments=(ap,), needs=Needs.FAULTS)
    for seed in range(min(RESAMPLED_RESTARTS // len(suspects), len(suspects))):
        yield Proposal(
            restarts.resampled_restart, Subject.SITE, (seed,), rough=False, needs=Needs.FAULTS
        )


def neighbours(scorer: Scorer, hypothesis: Hypothesis, landmark: int) -> Ints:
    """The heard landmarks, the nearest first."""
    positions = hypothesis.state.ap_positions
    heard = np.flatnonzero(scorer.objective(hypothesis.faults).graph.heard)
    return np.asarray(heard[np.argsort(abs(positions[heard] - positions[landmark]), kind="stable")])


def worst_runs(scorer: Scorer, misfits: Floats, group: Ints, count: int) -> Floats:
    """For each group of ranges, the largest sum of misfits over consecutive ones."""
    order = np.lexsort((scorer.graph.ranges.keyframe_id, group))
    worst = np.zeros(count)
    for index, run in enumerate(np.split(misfits[order], np.cumsum(np.bincount(group))[:-1])):
        total = np.append(0.0, np.cumsum(run))
        worst[index] = (total - np.minimum.accumulate(total)).max()
    return worst
