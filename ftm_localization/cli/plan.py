"""ftm plan"""

from __future__ import annotations

import argparse
from pathlib import Path

from ftm_localization.cli import inputs
from ftm_localization.cli.outputs import PLAN, check_results
from ftm_localization.cli.text import printable

HELP = "make a page on which to survey anchors by clicking on a floor plan"
EXAMPLE = "ftm plan plan.png site/ranges.csv -o plan.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", type=Path, metavar="PLAN", help="a picture, or a map_server YAML")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="PAGE", help="HTML")
    inputs.add_anchors(parser)
    inputs.add_recording(parser, required=False)


def run(args: argparse.Namespace) -> None:
    from ftm_localization.cli.plan_page import plan_page
    from ftm_localization.formats.atomic import write_text
    from ftm_localization.formats.floor_plan import is_plan_yaml, read_floor_plan, read_picture
    from ftm_localization.formats.maps.map_file import read_map

    plan = read_floor_plan(args.plan) if is_plan_yaml(args.plan) else None
    picture = plan.picture if plan else read_picture(args.plan)
    others = [args.plan, picture.path, args.anchors]
    check_results([(args.output, PLAN)], [*inputs.recording_paths(args), *others])
    aps = read_map(args.anchors, args.anchor_columns).access_points if args.anchors else ()
    scans = inputs.read_scans(args) if args.recordings else []
    write_text(args.output, plan_page(picture, plan, aps, scans, args.recordings))
    print(printable(f"Wrote {args.output}. Open it in a browser."))
