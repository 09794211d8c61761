"""Moved APs and wrong surveys, on real recordings and in simulation.

python -m benchmarks.soak_upkeep [--faults 2] [--moves 12] [--seed 3]

`--faults` is the number of each kind for each real recording, `--moves` that of simulated sites.
"""

from __future__ import annotations

import argparse
import itertools
import math
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
from support.site_faults import (
    alarms,
    error_m,
    flushed,
    having,
    maps_online,
    mean_error_m,
    mistyped,
    moved_halfway,
    swapped,
)

from benchmarks.cases import Case, available
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.scan import Scan, ranges_of
from ftm_localization.pipeline import learn
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.events import MoveAp
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

FOUND_M, WORSE_M, OTHERS_M, FLAGGED_S = 2.0, 0.3, 1.5, 60.0
MOVE_M, TYPO_M, NEAR_M, ANCHORS = 5.0, 10.0, 5.0, 6
TYPOS_M = ((TYPO_M, 0), (0, TYPO_M), (-TYPO_M, 0), (0, -TYPO_M))
# With its own anchors, no unchanged recording has an AP `located` this far off.
MISPLACED_M = 4.0
# A recording can show a move only if it has this many ranges from near each of the two places.
PASSING_M, PASSING_RANGES = 7.0, 20
MAPPING_S, WATCHING_S = 450.0, 400.0


@dataclass(frozen=True)
class Outcome:
    title: str
    figures: str
    holds: bool


def learned_online(scans: list[Scan], anchors: ApMap) -> tuple[ApMap, list[ApMap]]:
    """The map that `ftm replay` ends with, and those on the way."""
    learner = Learner(LearnerSettings(), anchors)
    maps = list(maps_online(learner, scans))
    return flushed(learner), maps


