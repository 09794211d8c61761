"""What the survey page starts with. Its behaviour is in templates/plan*.js."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ftm_localization.cli.templating import image_url, render
from ftm_localization.formats.floor_plan import FloorPlan, Picture
from ftm_localization.model.ap_map import AccessPoint
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import RangeScreen

NEAREST_SHARE = 0.02  # the very shortest ranges to an AP may be spikes


def plan_page(
    picture: Picture,
    plan: FloorPlan | None,
    aps: Sequence[AccessPoint],
    scans: Sequence[Scan],
    recordings: Sequence[str],
) -> str:
    yaml_name = f"{picture.path.stem}.yaml"
    start = {
        "size": picture.size,
        "pictureName": picture.path.name,
        "yamlName": yaml_name,
        "plan": plan and _plan_entry(plan),
        "anchors": [_anchor_entry(ap) for ap in aps if ap.survey or ap.position or ap.name],
        "heard": _heard(scans),
    }
    return render(
        "plan.html",
        start=start,
        picture_url=image_url(picture.shown, picture.is_photo),
        recordings=shlex.join(recordings) or "RECORDING",
        yaml_argument=shlex.quote(yaml_name),
    )


def _plan_entry(plan: FloorPlan) -> dict[str, Any]:
    return {
        "frame": {"resolution": plan.resolution_m, "origin": plan.origin},
        "floor": plan.floor,
        "keys": {"image": plan.image, **plan.occupancy},
    }


def _anchor_entry(ap: AccessPoint) -> dict[str, Any]:
    """A place that was not surveyed stays a guess, so that saving does not make it an anchor."""
    return {
        "bssid": ap.bssid,
        "place": ap.survey or ap.position,
        "z": ap.survey_z if ap.survey else ap.z,
        "floor": ap.floor,
        "name": ap.name,
        "guess": bool(ap.position and not ap.survey),
    }


def _heard(scans: Sequence[Scan]) -> list[dict[str, Any]]:
    """The APs that gave usable ranges, in the order in which the walk passed them."""
    screens: dict[str, RangeScreen] = defaultdict(RangeScreen)
    ranges = defaultdict(list)
    for scan in scans:
        for reading in screens[scan.device].readings(scan):
            ranges[reading.bssid].append((reading.range_m, reading.stamp_s - scans[0].stamp_s))
    passes = sorted(
        (sorted(own)[int(NEAREST_SHARE * len(own))][1], bssid) for bssid, own in ranges.items()
    )
    return [
        {
            "bssid": bssid_text(bssid),
            "ranges": len(ranges[bssid]),
            "nearestAtS": max(0, round(at_s)),
        }
        for at_s, bssid in passes
    ]
