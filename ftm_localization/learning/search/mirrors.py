"""Proposals of other layouts under the same faults: APs elsewhere, mirror images and folds."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ftm_localization.learning.graph.objective import Objective, minimize, unknowns
from ftm_localization.learning.graph.state import OFFSET, State
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.placement import (
    CLOSEST_PASS_M,
    ApPlacement,
    improved_track,
    loosely_fitted,
    retraced,
)
from ftm_localization.learning.search.reflection import (
    CREASE_SLACK,
    FOLD_SLACK,
    MIRROR_SLACK,
    Misfit,
    closeness_of,
    is_broad,
    is_guided,
    reflected,
)
from ftm_localization.learning.search.score import Scorer
from ftm_localization.model.arrays import Points
from ftm_localization.model.geometry import Similarity

# An AP whose shortest range is this far from a close pass may add that much to every range.
ODD_PASS_M = 6.0
# A fold's crease can lie some way beyond its two anchors, so it takes in the APs up to each of
# these shares of their distance from its middle. Other anchors count if they are well within.
FOLD_REACHES, WITHIN = (1.2, 1.7), 0.83
# So many other anchors may stand within a fold, if they are this near to its line.
MAX_ON_LINE, ON_LINE_M = 2, 2.0
# A position that costs this much more on the track as it stands is not worth a refinement.
HOPELESS = 40.0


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
    if is_guided(graph, nodes) or (len(aps) > 1 and is_broad(graph, state, nodes)):
        return
    moving = group & ~objective.priors.given
    inside = moving[graph.ranges.ap]
    outside = ~inside & nodes[graph.ranges.node]
    closeness, tried = closeness_of(scorer, objective, state), [at[moving]]
    misfit = Misfit(objective, state)
    for rows, line in ((inside, graph.antenna(state.track)), (outside, at[graph.ranges.ap])):
        if rows.any():
            mirror = Similarity.across_axis(line[rows], closeness[rows])
            image, mirrored = mirror(at[moving]), reflected(state, mirror, moving, nodes)
            is_new = all((abs(image - each) > scorer.distinct_m / 2).any() for each in tried)
            if (is_new or not moving.any()) and misfit.of(mirrored) < MIRROR_SLACK:
                tried.append(image)
                yield parent.with_state(mirrored)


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
    if not aps.any() or is_guided(graph, nodes):
        return
    folded, misfit = reflected(state, mirror, aps, nodes), Misfit(objective, state)
    if misfit.of(folded) > CREASE_SLACK:
        return
    for guess in (retraced(objective, folded), folded):
        if misfit.of(guess) < FOLD_SLACK:
            yield parent.with_state(guess)
