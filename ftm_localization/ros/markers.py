"""The map and the devices as markers for stock rviz displays.

Each array begins by deleting all that was drawn before, so nothing stale stays. Markers carry no
stamp, which makes rviz draw them whatever its own clock says.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from geometry_msgs.msg import Point
from visualization_msgs.msg import Marker, MarkerArray

from ftm_localization.model.advice import SIGMAS_95, ellipse, next_stop
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.pose import Pose, TrackingState, quaternion_zw

Colour = tuple[float, float, float]
Place = tuple[float, float]

# Okabe and Ito's palette, which stays distinct under colour blindness.
_BLUE, _GREEN, _YELLOW = (0.34, 0.71, 0.91), (0.0, 0.75, 0.55), (0.94, 0.89, 0.26)
_RED, _PURPLE, _ORANGE = (0.9, 0.3, 0.0), (0.8, 0.47, 0.65), (0.9, 0.62, 0.0)
_GREY, _WHITE = (0.6, 0.6, 0.6), (1.0, 1.0, 1.0)
STATUS_COLOURS = {
    ApStatus.ANCHOR: _BLUE,
    ApStatus.SUSPECT: _RED,
    ApStatus.LOCATED: _GREEN,
    ApStatus.AMBIGUOUS: _YELLOW,
    ApStatus.MOVED: _PURPLE,
    ApStatus.PENDING: _GREY,
    ApStatus.ELSEWHERE: _GREY,
}
STATE_COLOURS = {
    TrackingState.INITIALIZING: _GREY,
    TrackingState.OK: _WHITE,
    TrackingState.DEGRADED: _YELLOW,
    TrackingState.LOST: _RED,
}
SYMBOL_M, TEXT_M, LINE_M = 0.7, 0.9, 0.08
CIRCLE_POINTS = 48
# Wider than a storey, so that a view from the side sees into each floor.
FLOOR_SPACING_M = 10.0
# Should the localizer die, its devices fade from the screen.
DEVICE_LIFETIME_S = 3


def map_markers(ap_map: ApMap) -> MarkerArray:
    markers: list[Marker] = []
    for ap in ap_map.access_points:
        markers += _on_floor(_ap_markers(ap), ap.floor, ap_map)
    if hint := next_stop(ap_map):
        x, y = hint.position
        circle = _circle("next_stop", hint.position, SYMBOL_M, _ORANGE, 3 * LINE_M)
        text = _text("next_stop", (x, y - 3.5 * TEXT_M), "go here next", _ORANGE)
        markers += _on_floor([circle, text], hint.ap.floor, ap_map)
    return _replacing(markers, ap_map.frame_id)


def device_markers(
    poses: Iterable[Pose], ap_map: ApMap, radii_m: Mapping[str, float]
) -> MarkerArray:
    """Each device with its ellipse, and a circle of the given radius around some APs."""
    markers: list[Marker] = []
    for pose in poses:
        place, colour = (pose.x, pose.y), STATE_COLOURS[pose.state]
        (xx, xy), (_, yy) = pose.covariance[:2, :2].tolist()
        own = [
            _marker("devices", Marker.SPHERE, place, (SYMBOL_M,) * 3, colour),
            _ellipse("device_ellipses", place, (xx, xy, yy), colour),
            _text("device_names", place, pose.device, colour),
        ]
        markers += _on_floor(own, pose.floor, ap_map)
    for bssid, radius_m in radii_m.items():
        ap = ap_map.by_bssid.get(bssid)
        if ap and ap.position and radius_m > 0:
            colour = STATUS_COLOURS[ap.status]
            circle = _circle("ranges", ap.position, radius_m, colour, LINE_M, alpha=0.35)
            markers += _on_floor([circle], ap.floor, ap_map)
    for marker in markers:
        marker.lifetime.sec = DEVICE_LIFETIME_S
    return _replacing(markers, ap_map.frame_id)


def _ap_markers(ap: AccessPoint) -> Iterator[Marker]:
    place = ap.position or ap.previous
    if place is None:
        return
    colour = _GREY if ap.vanished else STATUS_COLOURS[ap.status]
    shape, size = Marker.CUBE if ap.survey else Marker.SPHERE, (SYMBOL_M,) * 3
    symbol = _marker("access_points", shape, place, size, colour)
    symbol.pose.position.z = float(ap.z or 0.0)
    yield symbol
    sound = ap.status in (ApStatus.ANCHOR, ApStatus.LOCATED)
    remark = "\nvanished" if ap.vanished else "" if sound else f"\n{ap.status.value}"
    yield _text("names", place, ap.label + remark, colour)
    if ap.position and ap.covariance:
        yield _ellipse("ellipses", place, ap.covariance, colour)
    other_places = {ApStatus.AMBIGUOUS: ap.alternative, ApStatus.SUSPECT: ap.survey}
    if other := other_places.get(ap.status):
        yield _marker("alternatives", shape, other, size, colour, alpha=0.45)
        way = [(0.0, 0.0), (other[0] - place[0], other[1] - place[1])]
        yield _line("alternatives", place, way, colour, LINE_M, alpha=0.45)


def _on_floor(markers: Iterable[Marker], floor: int | None, ap_map: ApMap) -> Iterator[Marker]:
    """In a building, each floor has namespaces of its own, and is drawn above the one below."""
    for marker in markers:
        if floor is not None and len(ap_map.floors) > 1:
            marker.ns = f"floor {floor}/{marker.ns}"
            marker.pose.position.z += FLOOR_SPACING_M * (floor - ap_map.floors[0])
        yield marker


def _replacing(markers: list[Marker], frame_id: str) -> MarkerArray:
    markers = [Marker(action=Marker.DELETEALL), *markers]
    for number, marker in enumerate(markers):
        marker.id, marker.header.frame_id = number, frame_id
    return MarkerArray(markers=markers)


def _marker(
    group: str, shape: int, place: Place, size: Sequence[float], colour: Colour, alpha: float = 1.0
) -> Marker:
    marker = Marker(ns=group, type=shape)
    marker.pose.position.x, marker.pose.position.y = map(float, place)
    marker.scale.x, marker.scale.y, marker.scale.z = map(float, size)
    marker.color.r, marker.color.g, marker.color.b, marker.color.a = (*colour, alpha)
    return marker


def _text(group: str, place: Place, text: str, colour: Colour) -> Marker:
    above = (place[0], place[1] + TEXT_M * (1.5 + text.count("\n") / 2))
    marker = _marker(group, Marker.TEXT_VIEW_FACING, above, (0.0, 0.0, TEXT_M), colour)
    marker.text = text
    return marker


def _ellipse(
    group: str, place: Place, covariance: tuple[float, float, float], colour: Colour
) -> Marker:
    *sigmas_m, angle = ellipse(covariance)
    # rviz warns of a scale of zero.
    size = [max(2 * SIGMAS_95 * sigma_m, LINE_M) for sigma_m in (*sigmas_m, 0.0)]
    marker = _marker(group, Marker.CYLINDER, place, size, colour, alpha=0.3)
    marker.pose.orientation.z, marker.pose.orientation.w = quaternion_zw(angle)
    return marker


def _circle(
    group: str, centre: Place, radius_m: float, colour: Colour, width_m: float, alpha: float = 1.0
) -> Marker:
    angles = (math.tau * step / CIRCLE_POINTS for step in range(CIRCLE_POINTS + 1))
    rim = [(radius_m * math.cos(angle), radius_m * math.sin(angle)) for angle in angles]
    return _line(group, centre, rim, colour, width_m, alpha)


def _line(
    group: str, origin: Place, way: list[Place], colour: Colour, width_m: float, alpha: float
) -> Marker:
    marker = _marker(group, Marker.LINE_STRIP, origin, (width_m, 0.0, 0.0), colour, alpha)
    marker.points = [Point(x=float(x), y=float(y)) for x, y in way]
    return marker
