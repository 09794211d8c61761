"""Proposals of other layouts under the same faults: APs elsewhere, mirror images and folds."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.objective import OFFICE_WEIGHT, Objective, minimize, unknowns
from ftm_localization.learning.graph.range_factor import MixtureFit, Prediction
from ftm_localization.learning.graph.state import OFFSET, State
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.placement import (
    CLOSEST_PASS_M,
    ApPlacement,
    improved_track,
    loosely_fitted,
    retraced,
)
from ftm_localization.learning.search.score import WIDENING, Scorer
from ftm_localization.model.arrays import Floats, Mask, Points
from ftm_localization.model.geometry import Similarity, dragged, off_axis_m

# A corridor twists back within so many APs of an anchor. A short twist fits only once it has been
# bent, so each of those is refined, and so many of the longer ones that fit best.
MAX_TWISTED, SHORT_TWIST, LONG_TWISTS = 20, 4, 2
# An AP whose shortest range is this far from a close pass may add that much to every range.
ODD_PASS_M = 6.0
# A fold's crease can lie some way beyond its two anchors, so it takes in the APs up to each of
# these shares of their distance from its middle. Other anchors count if they are well within.
FOLD_REACHES, WITHIN = (1.2, 1.7), 0.83
# So many other anchors may stand within a fold, if they are this near to its line.
MAX_ON_LINE, ON_LINE_M = 2, 2.0
# A track that spreads this far from its axis leaves its APs no mirror image together.
CORRIDOR_M = 6.0
# A position that costs this much more on the track as it stands is not worth a refinement.
HOPELESS = 40.0
# A mirror image that is worth refining fits nearly as well as it stands. A fold may misfit more,
# and far more before the track along its crease has been found.
MIRROR_SLACK, FOLD_SLACK, CREASE_SLACK = 35.0, 80.0, 250.0


def other_track(scorer: Scorer, parent: Hypothesis) -> Iterator[Hypothesis]:
    """Each device's track sought afresh among the same APs, and also with no calibration."""
    objective, state = scorer.objective(parent.faults), parent.state
    graph, fresh = objective.graph, retraced(objective, state)
    yield parent.with_state(loosely_fitted(objective, fresh))
    yield parent.with_state(improved_track(objective, state))
    if graph.present.sum() < 2:
        return
    held = replace(objective, free=unknowns(graph, 0, 2))
    uncalibrated = retraced(held, replace(state, devices=np.zeros_like(state.devices)))
    ends = [minimize(held, start, 8) for start in (state, fresh, uncalibrated)]
    best = np.argmin([end.device_costs for end in ends], axis=0)
    tracks, devices = (
        np.array([getattr(end.state, part) for end in ends]) for part in ("track", "devices")
    )
    track = tracks[best[graph.nodes.device], np.arange(len(state.track))]
    yield parent.with_state(State(track, state.aps, devices[best, np.arange(len(best))]))


def other_position(scorer: Scorer, parent: Hypothesis, ap: int) -> Iterator[Hypothesis]:
    """The AP at its best other position along the same track, and with a large offset if likely."""
    objective, state, distinct_m = scorer.objective(parent.faults), parent.state, scorer.distinct_m
    rows, given = np.flatnonzero(objective.graph.ranges.ap == ap), objective.priors.given[ap]
    if not len(rows):
        return
    placement = ApPlacement(objective, state, rows)
    here, offset_m, length_m = (
        state.ap_positions[ap],
        state.aps[ap, OFFSET],
        placement.circles.length_m,
    )
    if given:
        misfit_m = float(np.quantile(length_m - abs(placement.antenna - here), 0.25))
    else:
        misfit_m = float(length_m.min()) - CLOSEST_PASS_M * objective.graph.scale
        modes, costs = placement.modes()
        hopeful = costs < placement.costs(np.array([here])).sum() + HOPELESS
        for position in modes[hopeful & (abs(modes - here) > distinct_m)][:1]:
            yield parent.with_state(state.with_ap(ap, position, offset_m))
    offsets_m = [0.0] if abs(offset_m) > distinct_m else []
    if not -distinct_m < misfit_m < ODD_PASS_M * objective.graph.scale:
        offsets_m.append(offset_m + misfit_m)
    for other_m in offsets_m:
        shifted = state.with_ap(ap, here, other_m)
        position = here if given else ApPlacement(objective, shifted, rows).modes()[0][0]
        yield parent.with_state(state.with_ap(ap, position, other_m))


