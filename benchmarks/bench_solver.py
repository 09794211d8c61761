"""The joint solver beside GTSAM and the paper's method, and the speed of `ftm replay`.

FTM_CASES=FOLDER python -m benchmarks.bench_solver [--only solve|cold|replay]
"""

from __future__ import annotations

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import gtsam
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import cases
from benchmarks.bench_commands import cpu_seconds
from ftm_localization.evaluation import ap_errors
from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.formats.recording import read_recording
from ftm_localization.learning.faults import Faults
from ftm_localization.learning.graph.building import graph_of
from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.noise import Noise
from ftm_localization.learning.graph.objective import Objective, minimize
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.landmarks import Landmarks, as_points
from ftm_localization.learning.search.placement import retraced
from ftm_localization.learning.search.refinement import FINE, at_resolution, refined, resampled
from ftm_localization.learning.search.starts import blank_state
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.ap_map import ApMap, anchor
from ftm_localization.model.arrays import Points
from ftm_localization.pipeline import replay

Result = TypeVar("Result")
START_ERROR_M, ROBOT_SPEED_M_S = 2.0, 0.3
# GTSAM is shown at the best of these: Cauchy width, random walk per root second, longest range,
# and whether it gets the joint solver's nodes with one range to each AP, or every keyframe.
GTSAM_GRID = ((0.3, 1.0), (0.3, 1.0), (10.0, 15.0, 25.0, 200.0), (False, True))
AS_PUBLISHED = ("--method", "paper", "--paper-starts", "1", "--paper-windows", "1")


