"""A map with its tracks drawn from above, and plain charts."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from ftm_localization.cli.text import printable
from ftm_localization.model.advice import SIGMAS_95, ellipse, next_stop
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.arrays import Floats
from ftm_localization.model.bssid import bssid_number, is_address
from ftm_localization.model.pose import PoseSeries

# Each status has a shape of its own, so that no reader needs to tell the colours apart.
STATUS_STYLES = {
    ApStatus.ANCHOR: ("#0b5cad", "s"),
    ApStatus.LOCATED: ("#1a7f37", "o"),
    ApStatus.AMBIGUOUS: ("#b26a00", "D"),
    ApStatus.SUSPECT: ("#cf222e", "X"),
    ApStatus.MOVED: ("#8250df", "P"),
    ApStatus.PENDING: ("#6e7781", "v"),
    ApStatus.ELSEWHERE: ("#6e7781", "x"),
}
DEVICE_COLOURS = ("#e8590c", "#1c7ed6", "#9c36b5", "#0c9488", "#d6336c", "#8a7d14")
MAX_LABELLED_APS, MAX_LABEL_LENGTH = 60, 24
MAX_TRACK_POINTS = 30_000
MAX_JOINED_STEP_M = 5.0  # a longer step is a new fix, not a way that the device went
WIDTH_IN, MARGIN_M = 10.0, 4.0
CHART_SIZE_IN = (5.2, 2.9)  # still legible at the width of a phone


def save_map_picture(
    path: Path,
    ap_map: ApMap,
    tracks: Mapping[str, PoseSeries],
    truth: ApMap | None = None,
    true_tracks: Mapping[str, PoseSeries] | None = None,
) -> None:
    axes = floor_axes(bounds(ap_map, tracks))
    draw_map(axes, ap_map, tracks, truth or ApMap(), true_tracks or {})
    figure_of(axes).savefig(path, dpi=130, bbox_inches="tight")


def bounds(ap_map: ApMap, tracks: Mapping[str, PoseSeries]) -> Floats:
    """The lower left and upper right corners of the floor that is worth showing."""
    places = (place for ap in ap_map.access_points for place in (ap.position, *other_places(ap)))
    points = np.vstack(
        [
            np.reshape([place for place in places if place], (-1, 2)),
            # The first poses, before the filter has settled, can be far outside.
            *(np.percentile(track.pose[:, :2], (1, 99), axis=0) for track in tracks.values()),
        ]
    )
    points = points if len(points) else np.zeros((1, 2))
    return np.array([points.min(axis=0) - MARGIN_M, points.max(axis=0) + MARGIN_M])


def floor_axes(corners: Floats) -> Axes:
    width_m, depth_m = corners[1] - corners[0]
    height_in = float(np.clip(WIDTH_IN * depth_m / width_m, 2.5, WIDTH_IN))
    axes = Figure(figsize=(WIDTH_IN, height_in)).add_subplot()
    axes.set(xlim=corners[:, 0], ylim=corners[:, 1], xlabel="x (m)", ylabel="y (m)", aspect="equal")
    axes.ticklabel_format(useOffset=False, style="plain")
    return axes


def distribution_axes(errors_m: Mapping[str, Floats], quantity: str) -> Axes:
    axes, share = chart_axes(quantity, "share within"), np.linspace(0, 1, 201)
    for name, error_m in errors_m.items():
        ranked = np.sort(error_m)[np.maximum(np.ceil(share * len(error_m)).astype(int) - 1, 0)]
        axes.step(ranked, share, where="post", label=name)
    widest_m = max(np.percentile(error_m, 95) for error_m in errors_m.values())
    axes.set(xlim=(0, 1.4 * widest_m + 0.01), ylim=(0, 1.02))
    axes.legend(loc="lower right", frameon=False)
    return axes


def chart_axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=CHART_SIZE_IN).add_subplot(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    return axes


def figure_of(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def draw_map(
    axes: Axes,
    ap_map: ApMap,
    tracks: Mapping[str, PoseSeries],
    truth: ApMap,
    true_tracks: Mapping[str, PoseSeries],
) -> None:
    for number, line in enumerate(track_lines(true_tracks).values()):
        axes.plot(*line.T, color="#b8bec5", lw=1.5, label=None if number else "true track")
    for number, (device, line) in enumerate(track_lines(tracks).items()):
        label = f"track of {plain(device)}" if len(tracks) <= len(DEVICE_COLOURS) else None
        axes.plot(*line.T, color=device_colour(number), lw=0.8, alpha=0.8, label=label)
    draw_aps(axes, ap_map)
    for ap in ap_map.access_points:
        if ap.position:
            _draw_doubt(axes, ap, ap.position)
    if true_places := [ap.position for ap in truth.access_points if ap.position]:
        axes.plot(*np.transpose(true_places), "k+", ms=7, label="true AP", zorder=5)
    if hint := next_stop(ap_map):
        axes.plot(*hint.position, "*", ms=20, mfc="none", mec="#cf222e", label="go here next")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, frameon=False)


def draw_aps(axes: Axes, ap_map: ApMap) -> None:
    placed = {ap: ap.position for ap in ap_map.access_points if ap.position}
    few = len(placed) <= MAX_LABELLED_APS
    for status, (colour, marker) in STATUS_STYLES.items():
        if places := [place for ap, place in placed.items() if ap.status == status]:
            x, y = np.transpose(places)
            size = 8 if few else 5
            axes.plot(x, y, marker, c=colour, mec="white", ms=size, label=status.value, zorder=4)
    labels = short_labels(ap_map)
    for ap, place in placed.items() if few else ():
        label = plain(labels[ap.bssid])
        axes.annotate(label, place, (6, 6), textcoords="offset points", size=8, zorder=6)


def device_colour(number: int) -> str:
    return DEVICE_COLOURS[number % len(DEVICE_COLOURS)]


def plain(name: str) -> str:
    """A user's name as a short label, in which dollar signs start no formula."""
    return printable(clipped(name)).replace("$", r"\$")


