"""The best account of a snapshot's evidence: from a cold start, or warm from the last one."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ftm_localization.learning.joint.belief import Belief
from ftm_localization.learning.joint.effort import Effort
from ftm_localization.learning.joint.frame import Frame, Tie, into_own_frame
from ftm_localization.learning.joint.hypothesis import COARSE, FINE, Hypothesis
from ftm_localization.learning.joint.objective import Evaluation
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.joint.problem import MAX_SITE_M, Problem, problem_of
from ftm_localization.learning.joint.resume import resumed
from ftm_localization.learning.joint.rivals import DISTINCT_M, Rivals
from ftm_localization.learning.joint.roster import Roster, as_points
from ftm_localization.learning.joint.search import Search
from ftm_localization.learning.joint.start import cold_starts
from ftm_localization.learning.joint.uncertainty import Uncertainty
from ftm_localization.learning.snapshot import Snapshot
from ftm_localization.learning.window_store import WINDOW_KEYFRAMES
from ftm_localization.model.ap_map import ApStatus
from ftm_localization.model.arrays import Floats, Ints, Points

LEAST_SIGHTINGS = 8
THOROUGH_ROUNDS = 8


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
    if (elsewhere := _distant_references(roster, origin)) is not None:
        origin, snapshot = elsewhere, replace(snapshot, belief=None)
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
        hypothesis, rivals = _thorough(full, priors, guesses, None)
        effort = Effort.first(hypothesis.places_heard_from(), int(keyframe_id.max()))
    else:
        hypothesis, rivals, effort = _updated(snapshot, snapshot.belief, roster, full, keyframe_id)

    adrift = frame.tie == Tie.OWN
    if adrift.any() and not (frame.tie == Tie.FIRM).any():
        from_the_start = bool(keyframe_id.min() < WINDOW_KEYFRAMES)
        motion = into_own_frame(hypothesis, adrift, mapped, sureness, origin, from_the_start)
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
    search = Search(first.refined(1).resampled(full, COARSE), Rivals.unsearched(full.ap_count))
    for other in others:
        search.challenge(other)
    search.sweep(full.heard)
    return search


def _thorough(
    full: Problem, priors: Priors, guesses: Points, warm: Hypothesis | None
) -> tuple[Hypothesis, Rivals]:
    """A search from nothing, whose result the account so far may then challenge."""
    search = searched_cold(full, priors, guesses)
    if warm:
        before = search.hypothesis.estimate.ap_places
        search.challenge(warm)
        if (abs(search.hypothesis.estimate.ap_places - before) > DISTINCT_M).any():
            search.sweep(full.heard)
    hypothesis, rivals = search.hypothesis, search.rivals
    del search  # its objectives are as large as those of the polish
    return polished(hypothesis, full), rivals


def polished(hypothesis: Hypothesis, full: Problem, rounds: int = THOROUGH_ROUNDS) -> Hypothesis:
    """Wider noise first shakes off the shallow minima that the coarse knots settled in."""
    return hypothesis.resampled(full, FINE).annealed((4.0, 2.0)).refined(rounds)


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
    effort = belief.effort.grown(searched, int(keyframe_id.max()))
    places = hypothesis.places_heard_from()
    if snapshot.final or effort.restart_due(places, rivals.gap):
        hypothesis, rivals = _thorough(full, priors, priors.place, hypothesis)
        return hypothesis, rivals, effort.restarted(hypothesis.places_heard_from())
    due = effort.due(places, rivals.gap)
    if not len(due):
        return hypothesis, rivals, effort
    search = Search(hypothesis.resampled(full, COARSE), rivals)
    sketched = effort.sketch_due(places)
    for start in cold_starts(full, priors, priors.place) if sketched else ():
        search.challenge(start)
    visited = search.visit(due, effort.credit)
    hypothesis = polished(search.hypothesis, full, 2)
    return hypothesis, search.rivals, effort.spent(places, visited, sketched, search.trial_count)


def _mapped(snapshot: Snapshot, roster: Roster) -> tuple[Points, Floats]:
    """Where the map so far has each AP, and for the located ones, the inverse variance."""
    guesses, sureness = np.full(len(roster.known), np.nan, complex), np.zeros(len(roster.known))
    for index in roster.current:
        ap = snapshot.current.by_bssid.get(roster.known[index].bssid, roster.known[index])
        guesses[index] = as_points([ap.position])[0]
        if ap.status == ApStatus.LOCATED and ap.covariance:
            sureness[index] = 1 / (ap.covariance[0] + ap.covariance[2])
    return guesses, sureness


def _distant_references(roster: Roster, origin: complex) -> complex | None:
    """A point among reference poses that have begun far from the odometry's frame, as in UTM."""
    references = roster.evidence.keyframes["reference"] @ [1, 1j]
    references = references[np.isfinite(references)]
    if len(references) < WINDOW_KEYFRAMES or any(ap.position for ap in roster.known):
        return None
    middle = complex(np.median(references.real), np.median(references.imag))
    together = np.median(abs(references - middle)) < MAX_SITE_M
    return middle if together and abs(middle - origin) > MAX_SITE_M else None


def _origin(roster: Roster, guesses: Points) -> complex:
    """A point on the site, so that large coordinates cost no precision."""
    keyframes = roster.evidence.keyframes
    for points in (
        guesses,
        keyframes["reference"] @ [1, 1j],
        keyframes["odometry"][:, :2] @ [1, 1j],
    ):
        known = np.sort(points[np.isfinite(points)])
        if len(known):
            return complex(known[len(known) // 2])
    return 0j
