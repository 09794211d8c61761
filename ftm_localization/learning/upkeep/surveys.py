"""Given places that the ranges contradict: wrong surveys, and APs moved since a map was saved."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ftm_localization.learning.history import History, Move
from ftm_localization.learning.joint.estimate import OFFSET, Estimate, Z
from ftm_localization.learning.joint.fitting import searched_cold
from ftm_localization.learning.joint.geometry import Similarity
from ftm_localization.learning.joint.hypothesis import Hypothesis
from ftm_localization.learning.joint.placement import with_aps_placed
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.joint.problem import Knots
from ftm_localization.learning.upkeep.account import (
    Account,
    Finding,
    impartial,
    settled,
    yardstick,
)
from ftm_localization.learning.upkeep.misfit import LEAST_MISFITS
from ftm_localization.learning.upkeep.onlooker import Onlooker
from ftm_localization.model.ap_map import ApStatus
from ftm_localization.model.arrays import Mask, Points

# The ranges alone place an AP to a metre or two. A survey is wrong beyond this.
WRONG_M = 3.5
# A map that is bent to a wrong anchor springs back only part of the way when that is loosened.
STRAIN_M = 1.5
# Held this loosely, the anchors still keep the frame, but no longer bend the map.
LOOSE_SIGMA_M = 5.0
# As log-likelihoods: what each mistake must explain, and the lead that tells two stories apart.
MISTAKE_COST, DECISIVE_LEAD = 26.0, 5.0
# Two swapped rows are one mistake, if a less likely one than a slip of the finger.
SWAP_MISTAKES = 1.2
# Without anchors, only the devices' calibrations give the scale.
SCALE_BOUNDS = (0.75, 1.33)
MOST_BASE_APS, MOST_STORIES = 8, 3


@dataclass(frozen=True, eq=False)
class Story:
    """Which given places are wrong, and the layout then."""

    wrong: Mask
    estimate: Estimate
    cost: float = 0.0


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
    priors = replace(roster, released=np.zeros_like(roster.released)).priors(fitted.belief.origin)
    priors = priors.without(~fitted.full.heard)
    if not priors.given.any():
        return None
    shape = impartial(fitted)
    present = Story(roster.released & priors.given, shape.estimate)
    stories = _stories(fitted.full.knots, _loosened(account, shape, priors), priors)
    # An offset can stand in for a wrong survey of an anchor that is seen from one side.
    strained |= bool((abs(shape.estimate.aps[priors.given, OFFSET]) > STRAIN_M).any())
    strained |= bool(history.conflict) or (thorough and account.wrecked)
    strained |= not stories or not np.array_equal(stories[0].wrong, present.wrong)
    if not strained:
        off_m = abs(stories[0].estimate.ap_places - priors.place)[priors.given & ~present.wrong]
        # With three anchors, the layout's pose and scale take up nearly all of a mistake.
        if off_m.max(initial=0.0) < STRAIN_M and not (thorough and len(off_m) == 3):
            return None
    if thorough and strained and affordable():
        unknown = np.full_like(priors.place, np.nan)
        free = searched_cold(fitted.full, priors.without(priors.given), unknown).hypothesis
        shape = replace(shape, estimate=free.on(shape.problem).estimate)
        stories += _stories(fitted.full.knots, shape.estimate, priors)
    present, *others = (_weighed(story, shape, priors) for story in (present, *stories))
    best = min((present, *others), key=lambda story: story.cost)
    close = [story.wrong for story in (present, *others) if story.cost < best.cost + DECISIVE_LEAD]
    if any(not wrong.any() for wrong in close):
        best = min((s for s in (present, *others) if not s.wrong.any()), key=lambda s: s.cost)
        close = [best.wrong]
    concluded = _concluded(account, best.wrong, close, priors.given)
    if concluded == history:
        return None
    estimate = shape.but(best.estimate).on(fitted.full).estimate
    start = replace(account.start(), estimate=estimate, noise=shape.noise)
    start.effort.searched_places[:] = 0.0
    other = account.under(concluded, start)
    return Finding(other, present.cost - best.cost) if other else None


def in_other_frame(account: Account) -> Finding | None:
    """Most anchors may be far from where the reference poses alone put them."""
    roster, history, origin = account.roster, account.history, account.fitted.belief.origin
    priors = roster.priors(origin)
    surveyed = priors.given & account.fitted.full.heard & [bool(ap.survey) for ap in roster.known]
    if surveyed.sum() < 2 or not np.isfinite(account.fitted.full.knots.reference).any():
        return None
    names = {roster.known[ap].bssid for ap in np.flatnonzero(surveyed)}
    free = account.under(replace(history, suspect=history.suspect | names), None)
    if free is None:
        return None
    places = free.fitted.belief.estimate.ap_places + free.fitted.belief.origin - origin
    astray = abs(places - priors.place)[surveyed] > WRONG_M
    return Finding(free, np.inf) if astray.mean() > 0.5 else None


def _loosened(account: Account, shape: Hypothesis, priors: Priors) -> Estimate:
    loose = replace(shape.priors, place_sigma_m=np.full(len(priors.place), LOOSE_SIGMA_M))
    odd = np.bincount(account.fitted.full.ranges.ap, account.misfit.odd, len(priors.place))
    start = with_aps_placed(shape, priors.given & (odd >= LEAST_MISFITS))
    # The calibrations are held, or their priors would rescale the layout.
    objective = replace(yardstick(shape), priors=loose, free=shape.free(None, OFFSET, 0))
    return settled(objective, start)[1]


def _stories(knots: Knots, estimate: Estimate, priors: Priors) -> list[Story]:
    """The ways to lay the layout onto the given places that need the fewest mistakes."""
    given, found = priors.given, []
    for pose in _poses(knots, estimate.ap_places[given], priors.place[given]):
        places = pose(estimate.ap_places)
        off_m = abs(places - priors.place)
        wrong = off_m > WRONG_M
        if wrong.sum() > max(given.sum() - 2, 2) and pose != Similarity():
            continue
        rank = _mistakes(wrong, places, priors), np.minimum(off_m[given], WRONG_M).sum()
        found.append((rank, wrong, pose))
    found.sort(key=lambda each: each[0])
    stories: dict[bytes, Story] = {}
    for (mistakes, _), wrong, pose in found:
        if mistakes <= found[0][0][0] + 1 and wrong.tobytes() not in stories:
            stories[wrong.tobytes()] = Story(wrong, pose.of_estimate(estimate))
    return list(stories.values())[:MOST_STORIES]


def _poses(knots: Knots, places: Points, wanted: Points) -> Iterator[Similarity]:
    """Onto all the given places, or onto three or two of them. Reference poses leave no choice."""
    if np.isfinite(knots.reference).any():
        yield Similarity()
        return
    wheeled, every = bool(knots.wheeled.any()), range(len(places))
    some = every[:: len(places) // (MOST_BASE_APS + 1) + 1]
    bases = [list(base) for size in (3, 2) for base in itertools.combinations(some, size)]
    for base, mirrored in itertools.product([list(every), *bases], (False, True)[: 2 - wheeled]):
        scaled = len(base) > 2 and not wheeled
        pose = Similarity.fitted(places[base], wanted[base], mirrored=mirrored, scaled=scaled)
        if not SCALE_BOUNDS[0] < abs(pose.factor) < SCALE_BOUNDS[1]:
            pose = Similarity.fitted(places[base], wanted[base], mirrored=mirrored)
        yield pose


def _mistakes(wrong: Mask, places: Points, priors: Priors) -> float:
    at_other = abs(places[wrong, None] - priors.place[wrong]) < WRONG_M
    swapped = (at_other & at_other.T & ~np.eye(len(at_other), dtype=bool)).any(axis=1).sum()
    return float(wrong.sum() - swapped * (1 - SWAP_MISTAKES / 2))


def _weighed(story: Story, shape: Hypothesis, priors: Priors) -> Story:
    held = priors.without(story.wrong)
    start = story.estimate.with_ap_places(
        np.where(held.given, held.place, story.estimate.ap_places)
    )
    plain = start.with_ap_places(start.ap_places)
    plain.aps[priors.given, OFFSET], plain.aps[:, Z] = 0.0, priors.z_m
    objective = replace(yardstick(shape), priors=held)
    ends = [settled(objective, plain)]
    # An anchor that reads metres off is as rare as a wrong survey, and is charged as one.
    if odd := (abs(start.aps[held.given, OFFSET]) > STRAIN_M).sum():
        cost, estimate = settled(objective, start)
        ends.append((cost + MISTAKE_COST * odd, estimate))
    cost, estimate = min(ends, key=lambda end: end[0])
    # An anchor that has come back to its survey costs a mistake, and is none.
    wrong = story.wrong & (abs(estimate.ap_places - priors.place) > WRONG_M * 2 / 3)
    mistakes = _mistakes(story.wrong, estimate.ap_places, priors)
    return Story(wrong, estimate, cost + MISTAKE_COST * mistakes)


def _concluded(account: Account, wrong: Mask, close: list[Mask], given: Mask) -> History:
    """A wrong survey is suspect. A place from an earlier map was right once, so its AP moved."""
    history, known, knots = account.history, account.roster.known, account.fitted.full.knots

    def names(aps: Mask) -> frozenset[str]:
        return frozenset(known[ap].bssid for ap in np.flatnonzero(aps))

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
    return replace(
        history,
        suspect=history.suspect - names(given) | names(wrong & surveyed),
        conflict=names(conflict & surveyed),
    )