def clipped(name: str) -> str:
    return name if len(name) <= MAX_LABEL_LENGTH else name[: MAX_LABEL_LENGTH - 1] + "…"


def short_labels(ap_map: ApMap) -> dict[str, str]:
    """Each AP's name, or as much of the end of its address as tells it from the others."""
    unnamed = [ap.bssid for ap in ap_map.access_points if not ap.name]
    digits = {b: b.replace(":", "") for b in unnamed if is_address(bssid_number(b))}
    kept = next(n for n in (4, 6, 12) if len({d[-n:] for d in digits.values()}) == len(digits))
    labels = {ap.bssid: ap.label for ap in ap_map.access_points}
    return labels | {bssid: f"AP {own[-kept:]}" for bssid, own in digits.items()}


def other_places(ap: AccessPoint) -> list[tuple[float, float]]:
    contradicted = ap.survey if ap.status == ApStatus.SUSPECT else None
    return [place for place in (ap.alternative, contradicted) if place]


def _draw_doubt(axes: Axes, ap: AccessPoint, position: tuple[float, float]) -> None:
    colour, marker = STATUS_STYLES[ap.status]
    if ap.covariance:
        long_m, short_m, angle = ellipse(ap.covariance)
        width_m, height_m = (2 * SIGMAS_95 * sigma_m for sigma_m in (long_m, short_m))
        patch = Ellipse(
            position, width_m, height_m, angle=math.degrees(angle), fc=colour, alpha=0.2
        )
        axes.add_artist(patch)
    for other in other_places(ap):
        axes.plot(*zip(position, other), ":", color=colour, marker=marker, mfc="none", lw=1)


def track_lines(tracks: Mapping[str, PoseSeries]) -> dict[str, Floats]:
    """The tracks, thinned to what a picture can show, and broken where they jump."""
    stride = 1 + sum(len(track.pose) for track in tracks.values()) // MAX_TRACK_POINTS
    lines = {}
    for device, track in tracks.items():
        line = track.pose[::stride, :2]
        step_m = np.hypot(*np.diff(line, axis=0).T)
        lines[device] = np.insert(
            line, np.flatnonzero(step_m > stride * MAX_JOINED_STEP_M) + 1, np.nan, 0
        )
    return lines
