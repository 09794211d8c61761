"""ftm report"""

from __future__ import annotations

import argparse
from pathlib import Path

from ftm_localization.cli import inputs
from ftm_localization.cli.options import add_settings, settings_from
from ftm_localization.cli.outputs import check_outputs
from ftm_localization.cli.progress import progress
from ftm_localization.cli.truth import add_truth, compare
from ftm_localization.tracking.settings import TrackerSettings

HELP = "write a survey report as one HTML file"
EXAMPLE = "ftm report site/ranges.csv --map site/map.yaml -o site/report.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="REPORT", help="HTML")
    inputs.add_map(parser)
    parser.add_argument(
        "--floor-plan", type=Path, metavar="YAML", help="a nav2 map_server map in the same frame"
    )
    add_truth(parser)
    inputs.add_recording(parser)
    add_settings(parser, TrackerSettings)


def run(args: argparse.Namespace) -> None:
    from ftm_localization.formats.floor_plan import read_floor_plan
    from ftm_localization.formats.maps.map_file import read_map

    settings = settings_from(args, TrackerSettings)
    plan = read_floor_plan(args.floor_plan) if args.floor_plan else None
    others = [args.map, args.floor_plan, args.true_aps, args.true_track]
    check_outputs(
        [args.output], [*inputs.recording_paths(args), *others, plan.image if plan else None]
    )
    ap_map, scans = read_map(args.map), inputs.read_scans(args)

    from ftm_localization.cli.report_page import report_page
    from ftm_localization.evaluation import tracks_of
    from ftm_localization.formats.atomic import write_text
    from ftm_localization.pipeline import locate

    with progress("Tracking", then="Drawing") as report:
        tracks = tracks_of(locate(scans, ap_map, settings, report))
        title = ", ".join(Path(recording).name for recording in args.recordings)
        page = report_page(title, scans, ap_map, tracks, plan, compare(args, ap_map, tracks))
    write_text(args.output, page)
