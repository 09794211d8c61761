"""APs that were moved, and APs that are carried about."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ftm_localization.learning.history import ALWAYS, History, Move, ended, lasts
from ftm_localization.learning.joint.fitting import LEAST_SIGHTINGS
from ftm_localization.learning.joint.placement import ApPlacement
from ftm_localization.learning.upkeep.account import Account, Finding
from ftm_localization.learning.upkeep.onlooker import Onlooker
from ftm_localization.model.ap_map import AccessPoint, ApStatus

# A smaller move cannot be told from the bias that walls give an AP seen from one side.
LEAST_MOVE_M = 3.0
# Walls explain any long range, so a move must show in ranges too short for the old place.
LEAST_SHORT = 4
# As a log-likelihood. Neighbouring places share their errors, so chance alone gains about ten.
DECISIVE_GAIN = 18.0
# A track bends to suit a moved AP, so the gain on a track that cannot bend counts a little too.
ONLOOKER_WEIGHT = 0.06
# A move leaves at most this share of the trouble. A wrong layout leaves more.
LEFT_OVER = 0.7
# With one move allowed for, this share of a carried AP's ranges is still short.
CARRIED_SHORT_SHARE, CARRIED_RANGES = 0.1, 30
# A track with more troubled keyframes than this convicts no AP of being carried.
SOUND_SHARE = 0.1
# Nobody moves a fixed AP twice within this many of its ranges.
LEAST_STAY, STAYED_DIRECT_SHARE = 150, 0.22
# A carried AP has come to rest once so many ranges, from places this far apart, fit one place.
RESTING_RANGES, RESTING_SPREAD_M = 300, 4.0
RESTING_DIRECT_SHARE, RESTING_SHORT_SHARE = 0.35, 0.02


def set_aside(account: Account, ap: int, cold: bool) -> Onlooker | None:
    """Fit without the AP, and hold its ranges against that track."""
    bssid = account.roster.identities[ap][0]
    start = None if cold else account.start(account.misfit.astray(ap))
    clean = account.under(account.history.with_carried(bssid, ALWAYS), start)
    if clean is None:
        return None
    return Onlooker.of(clean, account.roster.evidence, ap, _offset_m(account, bssid))


def moved_or_carried(account: Account, ap: int, onlooker: Onlooker) -> Finding | None:
    """A move that falls short of being believed comes with a negative gain."""
    roster, history, clean = account.roster, account.history, onlooker.account
    bssid, count = roster.identities[ap]
    split = onlooker.best_split()
    before, after = onlooker.stay(slice(split)), onlooker.stay(slice(split, None))
    short = np.append(onlooker.short(before)[:split], onlooker.short(after)[split:])
    single = onlooker.stay()
    saved = single.cost - before.cost - after.cost

    counts, shorts = np.bincount(onlooker.device), np.bincount(onlooker.device, short)
    restless = (shorts > CARRIED_SHORT_SHARE * counts)[counts >= CARRIED_RANGES]
    if restless.any() and restless.all() and clean.misfit.share < SOUND_SHARE:
        return _carried(clean, bssid)
    origin = clean.fitted.belief.origin
    given = roster.priors(origin).place[ap]
    if (
        abs(before.place - after.place) < LEAST_MOVE_M
        or abs(before.place - given) > LEAST_MOVE_M
        or onlooker.short(before)[split:].sum() < LEAST_SHORT
        or saved < DECISIVE_GAIN
    ):
        return None
    old = before.place if np.isnan(given) else complex(given)
    move = Move(int(onlooker.keyframe_id[split]), ((old + origin).real, (old + origin).imag))
    places = {(bssid, count): old, (bssid, count + 1): after.place}
    moved = clean.under(history.with_move(bssid, move), clean.start(places=places))
    needed = max(DECISIVE_GAIN - ONLOOKER_WEIGHT * saved, DECISIVE_GAIN / 3)
    if moved is None or _trouble(moved, bssid, move) > LEFT_OVER * _trouble(account, bssid, move):
        return None
    gain = moved.gain_over(account, bssid) - needed
    if gain <= 0:
        return Finding(moved, gain)
    # The trial may only have shaken the fit out of a wrong layout, which needs no move.
    place = single.place if np.isnan(given) else old
    unmoved = clean.under(history, clean.start(places={(bssid, count): place}))
    if unmoved and moved.gain_over(unmoved, bssid) < needed:
        return None
    # An AP that never fitted a place, or not for long, was not fixed there.
    stayed = onlooker.direct(before)[:split].mean() > STAYED_DIRECT_SHARE or not np.isnan(given)
    ranges = moved.fitted.full.ranges
    brief = (
        count and (ranges.ap == moved.roster.identities.index((bssid, count))).sum() < LEAST_STAY
    )
    return Finding(moved, gain) if stayed and not brief else _carried(clean, bssid)


def _trouble(account: Account, bssid: str, move: Move) -> int:
    """The troubled keyframes since the move in which the AP was heard."""
    misfit, ranges = account.misfit, account.misfit.problem.ranges
    knot = ranges.knot[(np.array(account.roster.evidence.bssids) == bssid)[ranges.ap]]
    return int((misfit.troubled & (misfit.keyframe_id >= move.keyframe_id))[knot].sum())


def _carried(clean: Account, bssid: str) -> Finding | None:
    without = clean.under(clean.history.with_moves(bssid, ()), clean.start())
    return Finding(without, np.inf) if without else None


def _offset_m(account: Account, bssid: str) -> float:
    """The AP's offset from before any trouble, which the fit since may have hidden in it."""
    mapped = account.snapshot.current.by_bssid.get(bssid, AccessPoint(bssid))
    return mapped.offset_m if mapped.status in (ApStatus.ANCHOR, ApStatus.LOCATED) else 0.0


