"""A walker's steps as ordinary odometry (pedestrian dead reckoning)."""

from __future__ import annotations

import bisect
import cmath
import math
from collections.abc import Iterable
from typing import NamedTuple

# An adult's at an easy pace. No phone measures it, so the estimators learn the scale.
STEP_LENGTH_M = 0.7
# After a longer pause the walker stood still, and set off this long before the footfall.
MAX_STEP_S = 1.0
# Enough for a range that comes half a minute after the steps around it.
KEPT_STEPS = 64
_SEGMENTS = 2**32  # as many as a message can tell apart


class Step(NamedTuple):
    stamp_s: float  # of the footfall
    heading_rad: float  # counter-clockwise, from any zero that holds throughout a walk
    length_m: float = STEP_LENGTH_M


class StepOdometry:
    """One walk. It has no pose before its first step, since the device may not be on a walker."""

    def __init__(self) -> None:
        self.segment = 0
        self._stamps_s: list[float] = []
        self._poses: list[tuple[complex, float]] = []

    def add(self, steps: Iterable[Step]) -> None:
        """Take steps in order of time. One that is no later than the last is a repeat."""
        for step in steps:
            if not self._poses:
                # Named by its start, so that walks that are read from several files stay apart.
                self.segment = round(1000 * step.stamp_s) % _SEGMENTS
                self._stamps_s, self._poses = [step.stamp_s - MAX_STEP_S], [(0j, step.heading_rad)]
            if step.stamp_s > self._stamps_s[-1]:
                position = self._poses[-1][0] + cmath.rect(step.length_m, step.heading_rad)
                self._stamps_s.append(step.stamp_s)
                self._poses.append((position, step.heading_rad))
        del self._stamps_s[:-KEPT_STEPS], self._poses[:-KEPT_STEPS]

    def at(self, stamp_s: float) -> tuple[float, float, float] | None:
        """x, y and yaw. The walker moves evenly through each step, and stands after the last."""
        after = bisect.bisect_right(self._stamps_s, stamp_s)
        if not after:
            return None
        position, yaw = self._poses[after - 1]
        if after < len(self._poses):
            end_s, (end, end_yaw) = self._stamps_s[after], self._poses[after]
            start_s = max(self._stamps_s[after - 1], end_s - MAX_STEP_S)
            share = max(stamp_s - start_s, 0.0) / (end_s - start_s)
            position += share * (end - position)
            yaw += share * math.remainder(end_yaw - yaw, math.tau)
        return position.real, position.imag, math.remainder(yaw, math.tau)
