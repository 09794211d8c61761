"""From one fit's APs to the map's: what the history, and the map before, add to each."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ftm_localization.learning.history import History, lasts
from ftm_localization.learning.snapshot import Snapshot
from ftm_localization.model.ap_map import SURE, AccessPoint, ApStatus

# If the sure APs have shifted further, places from the map before are of another frame.
SAME_FRAME_M = 1.5
# A conflict leaves each of its anchors about as unsure as a mistake is large.
CONFLICT_SIGMA_M = 5.0


def in_standing(
    solved: Mapping[str, AccessPoint], snapshot: Snapshot, unsound: set[str]
) -> dict[str, AccessPoint]:
    """`unsound` are the APs whose ranges misfit for a reason that has not been found yet."""
    before, history = snapshot.current.by_bssid, snapshot.history
    shifts_m = [
        math.dist(ap.position, old.position)
        for ap in solved.values()
        if (old := before.get(ap.bssid)) and ap.position and old.position
        if ap.status in SURE and old.status in SURE
    ]
    same_frame = not shifts_m or np.median(shifts_m) < SAME_FRAME_M
    aps = dict(before)
    for bssid, ap in solved.items():
        old = before.get(bssid, ap)
        thin = ap.position is None or (ap.status == ApStatus.ANCHOR and bssid in history.suspect)
        if thin and same_frame and old.status in (ApStatus.LOCATED, ApStatus.SUSPECT):
            ap = old
        elif bssid in unsound and ap.status == ApStatus.LOCATED:
            ap = replace(ap, status=ApStatus.AMBIGUOUS)
        ap = replace(
            ap, name=ap.name or old.name, last_heard_s=old.last_heard_s, vanished=old.vanished
        )
        aps[bssid] = _with_history(replace(ap, mobile=False), old, history)
    return aps


def _with_history(ap: AccessPoint, old: AccessPoint, history: History) -> AccessPoint:
    if lasts(history.carried.get(ap.bssid, ())):
        return AccessPoint(ap.bssid, name=ap.name, survey=ap.survey, mobile=True)
    if moves := history.moves.get(ap.bssid):
        ap = replace(ap, previous=moves[-1].origin)
        found_again = old.status != ApStatus.MOVED and old.previous == ap.previous
        if ap.status not in SURE and not found_again:
            return replace(ap, status=ApStatus.MOVED)
    if ap.bssid in history.conflict and ap.position:
        variance_m2 = CONFLICT_SIGMA_M**2
        return replace(ap, status=ApStatus.SUSPECT, covariance=(variance_m2, 0.0, variance_m2))
    if history.conflict and ap.status == ApStatus.LOCATED:
        return replace(ap, status=ApStatus.AMBIGUOUS)
    return ap
