"""From the pool of hypotheses to each AP's entry, with the status that it has earned."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ftm_localization.learning.faults import Faults, Kind
from ftm_localization.learning.graph.gauge import Fixed, Gauge
from ftm_localization.learning.graph.places import MIN_PLACES, place_numbers
from ftm_localization.learning.graph.state import OFFSET, Z
from ftm_localization.learning.graph.uncertainty import Uncertainty
from ftm_localization.learning.search.inference import Inference
from ftm_localization.learning.search.landmarks import as_position
from ftm_localization.learning.search.pool import Pool
from ftm_localization.model.ap_map import AccessPoint, ApStatus
from ftm_localization.model.arrays import Floats, Mask, Points
from ftm_localization.model.geometry import Similarity

# An AP is located if each rival that puts it elsewhere trails by more than chance. A fault opens
# more layouts than a search can try, so this is needed on top where one has been found.
MARGIN_WITH_FAULTS = 0.7
# Rivals that blame other surveys are in conflict with the leader within these log odds.
CONFLICT_GAP = 1.0
# A wider ellipse is really an arc, and a much wider one says nothing.
LOCATED_SIGMA_M, PLACED_SIGMA_M = 2.5, 10.0
# Online, each solve is one more chance to promote an AP too soon, so that takes a narrower one.
PROMOTED_SIGMA_M = 1.9
# A conflict leaves each of its anchors about as unsure as a mistake is large.
CONFLICT_SIGMA_M = 5.0
# Noise alone makes fewer ranges than this too short by half a move.
MIN_SHORT_RANGES = 4


def solved_aps(
    found: Inference, gauge: Gauge, uncertainty: Uncertainty, conflict: set[str], may_wait: Mask
) -> dict[str, AccessPoint]:
    """The APs that are heard where they stand now. `may_wait` are those for a later promotion."""
    pool, best = found.pool, found.leader.best
    landmarks, graph, priors = pool.scorer.landmarks, best.objective.graph, best.objective.priors
    count, faults = len(landmarks.bssids), found.leader.hypothesis.faults
    positions = best.state.ap_positions[:count]
    covariances = uncertainty.ap_covariance[:count] + _spread(pool, positions)
    rivals, margins = pool.rivals(), pool.margins
    margins[found.unsettled | (abs(positions - pool.positions[0]) > pool.scorer.distinct_m)] = 0.0
    place = place_numbers(graph.ranges.ap, best.prediction.from_ap, graph.scale)
    places = np.bincount(graph.ranges.ap[np.unique(place, return_index=True)[1]], minlength=count)
    # A new wall is likelier than a move that only lengthens ranges, so the old position leads.
    for index, before in _unconfirmed_moves(found).items():
        rivals[index], margins[index] = positions[index], 0.0
        positions[index], places[index] = best.state.ap_positions[before], places[before]
        covariances[index] = uncertainty.ap_covariance[before]
    surveyed, wrong = landmarks.surveyed(faults), faults.lasting(Kind.WRONG_SURVEY)
    decisive = MARGIN_WITH_FAULTS if faults.members else 0.0
    widest_m = np.where(may_wait, PROMOTED_SIGMA_M, LOCATED_SIGMA_M) * graph.scale

    aps = {}
    for index in np.flatnonzero(graph.heard[:count]).tolist():
        known = landmarks.known[index]
        known = known if surveyed[index] == index else AccessPoint(known.bssid, name=known.name)
        xx, xy, yy = covariances[index].tolist()
        sigma_m, rival, margin = np.sqrt(xx + yy), rivals[index], margins[index]
        if gauge.fixed[index] == Fixed.UP_TO_MIRROR and not priors.given[index]:
            fixed = np.append(
                priors.position[gauge.component == gauge.component[index]], graph.nodes.reference
            )
            rival, margin = Similarity.across_axis(fixed[np.isfinite(fixed)])(positions[index]), 0.0
        ap = replace(
            known,
            status=ApStatus.LOCATED,
            position=as_position(positions[index] + landmarks.origin),
            z=float(best.state.aps[index, Z]) if known.survey_z is None else known.survey_z,
            covariance=(xx, xy, yy),
            offset_m=float(best.state.aps[index, OFFSET]),
            alternative=None,
            # A position from an earlier map was right once, so it is its AP that has moved.
            previous=known.position
            if known.bssid in wrong and not known.survey
            else known.previous,
        )
        if known.bssid in conflict:
            variance_m2 = (CONFLICT_SIGMA_M * graph.scale) ** 2
            position = ap.position if known.bssid in wrong else known.survey
            ap = replace(
                ap,
                status=ApStatus.SUSPECT,
                position=position,
                covariance=(variance_m2, 0.0, variance_m2),
            )
        elif known.status == ApStatus.ANCHOR and known.bssid not in wrong:
            ap = replace(ap, status=ApStatus.ANCHOR, position=known.survey)
        elif known.status in (ApStatus.ANCHOR, ApStatus.SUSPECT):
            ap = replace(ap, status=ApStatus.SUSPECT)
        elif priors.given[index] and margin > decisive:
            # It was held more firmly than it is known.
            ap = replace(ap, covariance=known.covariance or ap.covariance)
        elif sigma_m > PLACED_SIGMA_M or (places[index] < MIN_PLACES and not priors.given[index]):
            ap = AccessPoint(known.bssid, name=known.name)
        elif margin <= decisive or sigma_m > widest_m[index] or conflict:
            alternative = as_position(rival + landmarks.origin)
            ap = replace(ap, status=ApStatus.AMBIGUOUS, alternative=alternative)
        aps[ap.bssid] = ap
    return aps


def survey_conflict(found: Inference) -> set[str]:
    """The anchors of which some are wrong, where the pool cannot tell which."""
    pool, objective = found.pool, found.leader.best.objective
    landmarks = pool.scorer.landmarks
    anchors = {
        ap.bssid
        for ap, heard in zip(landmarks.known, pool.scorer.graph.heard)
        if heard and ap.status == ApStatus.ANCHOR
    }
    wrong, *others = (member.faults.lasting(Kind.WRONG_SURVEY) & anchors for member in pool.members)
    if not wrong:
        return set()
    held = (objective.priors.given & objective.graph.heard).sum()
    # Two positions can agree by chance, so they do not outvote as many or more.
    needed = 2 if objective.graph.nodes.has_odometry.any() and len(wrong) == 1 else 3
    if held < needed and not objective.motion.reference_precision.any():
        return anchors
    # A rival that only adds to the leader's mistakes is in no conflict with it.
    rivals = [
        each
        for each, gap in zip(others, pool.gaps[1:])
        if gap < CONFLICT_GAP and each and wrong - each
    ]
    return wrong.union(*rivals) if rivals else set()


def with_origins(found: Inference) -> Faults:
    """The leader's faults, with where each moved AP stood, which outlasts the ranges from there."""
    leader, landmarks = found.leader.hypothesis, found.pool.scorer.landmarks
    heard, unconfirmed = found.leader.best.objective.graph.heard, _unconfirmed_moves(found).values()
    moves = []
    for before, move in enumerate(leader.faults.of(Kind.MOVE), start=leader.ap_count):
        if heard[before]:
            origin = as_position(leader.state.ap_positions[before] + landmarks.origin)
            moves.append(replace(move, origin=None if before in unconfirmed else origin))
    return leader.faults.plus(*moves)


