"""Moves that have folded the map, found on a track that only the anchors shaped.

A fit bends to a moved AP until little misfit is left to point at it, or the misfit points at
others.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ftm_localization.learning.history import History, Move
from ftm_localization.learning.upkeep import moves
from ftm_localization.learning.upkeep.account import Account, Finding
from ftm_localization.learning.upkeep.comparison import lead_over
from ftm_localization.learning.upkeep.onlooker import Onlooker
from ftm_localization.learning.upkeep.rarity import MOVE_COST, NEAR_MISS
from ftm_localization.learning.upkeep.witness import CERTAIN_SAVED, Witness, witness_of

MOST_TRIED = 3
# On the rough track, an AP that stood still often saves this much by a move.
LEAST_SAVED = 18.0
# Of what the likeliest move saves. A lesser one is left until the fit is sound again.
LEAST_SHARE = 0.15
# A quick trial fits worse than a searched one. This share of what the move saved makes up for it.
PROMISE = 0.5


def audited(account: Account) -> Finding:
    """With the latest moves and the suspect anchors decided afresh, if that gains anything."""
    history, unchanged = account.history.acquitted(), Finding(account, 0.0)
    for bssid in account.history.moves:
        history = moves.reopened(account, history, bssid)
    witness = witness_of(account, history)
    if witness is None:
        return unchanged
    onlookers = witness.onlookers
    likely = _likeliest(onlookers)
    if not likely or (account.sound and set(likely) == account.history.moves.keys()):
        return unchanged
    trial = _with_moves(witness, history, likely)
    if trial and not onlookers[likely[0]].change:
        trial = _if_promising(trial, account, len(likely), onlookers[likely[0]].split.saved)
    if trial is None:
        return unchanged
    trial, doubted = _sifted(trial.searched(final=True), likely)
    lead = lead_over(trial, account)
    # With the same conclusions, it is a layout that the search had missed.
    if lead > (MOVE_COST if trial.history == account.history else 0.0):
        return Finding(trial, lead, in_full=True, doubted=frozenset(doubted))
    if lead > -NEAR_MISS:
        doubted |= trial.history.moves.keys() - account.history.moves.keys()
    return replace(unchanged, doubted=frozenset(doubted))


def _likeliest(onlookers: dict[str, Onlooker]) -> list[str]:
    saved = {bssid: each.split.saved for bssid, each in onlookers.items() if each.suggests_move}
    least = max(LEAST_SAVED, LEAST_SHARE * max(saved.values(), default=0.0))
    changed = {bssid: each.change.evidence for bssid, each in onlookers.items() if each.change}
    if changed:
        least = max(least, CERTAIN_SAVED)
    others = [bssid for bssid in saved if saved[bssid] > least and bssid not in changed]
    ranked = sorted(changed, key=lambda b: -changed[b]) + sorted(others, key=lambda b: -saved[b])
    return ranked[:MOST_TRIED]


def _with_moves(witness: Witness, history: History, likely: list[str]) -> Account | None:
    alone, onlookers, known = witness.account, witness.onlookers, witness.account.snapshot.known
    places = {history.latest(bssid): each.split.single.place for bssid, each in onlookers.items()}
    for bssid in likely:
        split = onlookers[bssid].split
        survey = known[bssid].survey if bssid in known and bssid not in history.moves else None
        old = complex(*survey) - alone.fitted.belief.origin if survey else split.before.place
        places[history.latest(bssid)] = old
        history = history.with_move(bssid, Move(split.keyframe_id, None))
        places[history.latest(bssid)] = split.after.place
    return alone.under(history, alone.start(places=places))


def _if_promising(trial: Account, account: Account, count: int, saved: float) -> Account | None:
    """Cheap looks before the full search. All but one of the moves may yet be withdrawn."""
    allowance = MOVE_COST * (count - 1)
    if lead_over(trial, account) + allowance + PROMISE * saved < 0:
        return None
    trial = trial.searched()
    return trial if lead_over(trial, account) + allowance > -MOVE_COST / 2 else None


def _sifted(trial: Account, likely: list[str]) -> tuple[Account, set[str]]:
    """Keep the moves that the others leave enough to explain. Also those that just fall short."""
    tried, doubted = {bssid: trial.history.latest(bssid) for bssid in reversed(likely)}, set()
    for bssid in likely:
        trial = trial.amended(moves.revised(trial, bssid))
    if trial.history.latest(likely[0]) == tried[likely[0]]:
        before, trial = trial.history, moves.exchanged(trial, likely[0])
        # A partner comes last, as its move stands only with the first.
        for bssid in trial.history.moves:
            if trial.history.moves[bssid] != before.moves.get(bssid):
                tried.pop(bssid, None)
                tried[bssid] = trial.history.latest(bssid)
    for bssid, identity in tried.items():
        if trial.history.latest(bssid) == identity:
            trial, lead = _upheld_or_withdrawn(trial, bssid)
            if lead > -NEAR_MISS and trial.history.latest(bssid) != identity:
                doubted.add(bssid)
    return trial, doubted


def _upheld_or_withdrawn(trial: Account, bssid: str) -> tuple[Account, float]:
    """Also the lead of the AP's last move."""
    history = trial.history.unmoved(bssid)
    old, new = history.latest(bssid), trial.history.latest(bssid)
    starts = (trial.start(places={old: trial.place_of(end)}) for end in (old, new))
    others = (trial.under(history, start) or trial for start in starts)
    unmoved = min(others, key=partial(lead_over, trial)).searched()
    lead = lead_over(trial, unmoved)
    if unmoved.history == history and not (lead > 0 and moves.shown(trial, bssid)):
        return unmoved, lead
    move = Move(trial.history.moves[bssid][-1].keyframe_id, trial.position_of(trial.place_of(old)))
    return trial.concluding(history.with_move(bssid, move)), lead
