"""ftm replay"""

from __future__ import annotations

import argparse
from pathlib import Path

from ftm_localization.cli import inputs
from ftm_localization.cli.options import add_settings, settings_from
from ftm_localization.cli.outputs import MAP, TRACK, check_results
from ftm_localization.cli.progress import progress
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.tracking.settings import TrackerSettings

HELP = "learn and track at once, as the nodes would have done live"
EXAMPLE = (
    "ftm replay site/ranges.csv --anchors site/anchors.csv -o site/map.yaml --track site/track.csv"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MAP", help="YAML")
    parser.add_argument("--track", type=Path, help="the poses to write: CSV, or .tum for evo")
    inputs.add_anchors(parser)
    inputs.add_recording(parser)
    inputs.add_trust(parser)
    add_settings(parser, LearnerSettings)
    add_settings(parser, TrackerSettings)


def run(args: argparse.Namespace) -> None:
    settings = settings_from(args, LearnerSettings), settings_from(args, TrackerSettings)
    check_results(
        [(args.output, MAP), (args.track, TRACK)], [*inputs.recording_paths(args), args.anchors]
    )
    anchors, scans = inputs.read_anchors_and_scans(args)
    inputs.diagnose(args, scans, anchors)

    from ftm_localization.cli.learned import deliver_map, require_usable, show_dropped
    from ftm_localization.formats.tables.track import check_track_holds, write_track
    from ftm_localization.pipeline import replay

    if args.track:
        check_track_holds(args.track, {scan.device for scan in scans})
    with progress("Replaying", then="Solving") as report:
        ap_map, poses = replay(scans, anchors, *settings, report)
    show_dropped(scans)
    require_usable(args.output, ap_map)
    if args.track and not poses:
        raise inputs.no_pose_error(scans, ap_map, "the learned map")
    deliver_map(args.output, ap_map)
    if args.track:
        write_track(args.track, poses)
