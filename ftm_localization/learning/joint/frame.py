"""Which APs the evidence ties to the map frame, and how firmly."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from ftm_localization.learning.joint.geometry import Similarity, off_axis_m
from ftm_localization.learning.joint.hypothesis import Hypothesis
from ftm_localization.learning.joint.problem import Problem
from ftm_localization.model.arrays import Floats, Ints, Mask, Points

# Anchors closer than this to one point, or to one line, are as good as on it.
SAME_SPOT_M, SAME_LINE_M = 1.5, 0.5
# Odometry tells left from right, and gives a scale, once it has covered this much.
LEAST_ROLLED_M = 3.0
ESTABLISHED_APS = 6


class Tie(IntEnum):
    NONE = 0
    MIRRORED = 1  # by anchors in a line: the mirror image fits exactly as well
    OWN = 2  # by convention: the first pose, and after that the map so far
    FIRM = 3


@dataclass(frozen=True, eq=False)
class Frame:
    """The APs fall into groups, between which no device has moved."""

    group: Ints  # (A,)
    knot_group: Ints  # (K,)
    tie: Ints  # (A,)

    @classmethod
    def of(cls, problem: Problem, anchors: Points, mapped: Points) -> Frame:
        """`mapped` are the places that the map so far is sure of. Both are NaN where unknown."""
        knots, ranges, count = problem.knots, problem.ranges, problem.ap_count
        size = count + knots.stretch.max() + 1
        links = (np.ones(len(ranges.ap)), (ranges.ap, count + knots.stretch[ranges.knot]))
        label = connected_components(coo_matrix(links, shape=(size, size)), directed=False)[1]
        group, knot_group = label[:count], label[count + knots.stretch]
        tie, handed = np.zeros(count, int), {}
        for each in np.unique(group[problem.heard]):
            aps, own = group == each, knot_group == each
            handed[each] = problem.rolled_m[own].sum() > LEAST_ROLLED_M
            given = np.append(anchors[aps], knots.reference[own])
            span = _span(given[np.isfinite(given)])
            if span + handed[each] >= 2:
                tie[aps] = Tie.FIRM
            elif _span(mapped[aps & np.isfinite(mapped)]) + handed[each] >= 2:
                tie[aps] = Tie.OWN
            elif span == 1:
                tie[aps] = Tie.MIRRORED
        if not tie.any() and not _span(mapped[np.isfinite(mapped)]):
            anchored = group[problem.heard & (np.isfinite(anchors) | np.isfinite(mapped))].tolist()
            first = [each for each in (*anchored, *knot_group[knots.wheeled]) if handed.get(each)]
            tie[np.isin(group, first[:1])] = Tie.OWN
        return cls(group, knot_group, tie)

    @property
    def knots(self) -> Mask:
        """Those of the groups that are tied at all."""
        return np.isin(self.knot_group, self.group[self.tie > Tie.NONE])


def _span(points: Points) -> int:
    """0 for points in one spot, or none. 1 for points in a line, and otherwise 2."""
    if not len(points) or abs(points - points.mean()).max() < SAME_SPOT_M:
        return 0
    return 1 if off_axis_m(points).max() < SAME_LINE_M else 2


def into_own_frame(
    hypothesis: Hypothesis,
    aps: Mask,
    mapped: Points,
    weight: Floats,
    origin: complex,
    from_the_start: bool,
) -> Similarity:
    """The motion that keeps the APs where the map has them, or else odometry's first pose."""
    estimate, knots = hypothesis.estimate, hypothesis.problem.knots
    places, common = estimate.ap_places, aps & np.isfinite(mapped)
    # A young map's few APs hold a frame less well than its first pose does.
    young = (
        from_the_start and knots.wheeled.any() and common.sum() < min(ESTABLISHED_APS, aps.sum())
    )
    if _span(mapped[common]) and not young:
        ways = [False] if knots.wheeled.any() else [False, True]
        fits = [
            Similarity.fitted(places[common], mapped[common], weight[common], way) for way in ways
        ]
        fit = min(fits, key=lambda fit: float(abs(fit(places) - mapped)[common].sum()))
    else:
        first = int(knots.wheeled.argmax())
        place, pace = estimate.track[first]
        turn = complex(np.exp(-1j * np.angle(pace)))
        fit = Similarity(turn, knots.progress[first] - origin - turn * place)
    anchors = aps & hypothesis.priors.given
    if anchors.any():
        shift = fit.shift + np.mean((hypothesis.priors.place - fit(places))[anchors])
        return Similarity(fit.factor, complex(shift), fit.mirrored)
    return fit
