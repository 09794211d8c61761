"""Other layouts worth trying: one AP elsewhere, or a group of APs mirrored with its track."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from ftm_localization.learning.joint.estimate import OFFSET, Estimate
from ftm_localization.learning.joint.geometry import Similarity, dragged
from ftm_localization.learning.joint.hypothesis import Hypothesis
from ftm_localization.learning.joint.placement import CLOSEST_PASS_M, ApPlacement
from ftm_localization.learning.joint.rivals import DISTINCT_M
from ftm_localization.model.arrays import Floats, Mask

# An AP whose shortest range is this far from a close pass may add that much to every range.
ODD_PASS_M = 6.0
# A fold takes in APs this far beyond its two anchors, and allows no third this far within.
FOLD_MARGIN = 1.2


def moves(
    hypothesis: Hypothesis, weight: Floats, ap: int, hopeless: float = np.inf
) -> Iterator[Estimate]:
    """The AP at its best other place along the same track, and with a large offset if likely."""
    estimate, given = hypothesis.estimate, hypothesis.priors.given[ap]
    rows = np.flatnonzero(hypothesis.problem.ranges.ap == ap)
    placement, here = ApPlacement(hypothesis, rows, weight), estimate.ap_places[ap]
    if not given:
        modes, costs = placement.modes()
        hopeful = costs < placement.costs(np.array([here])).sum() + hopeless
        for place in modes[hopeful & (abs(modes - here) > DISTINCT_M)][:1]:
            yield _with_ap(estimate, ap, place, estimate.aps[ap, OFFSET])
    offsets_m = [0.0] if abs(estimate.aps[ap, OFFSET]) > DISTINCT_M else []
    if given:
        misfit_m = float(
            np.quantile(placement.circles.length_m - abs(placement.origin - here), 0.25)
        )
    else:
        misfit_m = float(placement.circles.length_m.min()) - CLOSEST_PASS_M
    if not -DISTINCT_M < misfit_m < ODD_PASS_M:
        offsets_m.append(estimate.aps[ap, OFFSET] + misfit_m)
    for offset_m in offsets_m:
        shifted = hypothesis.but(_with_ap(estimate, ap, here, offset_m))
        place = here if given else ApPlacement(shifted, rows, weight).modes()[0][0]
        yield _with_ap(estimate, ap, place, offset_m)


def reflections(
    hypothesis: Hypothesis, weight: Floats, group: Mask, knots: Mask
) -> Iterator[Estimate]:
    """The group and its knots, mirrored in the line of that track, and in that of the other APs."""
    ranges, estimate = hypothesis.problem.ranges, hypothesis.estimate
    at, moving = estimate.ap_places, group & ~hypothesis.priors.given
    inside, outside = moving[ranges.ap], ~moving[ranges.ap] & knots[ranges.knot]
    for rows, of_track in ((inside, True), (outside, False)):
        if rows.any():
            device, ap = estimate.track[ranges.knot[rows], 0], at[ranges.ap[rows]]
            closeness = weight[rows] / (abs(device - ap) + DISTINCT_M) ** 2
            mirror = Similarity.across_axis(device if of_track else ap, closeness)
            yield mirrored(estimate, mirror, moving, knots)


def other_side(hypothesis: Hypothesis, weight: Floats, group: Mask) -> Estimate:
    """The group mirrored in its track, anchors too, and then all dragged back onto the surveys."""
    ranges, estimate = hypothesis.problem.ranges, hypothesis.estimate
    at, given = estimate.ap_places, hypothesis.priors.given & hypothesis.problem.heard
    rows = group[ranges.ap]
    device = estimate.track[ranges.knot[rows], 0]
    closeness = weight[rows] / (abs(device - at[ranges.ap[rows]]) + DISTINCT_M) ** 2
    flipped, track = (
        np.where(group, Similarity.across_axis(device, closeness)(at), at),
        estimate.track.copy(),
    )
    track[:, 0] = dragged(track[:, 0], flipped[given], at[given])
    return estimate.with_ap_places(dragged(flipped, flipped[given], at[given])).with_track(track)


def folds(hypothesis: Hypothesis) -> Iterator[tuple[Mask, Similarity]]:
    """The APs that hang between two neighbouring anchors, and all APs, with the line to fold on."""
    at, heard = hypothesis.estimate.ap_places, hypothesis.problem.heard
    anchors, loose = at[heard & hypothesis.priors.given], heard & ~hypothesis.priors.given
    if len(anchors) < 2:
        return
    yield loose, Similarity.across_axis(anchors)
    for one, other in itertools.combinations(anchors.tolist(), 2):
        middle, half_m = (one + other) / 2, abs(other - one) / 2
        between = loose & (abs(at - middle) < FOLD_MARGIN * half_m)
        if between.sum() > 1 and (abs(anchors - middle) < half_m / FOLD_MARGIN).sum() == 0:
            yield between, Similarity.across_axis(np.array([one, other]))


def mirrored(estimate: Estimate, mirror: Similarity, aps: Mask, knots: Mask) -> Estimate:
    at, track = estimate.ap_places, estimate.track.copy()
    track[knots] = mirror.of_track(track[knots])
    return estimate.with_ap_places(np.where(aps, mirror(at), at)).with_track(track)


def _with_ap(estimate: Estimate, ap: int, place: complex, offset_m: float) -> Estimate:
    aps = estimate.aps.copy()
    aps[ap, : OFFSET + 1] = place.real, place.imag, offset_m
    return Estimate(estimate.track, aps, estimate.devices)
