"""The ways in which given places can be wrong, from a layout that the ranges alone shaped."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ftm_localization.learning.joint.belief import Belief
from ftm_localization.learning.joint.estimate import OFFSET, Estimate, Z
from ftm_localization.learning.joint.geometry import Similarity
from ftm_localization.learning.joint.hypothesis import Hypothesis
from ftm_localization.learning.joint.placement import with_aps_placed
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.joint.problem import Knots, Problem
from ftm_localization.learning.joint.start import cold_starts
from ftm_localization.learning.upkeep.account import Account
from ftm_localization.learning.upkeep.comparison import settled, yardstick
from ftm_localization.learning.upkeep.misfit import LEAST_MISFITS
from ftm_localization.learning.upkeep.rarity import MISTAKE_COST, mistakes, odd_offsets
from ftm_localization.model.arrays import Mask, Points

# The ranges alone place an AP to a metre or two. A survey is wrong beyond this.
WRONG_M = 3.5
# Held this loosely, the anchors still keep the frame, but no longer bend the map.
LOOSE_SIGMA_M = 5.0
# Without anchors, only the devices' calibrations give the scale.
SCALE_BOUNDS = (0.75, 1.33)
MOST_BASE_APS, MOST_STORIES = 8, 3


@dataclass(frozen=True, eq=False)
class Story:
    """Which given places are wrong, and the layout then."""

    wrong: Mask
    estimate: Estimate
    cost: float = 0.0
    account: Account | None = None  # once it has been fitted in full


def loosened(account: Account, shape: Hypothesis, priors: Priors) -> Estimate:
    loose = replace(shape.priors, place_sigma_m=np.full(len(priors.place), LOOSE_SIGMA_M))
    odd = np.bincount(account.fitted.full.ranges.ap, account.misfit.odd, len(priors.place))
    start = with_aps_placed(shape, priors.given & (odd >= LEAST_MISFITS))
    # The calibrations are held, or their priors would rescale the layout.
    objective = replace(yardstick(shape), priors=loose, free=shape.free(None, OFFSET, 0))
    return settled(objective, start)[1]


def stories_of(knots: Knots, estimate: Estimate, priors: Priors) -> list[Story]:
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
    for (count, _), wrong, pose in found:
        if count <= found[0][0][0] + 1 and wrong.tobytes() not in stories:
            stories[wrong.tobytes()] = Story(wrong, pose.of_estimate(estimate))
    return list(stories.values())[:MOST_STORIES]


def single_mistakes(
    shape: Hypothesis, priors: Priors, full: Problem | None = None
) -> Iterator[Story]:
    """Each given place as the only wrong one: from this layout, or from nothing on `full`."""
    for wrong in np.eye(len(priors.place), dtype=bool)[priors.given]:
        held = priors.without(wrong)
        for start in cold_starts(full, held, held.place) if full else (shape,):
            yield Story(wrong, start.on(shape.problem).estimate)


def _poses(knots: Knots, places: Points, wanted: Points) -> Iterator[Similarity]:
    """Onto all the given places, or onto three or two of them. Reference poses leave no choice."""
    if np.isfinite(knots.reference).any():
        yield Similarity()
        return
    wheeled, every = bool(knots.wheeled.any()), range(len(places))
    some = every[:: len(places) // (MOST_BASE_APS + 1) + 1]
    bases = [list(base) for size in (3, 2) for base in itertools.combinations(some, size)]
    for base, mirrored in itertools.product([list(every), *bases], (False, True)[: 2 - wheeled]):
        scales = SCALE_BOUNDS if len(base) > 2 and not wheeled else (1.0, 1.0)
        yield Similarity.plausible(places[base], wanted[base], mirrored, scales)


def _mistakes(wrong: Mask, places: Points, priors: Priors) -> float:
    at_other = abs(places[wrong, None] - priors.place[wrong]) < WRONG_M
    swapped = (at_other & at_other.T & ~np.eye(len(at_other), dtype=bool)).any(axis=1).sum()
    return mistakes(int(wrong.sum()), int(swapped))


def weighed(story: Story, shape: Hypothesis, priors: Priors) -> Story:
    held = priors.without(story.wrong)
    start = story.estimate.with_ap_places(
        np.where(held.given, held.place, story.estimate.ap_places)
    )
    plain = start.with_ap_places(start.ap_places)
    plain.aps[priors.given, OFFSET], plain.aps[:, Z] = 0.0, priors.z_m
    objective = replace(yardstick(shape), priors=held)
    ends = [settled(objective, plain)]
    if odd := odd_offsets(start, held):
        cost, estimate = settled(objective, start)
        ends.append((cost + MISTAKE_COST * odd, estimate))
    cost, estimate = min(ends, key=lambda end: end[0])
    # An anchor that has come back to its survey costs a mistake, and is none.
    wrong = story.wrong & (abs(estimate.ap_places - priors.place) > WRONG_M * 2 / 3)
    return Story(
        wrong, estimate, cost + MISTAKE_COST * _mistakes(story.wrong, estimate.ap_places, priors)
    )


def ranked(stories: list[Story]) -> list[Story]:
    """The best first, and each only once."""
    best: dict[bytes, Story] = {}
    for story in sorted(stories, key=lambda story: story.cost):
        best.setdefault(story.wrong.tobytes(), story)
    return list(best.values())


def start_of(account: Account, shape: Hypothesis, story: Story) -> Belief:
    estimate = shape.but(story.estimate).on(account.fitted.full).estimate
    start = replace(account.start(), estimate=estimate, noise=shape.noise)
    start.effort.searched_places[:] = 0.0
    return start
