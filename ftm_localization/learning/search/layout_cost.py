"""What tells layouts apart, and would only bend one if a descent followed it."""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.graph.objective import Evaluation
from ftm_localization.model.arrays import Points
from ftm_localization.model.geometry import COMPASS

# A wrong layout contorts a walker's track, and turns are not as alike as range errors are. So they
# count this many more times.
TURNS_COST = 1.7
# Two passes are this long apart, and through one cell of this width.
PASS_GAP_S, CELL_M = 30.0, 2.5
# Their errors differ in full by this much, and by more where both are delays.
DIFFERENT_M, DIFFERENT_PER_DELAY = 4.0, 1.2
# What a pair that differs in full costs, in units of a range's cost, and how much they usually do.
DIFFERENCE_COST, USUAL_DIFFERENCE = 0.4, 0.2
# Anchors tend to stand around a site. That is one choice of its surveyor, however many APs it has,
# so they share the first cost, up to the second each. An AP this far outside pays in full.
SPRAWL_COST, MAX_SPRAWL_COST, SPRAWL_M = 8.0, 0.8, 10.0
# APs are hung apart. Two in one spot pay in full, and at this distance about half.
CROWDED_M, CROWDING_COST = 4.0, 0.6
# Most devices have no slope, and a wrong layout often needs one. At this slope half is paid.
UNUSUAL_SLOPE, SLOPE_COST = 0.03, 1.0


def layout_cost(at: Evaluation, positions: Points, surveys: Points, site_aps: int) -> float:
    """`positions` are of the APs heard in the objective, of so many on the whole site."""
    graph, sprawl_cost = at.objective.graph, min(SPRAWL_COST / site_aps, MAX_SPRAWL_COST)
    return float(
        _turns(at)
        + DIFFERENCE_COST * _revisit_differences(at)
        + sprawl_cost * _sprawl(positions / graph.scale, surveys / graph.scale)
        + CROWDING_COST * _crowding(positions / graph.scale)
        + SLOPE_COST * _stretching(at)
    )


def _turns(at: Evaluation) -> float:
    """In metres as each device reads them, or a map would gain by shrinking against its slopes."""
    graph, weight = at.objective.graph, at.objective.weight
    sloped, total = (
        np.bincount(graph.ranges.device, each, graph.device_count) + 1e-9
        for each in (weight * at.prediction.slope, weight)
    )
    factor = (1 + TURNS_COST) * (sloped / total)[graph.nodes.device] ** 2 - 1
    return float((factor * at.motion.costs)[~graph.nodes.guided].sum())


def _revisit_differences(at: Evaluation) -> float:
    """A place gives the same error on every pass. A fold lays different places onto one.

    Over each range and the last one to its landmark from an earlier pass through its cell.
    """
    graph = at.objective.graph
    cell = (at.prediction.antenna / (CELL_M * graph.scale)).round()
    order = np.lexsort((graph.ranges.keyframe_id, cell.imag, cell.real, graph.ranges.ap))
    ap, cell, error_m = graph.ranges.ap[order], cell[order], at.prediction.error_m[order]
    again = (np.diff(ap) == 0) & (np.diff(cell) == 0)
    again &= abs(np.diff(graph.ranges.stamp_s[order])) > PASS_GAP_S
    delay_m = np.minimum(error_m[1:], error_m[:-1]).clip(0)
    full_m = DIFFERENT_M * graph.scale + DIFFERENT_PER_DELAY * delay_m
    difference = np.minimum(abs(np.diff(error_m)) / full_m, 1.0) - USUAL_DIFFERENCE
    return float((at.objective.weight[order][1:] * difference)[again].sum())


def _sprawl(positions: Points, surveys: Points) -> float:
    """The hull's sides are taken along the surveys' own axes, so the frame does not matter."""
    if len(surveys) < 3:
        return 0.0
    axes = COMPASS * np.exp(-0.5j * np.angle(((surveys - surveys.mean()) ** 2).sum()))
    edge_m = (surveys[:, None] * axes).real.max(axis=0)
    outside_m = ((positions[:, None] * axes).real - edge_m).max(axis=1)
    return float((outside_m / SPRAWL_M).clip(0, 1).sum())


def _crowding(positions: Points) -> float:
    nearness = np.exp(-0.5 * (abs(positions[:, None] - positions) / CROWDED_M) ** 2)
    return float((nearness.sum(axis=1) - 1).clip(max=1).sum() / 2)


def _stretching(at: Evaluation) -> float:
    weight = at.objective.weight
    squared = (weight @ (at.prediction.slope - 1) / (weight.sum() + 1e-9) / UNUSUAL_SLOPE) ** 2
    return float(squared / (1 + squared))
