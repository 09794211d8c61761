"""The map as the filter reads it: usable APs, and the error model as plain numbers."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.arrays import Floats
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.error_model import ErrorModel, Mixture
from ftm_localization.tracking.belief import variance_along
from ftm_localization.tracking.roughness import GRADES, UNGRADED, likelihoods

# A tape measure on a floor plan.
SURVEY_VARIANCE_M2 = 0.1**2
# For an AP that is in doubt and does not say by how much.
DOUBT_VARIANCE_M2 = 3.0**2
# An ambiguous AP is at its best guess more often than not.
OTHER_PLACE_CHANCE = 0.25
# BSSIDs this close together are radios of one AP: their ranges meet the same walls.
SAME_SPOT_M = 1.0
# A long range that is wrongly taken as direct drags the pose for as long as its delay lasts, while
# one that is wrongly doubted costs little. So the odds of a delay are raised with the square of the
# distance, for delays well over TILT_M in full.
CAUTION_M, CAUTION_LIMIT_M, TILT_M = 4.5, 30.0, 2.5
# A learned model was fitted to its own track, and so understates the noise. The filter starts from
# no less than this, and lowers it where the ranges bear that out.
MIN_DIRECT_M2 = 0.65**2
# Error models are level well before this distance.
FAR_M = 100
# A precise radio tells near reflections from the direct path, so its short delays shrink with its
# noise. Those well over this are detours round walls, and stay.
DETOUR_M = 6.0
# Tables are kept for this many scales of the noise in each doubling.
SCALES_PER_OCTAVE = 4
_USABLE = (ApStatus.ANCHOR, ApStatus.SUSPECT, ApStatus.LOCATED, ApStatus.AMBIGUOUS)


class Landmark(NamedTuple):
    """An AP that may be ranged to. Points on the floor are complex numbers, x + iy."""

    bssid: int
    view: int  # the same for all BSSIDs at one spot
    position: complex
    z: float | None
    covariance: tuple[float, float, float]
    offset_m: float
    alternative: complex | None
    sure: bool  # not ambiguous

    @property
    def overall_variance_m2(self) -> float:
        """Along an average axis, with the chance that it is at its other place."""
        xx, _, yy = self.covariance
        apart_m = 0.0 if self.alternative is None else abs(self.alternative - self.position)
        return (xx + yy) / 2 + OTHER_PLACE_CHANCE * apart_m**2 / 2

    def variances_m2(self, antenna: complex) -> tuple[float, float]:
        """Of the distance from here: by the AP's covariance, and by its having another place."""
        away = antenna - self.position
        flat_m = abs(away)
        along_m2 = variance_along(away / flat_m if flat_m else 1, *self.covariance)
        if self.alternative is None:
            return along_m2, 0.0
        return along_m2, OTHER_PLACE_CHANCE * (abs(antenna - self.alternative) - flat_m) ** 2


class Component(NamedTuple):
    """One Gaussian of a range's error."""

    share: float
    mean_m: float
    variance_m2: float


class Site:
    """One floor. Everything is worked out when first needed, so that taking a new map is cheap."""

    def __init__(self, ap_map: ApMap, floor: int | None = None) -> None:
        self.map, self.floor = ap_map, floor
        self._usable = [ap for ap in ap_map.access_points if self._is_usable(ap)]
        self._positions = np.array([complex(*ap.position) for ap in self._usable if ap.position])
        self._landmarks: dict[int, Landmark | None] = {}
        self._mixture = _cautious(ap_map.error_model)
        self._components: dict[tuple[int, int], tuple[float, list[Component]]] = {}

    @property
    def has_landmarks(self) -> bool:
        return bool(self._usable)

    def landmark(self, bssid: int) -> Landmark | None:
        if bssid not in self._landmarks:
            self._landmarks[bssid] = self._find(bssid)
        return self._landmarks[bssid]

    def components(
        self, distance_m: float, grade: int, scale: float = 1.0
    ) -> tuple[float, list[Component]]:
        """The direct path's variance, and the delays that come on top of it."""
        column = (int(distance_m + 0.5) if distance_m < FAR_M else FAR_M) * GRADES + grade
        key = column, round(SCALES_PER_OCTAVE * math.log2(scale))
        if key not in self._components:
            table = self._mixture
            share, variance_m2 = table.share[:, column], table.variance_m2[:, column]
            direct_m2, delay_m = float(variance_m2[0]), table.mean_m[:, 0]
            stretch = 2 ** (key[1] / SCALES_PER_OCTAVE / (1 + delay_m / DETOUR_M))
            parts = share, stretch * delay_m, stretch**2 * (variance_m2 - direct_m2)
            self._components[key] = direct_m2, list(map(Component, *(p.tolist() for p in parts)))
        return self._components[key]

    def mixture(self, distance_m: Floats, blur_m2: Floats) -> Mixture:
        """The error model at many distances, widened by a variance for each."""
        column = np.minimum(distance_m + 0.5, FAR_M).astype(int) * GRADES + UNGRADED
        table = self._mixture
        variance_m2 = table.variance_m2.take(column, axis=1) + blur_m2
        return Mixture(table.share.take(column, axis=1), table.mean_m, variance_m2)

    def _is_usable(self, ap: AccessPoint) -> bool:
        is_here = ap.floor == self.floor or len(self.map.floors) <= 1
        return is_here and ap.status in _USABLE and ap.position is not None and not ap.mobile

    def _find(self, bssid: int) -> Landmark | None:
        ap = self.map.by_bssid.get(bssid_text(bssid))
        if ap is None or ap.position is None or not self._is_usable(ap):
            return None
        position = complex(*ap.position)
        first_here = self._usable[int(np.argmax(np.abs(self._positions - position) < SAME_SPOT_M))]
        ambiguous = ap.status is ApStatus.AMBIGUOUS
        alternative = complex(*ap.alternative) if ambiguous and ap.alternative else None
        xx, xy, yy = ap.covariance or (SURVEY_VARIANCE_M2, 0.0, SURVEY_VARIANCE_M2)
        if ambiguous and alternative is None:
            xx, yy = xx + DOUBT_VARIANCE_M2, yy + DOUBT_VARIANCE_M2
        # A covariance that was rounded on its way here may not be quite positive.
        xx, yy = abs(xx), abs(yy)
        xy = math.copysign(min(abs(xy), 0.999 * math.sqrt(xx * yy)), xy)
        view = bssid_number(first_here.bssid)
        return Landmark(
            bssid, view, position, ap.z, (xx, xy, yy), ap.offset_m, alternative, not ambiguous
        )


def _cautious(model: ErrorModel) -> Mixture:
    """The error at each whole metre of distance and each grade, as a filter should expect it."""
    metres, grade = np.divmod(np.arange((FAR_M + 1) * GRADES), GRADES)
    mixture = model.mixture(metres.astype(float), np.full(len(metres), math.nan))
    odds = 1 + (np.minimum(metres, CAUTION_LIMIT_M) / CAUTION_M) ** 2
    share = mixture.share * odds ** (mixture.mean_m / (mixture.mean_m + TILT_M))
    share *= likelihoods(mixture.mean_m[:, 0])[:, grade]
    missing_m2 = np.maximum(MIN_DIRECT_M2 - mixture.variance_m2[0], 0.0)
    return Mixture(share / share.sum(axis=0), mixture.mean_m, mixture.variance_m2 + missing_m2)
