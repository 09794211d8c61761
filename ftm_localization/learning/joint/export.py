"""From a solved hypothesis to the map, with the status that each AP has earned."""

from __future__ import annotations

import dataclasses

import numpy as np

from ftm_localization.learning.joint.estimate import OFFSET, Z
from ftm_localization.learning.joint.fitting import Fitted
from ftm_localization.learning.joint.frame import Frame, Tie
from ftm_localization.learning.joint.geometry import Similarity
from ftm_localization.learning.joint.places import LEAST_PLACES
from ftm_localization.learning.joint.roster import Roster, as_position
from ftm_localization.model.ap_map import AccessPoint, ApStatus

# A rival place must fit this much worse, as a log-likelihood, for an AP to be called located.
DECISIVE_GAP = 6.0
# A wider ellipse is really an arc, and a much wider one says nothing.
LOCATED_SIGMA_M, PLACED_SIGMA_M = 1.9, 10.0


def solved_aps(roster: Roster, frame: Frame, fitted: Fitted | None) -> dict[str, AccessPoint]:
    """Each AP of the roster at its latest place, as this fit alone has it."""
    aps = {}
    places = fitted.hypothesis.places_heard_from() if fitted else np.zeros(0)
    for index in roster.current:
        ap = roster.known[index]
        if fitted and fitted.hypothesis.problem.heard[index]:
            ap = _solved_ap(roster, index, places[index], frame, fitted)
        aps[ap.bssid] = ap
    return aps


def _solved_ap(
    roster: Roster, index: int, places: float, frame: Frame, fitted: Fitted
) -> AccessPoint:
    known = roster.known[index]
    estimate, priors = fitted.hypothesis.estimate, fitted.hypothesis.priors
    place, sigma_m = estimate.ap_places[index], fitted.uncertainty.ap_sigma_m[index]
    xx, xy, yy = fitted.uncertainty.ap_covariance[index].tolist()
    solved = dataclasses.replace(
        known,
        position=as_position(place + fitted.belief.origin),
        z=float(estimate.aps[index, Z]) if known.survey_z is None else known.survey_z,
        covariance=(xx, xy, yy),
        offset_m=float(estimate.aps[index, OFFSET]),
        alternative=None,
    )
    if known.status == ApStatus.ANCHOR and not roster.released[index]:
        return dataclasses.replace(solved, status=ApStatus.ANCHOR, position=known.survey)
    if known.status in (ApStatus.ANCHOR, ApStatus.SUSPECT):
        return dataclasses.replace(solved, status=ApStatus.SUSPECT)
    if priors.given[index]:
        # It was held more firmly than it is known.
        covariance = known.covariance or solved.covariance
        return dataclasses.replace(solved, status=ApStatus.LOCATED, covariance=covariance)
    if sigma_m > PLACED_SIGMA_M or places < LEAST_PLACES:
        return AccessPoint(known.bssid, name=known.name)
    rival, gap = fitted.belief.rivals.place[index], fitted.belief.rivals.gap[index]
    if frame.tie[index] == Tie.MIRRORED:
        fixed = np.append(
            priors.place[frame.group == frame.group[index]],
            fitted.hypothesis.problem.knots.reference,
        )
        rival, gap = Similarity.across_axis(fixed[np.isfinite(fixed)])(place), 0.0
    if gap < DECISIVE_GAP or sigma_m > LOCATED_SIGMA_M:
        return dataclasses.replace(
            solved, status=ApStatus.AMBIGUOUS, alternative=as_position(rival + fitted.belief.origin)
        )
    return dataclasses.replace(solved, status=ApStatus.LOCATED)
