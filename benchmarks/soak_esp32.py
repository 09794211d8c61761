"""A simulated walker and robot among eight APs, with a scripted ESP32 at its real timing.

python -m benchmarks.soak_esp32 [--sites 12]

For comparison, a radio ranges to each AP in reach in turn, every 1.7 s, and never has to scan. The
map is a plain survey. Ranges are as noisy whatever a session's length, which flatters short ones.
Exits 1 if either device is `ok` less often with the board than `MIN_OK_SHARE` says.
"""

from __future__ import annotations

import argparse
import dataclasses
import sys
from collections.abc import Callable

import numpy as np

from benchmarks.esp32_board import Board, Network
from ftm_localization.formats.ranges.logs import LogParser
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.pose import TrackingState
from ftm_localization.model.scan import Scan, blank_ranges
from ftm_localization.pipeline import locate
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.run import Run, simulate
from ftm_localization.simulation.site import make_site
from ftm_localization.sources.esp32_console import Esp32Console
from ftm_localization.sources.settings import Esp32Settings

SHAPES = ("hall", "L", "corridor")
DURATION_S, SETTLED_S, TICK_S = 600.0, 60.0, 0.02
# A walker's is what release 0.1 reached with ranges in turn.
MIN_OK_SHARE = {"walker": 0.25, "robot": 0.95}
SESSION_S = 1.7


def through_the_board(run: Run, settings: Esp32Settings = Esp32Settings()) -> list[Scan]:
    """What the source makes of a board that goes along the run."""

    def in_reach(time_s: float) -> list[Network]:
        bssids = map(bssid_text, _scan_at(run, time_s).ranges["bssid"].tolist())
        return [Network(bssid, bssid) for bssid in bssids]

    def range_m(network: Network, time_s: float) -> float:
        ranges = _scan_at(run, time_s).ranges
        return next(iter(ranges["range_m"][ranges["bssid"] == bssid_number(network.bssid)]), np.nan)

    board, console = Board(in_reach, range_m), Esp32Console(settings, print)
    parser, typed, scans = LogParser("esp", "board"), "", []
    for now_s in np.arange(0, DURATION_S, TICK_S).tolist():
        printed = board.exchange(typed, now_s)
        typed = console.reply(printed, now_s)
        for line in printed.split("\n"):
            scans += parser.feed(line)
    return [_taken(run, scan.stamp_s, *scan.ranges[["bssid", "range_m"]][0]) for scan in scans]


def in_turn(run: Run) -> list[Scan]:
    scans = []
    for turn, stamp_s in enumerate(np.arange(SESSION_S, DURATION_S, SESSION_S).tolist()):
        ranges = np.sort(_scan_at(run, stamp_s - SESSION_S / 2).ranges, order="bssid")
        scans.append(_taken(run, stamp_s, *ranges[["bssid", "range_m"]][turn % len(ranges)]))
    return scans


def _scan_at(run: Run, time_s: float) -> Scan:
    return run.scans[
        min(round(time_s / run.scans[-1].stamp_s * len(run.scans)), len(run.scans) - 1)
    ]


def _taken(run: Run, stamp_s: float, bssid: int, range_m: float) -> Scan:
    """A scan of one range, with the odometry of its stamp."""
    scan, ranges = _scan_at(run, stamp_s), blank_ranges(1)
    ranges["stamp_s"], ranges["bssid"], ranges["range_m"] = stamp_s, bssid, range_m
    ranges["status"] = np.isnan(range_m)
    ranges["odom_x"], ranges["odom_y"], ranges["odom_yaw"] = scan.odometry or (np.nan,) * 3
    return dataclasses.replace(scan, stamp_s=stamp_s, ranges=ranges)


def measure(agent: Agent, radio: Callable[[Run], list[Scan]], sites: int) -> tuple[float, float]:
    """The share of poses that are `ok`, and the mean error of those."""
    is_ok, errors_m = [], []
    for seed in range(sites):
        site = make_site(SHAPES[seed % len(SHAPES)], aps=8, seed=seed)
        run = simulate(site, [dataclasses.replace(agent, scan_period_s=0.2)], DURATION_S, seed)
        scans = [scan for scan in radio(run) if scan.stamp_s < DURATION_S]
        truth = run.tracks[agent.device]
        good = [
            pose
            for pose in locate(scans, site.truth)
            if pose.stamp_s > SETTLED_S and pose.state is TrackingState.OK
        ]
        is_ok.append(len(good) / sum(scan.stamp_s > SETTLED_S for scan in scans))
        for pose in good:
            x, y = (np.interp(pose.stamp_s, truth.stamp_s, axis) for axis in truth.pose.T[:2])
            errors_m.append(np.hypot(pose.x - x, pose.y - y))
    return float(np.mean(is_ok)), float(np.mean(errors_m or [np.nan]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=12)
    sites = parser.parse_args().sites
    print("| device | radio | poses that are ok | their mean error |\n|---|---|---|---|")
    shares = {}
    for name, agent in (("walker", Agent()), ("robot", robot())):
        for label, radio in (("in turn", in_turn), ("ESP32", through_the_board)):
            shares[name, label], error_m = measure(agent, radio, sites)
            print(f"| {name} | {label} | {shares[name, label]:.0%} | {error_m:.2f} m |")
    sys.exit(any(shares[name, "ESP32"] < bar for name, bar in MIN_OK_SHARE.items()))


if __name__ == "__main__":
    main()
