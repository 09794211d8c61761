"""What the learner and localizer nodes do, run over a whole recording in its own time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.pose import Pose
from ftm_localization.model.scan import Scan
from ftm_localization.tracking.fleet import Trackers
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.smoother import runs_of, smoothed

Progress = Callable[[float], None]  # is told the share of the scans that is done
PROGRESS_STEPS = 200

_Item = TypeVar("_Item")


def learn(
    scans: Sequence[Scan],
    anchors: ApMap = ApMap(),
    settings: LearnerSettings = LearnerSettings(),
    progress: Progress | None = None,
) -> ApMap:
    """Make the best map from whole recordings. `anchors` may also be an earlier map."""
    learner = Learner(settings, anchors, anchors.frame_id)
    for scan in _reported(scans, progress):
        learner.add(scan)
    return _solved(learner, final=True)


def locate(
    scans: Sequence[Scan],
    ap_map: ApMap,
    settings: TrackerSettings = TrackerSettings(),
    progress: Progress | None = None,
    *,
    smooth: bool = False,
) -> list[Pose]:
    """Track every device on a fixed map. A pose depends on later scans only with `smooth`."""
    if smooth:
        runs = runs_of(scans)
        poses = chain.from_iterable(
            smoothed([scans[i] for i in run], ap_map, settings) for run in runs
        )
        by_scan = dict(zip(_reported(list(chain(*runs)), progress), poses))
        return [pose for index in range(len(scans)) if (pose := by_scan.get(index))]
    trackers = Trackers(settings)
    trackers.set_map(ap_map)
    return [pose for scan in _reported(scans, progress) if (pose := trackers.update(scan))]


def replay(
    scans: Sequence[Scan],
    anchors: ApMap = ApMap(),
    learner_settings: LearnerSettings = LearnerSettings(),
    tracker_settings: TrackerSettings = TrackerSettings(),
    progress: Progress | None = None,
) -> tuple[ApMap, list[Pose]]:
    """Learn and track at once. Each pose is on the map as it stood when its scan came."""
    learner = Learner(learner_settings, anchors, anchors.frame_id)
    trackers, poses = Trackers(tracker_settings), []
    trackers.set_map(learner.map)
    for scan in _reported(scans, progress):
        if pose := trackers.update(scan):
            poses.append(pose)
        learner.add(scan)
        if learner.due:
            trackers.set_map(_solved(learner, final=False))
    return _solved(learner, final=True), poses


def _solved(learner: Learner, final: bool) -> ApMap:
    # The solver brings in scipy, which would double the time that `locate` takes on a short walk.
    from ftm_localization.learning.solve import solve

    learner.commit(solve(learner.snapshot(final)))
    return learner.map


def _reported(scans: Sequence[_Item], progress: Progress | None) -> Iterator[_Item]:
    stride = 1 + len(scans) // PROGRESS_STEPS
    for start in range(0, len(scans), stride):
        yield from scans[start : start + stride]
        if progress:
            progress(min(1.0, (start + stride) / len(scans)))
