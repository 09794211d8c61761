"""CPU time of tracking and of learning the multipath layer, on simulated sites.

python -m benchmarks.bench_tracking [--scans 2000] [--residuals 1000000]
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ftm_localization.evaluation import positions_at
from ftm_localization.learning.multipath import learn_multipath
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.calibration import Calibration, Device
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.multipath import MultipathLayer
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import Run, simulate
from ftm_localization.simulation.site import Site, make_site
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.tracker import Tracker

PERIOD_S, RANGES_A_SCAN = 0.2, 8
RADIO = Radio(aps_per_scan=RANGES_A_SCAN, failure_share=0.0)


def layer_learner(site: Site, run: Run, agent: Agent) -> Callable[[], MultipathLayer]:
    """Learns along the true track, from the ranges of an undistorted device."""
    ranges = np.concatenate([scan.ranges for scan in run.scans])
    position = positions_at(run.tracks[agent.device], ranges["stamp_s"])
    aps = np.array([(*(ap.position or ()), ap.z, ap.offset_m) for ap in site.access_points])
    bssids = np.array([bssid_number(ap.bssid) for ap in site.access_points], np.uint64)
    x, y, z, offset_m = aps[np.searchsorted(bssids, ranges["bssid"])].T
    distance_m = np.hypot(np.hypot(*(position - np.c_[x, y]).T), z - agent.height_m)
    residual_m = ranges["range_m"] - offset_m - distance_m
    columns = ranges["bssid"], position, residual_m, ranges["stamp_s"], distance_m
    return partial(learn_multipath, *columns, ErrorModel())


def cpu_ms(work: Callable[[], object]) -> float:
    start_s = time.thread_time()
    work()
    return 1e3 * (time.thread_time() - start_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=2000)
    parser.add_argument("--residuals", type=int, default=1_000_000)
    args = parser.parse_args()
    mapper = Agent(calibration=Calibration(), scan_period_s=PERIOD_S)
    for site, residuals in (
        (make_site("hall", 10), args.residuals // 100),
        (make_site("campus", 300), args.residuals),
    ):
        aps = f"{len(site.access_points)} APs"
        tour = simulate(site, [mapper], residuals / RANGES_A_SCAN * PERIOD_S, radio=RADIO)
        learn = layer_learner(site, tour, mapper)
        print(f"| multipath layer from {residuals} residuals, {aps} | {cpu_ms(learn):.1f} ms |")
        for agent in (mapper, robot(calibration=Calibration(), scan_period_s=PERIOD_S)):
            ap_map = replace(site.truth, devices=(Device(agent.device),), multipath=learn())
            tracker = Tracker(agent.device, TrackerSettings(), agent.base != "walker")
            set_map_ms = cpu_ms(partial(tracker.set_map, ap_map))
            scans = simulate(site, [agent], args.scans * PERIOD_S, seed=1, radio=RADIO).scans
            each_ms = [cpu_ms(partial(tracker.update, scan)) for scan in scans]
            print(
                f"| {agent.device}'s scan of {RANGES_A_SCAN} ranges, {aps} |"
                f" median {np.median(each_ms):.2f} ms, mean {np.mean(each_ms):.2f} ms,"
                f" first fix {each_ms[0]:.1f} ms, new map {set_map_ms:.2f} ms |"
            )


if __name__ == "__main__":
    main()
