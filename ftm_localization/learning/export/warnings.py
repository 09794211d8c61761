"""What is wrong with the site as a whole, in plain words, with what to do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ftm_localization.learning.faults import Kind
from ftm_localization.learning.graph.gauge import Fixed, Gauge
from ftm_localization.learning.snapshot import Snapshot
from ftm_localization.model.ap_map import AccessPoint, ApStatus
from ftm_localization.model.arrays import Mask

MAX_NAMED = 6


def site_warnings(
    snapshot: Snapshot,
    aps: Mapping[str, AccessPoint],
    gauge: Gauge,
    heard: Mask,
    conflict: set[str],
) -> Iterator[str]:
    """The gauge and `heard` are over the evidence's BSSIDs, with every survey believed."""

    def named(bssids: Iterable[str]) -> str:
        labels = sorted({aps[bssid].label for bssid in bssids})
        more = f" and {len(labels) - MAX_NAMED} more" if len(labels) > MAX_NAMED else ""
        return ", ".join(labels[:MAX_NAMED]) + more

    faults, bssids = snapshot.faults, np.array(snapshot.evidence.bssids)
    if conflict:
        yield (
            f"The surveys of {named(conflict)} conflict with each other, and the ranges "
            "cannot tell which is wrong, so no AP is called located. Look for a typing error or "
            "two swapped rows in the anchors, or survey one more."
        )
    standings = {ap.status for ap in aps.values() if ap.survey and ap.bssid in bssids}
    referenced = np.isfinite(snapshot.evidence.keyframes["reference"]).any()
    if referenced and len(faults.of(Kind.WRONG_SURVEY)) > 1 and ApStatus.ANCHOR not in standings:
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
    known = [snapshot.known.get(bssid, AccessPoint(bssid)) for bssid in bssids]
    surveyed = heard & np.array([bool(ap.survey) for ap in known])
    held = any(ap.status == ApStatus.LOCATED for ap in known)
    fixed = Fixed(int(gauge.fixed.max()))
    if fixed == Fixed.UP_TO_MIRROR and surveyed.sum() >= 3:
        yield (
            f"The anchors heard ({named(bssids[surveyed])}) stand in a line, so the map's mirror "
            "image fits as well. Survey one more AP, well off that line."
        )
    elif fixed <= Fixed.UP_TO_MIRROR and surveyed.any():
        yield (
            f"Under three anchors have been heard ({named(bssids[surveyed])}), so the map is "
            "free to turn or flip. Go near a third, or survey one, off the line of the others; "
            "or use a robot's odometry."
        )
    elif fixed == Fixed.BY_CONVENTION and surveyed.sum() == 1 and not held:
        yield (
            f"Only one anchor has been heard ({named(bssids[surveyed])}), so the map's heading is "
            "that of the odometry, not of the survey. Go near another anchor, or survey one."
        )
    elif fixed == Fixed.NOT and heard.any():
        yield (
            "Nothing gives the map a frame yet, so no AP can be placed. Go near three anchors that "
            "are not in a line, or drive with odometry, or give reference poses."
        )
    apart = [
        bssid for bssid in bssids[heard & (gauge.fixed == Fixed.NOT)] if not aps[bssid].position
    ]
    if fixed > Fixed.NOT and apart:
        yield (
            f"Nothing connects {named(apart)} to the rest of the map. Walk or drive from the "
            "mapped area to them while ranging, or survey three of them."
        )
    for device in sorted({fault.subject for fault in faults.of(Kind.BAD_REFERENCE)}):
        yield (
            f"Some reference poses of {device} contradict its ranges, and are left out. "
            "Check whether its other localizer gets lost."
        )
