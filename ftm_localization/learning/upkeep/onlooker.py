"""One AP's ranges, held against a track that they did not shape."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.history import ALWAYS
from ftm_localization.learning.joint.estimate import Estimate, Z
from ftm_localization.learning.joint.fitting import LEAST_SIGHTINGS
from ftm_localization.learning.joint.hypothesis import Hypothesis
from ftm_localization.learning.joint.placement import ApPlacement
from ftm_localization.learning.joint.places import PLACE_M, worth
from ftm_localization.learning.joint.problem import problem_of
from ftm_localization.learning.upkeep.account import Account
from ftm_localization.learning.upkeep.detours import detour_cost
from ftm_localization.learning.upkeep.revisits import Change
from ftm_localization.model.ap_map import AccessPoint, ApStatus
from ftm_localization.model.arrays import Floats, Ints, Mask, Points

# A move is to be noticed soon, so the latest ranges all count, and older ones are sampled.
LATEST, SAMPLED = 80, 170
PERIODS = 4
# Candidates lie on rings, and a track found without the nearest AP strays, by about this much.
SLACK_M = 1.0
# A smaller move cannot be told from the bias that walls give an AP seen from one side.
LEAST_MOVE_M = 3.0
# Walls explain any long range, so a move must show in ranges too short for the old place.
LEAST_SHORT = 4


@dataclass(frozen=True, eq=False)
class Stay:
    """The best single place for some of the ranges."""

    place: complex
    cost: float
    error_m: Floats  # of all the ranges, against this place


@dataclass(frozen=True, eq=False)
class Split:
    """The likeliest move."""

    count: int  # of the ranges before it
    keyframe_id: int  # the first one after it
    before: Stay
    after: Stay
    single: Stay  # with no move

    @property
    def saved(self) -> float:
        return self.single.cost - self.before.cost - self.after.cost


class Onlooker:
    """The ranges are in order of arrival."""

    @classmethod
    def of(
        cls,
        account: Account,
        evidence: Evidence,
        ap: int,
        offset_m: float = 0.0,
        change: Change | None = None,
    ) -> Onlooker | None:
        """`ap` indexes `evidence`. There is none where too few of its ranges are on the track."""
        tracked = np.isin(evidence.keyframes["id"], account.fitted.belief.keyframe_id)
        evidence = evidence.select(tracked, evidence.sightings["ap"] == ap)
        enough = len(evidence.sightings) >= 2 * LEAST_SIGHTINGS
        return cls(account, evidence, offset_m, change) if enough else None

    def __init__(
        self, account: Account, evidence: Evidence, offset_m: float, change: Change | None
    ) -> None:
        self.account, self.change = account, change
        belief, priors = account.fitted.belief, account.fitted.hypothesis.priors
        evidence.sightings["ap"] = 0
        problem = problem_of(evidence, belief.origin)
        ids = evidence.keyframes["id"]
        aps = np.array([[0.0, 0.0, offset_m, np.median(priors.z_m)]])
        track = belief.estimate.track[np.isin(belief.keyframe_id, ids)]
        estimate = Estimate(track, aps, belief.estimate.devices)
        hypothesis = Hypothesis(problem, estimate, belief.noise.impartial(), priors)

        rows = np.argsort(ids[problem.ranges.knot], kind="stable")
        older, latest = rows[:-LATEST], rows[-LATEST:]
        rows = np.append(older[:: len(older) // SAMPLED + 1], latest)
        self._placement = ApPlacement(hypothesis, rows)
        knot, device = problem.ranges.knot[rows], problem.ranges.device[rows]
        self.keyframe_id: Ints = ids[knot]
        self.device: Ints = device
        self.seen_from: Points = self._placement.origin
        self._limit_m = account.misfit.limit_m[device] + SLACK_M / 2
        self._rise_m = aps[0, Z] - problem.ranges.height_m[rows]
        place = np.unique((self.seen_from / PLACE_M).round(), return_inverse=True)[1]
        self._weight = worth(place, np.ones(len(rows)), belief.noise.correlation.mean())

        index = np.arange(len(rows))
        periods = [index * PERIODS // len(rows) == period for period in range(PERIODS)]
        periods += [index >= len(rows) - count for count in (LEAST_SIGHTINGS, LATEST // 3)]
        rings = [self._placement.rings(period).ravel() for period in periods]
        self._candidates = np.unique(np.concatenate(rings))
        self._costs = self._costs_at(self._candidates)

    def stay(self, rows: slice = slice(None)) -> Stay:
        """From the best candidate, then from a small grid around it."""
        rough = self._candidates[self._costs[:, rows].sum(axis=1).argmin()]
        steps = np.linspace(-1.5, 1.5, 5) * SLACK_M
        grid = (rough + steps[:, None] + 1j * steps).ravel()
        costs = self._costs_at(grid)[:, rows].sum(axis=1)
        place = complex(grid[costs.argmin()])
        error_m = self._placement.circles.length_m - self._distance_m(np.array([place]))[0]
        return Stay(place, float(costs.min()), error_m)

    @cached_property
    def split(self) -> Split:
        before = self._costs.cumsum(axis=1)
        cost = before.min(axis=0) + (before[:, -1:] - before).min(axis=0)
        if self.change:
            next_id = np.append(self.keyframe_id[1:], 0)
            cost[(next_id < self.change.when[0]) | (self.keyframe_id > self.change.when[1])] = (
                np.inf
            )
        count = int(cost[LEAST_SIGHTINGS - 1 : -LEAST_SIGHTINGS].argmin()) + LEAST_SIGHTINGS
        stays = self.stay(slice(count)), self.stay(slice(count, None)), self.stay()
        return Split(count, int(self.keyframe_id[count]), *stays)

    @property
    def suggests_move(self) -> bool:
        """Whether the ranges say more for the split than that walls have come or gone."""
        split, length_m = self.split, self._placement.circles.length_m
        earlier, later = slice(split.count), slice(split.count, None)
        placed_before = (length_m < self.account.fitted.belief.noise.reach_m) | self.short(
            split.after
        )
        return bool(
            abs(split.before.place - split.after.place) >= LEAST_MOVE_M
            and self.short(split.before)[later].sum() >= LEAST_SHORT
            and placed_before[earlier].sum() >= LEAST_SHORT
        )

    def short(self, stay: Stay) -> Mask:
        return np.asarray(stay.error_m < -self._limit_m)

    def direct(self, stay: Stay) -> Mask:
        return np.asarray(abs(stay.error_m) < self._limit_m)

    def _distance_m(self, candidates: Points) -> Floats:
        return np.asarray(np.hypot(abs(self.seen_from - candidates[:, None]), self._rise_m))

    def _costs_at(self, candidates: Points) -> Floats:
        """(C, N)"""
        distance_m = self._distance_m(candidates)
        error_m = self._placement.circles.length_m - distance_m
        detours = detour_cost(error_m - 1.5 * SLACK_M, distance_m)
        return np.asarray(self._weight * (self._placement.costs(candidates) + detours))


def set_aside(account: Account, ap: int, cold: bool) -> Onlooker | None:
    """Fit without the AP, and hold its ranges against that track."""
    bssid = account.roster.identities[ap][0]
    start = None if cold else account.start(account.misfit.astray(ap))
    clean = account.under(account.history.with_carried(bssid, ALWAYS), start)
    if clean is None:
        return None
    return Onlooker.of(
        clean, account.roster.evidence, ap, _offset_m(account, bssid), account.changes.get(bssid)
    )


def _offset_m(account: Account, bssid: str) -> float:
    """The AP's offset from before any trouble, which the fit since may have hidden in it."""
    mapped = account.snapshot.current.by_bssid.get(bssid, AccessPoint(bssid))
    return mapped.offset_m if mapped.status in (ApStatus.ANCHOR, ApStatus.LOCATED) else 0.0
