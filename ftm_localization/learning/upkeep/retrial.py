"""Stories of wrong surveys, each with a full search.

Without one, a story that is stuck in a folded layout loses to one that frees another anchor.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ftm_localization.learning.history import History
from ftm_localization.learning.joint.hypothesis import Hypothesis
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.upkeep.account import Account
from ftm_localization.learning.upkeep.comparison import lead_over
from ftm_localization.learning.upkeep.rarity import MISTAKE_COST
from ftm_localization.learning.upkeep.stories import WRONG_M, Story, ranked, start_of
from ftm_localization.model.arrays import Mask

MOST_TRIED = 6
# An anchor that turns up this close to another's survey may have been swapped with it.
SWAPPED_M = 2 * WRONG_M


class Retrial:
    def __init__(self, account: Account, shape: Hypothesis, priors: Priors, present: Story) -> None:
        self._account, self._shape, self._priors = account, shape, priors
        self._present = replace(present, account=account)
        self._tried = [self._present]
        self._histories = [account.history] if account.whole else []

    def ranking(self, stories: list[Story], singles: list[Story]) -> list[Story]:
        """The hopeful ones among the ranked stories, and those that they lead to. The best first.

        Three anchors hardly check each other. So if no more would be left, none is blamed before
        each of the `singles` has been tried in its stead.
        """
        waiting = [s for s in stories if not np.array_equal(s.wrong, self._present.wrong)]
        hopeful = [story for story in waiting if story.cost < waiting[0].cost + MISTAKE_COST]
        self._follow([self._present, *hopeful])
        best = min(self._tried, key=lambda story: story.cost)
        swap = best.account and best.account.history.swapped
        unchecked = (self._priors.given & ~best.wrong).sum() <= 3 and not swap
        if unchecked and (best.wrong & ~self._present.wrong).any():
            for story in singles:
                self._in_full(story)
        borne_out = filter(self._borne_out, self._tried)
        return ranked([replace(s, cost=s.cost + _left_over(s)) for s in borne_out])

    def _borne_out(self, story: Story) -> bool:
        """An anchor that has stayed near its survey gained by something else than a mistake."""
        blamed = story.wrong & ~self._present.wrong
        return bool((abs(story.estimate.ap_places - self._priors.place)[blamed] > WRONG_M).all())

    def _follow(self, waiting: list[Story]) -> None:
        while waiting and len(self._tried) <= MOST_TRIED:
            story = self._in_full(waiting.pop(0))
            if story is None or story.account is None:
                continue
            full, tried = story.account, self._tried
            if full.sound and full.history.swapped:
                # Separate slips would hardly fit each other's surveys.
                tried[1:-1] = [other for other in tried[1:-1] if (story.wrong & ~other.wrong).any()]
            if full.sound and story.wrong.any():
                # No story with further mistakes will beat a sound one by what those cost.
                waiting = [other for other in waiting if (story.wrong & ~other.wrong).any()]
            if story.cost < min(other.cost for other in tried) + MISTAKE_COST:
                loose = story.wrong & (full.roster.survey_of < 0)
                swaps = _as_swaps(story, loose, self._priors)
                waiting[:0] = [*swaps, *_with_a_mistake_less(story, loose)]

    def _in_full(self, story: Story) -> Story | None:
        """None if it has been tried before."""
        account, shape = self._account, self._shape
        history = _history(account, self._priors, story)
        if history in self._histories:
            return None
        self._histories.append(history)
        full = account.under(history, start_of(account, shape, story), final=True)
        if full and np.isfinite(lead := lead_over(full, account)):
            estimate = full.fitted.hypothesis.on(shape.problem).estimate
            story = Story(story.wrong, estimate, -lead, full)
        self._tried.append(story)
        return story


def _left_over(story: Story) -> float:
    """An anchor that its ranges do not bear out is one more mistake, as yet unnamed."""
    account = story.account
    unsound = account and (account.unsound & account.fitted.hypothesis.priors.given).any()
    return MISTAKE_COST * bool(unsound)


def _history(account: Account, priors: Priors, story: Story) -> History:
    wrong = np.flatnonzero(story.wrong)
    names = [account.roster.known[ap].bssid for ap in wrong]
    unheard = account.history.suspect - account.roster.names(priors.given)
    off_m = abs(story.estimate.ap_places[wrong, None] - priors.place[wrong])
    near = off_m < np.minimum(np.diag(off_m)[:, None] / 2, SWAPPED_M)
    partner = {names[one]: names[other] for one, other in np.argwhere(near & near.T)}
    swapped = {one: other for one, other in partner.items() if partner[other] == one}
    return replace(account.history, suspect=unheard.union(names), swapped=swapped)


def _as_swaps(story: Story, loose: Mask, priors: Priors) -> Iterator[Story]:
    places = story.estimate.ap_places
    off_m = abs(places[:, None] - priors.place)
    # Without both, the layout may be mirrored, and then each is only nearer to the other's survey.
    nearer = (off_m < np.diag(off_m)[:, None]) & loose & loose[:, None]
    at_other = (off_m < SWAPPED_M) & loose[:, None] & ~np.eye(len(places), dtype=bool)
    for pair in np.argwhere(at_other | (nearer & nearer.T)):
        swapped, wrong = places.copy(), story.wrong & ~loose
        swapped[pair], wrong[pair] = priors.place[pair[::-1]], True
        yield Story(wrong, story.estimate.with_ap_places(swapped), np.inf)


def _with_a_mistake_less(story: Story, loose: Mask) -> list[Story]:
    others = (story.wrong & (np.arange(len(loose)) != ap) for ap in np.flatnonzero(loose))
    return [Story(wrong, story.estimate, np.inf) for wrong in others if wrong.any()]
