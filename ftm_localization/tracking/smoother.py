"""The best track after the fact: a two-filter smoother.

The tracker goes through a device's recording without a break, as if the device had turned round at
each end. The last few minutes let it find the device, and learn its calibration and its noise. Then
it runs backward and forward again, so at each scan one pass knows all later ranges and the other
all earlier ones. Their two poses are fused.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose import Pose, TrackingState
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import is_sane
from ftm_localization.tracking.belief import UNKNOWN_YAW_RAD2
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.status import Cause
from ftm_localization.tracking.tracker import MAX_GAP_S, MAX_LATE_S, Tracker

# The pause at each end, in which the device may change its direction.
TURN_S = 2.0
WARM_UP_S = 300.0
_WORST_FIRST = [
    TrackingState.LOST,
    TrackingState.INITIALIZING,
    TrackingState.DEGRADED,
    TrackingState.OK,
]
_REVERSED = np.array([1, 1, -1, -1])


class _Filtered(NamedTuple):
    pose: Pose
    mean: Floats  # (4,) the position and the heading's vector
    covariance: Floats  # (4, 4) without the error that both directions share


def runs_of(scans: Sequence[Scan]) -> list[list[int]]:
    """The scans' indices, split by device and wherever its time jumps."""
    runs: list[list[int]] = []
    latest: dict[str, list[int]] = {}
    for index, scan in enumerate(scans):
        if is_sane((scan.stamp_s,)):
            run = latest.get(scan.device)
            if not (run and -MAX_LATE_S <= scan.stamp_s - scans[run[-1]].stamp_s <= MAX_GAP_S):
                run = latest[scan.device] = []
                runs.append(run)
            run.append(index)
    return runs


def smoothed(
    run: Sequence[Scan], ap_map: ApMap, settings: TrackerSettings
) -> Iterator[Pose | None]:
    """A pose for each scan of one run, or None where the run never gave a fix."""
    tracker = Tracker(run[0].device, settings, any(scan.odometry for scan in run))
    tracker.set_map(ap_map)
    start_s, end_s = run[0].stamp_s, run[-1].stamp_s
    for scan in run:
        if scan.stamp_s > end_s - WARM_UP_S:
            tracker.update(scan)
    backward = [_filtered(tracker, scan, -1, 2 * end_s + TURN_S) for scan in reversed(run)]
    for scan, later in zip(run, reversed(backward)):
        earlier = _filtered(tracker, scan, 1, 2 * (end_s - start_s + TURN_S))
        if earlier and later and earlier.pose.floor != later.pose.floor:
            yield _between_floors(earlier.pose, later.pose)
        elif earlier and later:
            yield _fused(earlier, later, settings)
        else:
            yield earlier and earlier.pose


def _filtered(tracker: Tracker, scan: Scan, direction: int, offset_s: float) -> _Filtered | None:
    """Give the tracker a scan at `offset_s + direction * stamp`, and undo that in the result."""
    ranges = scan.ranges.copy()
    ranges["stamp_s"] = offset_s + direction * ranges["stamp_s"]
    pose = tracker.update(replace(scan, stamp_s=offset_s + direction * scan.stamp_s, ranges=ranges))
    if pose is None:
        return None
    heading, covariance = tracker.motion_state()
    if direction < 0 and not tracker.use_odometry:  # the heading is that of the velocity
        pose, heading = replace(pose, yaw=math.remainder(pose.yaw + math.pi, math.tau)), -heading
        covariance = covariance * np.outer(_REVERSED, _REVERSED)
    mean = np.array([pose.x, pose.y, heading.real, heading.imag])
    return _Filtered(replace(pose, stamp_s=scan.stamp_s), mean, covariance)


def _between_floors(one: Pose, other: Pose) -> Pose:
    """Each pass notices a change of floor late, so where they differ neither is to be trusted."""
    better = max(one, other, key=lambda pose: _WORST_FIRST.index(pose.state))
    return replace(better, state=TrackingState.DEGRADED, cause=Cause.NO_FLOOR.value)


def _fused(one: _Filtered, other: _Filtered, settings: TrackerSettings) -> Pose:
    """The two lag behind the device in opposite ways, which their headings tell."""
    weighed = np.linalg.solve(one.covariance + other.covariance, other.mean - one.mean)
    x, y = (one.mean + one.covariance @ weighed)[:2].tolist()
    poses = one.pose, other.pose
    heading = sum(cmath.rect(1 / pose.covariance[2, 2], pose.yaw) for pose in poses)
    covariance = np.diag([0.0, 0.0, 2 / max(abs(heading), 2 / UNKNOWN_YAW_RAD2)])
    covariance[:2, :2] = _intersection(*poses)
    better = max(poses, key=lambda pose: _WORST_FIRST.index(pose.state))
    fused = replace(better, x=x, y=y, yaw=cmath.phase(heading), covariance=covariance)
    too_wide = np.trace(covariance[:2, :2]) > settings.degraded_sigma**2
    if too_wide and fused.state is TrackingState.OK:
        return replace(fused, state=TrackingState.DEGRADED, cause=Cause.TWO_PLACES.value)
    return fused


def _intersection(one: Pose, other: Pose) -> Floats:
    """Covariance intersection, as both share the errors of the place, plus their disagreement."""
    first, second = one.covariance[:2, :2], other.covariance[:2, :2]
    share = np.trace(second) / np.trace(first + second)
    information = share * np.linalg.inv(first) + (1 - share) * np.linalg.inv(second)
    apart = np.array([other.x - one.x, other.y - one.y])
    return np.asarray(np.linalg.inv(information) + share * (1 - share) * np.outer(apart, apart))
