"""First accounts from a track that is known in part: by reference poses, or by odometry."""

from __future__ import annotations

import dataclasses

import numpy as np

from ftm_localization.learning.joint.geometry import Similarity
from ftm_localization.learning.joint.hypothesis import WIDENINGS, Hypothesis
from ftm_localization.learning.joint.placement import completed, with_aps_placed, with_pace
from ftm_localization.model.arrays import Mask

# Dead reckoning alone is good for about this long, and this far places the first APs.
FIRST_LEG_S, FIRST_LEG_M = 40.0, 25.0
# Each later leg is this share of all before it.
LEG_GROWTH = 0.7


def from_references(blank: Hypothesis) -> Hypothesis:
    problem, track = blank.problem, blank.estimate.track.copy()
    known = np.isfinite(problem.knots.reference)
    track[known] = with_pace(problem.part(known)[0], problem.knots.reference[known])
    start = blank.but(blank.estimate.with_track(track))
    return _spread_from(start.but(with_aps_placed(start, problem.heard, known)), known)


def from_odometry(blank: Hypothesis) -> Hypothesis:
    """Follow the longest stretch of odometry leg by leg, letting the APs take out its drift."""
    problem, priors = blank.problem, blank.priors
    known = problem.knots.stretch == np.bincount(problem.knots.stretch, problem.rolled_m).argmax()
    whole = problem.part(known)[0]
    elapsed_s, rolled_m = np.cumsum(whole.gap_s), np.cumsum(whole.rolled_m)
    end = max(np.searchsorted(elapsed_s, FIRST_LEG_S), np.searchsorted(rolled_m, FIRST_LEG_M)) + 1
    track = np.column_stack(
        [whole.knots.progress - whole.knots.progress[0], np.ones(len(rolled_m))]
    )
    leg = dataclasses.replace(blank, priors=priors.without(priors.given))
    while True:
        part = whole.part(np.arange(len(track)) < end)[0]
        leg = dataclasses.replace(leg, problem=part, estimate=leg.estimate.with_track(track[:end]))
        leg = leg.but(with_aps_placed(leg, part.heard)).annealed(WIDENINGS[:2])
        track[:end] = leg.estimate.track
        if end >= len(track):
            break
        drift_rad = leg.noise.drift_rad_s[whole.knots.device[0]] * (
            elapsed_s[end:] - elapsed_s[end - 1]
        )
        track[end:, 1] = track[end - 1, 1] * np.exp(1j * drift_rad)
        steps = track[end:, 1] * np.diff(whole.knots.progress[end - 1 :])
        track[end:, 0] = track[end - 1, 0] + np.cumsum(steps)
        end += int(LEG_GROWTH * end) + 1

    everywhere = blank.estimate.track.copy()
    everywhere[known] = track
    estimate, given = leg.estimate.with_track(everywhere), whole.heard & priors.given
    if given.any():
        estimate = Similarity.fitted(estimate.ap_places[given], priors.place[given]).of_estimate(
            estimate
        )
    return _spread_from(Hypothesis(problem, estimate, leg.noise, priors), known)


def _spread_from(start: Hypothesis, known: Mask) -> Hypothesis:
    """From these knots, the anchors and the APs heard there, place all the rest."""
    ranges, priors = start.problem.ranges, start.priors
    seen = np.bincount(ranges.ap, known[ranges.knot], start.problem.ap_count) > 0
    places = np.where(priors.given, priors.place, start.estimate.ap_places)
    start = start.but(start.estimate.with_ap_places(places))
    return completed(start, seen | priors.given, known).annealed(WIDENINGS)
