"""The paper's method as a learner: evidence and the last map in, a new map out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ftm_localization.errors import FtmError
from ftm_localization.learning.paper.requirement import NO_TORCH

try:
    import torch
except ImportError as missing:
    raise FtmError(NO_TORCH) from missing

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.paper.certainty import MAX_MISFIT_M, Views, assessed
from ftm_localization.learning.paper.objective import Objective, Parameters
from ftm_localization.learning.paper.settings import PaperSettings
from ftm_localization.learning.paper.steps import Steps
from ftm_localization.learning.paper.training import Observer, train
from ftm_localization.model.ap_map import AccessPoint, ApMap
from ftm_localization.model.arrays import Floats
from ftm_localization.model.calibration import Calibration, Device

MIN_ANCHORS = 3
MIN_ANCHOR_WIDTH_M = 1.0  # anchors that stray less from a line leave the whole map a mirror image
# Of the anchors' spread: enough to part APs that start together, and to try other sides.
CENTRE_SCATTER, RESTART_SCATTER = 0.01, 0.7
RIVAL_COST_RATIO = 1.25


def learn_paper(
    evidence: Evidence,
    current: ApMap,
    settings: PaperSettings,
    final: bool = True,
    observer: Observer | None = None,
) -> ApMap:
    """Train a map. `current` holds the anchors and the last result.

    An online update takes a few steps from the last result. A `final` solve takes them all, from
    the paper's start at the anchors' centre, from the last result, and from random places.
    """
    aps = [current.by_bssid.get(bssid, AccessPoint(bssid)) for bssid in evidence.bssids]
    steps = Steps.of(evidence)
    heard = np.bincount(steps.ap[steps.weight > 0], minlength=len(aps)) > 0
    surveys = np.array([ap.survey for ap, is_heard in zip(aps, heard) if ap.survey and is_heard])
    if len(surveys) < MIN_ANCHORS:
        warning = f"The paper's method needs {MIN_ANCHORS} anchors, and has heard {len(surveys)}."
        return _with_aps(current, aps, [f"{warning} Survey more APs, or go near those surveyed."])

    unknown = np.array([ap.survey is None for ap in aps])
    heights_m = [ap.z for ap in aps if ap.z is not None]
    usual_z_m = np.median(heights_m) if heights_m else np.nan
    z_m = np.array([usual_z_m if ap.z is None else ap.z for ap in aps])
    centre = surveys.mean(axis=0)
    last_curves = [
        current.by_device.get(name, Device(name)).calibration for name in evidence.devices
    ]
    start = _starts(aps, last_curves, surveys, settings, final)
    objective = Objective(steps, z_m, settings)
    iterations = settings.paper_iterations if final else settings.paper_warm_iterations
    trained, costs = train(objective, start, unknown, iterations, observer)

    ranked = [m for m in costs.argsort().tolist() if costs[m] <= RIVAL_COST_RATIO * costs.min()]
    views = Views.of(
        objective, Parameters(trained.ap[ranked[:1]], trained.coefficients[ranked[:1]])
    )
    views = replace(views, position=views.position + centre)
    warnings = _doubts(surveys, views)
    places = trained.ap[ranked].numpy() + centre
    for index in np.flatnonzero(unknown & heard).tolist():
        ap = replace(aps[index], z=float(z_m[index]) if heights_m else None, offset_m=0.0)
        aps[index] = assessed(ap, index, places[:, index], views, sure=final and not warnings)
    devices = _devices(evidence, steps, trained.coefficients[ranked[0]].numpy(), views.misfit_m)
    learned = _with_aps(current, aps, warnings)
    return replace(learned, devices=tuple((current.by_device | devices).values()))


def _starts(
    aps: list[AccessPoint],
    last_curves: list[Calibration],
    surveys: Floats,
    settings: PaperSettings,
    final: bool,
) -> Parameters:
    """The maps to train, with the anchors' centre as their origin."""
    centre, count = surveys.mean(axis=0), settings.paper_starts
    scatter = np.random.default_rng(0).normal(size=(count, len(aps), 2)) * surveys.std(axis=0)
    scatter *= np.array([CENTRE_SCATTER] + [RESTART_SCATTER] * (count - 1))[:, None, None]
    fresh = [[ap.survey or spot for ap, spot in zip(aps, spots)] for spots in centre + scatter]
    degree = 1 if settings.paper_calibration == "offset" else settings.paper_degree
    identity = (0.0, 1.0) + (0.0,) * (degree - 1)
    starts = [(places, [identity] * len(last_curves)) for places in fresh] if final else []
    if not final or any(ap.position and not ap.survey for ap in aps):
        places = [ap.survey or ap.position or spot for ap, spot in zip(aps, fresh[0])]
        curves = (curve.coefficients for curve in last_curves)
        starts.append((places, [c if len(c) == len(identity) else identity for c in curves]))
    all_places, all_curves = (np.array(part, float) for part in zip(*starts))
    return Parameters(torch.tensor(all_places - centre), torch.tensor(all_curves))


def _devices(
    evidence: Evidence, steps: Steps, curves: Floats, misfit_m: float
) -> dict[str, Device]:
    devices = {}
    for index in np.unique(steps.device).tolist():
        own, name = steps.device == index, evidence.devices[index]
        low_m, high_m = np.percentile(steps.raw_m[own][steps.weight[own] > 0], (0, 95)).tolist()
        curve = Calibration(tuple(curves[index].tolist()), (low_m, max(high_m, low_m + 1.0)))
        devices[name] = Device(name, curve, misfit_m / 2, height_m=float(steps.height_m[own][-1]))
    return devices


def _doubts(surveys: Floats, views: Views) -> list[str]:
    doubts = []
    if np.linalg.eigvalsh(np.cov(surveys.T))[0] < MIN_ANCHOR_WIDTH_M**2:
        doubts.append(
            "The anchors stand in a line, so the map may be its own mirror image. "
            "Survey an AP off that line."
        )
    if views.misfit_m > MAX_MISFIT_M:
        doubts.append(
            f"Ranges miss this map by {views.misfit_m:.1f} m, too much for the paper's method to "
            "vouch for it. Check the anchors, or use the joint method, which models multipath."
        )
    return doubts


def _with_aps(current: ApMap, aps: list[AccessPoint], warnings: list[str]) -> ApMap:
    merged = current.by_bssid | {ap.bssid: ap for ap in aps}
    return replace(current, access_points=tuple(merged.values()), warnings=tuple(warnings))
