"""Escaping mirror images: try other layouts, keep those that fit better, and note close rivals."""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from ftm_localization.learning.joint import trials
from ftm_localization.learning.joint.arena import Arena
from ftm_localization.learning.joint.estimate import OFFSET, Estimate
from ftm_localization.learning.joint.geometry import Similarity, off_axis_m
from ftm_localization.learning.joint.hypothesis import Hypothesis
from ftm_localization.learning.joint.placement import COMPASS, placed_track
from ftm_localization.learning.joint.places import LEAST_PLACES
from ftm_localization.learning.joint.rivals import DISTINCT_M, Rivals
from ftm_localization.learning.joint.series import least_of_each
from ftm_localization.model.arrays import Floats, Ints, Mask, Points

LEAST_GAIN, CLOSE_CALL = 0.5, 10.0
# Trials that come this near each other in every AP are in one basin.
SAME_BASIN_M = 1.0
# A trial involves only this many APs around its own, so its cost does not grow with the site.
NEIGHBOURHOOD = 12
GROUP_SIZES, ANCHOR_GROUP_SIZES = (1, 2, 3, 5, 8, 13, 21), (1, 2, 4)
# Large groups overlap widely. One is tried only if this share of it is new at its size.
SMALL_GROUP, NEW_SHARE = 5, 0.4
# A track that spreads this far from its axis leaves its APs no mirror image together.
CORRIDOR_M = 6.0
# APs that spread this far from their axis pin the track between them. Then only single APs are
# tried elsewhere, and only where the track as it stands does not rule that out.
OPEN_FLOOR_M, HOPELESS = 7.0, 40.0
# Anchors tend to stand around the area. An AP this far outside them costs one unit, and no
# comparison is swayed by more than the second number, so this only breaks ties.
SPRAWL_M, MOST_SPRAWL = 5.0, 2.5
MOST_SWEEPS = 4
# Judging a close call is as much work as this many trials.
JUDGING_TRIALS = 3


