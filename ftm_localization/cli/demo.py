"""ftm demo"""

from __future__ import annotations

import argparse
import signal
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from ftm_localization.cli.outputs import MAP, PICTURE, beginning_with, check_results
from ftm_localization.cli.progress import progress
from ftm_localization.ros.executables import importing_ros
from ftm_localization.sources.settings import PaceSettings

if TYPE_CHECKING:
    from ftm_localization.simulation.run import Run
    from ftm_localization.simulation.site import Site

HELP = "run the three ROS nodes on a simulated site, and score what they find"
EXAMPLE = "ftm demo -o out/demo"
ROBOT = "robot"
DURATION_S = 400.0
# Slow enough that the learner's solves keep up, as they would in real time.
RATE = 20.0
NODES_LOG = beginning_with("a log of the nodes", rb".*\[(INFO|WARN|ERROR)\] \[")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("out/demo"),
        metavar="FOLDER",
        help="for map.yaml, map.png and nodes.log (default: %(default)s)",
    )
    parser.add_argument(
        "--rate", type=float, default=RATE, help="times real time (default: %(default)g)"
    )
    parser.add_argument(
        "--site-only",
        action="store_true",
        help="only write the site's files to a new temporary folder, and print its path",
    )


def run(args: argparse.Namespace) -> None:
    if args.site_only:
        folder = Path(tempfile.mkdtemp(prefix="ftm_demo_"))
        _write_site(folder)
        print(folder, end="")  # a launch file takes the output as it is
    else:
        _demonstrate(args.output, PaceSettings(args.rate).rate)


def _write_site(folder: Path) -> tuple[Site, Run]:
    from ftm_localization.formats.maps.anchors import write_anchors
    from ftm_localization.formats.ranges.ranges_csv import write_ranges
    from ftm_localization.simulation.agent import Agent, robot
    from ftm_localization.simulation.run import simulate
    from ftm_localization.simulation.site import make_site

    site = make_site("hall", aps=12, anchors=4)
    recorded = simulate(site, [robot(ROBOT), Agent("phone")], DURATION_S)
    write_ranges(folder / "ranges.csv", recorded.scans)
    write_anchors(folder / "anchors.csv", site.anchors.access_points)
    return site, recorded


def _demonstrate(output: Path, rate: float) -> None:
    map_path, picture, log = (output / name for name in ("map.yaml", "map.png", "nodes.log"))
    check_results([(map_path, MAP), (picture, PICTURE), (log, NODES_LOG)])
    with importing_ros():
        from ftm_localization.ros.demo import play_through_nodes
    from ftm_localization.cli.map_summary import map_summary
    from ftm_localization.cli.plots import save_map_picture
    from ftm_localization.evaluation import Comparison
    from ftm_localization.formats.maps.map_file import read_map
    from ftm_localization.formats.maps.map_store import save_map

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the nodes are stopped too
    output.mkdir(parents=True, exist_ok=True)
    # The learner would resume from the map of an earlier demo, so it works in a new folder.
    with tempfile.TemporaryDirectory(prefix="ftm_demo_") as scratch:
        folder = Path(scratch)
        site, recorded = _write_site(folder)
        print(
            f"A robot and a phone tour a simulated site for {DURATION_S:g} s. "
            f"{len(site.anchors.access_points)} of its {len(site.access_points)} APs are surveyed.",
            flush=True,
        )
        with progress("Running the nodes", then="Solving once more") as report:
            track, unsure = play_through_nodes(_parameters(folder, rate), log, report)
        ap_map = read_map(folder / "map.yaml")
    tracks, true_tracks = {ROBOT: track}, {ROBOT: recorded.tracks[ROBOT]}
    save_map(map_path, ap_map)
    save_map_picture(picture, ap_map, tracks, site.truth, true_tracks)
    scores = Comparison.of(ap_map, tracks, site.truth, true_tracks).lines()
    scores.append(f"Not scored: {unsure} poses that came while the localizer's state was not ok.")
    print("", map_summary(ap_map), "", *scores, f"Wrote {map_path} and {picture}.", sep="\n")


def _parameters(folder: Path, rate: float) -> dict[str, dict[str, object]]:
    readers: dict[str, dict[str, object]] = {
        "ap_learner": {"anchors": folder / "anchors.csv", "map": folder / "map.yaml"},
        "ekf_localizer": {"use_odometry": True, "device": ROBOT},
    }
    player = {"recording": folder / "ranges.csv", "rate": rate, "wait_for_nodes": list(readers)}
    return {name: own | {"use_sim_time": True} for name, own in readers.items()} | {
        "ranging_driver": player
    }