def _unconfirmed_moves(found: Inference) -> dict[int, int]:
    """The APs whose last move a new wall could pass for, each with its landmark before that.

    Walls only lengthen ranges, so a move shows in ranges that are too short for the old position.
    """
    leader, best, scorer = found.leader.hypothesis, found.leader.best, found.pool.scorer
    graph, prediction = best.objective.graph, best.prediction
    moves = dict(enumerate(leader.faults.of(Kind.MOVE), start=leader.ap_count))
    last = {scorer.landmarks.index[move.subject]: before for before, move in moves.items()}
    shown = set()
    for ap, before in last.items():
        rows = graph.ranges.ap == ap
        from_old = prediction.antenna[rows] - best.state.ap_positions[before]
        error_m = prediction.error_m[rows] + abs(prediction.from_ap[rows]) - abs(from_old)
        if not graph.heard[before] or (error_m < -scorer.distinct_m / 2).sum() >= MIN_SHORT_RANGES:
            shown.add(moves[before].first_id)
    return {ap: before for ap, before in last.items() if moves[before].first_id not in shown}


def _spread(pool: Pool, positions: Points) -> Floats:
    """(A, 3) the second moments about these positions of the members that roughly agree."""
    weight = np.exp(-pool.gaps)[:, None] * ~pool.dissent
    away = np.nan_to_num(pool.positions - positions)
    moments = (away.real**2, away.real * away.imag, away.imag**2)
    return np.column_stack([np.average(each, axis=0, weights=weight) for each in moments])
