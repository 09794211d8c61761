"""Scans in rosbag2 bags, with the odometry and reference poses that were recorded beside them."""

from __future__ import annotations

import dataclasses
import posixpath
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Sequence
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

import numpy as np

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.bag_files import bag_messages, is_storage_file
from ftm_localization.formats.bag_types import SCAN_TYPE, STORAGE_SUFFIXES, make, typestore
from ftm_localization.formats.messages import (
    NANOSECONDS,
    pose_from_message,
    scan_from_message,
    scan_to_message,
)
from ftm_localization.formats.runs import Run, next_start_s, run_id_of
from ftm_localization.formats.settings import NO_TOPIC, DeviceSettings
from ftm_localization.formats.text import located
from ftm_localization.model.odometry import join_poses, with_empty_scans
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.pose_history import PoseHistory
from ftm_localization.model.scan import Scan, ranges_of

SCAN_TOPIC = "/ftm/scan"
ODOMETRY_TYPE = "nav_msgs/msg/Odometry"
_POSE_TYPES = ("geometry_msgs/msg/PoseWithCovarianceStamped", "geometry_msgs/msg/PoseStamped")
# The newest version of the metadata that Humble reads. Jazzy reads it too.
_BAG_VERSION: Final = 8


def is_bag(path: Path | str) -> bool:
    return Path(path).is_dir() or Path(path).name == "metadata.yaml" or is_storage_file(Path(path))


def read_bags(paths: Sequence[Path], settings: DeviceSettings) -> list[Run]:
    """Read each device's runs. A run may go on from one bag into the next."""
    runs: defaultdict[tuple[str, str], dict[tuple[float, int], Scan]] = defaultdict(dict)
    for path in paths:
        with located(path):
            for run in _Bag(path.parent if path.name == "metadata.yaml" else path, settings).runs():
                # A scan that is recorded twice, as from a looped player, is used once.
                runs[run[0].device, run[0].run_id] |= {(s.stamp_s, s.sequence): s for s in run}
    return [[run[key] for key in sorted(run)] for run in runs.values()]


class _Bag:
    def __init__(self, path: Path, settings: DeviceSettings) -> None:
        self._settings = settings
        self._scans: defaultdict[tuple[str, str, str], Run] = defaultdict(list)
        self._poses: defaultdict[str, list[tuple[float, ...]]] = defaultdict(list)
        self._odometry_topics: set[str] = set()
        for topic, kind, message in bag_messages(path, (SCAN_TYPE, ODOMETRY_TYPE, *_POSE_TYPES)):
            if kind == SCAN_TYPE:
                scan = settings.applied(scan_from_message(message))
                self._scans[topic, scan.device, scan.run_id].append(scan)
            else:
                stamp_s, pose = pose_from_message(message)
                self._poses[topic].append((stamp_s, *pose))
                if kind == ODOMETRY_TYPE:
                    self._odometry_topics.add(topic)
        if not self._scans:
            raise InputError(f"holds no {SCAN_TYPE} messages: record the driver's ftm/scan")

    def runs(self) -> list[Run]:
        runs = {name: _identified(scans) for name, scans in self._scans.items()}
        every_run = list(runs.values())
        return [self._with_poses(topic, run, every_run) for (topic, _, _), run in runs.items()]

    def _with_poses(self, topic: str, run: Run, every_run: Sequence[Run]) -> Run:
        if not self._poses and not (
            self._settings.bag_odom_topic or self._settings.bag_poses_topic
        ):
            return run
        if not self._is_the_robot(topic, run[0].device):
            return run
        has_odometry = any(scan.odometry for scan in run) and not self._settings.bag_odom_topic
        odometry = self._history(self._odometry_topic(topic, needed=not has_odometry), True)
        reference = self._history(
            self._settings.bag_poses_topic or self._beside(topic, "amcl_pose"), False
        )
        if odometry and not has_odometry:
            run = with_empty_scans(run, odometry, next_start_s(run, every_run))
        return join_poses(run, odometry, reference, has_odometry) if odometry or reference else run

    def _is_the_robot(self, topic: str, device: str) -> bool:
        """A robot's poses must never be given to a phone that shares its bag or its topic."""
        if self._settings.device:
            return device == self._settings.device
        here = {name: run for name, run in self._scans.items() if name[0] == topic}
        robots = {name[1] for name, run in here.items() if any(scan.odometry for scan in run)}
        return (robots or {name[1] for name in here}) == {device}

    def _is_alone(self) -> bool:
        return bool(self._settings.device) or len({name[1] for name in self._scans}) == 1

    def _beside(self, scan_topic: str, name: str) -> str:
        """The topic of this name in the scans' namespace, or for a lone device in any."""
        namespace = _namespace(scan_topic)
        own = posixpath.join(namespace or "/", name)
        others = {scan_topic for scan_topic, _, _ in self._scans} - {scan_topic}
        if own in self._poses and (self._is_alone() or namespace not in map(_namespace, others)):
            return own
        named = [topic for topic in self._poses if posixpath.basename(topic) == name]
        return named[0] if len(named) == 1 and self._is_alone() else ""

    def _odometry_topic(self, scan_topic: str, needed: bool) -> str:
        if topic := self._settings.bag_odom_topic or self._beside(scan_topic, "odom"):
            return topic
        if not (self._is_alone() and needed):
            return ""
        if len(self._odometry_topics) > 1:
            raise InputError(
                f"has several odometry topics: set bag_odom_topic (--bag-odom-topic) to one of "
                f"{_listed([*self._odometry_topics, NO_TOPIC])}"
            )
        return next(iter(self._odometry_topics), "")

    def _history(self, topic: str, need_yaw: bool) -> PoseHistory | None:
        if topic in ("", NO_TOPIC):
            return None
        if (topic := "/" + topic.lstrip("/")) not in self._poses:
            raise InputError(
                f"has no poses on {topic}, only on: {_listed(self._poses) or 'nothing'}"
            )
        rows = np.array(self._poses[topic])
        return PoseHistory.of(PoseSeries(rows[:, 0], rows[:, 1:]), need_yaw)


