"""The joint cost, and its local minimization by Levenberg-Marquardt."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import LinAlgError

from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.motion_factor import Motion, MotionFit
from ftm_localization.learning.graph.noise import Noise
from ftm_localization.learning.graph.normal_equations import NormalEquations
from ftm_localization.learning.graph.priors import Priors, PriorTerms
from ftm_localization.learning.graph.range_factor import MixtureFit, Prediction, range_factors
from ftm_localization.learning.graph.scale_factor import ScaleFit, scale_factors
from ftm_localization.learning.graph.sparsity import Factors, Sparsity
from ftm_localization.learning.graph.state import (
    AP_SIZE,
    CURVE_SIZE,
    DEVICE_SIZE,
    ODOMETRY_SCALE,
    OFFSET,
    SLOPE,
    State,
)
from ftm_localization.model.arrays import Floats, Mask
from ftm_localization.model.error_model import Mixture

# A descent that would not reach its target in this many more steps like its last one is given up.
HOPE_STEPS = 6
# The effective ranges of a tour of one office.
OFFICE_WEIGHT = 200.0
WIDENINGS = (3.0, 1.5)
MIN_DAMPING, MAX_DAMPING = 3e-5, 1e4


@dataclass(frozen=True, eq=False)
class Objective:
    graph: FactorGraph
    mixture: Mixture
    weight: Floats  # (N,) the share of each range that is new evidence
    motion: Motion
    priors: Priors
    free: Mask  # over `State.shared`

    @classmethod
    def of(
        cls, graph: FactorGraph, state: State, noise: Noise, priors: Priors, speed_m_s: Floats
    ) -> Objective:
        """With the weights that this state implies held fixed, and every unknown free."""
        ranges, count = graph.ranges, len(state.track)
        weight = noise.weights(graph, state, Prediction(graph, state))
        effective, heard = (
            np.bincount(ranges.node, each, count) + 0.1 for each in (weight, ranges.count)
        )
        motion = Motion.of(graph, noise, speed_m_s, np.sqrt(effective / heard))
        return cls(
            graph,
            noise.mixture(ranges, state),
            weight / noise.temperature,
            motion.drifting(graph, state.track),
            priors,
            unknowns(graph, AP_SIZE, CURVE_SIZE),
        )

    @cached_property
    def size(self) -> float:
        """How many tours of an office its ranges are worth, and at least one."""
        return max(1.0, float(self.weight.sum()) / OFFICE_WEIGHT)

    @cached_property
    def prior_terms(self) -> PriorTerms:
        return self.priors.terms(self.graph.heard)

    @property
    def factors(self) -> list[Factors]:
        kinds = (range_factors, scale_factors) if len(self.graph.driven) else (range_factors,)
        return [factors(self.graph) for factors in kinds]

    @cached_property
    def sparsity(self) -> Sparsity:
        """Objectives that differ only in their noise share it."""
        known, key = self.graph.sparsities, self.free.tobytes()
        if key not in known:
            known[key] = Sparsity(self.factors, len(self.graph.gap_s), self.free)
        return known[key]

    def part(self, nodes: Mask) -> Objective:
        graph, rows = self.graph.part(nodes)
        mixture, motion = self.mixture.of_ranges(rows), self.motion.part(nodes)
        return replace(self, graph=graph, mixture=mixture, weight=self.weight[rows], motion=motion)

    def with_ranges(self, rows: Mask) -> Objective:
        graph, mixture = self.graph.with_ranges(rows), self.mixture.of_ranges(rows)
        return replace(self, graph=graph, mixture=mixture, weight=self.weight[rows])

    def freeing(self, ap_terms: int, curve_terms: int) -> Objective:
        """With only the first terms of each AP and each device still free."""
        return replace(self, free=self.free & unknowns(self.graph, ap_terms, curve_terms))

    def widened(self, factor: float) -> Objective:
        """With this many times the noise, which smooths away shallow minima."""
        if factor not in self._widened:
            mixture, motion = self.mixture.widened(factor), self.motion.widened(factor)
            self._widened[factor] = replace(self, mixture=mixture, motion=motion)
        return self._widened[factor]

    @cached_property
    def _widened(self) -> dict[float, Objective]:
        return {}


def unknowns(
    graph: FactorGraph,
    ap_terms: int,
    curve_terms: int,
    aps: Mask | bool = True,
    devices: Mask | bool = True,
) -> Mask:
    """Over `State.shared`: the first terms of those of these APs and devices that have ranges.

    A device's slope and its odometry's scale both stretch a layout, so they are free together.
    """
    of_devices = np.outer(graph.present & devices, np.arange(DEVICE_SIZE) < curve_terms)
    odometer_m = np.bincount(graph.nodes.device, graph.odometer_m, graph.device_count)
    of_devices[:, ODOMETRY_SCALE] = of_devices[:, SLOPE] & (odometer_m > 0)
    return np.append(np.outer(graph.heard & aps, np.arange(AP_SIZE) < ap_terms), of_devices)


class Evaluation:
    """The objective at one state."""

    def __init__(self, objective: Objective, state: State) -> None:
        self.objective, self.state = objective, state
        self.prediction = Prediction(objective.graph, state)
        self.fit = MixtureFit.of(objective.mixture, self.prediction.error_m)
        self.motion = MotionFit(objective.motion, state.track)
        prior_cost, *self._prior = objective.prior_terms.at(state)
        self.cost = float(objective.weight @ self.fit.cost + self.motion.costs.sum() + prior_cost)
        self._scale = ScaleFit(objective.graph, state) if len(objective.graph.driven) else None
        self.cost += self._scale.cost if self._scale else 0.0

    @property
    def node_costs(self) -> Floats:
        """(K,) what each node's ranges cost, and the motion that leads to it."""
        node, costs = self.objective.graph.ranges.node, self.objective.weight * self.fit.cost
        return np.asarray(np.bincount(node, costs, len(self.state.track)) + self.motion.costs)

    @property
    def device_costs(self) -> Floats:
        """(D,) what each device's ranges, track and calibration cost."""
        graph = self.objective.graph
        by_device = np.bincount(graph.nodes.device, self.node_costs, graph.device_count)
        return np.asarray(by_device + self.objective.priors.device_costs(self.state.devices))

    def equations(self, damping: float, curvature: Floats | None = None) -> NormalEquations:
        sparsity, rows = self.objective.sparsity, self.rows(curvature)
        return NormalEquations(sparsity, rows, self.motion.chain(), self._prior, damping)

    def rows(self, curvature: Floats | None = None) -> list[Floats]:
        """The linearized measurements, with each range's own curvature unless one is given."""
        weight, (slope, own_curvature) = self.objective.weight, self.fit.derivatives()
        root = np.sqrt(weight * (own_curvature if curvature is None else curvature) + 1e-12)
        rows = self.prediction.rows(root, weight * slope / root)
        return [rows, self._scale.rows()] if self._scale else [rows]


