"""Where the entries of the Jacobian go, worked out once for all steps of a descent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ftm_localization.learning.graph.state import NODE_SIZE
from ftm_localization.model.arrays import Floats, Ints, Mask

# A short chunk of track sees few APs however large the site. On a small site a long one sees no
# more, and costs fewer calls.
SHORT_CHUNK_NODES, LONG_CHUNK_NODES, SMALL_SITE_UNKNOWNS = 24, 240, 80


class Factors(NamedTuple):
    """N measurements of one kind, which each touch one node and C shared unknowns.

    Their rows are (NODE_SIZE + C + 1, N): the whitened derivatives by those, then the residual.
    """

    node: Ints  # (N,) ascending
    column: Ints  # (C, N) in `State.shared`


class Chunk(NamedTuple):
    """Consecutive nodes, with their measurements."""

    nodes: slice
    columns: Ints  # the free unknowns that they touch, and then the right-hand side
    shape: tuple[int, int, int]  # nodes, the most rows at one, and NODE_SIZE + len(columns)
    targets: list[tuple[slice, Ints]]  # for each kind of factor, which of them, and where to

    def dense(self, rows: Sequence[Floats]) -> Floats:
        """A matrix for each node, padded with zeros."""
        flat = np.zeros(math.prod(self.shape) + 1)  # the last entry takes all fixed unknowns
        for values, (own, target) in zip(rows, self.targets):
            flat[target] = values[:, own]
        return flat[:-1].reshape(self.shape)


class Sparsity:
    def __init__(self, kinds: Sequence[Factors], node_count: int, free: Mask) -> None:
        self.free, self.size = free, int(free.sum())
        among_free = np.where(free, free.cumsum() - 1, self.size + 1)
        self._depth, self._kinds = np.zeros(node_count, int), []
        for node, column in kinds:
            slot = self._depth[node] + np.arange(len(node)) - node.searchsorted(node)
            self._kinds.append((node, slot, among_free[column]))
            self._depth += np.bincount(node, minlength=node_count)
        length = LONG_CHUNK_NODES if self.size < SMALL_SITE_UNKNOWNS else SHORT_CHUNK_NODES
        self.chunks = [
            self._chunk(first, min(first + length, node_count))
            for first in range(0, node_count, length)
        ]
        del self._kinds

    def _chunk(self, first: int, end: int) -> Chunk:
        spans = [slice(*node.searchsorted((first, end))) for node, _, _ in self._kinds]
        used = np.zeros(self.size + 2, bool)
        for own, (_, _, column) in zip(spans, self._kinds):
            used[column[:, own]] = True
        used[self.size :] = True, False
        local = NODE_SIZE + used.cumsum() - 1
        depth, width = int(self._depth[first:end].max(initial=1)), int(local[-1]) + 1
        shape = end - first, depth, width
        local[-1] = spare = math.prod(shape)
        targets = []
        for own, (node, slot, column) in zip(spans, self._kinds):
            target = np.empty((NODE_SIZE + len(column) + 1, own.stop - own.start), int)
            target[:NODE_SIZE], target[-1] = np.arange(NODE_SIZE)[:, None], width - 1
            target[NODE_SIZE:-1] = local[column[:, own]]
            target += ((node[own] - first) * depth + slot[own]) * width
            targets.append((own, np.minimum(target, spare, out=target)))
        return Chunk(slice(first, end), used.nonzero()[0], shape, targets)
