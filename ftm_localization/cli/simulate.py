"""ftm simulate"""

from __future__ import annotations

import argparse
from pathlib import Path

from ftm_localization.cli.options import add_settings, settings_from
from ftm_localization.cli.outputs import ORIGINAL, check_results
from ftm_localization.cli.progress import progress
from ftm_localization.errors import FtmError
from ftm_localization.model.screening import MAX_APS
from ftm_localization.simulation.settings import SimulationSettings

HELP = "write a simulated recording, with its anchors and its truth"
EXAMPLE = "ftm simulate --shape L --aps 14 --robots 1 -o workshop"
FILES = ("ranges.csv", "anchors.csv", "aps.csv", "truth.csv")
MAX_DEVICE_HOURS = 100  # seven million ranges, which are held in memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FOLDER", help=f"for {', '.join(FILES)}"
    )
    add_settings(parser, SimulationSettings)


def run(args: argparse.Namespace) -> None:
    settings = settings_from(args, SimulationSettings)
    if not 0 < (settings.phones + settings.robots) * settings.duration <= MAX_DEVICE_HOURS * 3600:
        raise FtmError(
            f"give at least one phone or robot, and at most {MAX_DEVICE_HOURS} hours of them in all"
        )
    if settings.floors * settings.aps > MAX_APS:
        raise FtmError(f"give at most {MAX_APS} APs on all floors together")
    ranges, anchors, aps, truth = paths = [args.output / name for name in FILES]
    check_results([(path, ORIGINAL) for path in paths])

    from ftm_localization.formats.maps.anchors import write_anchors
    from ftm_localization.formats.ranges.ranges_csv import write_ranges
    from ftm_localization.formats.tables.pose_csv import write_poses
    from ftm_localization.simulation.agent import Agent, robot
    from ftm_localization.simulation.radio import Radio
    from ftm_localization.simulation.run import simulate
    from ftm_localization.simulation.site import make_building, make_site

    plan = settings.aps, settings.anchors, settings.seed
    if settings.floors > 1:
        site = make_building(settings.shape, settings.floors, *plan)
    else:
        site = make_site(settings.shape, *plan)
    agents = [Agent(f"phone{n + 1}", barometer=settings.barometers) for n in range(settings.phones)]
    agents += [robot(f"robot{number + 1}") for number in range(settings.robots)]
    with progress("Simulating"):
        recorded = simulate(
            site, agents, settings.duration, settings.seed, radio=Radio(clutter=settings.clutter)
        )
        write_ranges(ranges, recorded.scans)
        write_anchors(anchors, site.anchors.access_points)
        write_anchors(aps, site.access_points)
        write_poses(truth, recorded.tracks)
    print(f"Wrote {len(recorded.scans)} scans to {ranges}, beside {', '.join(FILES[1:])}.")
