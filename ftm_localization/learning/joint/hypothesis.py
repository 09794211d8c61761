"""One account of the evidence, and its local refinement."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.joint.estimate import AP_SIZE, DEVICE_SIZE, OFFSET, Estimate
from ftm_localization.learning.joint.motion_factor import Motion, speeds
from ftm_localization.learning.joint.noise import Noise
from ftm_localization.learning.joint.objective import Objective, minimize
from ftm_localization.learning.joint.places import place_numbers
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.joint.problem import Problem
from ftm_localization.learning.joint.range_factor import Prediction
from ftm_localization.model.arrays import Floats, Mask


@dataclass(frozen=True)
class Resolution:
    """Knots are this far apart, in distance or in time, whichever comes first."""

    spacing_m: float
    spacing_s: float


FINE = Resolution(1.3, 8.0)
COARSE = Resolution(2.5, 20.0)

# How many times the noise is widened, in turn, to take a rough start to its minimum.
WIDENINGS = (6.0, 3.0, 1.5)
SETTLED_SHARE = 0.05


def at_resolution(full: Problem, speed_m_s: Floats | float, resolution: Resolution) -> Problem:
    moved_m = np.where(full.knots.wheeled, full.rolled_m, speed_m_s * full.gap_s)
    advance = np.maximum(moved_m / resolution.spacing_m, full.gap_s / resolution.spacing_s)
    return full.coarsened(advance)


@dataclass(frozen=True, eq=False)
class Hypothesis:
    problem: Problem
    estimate: Estimate
    noise: Noise
    priors: Priors

    @property
    def adrift(self) -> bool:
        """Whether it can be turned as a whole at no cost."""
        anchors = (self.priors.given & self.problem.heard).sum()
        return bool(anchors < 2 and not np.isfinite(self.problem.knots.reference).any())

    def but(self, estimate: Estimate) -> Hypothesis:
        return dataclasses.replace(self, estimate=estimate)

    def free(
        self, aps: Mask | None = None, ap_terms: int = AP_SIZE, device_terms: int = DEVICE_SIZE
    ) -> Mask:
        """Over `Estimate.shared`: the first terms of these APs and of all devices, if heard."""
        heard, present = self.problem.heard, self.problem.present
        return np.append(
            np.outer(heard if aps is None else heard & aps, np.arange(AP_SIZE) < ap_terms),
            np.outer(present, np.arange(DEVICE_SIZE) < device_terms),
        )

    def objective(self, free: Mask, widening: float = 1.0, even: bool = False) -> Objective:
        """The cost with the weights and speeds that this estimate implies, held fixed.

        With `even`, each device has one speed throughout, which favours no one track's bends.
        """
        problem, ranges, count = self.problem, self.problem.ranges, len(self.estimate.track)
        weight = self.noise.weights(ranges, self.estimate, Prediction(problem, self.estimate))
        # Where the ranges count for less, motion does too, or it would cut every corner.
        worth, heard = (
            np.bincount(ranges.knot, each, count) + 0.1 for each in (weight, ranges.count)
        )
        knot_weight = np.sqrt(worth / heard)
        speed_m_s = speeds(problem, self.estimate.track)
        for device in np.unique(problem.knots.device) if even else ():
            own = problem.knots.device == device
            speed_m_s[own] = np.median(speed_m_s[own])
        motion = Motion.of(problem, speed_m_s, self.noise.drift_rad_s, knot_weight, widening)
        mixture = self.noise.mixture(ranges, self.estimate, widening)
        return Objective(problem, mixture, weight, motion, self.priors, free)

    def annealed(self, widenings: tuple[float, ...], aps: Mask | None = None) -> Hypothesis:
        """Descend under noise that is wide at first, which smooths away shallow minima."""
        hypothesis, free = self, self.free(aps, OFFSET, device_terms=2)
        for widening in widenings:
            objective = hypothesis.objective(free, widening)
            estimate = minimize(objective, hypothesis.estimate, 8, 0.3).estimate
            hypothesis = Hypothesis(
                self.problem, estimate, self.noise.drifting(self.problem, estimate), self.priors
            )
        return hypothesis

    def refined(self, rounds: int, steps: int = 5) -> Hypothesis:
        """Solve, and learn the noise from the residuals, by turns until that settles."""
        hypothesis, free = self, self.free()
        for _ in range(rounds):
            objective = hypothesis.objective(free)
            best = minimize(objective, hypothesis.estimate, steps)
            noise = hypothesis.noise.refitted(
                self.problem, best.estimate, best.prediction, objective.weight
            )
            change = abs(np.subtract(noise.errors.shares, hypothesis.noise.errors.shares)).max()
            hypothesis = Hypothesis(self.problem, best.estimate, noise, self.priors)
            if change < SETTLED_SHARE:
                break
        return hypothesis

    def places_heard_from(self) -> Floats:
        """For each AP, from how many places."""
        problem = self.problem
        from_ap = problem.places(self.estimate.track) - self.estimate.ap_places[problem.ranges.ap]
        first = np.unique(place_numbers(problem.ranges.ap, from_ap), return_index=True)[1]
        return np.bincount(problem.ranges.ap[first], minlength=problem.ap_count).astype(float)

    def on(self, problem: Problem) -> Hypothesis:
        """The same account on other knots of the same evidence."""
        track = problem.spread(self.problem, self.estimate.track)
        return Hypothesis(problem, self.estimate.with_track(track), self.noise, self.priors)

    def resampled(self, full: Problem, resolution: Resolution) -> Hypothesis:
        speed_m_s = speeds(full, full.spread(self.problem, self.estimate.track))
        return self.on(at_resolution(full, speed_m_s, resolution))
