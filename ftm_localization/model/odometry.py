"""Joining odometry and reference poses to scans, live or for a whole recording."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose_history import (
    MAX_GAP_S,
    PoseHistory,
    is_usable,
    jumps,
    wrapped,
)
from ftm_localization.model.scan import Scan, blank_ranges, ranges_of

# AMCL speaks after each 0.25 m. Beyond a few of those, its silence means that it has stopped.
MAX_CARRY_M = 1.0
# The time without a scan after which an empty one is due. Live it keeps the transform fresh, and
# in a recording it is longer than the pause between the rounds of a slow radio.
LIVE_SILENCE_S, RECORDED_SILENCE_S = 0.5, 1.0
# What a live stream keeps for late ranges: half a minute at 100 Hz.
HISTORY_POSES = 3000


def join_poses(
    scans: Sequence[Scan],
    odometry: PoseHistory | None,
    reference: PoseHistory | None,
    keep_odometry: bool = False,
) -> list[Scan]:
    """Give each of one device's scans, and each range, the poses at its own time.

    With `keep_odometry` the scans keep what they have, and odometry only carries the references.
    """
    counts = [len(scan.ranges) for scan in scans]
    ranges = ranges_of(scans)
    ends = np.cumsum(counts).tolist()
    changes: list[dict[str, object]] = [
        {"ranges": ranges[end - count : end]} for count, end in zip(counts, ends)
    ]
    if odometry and not keep_odometry:
        scan_s = [scan.stamp_s for scan in scans]
        pose, segment = odometry.at(np.concatenate([scan_s, ranges["stamp_s"]]))
        of_scans, of_ranges = slice(len(scans)), slice(len(scans), None)
        # A range from before a reset is in another frame than its scan.
        pose[of_ranges][segment[of_ranges] != np.repeat(segment[of_scans], counts)] = np.nan
        ranges["odom_x"], ranges["odom_y"], ranges["odom_yaw"] = pose[of_ranges].T
        for change, (x, y, yaw), own in zip(changes, pose[of_scans].tolist(), segment.tolist()):
            change.update(odometry=None if math.isnan(x) else (x, y, yaw), odometry_segment=own)
    if reference:
        pose = _reference_at(ranges["stamp_s"], reference, odometry)
        ranges["reference_x"], ranges["reference_y"], ranges["reference_yaw"] = pose.T
    return [dataclasses.replace(scan, **change) for scan, change in zip(scans, changes)]  # type: ignore[arg-type]


def _reference_at(stamp_s: Floats, reference: PoseHistory, odometry: PoseHistory | None) -> Floats:
    """Where reference poses are sparse or late, carry the latest one along the odometry."""
    pose, _ = reference.at(stamp_s)
    if odometry is None:
        return pose
    latest = reference.latest(stamp_s)
    start, start_s = reference.pose[latest], reference.stamp_s[latest]
    (then, then_segment), (now, now_segment) = odometry.at(start_s), odometry.at(stamp_s)
    step = (now - then)[:, :2] @ np.array([1, 1j]) * np.exp(1j * (start[:, 2] - then[:, 2]))
    carried = start + np.c_[step.real, step.imag, now[:, 2] - then[:, 2]]
    carried[:, 2] = wrapped(carried[:, 2])
    usable = (start_s <= stamp_s) & (then_segment == now_segment) & (np.abs(step) <= MAX_CARRY_M)
    not_between = np.isnan(reference.at(stamp_s, extrapolation_s=0.0)[0][:, 0])
    return np.where((usable & not_between)[:, None], carried, pose)


def with_empty_scans(scans: Sequence[Scan], odometry: PoseHistory, end_s: float) -> list[Scan]:
    """Add an empty scan for each second of a recorded run, up to `end_s`, with only odometry."""
    last_s = np.array([scan.stamp_s for scan in scans])
    first_s = [scan.ranges["stamp_s"][0] if len(scan.ranges) else scan.stamp_s for scan in scans]
    stamp_s = odometry.stamp_s[odometry.stamp_s >= last_s[0]]
    previous = np.searchsorted(last_s, stamp_s, "right") - 1
    silences = (stamp_s - last_s[previous]) // RECORDED_SILENCE_S
    is_new = (np.diff(silences, prepend=0) != 0) | (np.diff(previous, prepend=0) != 0)
    due = is_new & (silences > 0) & (stamp_s < np.r_[first_s[1:], end_s][previous])
    empty = [
        dataclasses.replace(scans[index], stamp_s=due_s, ranges=blank_ranges(0))
        for index, due_s in zip(previous[due].tolist(), stamp_s[due].tolist())
    ]
    ordered = sorted([*scans, *empty], key=lambda scan: scan.stamp_s)
    return [dataclasses.replace(scan, sequence=index) for index, scan in enumerate(ordered)]


class _PoseStream:
    """The recent poses of a live source."""

    def __init__(self, need_yaw: bool) -> None:
        self._need_yaw = need_yaw
        self._rows = np.zeros((2 * HISTORY_POSES, 4))
        self._segments = np.zeros(2 * HISTORY_POSES, np.int64)
        self._count = 0
        self._checked = 0  # poses up to here have their segments
        self.newest_s = -math.inf

    def add(self, stamp_s: float, pose: tuple[float, float, float]) -> None:
        row = np.array([[stamp_s, *pose]])
        late = 0 <= self.newest_s - stamp_s <= MAX_GAP_S
        if late or not is_usable(row[:, 0], row[:, 1:], self._need_yaw)[0]:
            return
        if stamp_s < self.newest_s:  # a looped bag, or a clock that was set back
            self._mark_jumps()
            self._segments[0] = self._segments[self._count - 1] + 1
            self._count = self._checked = 0
        elif self._count == len(self._rows):
            self._mark_jumps()
            self._rows[:HISTORY_POSES] = self._rows[HISTORY_POSES:]
            self._segments[:HISTORY_POSES] = self._segments[HISTORY_POSES:]
            self._count, self._checked = HISTORY_POSES, HISTORY_POSES - 1
        self._rows[self._count] = row
        self._count += 1
        self.newest_s = stamp_s

    def history(self) -> PoseHistory | None:
        if not self._count:
            return None
        self._mark_jumps()
        rows = self._rows[: self._count]
        return PoseHistory(rows[:, 0], rows[:, 1:], self._segments[: self._count])

    def _mark_jumps(self) -> None:
        start = max(self._checked - 1, 0)  # a reset is told by the step before it, too
        rows = self._rows[start : self._count]
        new = np.cumsum(jumps(rows[:, 0], rows[:, 1:])[self._checked - start :])
        self._segments[self._checked + 1 : self._count] = self._segments[self._checked] + new
        self._checked = self._count - 1


class OdometryJoiner:
    """Joins one device's live poses to its scans, and never holds a scan back to wait for one."""

    def __init__(self) -> None:
        self._odometry, self._reference = _PoseStream(need_yaw=True), _PoseStream(need_yaw=False)
        self._joined_s = -math.inf  # how far odometry had come when a scan was last joined

    def add_odometry(self, stamp_s: float, pose: tuple[float, float, float]) -> None:
        self._odometry.add(stamp_s, pose)

    def add_reference(self, stamp_s: float, pose: tuple[float, float, float]) -> None:
        self._reference.add(stamp_s, pose)

    def join(self, scan: Scan) -> Scan:
        odometry, reference = self._odometry.history(), self._reference.history()
        self._joined_s = min(self._odometry.newest_s, max(scan.stamp_s, self._joined_s))
        return join_poses([scan], odometry, reference)[0] if odometry or reference else scan

    def idle_scan(self, device: str) -> Scan | None:
        """An empty scan at the newest odometry, if that has run ahead of the scans."""
        now_s = self._odometry.newest_s
        if not abs(now_s - self._joined_s) >= LIVE_SILENCE_S:
            return None
        return self.join(Scan(device, now_s, blank_ranges(0)))
