"""Given places that the ranges contradict: wrong surveys, and APs moved since a map was saved."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ftm_localization.learning.history import History, Move
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.joint.rivals import DISTINCT_M
from ftm_localization.learning.upkeep.account import Account, Finding
from ftm_localization.learning.upkeep.inquiry import Inquiry
from ftm_localization.learning.upkeep.onlooker import Onlooker
from ftm_localization.learning.upkeep.rarity import MISTAKE_COST
from ftm_localization.learning.upkeep.stories import WRONG_M, Story, start_of
from ftm_localization.model.ap_map import ApStatus
from ftm_localization.model.arrays import Mask

# The lead, as a log-likelihood, that tells two stories apart. A full search can fold a layout to
# suit a false story, and that often gains half of what a mistake costs.
DECISIVE_LEAD, SEARCHED_LEAD = 5.0, MISTAKE_COST / 2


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

    Where nothing new is concluded, the finding has the same account, and may still have doubts.
    """
    fitted, roster = account.fitted, account.roster
    priors = roster.credulous.priors(fitted.belief.origin).without(~fitted.full.heard)
    if not priors.given.any():
        return None
    inquiry = Inquiry(account, priors, thorough)
    stories = inquiry.stories(strained, affordable)
    if not stories:
        return None
    best = stories[0]
    lead = SEARCHED_LEAD if best.account else DECISIVE_LEAD
    close = [story for story in stories if story.cost < best.cost + lead]
    if best.account:
        close = [story for story in close if (story.wrong & ~best.wrong).any()]
    else:
        # Unsearched, a further mistake must be needed beyond doubt.
        fewer = (story for story in close if not (story.wrong & ~best.wrong).any())
        best = min(fewer, key=lambda story: story.wrong.sum())
    history = best.account.history if best.account else account.history
    concluded = _concluded(account, history, best.wrong, [s.wrong for s in close], priors.given)
    doubted = roster.names(_at_stake(best, close, priors))
    if concluded == account.history:
        return Finding(account, 0.0, doubted=doubted)
    start = best.account.fitted.belief if best.account else start_of(account, inquiry.shape, best)
    other, present = account.under(concluded, start), roster.released & priors.given
    now = next((story.cost for story in stories if np.array_equal(story.wrong, present)), 0.0)
    return Finding(other, now - best.cost, bool(best.account), doubted) if other else None


def _at_stake(best: Story, close: list[Story], priors: Priors) -> Mask:
    """The APs that stand elsewhere if a searched story, which only just fell short, is true."""
    at_stake = np.zeros_like(best.wrong)
    for story in close:
        places = story.estimate.ap_places
        if story.account and (abs(places - priors.place) > WRONG_M)[~best.wrong].any():
            at_stake |= abs(places - best.estimate.ap_places) > DISTINCT_M
    return at_stake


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
