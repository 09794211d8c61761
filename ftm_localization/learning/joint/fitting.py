"""The best account of a snapshot's evidence: from a cold start, or warm from the last one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.joint.belief import Belief, Effort
from ftm_localization.learning.joint.frame import Frame, Tie, into_own_frame
from ftm_localization.learning.joint.hypothesis import COARSE, FINE, Hypothesis
from ftm_localization.learning.joint.objective import Evaluation
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.joint.problem import Problem, problem_of
from ftm_localization.learning.joint.resume import resumed
from ftm_localization.learning.joint.rivals import Rivals
from ftm_localization.learning.joint.roster import Roster, as_points
from ftm_localization.learning.joint.search import Search
from ftm_localization.learning.joint.start import cold_starts
from ftm_localization.learning.joint.uncertainty import Uncertainty
from ftm_localization.learning.snapshot import Snapshot
from ftm_localization.model.ap_map import ApStatus
from ftm_localization.model.arrays import Floats, Ints, Points
from ftm_localization.model.tune import P

LEAST_SIGHTINGS = 8
# New evidence calls for a search around an AP, or for a cold start, once it has grown this much.
SEARCH_GROWTH, RESTART_GROWTH = P("SGROW", 1.5), P("RGROW", 2.0)
THOROUGH_ROUNDS = int(P("ROUNDS", 4))


@dataclass(frozen=True, eq=False)
class Fitted:
    """Arrays over APs follow the roster. Places are relative to `belief.origin`."""

    full: Problem  # a knot for each keyframe that is tied to the frame
    hypothesis: Hypothesis  # on fewer knots, with the same ranges
    best: Evaluation
    uncertainty: Uncertainty
    belief: Belief


def fit(snapshot: Snapshot, roster: Roster) -> tuple[Frame, Fitted | None]:
    """Nothing is fitted where no evidence is tied to a frame."""
    guesses, sureness = _mapped(snapshot, roster)
    origin = snapshot.belief.origin if snapshot.belief else _origin(roster, guesses)
    guesses, priors = guesses - origin, roster.priors(origin)
    mapped = np.where(sureness > 0, guesses, np.nan)
    full = problem_of(roster.evidence, origin)
    counts = np.bincount(full.ranges.ap, minlength=full.ap_count)
    full = full.with_ranges(counts[full.ranges.ap] >= LEAST_SIGHTINGS)
    frame = Frame.of(full, priors.place, mapped)
    if not frame.knots.any():
        return frame, None
    full = full.part(frame.knots)[0]
    keyframe_id = roster.evidence.keyframes["id"][full.knots.keyframe]

    if snapshot.belief is None:
        search = searched_cold(full, priors, guesses)
        hypothesis = _polished(search, full, THOROUGH_ROUNDS)
        rivals, places = search.rivals, hypothesis.places_heard_from()
        effort = Effort(places, places.sum(), keyframe_id.max())
    else:
        hypothesis, rivals, effort = _updated(snapshot, snapshot.belief, roster, full, keyframe_id)

    adrift = frame.tie == Tie.OWN
    if adrift.any() and not (frame.tie == Tie.FIRM).any():
        motion = into_own_frame(hypothesis, adrift, mapped, sureness, origin)
        hypothesis = hypothesis.but(motion.of_estimate(hypothesis.estimate))
        rivals = Rivals(motion(rivals.place), rivals.gap)
    best = Evaluation(hypothesis.objective(hypothesis.free()), hypothesis.estimate)
    belief = Belief(
        origin=origin,
        identities=roster.identities,
        keyframe_id=keyframe_id,
        estimate=hypothesis.on(full).estimate,
        noise=hypothesis.noise,
        placed=full.heard,
        present=full.present,
        rivals=rivals,
        effort=effort,
    )
    uncertainty = Uncertainty.of(best, float(hypothesis.noise.correlation.mean()), adrift)
    return frame, Fitted(full, hypothesis, best, uncertainty, belief)


def searched_cold(full: Problem, priors: Priors, guesses: Points) -> Search:
    first, *others = cold_starts(full, priors, guesses)
    search = Search(first.refined(1).resampled(full, COARSE), Rivals.none(full.ap_count))
    for other in others:
        search.challenge(other)
    search.sweep(full.heard)
    return search


def _polished(search: Search, full: Problem, rounds: int) -> Hypothesis:
    """Wider noise first shakes off the shallow minima that the coarse knots settled in."""
    return search.hypothesis.resampled(full, FINE).annealed((4.0, 2.0)).refined(rounds)


def _updated(
    snapshot: Snapshot, belief: Belief, roster: Roster, full: Problem, keyframe_id: Ints
) -> tuple[Hypothesis, Rivals, Effort]:
    """A few warm steps, and as much search as the new evidence calls for."""
    identities, priors = roster.identities, roster.priors(belief.origin)
    hypothesis = resumed(belief, full, keyframe_id, identities, priors).refined(1, steps=3)
    rivals = Rivals(
        belief.for_aps(belief.rivals.place, identities, np.nan),
        belief.for_aps(belief.rivals.gap, identities, 0.0),
    )
    searched = belief.for_aps(belief.effort.searched_places, identities, 0.0)
    places, restarted = hypothesis.places_heard_from(), belief.effort
    restart = (
        snapshot.final
        or places.sum() > RESTART_GROWTH * restarted.all_places
        or keyframe_id.max() > RESTART_GROWTH * restarted.keyframe_id
    )
    due = restart | (places > SEARCH_GROWTH * searched)
    if due.any():
        search = Search(hypothesis.resampled(full, COARSE), rivals)
        if restart:
            search.challenge(searched_cold(full, priors, priors.place).hypothesis)
            restarted = Effort(places, places.sum(), keyframe_id.max())
        search.sweep(due)
        hypothesis = _polished(search, full, THOROUGH_ROUNDS if snapshot.final else 1)
        searched = np.where(due, hypothesis.places_heard_from(), searched)
    return hypothesis, rivals, Effort(searched, restarted.all_places, restarted.keyframe_id)


def _mapped(snapshot: Snapshot, roster: Roster) -> tuple[Points, Floats]:
    """Where the map so far has each AP, and for the located ones, the inverse variance."""
    guesses, sureness = np.full(len(roster.known), np.nan, complex), np.zeros(len(roster.known))
    for index in roster.current:
        ap = snapshot.current.by_bssid.get(roster.known[index].bssid, roster.known[index])
        guesses[index] = as_points([ap.position])[0]
        if ap.status == ApStatus.LOCATED and ap.covariance:
            sureness[index] = 1 / (ap.covariance[0] + ap.covariance[2])
    return guesses, sureness


def _origin(roster: Roster, guesses: Points) -> complex:
    """A point on the site, so that large coordinates cost no precision."""
    keyframes = roster.evidence.keyframes
    places = (keyframes["reference"] @ [1, 1j], keyframes["odometry"][:, :2] @ [1, 1j])
    points = np.concatenate([guesses, *places, [0]])
    return complex(points[np.isfinite(points)][0])
