"""The APs of a problem: what is given about each, and which ranges are its own."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.history import History
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.model.ap_map import AccessPoint, ApStatus
from ftm_localization.model.arrays import Ints, Points
from ftm_localization.model.calibration import DEFAULT_HEIGHT_M

SURVEY_SIGMA_M = 0.1
# APs of a site mostly hang at one height. With none surveyed, it is a little above the devices.
LIKE_ANCHORS_SIGMA_M = 0.5
ABOVE_DEVICES_M, UNKNOWN_HEIGHT_SIGMA_M = 1.0, 1.0

Identity = tuple[str, int]  # a BSSID, and how often it had been moved by then


@dataclass(frozen=True, eq=False)
class Roster:
    """An AP that was moved is on it once for each place where it stood."""

    identities: tuple[Identity, ...]
    evidence: Evidence  # its sightings index the identities
    known: tuple[AccessPoint, ...]  # for each identity, what was surveyed, guessed or loaded

    @classmethod
    def of(cls, evidence: Evidence, known: Mapping[str, AccessPoint], history: History) -> Roster:
        identities = [(bssid, 0) for bssid in evidence.bssids]
        sightings = evidence.sightings.copy()
        keyframe_id = evidence.keyframes["id"][sightings["keyframe"]]
        for ap, bssid in enumerate(evidence.bssids):
            for count, move in enumerate(history.moves.get(bssid, ()), start=1):
                later = (evidence.sightings["ap"] == ap) & (keyframe_id >= move.keyframe_id)
                sightings["ap"][later] = len(identities)
                identities.append((bssid, count))
        bssids = tuple(bssid for bssid, _ in identities)
        entries = tuple(
            known[bssid]
            if bssid in known and count == history.surveyed_at(bssid)
            else AccessPoint(bssid)
            for bssid, count in identities
        )
        relabelled = dataclasses.replace(evidence, bssids=bssids, sightings=sightings)
        return cls(tuple(identities), relabelled, entries)

    @property
    def current(self) -> Ints:
        """The latest identity of each BSSID."""
        return np.array(
            list({bssid: i for i, (bssid, _) in enumerate(self.identities)}.values()), int
        )

    def priors(self, origin: complex) -> Priors:
        surveyed_z_m = np.array([ap.survey_z if ap.survey else ap.z for ap in self.known], float)
        heights_m = surveyed_z_m[np.isfinite(surveyed_z_m)]
        if len(heights_m):
            usual_m, sigma_m = np.median(heights_m), max(LIKE_ANCHORS_SIGMA_M, heights_m.std())
        else:
            device_m = np.nan_to_num(self.evidence.keyframes["height_m"], nan=DEFAULT_HEIGHT_M)
            usual_m = max(float(device_m.max()), DEFAULT_HEIGHT_M) + ABOVE_DEVICES_M
            sigma_m = UNKNOWN_HEIGHT_SIGMA_M
        return Priors(
            place=as_points([_trusted_place(ap) for ap in self.known]) - origin,
            place_sigma_m=np.array([_sigma_m(ap) for ap in self.known]),
            z_m=np.where(np.isnan(surveyed_z_m), usual_m, surveyed_z_m),
            z_sigma_m=np.where(np.isnan(surveyed_z_m), sigma_m, SURVEY_SIGMA_M),
        )


def as_points(positions: list[tuple[float, float] | None]) -> Points:
    return np.array([complex(*at) if at else math.nan for at in positions], complex)


def _trusted_place(ap: AccessPoint) -> tuple[float, float] | None:
    """A survey, or else a position from an earlier map whose evidence is gone."""
    return ap.survey or (ap.position if ap.status == ApStatus.LOCATED else None)


def _sigma_m(ap: AccessPoint) -> float:
    if ap.survey or not ap.covariance:
        return SURVEY_SIGMA_M
    return max(SURVEY_SIGMA_M, math.sqrt((ap.covariance[0] + ap.covariance[2]) / 2))
