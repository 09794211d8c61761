"""How two accounts of the same evidence compare, under a cost that favours neither."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ftm_localization.learning.joint.estimate import OFFSET, Estimate
from ftm_localization.learning.joint.fitting import Fitted
from ftm_localization.learning.joint.geometry import Similarity
from ftm_localization.learning.joint.hypothesis import COARSE, Hypothesis
from ftm_localization.learning.joint.objective import Objective, minimize
from ftm_localization.learning.upkeep.account import Account
from ftm_localization.learning.upkeep.detours import detour_cost
from ftm_localization.learning.upkeep.rarity import CHANGE_COST, MISTAKE_COST, mistakes, moves_cost
from ftm_localization.model.arrays import Ints

COMPARISON_STEPS, COMPARISON_TOLERANCE = 12, 0.2


def lead_over(account: Account, other: Account) -> float:
    """How much likelier the account is than one with other moves or suspects."""
    if not np.array_equal(account.fitted.belief.keyframe_id, other.fitted.belief.keyframe_id):
        return -np.inf
    first, second = _on_common_ground(account, other)
    own, theirs = yardstick(first), yardstick(second)
    own = replace(own, weight=(own.weight + theirs.weight) / 2)
    theirs = replace(theirs, weight=own.weight, motion=own.motion)
    own_cost = settled(own, first.estimate)[0] + _rarity(account)
    return settled(theirs, second.estimate)[0] + _rarity(other) - own_cost


def _rarity(account: Account) -> float:
    history, places = account.history, account.fitted.belief.estimate.ap_places
    surveys = mistakes(len(history.suspect), len(history.swapped)) + account.odd_anchors
    unexplained = sum(min(change.evidence, CHANGE_COST) for change in account.changes.values())
    return moves_cost(account.roster.identities, places) + MISTAKE_COST * surveys + unexplained


def _on_common_ground(account: Account, other: Account) -> tuple[Hypothesis, Hypothesis]:
    """With the same knots, ranges and noise. They differ in which AP each range is of."""
    own, theirs = account.fitted, other.fitted
    _, rows, their_rows = np.intersect1d(_keys(account), _keys(other), return_indices=True)
    coarse, count = own.hypothesis.resampled(own.full, COARSE), theirs.full.ap_count
    shared = coarse.problem.with_ranges(rows)
    # Only ranges that are of one AP in both accounts may be merged.
    pair = shared.ranges.ap * count + theirs.full.ranges.ap[their_rows]
    merged, noise = (
        shared.with_aps(pair, own.full.ap_count * count).merged(),
        coarse.noise.impartial(),
    )
    own_ap, their_ap = np.divmod(merged.ranges.ap, count)
    first = replace(coarse, problem=merged.with_aps(own_ap, own.full.ap_count), noise=noise)
    second = theirs.hypothesis.on(merged.with_aps(their_ap, count))
    estimate = Similarity(1, theirs.belief.origin - own.belief.origin).of_estimate(second.estimate)
    return first, Hypothesis(
        second.problem, estimate, noise, other.roster.priors(own.belief.origin)
    )


def _keys(account: Account) -> Ints:
    """A number for each range, from its keyframe and BSSID."""
    ranges, count = account.fitted.full.ranges, len(account.snapshot.evidence.bssids)
    return np.asarray(ranges.knot * count + account.roster.source[ranges.ap])


def impartial(fitted: Fitted) -> Hypothesis:
    """The fit on few knots, and with errors that were not learned from it."""
    coarse = fitted.hypothesis.resampled(fitted.full, COARSE)
    return replace(coarse, problem=coarse.problem.merged(), noise=coarse.noise.impartial())


def yardstick(hypothesis: Hypothesis) -> Objective:
    """One cost for rival accounts. An offset would hide a wrong place, so only places are free."""
    return hypothesis.objective(hypothesis.free(None, OFFSET, 2), even=True)


def settled(objective: Objective, start: Estimate) -> tuple[float, Estimate]:
    best = minimize(objective, start, COMPARISON_STEPS, COMPARISON_TOLERANCE)
    detours = detour_cost(best.prediction.error_m, best.prediction.distance_m)
    return best.cost + float(objective.weight @ detours), best.estimate
