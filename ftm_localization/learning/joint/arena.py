"""Where two layouts are compared: a part of the problem, under a cost that favours neither."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ftm_localization.learning.joint.estimate import Estimate
from ftm_localization.learning.joint.hypothesis import Hypothesis
from ftm_localization.learning.joint.objective import Evaluation, Objective, minimize
from ftm_localization.learning.joint.placement import placed_track
from ftm_localization.learning.joint.priors import GAUSSIAN
from ftm_localization.learning.joint.rivals import DISTINCT_M
from ftm_localization.model.arrays import Mask

WIDENING = 4.0
# A trial is followed up while it may yet come this close to the best, as a log-likelihood.
INTEREST = 15.0


@dataclass(frozen=True, eq=False)
class Arena:
    """Estimates come and go whole. Only the free unknowns and the arena's knots change."""

    merged: Objective  # of the whole problem, with one range for each knot and AP
    unmerged: Objective  # on the same knots
    knots: Mask
    free: Mask
    _verdicts: WeakKeyDictionary[Estimate, tuple[Estimate, float]] = field(
        default_factory=WeakKeyDictionary
    )

    def cost(self, estimate: Estimate) -> float:
        return Evaluation(self._quick, self._own(estimate)).cost

    def loosened(self, estimate: Estimate) -> Estimate:
        """A few steps under wide noise, which take a crude trial into its basin."""
        return self._descend(self._wide, estimate, 4, 0.5)[0]

    def settled(self, estimate: Estimate, rival_cost: float) -> tuple[Estimate, float]:
        return self._descend(self._quick, estimate, 12, 0.1, rival_cost + INTEREST)

    def judged(self, hypothesis: Hypothesis) -> tuple[Estimate, float]:
        """Over every range, and with the track sought afresh too, for a close call.

        The estimate that comes back is the one that `cost` will be asked about later.
        """
        estimate = hypothesis.estimate
        if estimate not in self._verdicts:
            track = placed_track(hypothesis, hypothesis.problem.heard, ~self.knots)
            retraced = self.settled(self.loosened(estimate.with_track(track)), np.inf)[0]
            # The new track may lead to another layout, which is not the one on trial.
            same = abs(retraced.ap_places - estimate.ap_places).max() < DISTINCT_M
            start = min([estimate, retraced][: 1 + same], key=self.cost)
            self._verdicts[estimate] = start, self._descend(self._thorough, start, 12, 0.05)[1]
        return self._verdicts[estimate]

    @cached_property
    def _quick(self) -> Objective:
        return self.merged.part(self.knots, self.free)

    @cached_property
    def _wide(self) -> Objective:
        motion = dataclasses.replace(self._quick.motion, link_freedom=GAUSSIAN)
        return dataclasses.replace(
            self._quick, mixture=self._quick.mixture.widened(WIDENING), motion=motion
        )

    @cached_property
    def _thorough(self) -> Objective:
        return self.unmerged.part(self.knots, self.free)

    def _own(self, estimate: Estimate) -> Estimate:
        return estimate.with_track(estimate.track[self.knots])

    def _descend(
        self,
        objective: Objective,
        start: Estimate,
        steps: int,
        tolerance: float,
        target: float = np.inf,
    ) -> tuple[Estimate, float]:
        end = minimize(objective, self._own(start), steps, tolerance, target)
        track = start.track.copy()
        track[self.knots] = end.estimate.track
        return end.estimate.with_track(track), end.cost
