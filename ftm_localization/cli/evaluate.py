"""ftm evaluate"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from ftm_localization.cli.truth import add_truth, compare
from ftm_localization.errors import FtmError

HELP = "measure the errors of a map or a track against the truth"
EXAMPLE = (
    "ftm evaluate --map site/map.yaml --true-aps site/aps.csv "
    "--track site/track.csv --true-track site/truth.csv"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--map", type=Path, help="a learned map")
    parser.add_argument("--track", type=Path, metavar="CSV", help="from locate or replay")
    add_truth(parser)
    parser.add_argument("--json", action="store_true", help="print the figures for a program")


def run(args: argparse.Namespace) -> None:
    unpaired = bool(args.map) != bool(args.true_aps) or bool(args.track) != bool(args.true_track)
    if unpaired or not (args.map or args.track):
        raise FtmError("give --map with --true-aps, or --track with --true-track, or all four")

    from ftm_localization.formats.maps.map_file import read_map
    from ftm_localization.formats.tables.pose_csv import read_poses

    ap_map = read_map(args.map) if args.map else None
    comparison = compare(args, ap_map, read_poses(args.track) if args.track else {})
    print(
        json.dumps(comparison.figures(), indent=2) if args.json else "\n".join(comparison.lines())
    )
