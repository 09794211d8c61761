"""The joint solver beside GTSAM and the paper's method, and the speed of `ftm replay`.

FTM_CASES=FOLDER python -m benchmarks.bench_solver [--only solve|cold|replay]
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import time
from collections.abc import Callable
from typing import TypeVar

import gtsam
import numpy as np

from benchmarks import cases
from ftm_localization.evaluation import ap_errors
from ftm_localization.learning.history import History
from ftm_localization.learning.joint.fitting import polished
from ftm_localization.learning.joint.hypothesis import FINE, Hypothesis, at_resolution
from ftm_localization.learning.joint.noise import Noise
from ftm_localization.learning.joint.objective import minimize
from ftm_localization.learning.joint.placement import placed_track
from ftm_localization.learning.joint.problem import Problem, problem_of
from ftm_localization.learning.joint.roster import Roster, as_points
from ftm_localization.learning.joint.start import blank_estimate
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.arrays import Points
from ftm_localization.pipeline import learn, replay

Result = TypeVar("Result")
START_ERROR_M, ROBOT_SPEED_M_S = 2.0, 0.3
# GTSAM is shown at the best of these: Cauchy width, random walk per root second, longest range,
# and whether it gets the joint solver's knots with one range to each AP, or every keyframe.
GTSAM_GRID = ((0.3, 1.0), (0.3, 1.0), (10.0, 15.0, 25.0, 200.0), (False, True))
AS_PUBLISHED = LearnerSettings(method="paper", paper_starts=1, paper_windows=1)


def timed(job: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """The result, and the least CPU time of the repeats."""
    times_s = []
    for _ in range(repeats):
        began_s = time.process_time()
        result = job()
        times_s.append(time.process_time() - began_s)
    return result, min(times_s)


def common_start(case: cases.Case) -> tuple[Problem, Hypothesis, Points]:
    """Each unknown AP 2 m from its place, so that both solvers are in the right basin."""
    learner = Learner(LearnerSettings(), case.anchors)
    for scan in case.scans():
        learner.add(scan)
    evidence = learner.snapshot(final=True).evidence
    full = problem_of(evidence, 0j)
    priors = Roster.of(evidence, case.anchors.by_bssid, History()).priors(0j)
    truth = as_points([case.truth.by_bssid[bssid].position for bssid in evidence.bssids])
    bearing = np.exp(2j * np.pi * np.random.default_rng(0).random(len(truth)))
    problem = at_resolution(full, ROBOT_SPEED_M_S, FINE)
    estimate = blank_estimate(problem, priors)
    estimate = estimate.with_ap_places(truth + ~priors.given * START_ERROR_M * bearing)
    start = Hypothesis(problem, estimate, Noise.assumed(full, estimate), priors)
    return full, start.but(estimate.with_track(placed_track(start, full.heard))), truth


def gtsam_solve(
    start: Hypothesis, cauchy_m: float, walk_m: float, longest_m: float
) -> tuple[Points, float]:
    """Levenberg-Marquardt on range factors. Building the graph is not timed."""
    problem, estimate, models = start.problem, start.estimate, gtsam.noiseModel
    ranges, first_knot = problem.ranges, problem.ap_count
    graph, values = gtsam.NonlinearFactorGraph(), gtsam.Values()
    for key, place in enumerate(np.append(estimate.ap_places, estimate.track[:, 0])):
        values.insert(key, np.array([place.real, place.imag]))
        sigma_m = 0.1 if key < first_knot and start.priors.given[key] else 1000.0
        graph.add(
            gtsam.PriorFactorPoint2(key, values.atPoint2(key), models.Isotropic.Sigma(2, sigma_m))
        )
    for knot in np.flatnonzero(problem.gap_s).tolist():
        walk = models.Isotropic.Sigma(2, walk_m * problem.gap_s[knot] ** 0.5)
        graph.add(
            gtsam.BetweenFactorPoint2(first_knot + knot - 1, first_knot + knot, np.zeros(2), walk)
        )
    robust = models.Robust.Create(
        models.mEstimator.Cauchy.Create(1.0), models.Isotropic.Sigma(1, cauchy_m)
    )
    rise_m = start.priors.z_m[ranges.ap] - ranges.height_m
    flat_m = np.sqrt((ranges.raw_m**2 - rise_m**2).clip(0.01))
    for row in np.flatnonzero(flat_m < longest_m):
        ends = first_knot + int(ranges.knot[row]), int(ranges.ap[row])
        graph.add(gtsam.RangeFactor2(*ends, flat_m[row], robust))
    solved, time_s = timed(lambda: gtsam.LevenbergMarquardtOptimizer(graph, values).optimize(), 2)
    return np.array([complex(*solved.atPoint2(ap)) for ap in range(first_knot)]), time_s


def solve_rows(recorded: list[cases.Case]) -> None:
    starts = {case.name: common_start(case) for case in recorded if case.is_intel}

    def error_m(name: str, places: Points) -> float:
        _, start, truth = starts[name]
        return float(abs(places - truth)[~start.priors.given].mean())

    def peer(name: str, setting: tuple[float, float, float, bool]) -> tuple[float, float]:
        full, start, _ = starts[name]
        start = (
            dataclasses.replace(start, problem=start.problem.merged())
            if setting[3]
            else start.on(full)
        )
        places, time_s = gtsam_solve(start, *setting[:3])
        return error_m(name, places), time_s

    tuned = {s: {name: peer(name, s) for name in starts} for s in itertools.product(*GTSAM_GRID)}
    means = {setting: np.mean([*results.values()], axis=0) for setting, results in tuned.items()}
    best, fastest = (min(means, key=lambda setting: means[setting][k]) for k in (0, 1))
    print(f"GTSAM's most accurate setting is {best}, and its fastest {fastest}.\n")
    print("| one solve | joint | GTSAM, best | GTSAM, fastest | joint, learning its noise too |")
    print("|---|---|---|---|---|")
    for name, (full, start, _) in starts.items():
        end, own_s = timed(
            lambda s=start: minimize(s.objective(s.free(), 1.5), s.estimate, 100, 0.3), 5
        )
        whole, whole_s = timed(lambda s=start, f=full: polished(s, f), 3)
        peers = [tuned[setting][name] for setting in (best, fastest)]
        cells = [f"{1e3 * own_s:.0f} ms, {error_m(name, end.estimate.ap_places):.2f} m"]
        cells += [f"{1e3 * s:.0f} ms ({s / own_s:.1f} times), {m:.2f} m" for m, s in peers]
        cells += [f"{1e3 * whole_s:.0f} ms, {error_m(name, whole.estimate.ap_places):.2f} m"]
        print(f"| {name} | {' | '.join(cells)} |")


def mean_error_m(ap_map: ApMap, case: cases.Case) -> float:
    return float(np.mean([*ap_errors(ap_map, case.truth).values()]))


def cold_rows(recorded: list[cases.Case]) -> None:
    print("| cold learn | joint | the paper's 1000 iterations | times as fast |\n|---|---|---|---|")
    for case in recorded:
        scans, anchors = case.scans(), case.anchors
        own, own_s = timed(lambda s=scans, a=anchors: learn(s, a), 2)
        paper, paper_s = timed(lambda s=scans, a=anchors: learn(s, a, AS_PUBLISHED))
        print(
            f"| {case.name} | {own_s:.2f} s, {mean_error_m(own, case):.2f} m "
            f"| {paper_s:.1f} s, {mean_error_m(paper, case):.2f} m | {paper_s / own_s:.1f} |",
            flush=True,
        )


def replay_rows(recorded: list[cases.Case]) -> None:
    print("| replay | recording | CPU time | times real time |\n|---|---|---|---|")
    for case in recorded:
        scans = case.scans()
        time_s = timed(lambda s=scans, c=case: replay(s, c.anchors))[1]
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
            rows(recorded)
            print()


if __name__ == "__main__":
    main()
