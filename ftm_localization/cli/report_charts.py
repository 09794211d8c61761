"""The report's charts, each as the URL of an SVG picture."""

from __future__ import annotations

import io
import warnings
from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from ftm_localization.cli import plots
from ftm_localization.cli.templating import data_url
from ftm_localization.evaluation import TrackErrors
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.arrays import Floats

MAX_CHART_POINTS = 1000
# Text stays text, for the browser to draw in any script, and the same input gives the same file.
_SVG_SETTINGS: dict[Any, str] = {"svg.fonttype": "none", "svg.hashsalt": "ftm"}


def calibration_chart(ap_map: ApMap) -> str:
    axes = plots.chart_axes("raw range (m)", "correction (m)")
    for number, device in enumerate(ap_map.devices):
        raw_m = np.linspace(*device.calibration.interval_m)
        correction_m = device.calibration.true_range(raw_m) - raw_m
        axes.plot(raw_m, correction_m, color=plots.device_colour(number))
    if len(ap_map.devices) <= len(plots.DEVICE_COLOURS):
        # A legend leaves out a label that begins with an underscore.
        axes.legend([f" {plots.plain(device.id)}" for device in ap_map.devices], frameon=False)
    return _url(axes)


def distribution_chart(errors_m: Mapping[str, Floats]) -> str:
    return _url(plots.distribution_axes(errors_m, "error (m)"))


def error_over_time_chart(errors: Mapping[str, TrackErrors]) -> str:
    """One device's errors. Each point is the worst of the poses that it stands for."""
    axes = plots.chart_axes("time (min)", "error (m)")
    start_s = min(own.stamp_s.min() for own in errors.values())
    for name, own in errors.items():
        first = np.arange(0, len(own.stamp_s), 1 + len(own.stamp_s) // MAX_CHART_POINTS)
        worst_m = np.maximum.reduceat(own.error_m, first)
        axes.plot((own.stamp_s[first] - start_s) / 60, worst_m, lw=1, label=name)
    axes.set_ylim(bottom=0)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncol=2, frameon=False)
    return _url(axes)


def _url(axes: Axes) -> str:
    buffer = io.BytesIO()
    with matplotlib.rc_context(_SVG_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        plots.figure_of(axes).savefig(
            buffer, format="svg", bbox_inches="tight", metadata={"Date": None}
        )
    return data_url(buffer.getvalue(), "image/svg+xml")
