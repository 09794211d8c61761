"""Given places that the ranges contradict: wrong surveys, and APs moved since a map was saved."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ftm_localization.learning.history import History, Move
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
    best, rivals = _verdict(stories)
    history = best.account.history if best.account else account.history
    concluded = _concluded(account, history, best.wrong, rivals, priors.given)
    doubted = roster.names(_at_stake(best, rivals))
    if concluded == account.history:
        return Finding(account, 0.0, doubted=doubted)
    start = best.account.fitted.belief if best.account else start_of(account, inquiry.shape, best)
    other, present = account.under(concluded, start), roster.released & priors.given
    now = next((story.cost for story in stories if np.array_equal(story.wrong, present)), 0.0)
    return Finding(other, now - best.cost, bool(best.account), doubted) if other else None


def _verdict(stories: list[Story]) -> tuple[Story, list[Story]]:
    """The story to believe, and those that blame another place and come close to it."""
    first = stories[0]
    # A further mistake must be needed beyond doubt.
    close = (story for story in stories if story.cost < first.cost + DECISIVE_LEAD)
    best = min(
        (s for s in close if not (s.wrong & ~first.wrong).any()), key=lambda s: s.wrong.sum()
    )
    limit = first.cost + (SEARCHED_LEAD if first.account else DECISIVE_LEAD)
    return best, [s for s in stories if s.cost < limit and (s.wrong & ~best.wrong).any()]


def _at_stake(best: Story, rivals: list[Story]) -> Mask:
    """The APs that a searched rival has elsewhere."""
    places = best.estimate.ap_places
    elsewhere = [abs(s.estimate.ap_places - places) > DISTINCT_M for s in rivals if s.account]
    return np.asarray(np.any([np.zeros_like(best.wrong), *elsewhere], axis=0))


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
    account: Account, history: History, wrong: Mask, close: list[Story], given: Mask
) -> History:
    """A wrong survey is suspect. A place from an earlier map was right once, so its AP moved."""
    known, knots = account.roster.known, account.fitted.full.knots
    surveyed = np.array([ap.status == ApStatus.ANCHOR for ap in known])
    # A story that only adds to the best one's mistakes is in no conflict with it.
    rivals = [other.wrong for other in close if (wrong & ~other.wrong).any()]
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
