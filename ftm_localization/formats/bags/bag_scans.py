"""Scans in rosbag2 bags."""

from __future__ import annotations

import dataclasses
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

import numpy as np

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.bags.bag_files import bag_messages, is_storage_file
from ftm_localization.formats.bags.bag_poses import POSE_TYPES, BagPoses
from ftm_localization.formats.bags.bag_types import SCAN_TYPE, STORAGE_SUFFIXES, make, typestore
from ftm_localization.formats.limits import check_counts
from ftm_localization.formats.messages import (
    NANOSECONDS,
    scan_from_message,
    scan_to_message,
)
from ftm_localization.formats.ranges.runs import Run, run_id_of
from ftm_localization.formats.settings import DeviceSettings
from ftm_localization.formats.text import located
from ftm_localization.model.scan import Scan, ranges_of

SCAN_TOPIC = "/ftm/scan"
_METADATA = "metadata.yaml"
# The newest version of the metadata that Humble reads. Jazzy reads it too.
_BAG_VERSION: Final = 8


def is_bag(path: Path | str) -> bool:
    return Path(path).is_dir() or Path(path).name == _METADATA or is_storage_file(Path(path))


def read_bags(paths: Sequence[Path], settings: DeviceSettings) -> list[Run]:
    """Read each device's runs. A run may go on from one bag into the next."""
    runs: defaultdict[tuple[str, str], list[Scan]] = defaultdict(list)
    for path in paths:
        with located(path):
            for run in _read_bag(path.parent if path.name == _METADATA else path, settings):
                runs[run[0].device, run[0].run_id] += run
    return list(map(_each_once, runs.values()))


def _read_bag(path: Path, settings: DeviceSettings) -> list[Run]:
    scans: defaultdict[tuple[str, str, str], Run] = defaultdict(list)
    poses = BagPoses(settings)
    for topic, type_name, message in bag_messages(path, (SCAN_TYPE, *POSE_TYPES)):
        if type_name == SCAN_TYPE:
            scan = settings.applied(scan_from_message(message))
            scans[topic, scan.device, scan.run_id].append(scan)
        else:
            poses.add(topic, type_name, message)
    if not scans:
        raise InputError(f"holds no {SCAN_TYPE} messages: record the driver's ftm/scan")
    check_counts(devices=len({device for _, device, _ in scans}), runs=len(scans))
    return poses.joined([(name[0], _identified(_each_once(run))) for name, run in scans.items()])


def _each_once(scans: Run) -> Run:
    """Put a run in order, without the repeats that a looped player or a relay leaves."""
    kept: Run = []
    for scan in sorted(scans, key=attrgetter("stamp_s", "sequence")):
        same_time = kept and kept[-1].stamp_s == scan.stamp_s
        if not (same_time and np.array_equal(kept[-1].ranges["bssid"], scan.ranges["bssid"])):
            kept.append(scan)
    return kept


def _identified(scans: Run) -> Run:
    """Give a run an id if its publisher did not."""
    if scans[0].run_id:
        return scans
    run_id = run_id_of(scans[0].device, ranges_of(scans))
    return [dataclasses.replace(scan, run_id=run_id) for scan in scans]


def write_bag(path: Path | str, scans: Sequence[Scan], storage: str = "sqlite3") -> None:
    """Write a new bag folder or, where the name ends in .mcap or .db3, that file alone."""
    path = Path(path)
    single = {suffix: name for name, suffix in STORAGE_SUFFIXES.items()}.get(path.suffix)
    if path.exists() and not single and (not path.is_dir() or any(path.iterdir())):
        raise FtmError(f"{path}: exists already, and a bag is never written over it")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
            draft = Path(folder, "scans")
            _write_folder(draft, scans, single or storage)
            (draft / f"scans{path.suffix}" if single else draft).replace(path)
    except (OSError, sqlite3.Error) as error:
        raise FtmError(f"{path}: cannot be written: {error}") from error


def _write_folder(folder: Path, scans: Sequence[Scan], storage: str) -> None:
    store = typestore()
    from rosbags.rosbag2 import StoragePlugin, Writer

    with Writer(folder, version=_BAG_VERSION, storage_plugin=StoragePlugin[storage.upper()]) as bag:
        link = bag.add_connection(SCAN_TOPIC, SCAN_TYPE, typestore=store)
        shift_s = played_s = 0.0
        for scan in scans:
            data = store.serialize_cdr(scan_to_message(scan, make), SCAN_TYPE)
            # A player goes by the bag's own times, which can be neither negative nor go back.
            shift_s = max(shift_s, played_s - scan.stamp_s)
            played_s = max(played_s, scan.stamp_s + shift_s)
            bag.write(link, round(played_s * NANOSECONDS), data)
