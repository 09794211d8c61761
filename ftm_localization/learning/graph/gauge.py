"""The gauge: which APs the evidence ties to the map frame, and how firmly."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.state import State
from ftm_localization.learning.window_store import WINDOW_KEYFRAMES
from ftm_localization.model.arrays import Floats, Ints, Mask, Points
from ftm_localization.model.geometry import Similarity, off_axis_m

# Anchors closer than this to one point, or to one line, are as good as on it.
SAME_SPOT_M, SAME_LINE_M = 1.5, 0.5
# Odometry tells left from right, and gives a scale, once it has covered this much.
MIN_ODOMETER_M = 3.0
# A young map's few APs hold a frame less well than its first pose does.
ESTABLISHED_APS = 6


class Fixed(IntEnum):
    NOT = 0
    UP_TO_MIRROR = 1  # by anchors in a line: the mirror image fits exactly as well
    BY_CONVENTION = 2  # gauge-free: by the first pose, and after that by the map so far
    FULLY = 3


@dataclass(frozen=True, eq=False)
class Gauge:
    """The APs fall into components, between which no device has moved."""

    component: Ints  # (A,)
    node_component: Ints  # (K,)
    fixed: Ints  # (A,)

    @classmethod
    def of(cls, graph: FactorGraph, anchors: Points, mapped: Points) -> Gauge:
        """`mapped` are the positions that the map so far is sure of. Both are NaN where unknown."""
        nodes, ranges, count = graph.nodes, graph.ranges, graph.ap_count
        size = count + nodes.segment.max() + 1
        links = (np.ones(len(ranges.ap)), (ranges.ap, count + nodes.segment[ranges.node]))
        label = connected_components(coo_matrix(links, shape=(size, size)), directed=False)[1]
        component, node_component = label[:count], label[count + nodes.segment]
        fixed, handed = np.zeros(count, int), {}
        for each in np.unique(component[graph.heard]):
            aps, own = component == each, node_component == each
            handed[each] = graph.odometer_m[own].sum() > MIN_ODOMETER_M * graph.scale
            rank = _rank(np.append(anchors[aps], nodes.reference[own]), graph.scale)
            if rank + handed[each] >= 2:
                fixed[aps] = Fixed.FULLY
            elif _rank(mapped[aps], graph.scale) + handed[each] >= 2:
                fixed[aps] = Fixed.BY_CONVENTION
            elif rank == 1:
                fixed[aps] = Fixed.UP_TO_MIRROR
        if not fixed.any() and not _rank(mapped, graph.scale):
            anchored = component[graph.heard & (np.isfinite(anchors) | np.isfinite(mapped))]
            candidates = np.append(anchored, node_component[nodes.has_odometry])
            first = [each for each in candidates.tolist() if handed.get(each)]
            fixed[np.isin(component, first[:1])] = Fixed.BY_CONVENTION
        return cls(component, node_component, fixed)

    @property
    def nodes(self) -> Mask:
        """Those of the components that are fixed at all."""
        return np.isin(self.node_component, self.component[self.fixed > Fixed.NOT])

    @property
    def free(self) -> Mask:
        """(A,) the APs that only a convention holds."""
        return np.asarray(self.fixed == Fixed.BY_CONVENTION)


def _rank(points: Points, scale: float) -> int:
    """0 for points in one spot, or none. 1 for points in a line, and otherwise 2. NaN is none."""
    points = points[np.isfinite(points)]
    if not len(points) or abs(points - points.mean()).max() < SAME_SPOT_M * scale:
        return 0
    return 1 if off_axis_m(points).max() < SAME_LINE_M * scale else 2


def into_conventional_frame(
    graph: FactorGraph, state: State, mapped: Points, weight: Floats, origin: complex
) -> Similarity:
    """The motion that keeps the APs where the map has them, or else odometry's first pose."""
    positions, nodes = state.ap_positions, graph.nodes
    common = graph.heard & np.isfinite(mapped)
    from_first_pose = nodes.keyframe_id.min() < WINDOW_KEYFRAMES and nodes.has_odometry.any()
    young = from_first_pose and common.sum() < min(ESTABLISHED_APS, int(graph.heard.sum()))
    if _rank(mapped[common], graph.scale) and not young:
        ways = [False] if nodes.has_odometry.any() else [False, True]
        fits = [
            Similarity.fitted(positions[common], mapped[common], weight[common], mirrored)
            for mirrored in ways
        ]
        return min(fits, key=lambda fit: float(abs(fit(positions) - mapped)[common].sum()))
    first = int(nodes.has_odometry.argmax())
    position, rotation = state.track[first]
    turn = complex(np.exp(-1j * np.angle(rotation)))
    return Similarity(turn, nodes.progress[first] - origin - turn * position)