def mirror_images(scorer: Scorer, parent: Hypothesis, *aps: int) -> Iterator[Hypothesis]:
    """The APs and their nodes, mirrored in the line of that track, and in that of the other APs."""
    objective, state = scorer.objective(parent.faults), parent.state
    graph, at = objective.graph, state.ap_positions
    group = np.isin(range(len(at)), aps)
    nodes = group[graph.nearest_ap]
    if _guided(graph, nodes) or (len(aps) > 1 and _is_broad(graph, state, nodes)):
        return
    moving = group & ~objective.priors.given
    inside = moving[graph.ranges.ap]
    outside = ~inside & nodes[graph.ranges.node]
    closeness, tried = _closeness(scorer, objective, state), [at[moving]]
    misfit = _Misfit(objective, state)
    for rows, line in ((inside, graph.antenna(state.track)), (outside, at[graph.ranges.ap])):
        if rows.any():
            mirror = Similarity.across_axis(line[rows], closeness[rows])
            image, mirrored = mirror(at[moving]), _mirrored(state, mirror, moving, nodes)
            is_new = all((abs(image - each) > scorer.distinct_m / 2).any() for each in tried)
            if (is_new or not moving.any()) and misfit.of(mirrored) < MIRROR_SLACK:
                tried.append(image)
                yield parent.with_state(mirrored)


def other_side(
    scorer: Scorer, parent: Hypothesis, anchor: int, *reach: int
) -> Iterator[Hypothesis]:
    """The corridor passes the anchor on its other side, and twists back some APs further on."""
    objective, state = scorer.objective(parent.faults), parent.state
    graph, at = objective.graph, state.ap_positions
    closeness, antenna = _closeness(scorer, objective, state), graph.antenna(state.track)
    nearest = sorted((anchor, *reach), key=lambda ap: abs(at[ap] - at[anchor]))
    misfit, twists = _Misfit(objective, state), []
    for size in range(1, min(len(reach), MAX_TWISTED) + 1):
        group = np.isin(range(len(at)), nearest[:size])
        rows, nodes = group[graph.ranges.ap], group[graph.nearest_ap]
        if not rows.any() or (size > 1 and _is_broad(graph, state, nodes)):
            break
        mirror = Similarity.across_axis(antenna[rows], closeness[rows])
        flipped = _mirrored(state, mirror, group, nodes & ~graph.nodes.guided)
        twists.append((misfit.of(flipped), flipped))
    long = sorted(twists[SHORT_TWIST:], key=lambda twist: twist[0])
    for cost, flipped in twists[:SHORT_TWIST] + long[:LONG_TWISTS]:
        if cost < MIRROR_SLACK:
            yield parent.with_state(onto_anchors(flipped, objective))


def wings(objective: Objective, at: Points) -> Iterator[tuple[int, ...]]:
    """The whole site, and each two neighbouring anchors with the APs that hang between them."""
    heard, given = objective.graph.heard, objective.priors.given
    anchors = np.flatnonzero(heard & given).tolist()
    if len(anchors) >= 2:
        yield ()
    for one, other in itertools.combinations(anchors, 2):
        half = (at[other] - at[one]) / 2
        # The two anchors are at -1 and 1.
        relative = (at - at[one] - half) / (half or 1.0)
        among = heard & given & (abs(relative) < WITHIN)
        on_the_line = abs(relative.imag * half) < ON_LINE_M * objective.graph.scale
        out = np.where(heard & ~given, np.maximum(abs(relative.real), abs(relative.imag)), np.inf)
        if among.sum() <= MAX_ON_LINE and on_the_line[among].all():
            for reach in FOLD_REACHES:
                if (out < reach).sum() > 1:
                    yield (one, other, *np.flatnonzero(out < reach).tolist())


