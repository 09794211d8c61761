"""A first partition, by correlation clustering of blocks and APs.

A strong level draws a block and an AP together, and a weak one pushes them apart. That needs no
number of floors. It also splits a floor at its walls, which `slabs.py` undoes.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from ftm_localization.learning.floors.climbs import Climbs
from ftm_localization.learning.floors.partition import Partition
from ftm_localization.learning.floors.soundings import Soundings
from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.floors import MIN_SLAB_DB, level_density, shadow_density

# Levels are against the strongest APs, which are luckier than most by this much.
LUCK_DB = 1.5
# Thin slabs are the hard ones to see, so they weigh most.
SLABS_DB = MIN_SLAB_DB * np.array([1.0, 1.5, 2.5])
# Only so many of a block's APs draw it. A faint one at its own level may be up an atrium.
STRONGEST = 3
# All in log odds of being on one floor.
JUST_HEARD = 1.0
NEXT_BLOCK, SAME_ALTITUDE, CLIMB = 1.0, 3.0, -1e4
SURVEYED, STATED, OTHER_NUMBER = 3.0, 20.0, -1e9
# Two groups stay apart unless their bond is this share of what holds the lesser one together.
MIN_BOND = 0.1

Edge = tuple[int, int, float]


def clustered(soundings: Soundings, climbs: Climbs, given: Floats) -> Partition:
    """`given` is each AP's floor, or NaN. The nodes are the blocks, the APs and those floors."""
    blocks, aps = soundings.block_count, soundings.ap_count
    level_db, sigma_db = soundings.level_db + LUCK_DB, soundings.sigma_db
    behind = level_density(level_db, SLABS_DB[:, None], sigma_db).mean(axis=0)
    odds = np.log(shadow_density(level_db, sigma_db) / behind)
    odds = np.where(soundings.rank < STRONGEST, odds, np.minimum(odds, 0.0))
    odds = soundings.weight * np.where(soundings.has_level, odds, JUST_HEARD)
    later = np.flatnonzero(np.isfinite(soundings.gap_s) & ~climbs.climbing)
    named = np.append(soundings.stated, np.where(soundings.heard, given, np.nan))
    member = np.flatnonzero(np.isfinite(named))
    numbers, number = np.unique(named[member], return_inverse=True)
    nodes = blocks + aps + len(numbers)
    edges = [
        *_edges(soundings.block, blocks + soundings.ap, odds),
        *_edges(later - 1, later, np.where(climbs.steady[later], SAME_ALTITUDE, NEXT_BLOCK)),
        *_edges(climbs.start, climbs.end, np.full(len(climbs.end), CLIMB)),
        *_edges(member, blocks + aps + number, np.where(member < blocks, STATED, SURVEYED)),
        *((*pair, OTHER_NUMBER) for pair in combinations(range(blocks + aps, nodes), 2)),
    ]
    labels, group = np.unique(contracted(nodes, edges), return_inverse=True)
    return Partition(len(labels), group[:blocks], group[blocks : blocks + aps])


def contracted(nodes: int, edges: Iterable[Edge]) -> Ints:
    """A label for each node, by greedy additive edge contraction (Keuper et al., ICCV 2015)."""
    around: list[dict[int, float]] = [{} for _ in range(nodes)]
    for one, other, weight in edges:
        around[one][other] = around[other][one] = around[one].get(other, 0.0) + weight
    heap = [(-w, a, b) for a in range(nodes) for b, w in around[a].items() if a < b and w > 0]
    heapq.heapify(heap)
    merges, cohesion = [], [0.0] * nodes
    while heap:
        negated, kept, gone = heapq.heappop(heap)
        if around[kept].get(gone) != -negated:
            continue
        if -negated < MIN_BOND * min(cohesion[kept], cohesion[gone]):
            continue
        if len(around[kept]) < len(around[gone]):
            kept, gone = gone, kept
        merges.append((kept, gone))
        cohesion[kept] += cohesion[gone] - negated
        del around[kept][gone], around[gone][kept]
        for other, weight in around[gone].items():
            del around[other][gone]
            total = around[kept][other] = around[other][kept] = around[kept].get(other, 0) + weight
            if total > 0:
                heapq.heappush(heap, (-total, kept, other))
        around[gone] = {}
    label = np.arange(nodes)
    for kept, gone in reversed(merges):
        label[gone] = label[kept]
    return label


def _edges(one: Ints, other: Ints, weight: Floats) -> Iterable[Edge]:
    return zip(one.tolist(), other.tolist(), weight.tolist())
