"""Learning how noisy each device's odometry and reference poses are.

Residuals alone would call them perfect, as a track can always follow them. So noise levels are
compared by their marginal likelihood, in Laplace's approximation and with the map held.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ftm_localization.learning.graph.noise import REFERENCE, ROTATION, TRANSLATION, Noise
from ftm_localization.learning.graph.objective import MIN_DAMPING, Evaluation, Objective, minimize
from ftm_localization.learning.graph.state import State
from ftm_localization.model.arrays import Floats

# Deviations change in steps of this factor. Odometry may be anything from as configured to
# useless, but reference poses that stray by more than the last factor are a fault and not noise.
STEP, MAX_STEPS, MIN_SCALES, MAX_SCALES = 2.0, 5, (1.0, 1.0, 0.3), (100.0, 100.0, 3.0)
# The prior on the logarithm of each factor. A wall that delays ranges across a whole wing looks
# much like a heading that drifts, so it takes more to doubt the heading.
LOG_SIGMAS = np.array([1.5, 0.5, 1.5])


def with_motion_noise(
    noise: Noise, objective_for: Callable[[Noise], Objective], state: State
) -> Noise:
    """Walk each factor up or down while that makes its device's measurements likelier."""
    graph = objective_for(noise).graph
    odometry, referenced = (
        np.bincount(graph.nodes.device, each, graph.device_count) > 0
        for each in (graph.odometer_m, np.isfinite(graph.nodes.reference))
    )
    for column, devices in ((ROTATION, odometry), (TRANSLATION, odometry), (REFERENCE, referenced)):
        if not devices.any():
            continue
        undecided, best = devices.copy(), _costs(objective_for(noise), state, noise, column)
        for factor in (STEP, 1 / STEP):
            walking = undecided.copy()
            for _ in range(MAX_STEPS):
                if not walking.any():
                    break
                scale = noise.motion_scale.copy()
                scale[walking, column] = (factor * scale[walking, column]).clip(
                    MIN_SCALES[column], MAX_SCALES[column]
                )
                trial = replace(noise, motion_scale=scale)
                costs = _costs(objective_for(trial), state, trial, column)
                walking &= costs < best
                undecided &= ~walking
                best = np.where(walking, costs, best)
                scale = np.where(walking[:, None], scale, noise.motion_scale)
                noise = replace(noise, motion_scale=scale)
    return noise


def _costs(objective: Objective, state: State, noise: Noise, column: int) -> Floats:
    """(D,) minus the log posterior of each device's noise, up to a constant."""
    if column == TRANSLATION:
        # Slip shows from one place to the next, where the errors that places share cancel.
        objective = replace(objective, weight=objective.weight * noise.temperature)
    best = minimize(objective.freeing(0, 0), state, 6)
    graph, motion = objective.graph, objective.motion
    # Wider noise is charged for by how much more the ranges and references then narrow the track.
    unreferenced = replace(motion, reference_precision=0 * motion.reference_precision)
    blind = Evaluation(replace(best.objective, motion=unreferenced), best.state)
    by_node = best.equations(MIN_DAMPING).log_pivots
    by_node -= blind.equations(MIN_DAMPING, curvature=0 * objective.weight).log_pivots
    by_node -= np.log(np.where(motion.reference_precision > 0, motion.reference_precision, 1.0))
    prior = 0.5 * ((np.log(noise.motion_scale) / LOG_SIGMAS) ** 2).sum(axis=1)
    return np.asarray(
        np.bincount(graph.nodes.device, by_node, graph.device_count) + best.device_costs + prior
    )
