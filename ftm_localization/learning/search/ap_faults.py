"""Proposals about one AP: its survey is wrong, it was moved, it is carried, or none of those.

A track bends to suit a faulty AP, so each is held against a track that was found without it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ftm_localization.learning.faults import ABOUT_APS, Fault, Faults, Kind
from ftm_localization.learning.graph.objective import WIDENINGS, annealed
from ftm_localization.learning.graph.state import OFFSET
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.placement import ApPlacement, improved_track
from ftm_localization.learning.search.reflection import onto_anchors
from ftm_localization.learning.search.restarts import cold_state
from ftm_localization.learning.search.score import FAULT_COSTS, Scorer
from ftm_localization.model.arrays import Floats, Points

# Candidates come from this many periods of an AP's ranges, and from its latest few.
PERIODS, LATEST_RANGES, MAX_RANGES = 4, 8, 600
# An epoch has at least this many ranges.
MIN_EPOCH_RANGES = 4
# A move is worth a refinement if it saves this much on the track as it stands.
MIN_SAVED = 1.0


def leave_one_out(scorer: Scorer, parent: Hypothesis, ap: int) -> Iterator[Hypothesis]:
    """From the parent's layout."""
    without = _without(scorer, parent, ap)
    objective = scorer.objective(without.faults)
    if objective.graph.heard.any():
        yield from _put_back(scorer, parent, _retraced(scorer, without), ap)


def restart_without(scorer: Scorer, parent: Hypothesis, ap: int) -> Iterator[Hypothesis]:
    """From nothing, as a faulty AP can fold the whole layout."""
    without = _without(scorer, parent, ap)
    objective = scorer.objective(without.faults)
    if objective.graph.heard.any():
        state = cold_state(objective, without.state)
        yield from _put_back(scorer, parent, without.with_state(state), ap)


def credulous_restart_without(scorer: Scorer, parent: Hypothesis, ap: int) -> Iterator[Hypothesis]:
    """The same with no other AP blamed, as those faults may only make up for this one's."""
    yield from restart_without(scorer, credulous(scorer, parent), ap)


def credulous(scorer: Scorer, parent: Hypothesis) -> Hypothesis:
    """Without the faults of APs that the evidence can still decide."""
    blamed = {scorer.landmarks.index[f.subject] for f in parent.faults if f.kind in ABOUT_APS}
    heard = (
        ap for ap in blamed if scorer.graph.heard[ap] and not scorer.landmarks.known[ap].mobile
    )
    doubted = [fault for ap in heard for fault in _open_faults(scorer, parent.faults, ap)]
    return parent.with_faults(parent.faults.minus(*doubted))


def withdrawal(scorer: Scorer, parent: Hypothesis, ap: int) -> Iterator[Hypothesis]:
    """The inverse of a move: the AP has always stood at one of its two positions."""
    for fault in _open_faults(scorer, parent.faults, ap):
        if fault.kind == Kind.MOVE:
            sound = parent.with_faults(parent.faults.minus(fault))
            yield sound
            yield _placed(scorer, sound, ap, complex(*parent.origins[fault][:OFFSET]))


def exchange(scorer: Scorer, parent: Hypothesis, ap: int) -> Iterator[Hypothesis]:
    """An AP that has left its place may have changed places, or surveys, with another."""
    landmarks, faults, state = scorer.landmarks, parent.faults, parent.state
    bssid, positions = landmarks.bssids[ap], scorer.positions(parent)
    others = np.arange(len(positions)) != ap
    for fault in faults.of(Kind.WRONG_SURVEY, bssid):
        partner = _nearest(np.where(others, landmarks.given, np.nan), positions[ap], scorer)
        if partner is not None and not fault.swapped_with:
            name = landmarks.bssids[partner]
            swapped = faults.minus(fault, *faults.of(Kind.WRONG_SURVEY, name)).plus(
                Fault(Kind.WRONG_SURVEY, bssid, swapped_with=name),
                Fault(Kind.WRONG_SURVEY, name, swapped_with=bssid),
            )
            laid = state.with_ap(ap, landmarks.given[partner]).with_ap(partner, landmarks.given[ap])
            yield _retraced(scorer, parent.with_state(laid).with_faults(swapped))
            # The other surveys may only have been blamed to make up for these two.
            blamed = [each for each in swapped.of(Kind.WRONG_SURVEY) if not each.swapped_with]
            if blamed:
                alone = parent.with_faults(swapped.minus(*blamed))
                yield alone.with_state(cold_state(scorer.objective(alone.faults), laid))
    for move in faults.of(Kind.MOVE, bssid)[-1:]:
        origin = parent.origins[move]
        ends = complex(*origin[:OFFSET]), positions[ap]
        partners = {_nearest(np.where(others, positions, np.nan), end, scorer) for end in ends}
        for partner in sorted(each for each in partners if each is not None):
            name = landmarks.bssids[partner]
            own = Fault(Kind.MOVE, name, move.first_id)
            redone = _open_faults(scorer, faults, partner)
            moved = parent.with_faults(faults.minus(*redone).plus(own), {own: state.aps[ap]})
            yield _retraced(scorer, moved.with_state(moved.state.with_ap(partner, ends[0])))


def _open_faults(scorer: Scorer, faults: Faults, ap: int) -> list[Fault]:
    """The AP's faults that the evidence can still decide: not those whose ranges are gone."""
    bssid, ranges = scorer.landmarks.bssids[ap], scorer.graph.ranges
    ids = ranges.keyframe_id[ranges.ap == ap]
    moves = faults.of(Kind.MOVE, bssid)
    surveys = faults.of(Kind.WRONG_SURVEY, bssid)
    carried = [fault for fault in faults.of(Kind.HOTSPOT, bssid) if fault.covers(ids).any()]
    last = [move for move in moves[-1:] if not move.surveyed and not move.covers(ids).all()]
    return [*carried, *last, *(surveys if len(moves) == len(last) else ())]


