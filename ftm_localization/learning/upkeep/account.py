"""The evidence fitted under one history, and how two such fits compare."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ftm_localization.learning.history import FOREVER, History
from ftm_localization.learning.joint.belief import Belief
from ftm_localization.learning.joint.estimate import AP_SIZE, OFFSET, Estimate, Z
from ftm_localization.learning.joint.fitting import Fitted, fit
from ftm_localization.learning.joint.frame import Frame
from ftm_localization.learning.joint.hypothesis import COARSE, Hypothesis
from ftm_localization.learning.joint.objective import Objective, minimize
from ftm_localization.learning.joint.places import LEAST_PLACES
from ftm_localization.learning.joint.rivals import Rivals
from ftm_localization.learning.joint.roster import Identity, Roster
from ftm_localization.learning.snapshot import Snapshot
from ftm_localization.learning.upkeep.misfit import Misfit
from ftm_localization.model.ap_map import AccessPoint
from ftm_localization.model.arrays import Mask

COMPARISON_STEPS, COMPARISON_TOLERANCE = 12, 0.2
SEARCH_TRIALS = 40.0
# Of the keyframes, with an odd range. Thick walls shadow only a small part of a site.
WRECKED_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Account:
    snapshot: Snapshot
    roster: Roster
    frame: Frame
    fitted: Fitted

    @property
    def history(self) -> History:
        return self.snapshot.history

    @cached_property
    def misfit(self) -> Misfit:
        fitted, belief = self.fitted, self.fitted.belief
        return Misfit.of(fitted.full, belief.keyframe_id, fitted.best.prediction, belief.noise)

    @cached_property
    def wrecked(self) -> bool:
        """Whether the fit is too far off to start another. One from a single spot means nothing."""
        return bool(
            self.misfit.odd_keyframes.mean() > WRECKED_SHARE
            and np.median(self.fitted.hypothesis.places_heard_from()) >= LEAST_PLACES
        )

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

    def gain_over(self, other: Account, bssid: str) -> float:
        """How much better, as a log-likelihood, this fits than one with a move less of the AP."""
        fitted, theirs = self.fitted, other.fitted.belief
        if not np.array_equal(fitted.belief.keyframe_id, theirs.keyframe_id):
            return -np.inf
        index = {identity: at for at, identity in enumerate(theirs.identities)}
        latest = {name: at for (name, _), at in index.items()}
        same = [index.get(identity, latest[identity[0]]) for identity in self.roster.identities]
        shift = theirs.origin - fitted.belief.origin
        track = theirs.estimate.track + np.array([shift, 0])
        estimate = Estimate(track, theirs.estimate.aps[same], theirs.estimate.devices)
        estimate = estimate.with_ap_places(estimate.ap_places + shift)

        own = impartial(fitted)
        rival = replace(own, problem=fitted.full, estimate=estimate).on(own.problem)
        objective = yardstick(own, np.array([name != bssid for name, _ in self.roster.identities]))
        return settled(objective, rival.estimate)[0] - settled(objective, own.estimate)[0]


@dataclass(frozen=True, eq=False)
class Finding:
    account: Account  # under a new conclusion
    gain: float  # over the account without it, less what so rare an event must gain


def impartial(fitted: Fitted) -> Hypothesis:
    """The fit on few knots, and with errors that were not learned from it."""
    coarse = fitted.hypothesis.resampled(fitted.full, COARSE)
    return replace(coarse, problem=coarse.problem.merged(), noise=coarse.noise.impartial())


def yardstick(hypothesis: Hypothesis, aps: Mask | None = None) -> Objective:
    """One cost for rival accounts. An offset would hide a wrong place, so only places are free."""
    return hypothesis.objective(hypothesis.free(aps, OFFSET, 2), even=True)


def settled(objective: Objective, start: Estimate) -> tuple[float, Estimate]:
    best = minimize(objective, start, COMPARISON_STEPS, COMPARISON_TOLERANCE)
    return best.cost, best.estimate
