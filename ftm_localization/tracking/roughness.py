"""The scatter of an AP's latest ranges, graded against that of the device's smooth ones."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.scatter import LEAST_JUMPS, MAX_JUMP_M, NEAR_S, SMOOTH_SHARE, off_line_m
from ftm_localization.model.screening import Reading

# The scatter is a running mean over about this many ranges.
MEMORY = 12
# The smooth scatter is a running quantile. It starts at a noisy radio's, and its steps shrink from
# the first to the least. Below the floor a device is merely standing still.
FIRST_SMOOTH_M, LEAST_SMOOTH_M = 0.6, 0.27
FIRST_STEP, STEP_DECAY, LEAST_STEP = 0.25, 0.98, 0.02
# Roughness is scatter over smooth scatter. Its grades are even steps of its logarithm.
UNGRADED, GRADES, LEAST_ROUGHNESS, GRADE_STEP = 0, 16, 0.6, 0.18
# The usual roughness of a direct path, what a metre of delay adds, and the spread of its logarithm.
DIRECT_ROUGHNESS, ROUGHNESS_PER_DELAY_M, LOG_SPREAD = 1.15, 0.3, 0.42
# Floors under that likelihood. A direct path is rough only while it remembers being blocked, but a
# long range is often smooth: one steady reflection, or an AP that was moved.
ROUGHER_FLOOR, SMOOTHER_FLOOR = 0.01, 0.2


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
        self._smooth_m, self._step = FIRST_SMOOTH_M, FIRST_STEP

    def grade(self, view: int, reading: Reading) -> int:
        """Take in a range, and grade its AP: higher is rougher."""
        series = self._series.get(view)
        if series is None or abs(reading.stamp_s - series.before.stamp_s) > NEAR_S:
            self._series[view] = _Series(reading, reading)
            return UNGRADED
        series.add(reading)
        if series.jumps < LEAST_JUMPS:
            return UNGRADED
        roughness = series.scatter_m / self._smooth_m
        self._step = max(STEP_DECAY * self._step, LEAST_STEP)
        growth = 1 + self._step * (SMOOTH_SHARE - (roughness < 1))
        self._smooth_m = max(growth * self._smooth_m, LEAST_SMOOTH_M)
        steps = math.log(max(roughness / LEAST_ROUGHNESS, 1.0)) / GRADE_STEP
        return min(1 + int(steps), GRADES - 1)


def likelihood_of(grade: Ints, delay_m: Floats) -> Floats:
    """How well each delay explains each grade, up to a factor for each grade."""
    log_roughness = math.log(LEAST_ROUGHNESS) + (grade - 0.5) * GRADE_STEP
    usual = np.hypot(DIRECT_ROUGHNESS, ROUGHNESS_PER_DELAY_M * delay_m)
    sigmas = (log_roughness - np.log(usual)) / LOG_SPREAD
    floor = np.where(sigmas > 0, ROUGHER_FLOOR, SMOOTHER_FLOOR)
    return np.where(grade == UNGRADED, 1.0, np.maximum(np.exp(-0.5 * sigmas**2), floor))
