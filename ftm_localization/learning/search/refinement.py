"""The leader on fine nodes and every range, with the noise learned from its residuals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ftm_localization.learning.faults import Faults
from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.motion_factor import speeds
from ftm_localization.learning.graph.motion_noise import with_motion_noise
from ftm_localization.learning.graph.noise import Noise
from ftm_localization.learning.graph.objective import Evaluation, Objective, minimize
from ftm_localization.learning.graph.state import State
from ftm_localization.learning.graph.uncertainty import offset_spread_m
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.landmarks import Landmarks
from ftm_localization.learning.search.placement import retraced
from ftm_localization.learning.search.score import Scorer
from ftm_localization.model.arrays import Floats

# Nodes are this far apart, in metres or in seconds, whichever comes first.
FINE, COARSE = (1.3, 8.0), (2.5, 20.0)
# A device with less of the evidence cannot sway a layout, so the search holds its calibration.
MIN_DEVICE_SHARE = 0.05
# Even the smoothest readings of a device scatter this much only if they are not ranges at all.
MAX_SCATTER_M = 2.5
# The noise has settled once no share of its mixture changes by this much.
SETTLED_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Refinement:
    hypothesis: Hypothesis
    noise: Noise
    make_objective: Callable[[], Objective]

    @cached_property
    def best(self) -> Evaluation:
        """Without the void ranges, and with each other one tied to its landmark."""
        return Evaluation(self.make_objective(), self.hypothesis.state)


def at_resolution(
    full: FactorGraph, speed_m_s: Floats | float, resolution: tuple[float, float]
) -> FactorGraph:
    spacing_m, spacing_s = resolution
    moved_m = np.where(full.nodes.has_odometry, full.odometer_m, speed_m_s * full.gap_s)
    return full.coarsened(np.maximum(moved_m / (spacing_m * full.scale), full.gap_s / spacing_s))


def resampled(
    full: FactorGraph, hypothesis: Hypothesis, resolution: tuple[float, float]
) -> FactorGraph:
    """With nodes spaced along the hypothesis's track."""
    return at_resolution(full, speeds(full, hypothesis.on(full.nodes).state.track), resolution)


def frozen_scorer(
    graph: FactorGraph, landmarks: Landmarks, hypothesis: Hypothesis, noise: Noise
) -> Scorer:
    """Terms for all hypotheses, which take from this one only where its devices lingered.

    Each device has one speed throughout, which favours no one track's bends.
    """
    graph, faults = graph.merged(), hypothesis.faults
    state = hypothesis.on(graph.nodes).state
    speed_m_s = speeds(graph, state.track)
    for device in np.unique(graph.nodes.device):
        own = graph.nodes.device == device
        speed_m_s[own] = np.median(speed_m_s[own])
    assigned, priors = landmarks.assigned(graph, faults), landmarks.priors(faults)
    noise, unreferenced = noise.impartial(graph.scale), np.isnan(graph.nodes.reference)
    objective = Objective.of(assigned, state, noise, priors, speed_m_s)
    if not unreferenced.all():
        # Along frozen reference poses, ranges from all over the site would count as one place.
        by_ranges = retraced(objective, state, settled=unreferenced)
        weight = Objective.of(assigned, by_ranges, noise, priors, speed_m_s).weight
        objective = replace(objective, weight=weight)
    share = (
        np.bincount(graph.ranges.device, objective.weight, graph.device_count)
        / objective.weight.sum()
    )
    sound, every_ap = replace(objective, graph=graph), np.ones(graph.ap_count, bool)
    erratic = noise.smooth_m > MAX_SCATTER_M
    site_aps, swaying = int(graph.heard.sum()), share > MIN_DEVICE_SHARE
    scorer = Scorer(landmarks, sound, noise.temperature, site_aps, every_ap, swaying, erratic)
    return scorer.calibrated(Hypothesis(graph.nodes, state, faults))


def refined(
    graph: FactorGraph,
    landmarks: Landmarks,
    start: Hypothesis,
    noise: Noise,
    rounds: int,
    steps: int = 5,
    learn_motion: bool = False,
) -> Refinement:
    """Solve, and learn the noise from the residuals, by turns until that settles."""
    faults, state = start.faults, start.on(graph.nodes).state
    graph = landmarks.assigned(graph, faults).with_ranges(~landmarks.void_ranges(graph, faults))
    if learn_motion:
        noise = with_motion_noise(
            noise, partial(_objective, graph.merged(), landmarks, faults, state), state
        )
    for _ in range(rounds):
        best = minimize(_objective(graph, landmarks, faults, state, noise), state, steps)
        state, shares, prediction = best.state, noise.errors.shares, best.prediction
        assumed_m = landmarks.offset_sigma_m
        noise = replace(noise, offset_scale=offset_spread_m(best, assumed_m) / assumed_m)
        del best  # on a campus, each of these holds a hundred megabytes
        noise = noise.refitted(graph, state, prediction)
        del prediction
        if abs(np.subtract(noise.errors.shares, shares)).max() < SETTLED_SHARE:
            break
    graph.sparsities.clear()
    objective = partial(_objective, graph, landmarks, faults, state, noise)
    return Refinement(Hypothesis(graph.nodes, state, faults), noise, objective)


def _objective(
    graph: FactorGraph, landmarks: Landmarks, faults: Faults, state: State, noise: Noise
) -> Objective:
    offset_sigma_m = noise.offset_scale * landmarks.offset_sigma_m
    priors = replace(landmarks.priors(faults), offset_sigma_m=offset_sigma_m)
    objective = Objective.of(graph, state, noise, priors, speeds(graph, state.track))
    return replace(objective, motion=landmarks.without_void(objective.motion, graph, faults))
