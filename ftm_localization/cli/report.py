"""ftm report"""

from __future__ import annotations

import argparse
from pathlib import Path

from ftm_localization.cli import inputs
from ftm_localization.cli.options import add_settings, settings_from
from ftm_localization.cli.outputs import REPORT, check_results
from ftm_localization.cli.progress import progress
from ftm_localization.cli.text import printable
from ftm_localization.cli.truth import add_truth, compare
from ftm_localization.tracking.settings import TrackerSettings

HELP = "write a survey report as one HTML file"
EXAMPLE = "ftm report site/ranges.csv --map site/map.yaml -o site/report.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="REPORT", help="HTML")
    inputs.add_map(parser)
    parser.add_argument(
        "--floor-plan",
        type=Path,
        action="append",
        default=[],
        metavar="YAML",
        help="a map_server map in the same frame, such as `ftm plan` saves; once for each floor",
    )
    add_truth(parser)
    inputs.add_recording(parser)
    add_settings(parser, TrackerSettings)


def run(args: argparse.Namespace) -> None:
    from ftm_localization.formats.floor_plan import read_floor_plan

    settings = settings_from(args, TrackerSettings)
    plans = [read_floor_plan(path) for path in args.floor_plan]
    others = [args.map, args.true_aps, args.true_track, *args.floor_plan]
    others += [plan.picture.path for plan in plans]
    check_results([(args.output, REPORT)], [*inputs.recording_paths(args), *others])
    ap_map, scans = inputs.read_given_map(args), inputs.read_scans(args)

    from ftm_localization.cli.report_page import Track, report_page
    from ftm_localization.evaluation import tracks_of
    from ftm_localization.formats.atomic import write_text
    from ftm_localization.pipeline import locate

    def tracked(label: str, smooth: bool) -> Track:
        with progress(label) as report:
            poses = locate(scans, ap_map, settings, report, smooth=smooth)
        return Track(poses, compare(args, ap_map, tracks_of(poses)))

    live, smoothed = tracked("Tracking", smooth=False), tracked("Smoothing", smooth=True)
    title = ", ".join(Path(recording).name for recording in args.recordings)
    with progress("Drawing"):
        write_text(args.output, report_page(title, scans, ap_map, live, smoothed, plans))
    print(printable(f"Wrote {args.output}. Open it in a browser."))
