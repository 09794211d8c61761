"""A stream of given poses, cut into segments at its jumps, and read at any time."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats, Ints, Mask
from ftm_localization.model.motion import is_jump
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.screening import MAX_MAGNITUDE

# A restarted odometry node begins this near zero, in metres and in radians.
RESET_RADIUS = 0.05
# A step onto zero is a reset if it is longer than this, and than thrice the step before.
MIN_RESET_STEP = 0.15
# A straight line between two poses holds for this long, which serves a source of 1 Hz.
MAX_GAP_S = 1.5
# Two poses this far apart in time say nothing of the way between them.
MAX_PERIOD_S = 12.0
MAX_EXTRAPOLATION_S = 0.25
# A slower source than this is extrapolated further, up to so many times, so that a scan meets each
# of its poses.
BRISK_PERIOD_S, MAX_STRETCH = 0.6, 4.0
# Velocity is taken over at least this time, so that jitter in the stamps does not spoil it.
VELOCITY_BASE_S = 0.1


def wrapped(angle: Floats) -> Floats:
    return np.asarray(angle - math.tau * np.rint(angle / math.tau))


def is_usable(stamp_s: Floats, pose: Floats, need_yaw: bool) -> Mask:
    """Which poses, (N, 3), can be computed with. A yaw that is not needed may be NaN."""
    sane = np.abs(pose) < MAX_MAGNITUDE
    yaw = sane[:, 2] if need_yaw else sane[:, 2] | np.isnan(pose[:, 2])
    return np.asarray((np.abs(stamp_s) < MAX_MAGNITUDE) & sane[:, 0] & sane[:, 1] & yaw)


def jumps(stamp_s: Floats, pose: Floats) -> Mask:
    """For each pose after the first, whether no motion explains the step that led to it."""
    elapsed_s, step = np.diff(stamp_s), np.diff(pose, axis=0)
    step_m, turn = np.hypot(step[:, 0], step[:, 1]), np.abs(wrapped(step[:, 2]))
    too_fast = is_jump(step_m, turn, elapsed_s)
    size = step_m + turn
    size_before = np.concatenate([size[:1], size[:-1]])
    at_zero = np.abs(pose[1:]).max(axis=1, initial=0.0) < RESET_RADIUS
    return np.asarray(too_fast | (at_zero & (size > MIN_RESET_STEP) & (size > 3 * size_before)))


@dataclass(frozen=True, eq=False)
class PoseHistory:
    """At least one usable pose, at rising times."""

    stamp_s: Floats  # (N,)
    pose: Floats  # (N, 3)
    segment: Ints  # (N,) new after each jump

    @classmethod
    def of(cls, series: PoseSeries, need_yaw: bool) -> PoseHistory | None:
        usable = np.flatnonzero(is_usable(series.stamp_s, series.pose, need_yaw))
        stamp_s, first = np.unique(series.stamp_s[usable], return_index=True)
        if not len(stamp_s):
            return None
        pose = series.pose[usable[first]]
        return cls(stamp_s, pose, np.r_[0, np.cumsum(jumps(stamp_s, pose))])

    def latest(self, stamp_s: Floats) -> Ints:
        """The index of the last pose at or before each time, or else of the first."""
        return np.asarray(np.maximum(np.searchsorted(self.stamp_s, stamp_s, "right") - 1, 0))

    def at(
        self, stamp_s: Floats, extrapolation_s: float = MAX_EXTRAPOLATION_S
    ) -> tuple[Floats, Ints]:
        """Poses, NaN where unknown, and their segments. It looks at most `MAX_GAP_S` ahead."""
        start = self.latest(stamp_s)
        start_s, segment = self.stamp_s[start], self.segment[start]
        age_s = stamp_s - start_s
        after = np.minimum(start + 1, len(self.stamp_s) - 1)
        between = (
            (after > start)
            & (age_s >= 0)
            & (self.segment[after] == segment)
            & (self.stamp_s[after] - start_s <= MAX_GAP_S)
        )
        # The line runs through the pose after, or else through an earlier one, or stands still.
        before = self.latest(start_s - VELOCITY_BASE_S)
        period_s = start_s - self.stamp_s[before]
        moving = (self.segment[before] == segment) & (period_s <= MAX_PERIOD_S)
        stretch = np.clip(moving * period_s / BRISK_PERIOD_S, 1.0, MAX_STRETCH)
        other = np.where(between, after, np.where(moving, before, start))
        span_s = self.stamp_s[other] - start_s
        known = between | (np.abs(age_s) <= stretch * extrapolation_s)
        on_a_line = between | (known & (span_s <= -VELOCITY_BASE_S / 2))
        share = np.divide(age_s, span_s, out=np.zeros_like(age_s), where=on_a_line)
        step = self.pose[other] - self.pose[start]
        step[:, 2] = wrapped(step[:, 2])
        pose = self.pose[start] + share[:, None] * step
        pose[:, 2] = wrapped(pose[:, 2])
        pose[~known] = np.nan
        return pose, segment
