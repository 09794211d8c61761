"""What a fit says besides where the APs are: calibrations, the error model and multipath."""

from __future__ import annotations

import dataclasses

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.faults import Kind
from ftm_localization.learning.graph import curve
from ftm_localization.learning.graph.error_fit import MIN_SIGMA_M, ErrorFit
from ftm_localization.learning.graph.noise import ROTATION, TRANSLATION
from ftm_localization.learning.graph.uncertainty import Uncertainty
from ftm_localization.learning.multipath import learn_multipath
from ftm_localization.learning.search.landmarks import Landmarks
from ftm_localization.learning.search.refinement import Refinement
from ftm_localization.model.ap_map import SURE, ApMap
from ftm_localization.model.arrays import Floats
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.calibration import Device
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.multipath import MultipathLayer

# The fitted track takes up part of the noise, so residuals are narrower than errors.
OVERFIT = 1.15


def with_site_model(
    ap_map: ApMap,
    evidence: Evidence,
    landmarks: Landmarks,
    leader: Refinement,
    uncertainty: Uncertainty,
) -> ApMap:
    error_model, noise_scale = _error_model(ap_map.error_model, leader)
    bad = leader.hypothesis.faults.lasting(Kind.BAD_DEVICE)
    devices = {name: Device(name) for name in sorted(bad)}
    devices |= ap_map.by_device | _devices(evidence, leader, uncertainty, noise_scale)
    return dataclasses.replace(
        ap_map,
        devices=tuple(dataclasses.replace(d, trusted=d.id not in bad) for d in devices.values()),
        error_model=error_model,
        multipath=_multipath(ap_map, landmarks, leader, uncertainty, error_model),
    )


def _error_model(previous: ErrorModel, leader: Refinement) -> tuple[ErrorModel, Floats]:
    """The errors in true metres and by distance, as a tracker meets them."""
    prediction, graph, office = leader.best.prediction, leader.best.objective.graph, ErrorModel()
    error_m = OVERFIT * prediction.error_m / prediction.slope.clip(curve.MIN_SLOPE)
    weight, ranges = leader.best.objective.weight * leader.noise.temperature, graph.ranges
    fit = ErrorFit(office, prediction.distance_m, error_m, weight, ranges.std_m, ranges.device)
    same_form = (previous.distance_m, previous.delay_m) == (office.distance_m, office.delay_m)
    start, steps = (previous, 1) if same_form and previous != office else (office, 8)
    return fit.improved(start, leader.noise.device_scale, steps, MIN_SIGMA_M * graph.scale)


def _devices(
    evidence: Evidence, leader: Refinement, uncertainty: Uncertainty, noise_scale: Floats
) -> dict[str, Device]:
    best, keyframes, devices = leader.best, evidence.keyframes, {}
    graph = best.objective.graph
    for index in np.flatnonzero(graph.present):
        name, own = evidence.devices[index], graph.ranges.device == index
        longest_m = float(np.quantile(best.prediction.distance_m[own], 0.99))
        moved = graph.odometer_m[graph.nodes.device == index].any()
        motion_scale = np.where(moved, leader.noise.motion_scale[index], 1.0)
        devices[name] = Device(
            name,
            curve.to_calibration(best.state.devices[index], longest_m),
            float(uncertainty.device_offset_sigma_m[index]),
            float(noise_scale[index]),
            float(keyframes["height_m"][keyframes["device"] == index][-1]),
            translation_noise_scale=float(motion_scale[TRANSLATION]),
            rotation_noise_scale=float(motion_scale[ROTATION]),
        )
    return devices


def _multipath(
    ap_map: ApMap,
    landmarks: Landmarks,
    leader: Refinement,
    uncertainty: Uncertainty,
    error_model: ErrorModel,
) -> MultipathLayer:
    """Of the sure APs, where they stand now."""
    ranges, prediction = leader.best.objective.graph.ranges, leader.best.prediction
    sure = [
        ap for ap, bssid in enumerate(landmarks.bssids) if ap_map.by_bssid[bssid].status in SURE
    ]
    rows = np.isin(ranges.ap, sure)
    bssids = np.array([bssid_number(bssid) for bssid in landmarks.bssids], np.uint64)
    return learn_multipath(
        bssids[ranges.ap[rows]],
        (prediction.antenna + landmarks.origin)[rows, None].view(float),
        (prediction.error_m / prediction.slope.clip(curve.MIN_SLOPE))[rows],
        ranges.stamp_s[rows],
        prediction.distance_m[rows],
        error_model,
        # The widening is for errors that a place keeps, which the layer now takes out.
        uncertainty.track_sigma_m[ranges.node[rows]] / leader.noise.widening,
    )
