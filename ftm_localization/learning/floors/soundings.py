"""The evidence as the floor stage reads it: blocks of a few seconds, with each AP's level."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.model.arrays import Floats, Ints, Mask
from ftm_localization.model.floors import level_db, level_sigma_db

# Long enough to average out fading, and shorter than a flight of stairs.
BLOCK_S = 4.0
# A lift with no reception arrives within this time, and the weather has not changed by then.
MAX_RIDE_S = 120.0
# A tour comes this near to some AP. A device whose shortest ranges are otherwise has an offset.
NEAREST_M, NEAREST_SHARE = (1.5, 5.0), 0.01
# A device hears nothing under the weakest signals of its blocks: this share of them are under that.
CUT_OFF_SHARE = 0.2
# Levels from within a step of one place share this much of their error.
PLACE_STEP_M, PLACE_CORRELATION = 3.0, 0.5
# Neighbouring places share shadows too, so their likelihood is tempered.
TEMPERATURE = 2.0
# An AP that stays is heard in at least so many blocks.
LASTING_BLOCKS = 3


@dataclass(frozen=True, eq=False)
class Soundings:
    """A sounding is one AP as heard in one block. Unknown values are NaN."""

    block_of_keyframe: Ints
    gap_s: Floats  # (B,) since the block before, and infinite where that is of another run
    stated: Floats  # (B,) the floor
    altitude_m: Floats  # (B,)
    ap_count: int
    block: Ints  # (N,) ascending
    ap: Ints  # (N,)
    device: Ints  # (N,)
    range_m: Floats  # (N,)
    level_db: Floats  # (N,) against that of the device's strongest APs, and 0 where unknown
    has_level: Mask  # (N,)
    headroom_db: Floats  # (N,) how much weaker it could have been, and still be heard
    rank: Ints  # (N,) by signal strength within its block, from 0
    weight: Floats  # (N,) how much of it is new

    @classmethod
    def of(cls, evidence: Evidence) -> Soundings:
        keyframes, ranges, ap_count = evidence.keyframes, evidence.ranges, len(evidence.bssids)
        block_of, gap_s = _blocks(keyframes["segment"], keyframes["stamp_s"])
        stated = mean_by(block_of, keyframes["floor"])
        stated[mean_by(block_of, abs(keyframes["floor"] - stated[block_of])) > 0] = np.nan
        key = block_of[ranges["keyframe"]] * ap_count + ranges["ap"]
        key, first, sounding = np.unique(key, return_index=True, return_inverse=True)
        block, ap = np.divmod(key, ap_count)
        device = keyframes["device"][ranges["keyframe"][first]].astype(int)
        range_m = mean_by(sounding, ranges["range_m"])
        rssi_dbm = mean_by(sounding, ranges["rssi_dbm"])
        rank = _ranks(block, -rssi_dbm)
        is_last = np.isfinite(rssi_dbm) & (_ranks(block, rssi_dbm) == 0)
        level, headroom_db = np.zeros((2, len(key)))
        for own in np.split(np.argsort(device), np.cumsum(np.bincount(device))[:-1]):
            if len(own):
                nearest_m = np.quantile(range_m[own], NEAREST_SHARE)
                range_m[own] -= nearest_m - np.clip(nearest_m, *NEAREST_M)
                level[own] = level_db(rssi_dbm[own], range_m[own])
                usual = level[own][(rank[own] == 0) & np.isfinite(level[own])]
                level[own] -= np.median(usual) if len(usual) else 0.0
                if len(weakest := rssi_dbm[own][is_last[own]]):
                    headroom_db[own] = rssi_dbm[own] - np.quantile(weakest, CUT_OFF_SHARE)
        return cls(
            block_of,
            gap_s,
            stated,
            mean_by(block_of, keyframes["altitude_m"]),
            ap_count,
            block,
            ap,
            device,
            range_m,
            np.nan_to_num(level),
            np.isfinite(level),
            np.nan_to_num(headroom_db).clip(0),
            rank,
            _novelty(block, ap, range_m),
        )

    @property
    def block_count(self) -> int:
        return len(self.gap_s)

    @cached_property
    def heard(self) -> Mask:
        return np.asarray(np.bincount(self.ap, minlength=self.ap_count) > 0)

    @cached_property
    def lasting(self) -> Mask:
        """(A,) Any other BSSID is a passer-by, which says nothing of floors."""
        return np.asarray(np.bincount(self.ap, minlength=self.ap_count) >= LASTING_BLOCKS)

    @cached_property
    def ever_strongest(self) -> Mask:
        """(A,) An AP behind a slab hardly ever is."""
        return np.isin(np.arange(self.ap_count), self.ap[(self.rank == 0) & self.has_level])

    @cached_property
    def sigma_db(self) -> Floats:
        return level_sigma_db(self.range_m)

    @cached_property
    def precision(self) -> Floats:
        """Of each level, and 0 where there is none."""
        return np.asarray(self.has_level * self.weight / self.sigma_db**2 / TEMPERATURE)


def mean_by(group: Ints, values: Floats) -> Floats:
    """Of the finite values in each group, or NaN."""
    known = np.isfinite(values)
    count = np.bincount(group, known)
    return np.bincount(group, np.where(known, values, 0.0)) / np.where(count > 0, count, np.nan)


def _blocks(segment: Ints, stamp_s: Floats) -> tuple[Ints, Floats]:
    new_run = np.append(True, (np.diff(segment) != 0) | (np.diff(stamp_s) > MAX_RIDE_S))
    starts = new_run | np.append(True, np.diff(stamp_s // BLOCK_S) != 0)
    gap_s = np.where(new_run[starts], np.inf, np.diff(stamp_s[starts], prepend=0.0))
    return np.cumsum(starts) - 1, np.maximum(gap_s, BLOCK_S)


def _ranks(block: Ints, values: Floats) -> Ints:
    rank = np.empty_like(block)
    rank[np.lexsort((values, block))] = np.arange(len(block)) - np.searchsorted(block, block)
    return rank


def _novelty(block: Ints, ap: Ints, range_m: Floats) -> Floats:
    """A place is told by its nearest AP, and the ranges to that and to the AP in question."""
    nearest = np.lexsort((range_m, block))[np.searchsorted(block, block)]
    step = (range_m.clip(0) // PLACE_STEP_M).astype(np.int64)
    spot = ap * (step.max() + 1) + step
    _, place, count = np.unique(
        spot * (spot.max() + 1) + spot[nearest], return_inverse=True, return_counts=True
    )
    return np.asarray(1 / (1 + (count[place] - 1) * PLACE_CORRELATION))
