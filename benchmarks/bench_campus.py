"""A cold `learn` of a simulated campus, against one a tenth its size, and over six floors.

python -m benchmarks.bench_campus [--aps 300]
"""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from ftm_localization.evaluation import ap_errors
from ftm_localization.formats.ranges.ranges_csv import write_ranges
from ftm_localization.formats.recording import read_recording
from ftm_localization.model.ap_map import ApMap, ApStatus
from ftm_localization.pipeline import learn
from ftm_localization.simulation.agent import Agent
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_building, make_site

APS_PER_DEVICE, APS_PER_ANCHOR, DURATION_S = 10, 25, 1860.0
FLOORS = 6


def _write(aps: int, floors: int, path: Path) -> tuple[ApMap, ApMap]:
    anchors = max(4, aps // floors // APS_PER_ANCHOR)
    if floors > 1:
        site = make_building("campus", floors, aps // floors, [anchors] * floors, seed=7)
    else:
        site = make_site("campus", aps, anchors, seed=7)
    phones = [Agent(f"phone{number}") for number in range(aps // APS_PER_DEVICE)]
    write_ranges(path, simulate(site, phones, DURATION_S, seed=7).scans)
    return site.anchors, site.truth


def _learn(path: Path, anchors: ApMap) -> tuple[ApMap, int, float, float]:
    began_s = time.process_time()
    scans = read_recording([path])
    ap_map = learn(scans, anchors)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return ap_map, sum(len(scan.ranges) for scan in scans), time.process_time() - began_s, peak_mb


def _apart(job, *arguments):  # noqa: ANN001, ANN002, ANN202
    """Run in a fresh process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aps", type=int, default=300)
    size = parser.parse_args().aps
    print("| APs | floors | ranges | CPU time | peak memory | mean AP error | located | 3 m off |")
    print("|---|---|---|---|---|---|---|---|")
    times_s = []
    for aps, floors in ((max(size // 10, APS_PER_DEVICE), 1), (size, 1), (size, FLOORS)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "ranges.csv")
            anchors, truth = _apart(_write, aps, floors, path)
            ap_map, ranges, time_s, peak_mb = _apart(_learn, path, anchors)
        errors_m = ap_errors(ap_map, truth)
        located = [ap for ap in ap_map.access_points if ap.status == ApStatus.LOCATED]
        print(
            f"| {aps} | {floors} | {ranges:,} | {time_s:.1f} s | {peak_mb:.0f} MB "
            f"| {np.mean([*errors_m.values()]):.2f} m "
            f"| {len(located)} of {aps - len(anchors.access_points)} "
            f"| {sum(errors_m[ap.bssid] > 3 for ap in located)} |",
            flush=True,
        )
        times_s.append(time_s)
    print(f"\nOn one floor, the larger takes {times_s[1] / times_s[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
