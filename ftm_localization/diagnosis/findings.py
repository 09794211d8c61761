"""What cannot be right in a recording and its anchors, in words, with what to do."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ftm_localization.diagnosis.mixed_walks import SHARE_OF_HOPS, share_of_hops
from ftm_localization.diagnosis.odometry import STILL_M, frozen_places, is_mirrored, odometry_lag_s
from ftm_localization.diagnosis.sample import Walk, walks_of
from ftm_localization.diagnosis.scale import survey_scale
from ftm_localization.model.ap_map import SURE, ApMap, ApStatus, anchor
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.motion import antenna_position
from ftm_localization.model.scan import Scan

# No three APs hang this close together, and a tenth of a degree holds any campus.
ONE_SPOT = 0.1
# The survey's scale is a lower bound, so these lie well below 3.3, 100 and 1000.
_UNITS = (
    (4.0, "feet", "ft"),
    (130.0, "centimetres or pixels", "cm"),
    (math.inf, "millimetres", "mm"),
)


@dataclass(frozen=True)
class Finding:
    message: str
    fatal: bool = True  # whether any result would be wrong
    frozen: tuple[str, complex] | None = None  # a device, and where its odometry stuck


_MIRRORED = Finding(
    "The anchors are mirrored against the odometry. Seen from above, y must point to the left of "
    "x, unlike pixels: negate y in the anchors, unless two of them are swapped or the odometry is "
    "the left-handed one."
)


def findings(scans: Sequence[Scan], ap_map: ApMap) -> list[Finding]:
    """Check a sample of the scans against each other, and against the anchors or a map."""
    anchors = {
        bssid_number(ap.bssid): complex(*ap.position)
        for ap in ap_map.access_points
        if ap.position and ap.status in SURE
    }
    walks = walks_of(scans)
    # Each of these faults would also show as the later ones.
    found = [*_mixed_walks(walks)] or [*_degrees(anchors)] or [*_wrong_scale(walks, anchors)]
    if not found:
        found = [finding for walk in walks for finding in _of_odometry(walk, anchors)]
    return list(dict.fromkeys(found))


def findings_in_map(
    learned: ApMap, scans: Sequence[Scan], learn: Callable[[ApMap], ApMap]
) -> list[Finding]:
    """Noisy ranges show a mirrored survey only in a whole fit: its image then fits, and it not."""
    if _suspects(learned) < 2 or not any(scan.odometry for scan in scans):
        return []
    surveys = ((ap, ap.survey) for ap in learned.access_points if ap.survey)
    image = learn(ApMap(tuple(anchor(ap.bssid, x, -y, ap.survey_z) for ap, (x, y) in surveys)))
    locates = any(ap.status is ApStatus.LOCATED for ap in image.access_points)
    return [_MIRRORED] if locates and not _suspects(image) else []


def _suspects(ap_map: ApMap) -> int:
    return sum(ap.status is ApStatus.SUSPECT for ap in ap_map.access_points)


def without_frozen_odometry(scans: Sequence[Scan], found: Sequence[Finding]) -> list[Scan]:
    """Where odometry stuck, the device is followed by its ranges alone."""
    stuck = [finding.frozen for finding in found if finding.frozen]
    thawed = list(scans)
    for device, place in stuck:
        for index, scan in enumerate(thawed):
            if scan.device != device or not scan.odometry:
                continue
            if abs(antenna_position(scan.odometry, scan.antenna_offset_m) - place) <= STILL_M:
                ranges = scan.ranges.copy()
                ranges[["odom_x", "odom_y", "odom_yaw"]] = (math.nan,) * 3
                thawed[index] = replace(scan, ranges=ranges, odometry=None)
    return thawed


def _mixed_walks(walks: Sequence[Walk]) -> Iterator[Finding]:
    for walk in walks:
        if share_of_hops(walk) > SHARE_OF_HOPS:
            yield Finding(
                f"The ranges of {walk.device} hop between two places, as if two walks or two "
                "devices had one name. Give each its own device name, or its own file."
            )


def _degrees(anchors: Mapping[int, complex]) -> Iterator[Finding]:
    places = list(anchors.values())
    if len(places) >= 3 and all(abs(place - places[0]) < ONE_SPOT for place in places):
        yield Finding(
            f"The anchors are all within {ONE_SPOT:g} m of one spot, as if given in degrees of "
            "latitude and longitude. Give x and y in metres, such as UTM or a floor plan's."
        )


def _wrong_scale(walks: Sequence[Walk], anchors: Mapping[int, complex]) -> Iterator[Finding]:
    scale = survey_scale(walks, anchors)
    if scale > 1:
        name, unit = next((name, unit) for below, name, unit in _UNITS if scale < below)
        yield Finding(
            f"The anchors are over {scale:.1f} times further apart than the ranges allow, as if "
            f"in {name}. Give them in metres, or name their unit in the header: x_{unit}, "
            f"y_{unit}, z_{unit}."
        )
    elif scale < 1:
        yield Finding(
            f"The ranges change by over {1 / scale:.1f} times what the anchors' distances allow, "
            "so the two are in different units. Give both in metres, or name the unit in the "
            "header, as in range_ft or range_cm."
        )


def _of_odometry(walk: Walk, anchors: Mapping[int, complex]) -> Iterator[Finding]:
    frozen = list(frozen_places(walk))
    for place, since_s in frozen:
        message = (
            f"The odometry of {walk.device} does not move from {since_s:.0f} s on, while its "
            "ranges do. Unless it was carried, check the odometry's source."
        )
        yield Finding(message, fatal=False, frozen=(walk.device, place))
    if frozen:
        return
    if lag_s := odometry_lag_s(walk):
        message = (
            f"The odometry of {walk.device} is about {abs(lag_s):g} s "
            f"{'late' if lag_s > 0 else 'early'} against its ranges, which bends the result. "
            f"Put both on one clock, or add {-lag_s:g} s to the odometry's times."
        )
        yield Finding(message, fatal=False)
    if is_mirrored(walk, anchors):
        yield _MIRRORED
