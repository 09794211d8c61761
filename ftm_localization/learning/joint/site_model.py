"""What a fit says besides where the APs are: calibrations, the error model and multipath."""

from __future__ import annotations

import dataclasses

import numpy as np

from ftm_localization.learning.joint import curve
from ftm_localization.learning.joint.error_fit import ErrorFit
from ftm_localization.learning.joint.fitting import Fitted
from ftm_localization.learning.joint.roster import Roster
from ftm_localization.learning.multipath import learn_multipath
from ftm_localization.model.ap_map import SURE, ApMap
from ftm_localization.model.arrays import Floats, Mask
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.calibration import Device
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.multipath import MultipathLayer

# How far a solved track strays, with odometry or reference poses and without.
GUIDED_SIGMA_M, UNGUIDED_SIGMA_M = 0.3, 1.0
# The fitted track takes up part of the noise, so residuals are narrower than errors.
OVERFIT = 1.15


def with_site_model(ap_map: ApMap, roster: Roster, fitted: Fitted) -> ApMap:
    sure = np.zeros(len(roster.identities), bool)
    statuses = (ap_map.by_bssid[roster.known[index].bssid].status for index in roster.current)
    sure[roster.current] = [status in SURE for status in statuses]
    error_model, noise_scale = _error_model(ap_map.error_model, fitted)
    devices = {**ap_map.by_device, **_devices(roster, fitted, noise_scale)}
    return dataclasses.replace(
        ap_map,
        devices=tuple(devices.values()),
        error_model=error_model,
        multipath=_multipath(roster, fitted, sure, error_model),
    )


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
    bssids = np.array([bssid_number(bssid) for bssid, _ in roster.identities], np.uint64)
    return learn_multipath(
        bssids[problem.ranges.ap[rows]],
        (prediction.place + fitted.belief.origin)[rows, None].view(float),
        (prediction.error_m / prediction.slope.clip(curve.MIN_SLOPE))[rows],
        problem.ranges.stamp_s[rows],
        prediction.distance_m[rows],
        error_model,
        np.where(problem.knots.guided, GUIDED_SIGMA_M, UNGUIDED_SIGMA_M)[problem.ranges.knot[rows]],
    )