def real_moves(case: Case, count: int, seed: int = 0) -> Iterator[Outcome]:
    """First the recording as it is. Then APs take others' places: alone, by swapping, anchors."""
    scans, anchors, truth = case.scans(), case.anchors, case.truth
    clean, on_the_way = learned_online(scans, anchors)
    raised = set().union(*map(alarms, (clean, *on_the_way, learn(scans, anchors))))
    yield Outcome(f"{case.name}, unchanged", f"{len(raised)} alarms", not raised)

    unknown = [ap for ap in truth.access_points if ap.bssid not in anchors.by_bssid]
    early, late = (_passed(half) for half in (scans[: len(scans) // 2], scans[len(scans) // 2 :]))
    pairs = [
        (one, other)
        for one, other in itertools.product(truth.access_points, unknown)
        if one != other and bssid_number(one.bssid) in early and bssid_number(other.bssid) in late
    ]
    learned, surveyed = (
        _some([pair for pair in pairs if (pair[0] in unknown) == kind], count, seed)
        for kind in (True, False)
    )
    faults = [
        *itertools.product(learned, (False, True)),
        *((pair, False) for pair in surveyed[: count // 2]),
    ]
    for (one, other), swap in faults:
        found = learned_online(moved_halfway(scans, one.bssid, other.bssid, swap), anchors)[0]
        rest = [ap for ap in unknown if ap not in (one, other)]
        off_m = error_m(found, one.bssid, other.position)
        worse_m = mean_error_m(found, rest) - mean_error_m(clean, rest) if rest else 0.0
        ap, kind = found.by_bssid[one.bssid], "AP" if one in unknown else "anchor"
        yield Outcome(
            f"{case.name}, {kind} {one.bssid} {'swapped with' if swap else 'to'} {other.bssid}",
            f"{ap.status.value}, {off_m:.2f} m from its new place, the rest {worse_m:+.2f} m",
            bool(ap.previous) and off_m <= FOUND_M and worse_m <= WORSE_M,
        )


def _passed(scans: list[Scan]) -> set[int]:
    ranges = ranges_of(scans)
    bssids, counts = np.unique(ranges["bssid"][ranges["range_m"] < PASSING_M], return_counts=True)
    return set(bssids[counts >= PASSING_RANGES].tolist())


def _some(choices: list, count: int, seed: int = 0) -> list:
    return [choices[at] for at in np.random.default_rng(seed).permutation(len(choices))[:count]]


def six_anchors(case: Case) -> ApMap:
    """The case's own, and then each time the AP that is furthest from those so far."""
    chosen: list[AccessPoint] = list(case.anchors.access_points)
    truth = case.truth.access_points
    while len(chosen) < ANCHORS:
        chosen.append(
            max(truth, key=lambda a: min(math.dist(a.position, b.position) for b in chosen))
        )
    return ApMap(tuple(chosen))


def real_surveys(case: Case, count: int, seed: int = 0) -> Iterator[Outcome]:
    scans, anchors, truth = case.scans(), six_anchors(case), case.truth
    others = [ap for ap in truth.access_points if ap.bssid not in anchors.by_bssid]
    if not others:
        return
    pairs = _some(list(itertools.combinations(anchors.access_points, 2)), count, seed)
    typos = _some(list(itertools.product(anchors.access_points, TYPOS_M)), count, seed)
    faults = [
        ("six good anchors", anchors, set()),
        *(
            (f"{a.bssid} and {b.bssid} swapped", swapped(anchors, a, b), {a.bssid, b.bssid})
            for a, b in pairs
        ),
        *(
            (f"{a.bssid} mistyped by {by_m}", mistyped(anchors, a, by_m), {a.bssid})
            for a, by_m in typos
        ),
    ]
    for title, survey, wrong in faults:
        found = learn(scans, survey)
        suspects, off_m = having(found, ApStatus.SUSPECT), mean_error_m(found, others)
        exact = suspects == wrong == alarms(found)
        yield Outcome(
            f"{case.name}, {title}",
            f"{len(suspects & wrong)} named rightly, {len(alarms(found) - wrong)} wrongly,"
            f" the other APs {off_m:.2f} m off",
            exact and off_m <= OTHERS_M,
        )


def real_typos_among_few(case: Case, count: int, seed: int = 0) -> Iterator[Outcome]:
    """The case's own anchors may be too few to name the wrong one, but it must place no AP."""
    scans, anchors, truth = case.scans(), case.anchors, case.truth.by_bssid
    for ap, by_m in _some(list(itertools.product(anchors.access_points, TYPOS_M)), count, seed):
        found = learn(scans, mistyped(anchors, ap, by_m))
        off_m = [error_m(found, b, truth[b].position) for b in having(found, ApStatus.LOCATED)]
        suspects, worst_m = having(found, ApStatus.SUSPECT), max(off_m, default=0.0)
        yield Outcome(
            f"{case.name}, {ap.bssid} mistyped by {by_m}",
            f"{'' if ap.bssid in suspects else 'not '}among {len(suspects)} suspects;"
            f" {len(off_m)} APs located, the worst {worst_m:.2f} m off",
            worst_m <= MISPLACED_M,
        )


def simulated_move(seed: int) -> Outcome:
    """By turns a phone or a robot, an anchor or not. The AP moves towards the site's middle.

    The first pass is when the device comes within `NEAR_M` of the new place, or else closest.
    """
    site = make_site(("hall", "L", "corridor")[seed % 3], seed=seed)
    agent = (robot(), Agent())[seed % 2]
    ap = (site.unknown, site.anchors.access_points)[seed // 2 % 2][0]
    inwards = site.waypoints.mean(axis=0) - ap.position
    to = tuple((ap.position + MOVE_M * inwards / np.hypot(*inwards)).tolist())
    events = [MoveAp(MAPPING_S, ap.bssid, to)]
    run = simulate(site, [agent], MAPPING_S + WATCHING_S, seed, events=events)
    track = run.tracks[agent.device]
    away_m = np.where(track.stamp_s < MAPPING_S, np.inf, np.hypot(*(track.pose[:, :2] - to).T))
    near = away_m <= max(NEAR_M, away_m.min())
    found, maps = learned_online(run.scans, site.anchors)
    flagged_s = min(
        (m.stamp_s for m in maps if m.stamp_s > MAPPING_S and ap.bssid in alarms(m)), default=np.inf
    )
    delay_s, off_m = flagged_s - track.stamp_s[near][0], error_m(found, ap.bssid, to)
    return Outcome(
        f"simulated site {seed}, {'an anchor' if ap.survey else 'an AP'} moved, a {agent.device}",
        f"flagged {delay_s:+.0f} s from the first pass;"
        f" ends {found.by_bssid[ap.bssid].status.value}, {off_m:.2f} m off,"
        f" {len(alarms(found) - {ap.bssid})} false alarms",
        delay_s <= FLAGGED_S and off_m <= FOUND_M and alarms(found) == {ap.bssid},
    )


def _all_of(outcomes: Callable[..., Iterator[Outcome]], *args: object) -> list[Outcome]:
    return list(outcomes(*args))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=2)
    parser.add_argument("--moves", type=int, default=12)
    parser.add_argument("--seed", type=int, default=3, help="of the faults")
    args, missed = parser.parse_args(), False
    cases = [case for case in available() if case.is_real and case.anchors.access_points]
    with ProcessPoolExecutor() as pool:

        def on_cases(outcomes: Callable[..., Iterator[Outcome]]) -> Iterator[Outcome]:
            jobs = [pool.submit(_all_of, outcomes, case, args.faults, args.seed) for case in cases]
            return (outcome for job in jobs for outcome in job.result())

        first = args.seed * args.moves
        for title, outcomes in (
            ("Real moves", on_cases(real_moves)),
            ("Wrong surveys", on_cases(real_surveys)),
            ("Typos among four anchors", on_cases(real_typos_among_few)),
            ("Simulated moves", pool.map(simulated_move, range(first, first + args.moves))),
        ):
            held = []
            for outcome in outcomes:
                held.append(outcome.holds)
                verdict = "ok  " if outcome.holds else "MISS"
                print(f"{verdict} {outcome.title}: {outcome.figures}", flush=True)
            print(f"{title}: {sum(held)} of {len(held)} hold.")
            missed |= not all(held)
    sys.exit(missed)


if __name__ == "__main__":
    main()
