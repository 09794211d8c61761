"""Global searches for one kind of unknown with the other held: a track, or one AP."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ftm_localization.learning.graph import curve
from ftm_localization.learning.graph.factor_graph import FactorGraph, Ranges, take
from ftm_localization.learning.graph.objective import Objective, annealed, minimize
from ftm_localization.learning.graph.range_factor import MixtureFit
from ftm_localization.learning.graph.series import least_of_each, window_sums
from ftm_localization.learning.graph.state import OFFSET, State, Z
from ftm_localization.model.arrays import Floats, Ints, Mask, Points
from ftm_localization.model.geometry import COMPASS

# Candidates lie only near the best position, so they are scored under wider noise, and may be off
# by about this much.
WIDENING, SLACK_M = 1.4, 1.5
WALK_M_S = 0.7
# Odometry is matched to a rough track over this distance each way.
MATCHED_M = 12.0
# How close a device comes to the APs that it passes.
CLOSEST_PASS_M = 2.5
# Two tracks this close together are one.
SAME_TRACK_M = 0.5
RING_COUNT, RING_GAP_M = 5, 3.0
MAX_RANGES = 250
# A reflection seldom adds more than this share of the distance, and hardly ever all of it again.
USUAL_DETOUR, DETOUR_SOFTENING_M, MAX_DETOUR_COST = 0.5, 1.0, 1.5
# A candidate that is too near turns far ranges into delays. A delay this long pays in full.
LONG_DELAY_M, LONG_DELAY_COST = 10.0, 0.7


class Circles:
    """Some of an objective's ranges as circles on the floor, to score candidates for one end."""

    def __init__(self, objective: Objective, state: State, rows: Ints | Mask) -> None:
        self.ranges = ranges = take(objective.graph.ranges, rows)
        self.scale = objective.graph.scale
        self.length_m = true_ranges(ranges, state.devices) - state.aps[ranges.ap, OFFSET]
        self._rise_m2 = (state.aps[ranges.ap, Z] - ranges.height_m) ** 2
        self._mixture = objective.mixture.of_ranges(rows).widened(WIDENING)

    @property
    def radius_m(self) -> Floats:
        flat_m2 = self.length_m.clip(0) ** 2 - self._rise_m2
        return np.asarray(np.sqrt(np.maximum(flat_m2, (0.5 * self.scale) ** 2)))

    def cost(self, across: Points) -> Floats:
        """The cost of each range if its ends are this far apart, for (N,) or (C, N) of them."""
        distance_m = np.sqrt(across.real**2 + across.imag**2 + self._rise_m2)
        error_m = self.length_m - distance_m
        detours = _detour_cost(error_m - SLACK_M * self.scale, distance_m, self.scale)
        return np.asarray(MixtureFit.of(self._mixture, error_m[..., None, :]).cost + detours)


def _detour_cost(error_m: Floats, distance_m: Floats, scale: float) -> Floats:
    """What the error model forgives too easily: long delays, above all right next to an AP."""
    share = error_m / (distance_m + DETOUR_SOFTENING_M * scale)
    length_cost = LONG_DELAY_COST * (error_m / (LONG_DELAY_M * scale)).clip(0, 1)
    return np.asarray(MAX_DETOUR_COST * (share - USUAL_DETOUR).clip(0, 1) + length_cost)


def true_ranges(ranges: Ranges, devices: Floats) -> Floats:
    true_m = np.empty(len(ranges.raw_m))
    for device in np.unique(ranges.device):
        own = ranges.device == device
        true_m[own] = curve.true_range(devices[device], ranges.raw_m[own])
    return true_m


def retraced(
    objective: Objective, state: State, aps: Mask | None = None, settled: Mask | None = None
) -> State:
    """With the likeliest track through candidates around each node's nearest AP (Viterbi).

    Only the given APs are used. The settled nodes stay as they are, and so do those of devices
    that have no range.
    """
    graph = objective.graph
    loose = graph.present[graph.nodes.device] & (True if settled is None else ~settled)
    wanted = loose | np.append(loose[1:], False)
    rows = wanted[graph.ranges.node] & (True if aps is None else aps[graph.ranges.ap])
    if not rows.any():
        return state
    circles, count = Circles(objective, state, rows), int(wanted.sum())
    node, at = (np.cumsum(wanted) - 1)[circles.ranges.node], state.ap_positions[circles.ranges.ap]
    nearest = least_of_each(node, circles.length_m)
    nearest = nearest[np.searchsorted(node[nearest], np.arange(count)).clip(max=len(nearest) - 1)]
    candidates = at[nearest, None] + circles.radius_m[nearest, None] * COMPASS
    candidates[~loose[wanted]] = state.track[wanted & ~loose, :1]
    costs = [np.bincount(node, circles.cost(each[node] - at), count) for each in candidates.T]
    part, track = graph.part(wanted)[0], state.track.copy()
    found = with_velocity(part, _viterbi(part, candidates, np.transpose(costs)))
    track[loose] = found[loose[wanted]]
    return state.with_track(track)


def improved_track(objective: Objective, state: State) -> State:
    """With a track sought afresh, on each stretch where it differs and fits better.

    A long track has many places that can be mirrored, and no one search gets them all right.
    """
    held, graph = objective.freeing(0, 0), objective.graph
    old, new = (minimize(held, start, 5, 0.1) for start in (state, retraced(objective, state)))
    meet = abs(old.state.track[:, 0] - new.state.track[:, 0]) < SAME_TRACK_M * graph.scale
    stretch = np.cumsum(np.append(True, meet[:-1] | ~graph.linked))
    better = (np.bincount(stretch, new.node_costs - old.node_costs) < 0)[stretch]
    return state.with_track(np.where(better[:, None], new.state.track, old.state.track))