class Search:
    def __init__(self, hypothesis: Hypothesis, rivals: Rivals) -> None:
        self.hypothesis, self.rivals = hypothesis, rivals
        self.trial_count = 0
        self._heard = hypothesis.problem.heard
        self._seen: deque[Floats] = deque(maxlen=100)
        self._reweigh()

    def challenge(self, other: Hypothesis) -> None:
        """Try a whole other account of the same evidence."""
        estimate, own = other.on(self.hypothesis.problem).estimate, self.hypothesis.estimate
        if self.hypothesis.adrift:
            fit = Similarity.fitted(estimate.ap_places[self._heard], own.ap_places[self._heard])
            estimate = fit.of_estimate(estimate)
        self._try(self._whole, [estimate], crude=False)

    def sweep(self, aps: Mask) -> None:
        """Visit the APs, and again those around any that have moved."""
        placeable = self.hypothesis.places_heard_from() >= LEAST_PLACES
        before = self.hypothesis.estimate.ap_places
        for _ in range(MOST_SWEEPS):
            earlier, before = before, self.hypothesis.estimate.ap_places
            self.visit(np.flatnonzero(aps & self._heard & placeable))
            places = self.hypothesis.estimate.ap_places
            moved = np.flatnonzero(abs(places - before) > DISTINCT_M)
            # APs that only went back are torn between two places, which says nothing of the rest.
            if (abs(places - earlier)[moved] <= DISTINCT_M).all():
                self.rivals.gap[moved] = 0.0
                return
            aps = np.isin(
                range(len(aps)), [self._nearest(ap)[:NEIGHBOURHOOD] for ap in moved.tolist()]
            )
            self.hypothesis = self._merged.refined(rounds=1).on(self.hypothesis.problem)
            self._reweigh()
        # Where the layout is still changing, no search has been seen through.
        self.rivals.gap[aps] = 0.0

    def visit(self, aps: Ints, most_trials: float = np.inf) -> Ints:
        """Try other places around each AP in turn. Returns those that the trials sufficed for."""
        older = self.rivals
        self.rivals = Rivals.none(len(self._heard))
        self._seen.clear()
        track = placed_track(self._merged, self._heard)
        self._try(self._whole, [self.hypothesis.estimate.with_track(track)], crude=False)
        self._try(self._whole, self._folds())
        tried: set[tuple[int, ...]] = set()
        covered, visited = np.zeros((len(GROUP_SIZES), len(self._heard)), bool), 0
        while visited < len(aps) and self.trial_count < most_trials:
            self._try_around(aps[visited], tried, covered)
            visited += 1
        self.rivals.keep(older, ~np.isin(range(len(self._heard)), aps[:visited]))
        return aps[:visited]

    def _folds(self) -> Iterator[Estimate]:
        """Whole wings of a narrow site can swing about the anchors at their ends."""
        for aps, mirror in trials.folds(self.hypothesis):
            estimate = self.hypothesis.estimate
            nearby = (aps | (abs(mirror(estimate.ap_places) - estimate.ap_places) < DISTINCT_M))[
                self._nearest_ap
            ]
            narrow = len(aps) <= NEIGHBOURHOOD or (
                aps.any() and _breadth_m(estimate.ap_places[aps]) < OPEN_FLOOR_M
            )
            if narrow and not self._guided(nearby):
                folded = trials.mirrored(estimate, mirror, aps, nearby)
                yield folded.with_track(placed_track(self._merged.but(folded), self._heard))
                yield folded

    def _guided(self, knots: Mask) -> bool:
        return self.hypothesis.problem.knots.mostly_guided(knots)

    def _try_around(self, ap: int, tried: set[tuple[int, ...]], covered: Mask) -> None:
        near, weight = self._nearest(ap), self._whole.merged.weight
        around = self.hypothesis.estimate.ap_places[near[:NEIGHBOURHOOD]]
        if len(near) > NEIGHBOURHOOD and _breadth_m(around) > OPEN_FLOOR_M:
            for move in trials.moves(self._merged, weight, ap, HOPELESS):
                self._try(self._arena(near, 1), [move])
            return
        arena = self._arena(near, 1)
        self._try(arena, trials.moves(self._merged, weight, ap))
        if self.hypothesis.priors.given[ap]:
            wide = self._arena(near, NEIGHBOURHOOD)
            sizes = (1,) if self._guided(self._nearest_ap == ap) else ANCHOR_GROUP_SIZES
            groups = (np.isin(range(len(self._heard)), near[:size]) for size in sizes)
            self._try(wide, (trials.other_side(self._merged, weight, group) for group in groups))
        for group in self._groups(near, tried, covered):
            if group.sum() > SMALL_GROUP:
                arena = self._arena(near, int(group.sum()))
            knots = group[self._nearest_ap]
            self._try(arena, trials.reflections(self._merged, weight, group, knots))

    @property
    def _merged(self) -> Hypothesis:
        return dataclasses.replace(self.hypothesis, problem=self._whole.merged.problem)

    def _reweigh(self) -> None:
        unmerged = dataclasses.replace(self.hypothesis, noise=self.hypothesis.noise.impartial())
        merged = dataclasses.replace(unmerged, problem=unmerged.problem.merged())
        free, knots = merged.free(None, OFFSET + 1, 2), np.ones(len(merged.estimate.track), bool)
        self._whole = Arena(
            merged.objective(free, even=True), unmerged.objective(free, even=True), knots, free
        )
        self.hypothesis = unmerged.but(self._whole.settled(unmerged.estimate, np.inf)[0])
        ranges = merged.problem.ranges
        nearest = least_of_each(ranges.knot, ranges.raw_m)
        self._nearest_ap = np.zeros(len(knots), int)
        self._nearest_ap[ranges.knot[nearest]] = ranges.ap[nearest]

    def _sprawl(self, estimate: Estimate) -> float:
        anchors = self.hypothesis.priors.given & self._heard
        if anchors.sum() < 3:
            return 0.0
        along_m = (estimate.ap_places[:, None] * COMPASS).real
        outside_m = (along_m[self._heard] - along_m[anchors].max(axis=0)).max(axis=1)
        return float(outside_m.clip(0).sum() / SPRAWL_M)

    def _nearest(self, ap: int) -> Ints:
        places, heard = self.hypothesis.estimate.ap_places, np.flatnonzero(self._heard)
        return np.asarray(heard[np.argsort(abs(places[heard] - places[ap]))])

    def _arena(self, near: Ints, group_size: int) -> Arena:
        """The inner APs are free. Those at the rim hold the rest of the site's say."""
        size = max(NEIGHBOURHOOD, 2 * group_size)
        if len(near) <= size:
            return self._whole
        ranges = self._whole.merged.problem.ranges
        knots = np.isin(self._nearest_ap, near[:size])
        knots[ranges.knot[ranges.ap == near[0]]] = True
        free = self.hypothesis.free(
            np.isin(range(len(self._heard)), near[: size // 2]), OFFSET + 1, 0
        )
        arena = Arena(self._whole.merged, self._whole.unmerged, knots, free)
        self.hypothesis = self.hypothesis.but(arena.settled(self.hypothesis.estimate, np.inf)[0])
        return arena

    def _groups(self, near: Ints, tried: set[tuple[int, ...]], covered: Mask) -> Iterator[Mask]:
        for size, done in zip(GROUP_SIZES, covered):
            members = tuple(sorted(near[:size].tolist()))
            group = np.isin(range(len(done)), members)
            knots = group[self._nearest_ap]
            if members in tried or size >= len(near) - 1 or self._guided(knots):
                continue
            if size > SMALL_GROUP and (~done[group]).mean() < NEW_SHARE:
                continue
            places = self.hypothesis.estimate.track[knots, 0]
            if size > 1 and knots.any() and _breadth_m(places) > CORRIDOR_M:
                return
            tried.add(members)
            done |= group
            yield group

    def _try(self, arena: Arena, candidates: Iterable[Estimate], crude: bool = True) -> None:
        for trial in candidates:
            best = self.hypothesis.estimate
            self.trial_count += 1
            if crude:
                trial = arena.loosened(trial)
                layout = trial.aps[:, : OFFSET + 1]
                if any(
                    abs(layout - seen).max() < SAME_BASIN_M
                    for seen in (best.aps[:, : OFFSET + 1], *self._seen)
                ):
                    continue
                self._seen.append(layout)
            best_cost = arena.cost(best)
            trial, cost = arena.settled(trial, best_cost)
            gap, elsewhere = cost - best_cost, abs(best.ap_places - trial.ap_places) > DISTINCT_M
            if abs(gap) < CLOSE_CALL and elsewhere.any():
                trial, cost = arena.judged(self._merged.but(trial))
                gap = cost - arena.judged(self._merged)[1]
                self.trial_count += JUDGING_TRIALS
            gap += np.clip(self._sprawl(trial) - self._sprawl(best), -MOST_SPRAWL, MOST_SPRAWL)
            if gap > -LEAST_GAIN:
                self.rivals.note(best, trial, max(gap, 0.0))
                continue
            self.hypothesis = self.hypothesis.but(trial)
            self.rivals.gap[:] -= gap * elsewhere
            self.rivals.gap[
                elsewhere & ~(abs(self.rivals.place - trial.ap_places) > DISTINCT_M)
            ] = np.inf
            self.rivals.note(trial, best, -gap)


def _breadth_m(points: Points) -> float:
    return float(np.sqrt(np.mean(off_axis_m(points) ** 2)))
