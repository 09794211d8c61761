"""The joint cost, and its local minimization by Levenberg-Marquardt."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import LinAlgError

from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.motion_factor import Motion, MotionFit
from ftm_localization.learning.graph.noise import Noise
from ftm_localization.learning.graph.normal_equations import NormalEquations, Rows
from ftm_localization.learning.graph.priors import Priors, device_costs
from ftm_localization.learning.graph.range_factor import MixtureFit, Prediction, shared_columns
from ftm_localization.learning.graph.state import (
    AP_SIZE,
    CURVE_SIZE,
    DEVICE_SIZE,
    NODE_SIZE,
    ODOMETRY_SCALE,
    OFFSET,
    State,
)
from ftm_localization.model.arrays import Floats, Ints, Mask
from ftm_localization.model.error_model import Mixture

# How far the odometry's scale strays, at one node, from its device's constant one.
SCALE_SIGMA = 0.02
# A descent that would not reach its target in this many more steps like its last one is given up.
HOPE_STEPS = 6
WIDENINGS = (6.0, 3.0, 1.5)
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
            unknowns(graph.heard, AP_SIZE, graph.present, DEVICE_SIZE),
        )

    @cached_property
    def columns(self) -> Ints:
        return shared_columns(self.graph)

    @cached_property
    def odometry_nodes(self) -> Ints:
        return np.flatnonzero(self.graph.nodes.has_odometry)

    def part(self, nodes: Mask) -> Objective:
        graph, rows = self.graph.part(nodes)
        mixture, motion = self.mixture.of_ranges(rows), self.motion.part(nodes)
        return replace(self, graph=graph, mixture=mixture, weight=self.weight[rows], motion=motion)

    def with_ranges(self, rows: Mask) -> Objective:
        graph, mixture = self.graph.with_ranges(rows), self.mixture.of_ranges(rows)
        return replace(self, graph=graph, mixture=mixture, weight=self.weight[rows])

    def freeing(self, ap_terms: int, device_terms: int) -> Objective:
        """With only the first terms of each AP and each device still free."""
        first = unknowns(self.graph.heard, ap_terms, self.graph.present, device_terms)
        return replace(self, free=self.free & first)

    def widened(self, factor: float) -> Objective:
        """With this many times the noise, which smooths away shallow minima."""
        mixture, motion = self.mixture.widened(factor), self.motion.widened(factor)
        return replace(self, mixture=mixture, motion=motion)


def unknowns(aps: Mask, ap_terms: int, devices: Mask, device_terms: int) -> Mask:
    """Over `State.shared`: the first terms of these APs and of these devices."""
    return np.append(
        np.outer(aps, np.arange(AP_SIZE) < ap_terms),
        np.outer(devices, np.arange(DEVICE_SIZE) < device_terms),
    )


class Evaluation:
    """The objective at one state."""

    def __init__(self, objective: Objective, state: State) -> None:
        self.objective, self.state = objective, state
        self.prediction = Prediction(objective.graph, state)
        self.fit = MixtureFit.of(objective.mixture, self.prediction.error_m)
        self.motion = MotionFit(objective.motion, state.track)
        device = objective.graph.nodes.device[objective.odometry_nodes]
        scale = 1 + state.devices[device, ODOMETRY_SCALE]
        self._stretching = (abs(state.track[objective.odometry_nodes, 1]) - scale) / SCALE_SIGMA
        prior_cost, *self._prior = objective.priors.at(state)
        track_cost = self.motion.costs.sum() + 0.5 * self._stretching @ self._stretching
        self.cost = float(objective.weight @ self.fit.cost + track_cost + prior_cost)

    @property
    def device_costs(self) -> Floats:
        """(D,) what each device's ranges, track and calibration cost."""
        graph = self.objective.graph
        by_node = np.bincount(
            graph.ranges.node, self.objective.weight * self.fit.cost, len(graph.gap_s)
        )
        by_device = np.bincount(graph.nodes.device, by_node + self.motion.costs, graph.device_count)
        return np.asarray(by_device + device_costs(self.state.devices))

    def equations(self, damping: float, curvature: Floats | None = None) -> NormalEquations:
        rows, free = self.rows(curvature), self.objective.free
        return NormalEquations(rows, self.motion.chain(), self._prior, free, damping)

    def rows(self, curvature: Floats | None = None) -> Rows:
        """The linearized measurements, with each range's own curvature unless one is given."""
        objective = self.objective
        slope, own_curvature = self.fit.derivatives()
        by_node, by_shared = self.prediction.jacobians()
        rows = Rows(
            objective.graph.ranges.node,
            by_node,
            objective.columns,
            by_shared,
            objective.weight * (own_curvature if curvature is None else curvature) + 1e-12,
            objective.weight * slope,
        )
        return rows.joined(self._scale_rows()) if len(objective.odometry_nodes) else rows

    def _scale_rows(self) -> Rows:
        """The measurement that |u| less the device's odometry scale is zero."""
        graph, node = self.objective.graph, self.objective.odometry_nodes
        velocity = self.state.track[node, 1]
        by_node = np.zeros((len(node), NODE_SIZE // 2), complex)
        by_node[:, 1] = np.exp(1j * np.angle(velocity))
        first = AP_SIZE * graph.ap_count + DEVICE_SIZE * graph.nodes.device[node]
        column = np.repeat(first[:, None] + ODOMETRY_SCALE, AP_SIZE + CURVE_SIZE, axis=1)
        return Rows(
            node,
            by_node.view(float),
            # Of columns that repeat in a row the last counts, so the others are left at zero.
            column,
            np.broadcast_to(-np.eye(column.shape[1])[-1], column.shape),
            np.full(len(node), SCALE_SIGMA**-2),
            -self._stretching / SCALE_SIGMA,
        )


def minimize(
    objective: Objective,
    start: State,
    max_steps: int,
    tolerance: float = 0.02,
    target: float = np.inf,
) -> Evaluation:
    """Descend until a step gains less than the tolerance, in units of log-likelihood.

    Give up early where the cost falls too slowly ever to reach the target.
    """
    best, damping = Evaluation(objective, start), 100 * MIN_DAMPING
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
    objective = objective.freeing(OFFSET, 2)
    for widening in widenings:
        state = minimize(objective.widened(widening), state, 8, 0.1).state
    return state
