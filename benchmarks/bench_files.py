"""CPU time of reading and writing recordings and maps, beside numpy and rosbags alone.

python -m benchmarks.bench_files [--ranges 1000000]
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import io
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import Reader

from ftm_localization.cli.main import main as ftm
from ftm_localization.formats.bags.bag_types import typestore
from ftm_localization.formats.maps.map_file import read_map, write_map
from ftm_localization.formats.ranges.ranges_csv import write_ranges
from ftm_localization.formats.recording import read_recording
from ftm_localization.model.calibration import Device
from ftm_localization.model.multipath import MAX_ENTRIES, MultipathLayer
from ftm_localization.model.scan import Scan, blank_ranges
from ftm_localization.simulation.site import make_site

APS, DEVICES, RANGES_A_SCAN = 300, 30, 8
# What a user of numpy would ask for to get the same six columns.
COLUMNS = "f8,U16,U17,f8,f4,f4"


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    best = np.inf
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        best = min(best, time.process_time() - start)
        del result
    return best


def made_up_scans(count: int) -> list[Scan]:
    """Scans with every cell filled, as numpy reads no empty ones."""
    rng = np.random.default_rng(5)
    scan, place = np.divmod(np.arange(count), RANGES_A_SCAN)
    ranges = blank_ranges(count)
    ranges["stamp_s"] = 0.5 * scan / DEVICES + 0.015 * place
    ranges["bssid"] = (2 << 40) + (rng.integers(APS, size=count)[scan] + place) % APS
    ranges["range_m"] = rng.uniform(0, 60, count).round(3)
    ranges["std_m"] = rng.uniform(0.05, 2, count).round(3)
    ranges["rssi_dbm"] = rng.integers(-90, -30, count)
    return [
        Scan(f"phone{index % DEVICES}", own["stamp_s"][-1], own)
        for index, own in enumerate(np.split(ranges, range(RANGES_A_SCAN, count, RANGES_A_SCAN)))
    ]


def decode_with_rosbags(bag: Path) -> None:
    """Each message is dropped at once, which is the least that rosbags can do."""
    store = typestore()
    with Reader(bag) as reader:
        for link, _, data in reader.messages():
            store.deserialize_cdr(data, link.msgtype)


def convert(source: Path, output: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if ftm(["convert", str(source), "-o", str(output)]):
            raise SystemExit(1)


def report(what: str, size: str, seconds: float, peer: str = "", peer_s: float = 0.0) -> None:
    beside = f"{seconds / peer_s:.2f} times {peer} ({peer_s:.3f} s)" if peer else ""
    print(f"| {what} | {size} | {seconds:.3f} s | {beside} |", flush=True)


def time_recordings(folder: Path, count: int) -> None:
    table, bag, size = folder / "ranges.csv", folder / "ranges.mcap", f"{count:,} ranges"
    write_ranges(table, made_up_scans(count))
    peer_s = cpu_seconds(lambda: np.loadtxt(table, COLUMNS, delimiter=",", skiprows=1), 3)
    report("read a CSV", size, cpu_seconds(lambda: read_recording([table]), 3), "loadtxt", peer_s)
    typestore()
    report("convert a CSV to a bag", size, cpu_seconds(lambda: convert(table, bag)))
    peer_s = cpu_seconds(lambda: decode_with_rosbags(bag))
    report("read a bag", size, cpu_seconds(lambda: read_recording([bag])), "rosbags", peer_s)
    report("convert a bag to a CSV", size, cpu_seconds(lambda: convert(bag, folder / "again.csv")))


def time_maps(path: Path, aps: int) -> None:
    rng = np.random.default_rng(5)
    entries = min(150 * aps, MAX_ENTRIES)
    layer = MultipathLayer(
        1.0,
        np.sort(rng.integers(aps, size=entries)).astype(np.uint64),
        rng.integers(500, size=(entries, 2)),
        *rng.uniform(0.1, 1, (3, entries)),
    )
    survey = make_site("campus", aps, 4).truth
    ap_map = dataclasses.replace(
        survey,
        access_points=tuple(
            dataclasses.replace(ap, covariance=(rng.random() + 1, rng.random(), 1.0), offset_m=0.1)
            for ap in survey.access_points
        ),
        devices=tuple(Device(f"phone{index}") for index in range(aps // 10)),
        multipath=layer,
    )
    size = f"{aps} APs, {entries:,} multipath cells"
    report("save a map", size, cpu_seconds(lambda: write_map(path, ap_map), 3))
    report("load a map", size, cpu_seconds(lambda: read_map(path), 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranges", type=int, default=1_000_000, help="in the large recording")
    large = parser.parse_args().ranges
    print("| what | input | CPU time | beside |\n|---|---|---|---|")
    for count in (large // 100, large):
        with tempfile.TemporaryDirectory() as folder:
            time_recordings(Path(folder), count)
    with tempfile.TemporaryDirectory() as folder:
        for aps in (10, 300, 2000):
            time_maps(Path(folder, "map.yaml"), aps)


if __name__ == "__main__":
    main()
