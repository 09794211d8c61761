"""Mirroring part of a state, and telling cheaply whether that is worth a refinement."""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.objective import OFFICE_WEIGHT, Objective
from ftm_localization.learning.graph.range_factor import MixtureFit, Prediction
from ftm_localization.learning.graph.state import State
from ftm_localization.learning.search.score import WIDENING, Scorer
from ftm_localization.model.arrays import Floats, Mask
from ftm_localization.model.geometry import Similarity, dragged, off_axis_m

# A track that spreads this far from its axis leaves its APs no mirror image together.
CORRIDOR_M = 6.0
# A mirror image that is worth refining fits nearly as well as it stands. A fold may misfit more,
# and far more before the track along its crease has been found.
MIRROR_SLACK, FOLD_SLACK, CREASE_SLACK = 35.0, 80.0, 250.0


def reflected(state: State, mirror: Similarity, aps: Mask, nodes: Mask) -> State:
    at, track = state.ap_positions, state.track.copy()
    track[nodes] = mirror.of_track(track[nodes])
    return state.with_ap_positions(np.where(aps, mirror(at), at)).with_track(track)


def onto_anchors(state: State, objective: Objective) -> State:
    """The layout bent smoothly, so that each anchor comes to its survey."""
    given = objective.priors.given & objective.graph.heard
    if not given.any():
        return state
    at, track = state.ap_positions, state.track.copy()
    handles, targets = at[given], objective.priors.position[given]
    track[:, 0] = dragged(track[:, 0], handles, targets)
    return state.with_ap_positions(dragged(at, handles, targets)).with_track(track)


class Misfit:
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


def closeness_of(scorer: Scorer, objective: Objective, state: State) -> Floats:
    """(N,) how much each range has to say about the line that its AP is mirrored in."""
    graph = objective.graph
    distance_m = abs(graph.antenna(state.track) - state.ap_positions[graph.ranges.ap])
    return np.asarray(objective.weight / (distance_m + scorer.distinct_m) ** 2)


def is_guided(graph: FactorGraph, nodes: Mask) -> bool:
    """Whether most of these nodes have odometry or a reference pose."""
    return bool(2 * graph.nodes.guided[nodes].sum() > nodes.sum())


def is_broad(graph: FactorGraph, state: State, nodes: Mask) -> bool:
    points = state.track[nodes, 0]
    return bool(nodes.any() and np.mean(off_axis_m(points) ** 2) > (CORRIDOR_M * graph.scale) ** 2)
