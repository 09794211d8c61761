"""Proposals that owe nothing to their parent's layout."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ftm_localization.learning.faults import Fault, Faults, Kind
from ftm_localization.learning.graph.objective import Evaluation, Objective, annealed
from ftm_localization.learning.graph.state import OFFSET, State
from ftm_localization.learning.search.guided_starts import guided_starts
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.landmarks import as_points
from ftm_localization.learning.search.placement import retraced
from ftm_localization.learning.search.reflection import onto_anchors
from ftm_localization.learning.search.score import Scorer, prior_cost
from ftm_localization.learning.search.starts import blank_state, mds_starts
from ftm_localization.model.arrays import Mask, Points
from ftm_localization.model.geometry import Similarity

# A resampled restart goes without this share of the ranges.
DROPPED_SHARE = 0.3
# Without anchors, only the devices' calibrations give a layout its scale.
SCALE_BOUNDS = (0.75, 1.33)
# Poses are fitted to subsets of this many anchors at most, and this many verdicts are tried.
MAX_BASE_ANCHORS, MAX_VERDICTS = 8, 3


def restart(scorer: Scorer, parent: Hypothesis) -> Iterator[Hypothesis]:
    """From each kind of start that the evidence allows."""
    objective = scorer.objective(parent.faults)
    blank = blank_state(objective.graph, objective.priors)
    blanks = [blank]
    if blank.devices.any():
        blanks.append(replace(blank, devices=np.zeros_like(blank.devices)))
    for each in blanks:
        for state in (*guided_starts(objective, each), *mds_starts(objective, each)):
            yield parent.with_state(annealed(objective, state))


def credulous_restart(scorer: Scorer, parent: Hypothesis) -> Iterator[Hypothesis]:
    """The inverse of all wrong surveys at once, as one may only make up for another."""
    heard, index = scorer.graph.heard, scorer.landmarks.index
    wrong = [fault for fault in parent.faults.of(Kind.WRONG_SURVEY) if heard[index[fault.subject]]]
    if wrong:
        yield from restart(scorer, parent.with_faults(parent.faults.minus(*wrong)))


def from_guesses(scorer: Scorer, parent: Hypothesis) -> Iterator[Hypothesis]:
    """From the rough positions that a user has given."""
    landmarks, objective = scorer.landmarks, scorer.objective(parent.faults)
    guesses = as_points([ap.position for ap in landmarks.known]) - landmarks.origin
    positions = parent.state.ap_positions
    guessed = np.flatnonzero(np.isfinite(guesses) & np.isnan(landmarks.given))
    if len(guessed):
        positions[guessed] = guesses[guessed]
        yield parent.with_state(retraced(objective, parent.state.with_ap_positions(positions)))


def resampled_restart(scorer: Scorer, parent: Hypothesis, seed: int) -> Iterator[Hypothesis]:
    """A start misled by some ranges may do better without them."""
    objective = scorer.objective(parent.faults)
    kept = np.random.default_rng(seed).random(len(objective.weight)) > DROPPED_SHARE
    if kept.any():
        yield parent.with_state(cold_state(objective.with_ranges(kept), parent.state))


def cold_state(objective: Objective, like: State) -> State:
    """The best of the annealed starts. APs that have no range stay where `like` has them."""
    blank = blank_state(objective.graph, objective.priors)
    # Where the other state found no large offset, a guess from the closest passes only misleads.
    blank.devices[abs(like.devices[:, 0]) < abs(blank.devices[:, 0]) / 2, 0] = 0.0
    starts = [*guided_starts(objective, blank)] or mds_starts(objective, blank)
    states = (annealed(objective, start) for start in starts)
    best = min(states, key=lambda state: Evaluation(objective, state).cost)
    return replace(best, aps=np.where(objective.graph.heard[:, None], best.aps, like.aps))


def anchor_consensus(scorer: Scorer, parent: Hypothesis) -> Iterator[Hypothesis]:
    """A layout from the ranges alone, laid onto the surveys that agree with it and each other."""
    landmarks, credulous = scorer.landmarks, parent.faults
    if doubted := credulous.of(Kind.BAD_REFERENCE):
        # They may only be in another frame than the surveys.
        yield from anchor_consensus(scorer, parent.with_faults(credulous.minus(*doubted)))
    surveyed = landmarks.surveyed(credulous)
    anchors = np.isfinite(landmarks.given) & scorer.objective(credulous).graph.heard[surveyed]
    released = [Fault(Kind.WRONG_SURVEY, landmarks.bssids[ap]) for ap in np.flatnonzero(anchors)]
    if not released:
        return
    credulous = credulous.minus(
        *(f for each in released for f in credulous.of(each.kind, each.subject))
    )
    free = scorer.objective(credulous.plus(*released))
    referenced = free.motion.reference_precision.any()
    # The calibrations' slopes are held, or their priors would rescale the layout.
    shape = cold_state(free.freeing(OFFSET, 1), parent.state)
    positions, surveys = shape.ap_positions[surveyed[anchors]], landmarks.given[anchors]
    verdicts: dict[Faults, tuple[float, Similarity]] = {}
    for pose in [Similarity()] if referenced else _poses(free, positions, surveys):
        agree = np.abs(pose(positions)[:, None] - surveys) < scorer.distinct_m
        faults = credulous.plus(*_wrong_surveys(released, agree))
        if referenced or (agree.diagonal() | (agree & agree.T).any(axis=1)).sum() >= 2:
            misfit = np.minimum(abs(pose(positions) - surveys) / scorer.distinct_m, 1.0).sum()
            rank = prior_cost(faults, landmarks) + float(misfit)
            if rank < verdicts.get(faults, (np.inf,))[0]:
                verdicts[faults] = rank, pose
    for faults in sorted(verdicts, key=lambda faults: verdicts[faults][0])[:MAX_VERDICTS]:
        state = onto_anchors(shape.transformed(verdicts[faults][1]), scorer.objective(faults))
        yield Hypothesis(parent.nodes, state, faults)


def _poses(objective: Objective, positions: Points, surveys: Points) -> Iterator[Similarity]:
    """Onto all the surveys, and onto three or two of them."""
    has_odometry, every = objective.graph.nodes.has_odometry.any(), range(len(surveys))
    some = every[:: len(surveys) // (MAX_BASE_ANCHORS + 1) + 1]
    bases = [list(base) for size in (3, 2) for base in itertools.combinations(some, size)]
    for base in [list(every), *bases]:
        scales = SCALE_BOUNDS if len(base) > 2 and not has_odometry else (1.0, 1.0)
        for mirrored in (False,) if has_odometry else (False, True):
            yield Similarity.plausible(positions[base], surveys[base], mirrored, scales)


def _wrong_surveys(candidates: list[Fault], agree: Mask) -> Iterator[Fault]:
    """`agree[i, j]` says whether anchor i stands at the survey of anchor j."""
    wrong = ~agree.diagonal()
    swaps = agree & agree.T & wrong & wrong[:, None]
    for anchor in np.flatnonzero(wrong):
        partner = int(swaps[anchor].argmax())
        mutual = swaps[anchor, partner] and swaps[partner].argmax() == anchor
        yield replace(
            candidates[anchor], swapped_with=candidates[partner].subject if mutual else ""
        )
