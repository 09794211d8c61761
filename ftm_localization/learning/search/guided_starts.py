"""First states from a track that is known in part: by reference poses, or by odometry."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ftm_localization.learning.graph.motion_factor import drift_rad_s
from ftm_localization.learning.graph.objective import Objective, annealed
from ftm_localization.learning.graph.state import State
from ftm_localization.learning.search.placement import completed, with_aps_placed, with_velocity
from ftm_localization.model.arrays import Mask
from ftm_localization.model.geometry import Similarity

# Dead reckoning alone is good for about this long, and this far places the first APs.
FIRST_LEG_S, FIRST_LEG_M = 40.0, 25.0
# Each later leg is this share of all before it.
LEG_GROWTH = 0.7


def guided_starts(objective: Objective, blank: State) -> Iterator[State]:
    if objective.motion.reference_precision.any():
        yield _from_references(objective, blank)
    if objective.graph.odometer_m.any():
        yield _from_odometry(objective, blank)


def _from_references(objective: Objective, blank: State) -> State:
    graph, track = objective.graph, blank.track.copy()
    known = objective.motion.reference_precision > 0
    track[known] = with_velocity(graph.part(known)[0], graph.nodes.reference[known])
    state = with_aps_placed(objective, blank.with_track(track), graph.heard, known)
    return _spread_from(objective, state, known)


def _from_odometry(objective: Objective, blank: State) -> State:
    """Follow the longest segment of odometry leg by leg, letting the APs take out its drift."""
    graph, priors = objective.graph, objective.priors
    known = graph.nodes.segment == np.bincount(graph.nodes.segment, graph.odometer_m).argmax()
    whole = objective.part(known)
    nodes, count = whole.graph.nodes, int(known.sum())
    unreferenced = whole.motion.without(np.zeros(count, bool), np.ones(count, bool))
    whole = replace(whole, priors=priors.without(priors.given), motion=unreferenced)
    elapsed_s, odometer_m = np.cumsum(whole.graph.gap_s), np.cumsum(whole.graph.odometer_m)
    first_m = FIRST_LEG_M * graph.scale
    end = (
        int(max(np.searchsorted(elapsed_s, FIRST_LEG_S), np.searchsorted(odometer_m, first_m))) + 1
    )
    track, state = np.column_stack([nodes.progress - nodes.progress[0], np.ones(count)]), blank
    while True:
        leg = whole.part(np.arange(count) < end)
        if not leg.graph.heard.any():
            return blank
        leg = replace(leg, motion=leg.motion.drifting(leg.graph, track[:end]))
        state = with_aps_placed(leg, state.with_track(track[:end]), leg.graph.heard)
        state = annealed(leg, state)
        track[:end] = state.track
        if end >= count:
            break
        rate_rad_s = drift_rad_s(leg.graph, state.track)[nodes.device[0]]
        drift_rad = rate_rad_s * (elapsed_s[end:] - elapsed_s[end - 1])
        track[end:, 1] = track[end - 1, 1] * np.exp(1j * drift_rad)
        steps = track[end:, 1] * np.diff(nodes.progress[end - 1 :])
        track[end:, 0] = track[end - 1, 0] + np.cumsum(steps)
        end += int(LEG_GROWTH * end) + 1

    everywhere = blank.track.copy()
    everywhere[known] = track
    state, given = state.with_track(everywhere), whole.graph.heard & priors.given
    referenced = known & (objective.motion.reference_precision > 0)
    source = np.append(state.ap_positions[given], everywhere[referenced, 0])
    if len(source):
        target = np.append(priors.position[given], graph.nodes.reference[referenced])
        state = state.transformed(Similarity.fitted(source, target))
    return _spread_from(objective, state, known)


def _spread_from(objective: Objective, state: State, known: Mask) -> State:
    """From these nodes and the APs heard there, and then the anchors, place all the rest."""
    ranges, priors = objective.graph.ranges, objective.priors
    seen = np.bincount(ranges.ap, known[ranges.node], objective.graph.ap_count) > 0
    state = state.with_ap_positions(np.where(priors.given, priors.position, state.ap_positions))
    return completed(objective, state, seen | priors.given, known)
