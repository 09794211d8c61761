"""Random starts, kidnappings and reboots of a simulated robot that is given no pose.

python -m benchmarks.soak_relocalization [--trials 100] [--first-site 0]

The bar is for the map that the robot has learned on an earlier drive. That is what a user has, so
the learner's errors count. The same trials are printed for two more maps, to tell whose a miss is:
one learned on that drive with every AP surveyed, and the plain survey, which has neither the
robot's calibration nor a multipath layer.
"""

from __future__ import annotations

import argparse
import cmath
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ftm_localization.model.ap_map import ApMap, anchor
from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose import TrackingState
from ftm_localization.model.pose_history import wrapped
from ftm_localization.pipeline import learn
from ftm_localization.simulation.agent import ROBOT_SPEED_M_S, Agent, robot
from ftm_localization.simulation.events import Kidnap
from ftm_localization.simulation.run import Run, simulate
from ftm_localization.simulation.site import Site, make_site
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.tracker import Tracker

SHAPES = ("corridor", "L", "hall")
TRIALS_A_SITE, TOUR_S_PER_AP = 5, 50.0
DRIVE_M, WITHIN_M, SHARE_WITHIN = 10.0, 1.5, 0.99
LEARNED, SURVEYED, PLAIN = "the robot's map", "its map with every AP surveyed", "a plain survey"
LEG_S = 3 * DRIVE_M / ROBOT_SPEED_M_S  # before the kidnapping, and again after it
DRIVE_S, PARKED_S, WATCHED_S, RESUME_S, MOVED_M = 60.0, 10.0, 30.0, 10.0, 5.0


@dataclass(frozen=True, eq=False)
class Leg:
    """From a start or a kidnapping on. Each array begins once the robot has driven `DRIVE_M`."""

    error_m: Floats
    heading_error_rad: Floats
    jump_m: Floats  # how far each new map -> odom moves the robot


class Case(NamedTuple):
    site: Site
    agent: Agent
    ap_map: ApMap
    seed: int


def cases(count: int, kind: str = LEARNED, first_site: int = 0) -> Iterator[Case]:
    """A few trials share a site, its robot and its map."""
    for first in range(0, count, TRIALS_A_SITE):
        number = first_site + first // TRIALS_A_SITE
        site = make_site(SHAPES[number % len(SHAPES)], aps=8 + number % 9, seed=number)
        base = "holonomic" if number % 2 else "differential"
        agent = robot(base=base, antenna_offset_m=(0.2, 0.1))
        ap_map = site.truth
        if kind != PLAIN:
            tour = simulate(site, [agent], TOUR_S_PER_AP * len(site.access_points), seed=count)
            ap_map = learn(tour.scans, site.anchors if kind == LEARNED else _survey(site.truth))
        for seed in range(number * TRIALS_A_SITE, (number + 1) * TRIALS_A_SITE)[: count - first]:
            yield Case(site, agent, ap_map, seed)


def kidnapping(case: Case) -> tuple[Leg, Leg]:
    """A start, and then a kidnapping."""
    site, agent, ap_map, seed = case
    events = [Kidnap(LEG_S, agent.device)]
    return _trial(simulate(site, [agent], 2 * LEG_S, seed, events=events), ap_map)


def reboots(case: Case) -> tuple[float, float]:
    """Drive, park and switch off. The time until ok after a restart there, and elsewhere."""
    site, agent, ap_map, seed = case
    rng = np.random.default_rng(seed)
    route = simulate(site, [agent], DRIVE_S, seed).tracks[agent.device].pose[::20, :2]
    run = simulate(site, [replace(agent, route=route.tolist())], DRIVE_S + PARKED_S, seed)
    tracker = _tracker(agent.device, ap_map)
    for scan in run.scans:
        tracker.update(scan)
    saved, (x, y, yaw) = tracker.saved_pose(), run.tracks[agent.device].pose[-1]
    # Half of the moves are of the least distance, which is the hardest to notice.
    move = cmath.rect(MOVED_M * (1 + seed % 2 * rng.uniform(0, 3)), rng.uniform(0, math.tau))

    def restart(place: complex) -> float:
        antenna = place + complex(*agent.antenna_offset_m) * cmath.rect(1.0, yaw)
        parked = replace(agent, route=[(antenna.real, antenna.imag)], antenna_offset_m=(0.0, 0.0))
        tracker = _tracker(agent.device, ap_map)
        if saved:
            tracker.resume(saved)
        for scan in simulate(site, [parked], WATCHED_S, seed + 1).scans:
            pose = tracker.update(replace(scan, antenna_offset_m=agent.antenna_offset_m))
            if pose and pose.state is TrackingState.OK:
                return scan.stamp_s
        return math.inf

    return restart(complex(x, y)), restart(complex(x, y) + move)


