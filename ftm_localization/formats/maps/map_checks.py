"""What must hold of a map from outside, whether it came in a file or in a message."""

from __future__ import annotations

import math
from itertools import pairwise

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import check_counts
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.calibration import Device
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.screening import is_sane

# For the terms of a calibration, and the knots and delays of an error model.
MAX_TERMS = 64
_MAY_LACK_A_POSITION = (ApStatus.PENDING, ApStatus.MOVED, ApStatus.ELSEWHERE)


def status_named(word: str) -> ApStatus:
    try:
        return ApStatus(word.strip().lower())
    except ValueError:
        known = ", ".join(status.value for status in ApStatus)
        raise InputError(f"status must be one of {known}, not {word[:40]!r}") from None


def checked_map(ap_map: ApMap) -> ApMap:
    check_counts(len(ap_map.access_points), len(ap_map.devices))
    if len(ap_map.by_bssid) < len(ap_map.access_points):
        raise InputError("a BSSID is listed twice")
    if len(ap_map.by_device) < len(ap_map.devices):
        raise InputError("a device is listed twice")
    for ap in ap_map.access_points:
        check_ap(ap)
    for device in ap_map.devices:
        _check_device(device)
    _check_error_model(ap_map.error_model)
    return ap_map


def check_ap(ap: AccessPoint) -> None:
    if ap.position is None and ap.status not in _MAY_LACK_A_POSITION:
        raise InputError(f"{ap.bssid} has the status {ap.status.value} but no x and y")
    places = (ap.position, ap.survey, ap.alternative, ap.previous)
    others = (ap.z or 0.0, ap.survey_z or 0.0, ap.offset_m, ap.last_heard_s or 0.0)
    if not all(is_sane(values or ()) for values in (*places, others)):
        raise InputError(f"{ap.bssid} has a value that is not finite, or far too large")
    if ap.covariance is not None:
        xx, xy, yy = ap.covariance
        # The margin allows for a thin ellipse that was rounded.
        if not (0 <= xx < math.inf and 0 <= yy < math.inf and xy * xy <= 1.01 * xx * yy):
            raise InputError(f"{ap.bssid} has a covariance (xx, xy, yy) that is no ellipse")


def _check_device(device: Device) -> None:
    curve = device.calibration
    low_m, high_m = curve.interval_m
    if not (0 < len(curve.coefficients) <= MAX_TERMS and is_sane(curve.coefficients)):
        raise InputError(f"device {device.id!r} needs a calibration of 1 to {MAX_TERMS} numbers")
    if not (is_sane(curve.interval_m) and low_m <= high_m):
        raise InputError(f"device {device.id!r} needs an interval_m from low to high")
    scales = (device.noise_scale, device.translation_noise_scale, device.rotation_noise_scale)
    sigma_m = device.offset_sigma_m
    if not (is_sane((sigma_m, *scales)) and sigma_m >= 0 and min(scales) > 0):
        raise InputError(f"device {device.id!r} needs each noise_scale and offset_sigma_m positive")


def _check_error_model(model: ErrorModel) -> None:
    knots, delays = len(model.distance_m), len(model.delay_m)
    shaped = (
        0 < knots <= MAX_TERMS
        and 0 < delays <= MAX_TERMS
        and len(model.sigma_m) == len(model.shares) == knots
        and all(len(row) == delays for row in model.shares)
    )
    if not shaped:
        raise InputError("the error model needs a sigma and a row of shares for each distance")
    scalars = (model.deviation_power, model.typical_deviation_m)
    if not (
        all(map(is_sane, (model.distance_m, model.sigma_m, model.delay_m, scalars, *model.shares)))
        and all(near < far for near, far in pairwise(model.distance_m))
        and min(*model.sigma_m, model.typical_deviation_m) > 0
        and all(min(row) >= 0 and sum(row) > 0 for row in model.shares)
    ):
        raise InputError("the error model needs rising distances, and positive sigmas and shares")
