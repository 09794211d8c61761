"""One AP's ranges, held against a track that they did not shape."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.joint.estimate import Estimate, Z
from ftm_localization.learning.joint.fitting import LEAST_SIGHTINGS
from ftm_localization.learning.joint.hypothesis import Hypothesis
from ftm_localization.learning.joint.placement import ApPlacement
from ftm_localization.learning.joint.problem import problem_of
from ftm_localization.learning.upkeep.account import Account
from ftm_localization.model.arrays import Floats, Ints, Mask, Points

# A move is to be noticed soon, so the latest ranges all count, and older ones are sampled.
LATEST, SAMPLED = 80, 170
PERIODS = 4
# Candidates lie on rings, and a track found without the nearest AP strays, by about this much.
SLACK_M = 1.0


@dataclass(frozen=True, eq=False)
class Stay:
    """The best single place for some of the ranges."""

    place: complex
    cost: float
    error_m: Floats  # of all the ranges, against this place


class Onlooker:
    """The ranges are in order of arrival."""

    @classmethod
    def of(cls, account: Account, evidence: Evidence, ap: int, offset_m: float) -> Onlooker | None:
        """`ap` indexes `evidence`. There is none where too few of its ranges are on the track."""
        tracked = np.isin(evidence.keyframes["id"], account.fitted.belief.keyframe_id)
        evidence = evidence.select(tracked, evidence.sightings["ap"] == ap)
        enough = len(evidence.sightings) >= 2 * LEAST_SIGHTINGS
        return cls(account, evidence, offset_m) if enough else None

    def __init__(self, account: Account, evidence: Evidence, offset_m: float) -> None:
        self.account = account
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

        index = np.arange(len(rows))
        periods = [index * PERIODS // len(rows) == period for period in range(PERIODS)]
        periods += [index >= len(rows) - count for count in (LEAST_SIGHTINGS, LATEST // 3)]
        rings = [self._placement.rings(period).ravel() for period in periods]
        self._candidates = np.unique(np.concatenate(rings))
        self._costs = self._placement.costs(self._candidates)

    def stay(self, rows: slice = slice(None)) -> Stay:
        """From the best candidate, then from a small grid around it."""
        rough = self._candidates[self._costs[:, rows].sum(axis=1).argmin()]
        steps = np.linspace(-1.5, 1.5, 5) * SLACK_M
        grid = (rough + steps[:, None] + 1j * steps).ravel()
        costs = self._placement.costs(grid)[:, rows].sum(axis=1)
        place = complex(grid[costs.argmin()])
        distance_m = np.hypot(abs(self.seen_from - place), self._rise_m)
        return Stay(place, float(costs.min()), self._placement.circles.length_m - distance_m)

    def best_split(self) -> int:
        """How many ranges came before the likeliest move."""
        before = self._costs.cumsum(axis=1)
        cost = before.min(axis=0) + (before[:, -1:] - before).min(axis=0)
        return int(cost[LEAST_SIGHTINGS - 1 : -LEAST_SIGHTINGS].argmin()) + LEAST_SIGHTINGS

    def short(self, stay: Stay) -> Mask:
        return np.asarray(stay.error_m < -self._limit_m)

    def direct(self, stay: Stay) -> Mask:
        return np.asarray(abs(stay.error_m) < self._limit_m)
