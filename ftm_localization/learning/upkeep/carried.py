"""APs that are carried about, and so never enter the map."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ftm_localization.learning.history import History, ended, lasts
from ftm_localization.learning.joint.problem import Ranges, take
from ftm_localization.learning.upkeep.account import Account, Finding
from ftm_localization.learning.upkeep.onlooker import Onlooker
from ftm_localization.model.arrays import Floats, Ints

PERIOD_S, LEAST_IN_PERIOD = 10.0, 3
# The range to a companion stays within this, and it is hardly further than any AP ever gets.
STEADY_M = 3.0
# Meanwhile the device has been this close to some other APs, and also this much further away.
PASSED_M, LEFT_M, LEAST_PASSED = 6.0, 10.0, 2
# With one move allowed for, this share of a carried AP's ranges is still short.
CARRIED_SHORT_SHARE, CARRIED_RANGES = 0.1, 30
# A track with more troubled keyframes than this convicts no AP of being carried.
SOUND_SHARE = 0.1
# A carried AP has come to rest once so many ranges, from places this far apart, fit one place.
RESTING_RANGES, RESTING_SPREAD_M = 300, 4.0
RESTING_DIRECT_SHARE, RESTING_SHORT_SHARE = 0.35, 0.02


def companions(ranges: Ranges) -> Iterator[int]:
    """APs that a device carries itself. They wreck a fit, so the ranges alone must tell."""
    for device in np.unique(ranges.device):
        own = take(ranges, ranges.device == device)
        aps, ap = np.unique(own.ap, return_inverse=True)
        period = np.unique(own.stamp_s // PERIOD_S, return_inverse=True)[1]
        range_m = _per_period(period * len(aps) + ap, own.raw_m, (period.max() + 1) * len(aps))
        range_m = range_m.reshape(-1, len(aps))
        nearest_m, furthest_m = np.fmin.reduce(range_m), np.fmax.reduce(range_m)
        steady = (furthest_m - nearest_m < STEADY_M) & (nearest_m < nearest_m.min() + STEADY_M)
        for each in np.flatnonzero(steady):
            meanwhile_m = range_m[np.isfinite(range_m[:, each])]
            passed_m = np.fmin.reduce(meanwhile_m)
            passed = passed_m < nearest_m[each] + PASSED_M
            if (passed & (np.fmax.reduce(meanwhile_m) > passed_m + LEFT_M)).sum() >= LEAST_PASSED:
                yield int(aps[each])


def _per_period(cell: Ints, raw_m: Floats, size: int) -> Floats:
    """The lower quartile in each cell, which neither walls nor glitches shift much, or NaN."""
    ordered_m, count = raw_m[np.lexsort((raw_m, cell))], np.bincount(cell, minlength=size)
    at = (np.cumsum(count) - count + (count + 1) // 4).clip(max=len(cell) - 1)
    return np.where(count >= LEAST_IN_PERIOD, ordered_m[at], np.nan)


def restless(onlooker: Onlooker, bssid: str) -> Finding | None:
    """For every device, too many ranges are short for both places of the likeliest move."""
    split, clean = onlooker.split, onlooker.account
    earlier = np.arange(len(onlooker.device)) < split.count
    short = np.where(earlier, onlooker.short(split.before), onlooker.short(split.after))
    counts, shorts = np.bincount(onlooker.device), np.bincount(onlooker.device, short)
    misfitting = (shorts > CARRIED_SHORT_SHARE * counts)[counts >= CARRIED_RANGES]
    if misfitting.any() and misfitting.all() and clean.misfit.share < SOUND_SHARE:
        return convicted(clean, bssid)
    return None


def convicted(clean: Account, bssid: str) -> Finding | None:
    """`clean` has the AP set aside already."""
    without = clean.under(clean.history.with_moves(bssid, ()), clean.start())
    return Finding(without, np.inf) if without else None


def pardoned(account: Account) -> History:
    """With all carried APs let in again, but for those that a loaded map calls mobile."""
    history, known = account.history, account.snapshot.known
    for bssid, spans in history.carried.items():
        if lasts(spans) and not (bssid in known and known[bssid].mobile):
            history = history.with_carried(bssid, spans[:-1])
    return history


def rested(account: Account, bssid: str) -> History:
    """With a carried AP let in again, if its latest ranges all fit one place."""
    history, evidence = account.history, account.snapshot.evidence
    spans = history.carried[bssid]
    if not lasts(spans) or bssid not in evidence.bssids:
        return history
    ap = evidence.bssids.index(bssid)
    ids = evidence.keyframes["id"][evidence.sightings["keyframe"][evidence.sightings["ap"] == ap]]
    latest = np.sort(ids[ids >= spans[-1][0]])[-RESTING_RANGES:]
    if len(latest) < RESTING_RANGES:
        return history
    onlooker = Onlooker.of(account, evidence.select(evidence.keyframes["id"] >= latest[0]), ap)
    if onlooker is None or onlooker.seen_from.std() < RESTING_SPREAD_M:
        return history
    stay = onlooker.stay()
    if (
        onlooker.short(stay).mean() > RESTING_SHORT_SHARE
        or onlooker.direct(stay).mean() < RESTING_DIRECT_SHARE
    ):
        return history
    return history.with_carried(bssid, ended(spans, int(latest[0])))
