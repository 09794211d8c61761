"""The counterparts of the paper's figures 4 to 8."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.bench_paper import Experiment
from ftm_localization.cli import plots
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.arrays import Floats

TRAJECTORY_S = 120.0  # a longer random walk hides itself


def draw_figures(experiment: Experiment, folder: Path) -> None:
    maps = experiment.scenarios()
    curves = {"raw": ApMap(), "learned": experiment.learned, "benchmark": experiment.truth}
    range_errors = {name: experiment.range_error_m(ap_map) for name, ap_map in curves.items()}
    pose_errors = {name: experiment.pose_error_m(ap_map) for name, ap_map in maps.items()}
    figures = {
        "4-convergence": _convergence(experiment),
        "5-training": _training(experiment),
        "6-range-error": _distribution(range_errors, "range error (m)"),
        "7-pose-error": _distribution(pose_errors, "pose error (m)"),
        "8-trajectories": _trajectories(experiment),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"figure-{name}.png", dpi=110, bbox_inches="tight")


def _convergence(experiment: Experiment) -> Figure:
    axes = plots.floor_axes(plots.bounds(experiment.truth, {}))
    for bssid in experiment.evidence.bssids:
        if bssid not in experiment.anchors.by_bssid:
            way = [snapshot.ap_map.by_bssid[bssid].position for snapshot in experiment.history]
            axes.plot(*np.transpose(way), ".-", lw=0.6, ms=4)
    plots.draw_map(axes, experiment.learned, {}, experiment.truth, {})
    axes.set_title("The unknown APs every 20 iterations, from the anchors' centre")
    return plots.figure_of(axes)


def _training(experiment: Experiment) -> Figure:
    figure, history = Figure(figsize=(14, 7.5), constrained_layout=True), experiment.history
    cost, *coefficients, ap_error, pose_error = figure.subplots(2, 3).flat
    iterations = [snapshot.iteration for snapshot in history]
    for index, name in enumerate(experiment.evidence.devices):
        colour = plots.device_colour(index)
        cost.semilogy(iterations, [each.costs[index] for each in history], c=colour, label=name)
        curves = np.array(
            [each.ap_map.by_device[name].calibration.coefficients for each in history]
        )
        benchmark = experiment.truth.by_device[name].calibration.coefficients
        for power, axes in zip((2, 1, 0), coefficients):
            axes.plot(iterations, curves[:, power], c=colour, label=name)
            axes.axhline(benchmark[power], c=colour, ls=":")
            _label(axes, f"c{power} (dotted: benchmark)")
    error_m = np.array([experiment.ap_error_m(each.ap_map) for each in history])
    ap_error.semilogy(iterations, error_m.mean(axis=1), label="MAE")
    ap_error.semilogy(iterations, np.sqrt((error_m**2).mean(axis=1)), label="RMSE")
    ap_error.semilogy(iterations, error_m.max(axis=1), label="maximum")
    for number, (name, ap_map) in enumerate(experiment.scenarios().items()):
        maps = [each.ap_map for each in history] if ap_map is experiment.learned else [ap_map]
        mean_m = np.resize([experiment.pose_error_m(each).mean() for each in maps], len(history))
        pose_error.semilogy(iterations, mean_m, c=f"C{number}", label=name)
    _label(cost, "cost")
    _label(ap_error, "AP error (m)")
    _label(pose_error, "mean pose error (m)")
    return figure


def _label(axes: Axes, quantity: str) -> None:
    axes.set(xlabel="iteration", ylabel=quantity)
    axes.legend(frameon=False)


def _distribution(errors_m: dict[str, Floats], quantity: str) -> Figure:
    return plots.figure_of(plots.distribution_axes(errors_m, quantity))


def _trajectories(experiment: Experiment) -> Figure:
    figure, device = Figure(figsize=(16, 4.5)), experiment.evidence.devices[-1]
    true = experiment.true_tracks[device]
    for axes, (name, ap_map) in zip(figure.subplots(1, 3), experiment.scenarios().items()):
        track = experiment.tracks(ap_map)[device]
        for series, style in ((true, {"c": "#a6dba0", "lw": 9}), (track, {"c": "k", "lw": 0.8})):
            axes.plot(*series.pose[series.stamp_s < true.stamp_s[0] + TRAJECTORY_S, :2].T, **style)
        plots.draw_aps(axes, ap_map)
        axes.set(title=f"{device}: {name}", xlabel="x (m)", aspect="equal")
    return figure