def timed(job: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """The result, and the least CPU time of the repeats."""
    times_s = []
    for _ in range(repeats):
        began_s = time.process_time()
        result = job()
        times_s.append(time.process_time() - began_s)
    return result, min(times_s)


class Start(NamedTuple):
    full: FactorGraph
    landmarks: Landmarks
    noise: Noise
    objective: Objective
    hypothesis: Hypothesis
    truth: Points


def common_start(case: cases.Case) -> Start:
    """Each unknown AP 2 m from its place, so that both solvers are in the right basin."""
    learner = Learner(LearnerSettings(), case.anchors)
    for scan in case.scans():
        learner.add(scan)
    evidence = learner.snapshot(final=True).evidence
    full = graph_of(evidence, 0j)
    landmarks = Landmarks(evidence, case.anchors.by_bssid, 0j, full.scale)
    priors = landmarks.priors(Faults())
    truth = as_points([case.truth.by_bssid[bssid].position for bssid in evidence.bssids])
    bearing = np.exp(2j * np.pi * np.random.default_rng(0).random(len(truth)))
    graph = at_resolution(full, ROBOT_SPEED_M_S, FINE)
    state = blank_state(graph, priors)
    state = state.with_ap_positions(truth + ~priors.given * START_ERROR_M * bearing)
    noise = Noise.assumed(full, state, LearnerSettings())
    speed_m_s = np.full(len(state.track), ROBOT_SPEED_M_S)
    state = retraced(Objective.of(graph, state, noise, priors, speed_m_s), state)
    objective = Objective.of(graph, state, noise, priors, speed_m_s)
    return Start(full, landmarks, noise, objective, Hypothesis(graph.nodes, state, Faults()), truth)


def gtsam_solve(
    start: Start, cauchy_m: float, walk_m: float, longest_m: float, merged: bool
) -> tuple[Points, float]:
    """Levenberg-Marquardt on range factors. Building the graph is not timed."""
    ours = start.objective.graph.merged() if merged else start.full
    state, priors = start.hypothesis.on(ours.nodes).state, start.objective.priors
    ranges, first_node, models = ours.ranges, ours.ap_count, gtsam.noiseModel
    graph, values = gtsam.NonlinearFactorGraph(), gtsam.Values()
    for key, place in enumerate(np.append(state.ap_positions, state.track[:, 0])):
        values.insert(key, np.array([place.real, place.imag]))
        sigma_m = 0.1 if key < first_node and priors.given[key] else 1000.0
        graph.add(
            gtsam.PriorFactorPoint2(key, values.atPoint2(key), models.Isotropic.Sigma(2, sigma_m))
        )
    for node in np.flatnonzero(ours.gap_s).tolist():
        walk = models.Isotropic.Sigma(2, walk_m * ours.gap_s[node] ** 0.5)
        graph.add(
            gtsam.BetweenFactorPoint2(first_node + node - 1, first_node + node, np.zeros(2), walk)
        )
    robust = models.Robust.Create(
        models.mEstimator.Cauchy.Create(1.0), models.Isotropic.Sigma(1, cauchy_m)
    )
    rise_m = priors.z_m[ranges.ap] - ranges.height_m
    flat_m = np.sqrt((ranges.raw_m**2 - rise_m**2).clip(0.01))
    for row in np.flatnonzero(flat_m < longest_m):
        ends = first_node + int(ranges.node[row]), int(ranges.ap[row])
        graph.add(gtsam.RangeFactor2(*ends, flat_m[row], robust))
    solved, time_s = timed(lambda: gtsam.LevenbergMarquardtOptimizer(graph, values).optimize(), 2)
    return np.array([complex(*solved.atPoint2(ap)) for ap in range(first_node)]), time_s


def solve_rows(recorded: list[cases.Case]) -> None:
    starts = {case.name: common_start(case) for case in recorded if case.is_intel}

    def error_m(name: str, places: Points) -> float:
        start = starts[name]
        return float(abs(places - start.truth)[~start.objective.priors.given].mean())

    def peer(name: str, setting: tuple[float, float, float, bool]) -> tuple[float, float]:
        places, time_s = gtsam_solve(starts[name], *setting)
        return error_m(name, places), time_s

    tuned = {s: {name: peer(name, s) for name in starts} for s in itertools.product(*GTSAM_GRID)}
    means = {setting: np.mean([*results.values()], axis=0) for setting, results in tuned.items()}
    best, fastest = (min(means, key=lambda setting: means[setting][k]) for k in (0, 1))
    print(f"GTSAM's most accurate setting is {best}, and its fastest {fastest}.\n")
    print("| one solve | joint | GTSAM, best | GTSAM, fastest | joint, learning its noise too |")
    print("|---|---|---|---|---|")
    for name, (full, landmarks, noise, objective, start, _) in starts.items():
        end, own_s = timed(partial(minimize, objective, start.state, 100, 0.1), 5)
        graph = resampled(full, start, FINE)
        whole, whole_s = timed(partial(refined, graph, landmarks, start, noise, 8), 3)
        peers = [tuned[setting][name] for setting in (best, fastest)]
        cells = [f"{1e3 * own_s:.0f} ms, {error_m(name, end.state.ap_positions):.2f} m"]
        cells += [f"{1e3 * s:.0f} ms ({s / own_s:.1f} times), {m:.2f} m" for m, s in peers]
        cells += [f"{1e3 * whole_s:.0f} ms, {error_m(name, whole.best.state.ap_positions):.2f} m"]
        print(f"| {name} | {' | '.join(cells)} |")


def mean_error_m(ap_map: ApMap, case: cases.Case) -> float:
    return float(np.mean([*ap_errors(ap_map, case.truth).values()]))


def whole_command(case: cases.Case, *options: str) -> tuple[float, float]:
    """The wall time of `ftm learn`, and its map's error."""
    inputs = [case.folder / "ranges.csv", "--anchors", case.folder / "anchors.csv"]
    height = ["--device-height", cases.INTEL_DEVICE_HEIGHT_M] if case.is_intel else []
    with tempfile.TemporaryDirectory() as folder:
        path, began_s = Path(folder, "map.yaml"), time.perf_counter()
        cpu_seconds("learn", *inputs, *height, *options, "-o", path)
        return time.perf_counter() - began_s, mean_error_m(read_map(path), case)


def cold_rows(recorded: list[cases.Case]) -> None:
    print("| `ftm learn` | joint | the paper's method | times as fast |\n|---|---|---|---|")
    for case in recorded:
        (own_s, own_m), (paper_s, paper_m) = whole_command(case), whole_command(case, *AS_PUBLISHED)
        print(
            f"| {case.name} | {own_s:.1f} s, {own_m:.2f} m "
            f"| {paper_s:.1f} s, {paper_m:.2f} m | {paper_s / own_s:.1f} |",
            flush=True,
        )


def replay_rows(recorded: list[cases.Case]) -> None:
    """With no heights given."""
    print("| replay | recording | CPU time | times real time |\n|---|---|---|---|")
    for case in recorded:
        scans = read_recording([case.folder / "ranges.csv"])
        anchors = ApMap(tuple(anchor(ap.bssid, *ap.position) for ap in case.anchors.access_points))
        time_s = timed(partial(replay, scans, anchors))[1]
        span_s = scans[-1].stamp_s - scans[0].stamp_s
        print(
            f"| {case.name} | {span_s:.0f} s | {time_s:.1f} s | {span_s / time_s:.0f} |", flush=True
        )


def main() -> None:
    tables = {"solve": solve_rows, "cold": cold_rows, "replay": replay_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=tables)
    only = parser.parse_args().only
    recorded = [case for case in cases.available() if case.anchors.access_points]
    for name, rows in tables.items():
        if recorded and only in (None, name):
            with threadpool_limits(1):  # as in a solve
                rows(recorded)
            print()


if __name__ == "__main__":
    main()
