"""From a solved hypothesis to the map: statuses, calibrations, error model and multipath layer."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from ftm_localization.learning.joint import curve
from ftm_localization.learning.joint.error_fit import ErrorFit
from ftm_localization.learning.joint.estimate import OFFSET, Z
from ftm_localization.learning.joint.fitting import Fitted
from ftm_localization.learning.joint.frame import Frame, Tie
from ftm_localization.learning.joint.geometry import Similarity
from ftm_localization.learning.joint.roster import Roster
from ftm_localization.learning.multipath import learn_multipath
from ftm_localization.learning.snapshot import Snapshot
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.arrays import Floats, Mask
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.calibration import Device
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.multipath import MultipathLayer
from ftm_localization.model.tune import P

# A rival place must fit this much worse, as a log-likelihood, for an AP to be called located.
DECISIVE_GAP = P("GAP", 10.0)
# A wider ellipse is really an arc, and a much wider one says nothing.
LOCATED_SIGMA_M, PLACED_SIGMA_M = P("LSIG", 2.2), 10.0
LEAST_PLACES = 6
# How far a solved track strays, with odometry or reference poses and without.
GUIDED_SIGMA_M, UNGUIDED_SIGMA_M = 0.3, 1.0
# The fitted track takes up part of the noise, so residuals are narrower than errors.
OVERFIT = 1.15


def to_map(snapshot: Snapshot, roster: Roster, frame: Frame, fitted: Fitted | None) -> ApMap:
    current = snapshot.current
    aps = dict(current.by_bssid)
    for index in roster.current:
        ap = roster.known[index]
        if fitted and fitted.hypothesis.problem.heard[index]:
            ap = _solved_ap(ap, index, Tie(frame.tie[index]), frame, fitted)
        aps[ap.bssid] = ap
    ap_map = dataclasses.replace(current, access_points=tuple(aps.values()))
    if fitted is None:
        return ap_map
    sure = np.zeros(len(roster.identities), bool)
    sure[roster.current] = [
        aps[roster.identities[index][0]].status
        in (ApStatus.ANCHOR, ApStatus.SUSPECT, ApStatus.LOCATED)
        for index in roster.current
    ]
    error_model, noise_scale = _error_model(current.error_model, fitted)
    devices = {**current.by_device, **_devices(roster, fitted, noise_scale)}
    return dataclasses.replace(
        ap_map,
        devices=tuple(devices.values()),
        error_model=error_model,
        multipath=_multipath(roster, fitted, sure, error_model),
    )


def _solved_ap(
    known: AccessPoint, index: int, tie: Tie, frame: Frame, fitted: Fitted
) -> AccessPoint:
    estimate, priors = fitted.hypothesis.estimate, fitted.hypothesis.priors
    place, sigma_m = estimate.ap_places[index], fitted.uncertainty.ap_sigma_m[index]
    xx, xy, yy = fitted.uncertainty.ap_covariance[index].tolist()
    solved = dataclasses.replace(
        known,
        position=_position(place, fitted.belief.origin),
        z=float(estimate.aps[index, Z]) if known.survey_z is None else known.survey_z,
        covariance=(xx, xy, yy),
        offset_m=float(estimate.aps[index, OFFSET]),
        alternative=None,
    )
    if known.survey and not fitted.suspect[index]:
        return dataclasses.replace(solved, status=ApStatus.ANCHOR, position=known.survey)
    if known.survey:
        return dataclasses.replace(solved, status=ApStatus.SUSPECT)
    if priors.given[index]:
        return dataclasses.replace(solved, status=ApStatus.LOCATED)
    if sigma_m > PLACED_SIGMA_M or places[index] < LEAST_PLACES:
        return AccessPoint(known.bssid, name=known.name)
    rival, gap = fitted.belief.rivals.place[index], fitted.belief.rivals.gap[index]
    if tie == Tie.MIRRORED:
        fixed = np.append(
            priors.place[frame.group == frame.group[index]],
            fitted.hypothesis.problem.knots.reference,
        )
        rival, gap = Similarity.across_axis(fixed[np.isfinite(fixed)])(place), 0.0
    if gap < DECISIVE_GAP or sigma_m > LOCATED_SIGMA_M:
        return dataclasses.replace(
            solved, status=ApStatus.AMBIGUOUS, alternative=_position(rival, fitted.belief.origin)
        )
    return dataclasses.replace(solved, status=ApStatus.LOCATED)


def _position(place: complex, origin: complex) -> tuple[float, float] | None:
    at = complex(place + origin)
    return (at.real, at.imag) if math.isfinite(at.real) else None


def _error_model(previous: ErrorModel, fitted: Fitted) -> tuple[ErrorModel, Floats]:
    """The errors in true metres and by distance, as a tracker meets them."""
    prediction, ranges = fitted.best.prediction, fitted.hypothesis.problem.ranges
    error_m = OVERFIT * prediction.error_m / prediction.slope.clip(curve.MIN_SLOPE)
    weight = fitted.best.objective.weight
    fit = ErrorFit(
        ErrorModel(), prediction.distance_m, error_m, weight, ranges.std_m, ranges.device
    )
    fresh = previous == ErrorModel() or previous.distance_m != ErrorModel().distance_m
    start = ErrorModel() if fresh else previous
    return fit.improved(start, fitted.hypothesis.noise.device_scale, steps=8 if fresh else 1)


def _devices(roster: Roster, fitted: Fitted, noise_scale: Floats) -> dict[str, Device]:
    ranges, keyframes = fitted.hypothesis.problem.ranges, roster.evidence.keyframes
    devices = {}
    for index in np.unique(ranges.device):
        name = roster.evidence.devices[index]
        longest_m = np.quantile(fitted.best.prediction.distance_m[ranges.device == index], 0.99)
        devices[name] = Device(
            name,
            curve.to_calibration(fitted.hypothesis.estimate.devices[index], float(longest_m)),
            float(fitted.uncertainty.device_offset_sigma_m[index]),
            float(noise_scale[index]),
            float(keyframes["height_m"][keyframes["device"] == index][-1]),
        )
    return devices


def _multipath(
    roster: Roster, fitted: Fitted, sure: Mask, error_model: ErrorModel
) -> MultipathLayer:
    problem, prediction = fitted.hypothesis.problem, fitted.best.prediction
    rows = sure[problem.ranges.ap]
    guided = problem.knots.wheeled | np.isfinite(problem.knots.reference)
    bssids = np.array([bssid_number(bssid) for bssid, _ in roster.identities], np.uint64)
    return learn_multipath(
        bssids[problem.ranges.ap[rows]],
        (prediction.place + fitted.belief.origin)[rows, None].view(float),
        (prediction.error_m / prediction.slope.clip(curve.MIN_SLOPE))[rows],
        problem.ranges.stamp_s[rows],
        prediction.distance_m[rows],
        error_model,
        np.where(guided, GUIDED_SIGMA_M, UNGUIDED_SIGMA_M)[problem.ranges.knot[rows]],
    )
