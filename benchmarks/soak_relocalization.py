"""Random starts and kidnappings of a simulated robot that is given no pose.

python -m benchmarks.soak_relocalization [--trials 100] [--first-site 0]

The bar is for the map that the robot has learned on an earlier drive. That is what a user has, so
the learner's errors count. The same trials are printed for two more maps, to tell whose a miss is:
one learned on that drive with every AP surveyed, and the plain survey, which has neither the
robot's calibration nor a multipath layer.
"""

from __future__ import annotations

import argparse
import cmath
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ftm_localization.model.ap_map import ApMap, anchor
from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose_history import wrapped
from ftm_localization.pipeline import learn
from ftm_localization.simulation.agent import ROBOT_SPEED_M_S, robot
from ftm_localization.simulation.events import Kidnap
from ftm_localization.simulation.run import Run, simulate
from ftm_localization.simulation.site import make_site
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.tracker import Tracker

SHAPES = ("corridor", "L", "hall")
TRIALS_A_SITE, TOUR_S_PER_AP = 5, 50.0
DRIVE_M, WITHIN_M, SHARE_WITHIN = 10.0, 1.5, 0.99
LEARNED, SURVEYED, PLAIN = "the robot's map", "its map with every AP surveyed", "a plain survey"
LEG_S = 3 * DRIVE_M / ROBOT_SPEED_M_S  # before the kidnapping, and again after it


@dataclass(frozen=True, eq=False)
class Leg:
    """From a start or a kidnapping on. Each array begins once the robot has driven `DRIVE_M`."""

    error_m: Floats
    heading_error_rad: Floats
    jump_m: Floats  # how far each new map -> odom moves the robot


def trials(count: int, kind: str = LEARNED, first_site: int = 0) -> Iterator[tuple[Leg, Leg]]:
    """Each is a start and then a kidnapping. A few share a site, its robot and its map."""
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
            events = [Kidnap(LEG_S, agent.device)]
            yield _trial(simulate(site, [agent], 2 * LEG_S, seed, events=events), ap_map)


def _survey(truth: ApMap) -> ApMap:
    aps = truth.access_points
    return ApMap(tuple(anchor(ap.bssid, *ap.position, ap.z) for ap in aps if ap.position))


def _trial(run: Run, ap_map: ApMap) -> tuple[Leg, Leg]:
    ((device, truth),) = run.tracks.items()
    tracker = Tracker(device, TrackerSettings(), use_odometry=True)
    tracker.set_map(ap_map)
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
        pairs = trials(args.trials, kind, args.first_site)
        for name, legs in zip(("starts", "kidnappings"), zip(*pairs)):
            print(report(f"{name} on {kind}", list(legs)), flush=True)
            missed |= kind == LEARNED and share_found(list(legs)) < SHARE_WITHIN
    sys.exit(missed)


if __name__ == "__main__":
    main()
