"""`ftm convert`: any recording to a ranges CSV or a bag."""

from __future__ import annotations

import argparse
import dataclasses
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from ftm_localization.cli.inputs import add_recording, read_scans, recording_paths
from ftm_localization.cli.outputs import ORIGINAL, check_results
from ftm_localization.cli.progress import progress
from ftm_localization.cli.text import printable
from ftm_localization.formats.bags.bag_types import STORAGE_SUFFIXES

if TYPE_CHECKING:
    from ftm_localization.model.scan import Scan

HELP = "write any recording as a ranges CSV or as a bag"
EXAMPLE = "ftm convert site/ranges.csv -o site/bag"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        help="a .csv, a .mcap or .db3 file, or else a new bag folder",
    )
    parser.add_argument(
        "--storage",
        choices=STORAGE_SUFFIXES,
        default="sqlite3",
        help="of a bag folder; the default, sqlite3, plays on Humble and later with no plugin",
    )
    parser.add_argument(
        "--failures", action="store_true", help="give failed attempts rows in a CSV too"
    )


def run(args: argparse.Namespace) -> None:
    from ftm_localization.formats.bags.bag_scans import write_bag
    from ftm_localization.formats.ranges.ranges_csv import write_ranges
    from ftm_localization.model.scan import RangeStatus

    output: Path = args.output
    beside = _intel_truth_paths(args)
    files = beside if output.is_dir() else [output, *beside]
    check_results([(path, ORIGINAL) for path in files], recording_paths(args))
    scans = read_scans(args)
    statuses = Counter(status for scan in scans for status in scan.ranges["status"].tolist())
    succeeded = statuses.pop(RangeStatus.SUCCESS, 0)
    as_table = output.suffix.lower() == ".csv"
    leave_out = bool(statuses) and as_table and not args.failures
    with progress("Writing"):
        if not as_table:
            write_bag(output, scans, args.storage)
        else:
            write_ranges(output, list(map(_without_failures, scans)) if leave_out else scans)
    summary = f"{output}: {'' if as_table else 'a bag of '}{succeeded} ranges"
    if statuses:
        summary += f", {'without' if leave_out else 'and'} {statuses.total()} failed attempts"
    print(printable(summary + (" (--failures keeps them)" if leave_out else "")))
    if beside:
        _write_intel_truth(args.recordings[0], scans[0].device, *beside)


def _without_failures(scan: Scan) -> Scan:
    from ftm_localization.model.scan import RangeStatus

    succeeded = scan.ranges["status"] == RangeStatus.SUCCESS
    return scan if succeeded.all() else dataclasses.replace(scan, ranges=scan.ranges[succeeded])


def _intel_truth_paths(args: argparse.Namespace) -> list[Path]:
    """Where the survey and the true track go, if the recording is one of Intel's files."""
    from ftm_localization.formats.bags.bag_scans import is_bag
    from ftm_localization.formats.ranges.logs import format_of

    source = Path(args.recordings[0])
    is_one_table = len(args.recordings) == 1 and source.is_file() and not is_bag(source)
    if args.columns or not is_one_table or (args.format or format_of(source)) != "intel":
        return []
    return [args.output.with_name(f"{args.output.stem}_{kind}.csv") for kind in ("aps", "truth")]


def _write_intel_truth(source: str, device: str, aps_path: Path, truth_path: Path) -> None:
    from ftm_localization.formats.maps.anchors import write_anchors
    from ftm_localization.formats.ranges.intel import read_intel_truth
    from ftm_localization.formats.tables.pose_csv import write_poses

    aps, track = read_intel_truth(source)
    write_anchors(aps_path, aps)
    write_poses(truth_path, {device: track})
    print(printable(f"{aps_path}: {len(aps)} surveyed APs"))
    print(printable(f"{truth_path}: {len(track.stamp_s)} true positions"))
