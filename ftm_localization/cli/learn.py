"""ftm learn"""

from __future__ import annotations

import argparse
from pathlib import Path

from ftm_localization.cli import inputs
from ftm_localization.cli.options import add_settings, settings_from
from ftm_localization.cli.outputs import check_map_output, check_outputs
from ftm_localization.cli.progress import progress
from ftm_localization.learning.settings import LearnerSettings

HELP = "make the best map from whole recordings"
EXAMPLE = "ftm learn site/ranges.csv --anchors site/anchors.csv -o site/map.yaml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MAP", help="YAML")
    inputs.add_anchors(parser)
    inputs.add_recording(parser)
    add_settings(parser, LearnerSettings)


def run(args: argparse.Namespace) -> None:
    settings = settings_from(args, LearnerSettings)
    check_outputs([args.output], [*inputs.recording_paths(args), args.anchors])
    check_map_output(args.output)
    anchors, scans = inputs.read_anchors_and_scans(args)

    from ftm_localization.cli.map_summary import map_summary
    from ftm_localization.formats.maps.map_file import write_map
    from ftm_localization.pipeline import learn

    with progress("Gathering", then="Solving") as report:
        ap_map = learn(scans, anchors, settings, report)
    write_map(args.output, ap_map)
    print(map_summary(ap_map))
