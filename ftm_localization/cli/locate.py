"""ftm locate"""

from __future__ import annotations

import argparse
from pathlib import Path

from ftm_localization.cli import inputs
from ftm_localization.cli.options import add_settings, settings_from
from ftm_localization.cli.outputs import TRACK, check_results
from ftm_localization.cli.progress import progress
from ftm_localization.tracking.settings import TrackerSettings

HELP = "track the devices of a recording on a fixed map"
EXAMPLE = "ftm locate site/ranges.csv --map site/map.yaml -o site/track.csv"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="TRACK", help="CSV, or .tum for evo"
    )
    parser.add_argument(
        "--smooth",
        action="store_true",
        help="use the later ranges too: the best track after the fact",
    )
    inputs.add_map(parser)
    inputs.add_recording(parser)
    inputs.add_trust(parser)
    add_settings(parser, TrackerSettings)


def run(args: argparse.Namespace) -> None:
    settings = settings_from(args, TrackerSettings)
    check_results([(args.output, TRACK)], [*inputs.recording_paths(args), args.map])

    from ftm_localization.formats.tables.track import check_track_holds, write_track
    from ftm_localization.pipeline import locate

    ap_map, scans = inputs.read_given_map(args), inputs.read_scans(args)
    check_track_holds(args.output, {scan.device for scan in scans})
    inputs.diagnose(args, scans, ap_map)
    with progress("Tracking") as report:
        poses = locate(scans, ap_map, settings, report, smooth=args.smooth)
    if not poses:
        raise inputs.no_pose_error(scans, ap_map, args.map)
    write_track(args.output, poses)
