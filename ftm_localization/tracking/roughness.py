"""The scatter of an AP's latest ranges, graded against that of the device's smooth ones."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats
from ftm_localization.model.scatter import (
    BY_ROUGHNESS,
    LEAST_JUMPS,
    MAX_JUMP_M,
    MIN_SMOOTH_M,
    NEAR_S,
    SMOOTH_SHARE,
    UNKNOWN_ROUGHNESS,
    off_line_m,
)
from ftm_localization.model.screening import Reading

# The scatter is a running mean over about this many ranges.
MEMORY = 12
# The smooth scatter is a running quantile. It starts at a noisy radio's, and its steps shrink from
# the first to the least.
FIRST_SMOOTH_M, RESOLUTION_M = 0.6, 0.01
FIRST_STEP, STEP_DECAY, MIN_STEP = 0.25, 0.98, 0.02
# Roughness is scatter over smooth scatter. Its grades are even steps of its logarithm.
UNGRADED, GRADES, MIN_ROUGHNESS, GRADE_STEP = 0, 16, 0.6, 0.18
# Floors under a delay's likelihood, against the likeliest. A smooth series may be one steady
# reflection, but a direct path is rough only while it remembers being blocked.
SMOOTH_FLOOR, ROUGH_FLOOR = 0.3, 0.03


@dataclass(slots=True)
class _Series:
    before: Reading
    last: Reading
    jumps: int = 0
    scatter_m: float = 0.0

    def add(self, reading: Reading) -> None:
        before, last = self.before, self.last
        self.before, self.last = last, reading
        if before.stamp_s < last.stamp_s < reading.stamp_s:
            jump_m = off_line_m(
                last.range_m - before.range_m,
                last.stamp_s - before.stamp_s,
                reading.range_m - last.range_m,
                reading.stamp_s - last.stamp_s,
            )
            self.jumps += 1
            self.scatter_m += (min(jump_m, MAX_JUMP_M) - self.scatter_m) / min(self.jumps, MEMORY)


class Roughness:
    """Follows one device's raw ranges."""

    def __init__(self) -> None:
        self._series: dict[int, _Series] = {}
        self.smooth_m, self._step = FIRST_SMOOTH_M, FIRST_STEP

    def grade(self, view: int, reading: Reading) -> int:
        """Take in a range, and grade its AP: higher is rougher."""
        series = self._series.get(view)
        if series is None or abs(reading.stamp_s - series.before.stamp_s) > NEAR_S:
            self._series[view] = _Series(reading, reading)
            return UNGRADED
        series.add(reading)
        if series.jumps < LEAST_JUMPS:
            return UNGRADED
        roughness = series.scatter_m / max(self.smooth_m, MIN_SMOOTH_M)
        self._step = max(STEP_DECAY * self._step, MIN_STEP)
        growth = 1 + self._step * (SMOOTH_SHARE - (series.scatter_m < self.smooth_m))
        self.smooth_m = max(growth * self.smooth_m, RESOLUTION_M)
        steps = math.log(max(roughness / MIN_ROUGHNESS, 1.0)) / GRADE_STEP
        return min(1 + int(steps), GRADES - 1)


def likelihoods(delay_m: Floats) -> Floats:
    """How well each delay explains each grade, (delays, GRADES), up to a factor for each grade."""
    roughness = MIN_ROUGHNESS * np.exp((np.arange(GRADES) - 0.5) * GRADE_STEP)
    roughness[UNGRADED] = UNKNOWN_ROUGHNESS
    share = BY_ROUGHNESS.mixture(roughness, np.full(GRADES, math.nan)).share
    odds = share / share[:, [UNGRADED]]
    odds = np.column_stack([np.interp(delay_m, BY_ROUGHNESS.delay_m, column) for column in odds.T])
    floor = np.where(roughness < UNKNOWN_ROUGHNESS, SMOOTH_FLOOR, ROUGH_FLOOR)
    return np.asarray(np.maximum(odds / odds.max(axis=0), floor))