def folds(scorer: Scorer, parent: Hypothesis, *wing: int) -> Iterator[Hypothesis]:
    """A wing can swing about the anchors at its ends."""
    objective, state = scorer.objective(parent.faults), parent.state
    graph, at, given = objective.graph, state.ap_positions, objective.priors.given
    members = np.isin(range(len(at)), wing) if wing else graph.heard
    mirror, aps = Similarity.across_axis(at[members & given]), members & ~given
    nodes = (aps | (abs(mirror(at) - at) < scorer.distinct_m))[graph.nearest_ap]
    folded, misfit = _mirrored(state, mirror, aps, nodes), _Misfit(objective, state)
    if not aps.any() or _guided(graph, nodes) or misfit.of(folded) > CREASE_SLACK:
        return
    for guess in (retraced(objective, folded), folded):
        if misfit.of(guess) < FOLD_SLACK:
            yield parent.with_state(guess)


def other_hand(scorer: Scorer, parent: Hypothesis) -> Iterator[Hypothesis]:
    """The mirror image of the whole site, which a long one can bend onto its anchors."""
    objective, state = scorer.objective(parent.faults), parent.state
    graph = objective.graph
    anchors = state.ap_positions[graph.heard & objective.priors.given]
    if len(anchors) >= 2 and not _guided(graph, np.ones(len(state.track), bool)):
        bent = onto_anchors(state.transformed(Similarity.across_axis(anchors)), objective)
        if _Misfit(objective, state).of(bent) < FOLD_SLACK:
            yield parent.with_state(bent)


def onto_anchors(state: State, objective: Objective) -> State:
    """The layout bent smoothly, so that each anchor comes to its survey."""
    given = objective.priors.given & objective.graph.heard
    if not given.any():
        return state
    at, track = state.ap_positions, state.track.copy()
    handles, targets = at[given], objective.priors.position[given]
    track[:, 0] = dragged(track[:, 0], handles, targets)
    return state.with_ap_positions(dragged(at, handles, targets)).with_track(track)


class _Misfit:
    """How much worse than one state others fit as they stand, under wide noise."""

    def __init__(self, objective: Objective, state: State) -> None:
        self._wide = objective.widened(WIDENING)
        self._before = self._fit(state)

    def of(self, state: State) -> float:
        """For each office of ranges that it alters."""
        weight, before, after = self._wide.weight, self._before, self._fit(state)
        altered = weight @ (after.error_m != before.error_m)
        return float(weight @ (after.cost - before.cost) / max(1.0, altered / OFFICE_WEIGHT))

    def _fit(self, state: State) -> MixtureFit:
        return MixtureFit.of(self._wide.mixture, Prediction(self._wide.graph, state).error_m)


def _closeness(scorer: Scorer, objective: Objective, state: State) -> Floats:
    """(N,) how much each range has to say about the line that its AP is mirrored in."""
    graph = objective.graph
    distance_m = abs(graph.antenna(state.track) - state.ap_positions[graph.ranges.ap])
    return np.asarray(objective.weight / (distance_m + scorer.distinct_m) ** 2)


def _mirrored(state: State, mirror: Similarity, aps: Mask, nodes: Mask) -> State:
    at, track = state.ap_positions, state.track.copy()
    track[nodes] = mirror.of_track(track[nodes])
    return state.with_ap_positions(np.where(aps, mirror(at), at)).with_track(track)


def _guided(graph: FactorGraph, nodes: Mask) -> bool:
    """Whether most of these nodes have odometry or a reference pose."""
    return bool(2 * graph.nodes.guided[nodes].sum() > nodes.sum())


def _is_broad(graph: FactorGraph, state: State, nodes: Mask) -> bool:
    points = state.track[nodes, 0]
    return bool(nodes.any() and np.mean(off_axis_m(points) ** 2) > (CORRIDOR_M * graph.scale) ** 2)
