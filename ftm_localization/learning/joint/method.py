"""One solve of the joint method, from evidence to map."""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.joint.belief import Belief
from ftm_localization.learning.joint.export import Result, to_map
from ftm_localization.learning.joint.frame import Frame, Tie, into_own_frame
from ftm_localization.learning.joint.hypothesis import COARSE, FINE, Hypothesis
from ftm_localization.learning.joint.objective import Evaluation
from ftm_localization.learning.joint.places import places_of_each
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.joint.problem import Problem, problem_of
from ftm_localization.learning.joint.range_factor import Prediction
from ftm_localization.learning.joint.resume import resumed
from ftm_localization.learning.joint.rivals import Rivals
from ftm_localization.learning.joint.roster import Roster, as_points
from ftm_localization.learning.joint.search import Search
from ftm_localization.learning.joint.start import cold_starts
from ftm_localization.learning.joint.uncertainty import Uncertainty
from ftm_localization.learning.snapshot import Snapshot, Solution
from ftm_localization.model.ap_map import ApStatus
from ftm_localization.model.arrays import Points
from ftm_localization.model.tune import P

LEAST_SIGHTINGS = 8
# New evidence calls for a search around an AP, or for a cold start, once it has grown this much.
SEARCH_GROWTH, RESTART_GROWTH = 1.35, 1.6


def learn_joint(snapshot: Snapshot) -> Solution:
    roster = Roster.of(snapshot.evidence, snapshot.known, snapshot.history)
    belief = snapshot.belief
    entries = [snapshot.current.by_bssid.get(bssid) for bssid, _ in roster.identities]
    latest = np.isin(range(len(entries)), roster.current)
    guesses = np.where(latest, as_points([ap.position if ap else None for ap in entries]), np.nan)
    origin = belief.origin if belief else _origin(roster, guesses)
    sure = [bool(ap and ap.status == ApStatus.LOCATED) for ap in entries]
    mapped = np.where(sure, guesses, np.nan) - origin
    priors = roster.priors(origin)

    everything = problem_of(roster.evidence, origin)
    counts = np.bincount(everything.ranges.ap, minlength=everything.ap_count)
    everything = everything.with_ranges((counts >= LEAST_SIGHTINGS)[everything.ranges.ap])
    frame = Frame.of(everything, priors.place, mapped)
    if not frame.knots.any():
        return Solution(
            snapshot.generation, to_map(snapshot, roster, frame, None), snapshot.history
        )
    full = everything.part(frame.knots)[0]
    keyframe_id = roster.evidence.keyframes["id"][full.knots.keyframe]

    count = full.ap_count
    if belief is None:
        search = _searched_cold(full, priors, guesses - origin)
        hypothesis, rivals = search.hypothesis.resampled(full, FINE).refined(6), search.rivals
        places = _places(hypothesis)
        searched, restarted_at = places, (places.sum(), keyframe_id.max())
    else:
        hypothesis = resumed(belief, full, keyframe_id, roster.identities, priors).refined(1, 4)
        rivals = Rivals(
            belief.for_aps(belief.rivals.place, roster.identities, np.nan),
            belief.for_aps(belief.rivals.gap, roster.identities, 0.0),
        )
        places = _places(hypothesis)
        searched, restarted_at = (
            belief.for_aps(belief.searched_places, roster.identities, 0),
            belief.restarted_at,
        )
        growth = (places.sum(), keyframe_id.max())
        restart = snapshot.final or any(
            now > RESTART_GROWTH * then for now, then in zip(growth, restarted_at)
        )
        due = restart | (places > SEARCH_GROWTH * searched)
        if due.any():
            search = Search(hypothesis.resampled(full, COARSE), rivals)
            if restart:
                search.challenge(_searched_cold(full, priors, guesses * np.nan).hypothesis)
                restarted_at = growth
            search.sweep(due)
            hypothesis = search.hypothesis.resampled(full, FINE).refined(6 if snapshot.final else 2)
            searched = np.where(due, _places(hypothesis), searched)

    adrift = frame.tie == Tie.OWN
    if adrift.any() and not (frame.tie == Tie.FIRM).any():
        weight = np.array(
            [1 / sum(ap.covariance[::2]) if ap and ap.covariance else 1.0 for ap in entries]
        )
        motion = into_own_frame(hypothesis, adrift, mapped, weight, origin)
        hypothesis = hypothesis.but(motion.of_estimate(hypothesis.estimate))
        rivals = Rivals(motion(rivals.place), rivals.gap)
    best = Evaluation(hypothesis.objective(hypothesis.free()), hypothesis.estimate)
    uncertainty = Uncertainty.of(best, float(hypothesis.noise.correlation.mean()), adrift)
    suspect = np.zeros(count, bool)
    result = Result(origin, hypothesis, best, uncertainty, rivals, suspect, _places(hypothesis))
    belief = Belief(
        origin,
        roster.identities,
        keyframe_id,
        hypothesis.on(full).estimate,
        hypothesis.noise,
        full.heard,
        np.bincount(full.ranges.device, minlength=full.device_count) > 0,
        suspect,
        rivals,
        searched,
        restarted_at,
    )
    return Solution(
        snapshot.generation, to_map(snapshot, roster, frame, result), snapshot.history, belief
    )


def _searched_cold(full: Problem, priors: Priors, guesses: Points) -> Search:
    first, *others = cold_starts(full, priors, guesses)
    search = Search(
        first.resampled(full, COARSE).refined(int(P("PRE", 0))), Rivals.none(full.ap_count)
    )
    for other in others:
        search.challenge(other)
    search.sweep(full.heard)
    return search


def _places(hypothesis: Hypothesis):
    problem = hypothesis.problem
    return places_of_each(
        problem.ranges.ap, Prediction(problem, hypothesis.estimate).from_ap, problem.ap_count
    )


def _origin(roster: Roster, guesses: Points) -> complex:
    """A point on the site, so that large coordinates cost no precision."""
    keyframes = roster.evidence.keyframes
    points = np.concatenate(
        [guesses, keyframes["reference"] @ [1, 1j], keyframes["odometry"][:, :2] @ [1, 1j], [0]]
    )
    return complex(points[np.isfinite(points)][0])