def _tracker(device: str, ap_map: ApMap) -> Tracker:
    tracker = Tracker(device, TrackerSettings(), use_odometry=True)
    tracker.set_map(ap_map)
    return tracker


def _survey(truth: ApMap) -> ApMap:
    aps = truth.access_points
    return ApMap(tuple(anchor(ap.bssid, *ap.position, ap.z) for ap in aps if ap.position))


def _trial(run: Run, ap_map: ApMap) -> tuple[Leg, Leg]:
    ((device, truth),) = run.tracks.items()
    tracker = _tracker(device, ap_map)
    rows = []
    for scan, (x, y, yaw) in zip(run.scans, truth.pose.tolist()):
        assert scan.odometry
        base, before = complex(*scan.odometry[:2]), tracker.map_to_odom or (np.inf, 0.0, 0.0)
        pose = tracker.update(scan)
        found = complex(pose.x, pose.y) if pose else np.inf
        coasted = complex(*before[:2]) + base * cmath.rect(1.0, before[2])
        errors = abs(found - complex(x, y)), pose.yaw - yaw if pose else np.pi
        rows.append((scan.stamp_s, base.real, base.imag, *errors, abs(found - coasted)))
    table = np.array(rows)
    return _leg(table[table[:, 0] < LEG_S]), _leg(table[table[:, 0] >= LEG_S])


def _leg(table: Floats) -> Leg:
    driven_m = np.cumsum(np.hypot(*np.diff(table[:, 1:3], axis=0).T))
    error_m, heading_rad, jump_m = table[1:][driven_m >= DRIVE_M, 3:].T
    return Leg(error_m, np.abs(wrapped(heading_rad)), jump_m)


def share_found(legs: list[Leg]) -> float:
    return float(np.mean([leg.error_m[0] <= WITHIN_M for leg in legs]))


def report(title: str, legs: list[Leg]) -> str:
    error_m = np.concatenate([leg.error_m for leg in legs])
    heading_deg = np.degrees([leg.heading_error_rad[0] for leg in legs])
    return (
        f"{len(legs)} {title}. After {DRIVE_M:g} m: {share_found(legs):.1%} within {WITHIN_M} m,"
        f" heading error {heading_deg.mean():.1f} deg (worst {heading_deg.max():.1f})."
        f" From there on: position error {error_m.mean():.2f} m,"
        f" 99th percentile {np.percentile(error_m, 99):.2f} m,"
        f" largest jump of map -> odom {max(leg.jump_m.max() for leg in legs):.2f} m."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--first-site", type=int, default=0, help="the seed of the first site")
    args, missed = parser.parse_args(), False
    for kind in (LEARNED, SURVEYED, PLAIN):
        trials = list(cases(args.trials, kind, args.first_site))
        pairs = map(kidnapping, trials)
        for name, legs in zip(("starts", "kidnappings"), zip(*pairs)):
            print(report(f"{name} on {kind}", list(legs)), flush=True)
            missed |= kind == LEARNED and share_found(list(legs)) < SHARE_WITHIN
        waits_s, moved_s = zip(*map(reboots, trials))
        resumed = sum(wait_s <= RESUME_S for wait_s in waits_s)
        fooled = sum(wait_s < math.inf for wait_s in moved_s)
        print(
            f"{len(trials)} reboots on {kind}. In place, {resumed} are ok within {RESUME_S:g} s"
            f" (median {np.median(waits_s):.1f} s). After a move, {fooled} are ok without driving.",
            flush=True,
        )
        missed |= kind == LEARNED and (resumed < len(trials) or fooled > 0)
    sys.exit(missed)


if __name__ == "__main__":
    main()
