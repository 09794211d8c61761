"""The arguments that give the truth to compare with."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ftm_localization.errors import InputError

if TYPE_CHECKING:
    from ftm_localization.evaluation import Comparison
    from ftm_localization.model.ap_map import ApMap
    from ftm_localization.model.pose import PoseSeries


def add_truth(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--true-aps", type=Path, metavar="FILE", help="every AP: bssid,x,y")
    parser.add_argument("--true-track", type=Path, metavar="CSV", help="time_s,device,x,y")
    parser.add_argument(
        "--align",
        action="store_true",
        help="first turn and shift the map onto the true APs, for one learned with no anchors",
    )


def compare(
    args: argparse.Namespace, ap_map: ApMap | None, tracks: dict[str, PoseSeries]
) -> Comparison:
    from ftm_localization.evaluation import Comparison
    from ftm_localization.formats.maps.map_file import read_map
    from ftm_localization.formats.tables.pose_csv import read_poses
    from ftm_localization.model.ap_map import ApMap

    true_aps = read_map(args.true_aps) if args.true_aps else ApMap()
    true_tracks = read_poses(args.true_track) if args.true_track else {}
    comparison = Comparison.of(ap_map or ApMap(), tracks, true_aps, true_tracks, args.align)
    if args.true_track and not len(comparison.pose_error_m):
        raise InputError("covers none of the poses: check its devices and times", args.true_track)
    return comparison
