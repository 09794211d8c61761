"""What the map before, and the faults that have been found, add to one solve's APs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ftm_localization.learning.faults import Faults, Kind
from ftm_localization.model.ap_map import SURE, AccessPoint, ApMap, ApStatus

# If the sure APs have shifted further, positions from the map before are of another frame.
SAME_FRAME_M = 1.5


def continued(
    solved: Mapping[str, AccessPoint], before: ApMap, faults: Faults, scale: float
) -> dict[str, AccessPoint]:
    """An AP whose evidence has become too thin to place it keeps the position that it had."""
    shifts_m = [
        math.dist(ap.position, old.position)
        for ap in solved.values()
        if (old := before.by_bssid.get(ap.bssid)) and ap.position and old.position
        if ap.status in SURE and old.status in SURE
    ]
    same_frame = not shifts_m or np.median(shifts_m) < SAME_FRAME_M * scale
    wrong, carried = faults.lasting(Kind.WRONG_SURVEY), faults.lasting(Kind.HOTSPOT)
    origins = {move.subject: move.origin for move in faults.of(Kind.MOVE)}
    aps = dict(before.by_bssid)
    for bssid, ap in solved.items():
        old = aps.get(bssid, ap)
        previous = origins.get(bssid) or ap.previous
        thin = ap.position is None or (ap.status == ApStatus.ANCHOR and bssid in wrong)
        if (
            thin
            and same_frame
            and old.status in (ApStatus.LOCATED, ApStatus.SUSPECT)
            and old.previous == previous
        ):
            ap = old
        ap = replace(
            ap, name=ap.name or old.name, last_heard_s=old.last_heard_s, vanished=old.vanished
        )
        ap = replace(ap, mobile=False, previous=previous)
        found_again = old.previous and old.status != ApStatus.MOVED
        if bssid in carried:
            ap = AccessPoint(bssid, name=ap.name, survey=ap.survey, mobile=True)
        elif previous and ap.status not in SURE and not found_again:
            ap = replace(ap, status=ApStatus.MOVED)
        aps[bssid] = ap
    return aps
