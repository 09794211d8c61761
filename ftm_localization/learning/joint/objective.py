"""The joint cost, and its local minimization by Levenberg-Marquardt."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import LinAlgError

from ftm_localization.learning.joint.estimate import (
    AP_SIZE,
    CURVE_SIZE,
    DEVICE_SIZE,
    KNOT_SIZE,
    ODOMETRY_SCALE,
    Estimate,
)
from ftm_localization.learning.joint.motion_factor import Motion, MotionFit
from ftm_localization.learning.joint.normal_equations import NormalEquations, Rows
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.joint.problem import Problem
from ftm_localization.learning.joint.range_factor import Fit, Prediction, shared_columns
from ftm_localization.model.arrays import Floats, Ints, Mask
from ftm_localization.model.error_model import Mixture

# How far the odometry's scale strays, at one knot, from its device's constant one.
SCALE_SIGMA = 0.02
HOPE_STEPS = 6
LEAST_DAMPING, MOST_DAMPING = 1e-4, 1e4


@dataclass(frozen=True, eq=False)
class Objective:
    problem: Problem
    mixture: Mixture
    weight: Floats  # (N,) the share of each range that is new evidence
    motion: Motion
    priors: Priors
    free: Mask  # over `Estimate.shared`

    @cached_property
    def columns(self) -> Ints:
        return shared_columns(self.problem)

    @cached_property
    def wheeled(self) -> Ints:
        return np.flatnonzero(self.problem.knots.wheeled)

    def part(self, knots: Mask, free: Mask) -> Objective:
        problem, rows = self.problem.part(knots)
        mixture = self.mixture.of_ranges(rows)
        return Objective(
            problem, mixture, self.weight[rows], self.motion.part(knots), self.priors, free
        )


class Evaluation:
    """The objective at one estimate."""

    def __init__(self, objective: Objective, estimate: Estimate) -> None:
        self.objective, self.estimate = objective, estimate
        self.prediction = Prediction(objective.problem, estimate)
        self.fit = Fit.of(objective.mixture, self.prediction.error_m)
        self.motion = MotionFit(objective.motion, estimate.track)
        device = objective.problem.knots.device[objective.wheeled]
        scale = 1 + estimate.devices[device, ODOMETRY_SCALE]
        self._stretching = (abs(estimate.track[objective.wheeled, 1]) - scale) / SCALE_SIGMA
        prior_cost, *self._prior = objective.priors.at(estimate)
        track_cost = self.motion.costs.sum() + 0.5 * self._stretching @ self._stretching
        self.cost = float(objective.weight @ self.fit.cost + track_cost + prior_cost)

    def equations(self, damping: float, curvature: Floats | None = None) -> NormalEquations:
        rows, free = self.rows(curvature), self.objective.free
        return NormalEquations(rows, self.motion.chain(), self._prior, free, damping)

    def rows(self, curvature: Floats | None = None) -> Rows:
        """The linearized measurements, with each range's own curvature unless one is given."""
        objective = self.objective
        slope, own_curvature = self.fit.derivatives()
        by_knot, by_shared = self.prediction.jacobians()
        rows = Rows(
            objective.problem.ranges.knot,
            by_knot,
            objective.columns,
            by_shared,
            objective.weight * (own_curvature if curvature is None else curvature) + 1e-12,
            objective.weight * slope,
        )
        return rows.joined(self._scale_rows()) if len(objective.wheeled) else rows

    def _scale_rows(self) -> Rows:
        """The measurement that |u| less the device's odometry scale is zero."""
        problem, knot = self.objective.problem, self.objective.wheeled
        pace = self.estimate.track[knot, 1]
        by_knot = np.zeros((len(knot), KNOT_SIZE // 2), complex)
        by_knot[:, 1] = np.exp(1j * np.angle(pace))
        first = AP_SIZE * problem.ap_count + DEVICE_SIZE * problem.knots.device[knot]
        column = np.repeat(first[:, None] + ODOMETRY_SCALE, AP_SIZE + CURVE_SIZE, axis=1)
        return Rows(
            knot,
            by_knot.view(float),
            # Of columns that repeat in a row the last counts, so the others are left at zero.
            column,
            np.broadcast_to(-np.eye(column.shape[1])[-1], column.shape),
            np.full(len(knot), SCALE_SIGMA**-2),
            -self._stretching / SCALE_SIGMA,
        )


def minimize(
    objective: Objective,
    start: Estimate,
    max_steps: int,
    tolerance: float = 0.05,
    target: float = np.inf,
) -> Evaluation:
    """Descend until a step gains less than the tolerance, in units of log-likelihood.

    Give up early where the cost falls too slowly ever to reach the target.
    """
    best, damping = Evaluation(objective, start), 100 * LEAST_DAMPING
    for _ in range(max_steps):
        try:
            track_step, shared_step = best.equations(damping).step()
        except LinAlgError:
            damping *= 100
            continue
        for length in (1.0, 0.4, 0.1):
            trial = Evaluation(
                objective, best.estimate.stepped(length * track_step, length * shared_step)
            )
            if trial.cost < best.cost:
                break
            damping = min(10 * damping, MOST_DAMPING)
        else:
            if trial.cost < best.cost + tolerance / 100:
                break
            continue
        gain, best = best.cost - trial.cost, trial
        if length == 1.0:
            damping = max(damping / 4, LEAST_DAMPING)
        if gain < tolerance or best.cost - HOPE_STEPS * gain > target:
            break
    return best
