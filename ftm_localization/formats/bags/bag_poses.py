"""Finding the odometry and reference poses in a bag that belong to each device."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.messages import pose_from_message
from ftm_localization.formats.ranges.runs import Run, next_start_s
from ftm_localization.formats.settings import NO_TOPIC, DeviceSettings
from ftm_localization.model.odometry import join_poses, with_empty_scans
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.pose_history import PoseHistory

_ODOMETRY_TYPE = "nav_msgs/msg/Odometry"
POSE_TYPES = (
    _ODOMETRY_TYPE,
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/PoseStamped",
)


class BagPoses:
    """A robot's poses must never reach a phone in the same bag, so in doubt none are joined."""

    def __init__(self, settings: DeviceSettings) -> None:
        self._settings = settings
        self._rows: defaultdict[str, list[tuple[float, ...]]] = defaultdict(list)
        self._odometry_topics: set[str] = set()

    def add(self, topic: str, type_name: str, message: Any) -> None:
        stamp_s, pose = pose_from_message(message)
        self._rows[topic].append((stamp_s, *pose))
        if type_name == _ODOMETRY_TYPE:
            self._odometry_topics.add(topic)

    def joined(self, runs: Sequence[tuple[str, Run]]) -> list[Run]:
        """Join poses to the bag's runs, each given with its topic."""
        every_run = [run for _, run in runs]
        robots = self._robots(runs)
        alone = bool(self._settings.device) or len({run[0].device for run in every_run}) == 1
        joined = []
        for topic, run in runs:
            if robots[_namespace(topic)] == {run[0].device}:
                run = self._join(run, _namespace(topic), alone, next_start_s(run, every_run))
            joined.append(run)
        return joined

    def _robots(self, runs: Sequence[tuple[str, Run]]) -> dict[str, set[str]]:
        """The devices that each namespace's poses could be those of."""
        heard: defaultdict[str, set[str]] = defaultdict(set)
        driven: defaultdict[str, set[str]] = defaultdict(set)
        for topic, run in runs:
            heard[_namespace(topic)].add(run[0].device)
            if any(scan.odometry for scan in run):
                driven[_namespace(topic)].add(run[0].device)
        named = {self._settings.device} - {""}
        robots = {namespace: named or driven[namespace] or heard[namespace] for namespace in heard}
        topics = {self._settings.bag_odom_topic, self._settings.bag_poses_topic} - {"", NO_TOPIC}
        if topics and len(candidates := set().union(*robots.values())) > 1:
            raise InputError(
                f"has several devices: set device (--device) to the one that {_listed(topics)} "
                f"belongs to, of {_listed(candidates)}"
            )
        return robots

    def _join(self, run: Run, namespace: str, alone: bool, end_s: float) -> Run:
        chosen = self._settings.bag_odom_topic
        has_odometry = not chosen and any(scan.odometry for scan in run)
        odometry_topic = chosen or self._find("odom", namespace, alone)
        if alone and not (odometry_topic or has_odometry):
            odometry_topic = self._only_odometry_topic()
        odometry = self._history(odometry_topic, need_yaw=True)
        reference_topic = self._settings.bag_poses_topic or self._find(
            "amcl_pose", namespace, alone
        )
        reference = self._history(reference_topic, need_yaw=False)
        if odometry and not has_odometry:
            return join_poses(with_empty_scans(run, odometry, end_s), odometry, reference)
        return join_poses(run, odometry, reference, keep_odometry=True) if reference else run

    def _find(self, name: str, namespace: str, alone: bool) -> str:
        """The topic of this name in the scans' namespace, or for a lone device in any."""
        if (own := f"{namespace}/{name}") in self._rows:
            return own
        named = [topic for topic in self._rows if posixpath.basename(topic) == name]
        return named[0] if alone and len(named) == 1 else ""

    def _only_odometry_topic(self) -> str:
        if len(self._odometry_topics) > 1:
            raise InputError(
                "has several odometry topics: set bag_odom_topic (--bag-odom-topic) to one of "
                + _listed([*self._odometry_topics, NO_TOPIC])
            )
        return next(iter(self._odometry_topics), "")

    def _history(self, topic: str, need_yaw: bool) -> PoseHistory | None:
        if topic in ("", NO_TOPIC):
            return None
        if (topic := "/" + topic.lstrip("/")) not in self._rows:
            raise InputError(f"has no poses on {topic}; it has: {_listed(self._rows) or 'none'}")
        rows = np.array(self._rows[topic])
        return PoseHistory.of(PoseSeries(rows[:, 0], rows[:, 1:]), need_yaw)


def _namespace(scan_topic: str) -> str:
    return posixpath.dirname(scan_topic).removesuffix("/ftm").rstrip("/")


def _listed(names: Collection[str]) -> str:
    return ", ".join(sorted(names))
