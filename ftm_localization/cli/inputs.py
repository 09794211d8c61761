"""The recording and map arguments that several commands share."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ftm_localization.cli.options import add_settings, settings_from
from ftm_localization.cli.progress import progress
from ftm_localization.cli.text import printable
from ftm_localization.errors import FtmError, NoResultError
from ftm_localization.formats.settings import FORMATS, NO_TOPIC, DeviceSettings

if TYPE_CHECKING:
    from ftm_localization.diagnosis.findings import Finding
    from ftm_localization.model.ap_map import ApMap
    from ftm_localization.model.scan import Scan


def add_recording(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "recordings",
        nargs="+" if required else "*",
        metavar="RECORDING",
        help="a ranges CSV, a bag or a log; - is standard input",
    )
    parser.add_argument("--format", choices=FORMATS, help="where it cannot be told from the file")
    parser.add_argument("--odom", type=Path, metavar="CSV", help="odometry: time_s,device,x,y,yaw")
    parser.add_argument(
        "--poses", type=Path, metavar="CSV", help="another localizer's poses, in the map frame"
    )
    add_settings(parser, DeviceSettings)


def add_anchors(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--anchors", type=Path, metavar="FILE", help="surveyed APs (bssid,x,y,z), or an earlier map"
    )
    _add_anchor_columns(parser)


def add_map(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--map", type=Path, required=True, help="a learned map or an anchors file")
    _add_anchor_columns(parser)


def _add_anchor_columns(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--anchor-columns",
        default="",
        metavar="TEXT",
        help="which column of an anchors table is which, and in what unit: x=East:ft,y=North:ft",
    )


def read_given_map(args: argparse.Namespace) -> ApMap:
    from ftm_localization.formats.maps.map_file import read_map

    return read_map(args.map, args.anchor_columns)


def add_trust(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trust-input",
        action="store_true",
        help="skip the checks for wrong units, a mirrored survey, faulty odometry and mixed walks",
    )


def diagnose(args: argparse.Namespace, scans: list[Scan], ap_map: ApMap) -> list[Finding]:
    from ftm_localization.diagnosis.findings import findings

    return act_on(args, [] if args.trust_input else findings(scans, ap_map))


def act_on(args: argparse.Namespace, found: list[Finding]) -> list[Finding]:
    """End the command if no result could be right, and warn of whatever else is found."""
    if fatal := next((finding for finding in found if finding.fatal), None):
        raise NoResultError(f"{fatal.message} (--trust-input goes on regardless)")
    for finding in found:
        print(printable(f"ftm {args.verb}: warning: {finding.message}"), file=sys.stderr)
    return found


def recording_paths(args: argparse.Namespace) -> list[Path | str | None]:
    return [*args.recordings, args.odom, args.poses]


def read_scans(args: argparse.Namespace, anchored: bool = False) -> list[Scan]:
    from ftm_localization.formats.recording import read_recording

    settings = settings_from(args, DeviceSettings)
    if anchored:  # nothing says that a bag's lidar map is in the frame of the anchors
        settings = replace(settings, bag_poses_topic=settings.bag_poses_topic or NO_TOPIC)
    with progress("Reading"):
        return read_recording(
            args.recordings,
            format=args.format,
            odometry=args.odom,
            poses=args.poses,
            settings=settings,
        )


def read_anchors_and_scans(args: argparse.Namespace) -> tuple[ApMap, list[Scan]]:
    from ftm_localization.formats.maps.map_file import read_map
    from ftm_localization.model.ap_map import ApMap

    anchors = read_map(args.anchors, args.anchor_columns) if args.anchors else ApMap()
    return anchors, read_scans(args, anchored=bool(args.anchors))


def no_pose_error(scans: list[Scan], ap_map: ApMap, map_name: Path | str) -> FtmError:
    """Say why a recording gave no pose on a map."""
    from ftm_localization.model.bssid import bssid_text

    heard = {bssid_text(bssid) for scan in scans for bssid in scan.ranges["bssid"].tolist()}
    placed = sum(ap.bssid in heard for ap in ap_map.access_points if ap.position)
    return NoResultError(
        f"no pose was found: {map_name} places {placed} of the {len(heard)} APs in the recording, "
        "and a fix needs usable ranges to three"
    )
