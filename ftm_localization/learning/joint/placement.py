"""Global searches for one kind of unknown with the other held: a track, or one AP."""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.joint import curve
from ftm_localization.learning.joint.estimate import OFFSET, Estimate, Z
from ftm_localization.learning.joint.hypothesis import Hypothesis
from ftm_localization.learning.joint.problem import Problem, Ranges, take
from ftm_localization.learning.joint.range_factor import Fit
from ftm_localization.learning.joint.series import least_of_each, window_sums
from ftm_localization.model.arrays import Floats, Ints, Mask, Points

COMPASS = np.exp(2j * np.pi * np.arange(16) / 16)
# Candidates lie only near the best place, so they are scored under wider noise.
WIDENING = 3.0
WALK_M_S, STEP_SLACK_M = 0.7, 1.5
# Odometry is matched to a rough track over this distance each way.
MATCHED_M = 12.0
# How close a device comes to the APs that it passes.
CLOSEST_PASS_M = 2.5
RING_COUNT, RING_GAP_M = 5, 3.0
MOST_RANGES = 250


class Circles:
    """Ranges as circles on the floor, to score candidates for one of their two ends."""

    def __init__(self, hypothesis: Hypothesis, ranges: Ranges) -> None:
        estimate = hypothesis.estimate
        self.length_m = true_ranges(ranges, estimate.devices) - estimate.aps[ranges.ap, OFFSET]
        self._rise_m2 = (estimate.aps[ranges.ap, Z] - ranges.height_m) ** 2
        self._mixture = hypothesis.noise.mixture(ranges, estimate, WIDENING)

    @property
    def radius_m(self) -> Floats:
        return np.asarray(np.sqrt(np.maximum(self.length_m.clip(0) ** 2 - self._rise_m2, 0.25)))

    def cost(self, across: Points) -> Floats:
        """The cost of each range if its ends are this far apart, for (N,) or (C, N) of them."""
        error_m = self.length_m - np.sqrt(across.real**2 + across.imag**2 + self._rise_m2)
        return Fit.of(self._mixture, error_m[..., None, :]).cost


def true_ranges(ranges: Ranges, devices: Floats) -> Floats:
    true_m = np.empty(len(ranges.raw_m))
    for device in np.unique(ranges.device):
        own = ranges.device == device
        true_m[own] = curve.true_range(devices[device], ranges.raw_m[own])
    return true_m


def placed_track(hypothesis: Hypothesis, aps: Mask, settled: Mask | None = None) -> Points:
    """The likeliest path through candidates around each knot's nearest AP, by Viterbi's method.

    Only the given APs are used, and the settled knots stay as they are.
    """
    track, wanted = hypothesis.estimate.track.copy(), np.ones(len(hypothesis.estimate.track), bool)
    if settled is not None:
        wanted = ~settled | np.append(~settled[1:], False)
    problem, _ = hypothesis.problem.part(wanted)
    ranges, count = take(problem.ranges, aps[problem.ranges.ap]), int(wanted.sum())
    if not len(ranges.ap):
        return track
    circles, at = Circles(hypothesis, ranges), hypothesis.estimate.ap_places[ranges.ap]
    nearest = least_of_each(ranges.knot, circles.length_m)
    nearest = nearest[
        np.searchsorted(ranges.knot[nearest], np.arange(count)).clip(max=len(nearest) - 1)
    ]
    candidates = at[nearest, None] + circles.radius_m[nearest, None] * COMPASS
    if settled is not None:
        candidates[settled[wanted]] = track[wanted & settled, :1]
    costs = [
        np.bincount(ranges.knot, circles.cost(c[ranges.knot] - at), count) for c in candidates.T
    ]
    found = with_pace(problem, _viterbi(problem, candidates, np.transpose(costs)))
    chosen = wanted if settled is None else ~settled
    track[chosen] = found[chosen[wanted]]
    return track


def _viterbi(problem: Problem, candidates: Points, costs: Floats) -> Points:
    step_m = np.where(problem.knots.wheeled, problem.rolled_m, WALK_M_S * problem.gap_s)
    firmness = np.append(0.0, problem.linked) * 0.5 / (step_m + STEP_SLACK_M) ** 2
    total, came_from = costs[0], np.zeros(costs.shape, int)
    for knot in range(1, len(costs)):
        moves = firmness[knot] * abs(candidates[knot, :, None] - candidates[knot - 1]) ** 2 + total
        came_from[knot] = moves.argmin(axis=1)
        total = moves.min(axis=1) + costs[knot]
    choice, path = int(total.argmin()), np.empty(len(costs), complex)
    for knot in range(len(costs) - 1, -1, -1):
        path[knot], choice = candidates[knot, choice], came_from[knot, choice]
    return path


