"""Where the products of the Jacobian's entries go, worked out once for all steps of a descent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ftm_localization.learning.graph.state import NODE_SIZE
from ftm_localization.model.arrays import Floats, Ints, Mask

# A short chunk of track sees few APs however large the site. On a small site a long one sees no
# more, and costs fewer calls.
SHORT_CHUNK_NODES, LONG_CHUNK_NODES, SMALL_SITE_UNKNOWNS = 24, 240, 80
# Measurements that touch the same unknowns are multiplied in batches of this many.
BATCH = 24


class Factors(NamedTuple):
    """N measurements of one kind, which each touch one node and C shared unknowns.

    Their rows are (NODE_SIZE + C + 1, N): the whitened derivatives by those, then the residual.
    """

    node: Ints  # (N,) ascending
    column: Ints  # (C, N) in `State.shared`. The first and the last decide the rest.


class Chunk(NamedTuple):
    """Consecutive nodes, with their measurements."""

    nodes: slice
    columns: Ints  # the free unknowns that they touch, and then the right-hand side
    targets: list[tuple[Ints, Ints]]  # for each kind of factor, which of them, and where to

    def products(self, rows: Sequence[Floats]) -> Floats:
        """(nodes, NODE_SIZE, NODE_SIZE + columns) each node's unknowns times all that they meet."""
        # One more column takes all fixed unknowns.
        count, width = self.nodes.stop - self.nodes.start, NODE_SIZE + len(self.columns) + 1
        sums = np.zeros((NODE_SIZE, count * width))
        for values, (own, target) in zip(rows, self.targets):
            values = values.take(own, axis=1)
            for factor, total in zip(values, sums):
                total += np.bincount(target, (values * factor).ravel(), len(total))
        return sums.reshape(NODE_SIZE, count, width).transpose(1, 0, 2)[..., :-1]


class _Kind:
    """One kind of factor, without the unknowns that are fixed for all of its measurements."""

    def __init__(self, factors: Factors, among_free: Ints, size: int) -> None:
        self.node, column = factors.node, among_free[factors.column]
        live, count = (column < size).any(axis=1), len(self.node)
        self.live: Mask = np.concatenate([[True] * NODE_SIZE, live, [True]])
        self.column: Ints = np.vstack([column[live], np.full(count, size)])

        group = factors.column[0] * len(among_free) + factors.column[-1]
        order = np.argsort(group, kind="stable")
        place = (np.arange(count) - group[order].searchsorted(group[order])) % BATCH
        # A batch is padded with the index after the last.
        self._batches = np.full((np.count_nonzero(place == 0), BATCH), count)
        self._batches[np.cumsum(place == 0) - 1, place] = order
        columns = self.column.T[self._batches[:, 0]]
        self._target = (columns[:, :, None] * (size + 2) + columns[:, None]).ravel()
        self._size = size

    def interleaved(self, first: int, end: int) -> Ints:
        """The measurements of these nodes, by turns. Summing into one place in a row is slow."""
        own = np.arange(*self.node.searchsorted((first, end)))
        return np.asarray(own[np.argsort(own - self.node.searchsorted(self.node[own]))])

    def shared_products(self, rows: Floats) -> Floats:
        padded = np.zeros((rows.shape[1] + 1, len(self.column)))
        padded[:-1] = rows[NODE_SIZE:].T
        batches, width = padded.take(self._batches, axis=0), self._size + 2
        products = batches.transpose(0, 2, 1).copy() @ batches
        sums = np.bincount(self._target, products.ravel(), width**2)
        return np.asarray(sums.reshape(width, width)[:-1, :-1], float)


class Sparsity:
    """The free shared unknowns are numbered, and the right-hand side comes after them."""

    def __init__(self, kinds: Sequence[Factors], node_count: int, free: Mask) -> None:
        self.free, self.size = free, int(free.sum())
        among_free = np.where(free, free.cumsum() - 1, self.size + 1)
        self._kinds = [_Kind(factors, among_free, self.size) for factors in kinds]
        length = LONG_CHUNK_NODES if self.size < SMALL_SITE_UNKNOWNS else SHORT_CHUNK_NODES
        self.chunks = [
            self._chunk(first, min(first + length, node_count))
            for first in range(0, node_count, length)
        ]

    def live(self, rows: Sequence[Floats]) -> list[Floats]:
        """The rows as the products take them."""
        return [values[kind.live] for values, kind in zip(rows, self._kinds)]

    def shared_products(self, rows: Sequence[Floats]) -> Floats:
        """(size + 1, size + 1) the shared unknowns and the residual, times each other."""
        sums = np.zeros((self.size + 1, self.size + 1))
        for values, kind in zip(rows, self._kinds):
            sums += kind.shared_products(values)
        return sums

    def _chunk(self, first: int, end: int) -> Chunk:
        spans = [kind.interleaved(first, end) for kind in self._kinds]
        used = np.zeros(self.size + 2, bool)
        for own, kind in zip(spans, self._kinds):
            used[kind.column[:, own]] = True
        used[self.size :] = True
        local, targets = NODE_SIZE + used.cumsum() - 1, []
        for own, kind in zip(spans, self._kinds):
            target = np.empty((NODE_SIZE + len(kind.column), len(own)), int)
            target[:NODE_SIZE] = np.arange(NODE_SIZE)[:, None]
            target[NODE_SIZE:] = local[kind.column[:, own]]
            targets.append((own, (target + (local[-1] + 1) * (kind.node[own] - first)).ravel()))
        return Chunk(slice(first, end), used.nonzero()[0][:-1], targets)
