"""First states, made from the evidence alone: by multidimensional scaling, or along given poses."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import shortest_path

from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.objective import Objective
from ftm_localization.learning.graph.priors import Priors
from ftm_localization.learning.graph.series import least_of_each
from ftm_localization.learning.graph.state import AP_SIZE, DEVICE_SIZE, State, Z
from ftm_localization.learning.search.placement import (
    CLOSEST_PASS_M,
    loosely_fitted,
    retraced,
    true_ranges,
)
from ftm_localization.model.arrays import Floats, Points
from ftm_localization.model.geometry import Similarity, dragged

# How far a guess from the closest passes may mislead.
PASS_DOUBT_M = 2.5
NEAREST_APS = 6
# Ranges read long, so a layout from them is scaled onto the anchors, within these bounds.
MDS_SCALES = (0.6, 1.3)


def blank_state(graph: FactorGraph, priors: Priors) -> State:
    """All at the origin, with the heights and offsets that can be guessed without a layout."""
    aps, devices = np.zeros((graph.ap_count, AP_SIZE)), np.zeros((graph.device_count, DEVICE_SIZE))
    aps[:, Z], devices[:, 0] = priors.z_m, _device_offsets(graph)
    return State(np.zeros((len(graph.gap_s), 2), complex), aps, devices)


def mds_starts(objective: Objective, blank: State) -> Iterator[State]:
    """The layout from the ranges alone, laid onto the anchors, both ways round if in doubt."""
    graph, priors = objective.graph, objective.priors
    layout, given = _mds_layout(graph, blank), graph.heard & priors.given
    layouts = [layout, layout.conj()][: 2 if graph.nodes.guided.any() else 1]
    if given.any():
        target = priors.position[given]
        laid = [fit(layout) for fit in Similarity.both_hands(layout[given], target, MDS_SCALES)]
        misfit_m = [abs(each[given] - target).mean() for each in laid]
        in_doubt = misfit_m[1] < 2 * misfit_m[0] + graph.scale
        layouts = [dragged(each, each[given], target) for each in laid[: 2 if in_doubt else 1]]
    for each in layouts:
        yield loosely_fitted(objective, retraced(objective, blank.with_ap_positions(each)))


def _device_offsets(graph: FactorGraph) -> Floats:
    """A device's shortest ranges to the APs that it passes are a few metres, plus its offset."""
    ranges, offsets_m = graph.ranges, np.zeros(graph.device_count)
    least = least_of_each(ranges.device * graph.ap_count + ranges.ap, ranges.raw_m)
    for device in np.unique(ranges.device):
        passes_m = np.sort(ranges.raw_m[least][ranges.device[least] == device])
        excess_m = passes_m[len(passes_m) // 5] - CLOSEST_PASS_M
        offsets_m[device] = excess_m if abs(excess_m) > PASS_DOUBT_M else 0.0
    return offsets_m


def _least_sums_m(graph: FactorGraph, devices: Floats) -> Floats:
    """Bounds on the distances between the heard APs, infinite for those never heard together.

    Two ranges taken at once sum to no less than the distance between their APs, and to about that
    when the device passes between them.
    """
    ranges, count = graph.ranges, int(graph.heard.sum())
    length_m = true_ranges(ranges, devices).clip(0.5 * graph.scale)
    order = np.lexsort((length_m, ranges.node))
    node, length_m = ranges.node[order], length_m[order]
    ap = (np.cumsum(graph.heard) - 1)[ranges.ap[order]]
    sums_m = np.full((count, count), np.inf)
    for lag in range(1, NEAREST_APS):
        pair = np.flatnonzero(node[lag:] == node[:-lag])
        np.minimum.at(sums_m, (ap[pair], ap[pair + lag]), length_m[pair] + length_m[pair + lag])
    return np.asarray(np.minimum(sums_m, sums_m.T))


def _mds_layout(graph: FactorGraph, blank: State) -> Points:
    """The APs' layout by multidimensional scaling, up to a similarity."""
    distance_m = shortest_path(_least_sums_m(graph, blank.devices), directed=False)
    # APs that only a device's motion links are taken to be far apart.
    far_m = 1.5 * distance_m[np.isfinite(distance_m)].max() + 10.0 * graph.scale
    distance_m[np.isinf(distance_m)] = far_m

    squared = distance_m**2
    gram = -0.5 * (squared - squared.mean(axis=0) - squared.mean(axis=1)[:, None] + squared.mean())
    values, vectors = np.linalg.eigh(gram)
    axes = vectors[:, -2:] * np.sqrt(values[-2:].clip(graph.scale**2))
    points = axes[:, -1] + 1j * axes[:, 0]
    # Stress majorization that trusts short distances most, as long ones follow the corridors.
    weight = (1 - np.eye(len(points))) / (distance_m + 5.0 * graph.scale) ** 2
    inverse = np.linalg.pinv(np.diag(weight.sum(axis=1)) - weight)
    for _ in range(40):
        apart = points[:, None] - points
        points = inverse @ (weight * distance_m * apart / (abs(apart) + 1e-6)).sum(axis=1)
    layout = np.zeros(graph.ap_count, complex)
    layout[graph.heard] = points
    return layout
