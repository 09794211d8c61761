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


def tried_in_full(
    account: Account, shape: Hypothesis, priors: Priors, stories: list[Story]
) -> list[Story]:
    """The hopeful ones among the ranked stories, and those that they lead to. The best first."""
    present = Story(account.roster.released & priors.given, shape.estimate, 0.0, account)
    waiting = [story for story in stories if not np.array_equal(story.wrong, present.wrong)]
    waiting = [story for story in waiting if story.cost < waiting[0].cost + MISTAKE_COST]
    tried, histories = [present], []
    if account.snapshot.belief and not account.snapshot.final:
        waiting.insert(0, present)
    else:
        histories.append(account.history)
    while waiting and len(tried) <= MOST_TRIED:
        story = waiting.pop(0)
        history = _history(account, priors, story)
        if history in histories:
            continue
        histories.append(history)
        full = account.under(history, start_of(account, shape, story), final=True)
        if full is None or not np.isfinite(lead := lead_over(full, account)):
            tried.append(story)
            continue
        story = Story(story.wrong, full.fitted.hypothesis.on(shape.problem).estimate, -lead, full)
        if full.sound and history.swapped:
            # Separate slips would hardly fit each other's surveys.
            tried[1:] = [other for other in tried[1:] if (story.wrong & ~other.wrong).any()]
        if full.sound and story.wrong.any():
            # No story with further mistakes will beat a sound one by what those cost.
            waiting = [other for other in waiting if (story.wrong & ~other.wrong).any()]
        if story.cost < min(other.cost for other in tried) + MISTAKE_COST:
            loose = story.wrong & (full.roster.survey_of < 0)
            waiting[:0] = [*_as_swaps(story, loose, priors), *_with_a_mistake_less(story, loose)]
        tried.append(story)
    return ranked([replace(story, cost=story.cost + _left_over(story)) for story in tried])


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
