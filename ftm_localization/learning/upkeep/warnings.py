"""What is wrong with the site as a whole, in plain words, with what to do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ftm_localization.learning.joint.fitting import LEAST_SIGHTINGS
from ftm_localization.learning.joint.frame import Frame, Tie
from ftm_localization.learning.joint.roster import Roster
from ftm_localization.learning.snapshot import Snapshot
from ftm_localization.model.ap_map import AccessPoint, ApStatus

MOST_NAMED = 6


def site_warnings(
    snapshot: Snapshot, roster: Roster, frame: Frame, aps: Mapping[str, AccessPoint]
) -> Iterator[str]:
    def named(bssids: Iterable[str]) -> str:
        labels = sorted({aps[bssid].label for bssid in bssids})
        more = f" and {len(labels) - MOST_NAMED} more" if len(labels) > MOST_NAMED else ""
        return ", ".join(labels[:MOST_NAMED]) + more

    history, bssids = snapshot.history, np.array(roster.evidence.bssids)
    if history.conflict:
        yield (
            f"The surveys of {named(history.conflict)} conflict with each other, and the ranges "
            "cannot tell which is wrong, so no AP is called located. Look for a typing error or "
            "two swapped rows in the anchors, or survey one more."
        )
    standings = {ap.status for ap in aps.values() if ap.survey and ap.bssid in bssids}
    referenced = np.isfinite(snapshot.evidence.keyframes["reference"]).any()
    if referenced and len(history.suspect) > 1 and ApStatus.ANCHOR not in standings:
        yield (
            "No anchor agrees with the reference poses, so the two seem to be in different frames. "
            "The map is in that of the poses. Give only one of the two."
        )
    unheard = [
        ap.bssid
        for ap in aps.values()
        if ap.survey and ap.last_heard_s is None and ap.bssid not in snapshot.evidence.bssids
    ]
    if unheard:
        yield (
            f"Anchors never heard: {named(unheard)}. Go near each. If it stays silent, check its "
            "BSSID, and that it answers FTM requests."
        )
    heard = np.bincount(roster.evidence.sightings["ap"], minlength=len(bssids)) >= LEAST_SIGHTINGS
    surveyed = heard & np.array([bool(ap.survey) for ap in roster.known]) & ~roster.released
    held = any(ap.status == ApStatus.LOCATED for ap in roster.known)
    tie = Tie(frame.tie.max())
    if tie == Tie.MIRRORED and surveyed.sum() >= 3:
        yield (
            f"The anchors heard ({named(bssids[surveyed])}) stand in a line, so the map's mirror "
            "image fits as well. Survey one more AP, well off that line."
        )
    elif tie <= Tie.MIRRORED and surveyed.any() and not history.conflict:
        yield (
            f"Under three anchors have been heard ({named(bssids[surveyed])}), so the map is "
            "free to turn or flip. Go near a third, or survey one, off the line of the others; "
            "or use a robot's odometry."
        )
    elif tie == Tie.OWN and surveyed.sum() == 1 and not held:
        yield (
            f"Only one anchor has been heard ({named(bssids[surveyed])}), so the map's heading is "
            "that of the odometry, not of the survey. Go near another anchor, or survey one."
        )
    elif tie == Tie.NONE and heard.any() and not history.conflict:
        yield (
            "Nothing gives the map a frame yet, so no AP can be placed. Go near three anchors that "
            "are not in a line, or drive with odometry, or give reference poses."
        )
    apart = [bssid for bssid in bssids[heard & (frame.tie == Tie.NONE)] if not aps[bssid].position]
    if tie > Tie.NONE and apart:
        yield (
            f"Nothing connects {named(apart)} to the rest of the map. Walk or drive from the "
            "mapped area to them while ranging, or survey three of them."
        )
    for device in history.misreferenced:
        yield (
            f"Some reference poses of {device} contradict its ranges, and are left out. "
            "Check whether its other localizer gets lost."
        )
