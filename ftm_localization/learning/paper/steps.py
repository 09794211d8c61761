"""The evidence as the paper sees it: time steps of ranges, and windows of consecutive steps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from ftm_localization.learning.evidence import Evidence
from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.calibration import DEFAULT_HEIGHT_M

# The costs are squares, so one wild range would outweigh a whole walk.
WILD_M, WILD_NEIGHBOURS = 10.0, 5
# A burst's deviation leaves out multipath, which is the same for every frame of the burst.
MIN_DEVIATION_M, UNKNOWN_DEVIATION_M = 0.5, 1.0
MAX_GAP_S = 5.0  # the position cost assumes that steps are close in time
MIN_INTERVAL_S = 0.05


@dataclass(frozen=True, eq=False)
class Steps:
    """T time steps with S slots each, in which the APs stand in order of raw range."""

    ap: Ints  # (T, S) index into Evidence.bssids
    raw_m: Floats  # (T, S)
    weight: Floats  # (T, S) 1 / deviation^2, and 0 in an empty slot
    device: Ints  # (T,)
    stamp_s: Floats  # (T,)
    interval_s: Floats  # (T,) since the step before
    height_m: Floats  # (T,)
    run_begin: Ints  # (T,) the first step of the unbroken run that holds this one
    run_end: Ints  # (T,) one past its last

    @classmethod
    def of(cls, evidence: Evidence) -> Steps:
        by_ap = np.argsort(evidence.ranges["ap"], kind="stable")
        in_turn_m = evidence.ranges["range_m"][by_ap]
        tame = np.empty(len(by_ap), bool)
        tame[by_ap] = np.abs(in_turn_m - median_filter(in_turn_m, WILD_NEIGHBOURS)) < WILD_M
        heard = np.bincount(evidence.ranges["keyframe"], tame, len(evidence.keyframes)) > 0
        evidence = evidence.select(heard, tame)
        keyframes, ranges = evidence.keyframes, evidence.ranges
        ranges = ranges[np.lexsort((ranges["range_m"], ranges["keyframe"]))]
        step = ranges["keyframe"]
        slot = np.arange(len(step)) - np.searchsorted(step, step)
        ap, raw_m, weight = np.zeros((3, len(keyframes), slot.max(initial=0) + 1))
        deviation_m = np.nan_to_num(ranges["std_m"], nan=UNKNOWN_DEVIATION_M)
        ap[step, slot], raw_m[step, slot] = ranges["ap"], ranges["range_m"]
        weight[step, slot] = np.maximum(deviation_m, MIN_DEVIATION_M) ** -2.0
        interval_s = np.diff(keyframes["stamp_s"], prepend=keyframes["stamp_s"][:1])
        begins = np.union1d(evidence.segment_starts, np.flatnonzero(interval_s > MAX_GAP_S))
        lengths = np.diff(begins, append=len(keyframes))
        return cls(
            ap.astype(int),
            raw_m,
            weight,
            keyframes["device"].astype(int),
            keyframes["stamp_s"].copy(),
            np.clip(interval_s, MIN_INTERVAL_S, MAX_GAP_S),
            np.nan_to_num(keyframes["height_m"].astype(float), nan=DEFAULT_HEIGHT_M),
            np.repeat(begins, lengths),
            np.repeat(begins + lengths, lengths),
        )

    def random_windows(self, length: int, per_device: int, rng: np.random.Generator) -> Ints:
        """Windows of every device, (W, length), as indices of steps with -1 past a run's end."""
        owned = (np.flatnonzero(self.device == device) for device in np.unique(self.device))
        middle = np.concatenate([rng.choice(steps, per_device) for steps in owned])
        first = np.minimum(middle - length // 2, self.run_end[middle] - length)
        return self._windows(np.maximum(first, self.run_begin[middle]), length)

    def all_windows(self, length: int) -> Ints:
        """Windows that hold each step once."""
        within_run = np.arange(len(self.device)) - self.run_begin
        return self._windows(np.flatnonzero(within_run % length == 0), length)

    def _windows(self, first: Ints, length: int) -> Ints:
        steps = first[:, None] + np.arange(length)
        return np.where(steps < self.run_end[first, None], steps, -1)
