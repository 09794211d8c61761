"""The cheap screen. Walls only ever lengthen a range, so a run of short ones means a fault."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ftm_localization.learning.joint.noise import Noise
from ftm_localization.learning.joint.problem import Problem
from ftm_localization.learning.joint.range_factor import Prediction
from ftm_localization.learning.joint.series import least_of_each, window_sums
from ftm_localization.model.arrays import Floats, Ints, Mask

# A range is short by this many times its device's scatter, within these bounds.
SHORT_SCATTERS, SHORT_BOUNDS_M = 3.5, (1.5, 4.0)
# Even the smoothest ranges of a device scatter this much only if they are not ranges at all.
ERRATIC_M = 2.5
# No radio reads this short, so a calibration that does has only hidden short ranges.
LEAST_SLOPE = 0.6
# Noise makes single ranges short. A fault makes this many of a keyframe's neighbours so.
NEIGHBOURS, LEAST_IN_A_RUN = 7, 4
# Close to an AP, few walls delay a range by this much, or by nearly its own length.
CLOSE_M, SHADOW_M = 12.0, 4.0
# A question is opened by this many misfits, and again when they have grown by this share.
LEAST_MISFITS, GROWTH = 5, 0.3
# How long it takes to pass an AP slowly.
PASS_KEYFRAMES = 60
# Of an AP's ranges, in runs of short ones: far more than noise gives.
UNSOUND_SHARE = 0.08


@dataclass(frozen=True, eq=False)
class Misfit:
    problem: Problem  # a knot for each keyframe
    keyframe_id: Ints  # (K,)
    limit_m: Floats  # (D,) by how much a range must fall short
    erratic: Mask  # (D,)
    short: Mask  # (N,)
    shadowed: Mask  # (N,) far too long, close to the AP: a thick wall, or it is not there

    @classmethod
    def of(cls, full: Problem, keyframe_id: Ints, prediction: Prediction, noise: Noise) -> Misfit:
        limit_m = np.clip(SHORT_SCATTERS * noise.smooth_m, *SHORT_BOUNDS_M)
        error_m, distance_m = prediction.error_m, prediction.distance_m
        short = error_m < -limit_m[full.ranges.device]
        short |= (prediction.slope < LEAST_SLOPE) & (distance_m < CLOSE_M)
        shadowed = (distance_m < CLOSE_M) & (error_m > np.maximum(SHADOW_M, distance_m - SHADOW_M))
        return cls(full, keyframe_id, limit_m, noise.smooth_m > ERRATIC_M, short, shadowed)

    @cached_property
    def troubled(self) -> Mask:
        """(K,) the keyframes with a short range, among others that have one."""
        flagged = np.zeros(len(self.keyframe_id), bool)
        flagged[self.problem.ranges.knot[self.short]] = True
        return np.asarray(flagged & (nearby(flagged) >= LEAST_IN_A_RUN))

    @cached_property
    def blamed(self) -> Mask:
        """(N,) in troubled keyframes the short ranges, and the least, which leads the track."""
        ranges, blamed = self.problem.ranges, self.short.copy()
        rows = np.flatnonzero(self.troubled[ranges.knot])
        blamed[rows[least_of_each(ranges.knot[rows], ranges.raw_m[rows])]] = True
        return np.asarray(blamed & self.troubled[ranges.knot])

    @property
    def share(self) -> float:
        return float(self.troubled.mean())

    @property
    def odd(self) -> Mask:
        return np.asarray(self.blamed | self.shadowed)

    @cached_property
    def odd_keyframes(self) -> Mask:
        knot = self.problem.ranges.knot[self.odd]
        return np.asarray(np.bincount(knot, minlength=len(self.keyframe_id)) > 0)

    @property
    def unsound(self) -> Mask:
        """(A,) the APs of which too many ranges are short for their place to be relied on."""
        ap, count = self.problem.ranges.ap, self.problem.ap_count
        short = np.bincount(ap[self.short & self.blamed], minlength=count)
        return np.asarray(short > UNSOUND_SHARE * np.bincount(ap, minlength=count) + LEAST_MISFITS)

    def astray(self, ap: int) -> Mask:
        """(K,) where the AP may have misled the track."""
        ranges, flagged = self.problem.ranges, self.troubled.copy()
        flagged[ranges.knot[self.shadowed & (ranges.ap == ap)]] = True
        # Where it leads the track, the track has followed it and shows no misfit.
        close = np.zeros_like(flagged)
        close[ranges.knot[(ranges.ap == ap) & (ranges.raw_m < CLOSE_M)]] = True
        flagged |= close & (nearby(self.troubled, PASS_KEYFRAMES) > 0)
        return np.asarray(nearby(flagged) > 0)

    def news(self, rows: Mask, group: Ints, examined_id: Ints) -> Floats:
        """For each group, how many of these ranges are unexamined, or 0 if that is no news."""
        fresh = self.keyframe_id[self.problem.ranges.knot[rows]] >= examined_id[group[rows]]
        new, old = (np.bincount(group[rows], each, len(examined_id)) for each in (fresh, ~fresh))
        return np.where(new >= np.maximum(LEAST_MISFITS, GROWTH * old), new, 0.0)


def nearby(values: Mask | Floats, reach: int = NEIGHBOURS) -> Floats:
    """The sum over each keyframe and its neighbours."""
    index = np.arange(len(values))
    first, end = (index - reach).clip(0), (index + reach + 1).clip(max=len(values))
    return window_sums(values.astype(float), first, end)
