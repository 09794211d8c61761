"""The APs of a problem: what is given about each, and which ranges are its own."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.history import History, within
from ftm_localization.learning.joint.negatives import without_glitches
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.model.ap_map import AccessPoint, ApStatus
from ftm_localization.model.arrays import Ints, Mask, Points
from ftm_localization.model.calibration import DEFAULT_HEIGHT_M

SURVEY_SIGMA_M = 0.1
# The APs of an earlier map are held to this share of their deviations. Held more loosely, they
# would all give way together, to a map of another scale and a device with another slope.
HELD_SHARE = 0.3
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
    released: Mask  # the identities whose surveys are set aside
    survey_of: Ints  # for each identity, whose survey holds it: its own, a swapped one, or -1

    @classmethod
    def of(cls, evidence: Evidence, known: Mapping[str, AccessPoint], history: History) -> Roster:
        evidence = _trusted(without_glitches(evidence), history)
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
        released = np.array(
            [ap.bssid in history.suspect and bool(ap.survey) for ap in entries], bool
        )
        survey_of = np.where(released, -1, np.arange(len(entries)))
        suspects = {bssids[index]: index for index in np.flatnonzero(released)}
        for bssid, index in suspects.items():
            survey_of[index] = suspects.get(history.swapped.get(bssid, ""), -1)
        return cls(tuple(identities), relabelled, entries, released, survey_of)

    @property
    def credulous(self) -> Roster:
        """With every survey taken as it stands."""
        count = len(self.identities)
        return dataclasses.replace(self, released=np.zeros(count, bool), survey_of=np.arange(count))

    @property
    def current(self) -> Ints:
        """The latest identity of each BSSID."""
        return np.array(
            list({bssid: i for i, (bssid, _) in enumerate(self.identities)}.values()), int
        )

    @property
    def source(self) -> Ints:
        """For each identity, the index of its BSSID in the evidence as it came."""
        first = {identity: index for index, identity in enumerate(self.identities)}
        return np.array([first[bssid, 0] for bssid, _ in self.identities], int)

    def names(self, aps: Mask) -> frozenset[str]:
        return frozenset(self.evidence.bssids[ap] for ap in np.flatnonzero(aps))

    def priors(self, origin: complex) -> Priors:
        surveyed_z_m = np.array([ap.survey_z if ap.survey else ap.z for ap in self.known], float)
        heights_m = surveyed_z_m[np.isfinite(surveyed_z_m)]
        if len(heights_m):
            usual_m, sigma_m = np.median(heights_m), max(LIKE_ANCHORS_SIGMA_M, heights_m.std())
        else:
            device_m = np.nan_to_num(self.evidence.keyframes["height_m"], nan=DEFAULT_HEIGHT_M)
            usual_m = max(float(device_m.max()), DEFAULT_HEIGHT_M) + ABOVE_DEVICES_M
            sigma_m = UNKNOWN_HEIGHT_SIGMA_M
        surveyed_z_m = np.append(surveyed_z_m, np.nan)[self.survey_of]
        places = as_points([_trusted_place(ap) for ap in self.known]) - origin
        return Priors(
            place=np.append(places, np.nan)[self.survey_of],
            place_sigma_m=np.array([_sigma_m(ap) for ap in self.known]),
            z_m=np.where(np.isnan(surveyed_z_m), usual_m, surveyed_z_m),
            z_sigma_m=np.where(np.isnan(surveyed_z_m), sigma_m, SURVEY_SIGMA_M),
        )


def as_points(positions: list[tuple[float, float] | None]) -> Points:
    return np.array([complex(*at) if at else math.nan for at in positions], complex)


def as_position(place: complex) -> tuple[float, float] | None:
    return (float(place.real), float(place.imag)) if math.isfinite(place.real) else None


def _trusted(evidence: Evidence, history: History) -> Evidence:
    """Without wrong reference poses, distrusted devices, and APs while they were carried."""
    if not (history.carried or history.distrusted or history.misreferenced):
        return evidence
    keyframes, sightings = evidence.keyframes.copy(), evidence.sightings
    distrusted, carried = np.zeros(len(keyframes), bool), np.zeros(len(sightings), bool)
    for index, device in enumerate(evidence.devices):
        own = np.flatnonzero(keyframes["device"] == index)
        ids = keyframes["id"][own]
        distrusted[own] = within(history.distrusted.get(device, ()), ids)
        keyframes["reference"][own[within(history.misreferenced.get(device, ()), ids)]] = np.nan
    for index, bssid in enumerate(evidence.bssids):
        if bssid in history.carried:
            own = np.flatnonzero(sightings["ap"] == index)
            ids = keyframes["id"][sightings["keyframe"][own]]
            carried[own] = within(history.carried[bssid], ids)
    return dataclasses.replace(evidence, keyframes=keyframes).select(~distrusted, ~carried)


def _trusted_place(ap: AccessPoint) -> tuple[float, float] | None:
    """A survey, or else a position from an earlier map whose evidence is gone."""
    return ap.position if ap.status in (ApStatus.LOCATED, ApStatus.SUSPECT) else ap.survey


def _sigma_m(ap: AccessPoint) -> float:
    if ap.status == ApStatus.ANCHOR or not ap.covariance:
        return SURVEY_SIGMA_M
    return max(SURVEY_SIGMA_M, HELD_SHARE * math.sqrt((ap.covariance[0] + ap.covariance[2]) / 2))
