"""Every other AP, held against a track that only anchors shaped. It is rough, but not misled."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ftm_localization.learning.history import ALWAYS, History
from ftm_localization.learning.joint.roster import Roster
from ftm_localization.learning.upkeep.account import MOST_DOUBTED_ANCHORS, Account
from ftm_localization.learning.upkeep.onlooker import Onlooker

# Most keyframes must hear this many anchors, or their track says nothing.
LEAST_ANCHORS, COVERED_SHARE = 2, 0.7
# On the rough track, an AP that stood still seldom saves this much by a move.
CERTAIN_SAVED = 60.0


@dataclass(frozen=True, eq=False)
class Witness:
    account: Account  # of the anchors alone
    onlookers: dict[str, Onlooker]

    @property
    def disorder(self) -> float:
        """What the typical AP saves by a move. Few APs move, so if that is much, an anchor has."""
        saved = sorted(onlooker.split.saved for onlooker in self.onlookers.values())
        return saved[(len(saved) - 1) // 2] if saved and not self.account.wrecked else np.inf


def witness_of(account: Account, history: History) -> Witness | None:
    """From all the anchors, or from all but one that has moved. None where anchors cannot tell."""
    known, bssids = account.snapshot.known, account.snapshot.evidence.bssids
    anchors = {b for b in bssids if b in known and known[b].survey and b not in history.moves}
    usable = account.small and len(anchors) < len(bssids)
    witness = _by(account, history, anchors) if usable else None
    if witness is None:
        return None
    disorder, doubted = witness.disorder, anchors & account.changes.keys()
    if disorder > CERTAIN_SAVED and len(anchors) <= MOST_DOUBTED_ANCHORS:
        doubted = anchors
    others = ((bssid, _by(account, history, anchors - {bssid})) for bssid in sorted(doubted))
    better = [
        other
        for bssid, other in others
        if other and other.disorder < disorder and _left_its_survey(other, bssid)
    ]
    return min(
        better, key=lambda other: other.disorder, default=witness if np.isfinite(disorder) else None
    )


def _left_its_survey(witness: Witness, bssid: str) -> bool:
    onlooker, survey = witness.onlookers.get(bssid), witness.account.snapshot.known[bssid].survey
    if onlooker is None or survey is None:
        return False
    place, split = complex(*survey) - witness.account.fitted.belief.origin, onlooker.split
    nearer_before = abs(split.before.place - place) < abs(split.after.place - place)
    return bool(split.saved > CERTAIN_SAVED and nearer_before)


def _by(account: Account, history: History, anchors: set[str]) -> Witness | None:
    evidence = account.snapshot.evidence
    counted = np.isin(evidence.bssids, list(anchors))[evidence.sightings["ap"]]
    in_view = np.bincount(evidence.sightings["keyframe"], counted)
    if len(anchors) < 3 or (in_view >= LEAST_ANCHORS).mean() < COVERED_SHARE:
        return None
    aside = {bssid: ALWAYS for bssid in evidence.bssids if bssid not in anchors}
    alone = account.under(replace(history, carried={**history.carried, **aside}), None)
    if alone is None:
        return None
    roster = Roster.of(evidence, account.snapshot.known, history)
    aps = {roster.identities[ap][0]: ap for ap in roster.current}
    onlookers = {
        bssid: Onlooker.of(alone, roster.evidence, aps[bssid], change=account.changes.get(bssid))
        for bssid in aside
    }
    return Witness(alone, {bssid: each for bssid, each in onlookers.items() if each})
