"""Escaping mirror images: try other layouts, keep those that fit better, and note close rivals."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np

from ftm_localization.learning.joint.estimate import OFFSET, Estimate
from ftm_localization.learning.joint.geometry import Similarity
from ftm_localization.learning.joint.hypothesis import Hypothesis
from ftm_localization.learning.joint.objective import Evaluation, Objective, minimize
from ftm_localization.learning.joint.placement import ApPlacement, placed_track
from ftm_localization.learning.joint.rivals import DISTINCT_M, Rivals
from ftm_localization.learning.joint.series import least_of_each
from ftm_localization.model.arrays import Ints, Mask
from ftm_localization.model.tune import P

# A trial is followed up while it may yet come this close to the best, as a log-likelihood.
INTEREST = 25.0
LEAST_GAIN = 0.5
# A trial frees this many APs around its own, so its cost does not grow with the site.
NEIGHBOURHOOD = 12
GROUP_SIZES = (1, 2, 3, 5)
MOST_SWEEPS = 3
STATS = [0, 0]


class Search:
    def __init__(self, hypothesis: Hypothesis, rivals: Rivals) -> None:
        self.hypothesis, self.rivals = hypothesis, rivals
        self._heard = hypothesis.problem.heard
        self._reweigh()

    def challenge(self, other: Hypothesis) -> None:
        """Try a whole other account of the same evidence."""
        estimate, own = other.on(self.hypothesis.problem).estimate, self.hypothesis.estimate
        if self.hypothesis.adrift:
            heard = self._heard
            estimate = Similarity.fitted(
                estimate.ap_places[heard], own.ap_places[heard]
            ).of_estimate(estimate)
        self._try(self._objective, estimate, steps=15)

    def sweep(self, aps: Mask) -> None:
        """Try other places for the APs, and again around those that have moved."""
        for _ in range(MOST_SWEEPS):
            before = self.hypothesis.estimate.ap_places
            self.rivals.gap[aps] = np.inf
            track = placed_track(self.hypothesis, self._heard)
            self._try(self._objective, self.hypothesis.estimate.with_track(track))
            tried: set[tuple[int, ...]] = set()
            for ap in np.flatnonzero(aps & self._heard):
                self._try_around(ap, tried)
            places = self.hypothesis.estimate.ap_places
            moved = np.flatnonzero(abs(places - before) > DISTINCT_M)
            if not len(moved):
                return
            aps = np.zeros_like(aps)
            for ap in moved:
                aps[self._nearest(ap, self._heard)[:NEIGHBOURHOOD]] = True
            self.hypothesis = self.hypothesis.refined(rounds=1)
            self._reweigh()

    def _reweigh(self) -> None:
        self.hypothesis = dataclasses.replace(
            self.hypothesis, noise=self.hypothesis.noise.impartial()
        )
        self._objective = self.hypothesis.objective(
            self.hypothesis.free(None, OFFSET + 1, 2), even=True
        )
        self.hypothesis = self.hypothesis.but(
            minimize(self._objective, self.hypothesis.estimate, 15).estimate
        )
        ranges = self.hypothesis.problem.ranges
        nearest = least_of_each(ranges.knot, ranges.raw_m)
        self._nearest_ap = np.full(len(self.hypothesis.estimate.track), -1)
        self._nearest_ap[ranges.knot[nearest]] = ranges.ap[nearest]

    def _nearest(self, ap: int, among: Mask) -> Ints:
        places, candidates = self.hypothesis.estimate.ap_places, np.flatnonzero(among)
        return np.asarray(candidates[np.argsort(abs(places[candidates] - places[ap]))])

    def _try_around(self, ap: int, tried: set[tuple[int, ...]]) -> None:
        objective, knots = self._objective, None
        near = self._nearest(ap, self._heard)
        if len(near) > NEIGHBOURHOOD:
            ranges, freed = (
                objective.problem.ranges,
                np.isin(range(len(self._heard)), near[:NEIGHBOURHOOD]),
            )
            knots = np.isin(self._nearest_ap, near[:NEIGHBOURHOOD])
            knots[ranges.knot[ranges.ap == ap]] = True
            # APs at the rim have ranges outside these knots, so only the inner ones are freed.
            freed[near[NEIGHBOURHOOD // 2 :]] = False
            objective = objective.part(knots, self.hypothesis.free(freed, OFFSET + 1, 0))
            self._try(objective, self.hypothesis.estimate, knots, steps=3)
        for trial in self._trials(ap, tried):
            self._try(objective, trial, knots)

    def _try(
        self, objective: Objective, trial: Estimate, knots: Mask | None = None, steps: int = 12
    ) -> None:
        best = self.hypothesis.estimate
        within = slice(None) if knots is None else knots
        best_cost = Evaluation(objective, best.with_track(best.track[within])).cost
        start = trial.with_track(trial.track[within])
        if steps > 3 and P("TW", 4) > 1:
            wide = dataclasses.replace(
                objective,
                mixture=objective.mixture.widened(P("TW", 4)),
                motion=dataclasses.replace(objective.motion, link_freedom=1e6),
            )
            start = minimize(wide, start, int(P("TS", 4)), 0.5).estimate
        result = minimize(objective, start, steps, P("TOL", 0.1), target=best_cost + INTEREST)
        STATS[0] += 1
        gap = result.cost - best_cost
        if gap > -LEAST_GAIN:
            self.rivals.note(best, result.estimate, max(gap, 0.0))
            return
        track = best.track.copy()
        track[within] = result.estimate.track
        self.hypothesis = self.hypothesis.but(result.estimate.with_track(track))
        self.rivals.gap[abs(best.ap_places - result.estimate.ap_places) > DISTINCT_M] = np.inf
        self.rivals.note(result.estimate, best, -gap)

    def _trials(self, ap: int, tried: set[tuple[int, ...]]) -> Iterator[Estimate]:
        yield from self._moves(ap)
        hypothesis = self.hypothesis
        if (
            hypothesis.problem.knots.wheeled[self._nearest_ap == ap].mean() > 0.5
            if (self._nearest_ap == ap).any()
            else False
        ):
            return  # odometry cannot be mirrored
        loose = self._heard & ~hypothesis.priors.given
        near = self._nearest(ap, self._heard)
        for size in GROUP_SIZES:
            key = tuple(sorted(near[:size].tolist()))
            if key not in tried and size < len(near) - 1:
                tried.add(key)
                yield from self._reflections(np.isin(range(len(loose)), key), loose)

    def _moves(self, ap: int) -> Iterator[Estimate]:
        """The AP alone, at its best other place along the same track."""
        hypothesis = self.hypothesis
        if hypothesis.priors.given[ap]:
            return
        rows = np.flatnonzero(hypothesis.problem.ranges.ap == ap)
        places = hypothesis.estimate.ap_places
        modes, _ = ApPlacement(hypothesis, rows, self._objective.weight).modes()
        others = modes[abs(modes - places[ap]) > DISTINCT_M][:1].tolist()
        for other in others:
            places = self.hypothesis.estimate.ap_places
            places[ap] = other
            yield self.hypothesis.estimate.with_ap_places(places)

    def _reflections(self, group: Mask, loose: Mask) -> Iterator[Estimate]:
        """A group of APs with its stretch of track, mirrored in that track, or in the other APs."""
        ranges, knots = (
            self.hypothesis.problem.ranges,
            np.isin(self._nearest_ap, np.flatnonzero(group)),
        )
        estimate = self.hypothesis.estimate
        places = self.hypothesis.problem.places(estimate.track)
        closeness = (
            self._objective.weight / (abs(places - estimate.ap_places[ranges.ap]) + 3.0) ** 2
        )
        moving = group & loose
        inside, outside = moving[ranges.ap], ~moving[ranges.ap] & knots[ranges.knot]
        mirrors = []
        if inside.any():
            mirrors.append(Similarity.across_axis(places[inside], closeness[inside]))
        if outside.any():
            mirrors.append(
                Similarity.across_axis(estimate.ap_places[ranges.ap[outside]], closeness[outside])
            )
        for mirror in mirrors:
            estimate = self.hypothesis.estimate
            track = np.where(knots[:, None], mirror.of_track(estimate.track), estimate.track)
            moved = np.where(moving, mirror(estimate.ap_places), estimate.ap_places)
            yield estimate.with_ap_places(moved).with_track(track)
