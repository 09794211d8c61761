"""What in a map needs attention, in plain words, and where to go next."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus

# An AP that is less sure than this adds little to a pose.
LOOSE_SIGMA_M = 1.5
# Near enough to be in plain sight, and far enough that the range is not mostly height.
VIEWING_DISTANCE_M = 4.0
# Cables and firmware give decimetres. More is a fault of the AP, though the map corrects for it.
LARGE_OFFSET_M = 3.0
SIGMAS_95 = 2.448  # the ellipse of this many deviations holds 95% of a 2-D Gaussian
_URGENCY = (ApStatus.MOVED, ApStatus.AMBIGUOUS, ApStatus.PENDING)


class Trouble(Enum):
    """What can be wrong with an AP, the most urgent first: a heading, and what to do."""

    SUSPECT = (
        "Survey contradicted by the ranges",
        "Look for a typing error or two swapped rows in the anchors, or measure it again.",
    )
    MOVED = "Moved", "Pass its new place on two sides."
    AMBIGUOUS = (
        "Ambiguous",
        "Range to it from off the line that you have followed, such as from a side room.",
    )
    PENDING = "Heard, but not yet placed", "Move around it, with some turns."
    SILENT = (
        "No range at all",
        "Turn on its FTM responder (802.11mc), or ignore it if it has none.",
    )
    LOOSE = "Loosely placed", "Pass closer, on another side."
    VANISHED = (
        "No longer heard",
        "Check its power, or have the learner forget it if it is gone for good.",
    )
    OFFSET = "Large offset, corrected", "Learn it again if its firmware or antenna changes."
    MOBILE = "Carried about, and left out", "Nothing to do."

    def __init__(self, heading: str, remedy: str) -> None:
        self.heading, self.remedy = heading, remedy


@dataclass(frozen=True)
class Hint:
    """Ranges from near `position` would do most to settle this AP."""

    ap: AccessPoint
    position: tuple[float, float]

    def __str__(self) -> str:
        where = _place(self.position)
        where += "" if self.ap.floor is None else f" on floor {self.ap.floor}"
        return f"Next, go as near as you can to {where} to settle {self.ap.label}."


def advice(ap_map: ApMap) -> list[str]:
    """Each thing that needs attention and what to do about it, the whole site's first."""
    return [*site_advice(ap_map), *filter(None, map(ap_advice, advised_aps(ap_map)))]


def site_advice(ap_map: ApMap) -> list[str]:
    """What is wrong with the site as a whole, or with a device, and what to do."""
    about_devices = [
        f"The ranges of {device.id} contradict the other devices', so they do not shape the map. "
        "Check its height and odometry, and that no second device uses its name."
        for device in ap_map.devices
        if not device.trusted
    ]
    return [*ap_map.warnings, *about_devices]


def advised_aps(ap_map: ApMap) -> tuple[AccessPoint, ...]:
    """Where a fault of the site leaves every AP unplaced, moving around each would not help."""
    aps = ap_map.access_points
    stalled = ap_map.warnings and all(ap.status == ApStatus.PENDING for ap in aps)
    return tuple(ap for ap in aps if not stalled or ap.last_heard_s is None)


def ap_advice(ap: AccessPoint) -> str | None:
    """What is wrong with one AP and what to do, or None where all is well."""
    found = ap_trouble(ap)
    return f"{found[1]} {found[0].remedy}" if found else None


def ap_trouble(ap: AccessPoint) -> tuple[Trouble, str] | None:
    """The kind of thing that is wrong with one AP, and a sentence with the particulars."""
    if ap.status == ApStatus.ELSEWHERE:
        return None
    if ap.mobile:
        return Trouble.MOBILE, f"{ap.label} moves about like a carried hotspot, and is left out."
    if ap.vanished:
        return Trouble.VANISHED, f"{ap.label} is no longer heard where it used to be."
    if ap.status == ApStatus.SUSPECT and ap.position == ap.survey:
        return None  # one of several that conflict, which the map's warnings name
    if ap.status == ApStatus.SUSPECT:
        found = f", which put it at {_place(ap.position)}" if ap.position else ""
        survey = f" at {_place(ap.survey)}" if ap.survey else ""
        return Trouble.SUSPECT, f"The survey of {ap.label}{survey} contradicts the ranges{found}."
    if ap.status == ApStatus.MOVED:
        origin = f" from {_place(ap.previous)}" if ap.previous else ""
        return Trouble.MOVED, f"{ap.label} has been moved{origin}."
    if ap.status == ApStatus.AMBIGUOUS:
        other = _place(ap.alternative) if ap.alternative else "elsewhere"
        places = f"at {_place(ap.position)} or {other}" if ap.position else "in several places"
        return Trouble.AMBIGUOUS, f"{ap.label} is ambiguous: it may be {places}."
    if ap.status == ApStatus.PENDING and ap.last_heard_s is None:
        return Trouble.SILENT, f"{ap.label} does not answer FTM requests, or was never in reach."
    if ap.status == ApStatus.PENDING:
        return Trouble.PENDING, f"{ap.label} is heard, but cannot be placed yet."
    if sigma_m(ap) > LOOSE_SIGMA_M:
        return Trouble.LOOSE, f"{ap.label} is placed only to ±{sigma_m(ap):.1f} m."
    if abs(ap.offset_m) > LARGE_OFFSET_M:
        offset = f"{ap.offset_m:+.1f} m off on every range"
        return Trouble.OFFSET, f"{ap.label} reads {offset}, which the map corrects."
    return None


def next_stop(ap_map: ApMap) -> Hint | None:
    """Where to go for the least certain AP that has a place, or None where all are settled."""
    placed = {ap: at for ap in ap_map.access_points if (at := ap.position or ap.previous)}
    unsettled = [
        ap
        for ap in placed
        if (ap.status in _URGENCY or sigma_m(ap) > LOOSE_SIGMA_M) and not (ap.mobile or ap.vanished)
    ]
    if not unsettled:
        return None
    ap = max(unsettled, key=lambda ap: ([ap.status == status for status in _URGENCY], sigma_m(ap)))
    if ap.status in _URGENCY:
        # At the supposed place the range is either short or plainly not.
        return Hint(ap, placed[ap])
    # A range informs along its line of sight, so stand on the ellipse's long axis, indoors.
    angle = ellipse(ap.covariance or (0.0, 0.0, 0.0))[2]
    step = VIEWING_DISTANCE_M * np.array([math.cos(angle), math.sin(angle)])
    inwards = np.mean(list(placed.values()), axis=0) - placed[ap]
    x, y = (placed[ap] + math.copysign(1.0, step @ inwards) * step).tolist()
    return Hint(ap, (x, y))


def sigma_m(ap: AccessPoint) -> float:
    """The root of the expected squared error, or 0 where the map gives no covariance."""
    return math.sqrt(ap.covariance[0] + ap.covariance[2]) if ap.covariance else 0.0


def ellipse(covariance: tuple[float, float, float]) -> tuple[float, float, float]:
    """The deviations along the long and short axes of (xx, xy, yy), and the long axis's angle."""
    xx, xy, yy = covariance
    mean, half_gap = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    angle = math.atan2(2 * xy, xx - yy) / 2
    return math.sqrt(mean + half_gap), math.sqrt(max(0.0, mean - half_gap)), angle


def _place(position: tuple[float, float]) -> str:
    return f"({position[0]:.1f}, {position[1]:.1f})"
