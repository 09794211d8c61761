"""The evidence fitted under one history, and the fits that can be tried from there."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ftm_localization.learning.history import FOREVER, History
from ftm_localization.learning.joint.belief import Belief
from ftm_localization.learning.joint.effort import MOST_CREDIT
from ftm_localization.learning.joint.estimate import AP_SIZE, OFFSET, Estimate, Z
from ftm_localization.learning.joint.fitting import Fitted, fit
from ftm_localization.learning.joint.frame import Frame
from ftm_localization.learning.joint.places import LEAST_PLACES
from ftm_localization.learning.joint.rivals import Rivals
from ftm_localization.learning.joint.roster import Identity, Roster, as_position
from ftm_localization.learning.snapshot import Snapshot
from ftm_localization.learning.upkeep.detours import detour_cost
from ftm_localization.learning.upkeep.misfit import Misfit
from ftm_localization.learning.upkeep.rarity import odd_offsets
from ftm_localization.learning.upkeep.revisits import Change, changes
from ftm_localization.model.ap_map import AccessPoint
from ftm_localization.model.arrays import Mask

SEARCH_TRIALS = 40.0
# Of the keyframes, with an odd range. Thick walls shadow only a small part of a site.
WRECKED_SHARE = 0.25
# The mean cost of an AP's detours. Behind the thickest walls of an office it is two thirds of this.
UNSOUND_DETOUR = 0.35
# On a larger site the other APs hold a track and a layout, and a fault shows as a misfit.
SMALL_SITE_APS = 24
# Up to this many anchors are left out in turn. One of more cannot bend the map.
MOST_DOUBTED_ANCHORS = 8


@dataclass(frozen=True, eq=False)
class Account:
    snapshot: Snapshot
    roster: Roster
    frame: Frame
    fitted: Fitted

    @property
    def history(self) -> History:
        return self.snapshot.history

    @property
    def whole(self) -> bool:
        """Whether it has had a search from nothing, as a first or final solve has."""
        return self.snapshot.belief is None or self.snapshot.final

    @property
    def small(self) -> bool:
        """Whether the whole layout can fold to suit one fault."""
        return len(self.snapshot.evidence.bssids) <= SMALL_SITE_APS

    @cached_property
    def misfit(self) -> Misfit:
        fitted, belief = self.fitted, self.fitted.belief
        return Misfit.of(fitted.full, belief.keyframe_id, fitted.best.prediction, belief.noise)

    @cached_property
    def changes(self) -> dict[str, Change]:
        """Of the APs at their latest places."""
        found = changes(self.fitted)
        return {
            self.roster.identities[ap][0]: found[ap] for ap in self.roster.current if ap in found
        }

    @cached_property
    def detoured(self) -> Mask:
        """(A,) the APs of which too many ranges are far too long for their place."""
        best, full = self.fitted.best, self.fitted.full
        weight = best.objective.weight
        cost = weight * detour_cost(best.prediction.error_m, best.prediction.distance_m)
        total, worth = (np.bincount(full.ranges.ap, each, full.ap_count) for each in (cost, weight))
        return np.asarray(total > UNSOUND_DETOUR * worth)

    @property
    def unsound(self) -> Mask:
        """(A,) the APs whose ranges do not bear out their place."""
        return np.asarray(self.misfit.unsound | self.detoured)

    @cached_property
    def wrecked(self) -> bool:
        """Whether the fit is too far off to start another. One from a single spot means nothing."""
        return bool(
            self.misfit.odd_keyframes.mean() > WRECKED_SHARE
            and np.median(self.fitted.hypothesis.places_heard_from()) >= LEAST_PLACES
        )

    @property
    def sound(self) -> bool:
        """Whether its misfits are as few as walls leave."""
        few = self.misfit.odd_keyframes.mean() < WRECKED_SHARE / 2
        return bool(few and not self.unsound.any() and not self.odd_anchors)

    @property
    def odd_anchors(self) -> int:
        return odd_offsets(self.fitted.belief.estimate, self.fitted.hypothesis.priors)

    def under(self, history: History, start: Belief | None, final: bool = False) -> Account | None:
        """Fit again, warm or cold. There is no fit if nothing is tied to the frame any more."""
        aps = dict(self.snapshot.current.by_bssid)
        for bssid, moves in history.moves.items():
            if bssid in aps and len(moves) > len(self.history.moves.get(bssid, ())):
                # Where the map had it must not hold the frame any longer.
                aps[bssid] = AccessPoint(bssid, name=aps[bssid].name)
        current = replace(self.snapshot.current, access_points=tuple(aps.values()))
        snapshot = replace(
            self.snapshot, history=history, belief=start, current=current, final=final
        )
        roster = Roster.of(snapshot.evidence, snapshot.known, history)
        frame, fitted = fit(snapshot, roster)
        return Account(snapshot, roster, frame, fitted) if fitted else None

    def start(
        self, astray: Mask | None = None, places: Mapping[Identity, complex] | None = None
    ) -> Belief:
        """For a quick trial with no search: the track `astray` is found afresh, and APs are put."""
        belief, places = self.fitted.belief, places or {}
        identities = tuple({**dict.fromkeys(belief.identities), **places})
        aps = belief.for_aps(belief.estimate.aps, identities, 0.0)
        placed = belief.for_aps(belief.placed, identities, False)
        searched = belief.for_aps(belief.effort.searched_places, identities, 0.0)
        rivals = Rivals(
            belief.for_aps(belief.rivals.place, identities, np.nan),
            belief.for_aps(belief.rivals.gap, identities, 0.0),
        )
        for identity, place in places.items():
            at = identities.index(identity)
            aps[at], placed[at], searched[at], rivals.gap[at] = np.zeros(AP_SIZE), True, 0.0, 0.0
            aps[at, :OFFSET] = place.real, place.imag
            aps[at, Z] = np.median(self.fitted.hypothesis.priors.z_m)
        kept = np.ones(len(belief.keyframe_id), bool) if astray is None else ~astray
        kept[0] |= not kept.any()
        return replace(
            belief,
            identities=identities,
            keyframe_id=belief.keyframe_id[kept],
            estimate=Estimate(belief.estimate.track[kept], aps, belief.estimate.devices),
            placed=placed,
            rivals=rivals,
            effort=replace(
                belief.effort, searched_places=searched, restarted_id=FOREVER, credit=-np.inf
            ),
        )

    def searched(self, final: bool = False) -> Account:
        """A trial that has been accepted, with the search that it went without."""
        belief = self.fitted.belief
        effort = replace(
            belief.effort, restarted_id=belief.effort.keyframe_id, credit=SEARCH_TRIALS
        )
        return self.under(self.history, replace(belief, effort=effort), final) or self

    def searched_around(self, aps: Mask) -> Account:
        """From this layout."""
        belief = self.fitted.belief
        searched = np.where(aps, 0.0, belief.effort.searched_places)
        effort = replace(belief.effort, searched_places=searched, credit=MOST_CREDIT)
        return self.under(self.history, replace(belief, effort=effort)) or self

    def concluding(self, history: History) -> Account:
        """With a history that needs no other fit."""
        return replace(self, snapshot=replace(self.snapshot, history=history))

    def amended(self, history: History) -> Account:
        """Under a slightly other history. An AP whose move is withdrawn takes its later place."""
        if history == self.history:
            return self
        merged = {
            history.latest(bssid): self.place_of((bssid, count))
            for bssid, count in self.roster.identities
            if count > history.latest(bssid)[1]
        }
        start = self.start(places=merged) if merged else self.fitted.belief
        other = self.under(history, start) or self
        return other.searched() if merged else other

    def position_of(self, place: complex) -> tuple[float, float] | None:
        """In the map's frame."""
        return as_position(place + self.fitted.belief.origin)

    def place_of(self, identity: Identity) -> complex:
        index = self.roster.identities.index(identity)
        return complex(self.fitted.belief.estimate.ap_places[index])


@dataclass(frozen=True, eq=False)
class Finding:
    account: Account  # under a new conclusion
    gain: float  # over the account without it, less what so rare an event must gain
    in_full: bool = False  # whether the account and its rivals have had a full search
    doubted: frozenset[str] = frozenset()  # APs whose moves fell just short of being believed

    @property
    def conclusive(self) -> bool:
        return self.in_full and self.account.sound
