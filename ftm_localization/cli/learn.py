"""ftm learn"""

from __future__ import annotations

import argparse
from pathlib import Path

from ftm_localization.cli import inputs
from ftm_localization.cli.options import add_settings, settings_from
from ftm_localization.cli.outputs import MAP, check_results
from ftm_localization.cli.progress import progress
from ftm_localization.learning.settings import LearnerSettings

HELP = "make the best map from whole recordings"
EXAMPLE = "ftm learn site/ranges.csv --anchors site/anchors.csv -o site/map.yaml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MAP", help="YAML")
    inputs.add_anchors(parser)
    inputs.add_recording(parser)
    inputs.add_trust(parser)
    add_settings(parser, LearnerSettings)


def run(args: argparse.Namespace) -> None:
    settings = settings_from(args, LearnerSettings)
    check_results([(args.output, MAP)], [*inputs.recording_paths(args), args.anchors])
    anchors, scans = inputs.read_anchors_and_scans(args)
    found = inputs.diagnose(args, scans, anchors)

    from ftm_localization.cli.learned import deliver_map, require_usable, show_dropped
    from ftm_localization.diagnosis.findings import findings_in_map, without_frozen_odometry
    from ftm_localization.pipeline import learn

    scans = without_frozen_odometry(scans, found)
    with progress("Gathering", then="Solving") as report:
        ap_map = learn(scans, anchors, settings, report)
        if not args.trust_input:
            inputs.act_on(args, findings_in_map(ap_map, scans, lambda a: learn(scans, a, settings)))
    show_dropped(scans)
    require_usable(args.output, ap_map)
    deliver_map(args.output, ap_map)
