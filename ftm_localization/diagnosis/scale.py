"""Whether the anchors are as far apart as the ranges allow, by the triangle inequality."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice

import numpy as np

from ftm_localization.diagnosis.sample import MIN_RANGES, Walk
from ftm_localization.model.arrays import Floats

Pair = tuple[int, int]

MAX_ANCHORS = 10
TOGETHER_S = 2.5  # ranges this close in time are from about one place
# What offsets and noise can take from a sum of two ranges, or add to their difference.
SLACK_M = 2.0
DELAY_SHARE = 0.25  # of a range, that walls can add
# The factors that the worst pairs and most pairs must be off by. An unknown offset can shorten sums
# of ranges, and cancels in their differences. Feet for metres are a factor of 3.3.
TOO_LARGE, TOO_SMALL = (1.6, 1.3), (1.3, 1.0)
IN_ORDER = 1.3


def survey_scale(walks: Sequence[Walk], anchors: Mapping[int, complex]) -> float:
    """At least how many times too large the survey is. Under 1 it is too small, and 1 is fine."""
    bounds: defaultdict[Pair, list[tuple[float, float]]] = defaultdict(list)
    for walk in walks:
        # Negative ranges show that the device reads short, by at least that much.
        short_m = max(0.0, -float(np.quantile(walk.range_m, 0.01)))
        for pair, first_m, second_m in _together(walk, anchors):
            sum_m = first_m + second_m + 2 * short_m
            swing_m = np.ptp(np.quantile(first_m - second_m, (0.1, 0.9))) / 2
            least_m = swing_m - SLACK_M - DELAY_SHARE * np.median(sum_m) / 2
            bounds[pair].append((least_m, max(float(np.quantile(sum_m, 0.1)), 0) + SLACK_M))
    allowed_m = {pair: np.median(of_walks, axis=0) for pair, of_walks in bounds.items()}
    too_large, too_small = _factors(allowed_m, anchors)
    scale = _agreed(too_large, *TOO_LARGE) / _agreed(too_small, *TOO_SMALL)
    for a, b in combinations(_aps(bounds), 2) if scale != 1 else ():
        too_large, too_small = _factors(allowed_m, {**anchors, a: anchors[b], b: anchors[a]})
        if max((*too_large.values(), *too_small.values()), default=0) < IN_ORDER:
            return 1.0  # two swapped rows explain it
    return scale


def _factors(
    allowed_m: Mapping[Pair, Floats], anchors: Mapping[int, complex]
) -> tuple[dict[Pair, float], dict[Pair, float]]:
    """How many times further apart than allowed each pair is, and how many times closer."""
    too_large, too_small = {}, {}
    for pair, (least_m, most_m) in allowed_m.items():
        if apart_m := abs(anchors[pair[0]] - anchors[pair[1]]):
            too_large[pair], too_small[pair] = apart_m / most_m, least_m / apart_m
    return too_large, too_small


def _aps(pairs: Iterable[Pair]) -> set[int]:
    return {ap for pair in pairs for ap in pair}


def _together(walk: Walk, anchors: Mapping[int, complex]) -> Iterator[tuple[Pair, Floats, Floats]]:
    series = walk.series()
    for first, second in combinations(
        sorted(islice(filter(anchors.__contains__, series), MAX_ANCHORS)), 2
    ):
        (first_s, first_m), (second_s, second_m) = series[first], series[second]
        nearest = np.searchsorted((second_s[1:] + second_s[:-1]) / 2, first_s)
        close = np.abs(second_s[nearest] - first_s) <= TOGETHER_S
        if close.sum() >= MIN_RANGES:
            yield (first, second), first_m[close], second_m[nearest[close]]


def _agreed(factor: Mapping[Pair, float], worst: float, most: float) -> float:
    """A factor by which the pairs are off, unless one wrong anchor explains it."""
    without_each = (
        max((value for pair, value in factor.items() if anchor not in pair), default=0.0)
        for anchor in _aps(factor)
    )
    least = min(without_each, default=0.0)
    return least if least > worst and np.median([*factor.values()]) > most else 1.0