def with_pace(problem: Problem, place: Points) -> Points:
    """Walkers start from rest. Odometry is fitted rigidly to the places around each knot."""
    first, last = problem.around(problem.rolled_m, MATCHED_M)
    wheeled = problem.knots.wheeled
    progress = np.where(wheeled, problem.knots.progress, 0j)
    mean_place, mean_progress, mean_product = (
        window_sums(values, first, last + 1) / (last + 1 - first)
        for values in (place, progress, place * progress.conj())
    )
    turn = np.exp(1j * np.angle(mean_product - mean_place * mean_progress.conj()))
    fitted = mean_place + turn * (progress - mean_progress)
    return np.column_stack([np.where(wheeled, fitted, place), wheeled * turn])


class ApPlacement:
    """Candidates for one AP, on circles around the places of its shortest ranges."""

    def __init__(self, hypothesis: Hypothesis, rows: Ints, weight: Floats | None = None) -> None:
        stride = -(-len(rows) // MOST_RANGES)
        self.rows = rows[::stride]
        ranges, track = take(hypothesis.problem.ranges, self.rows), hypothesis.estimate.track
        self.weight = stride * (np.ones(len(self.rows)) if weight is None else weight[self.rows])
        self.circles = Circles(hypothesis, ranges)
        self.origin = track[ranges.knot, 0] + track[ranges.knot, 1] * ranges.step

    def rings(self, among: Mask | None = None) -> Points:
        """(R, len(COMPASS)), from all its ranges or some of them."""
        length_m = np.where(True if among is None else among, self.circles.length_m, np.inf)
        seeds: list[int] = []
        while len(seeds) < RING_COUNT and np.isfinite(length_m).any():
            seeds.append(int(length_m.argmin()))
            length_m[abs(self.origin - self.origin[seeds[-1]]) < RING_GAP_M] = np.inf
        return np.asarray(self.origin[seeds, None] + self.circles.radius_m[seeds, None] * COMPASS)

    def costs(self, candidates: Points) -> Floats:
        """(C, N) the weighted cost of each range, for each candidate."""
        return np.asarray(self.weight * self.circles.cost(candidates.reshape(-1, 1) - self.origin))

    def modes(self) -> tuple[Points, Floats]:
        """The candidates that beat their neighbours on their ring, best first, with their costs."""
        rings = self.rings()
        cost = self.costs(rings).sum(axis=1).reshape(rings.shape)
        dips = (cost <= np.roll(cost, 1, axis=1)) & (cost <= np.roll(cost, -1, axis=1))
        order = np.argsort(cost[dips])
        return rings[dips][order], cost[dips][order]


def with_aps_placed(hypothesis: Hypothesis, aps: Mask, knots: Mask | None = None) -> Estimate:
    """Put each of the APs at its best place, as seen from the given knots."""
    ranges, places = hypothesis.problem.ranges, hypothesis.estimate.ap_places
    usable = True if knots is None else knots[ranges.knot]
    for ap in np.flatnonzero(aps):
        rows = np.flatnonzero((ranges.ap == ap) & usable)
        if len(rows):
            places[ap] = ApPlacement(hypothesis, rows).modes()[0][0]
    return hypothesis.estimate.with_ap_places(places)


def completed(hypothesis: Hypothesis, placed: Mask, settled: Mask) -> Hypothesis:
    """Grow outward from the placed APs and settled knots, until nothing more can be reached."""
    ranges = hypothesis.problem.ranges
    while True:
        if not settled.all():
            track = placed_track(hypothesis, placed, settled)
            hypothesis = hypothesis.but(hypothesis.estimate.with_track(track))
        in_view = np.bincount(ranges.knot, placed[ranges.ap], len(settled))
        reached = settled | (in_view >= min(3, in_view[~settled].max(initial=0)))
        new = ~placed & (np.bincount(ranges.ap, reached[ranges.knot], len(placed)) > 0)
        if not new.any():
            return hypothesis
        hypothesis = hypothesis.but(with_aps_placed(hypothesis, new, reached))
        placed, settled = placed | new, reached
