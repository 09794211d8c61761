"""How far a trained map can be trusted. The paper gives positions only, so this is cautious."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from ftm_localization.learning.paper.objective import Objective, Parameters
from ftm_localization.model.ap_map import AccessPoint, ApStatus
from ftm_localization.model.arrays import Floats, Ints

# Errors belong to places, so ranges from within one such square count as one view.
PLACE_M = 3.0
MIN_PLACES = 5
MIN_SIGMA_M = 0.3
# The track was fitted to the same map, so it shares the map's errors and hides part of them.
SHARED_ERROR_SHARE = 0.5
# Ranges that miss by more than this are far from the Gaussian that the costs assume.
MAX_MISFIT_M = 1.5
# Such a map may be folded, and then an AP is off by a good share of the ranges to it.
FOLD_SHARE = 0.4
MAX_LOCATED_SIGMA_M = 1.5
RIVAL_MISFIT_RATIO = 2.0  # a mirror image that misses by less than this many times fits as well
UPHILL_RATIO = 1.2
SAME_PLACE_M = 2.0


@dataclass(frozen=True, eq=False)
class Views:
    """Every range under one map, with where that map puts the device."""

    ap: Ints  # (N,)
    position: Floats  # (N, 2)
    level_m: Floats  # (N,) the calibrated range along the floor
    residual_m: Floats  # (N,)

    @classmethod
    def of(cls, objective: Objective, parameters: Parameters) -> Views:
        steps, settings = objective.steps, objective.settings
        chosen = steps.all_windows(settings.paper_window_steps)
        position = objective.positions(
            objective.windows(parameters, chosen, settings.paper_nearest_aps)
        )
        every = objective.windows(parameters, chosen, steps.ap.shape[1])
        level_m = (every.range_m**2 - every.rise_m2).clamp(min=0).sqrt()
        window, step, slot = (index.numpy() for index in torch.where(every.weight > 0))
        return cls(
            steps.ap[chosen[window, step], slot],
            position.numpy()[window, step],
            level_m.numpy()[window, step, slot],
            every.residual_m(position).numpy()[window, step, slot],
        )

    @property
    def misfit_m(self) -> float:
        return max(MIN_SIGMA_M, _rms(self.residual_m))


def assessed(ap: AccessPoint, index: int, places: Floats, views: Views, sure: bool) -> AccessPoint:
    """Give an AP its place, covariance and status.

    `places` (M, 2) has its best place, then those in rival maps of about the same cost. Unless the
    site as a whole is `sure`, no AP is called located.
    """
    own, place = views.ap == index, places[0]
    position, level_m = views.position[own], views.level_m[own]
    stood = position[np.unique(position // PLACE_M, axis=0, return_index=True)[1]]
    if len(stood) < MIN_PLACES:
        return replace(
            ap, status=ApStatus.PENDING, position=None, covariance=None, alternative=None
        )

    sight = (place - stood) / np.linalg.norm(place - stood, axis=1, keepdims=True).clip(MIN_SIGMA_M)
    misfit_m = max(views.misfit_m, _rms(views.residual_m[own]))
    geometry = np.linalg.inv(sight.T @ sight + 1e-3 * np.eye(2))
    covariance = misfit_m**2 * (geometry + SHARED_ERROR_SHARE * np.eye(2))
    if views.misfit_m > MAX_MISFIT_M:
        covariance += (FOLD_SHARE * np.median(level_m)) ** 2 * np.eye(2)

    across = np.linalg.eigh(np.cov(stood.T))[1][:, 0]
    to_line = ((stood.mean(axis=0) - place) @ across) * across
    here_m, between_m, mirrored_m = (
        _rms(level_m - np.linalg.norm(position - place - share * to_line, axis=1))
        for share in (0, 1, 2)
    )
    # The mirror image is a rival where it fits nearly as well, and is not merely further uphill.
    fits = mirrored_m < min(RIVAL_MISFIT_RATIO * misfit_m, UPHILL_RATIO * max(here_m, between_m))
    rivals = [*places[1:], *([place + 2 * to_line] if fits else [])]
    rival = max(rivals, key=lambda other: math.dist(other, place), default=place)
    covariance += np.outer(rival - place, rival - place) / 2
    elsewhere = math.dist(rival, place) > SAME_PLACE_M
    located = sure and not elsewhere and np.trace(covariance) < MAX_LOCATED_SIGMA_M**2
    (xx, xy), (_, yy) = covariance.tolist()
    return replace(
        ap,
        status=ApStatus.LOCATED if located else ApStatus.AMBIGUOUS,
        position=(float(place[0]), float(place[1])),
        covariance=(xx, xy, yy),
        alternative=(float(rival[0]), float(rival[1])) if elsewhere else None,
    )


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