def _without(scorer: Scorer, parent: Hypothesis, ap: int) -> Hypothesis:
    """The AP as a hotspot throughout, in place of its other faults."""
    faults = parent.faults.minus(*_open_faults(scorer, parent.faults, ap))
    return parent.with_faults(faults.plus(Fault(Kind.HOTSPOT, scorer.landmarks.bssids[ap])))


def _put_back(
    scorer: Scorer, parent: Hypothesis, without: Hypothesis, ap: int
) -> Iterator[Hypothesis]:
    """Each way to explain the AP's ranges on a track that they did not shape."""
    landmarks, distinct_m = scorer.landmarks, scorer.distinct_m
    bssid = landmarks.bssids[ap]
    hotspot = Fault(Kind.HOTSPOT, bssid)
    sound = without.with_faults(without.faults.minus(hotspot))
    objective = scorer.objective(sound.faults)
    ranges, survey = objective.graph.ranges, objective.priors.position[ap]
    rows = np.flatnonzero(ranges.ap == ap)
    if not len(rows):
        return
    rows = rows[np.argsort(ranges.keyframe_id[rows], kind="stable")]
    # An offset may have hidden the fault.
    sound = sound.with_state(sound.state.with_ap(ap, 0j))
    placement = ApPlacement(objective, sound.state, rows, MAX_RANGES)
    candidates = _candidates(placement, [survey, parent.state.ap_positions[ap]])
    costs = placement.costs(candidates)
    # (C, N + 1) the cost of all ranges before each moment, and of all from it on.
    before = np.pad(costs.cumsum(axis=1), ((0, 0), (1, 0)))
    after = before[:, -1:] - before
    void = placement.weight * scorer.void_costs[scorer.graph.ranges.ap == ap].mean()
    ids, best = placement.circles.ranges.keyframe_id, candidates[after[:, 0].argmin()]
    fixed_cost = after[:, 0].min()

    if void.sum() < fixed_cost + FAULT_COSTS[Kind.HOTSPOT]:
        yield without
    if not landmarks.known[ap].mobile:
        if np.isnan(survey):
            yield _placed(scorer, sound, ap, best)
        else:
            held = onto_anchors(sound.state.with_ap(ap, best), objective)
            yield sound.with_state(held)
            if abs(best - survey) > distinct_m:
                yield _placed(scorer, sound, ap, survey)
                released = sound.faults.plus(Fault(Kind.WRONG_SURVEY, bssid))
                if _holds_a_frame(scorer, released):
                    yield _placed(scorer, sound.with_faults(released), ap, best)
    if len(ids) < 2 * MIN_EPOCH_RANGES:
        return
    inner = slice(MIN_EPOCH_RANGES, len(ids) + 1 - MIN_EPOCH_RANGES)
    if np.isfinite(survey):
        # The survey is of the first position, give or take what the track has drifted without it.
        before[abs(candidates - survey) > 2 * distinct_m] = np.inf
    moment, cost = _best_moment(before.min(axis=0) + after.min(axis=0), inner)
    old, new = candidates[before[:, moment].argmin()], candidates[after[:, moment].argmin()]
    if cost < fixed_cost - MIN_SAVED and abs(old - new) > distinct_m:
        move, row = Fault(Kind.MOVE, bssid, int(ids[moment])), sound.state.with_ap(ap, old).aps[ap]
        moved = sound.with_faults(sound.faults.plus(move), {move: row})
        moved = moved.with_state(
            onto_anchors(moved.state.with_ap(ap, new), scorer.objective(moved.faults))
        )
        yield _retraced(scorer, moved)
    if parent.faults.of(Kind.HOTSPOT, bssid):
        moment, _ = _best_moment(np.append(0.0, void.cumsum()) + after.min(axis=0), inner)
        rested = sound.faults.plus(replace(hotspot, end_id=int(ids[moment])))
        yield _placed(scorer, sound.with_faults(rested), ap, candidates[after[:, moment].argmin()])


def _candidates(placement: ApPlacement, others: list[complex]) -> Points:
    index = np.arange(len(placement.weight))
    periods = [index * PERIODS // len(index) == period for period in range(PERIODS)]
    rings = [placement.rings(among, 2) for among in (*periods, index >= len(index) - LATEST_RANGES)]
    candidates = np.append(np.concatenate(rings), others)
    return np.asarray(candidates[np.isfinite(candidates)])


def _best_moment(costs: Floats, among: slice) -> tuple[int, float]:
    moment = among.start + int(costs[among].argmin())
    return moment, float(costs[moment])


def _holds_a_frame(scorer: Scorer, faults: Faults) -> bool:
    """One anchor agrees with any layout."""
    objective = scorer.objective(faults)
    return bool(objective.priors.given.sum() >= 2 or objective.motion.reference_precision.any())


def _placed(scorer: Scorer, guess: Hypothesis, ap: int, position: complex) -> Hypothesis:
    return guess.with_state(guess.state.with_ap(ap, position))


def _retraced(scorer: Scorer, guess: Hypothesis) -> Hypothesis:
    """With the track sought afresh, where that fits better."""
    objective = scorer.objective(guess.faults)
    state = improved_track(objective, guess.state)
    return guess.with_state(annealed(objective, state, WIDENINGS[1:]))


def _nearest(positions: Points, to: complex, scorer: Scorer) -> int | None:
    """The index of the nearest position, unless even that one is clearly elsewhere."""
    distance_m = np.nan_to_num(abs(positions - to), nan=np.inf)
    return int(distance_m.argmin()) if distance_m.min() < 2 * scorer.distinct_m else None
