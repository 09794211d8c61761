"""APs that were moved."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ftm_localization.learning.history import History, Move
from ftm_localization.learning.joint.fitting import LEAST_SIGHTINGS
from ftm_localization.learning.joint.placement import ApPlacement
from ftm_localization.learning.upkeep.account import Account, Finding
from ftm_localization.learning.upkeep.carried import convicted
from ftm_localization.learning.upkeep.comparison import lead_over
from ftm_localization.learning.upkeep.onlooker import LEAST_MOVE_M, LEAST_SHORT, Onlooker
from ftm_localization.learning.upkeep.rarity import MOVE_COST, SAME_PLACE_M
from ftm_localization.model.ap_map import SURE, AccessPoint

# A track bends to suit a moved AP, so the gain on a track that cannot bend counts a little too.
ONLOOKER_WEIGHT = 0.1
# As log-likelihoods: the least lead of an old place over the new one, and of a better date.
LEAST_LEAD, REDATING_GAIN = 2.25, 4.5
# Nobody moves a fixed AP twice within this many of its ranges.
LEAST_STAY, STAYED_DIRECT_SHARE = 150, 0.22


def moved(account: Account, ap: int, onlooker: Onlooker) -> Finding | None:
    """A move that falls short of being believed comes with a negative gain."""
    history, clean, split = account.history, onlooker.account, onlooker.split
    bssid, count = account.roster.identities[ap]
    given = account.roster.priors(clean.fitted.belief.origin).place[ap]
    if (
        not onlooker.suggests_move
        or abs(split.before.place - given) > LEAST_MOVE_M
        or split.saved < MOVE_COST / 2
    ):
        return None
    old = split.before.place if np.isnan(given) else complex(given)
    move = Move(split.keyframe_id, clean.position_of(old))
    places = {(bssid, count): old, (bssid, count + 1): split.after.place}
    trial = clean.under(history.with_move(bssid, move), clean.start(places=places))
    if trial is None:
        return None
    bonus = min(ONLOOKER_WEIGHT * split.saved, MOVE_COST / 2)
    gain = lead_over(trial, account) + bonus
    if gain <= 0:
        return Finding(trial, gain)

    # The trial may only have shaken the fit out of a wrong layout, which needs no move.
    place = split.single.place if np.isnan(given) else old
    unmoved = clean.under(history, clean.start(places={(bssid, count): place})) or account
    margin = lead_over(trial, unmoved) + bonus
    # An AP that was never sure may be in a layout that is wrong as a whole.
    sure = account.snapshot.current.by_bssid.get(bssid, AccessPoint(bssid)).status in SURE
    for final in (False,) if sure else (False, True):
        if margin > 0:
            trial, unmoved = trial if final else trial.searched(), unmoved.searched(final)
            margin = lead_over(trial, unmoved) + bonus
    if margin <= 0:
        return Finding(trial, margin)

    # An AP that never fitted a place, or not for long, was not fixed there.
    direct = onlooker.direct(split.before)[: split.count]
    stayed = direct.mean() > STAYED_DIRECT_SHARE or not np.isnan(given)
    both = [trial.roster.identities.index(identity) for identity in places]
    brief = count and (trial.fitted.full.ranges.ap == both[0]).sum() < LEAST_STAY
    fixed = stayed and not brief and not trial.detoured[both].all()
    return Finding(trial, gain) if fixed else convicted(clean, bssid)


def unsettled(account: Account) -> set[str]:
    """The APs that have stayed long at neither end of their last move, as if carried."""
    roster, full = account.roster, account.fitted.full
    stays = dict(zip(roster.identities, np.bincount(full.ranges.ap, minlength=full.ap_count)))
    return {
        bssid
        for bssid, count in (roster.identities[ap] for ap in roster.current)
        if count and 0 < stays[bssid, count - 1] < LEAST_STAY > stays[bssid, count]
    }


def shown(account: Account, bssid: str) -> bool:
    """Whether no new wall could pass for the AP's last move, or for another's to where it was."""
    identities, prediction = account.roster.identities, account.fitted.best.prediction
    places, ranges = account.fitted.belief.estimate.ap_places, account.fitted.full.ranges
    _, count = account.history.latest(bssid)
    old, new = (identities.index((bssid, count - back)) for back in (1, 0))
    rows = ranges.ap == new
    further_m = abs(prediction.place[rows] - places[old]) - abs(prediction.from_ap[rows])
    short = prediction.error_m[rows] - further_m < -account.misfit.limit_m[ranges.device[rows]]
    arrivals = [index for index, (name, moves) in enumerate(identities) if moves and name != bssid]
    taken = (abs(places[arrivals] - places[old]) < SAME_PLACE_M).any()
    return bool(taken or short.sum() >= LEAST_SHORT)


def exchanged(account: Account, bssid: str) -> Account:
    """With the AP that is nearest to either end of this one's last move, if the two swapped."""
    roster, full = account.roster, account.fitted.full
    when, (_, count) = account.history.moves[bssid][-1].keyframe_id, account.history.latest(bssid)
    new, old = (account.place_of((bssid, count - back)) for back in (0, 1))
    later = account.fitted.belief.keyframe_id[full.ranges.knot] >= when
    source = roster.source[full.ranges.ap]
    least = np.minimum(*(np.bincount(source, side, full.ap_count) for side in (later, ~later)))
    eligible = (least >= 2 * LEAST_SIGHTINGS)[roster.source] & full.heard
    eligible &= np.array(roster.evidence.bssids) != bssid
    places = account.fitted.belief.estimate.ap_places
    off_m = np.where(eligible, np.minimum(abs(places - new), abs(places - old)), np.inf)
    partner = roster.identities[off_m.argmin()][0]
    history = reopened(account, account.history, partner)
    moved_since = any(move.keyframe_id >= when for move in history.moves.get(partner, ()))
    if off_m.min() > SAME_PLACE_M or moved_since:
        return account
    before = history.latest(partner)
    history = history.with_move(partner, Move(when, account.position_of(new)))
    trial = account.under(
        history, account.start(places={before: new, history.latest(partner): old})
    )
    trial = trial.searched() if trial else account
    return trial if lead_over(trial, account) > 0 else account


def reopened(account: Account, history: History, bssid: str) -> History:
    """Without the AP's last move, if there are ranges on both of its sides to decide it anew."""
    _, count = history.latest(bssid)
    heard = {account.roster.identities[ap] for ap in np.flatnonzero(account.fitted.full.heard)}
    if {(bssid, count - 1), (bssid, count)} <= heard and not history.moves[bssid][-1].surveyed:
        return history.unmoved(bssid)
    return history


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
    if lead[best] < LEAST_LEAD and len(rows) > LEAST_STAY:
        return withdrawn
    if lead[best] - lead[now] < REDATING_GAIN or best < LEAST_SIGHTINGS:
        return history
    return history.with_moves(bssid, (*earlier, replace(move, keyframe_id=int(ids[best]))))