def revised(account: Account, bssid: str) -> History:
    """With the AP's last move dated anew, or withdrawn if its new place fits the old ranges too."""
    history, fitted = account.history, account.fitted
    *earlier, move = history.moves[bssid]
    identities, ranges = account.roster.identities, fitted.full.ranges
    if (bssid, 0) not in identities:
        return history
    both = [identities.index((bssid, len(earlier) + step)) for step in (0, 1)]
    if not fitted.full.heard[both].all():
        return history
    places = fitted.belief.estimate.ap_places[both]
    withdrawn = history.with_moves(bssid, tuple(earlier))
    if abs(places[0] - places[1]) < LEAST_MOVE_M * 2 / 3:
        return withdrawn
    rows = np.flatnonzero(np.isin(ranges.ap, both))
    rows = rows[np.argsort(fitted.belief.keyframe_id[ranges.knot[rows]], kind="stable")]
    placement = ApPlacement(fitted.hypothesis, rows, fitted.best.objective.weight)
    ids = fitted.belief.keyframe_id[ranges.knot[placement.rows]]
    at_old, at_new = placement.costs(places)
    lead = np.append(0.0, np.cumsum(at_new - at_old))  # of the old place, up to each range
    best, now = int(lead[:-1].argmax()), np.searchsorted(ids, move.keyframe_id)
    if lead[best] < DECISIVE_GAIN / 8 and len(rows) > LEAST_STAY:
        return withdrawn
    if lead[best] - lead[now] < DECISIVE_GAIN / 4 or best < LEAST_SIGHTINGS:
        return history
    return history.with_moves(bssid, (*earlier, replace(move, keyframe_id=int(ids[best]))))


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
    onlooker = Onlooker.of(account, evidence.select(evidence.keyframes["id"] >= latest[0]), ap, 0.0)
    if onlooker is None or onlooker.seen_from.std() < RESTING_SPREAD_M:
        return history
    stay = onlooker.stay()
    if (
        onlooker.short(stay).mean() > RESTING_SHORT_SHARE
        or onlooker.direct(stay).mean() < RESTING_DIRECT_SHARE
    ):
        return history
    return history.with_carried(bssid, ended(spans, int(latest[0])))
