"""First accounts of the evidence, made without any earlier one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import shortest_path

from ftm_localization.learning.joint.estimate import AP_SIZE, DEVICE_SIZE, Estimate, Z
from ftm_localization.learning.joint.geometry import Similarity, dragged
from ftm_localization.learning.joint.guided_start import from_odometry, from_references
from ftm_localization.learning.joint.hypothesis import COARSE, WIDENINGS, Hypothesis, at_resolution
from ftm_localization.learning.joint.noise import Noise
from ftm_localization.learning.joint.placement import (
    CLOSEST_PASS_M,
    placed_track,
    true_ranges,
)
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.joint.problem import Problem
from ftm_localization.learning.joint.series import least_of_each
from ftm_localization.model.arrays import Floats, Mask, Points

ASSUMED_SPEED_M_S = 0.7
# How far a guess from the closest passes may mislead.
PASS_DOUBT_M = 2.5
NEAREST_APS = 6
# Ranges read long, so a sketch is scaled onto the anchors, within these bounds.
SKETCH_SCALES = (0.6, 1.3)


def cold_starts(full: Problem, priors: Priors, guesses: Points) -> Iterator[Hypothesis]:
    """Annealed hypotheses on coarse knots, from each kind of start that the evidence allows."""
    problem = at_resolution(full, ASSUMED_SPEED_M_S, COARSE).merged()
    estimate = blank_estimate(problem, priors)
    blank = Hypothesis(problem, estimate, Noise.assumed(full, estimate), priors)
    heard = problem.heard

    if np.isfinite(problem.knots.reference).any():
        yield from_references(blank)
        return
    if problem.rolled_m.any():
        yield from_odometry(blank)
    layouts = list(
        _anchored(sketch_of(blank, heard), heard, priors, bool(problem.knots.wheeled.any()))
    )
    guessed = heard & np.isfinite(guesses) & ~priors.given
    if guessed.any():
        layouts.append(np.where(guessed, guesses, layouts[0]))
    for layout in layouts:
        start = blank.but(blank.estimate.with_ap_places(layout))
        yield start.but(start.estimate.with_track(placed_track(start, heard))).annealed(WIDENINGS)


def blank_estimate(problem: Problem, priors: Priors) -> Estimate:
    aps, devices = (
        np.zeros((problem.ap_count, AP_SIZE)),
        np.zeros((problem.device_count, DEVICE_SIZE)),
    )
    aps[:, Z], devices[:, 0] = priors.z_m, _device_offsets(problem)
    return Estimate(np.zeros((len(problem.knots.device), 2), complex), aps, devices)


def _device_offsets(problem: Problem) -> Floats:
    """A device's shortest ranges to the APs that it passes are a few metres, plus its offset."""
    ranges, offsets_m = problem.ranges, np.zeros(problem.device_count)
    least = least_of_each(ranges.device * problem.ap_count + ranges.ap, ranges.raw_m)
    for device in np.unique(ranges.device):
        passes_m = np.sort(ranges.raw_m[least][ranges.device[least] == device])
        excess_m = passes_m[len(passes_m) // 5] - CLOSEST_PASS_M
        offsets_m[device] = excess_m if abs(excess_m) > PASS_DOUBT_M else 0.0
    return offsets_m


def _least_sums_m(blank: Hypothesis, heard: Mask) -> Floats:
    """Bounds on the distances between the heard APs, infinite for those never heard together.

    Two ranges taken at once sum to no less than the distance between their APs, and to about that
    when the device passes between them.
    """
    ranges, count = blank.problem.ranges, int(heard.sum())
    length_m = true_ranges(ranges, blank.estimate.devices).clip(0.5)
    order = np.lexsort((length_m, ranges.knot))
    knot, ap, length_m = (
        ranges.knot[order],
        (np.cumsum(heard) - 1)[ranges.ap[order]],
        length_m[order],
    )
    sums_m = np.full((count, count), np.inf)
    for lag in range(1, NEAREST_APS):
        pair = np.flatnonzero(knot[lag:] == knot[:-lag])
        np.minimum.at(sums_m, (ap[pair], ap[pair + lag]), length_m[pair] + length_m[pair + lag])
    return np.asarray(np.minimum(sums_m, sums_m.T))


def sketch_of(blank: Hypothesis, heard: Mask) -> Points:
    """The APs' layout by multidimensional scaling, up to a similarity."""
    distance_m, count = shortest_path(_least_sums_m(blank, heard), directed=False), int(heard.sum())
    # APs that only a device's motion links are taken to be far apart.
    distance_m[np.isinf(distance_m)] = 1.5 * distance_m[np.isfinite(distance_m)].max() + 10.0

    squared = distance_m**2
    gram = -0.5 * (squared - squared.mean(axis=0) - squared.mean(axis=1)[:, None] + squared.mean())
    values, vectors = np.linalg.eigh(gram)
    axes = vectors[:, -2:] * np.sqrt(values[-2:].clip(1.0))
    points = axes[:, -1] + 1j * axes[:, 0]
    # Stress majorization that trusts short distances most, as long ones follow the corridors.
    weight = (1 - np.eye(count)) / (distance_m + 5.0) ** 2
    inverse = np.linalg.pinv(np.diag(weight.sum(axis=1)) - weight)
    for _ in range(40):
        apart = points[:, None] - points
        points = inverse @ (weight * distance_m * apart / (abs(apart) + 1e-6)).sum(axis=1)
    layout = np.zeros(len(heard), complex)
    layout[heard] = points
    return layout


def _anchored(sketch: Points, heard: Mask, priors: Priors, wheeled: bool) -> Iterator[Points]:
    """The sketch laid onto the anchors, both ways round if in doubt."""
    given = heard & priors.given
    if not given.any():
        yield from (sketch, sketch.conj())[: 1 + wheeled]
        return
    target = priors.place[given]
    fits = (
        Similarity.plausible(sketch[given], target, way, SKETCH_SCALES) for way in (False, True)
    )
    layouts = [fit(sketch) for fit in fits]
    misfits_m = [abs(layout[given] - target).mean() for layout in layouts]
    for way in np.argsort(misfits_m):
        if misfits_m[way] < 2 * min(misfits_m) + 1.0:
            yield dragged(layouts[way], layouts[way][given], target)
