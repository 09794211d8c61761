"""Given places that the ranges contradict: wrong surveys, and APs moved since a map was saved."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ftm_localization.learning.history import History, Move
from ftm_localization.learning.joint.fitting import searched_cold
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.upkeep.account import Account, Finding
from ftm_localization.learning.upkeep.comparison import impartial
from ftm_localization.learning.upkeep.onlooker import Onlooker
from ftm_localization.learning.upkeep.rarity import odd_offsets
from ftm_localization.learning.upkeep.retrial import tried_in_full
from ftm_localization.learning.upkeep.stories import (
    WRONG_M,
    Story,
    loosened,
    ranked,
    start_of,
    stories_of,
    weighed,
)
from ftm_localization.model.ap_map import ApStatus
from ftm_localization.model.arrays import Mask

# A map that is bent to a wrong anchor springs back only part of the way when that is loosened.
STRAIN_M = 1.5
# The lead, as a log-likelihood, that tells two stories apart.
DECISIVE_LEAD = 5.0


def displaced(account: Account, ap: int, onlooker: Onlooker) -> bool:
    """Whether the AP has a given place, and its ranges alone put it elsewhere."""
    given = account.roster.priors(onlooker.account.fitted.belief.origin).place[ap]
    return bool(abs(onlooker.stay().place - given) > WRONG_M)


def contradicted(
    account: Account,
    thorough: bool = False,
    strained: bool = False,
    affordable: Callable[[], bool] = bool,
) -> Finding | None:
    """Let the ranges alone shape the layout, and see which given places agree with it.

    Wrong anchors can fold a layout, so if they are or prove `strained`, a `thorough` look also
    finds it from nothing, where that is `affordable`.
    """
    fitted, roster, history = account.fitted, account.roster, account.history
    priors = roster.credulous.priors(fitted.belief.origin)
    priors = priors.without(~fitted.full.heard)
    if not priors.given.any():
        return None
    shape = impartial(fitted)
    present = Story(roster.released & priors.given, shape.estimate)
    stories = stories_of(fitted.full.knots, loosened(account, shape, priors), priors)
    # An offset can stand in for a wrong survey of an anchor that is seen from one side.
    strained |= odd_offsets(shape.estimate, priors) > 0
    strained |= bool(history.conflict) or (thorough and account.wrecked)
    strained |= not stories or not np.array_equal(stories[0].wrong, present.wrong)
    if not strained:
        off_m = abs(stories[0].estimate.ap_places - priors.place)[priors.given & ~present.wrong]
        # With three anchors, the layout's pose and scale take up nearly all of a mistake.
        if off_m.max(initial=0.0) < STRAIN_M and not (thorough and len(off_m) == 3):
            return None
    paid = thorough and strained and affordable()
    if paid:
        unknown = np.full_like(priors.place, np.nan)
        free = searched_cold(fitted.full, priors.without(priors.given), unknown).hypothesis
        shape = replace(shape, estimate=free.on(shape.problem).estimate)
        stories += stories_of(fitted.full.knots, shape.estimate, priors)
    present, *others = (weighed(story, shape, priors) for story in (present, *stories))
    stories = ranked(
        [replace(story, cost=story.cost - present.cost) for story in (present, *others)]
    )
    if _accuses(account, priors, stories, DECISIVE_LEAD if thorough else 0.0):
        if not (paid or affordable()):
            return None
        stories = tried_in_full(account, shape, priors, stories)
    best = stories[0]
    close = [story for story in stories if story.cost < best.cost + DECISIVE_LEAD]
    # A further mistake must be needed beyond doubt.
    best = min((s for s in close if not (s.wrong & ~best.wrong).any()), key=lambda s: s.wrong.sum())
    history = best.account.history if best.account else history
    concluded = _concluded(
        account, history, best.wrong, [story.wrong for story in close], priors.given
    )
    if concluded == account.history:
        return None
    start = best.account.fitted.belief if best.account else start_of(account, shape, best)
    other = account.under(concluded, start)
    now = next((s.cost for s in stories if np.array_equal(s.wrong, present.wrong)), 0.0)
    return Finding(other, now - best.cost, in_full=bool(best.account)) if other else None


def _accuses(account: Account, priors: Priors, stories: list[Story], within: float) -> bool:
    """Whether the best new story comes so close to the present one, and blames a further survey."""
    roster = account.roster
    present = roster.released & priors.given
    rival = next((story for story in stories if not np.array_equal(story.wrong, present)), None)
    surveyed = all(
        roster.known[ap].status == ApStatus.ANCHOR for ap in np.flatnonzero(priors.given)
    )
    return bool(surveyed and rival and rival.cost < within and (rival.wrong & ~present).any())


def in_other_frame(account: Account) -> Finding | None:
    """Most anchors may be far from where the reference poses alone put them."""
    roster, history, origin = account.roster, account.history, account.fitted.belief.origin
    priors = roster.priors(origin)
    surveyed = priors.given & account.fitted.full.heard & [bool(ap.survey) for ap in roster.known]
    if surveyed.sum() < 2 or not np.isfinite(account.fitted.full.knots.reference).any():
        return None
    names = roster.names(surveyed)
    free = account.under(replace(history, suspect=history.suspect | names), None)
    if free is None:
        return None
    places = free.fitted.belief.estimate.ap_places + free.fitted.belief.origin - origin
    astray = abs(places - priors.place)[surveyed] > WRONG_M
    return Finding(free, np.inf) if astray.mean() > 0.5 else None


def _concluded(
    account: Account, history: History, wrong: Mask, close: list[Mask], given: Mask
) -> History:
    """A wrong survey is suspect. A place from an earlier map was right once, so its AP moved."""
    known, knots = account.roster.known, account.fitted.full.knots
    surveyed = np.array([ap.status == ApStatus.ANCHOR for ap in known])
    # A story that only adds to the best one's mistakes is no rival to it.
    rivals = [other for other in close if (wrong & ~other).any()]
    conflict = np.any([wrong, *rivals], axis=0) if rivals else np.zeros_like(wrong)
    needed = 0 if np.isfinite(knots.reference).any() else 3 - knots.wheeled.any()
    # Two places can agree by chance, so they do not outvote as many or more.
    needed = max(needed, min(wrong.sum() + 1, 3)) if needed else 0
    if wrong.any() and (given & ~wrong).sum() < needed:
        conflict, wrong = given, wrong & ((given & ~wrong).sum() >= 2)
    for ap in np.flatnonzero(wrong & ~surveyed & ~conflict):
        history = history.with_move(known[ap].bssid, Move(0, known[ap].position))
    suspect = history.suspect - account.roster.names(given) | account.roster.names(wrong & surveyed)
    return replace(history.suspecting(suspect), conflict=account.roster.names(conflict & surveyed))
