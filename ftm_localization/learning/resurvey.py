"""Bringing a map in line with other anchors, so that it never holds two frames."""

from __future__ import annotations

import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ftm_localization.learning.memory import Memory
from ftm_localization.model.advice import sigma_m
from ftm_localization.model.ap_map import SURE, AccessPoint, ApMap, ApStatus
from ftm_localization.model.arrays import Points

Aps = Mapping[str, AccessPoint]

# A survey agrees with the map within this distance, and this many of the AP's deviations.
AGREEMENT_M, AGREEMENT_SIGMAS = 0.5, 3.0
# Fewer anchors that agree could lie on the axis of a mirrored survey.
FRAMING_ANCHORS = 3


@dataclass(frozen=True)
class FrameChange:
    """Takes points, as x + iy, from the map's frame to that of the anchors."""

    turn: complex
    shift: complex

    def __call__(self, points: Points) -> Points:
        return self.turn * points + self.shift

    def of_ap(self, ap: AccessPoint) -> AccessPoint:
        covariance = None
        if ap.covariance:
            xx, xy, yy = ap.covariance
            mean, skew = (xx + yy) / 2, complex((xx - yy) / 2, xy) * self.turn**2
            covariance = (mean + skew.real, skew.imag, mean - skew.real)
        return replace(
            ap,
            position=self._of_place(ap.position),
            alternative=self._of_place(ap.alternative),
            previous=self._of_place(ap.previous),
            covariance=covariance,
        )

    def _of_place(self, place: tuple[float, float] | None) -> tuple[float, float] | None:
        if place is None:
            return None
        moved = self.turn * complex(*place) + self.shift
        return moved.real, moved.imag


def keeps_frame(ap_map: ApMap, anchors: Aps) -> bool:
    """Whether the anchors are in the map's frame. A few wrong ones are the learner's to find."""
    mapped, surveyed, tolerance_m = _pairs(ap_map, anchors)
    agreeing = int(np.sum(np.abs(mapped - surveyed) <= tolerance_m))
    return 0 < agreeing == len(mapped) or FRAMING_ANCHORS <= agreeing > len(mapped) / 2


def frame_change(ap_map: ApMap, anchors: Aps) -> FrameChange | None:
    """The turn and shift that lay the map on the anchors, if there is one."""
    mapped, surveyed, tolerance_m = _pairs(ap_map, anchors)
    if len(mapped) < min(len(anchors), 2):
        return None
    turn = cmath.rect(1, cmath.phase(np.vdot(mapped - mapped.mean(), surveyed - surveyed.mean())))
    change = FrameChange(turn, complex(surveyed.mean() - turn * mapped.mean()))
    return change if (np.abs(change(mapped) - surveyed) <= tolerance_m).all() else None


def _pairs(ap_map: ApMap, anchors: Aps) -> tuple[Points, Points, Points]:
    """Where the map and the survey have each anchor, and how far apart that may be."""
    pairs = []
    for bssid, given in anchors.items():
        ap = ap_map.by_bssid.get(bssid)
        if ap and given.survey and (ap.survey == given.survey or ap.status in SURE):
            # Even a suspect survey is of the map's frame, if the map was made with it.
            mapped = ap.survey if ap.survey == given.survey else ap.position
            tolerance_m = AGREEMENT_M + AGREEMENT_SIGMAS * sigma_m(ap)
            pairs.append((complex(*mapped or (math.nan,)), complex(*given.survey), tolerance_m))
    mapped_at, surveyed_at, tolerances_m = np.array(pairs, complex).reshape(-1, 3).T
    return mapped_at, surveyed_at, tolerances_m.real


def in_new_frame(ap_map: ApMap, memory: Memory, change: FrameChange | None) -> tuple[ApMap, Memory]:
    """With no anchors, and all else turned and shifted, or else left for the evidence to place."""
    carried = change.of_ap if change else _unplaced
    ap_map, memory = with_anchors(ap_map, memory, {})
    keyframes = memory.evidence.keyframes.copy()
    reference = keyframes["reference"] @ (1, 1j)
    reference = change(reference) if change else reference * np.nan
    keyframes["reference"] = np.c_[reference.real, reference.imag]
    return (
        replace(ap_map, access_points=tuple(map(carried, ap_map.access_points)), warnings=()),
        Memory(
            replace(memory.evidence, keyframes=keyframes),
            {bssid: carried(ap) for bssid, ap in memory.known.items()},
            runs=memory.runs,
        ),
    )


def with_anchors(ap_map: ApMap, memory: Memory, anchors: Aps) -> tuple[ApMap, Memory]:
    """With these anchors and no others. If that changes anything, the map is a new revision."""
    known, faults = dict(memory.known), memory.faults
    aps = _without_surveys(ap_map.by_bssid, anchors)
    changed = [bssid for bssid, ap in known.items() if ap.survey and bssid not in anchors]
    for bssid in changed:
        del known[bssid]
        if bssid in aps and bssid not in memory.evidence.bssids:
            known[bssid] = aps[bssid]
        faults = faults.without(bssid)
    for bssid, given in anchors.items():
        if bssid not in known or known[bssid].survey != given.survey:
            aps[bssid] = replace(given, last_heard_s=aps.get(bssid, given).last_heard_s)
            faults = faults.surveyed(bssid)
            changed.append(bssid)
        known[bssid] = given
    revision = ap_map.revision + bool(changed)
    return (
        replace(ap_map, access_points=tuple(aps.values()), revision=revision),
        replace(memory, known=known, faults=faults),
    )


def with_names(ap_map: ApMap, memory: Memory, listed: Aps) -> tuple[ApMap, Memory]:
    """With the names and floors that the anchors file now gives."""
    aps, known = dict(ap_map.by_bssid), dict(memory.known)
    for bssid in listed.keys() & aps.keys():
        name, floor = listed[bssid].name or aps[bssid].name, listed[bssid].floor
        aps[bssid] = replace(
            aps[bssid], name=name, floor=aps[bssid].floor if floor is None else floor
        )
        given = known.get(bssid, AccessPoint(bssid))
        known[bssid] = replace(given, name=name, floor=given.floor if floor is None else floor)
    return replace(ap_map, access_points=tuple(aps.values())), replace(memory, known=known)


def _without_surveys(aps: Aps, kept: Aps) -> dict[str, AccessPoint]:
    """An AP that is no longer an anchor is like any other, if ranges have borne its place out."""
    others = {}
    for bssid, ap in aps.items():
        if not ap.survey or bssid in kept:
            others[bssid] = ap
        elif ap.last_heard_s is not None:
            in_conflict = ap.status is ApStatus.SUSPECT and ap.position == ap.survey
            status = ApStatus.LOCATED if ap.status in SURE else ap.status
            freed = replace(ap, status=status, survey=None, survey_z=None)
            others[bssid] = _unplaced(ap) if in_conflict else freed
    return others


def _unplaced(ap: AccessPoint) -> AccessPoint:
    """With only what holds in any frame."""
    return AccessPoint(
        ap.bssid, name=ap.name, last_heard_s=ap.last_heard_s, mobile=ap.mobile, floor=ap.floor
    )
