"""The report's pictures, each as SVG."""

from __future__ import annotations

import io
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.transforms import Affine2D

from ftm_localization.cli import plots
from ftm_localization.cli.quality import expected_error_m
from ftm_localization.evaluation import Comparison
from ftm_localization.formats.floor_plan import FloorPlan
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose import PoseSeries

ERROR_LEVELS_M = (0.0, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0)
WALL_OPACITY = 0.6
GRID_CELLS = 160  # along the floor's longer side
# Text stays text, for the browser to draw in any script, and the same input gives the same file.
_SVG_SETTINGS: dict[Any, str] = {"svg.fonttype": "none", "svg.hashsalt": "ftm"}


def map_figure(
    ap_map: ApMap, tracks: Mapping[str, PoseSeries], plan: FloorPlan | None, truth: Comparison
) -> bytes:
    axes = plots.floor_axes(plots.bounds(ap_map, tracks))
    _draw_plan(axes, plan)
    onto_map = truth.alignment.inverse()
    true_aps = [
        replace(ap, position=tuple(onto_map(np.array(ap.position))))
        for ap in truth.true_aps.access_points
        if ap.position
    ]
    true_tracks = {
        device: replace(track, pose=onto_map(track.pose[:, :2]))
        for device, track in truth.true_tracks.items()
    }
    plots.draw_map(axes, ap_map, tracks, ApMap(tuple(true_aps)), true_tracks)
    return _svg(axes)


def accuracy_figure(
    ap_map: ApMap, tracks: Mapping[str, PoseSeries], plan: FloorPlan | None
) -> bytes:
    corners = plots.bounds(ap_map, tracks)
    size_m = corners[1] - corners[0]
    cells = np.ceil(GRID_CELLS * size_m / size_m.max()).astype(int)
    x, y = np.meshgrid(*map(np.linspace, corners[0], corners[1], cells))
    error_m = expected_error_m(ap_map, np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    axes = plots.floor_axes(corners)
    image = axes.imshow(
        np.ma.masked_invalid(error_m),
        cmap="YlOrRd",
        norm=BoundaryNorm(ERROR_LEVELS_M, 256, extend="max"),
        origin="lower",
        extent=(x.min(), x.max(), y.min(), y.max()),
        interpolation="none",
    )
    _draw_plan(axes, plan)
    plots.draw_aps(axes, ap_map)
    scale = axes.inset_axes((1.02, 0.0, 0.025, 1.0))
    plots.figure_of(axes).colorbar(image, cax=scale, label="expected error (m)")
    return _svg(axes)


def calibration_figure(ap_map: ApMap) -> bytes:
    axes = plots.chart_axes("raw range (m)", "correction (m)")
    for number, device in enumerate(ap_map.devices):
        raw_m = np.linspace(*device.calibration.interval_m)
        correction_m = device.calibration.true_range(raw_m) - raw_m
        axes.plot(raw_m, correction_m, color=plots.device_colour(number))
    if len(ap_map.devices) <= len(plots.DEVICE_COLOURS):
        # A legend leaves out a label that begins with an underscore.
        axes.legend([f" {plots.plain(device.id)}" for device in ap_map.devices], frameon=False)
    return _svg(axes)


def error_figure(errors_m: Mapping[str, Floats]) -> bytes:
    return _svg(plots.distribution_axes(errors_m, "error (m)"))


def _draw_plan(axes: Axes, plan: FloorPlan | None) -> None:
    """Draw the walls as a black veil, which leaves the colours of the free floor true."""
    if plan:
        x, y, yaw = plan.origin
        veil = np.zeros((*plan.brightness.shape, 4), np.uint8)
        veil[..., 3] = WALL_OPACITY * (255 - plan.brightness)
        axes.imshow(
            veil,
            extent=(0, plan.size_m[0], 0, plan.size_m[1]),
            transform=Affine2D().rotate(yaw).translate(x, y) + axes.transData,
            interpolation="none",
        )


def _svg(axes: Axes) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context(_SVG_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        plots.figure_of(axes).savefig(
            buffer, format="svg", dpi=150, bbox_inches="tight", metadata={"Date": None}
        )
    return buffer.getvalue()
