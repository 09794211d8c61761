"""Random starts and kidnappings of a simulated robot that is given no pose."""

from __future__ import annotations

import argparse
import cmath
import sys
from dataclasses import dataclass, replace

import numpy as np

from ftm_localization.model.arrays import Floats
from ftm_localization.model.calibration import Device
from ftm_localization.model.pose_history import wrapped
from ftm_localization.simulation.agent import ROBOT_SPEED_M_S, robot
from ftm_localization.simulation.events import Kidnap
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.tracker import Tracker

SHAPES = ("corridor", "L", "hall")
DRIVE_M, WITHIN_M, SHARE_WITHIN = 10.0, 1.5, 0.99
LEG_S = 3 * DRIVE_M / ROBOT_SPEED_M_S  # before the kidnapping, and again after it


@dataclass(frozen=True, eq=False)
class Leg:
    """From a start or a kidnapping on. Each array begins once the robot has driven `DRIVE_M`."""

    error_m: Floats
    heading_error_rad: Floats
    jump_m: Floats  # how far each new map -> odom moves the robot


def trial(seed: int, calibrated: bool) -> tuple[Leg, Leg]:
    """A start and then a kidnapping, on a site and with a robot of their own."""
    site = make_site(SHAPES[seed % len(SHAPES)], aps=8 + seed % 13, seed=seed)
    agent = robot(base="holonomic" if seed % 2 else "differential", antenna_offset_m=(0.2, 0.1))
    run = simulate(site, [agent], 2 * LEG_S, seed, events=[Kidnap(LEG_S, agent.device)])
    tracker = Tracker(agent.device, TrackerSettings(), use_odometry=True)
    known = (Device(agent.device, run.calibrations[agent.device]),) if calibrated else ()
    tracker.set_map(replace(site.truth, devices=known))
    rows = []
    for scan, (x, y, yaw) in zip(run.scans, run.tracks[agent.device].pose.tolist()):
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--uncalibrated", action="store_true", help="a robot new to the map")
    args = parser.parse_args()
    trials = [trial(seed, not args.uncalibrated) for seed in range(args.trials)]
    kinds = dict(zip(("starts", "kidnappings"), map(list, zip(*trials))))
    for kind, legs in kinds.items():
        error_m = np.concatenate([leg.error_m for leg in legs])
        heading_deg = np.degrees([leg.heading_error_rad[0] for leg in legs])
        print(
            f"{len(legs)} {kind}, after {DRIVE_M:g} m: {share_found(legs):.0%} within {WITHIN_M} m,"
            f" heading error {heading_deg.mean():.1f} deg (worst {heading_deg.max():.1f})."
            f" From there on: position error {error_m.mean():.2f} m,"
            f" 99th percentile {np.percentile(error_m, 99):.2f} m,"
            f" largest jump of map -> odom {max(leg.jump_m.max() for leg in legs):.2f} m."
        )
    sys.exit(any(share_found(legs) < SHARE_WITHIN for legs in kinds.values()))


if __name__ == "__main__":
    main()