def loosely_fitted(objective: Objective, state: State) -> State:
    """With any odometry hardly believed, so that its false turns can come undone."""
    if not objective.graph.odometer_m.any():
        return state
    return annealed(replace(objective, motion=objective.motion.loosened(objective.graph)), state)


def _viterbi(graph: FactorGraph, candidates: Points, costs: Floats) -> Points:
    walked_m = WALK_M_S * graph.scale * graph.gap_s
    step_m = np.where(graph.nodes.has_odometry, graph.odometer_m, walked_m)
    firmness = np.append(0.0, graph.linked) * 0.5 / (step_m + SLACK_M * graph.scale) ** 2
    steps = candidates[:, :, None] - np.roll(candidates, 1, axis=0)[:, None]
    moves = firmness[:, None, None] * (steps.real**2 + steps.imag**2)
    totals = costs.copy()
    for node in range(1, len(costs)):
        moves[node] += totals[node - 1]
        totals[node] += moves[node].min(axis=1)
    came_from, choices = moves.argmin(axis=2).tolist(), [int(totals[-1].argmin())]
    for row in came_from[:0:-1]:
        choices.append(row[choices[-1]])
    return np.asarray(candidates[np.arange(len(costs)), choices[::-1]])


def with_velocity(graph: FactorGraph, position: Points) -> Points:
    """Walkers start from rest. Odometry is fitted rigidly to the positions around each node."""
    first, last = graph.around(graph.odometer_m, MATCHED_M * graph.scale)
    has_odometry = graph.nodes.has_odometry
    progress = np.where(has_odometry, graph.nodes.progress, 0j)
    mean_position, mean_progress, mean_product = (
        window_sums(values, first, last + 1) / (last + 1 - first)
        for values in (position, progress, position * progress.conj())
    )
    turn = np.exp(1j * np.angle(mean_product - mean_position * mean_progress.conj()))
    fitted = mean_position + turn * (progress - mean_progress)
    return np.column_stack([np.where(has_odometry, fitted, position), has_odometry * turn])


class ApPlacement:
    """Candidates for one AP, on circles around the places of its shortest ranges."""

    def __init__(
        self, objective: Objective, state: State, rows: Ints, max_ranges: int = MAX_RANGES
    ) -> None:
        stride = -(-len(rows) // max_ranges)
        self.circles = Circles(objective, state, rows[::stride])
        self.weight = stride * objective.weight[rows[::stride]]
        node, step = self.circles.ranges.node, self.circles.ranges.step
        self.antenna = state.track[node, 0] + state.track[node, 1] * step

    def rings(self, among: Mask | None = None, count: int = RING_COUNT) -> Points:
        """(R, len(COMPASS)), from all its ranges or some of them."""
        length_m = np.where(True if among is None else among, self.circles.length_m, np.inf)
        seeds: list[int] = []
        while len(seeds) < count and np.isfinite(length_m).any():
            seeds.append(int(length_m.argmin()))
            near = abs(self.antenna - self.antenna[seeds[-1]]) < RING_GAP_M * self.circles.scale
            length_m[near] = np.inf
        return np.asarray(self.antenna[seeds, None] + self.circles.radius_m[seeds, None] * COMPASS)

    def costs(self, candidates: Points) -> Floats:
        """(C, N) the weighted cost of each range, for each candidate."""
        return np.asarray(self.weight * self.circles.cost(candidates.reshape(-1, 1) - self.antenna))

    def modes(self) -> tuple[Points, Floats]:
        """The candidates that beat their neighbours on their ring, best first, with their costs."""
        rings = self.rings()
        cost = self.costs(rings).sum(axis=1).reshape(rings.shape)
        dips = (cost <= np.roll(cost, 1, axis=1)) & (cost <= np.roll(cost, -1, axis=1))
        order = np.argsort(cost[dips])
        return rings[dips][order], cost[dips][order]


def with_aps_placed(
    objective: Objective, state: State, aps: Mask, nodes: Mask | None = None
) -> State:
    """Put each of the APs at its best position, as seen from the given nodes."""
    ranges, positions = objective.graph.ranges, state.ap_positions
    usable = True if nodes is None else nodes[ranges.node]
    for ap in np.flatnonzero(aps):
        rows = np.flatnonzero((ranges.ap == ap) & usable)
        if len(rows):
            positions[ap] = ApPlacement(objective, state, rows).modes()[0][0]
    return state.with_ap_positions(positions)


def completed(objective: Objective, state: State, placed: Mask, settled: Mask) -> State:
    """Grow outward from the placed APs and settled nodes, until nothing more can be reached."""
    ranges = objective.graph.ranges
    while True:
        state = retraced(objective, state, placed, settled)
        in_view = np.bincount(ranges.node, placed[ranges.ap], len(settled))
        reached = settled | (in_view >= min(3, in_view[~settled].max(initial=0)))
        new = ~placed & (np.bincount(ranges.ap, reached[ranges.node], len(placed)) > 0)
        if not new.any():
            return state
        state = with_aps_placed(objective, state, new, reached)
        placed, settled = placed | new, reached
