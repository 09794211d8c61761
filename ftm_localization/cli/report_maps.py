"""What the report draws of each floor, in the units of its SVG drawings."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator
from PIL import Image

from ftm_localization.cli import plots
from ftm_localization.cli.map_summary import needs_attention
from ftm_localization.cli.quality import Residuals, expected_error_m, mean_excess_m
from ftm_localization.cli.templating import image_url
from ftm_localization.evaluation import Comparison, tracks_of
from ftm_localization.formats.floor_plan import FloorPlan
from ftm_localization.model.advice import SIGMAS_95, ellipse, next_stop
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose import Pose, PoseSeries

ACCURACY_CELLS, MAX_MULTIPATH_CELLS = 240, 80  # along the floor's longer side
MIN_MULTIPATH_CELL_M = 2.0
# A plan can be mostly blank. One that much larger than the survey is not shown whole at first.
MAX_PLAN_AREA_RATIO = 1.5
GRID_LINES, GRID_MARGIN = 8, 0.3  # the margin is in steps, and keeps the numbers from meeting


@dataclass(frozen=True)
class ColourScale:
    """Values below the first level get the first colour, and so on."""

    levels_m: tuple[float, ...]
    colours: tuple[str, ...]

    def image_url(self, value_m: Floats) -> str:
        """Rows run up the floor. Where there is no value, the picture is clear."""
        rgba = to_rgba_array(self.colours)[np.digitize(value_m, self.levels_m)]
        rgba[~np.isfinite(value_m)] = 0
        return image_url(Image.fromarray((255 * rgba[::-1]).astype(np.uint8)))


ACCURACY = ColourScale(
    (0.5, 0.75, 1, 1.5, 2, 3),
    ("#e3f4dc", "#f4f6c3", "#fde8a0", "#fdc879", "#f9a061", "#ee7455", "#cf4a52"),
)
MULTIPATH = ColourScale(
    (1, 2, 3, 5, 8), ("#e4edf6", "#c3d5ea", "#a3b3da", "#9189c4", "#8a5bab", "#7a2482")
)


@dataclass(frozen=True, eq=False)
class Sheet:
    """The part of the map frame that is drawn. Its units are metres right and down from its top
    left corner: a browser draws in single precision, which is too coarse for UTM coordinates."""

    corners: Floats  # (2, 2) lower left and upper right

    @property
    def size(self) -> Floats:
        return np.asarray(self.corners[1] - self.corners[0])

    def point(self, place: Iterable[float]) -> str:
        x, y = place
        return f"{x - self.corners[0, 0]:.2f} {self.corners[1, 1] - y:.2f}"

    def path(self, line: Floats) -> str:
        """A line through the places, broken at each NaN."""
        pieces = np.split(line, np.flatnonzero(np.isnan(line[:, 0])))
        drawn = (piece[~np.isnan(piece[:, 0])].tolist() for piece in pieces)
        return "".join("M" + "L".join(map(self.point, piece)) for piece in drawn if piece)

    def edges(self, cell_m: float) -> list[Floats]:
        counts = np.ceil(self.size / cell_m).astype(int) + 1
        return [np.linspace(low, high, count) for low, high, count in zip(*self.corners, counts)]

    def grid(self) -> list[list[float]]:
        """Round values of x and of y, the same step apart."""
        longest = MaxNLocator(GRID_LINES, steps=[1, 2, 5, 10]).tick_values(
            0, float(self.size.max())
        )
        step = float(longest[1] - longest[0])
        clear_of_edges = self.corners / step + [[GRID_MARGIN], [-GRID_MARGIN]]
        first, last = np.ceil(clear_of_edges).astype(int)
        return [[step * k for k in range(a, b)] for a, b in zip(first, last)]


def sheet_for(ap_map: ApMap, poses: Sequence[Pose], plans: Sequence[FloorPlan]) -> Sheet:
    surveyed = plots.bounds(ap_map, tracks_of(poses))
    points = np.vstack([surveyed, *map(_plan_corners, plans)])
    whole = Sheet(np.array([points.min(axis=0), points.max(axis=0)]))
    is_close = whole.size.prod() <= MAX_PLAN_AREA_RATIO * Sheet(surveyed).size.prod()
    return whole if is_close else Sheet(surveyed)


def floor_views(
    sheet: Sheet,
    ap_map: ApMap,
    poses: Sequence[Pose],
    residuals: Residuals,
    plans: Sequence[FloorPlan],
    truth: Comparison,
) -> list[dict[str, Any]]:
    """One for each floor of the map. Whatever has no floor is drawn on all of them."""
    views, hint = [], next_stop(ap_map)
    floors: Sequence[int | None] = ap_map.floors
    true_aps, true_tracks = truth.in_map_frame()
    for floor in floors or [None]:
        own = _on_floor(ap_map, floor)
        tracks = tracks_of(
            pose if _is_on(floor, pose.floor) else replace(pose, x=math.nan) for pose in poses
        )
        placed = [ap for ap in own.access_points if ap.position]
        # A floor's own plan comes before one that serves all.
        suited = sorted((p for p in plans if _is_on(floor, p.floor)), key=lambda p: p.floor is None)
        views.append(
            {
                "floor": floor,
                "ap_map": own,
                "plan": plans.index(suited[0]) if suited else None,
                "aps": sorted(placed, key=lambda ap: (needs_attention(ap), not is_minor(ap))),
                "tracks": _paths(sheet, tracks),
                "true_tracks": _paths(sheet, true_tracks) if len(floors) < 2 else {},
                "true_aps": [ap.position for ap in _on_floor(true_aps, floor).access_points],
                "hint": hint if hint and hint.ap in own.access_points else None,
                "accuracy": _accuracy_url(sheet, own),
                "multipath": _multipath_url(sheet, own, residuals),
            }
        )
    return views


def plan_view(sheet: Sheet, plan: FloorPlan) -> dict[str, Any]:
    (x, y, yaw), corners = plan.origin, _plan_corners(plan)
    is_beyond = (corners.min(axis=0) > sheet.corners[1]) | (corners.max(axis=0) < sheet.corners[0])
    return {
        "is_elsewhere": is_beyond.any(),
        "url": image_url(plan.picture.shown, plan.picture.is_photo),
        "size": plan.size_m,
        "transform": f"translate({sheet.point((x, y))}) rotate({-math.degrees(yaw)})",
    }


def ellipse_view(ap: AccessPoint) -> dict[str, str]:
    """The attributes of the SVG ellipse that holds 95%, about the origin."""
    long_m, short_m, angle = ellipse(ap.covariance or (0.0, 0.0, 0.0))
    return {
        "rx": f"{SIGMAS_95 * long_m:.2f}",
        "ry": f"{SIGMAS_95 * short_m:.2f}",
        "transform": f"rotate({-math.degrees(angle):.0f})",
    }


def is_minor(ap: AccessPoint) -> bool:
    """Whether a crowded map can do without its label."""
    return ap.status == ApStatus.LOCATED and not needs_attention(ap)


def _is_on(shown: int | None, floor: int | None) -> bool:
    return shown is None or floor in (None, shown)


def _on_floor(ap_map: ApMap, floor: int | None) -> ApMap:
    """An AP with neither a floor nor a position is on none."""
    aps = (ap for ap in ap_map.access_points if _is_on(floor, ap.floor))
    return replace(
        ap_map, access_points=tuple(ap for ap in aps if ap.position or ap.floor == floor)
    )


def _paths(sheet: Sheet, tracks: Mapping[str, PoseSeries]) -> dict[str, str]:
    return {device: sheet.path(line) for device, line in plots.track_lines(tracks).items()}


def _plan_corners(plan: FloorPlan) -> Floats:
    (x, y, yaw), (width_m, height_m) = plan.origin, plan.size_m
    upright = np.array([0, width_m, 1j * height_m, width_m + 1j * height_m])
    corners = complex(x, y) + np.exp(1j * yaw) * upright
    return np.column_stack([corners.real, corners.imag])


def _accuracy_url(sheet: Sheet, ap_map: ApMap) -> str | None:
    edges = sheet.edges(float(sheet.size.max()) / ACCURACY_CELLS)
    x, y = np.meshgrid(*((edge[1:] + edge[:-1]) / 2 for edge in edges))
    error_m = expected_error_m(ap_map, np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    return ACCURACY.image_url(error_m) if np.isfinite(error_m).any() else None


def _multipath_url(sheet: Sheet, ap_map: ApMap, residuals: Residuals) -> str | None:
    cell_m = max(MIN_MULTIPATH_CELL_M, float(sheet.size.max()) / MAX_MULTIPATH_CELLS)
    excess_m = mean_excess_m(residuals, ap_map, sheet.edges(cell_m))
    return MULTIPATH.image_url(excess_m) if np.isfinite(excess_m).any() else None