def minimize(
    objective: Objective,
    start: State,
    max_steps: int,
    tolerance: float = 0.02,
    target: float = np.inf,
) -> Evaluation:
    """Descend until a step gains less than the tolerance, in units of log-likelihood.

    On a site larger than an office, the tolerance is for each part of that size. Give up early
    where the cost falls too slowly ever to reach the target.
    """
    best, damping = Evaluation(objective, start), 100 * MIN_DAMPING
    tolerance *= objective.size
    for _ in range(max_steps):
        try:
            track_step, shared_step = best.equations(damping).step()
        except LinAlgError:
            damping *= 100
            continue
        for length in (1.0, 0.4, 0.1):
            trial = Evaluation(
                objective, best.state.stepped(length * track_step, length * shared_step)
            )
            if trial.cost < best.cost:
                break
            damping = min(10 * damping, MAX_DAMPING)
        else:
            if trial.cost < best.cost + tolerance / 100:
                break
            continue
        gain, best = best.cost - trial.cost, trial
        if length == 1.0:
            damping = max(damping / 4, MIN_DAMPING)
        if gain < tolerance or best.cost - HOPE_STEPS * gain > target:
            break
    return best


def annealed(objective: Objective, state: State, widenings: tuple[float, ...] = WIDENINGS) -> State:
    """Graduated non-convexity: descend under noise that is wide at first, for a rough start."""
    for widening in widenings:
        state = minimize(objective.widened(widening).freeing(OFFSET, 2), state, 8, 0.1).state
    return state
