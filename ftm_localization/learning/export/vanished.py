"""APs that devices pass by and no longer hear."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.model.ap_map import SURE, AccessPoint
from ftm_localization.model.arrays import Ints, Points

# Even a device that asks few APs at a time asks the nearest ones, and hears them this far.
NEAREST_APS, IN_REACH_M = 2, 10.0
# An AP's reboot, or a gap in a device's list of APs, is over by then.
MIN_SILENCE_S = 60.0
# So many answers would have come, at the rate at which they used to.
MIN_MISSED = 20.0


def vanished(
    aps: Sequence[AccessPoint], evidence: Evidence, tracked_id: Ints, track: Points
) -> set[str]:
    """Of the APs with a place, those that have been heard before and now should be, and are not.

    `track` has a position for each keyframe of `tracked_id`.
    """
    keyframes, ranges = evidence.keyframes, evidence.ranges
    heard_s = np.full(len(evidence.bssids) + 1, -np.inf)
    order = np.argsort(keyframes["stamp_s"][ranges["keyframe"]], kind="stable")
    heard_s[ranges["ap"][order]] = keyframes["stamp_s"][ranges["keyframe"][order]]
    index = {bssid: at for at, bssid in enumerate(evidence.bssids)}
    placed = [ap for ap in aps if ap.position]
    own = np.array([index.get(ap.bssid, -1) for ap in placed], int)
    last_s = np.fmax(heard_s[own], np.array([ap.last_heard_s for ap in placed], float))
    silent = np.isfinite(last_s) & (keyframes["stamp_s"].max() - last_s > MIN_SILENCE_S)
    if not silent.any():
        return set()

    from scipy.spatial import cKDTree  # 13 MB, which a site with no silent AP is spared

    nearest = cKDTree([ap.position for ap in placed]).query(
        track[:, None].view(float), list(range(1, NEAREST_APS + 1)), distance_upper_bound=IN_REACH_M
    )[1]
    node, rank = np.nonzero(np.append(silent, False)[nearest])
    ap = nearest[node, rank]
    keyframe = np.flatnonzero(np.isin(keyframes["id"], tracked_id))[node]
    pairs = ranges["keyframe"].astype(int) * len(heard_s) + ranges["ap"]
    answered = np.isin(keyframe * len(heard_s) + own[ap], pairs)
    since = keyframes["stamp_s"][keyframe] > last_s[ap]
    answers, asked, missed = (np.bincount(ap, x, len(placed)) for x in (answered, ~since, since))
    # An AP whose place is unsure may never have been there, unless it answered from there.
    sure = np.array([ap.status in SURE for ap in placed])
    gone = missed * (answers + sure) / (asked + 2) > MIN_MISSED
    # The passes that missed an AP may be evicted, and it stays vanished until it is heard.
    gone |= silent & [ap.vanished for ap in placed]
    return {placed[at].bssid for at in np.flatnonzero(gone)}
