"""APs that read differently than they did from the same places.

A place gives the same error on every pass. So this shows a move that the ranges' geometry hides,
such as one to the AP's mirror image across a corridor. Refilled racks change all APs alike.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.history import Span
from ftm_localization.learning.joint.fitting import Fitted
from ftm_localization.model.arrays import Floats, Ints, Mask

# A visit is to a cell this wide, and is over after so many keyframes without a range from there.
CELL_M, VISIT_GAP = 2.5, 30
# Two visits differ if their median errors are this far apart.
DIFFERENT_M = 2.5
# Of the pairs of visits: how many differ across a move, and how many before any have been seen.
MOVED_SHARE, USUAL_SHARE, ASSUMED_PAIRS = 0.6, 0.2, 5.0
# As a log-likelihood. An AP that stood still seldom has half of this.
LEAST_EVIDENCE = 11.0
# The move came at some time that has this share of the most evidence.
PLAUSIBLE_SHARE = 0.6
PERIODS = 200


@dataclass(frozen=True)
class Change:
    evidence: float
    when: Span


def changes(fitted: Fitted) -> dict[int, Change]:
    """By the AP's index in the roster."""
    ap, earlier, later, differs = _pairs_of_visits(fitted)
    edges = np.unique(
        np.quantile(fitted.belief.keyframe_id, np.linspace(0, 1, PERIODS)).astype(int)
    )
    shape = fitted.full.ap_count, len(edges) + 1

    def across(weight: Floats) -> Floats:
        """(A, T) the sum over the pairs that have a visit before the time, and one from it on."""
        steps = np.zeros(shape)
        np.add.at(steps, (ap, np.searchsorted(edges, earlier, "right")), weight)
        np.add.at(steps, (ap, np.searchsorted(edges, later, "right")), -weight)
        return np.asarray(steps.cumsum(axis=1)[:, :-1])

    count, differing = across(np.ones(len(ap))), across(differs.astype(float))
    usual = differing.sum(axis=0) - differing + USUAL_SHARE * ASSUMED_PAIRS
    usual = np.minimum(usual / (count.sum(axis=0) - count + ASSUMED_PAIRS), MOVED_SHARE)
    evidence = differing * np.log(MOVED_SHARE / usual)
    evidence += (count - differing) * np.log((1 - MOVED_SHARE) / (1 - usual))
    found = {}
    for each in np.flatnonzero(evidence.max(axis=1) > LEAST_EVIDENCE):
        most = float(evidence[each].max())
        plausible = np.flatnonzero(evidence[each] > PLAUSIBLE_SHARE * most)
        first, end = edges[np.clip(plausible[[0, -1]] + (-1, 1), 0, len(edges) - 1)]
        found[int(each)] = Change(most, (int(first), int(end)))
    return found


def _pairs_of_visits(fitted: Fitted) -> tuple[Ints, Ints, Ints, Mask]:
    """For each visit and the next to its cell: the AP, the ids between, whether the two differ."""
    ranges, prediction = fitted.full.ranges, fitted.best.prediction
    x, y = (prediction.place / CELL_M).round()[:, None].view(float).T
    ids = fitted.belief.keyframe_id[ranges.knot]
    order = np.lexsort((ids, ranges.ap, y, x))
    ap, ids, error_m = ranges.ap[order], ids[order], prediction.error_m[order]
    same = np.append(
        False, (np.diff(ap) == 0) & (np.diff(x[order]) == 0) & (np.diff(y[order]) == 0)
    )
    begins = ~same | (np.diff(ids, prepend=0) > VISIT_GAP)
    first = np.flatnonzero(begins)
    middle = (first + np.append(first[1:], len(ap)) - 1) // 2
    median_m = error_m[np.lexsort((error_m, np.cumsum(begins)))][middle]
    again = np.flatnonzero(same[first])
    differs = abs(median_m[again] - median_m[again - 1]) > DIFFERENT_M
    return ap[first[again]], ids[first[again] - 1], ids[first[again]], differs
