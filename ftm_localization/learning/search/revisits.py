"""A place gives the same error on every pass, which tells layouts apart where geometry cannot.

A fold lays different places onto one, and an AP that was moved reads differently from the same.
"""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.graph.objective import Evaluation

# Two passes are this long apart, and through one cell of this width.
PASS_GAP_S, CELL_M = 30.0, 2.5
# Their errors differ in full by this much, and by more where both are delays.
DIFFERENT_M, DIFFERENT_PER_DELAY = 4.0, 1.2
# What a pair that differs in full costs, in units of a range's cost, and how much they usually do.
DIFFERENCE_COST, USUAL_DIFFERENCE = 1.0, 0.2


def revisit_cost(at: Evaluation) -> float:
    """Over each range and the last one to its landmark from an earlier pass through its cell."""
    graph = at.objective.graph
    cell = (at.prediction.antenna / (CELL_M * graph.scale)).round()
    order = np.lexsort((graph.ranges.keyframe_id, cell.imag, cell.real, graph.ranges.ap))
    ap, cell, error_m = graph.ranges.ap[order], cell[order], at.prediction.error_m[order]
    again = (np.diff(ap) == 0) & (np.diff(cell) == 0)
    again &= abs(np.diff(graph.ranges.stamp_s[order])) > PASS_GAP_S
    delay_m = np.minimum(error_m[1:], error_m[:-1]).clip(0)
    full_m = DIFFERENT_M * graph.scale + DIFFERENT_PER_DELAY * delay_m
    difference = np.minimum(abs(np.diff(error_m)) / full_m, 1.0) - USUAL_DIFFERENCE
    return float(DIFFERENCE_COST * (at.objective.weight[order][1:] * difference)[again].sum())
