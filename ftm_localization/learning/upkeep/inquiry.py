"""Which given places may be wrong: cheap looks first, and costly ones where those find strain."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ftm_localization.learning.joint.fitting import searched_cold
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.upkeep.account import MOST_DOUBTED_ANCHORS, Account
from ftm_localization.learning.upkeep.comparison import impartial
from ftm_localization.learning.upkeep.rarity import MISTAKE_COST, odd_offsets
from ftm_localization.learning.upkeep.retrial import Retrial
from ftm_localization.learning.upkeep.stories import (
    Story,
    loosened,
    ranked,
    single_mistakes,
    stories_of,
    weighed,
)
from ftm_localization.model.ap_map import ApStatus

# A map that is bent to a wrong anchor springs back only part of the way when that is loosened.
STRAIN_M = 1.5
# Unsearched, a true story often trails by this much.
HOPEFUL = 0.45 * MISTAKE_COST


class Inquiry:
    """Wrong anchors can fold a layout, so a `thorough` one also finds it from nothing."""

    def __init__(self, account: Account, priors: Priors, thorough: bool) -> None:
        self._account, self._priors, self._thorough = account, priors, thorough
        self.shape = impartial(account.fitted)
        self._present = Story(account.roster.released & priors.given, self.shape.estimate)
        # Of three anchors, the two that are left would let the layout fold any way it likes.
        few = 3 < priors.given.sum() <= MOST_DOUBTED_ANCHORS
        self._one_by_one = thorough and account.small and few
        self._singles = list(single_mistakes(self.shape, priors)) if self._one_by_one else []

    def stories(self, strained: bool, affordable: Callable[[], bool]) -> list[Story]:
        """The best first, with costs over the present one's. Empty if nothing is to be decided."""
        account, priors = self._account, self._priors
        loose = loosened(account, self.shape, priors)
        stories = stories_of(account.fitted.full.knots, loose, priors)
        strained = strained or self._strained(stories)
        if not strained and self._fits(stories[0]):
            return []
        paid = self._thorough and strained and affordable()
        stories = self._ranked([*stories, *self._singles, *(self._from_nothing() if paid else ())])
        if not self._accuses(stories, HOPEFUL if self._thorough else 0.0):
            return stories
        if not (paid or affordable()):
            return []
        return Retrial(account, self.shape, priors, self._present).ranking(stories, self._singles)

    def _strained(self, stories: list[Story]) -> bool:
        account = self._account
        # Online, later evidence will ask again, so only a clear lead is worth a search.
        within = HOPEFUL if account.whole else -HOPEFUL
        return bool(
            not stories
            or not np.array_equal(stories[0].wrong, self._present.wrong)
            # An offset can stand in for a wrong survey of an anchor that is seen from one side.
            or odd_offsets(self.shape.estimate, self._priors)
            or account.history.conflict
            or (self._thorough and account.wrecked)
            or (self._one_by_one and account.whole and not account.sound)
            or (self._one_by_one and self._accuses(self._ranked(self._singles), within))
        )

    def _fits(self, story: Story) -> bool:
        held = self._priors.given & ~self._present.wrong
        off_m = abs(story.estimate.ap_places - self._priors.place)[held]
        # With three anchors, the layout's pose and scale take up nearly all of a mistake.
        return bool(off_m.max(initial=0.0) < STRAIN_M and not (self._thorough and held.sum() == 3))

    def _from_nothing(self) -> list[Story]:
        """From layouts found with no anchor, and with each left out. Later weights favour none."""
        full, priors = self._account.fitted.full, self._priors
        unknown = np.full_like(priors.place, np.nan)
        free = searched_cold(full, priors.without(priors.given), unknown).hypothesis
        self.shape = self.shape.but(free.on(self.shape.problem).estimate)
        singles = single_mistakes(self.shape, priors, full) if self._one_by_one else ()
        return [*stories_of(full.knots, self.shape.estimate, priors), *singles]

    def _ranked(self, stories: Iterable[Story]) -> list[Story]:
        every = [weighed(story, self.shape, self._priors) for story in (self._present, *stories)]
        return ranked([replace(story, cost=story.cost - every[0].cost) for story in every])

    def _accuses(self, stories: list[Story], within: float) -> bool:
        """Whether the best new story trails by less than this, and blames a further survey."""
        known, present = self._account.roster.known, self._present.wrong
        rival = next((story for story in stories if not np.array_equal(story.wrong, present)), None)
        surveyed = all(
            known[ap].status == ApStatus.ANCHOR for ap in np.flatnonzero(self._priors.given)
        )
        return bool(surveyed and rival and rival.cost < within and (rival.wrong & ~present).any())