def _namespace(scan_topic: str) -> str:
    return posixpath.dirname(scan_topic).removesuffix("/ftm").rstrip("/")


def _listed(topics: Collection[str]) -> str:
    return ", ".join(sorted(topics))


def _identified(scans: Run) -> Run:
    """Put a run in order, and give it an id if its publisher did not."""
    scans = sorted(scans, key=attrgetter("stamp_s"))
    if scans[0].run_id:
        return scans
    run_id = run_id_of(scans[0].device, ranges_of(scans))
    return [dataclasses.replace(scan, run_id=run_id) for scan in scans]


def write_bag(
    path: Path | str, scans: Sequence[Scan], storage: str = "sqlite3", topic: str = SCAN_TOPIC
) -> None:
    """Write a new bag folder or, where the name ends in .mcap or .db3, that file alone."""
    path = Path(path)
    single = {suffix: name for name, suffix in STORAGE_SUFFIXES.items()}.get(path.suffix)
    if path.exists() and not single and (not path.is_dir() or any(path.iterdir())):
        raise FtmError(f"{path}: exists already, and a bag is never written over it")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
            draft = Path(folder, "scans")
            _write_folder(draft, scans, single or storage, topic)
            (draft / f"scans{path.suffix}" if single else draft).replace(path)
    except (OSError, sqlite3.Error) as error:
        raise FtmError(f"{path}: cannot be written: {error}") from error


def _write_folder(folder: Path, scans: Sequence[Scan], storage: str, topic: str) -> None:
    store = typestore()
    from rosbags.rosbag2 import StoragePlugin, Writer

    with Writer(folder, version=_BAG_VERSION, storage_plugin=StoragePlugin[storage.upper()]) as bag:
        link = bag.add_connection(topic, SCAN_TYPE, typestore=store)
        shift_s = played_s = 0.0
        for scan in scans:
            data = store.serialize_cdr(scan_to_message(scan, make), SCAN_TYPE)
            # A player goes by the bag's own times, which can be neither negative nor go back.
            shift_s = max(shift_s, played_s - scan.stamp_s)
            played_s = max(played_s, scan.stamp_s + shift_s)
            bag.write(link, round(played_s * NANOSECONDS), data)
