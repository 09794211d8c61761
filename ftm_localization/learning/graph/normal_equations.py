"""Solving the normal equations by eliminating the banded track block, a chunk at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, lapack
from scipy.sparse import csc_matrix

from ftm_localization.learning.graph.state import NODE_SIZE
from ftm_localization.model.arrays import Floats, Ints, Mask

BANDS = 2 * NODE_SIZE
# A short chunk of track sees few APs however large the site. On a small site a long one sees no
# more, and costs fewer calls.
SHORT_CHUNK_NODES, LONG_CHUNK_NODES, SMALL_SITE_UNKNOWNS = 32, 160, 80
# The pull of an AP on the track dies away after it was last heard. Below this it is dropped.
FADED = 1e-4
_LOWER = np.tril_indices(NODE_SIZE)
_SQUARE = np.indices((NODE_SIZE, NODE_SIZE))


@dataclass(frozen=True, eq=False)
class Rows:
    """Linearized measurements that each touch one node and a few shared unknowns."""

    node: Ints  # (N,) ascending
    by_node: Floats  # (N, NODE_SIZE) derivatives of the prediction
    column: Ints  # (N, C) which shared unknowns
    by_shared: Floats  # (N, C)
    curvature: Floats  # (N,) second derivative of the cost in the prediction
    pull: Floats  # (N,) minus its first derivative

    def joined(self, other: Rows) -> Rows:
        order = np.argsort(np.append(self.node, other.node), kind="stable")
        pairs = zip(vars(self).values(), vars(other).values())
        return Rows(*(np.concatenate(pair).take(order, axis=0) for pair in pairs))


@dataclass(frozen=True, eq=False)
class Chain:
    """The linearized factors on the track alone."""

    band: Floats  # (K, NODE_SIZE, BANDS): [k, j, i] is the entry i below the diagonal in column j
    pull: Floats  # (K, NODE_SIZE)


class NormalEquations:
    """[[T, B], [B', S]] reduced to S - B' inv(T) B, over the free shared unknowns."""

    def __init__(
        self, rows: Rows, chain: Chain, prior: list[Floats], free: Mask, damping: float
    ) -> None:
        node_count, row_count = len(chain.pull), len(rows.node)
        self._rows, self._free = rows, free
        root = np.sqrt(rows.curvature)
        by_node, by_shared = rows.by_node * root[:, None], rows.by_shared * root[:, None]
        whitened_pull = rows.pull / root

        band = chain.band.copy()
        heard = np.flatnonzero(np.diff(rows.node, prepend=-1))
        products = np.add.reduceat(by_node[:, _LOWER[0]] * by_node[:, _LOWER[1]], heard)
        band[rows.node[heard, None], _LOWER[1], _LOWER[0] - _LOWER[1]] += products
        band[:, :, 0] += damping
        self._factor, failed = lapack.dpbtrf(band.reshape(-1, BANDS).T, lower=1)
        if failed:
            raise LinAlgError("the track block is not positive definite")

        # The right-hand side travels as one more column, and all fixed unknowns share a last one.
        size = int(free.sum())
        column = np.where(free, np.cumsum(free) - 1, size + 1)[rows.column]
        reduced = np.zeros((size + 2, size + 2))
        carry, carried = np.zeros((NODE_SIZE, 0)), np.zeros(0, int)
        self._chain_pull = chain.pull.ravel()
        track_index = NODE_SIZE * rows.node[:, None] + np.arange(NODE_SIZE)
        chunk_nodes = LONG_CHUNK_NODES if size < SMALL_SITE_UNKNOWNS else SHORT_CHUNK_NODES
        edges = np.searchsorted(rows.node, np.arange(0, node_count, chunk_nodes))
        for chunk, (begin, end) in enumerate(zip(edges, [*edges[1:], row_count])):
            first = NODE_SIZE * chunk_nodes * chunk
            last = min(first + NODE_SIZE * chunk_nodes, NODE_SIZE * node_count)
            active = np.zeros(size + 2, bool)
            active[column[begin:end]] = active[carried] = active[size] = True
            local, used, count = np.cumsum(active) - 1, np.flatnonzero(active), end - begin
            shared = np.zeros((count, len(used)))
            shared[np.arange(count)[:, None], local[column[begin:end]]] = by_shared[begin:end]
            shared[:, local[size]] = whitened_pull[begin:end]
            track = csc_matrix(
                (
                    by_node[begin:end].ravel(),
                    track_index[begin:end].ravel() - first,
                    NODE_SIZE * np.arange(count + 1),
                ),
                shape=(last - first, count),
            )
            coupling = track @ shared
            coupling[:, local[size]] += self._chain_pull[first:last]
            if chunk:
                below = self._factor[
                    NODE_SIZE + _SQUARE[0] - _SQUARE[1], first - NODE_SIZE + _SQUARE[1]
                ]
                coupling[:NODE_SIZE, local[carried]] -= below @ carry
            solved = lapack.dtbtrs(self._factor[:, first:last], coupling, uplo="L")[0]
            reduced[np.ix_(used, used)] += shared.T @ shared - solved.T @ solved
            alive = (np.abs(solved[-NODE_SIZE:]).max(axis=0) > FADED) | (used == size)
            carry, carried = solved[-NODE_SIZE:, alive], used[alive]

        prior_curvature, prior_pull = prior
        self.information: Floats = reduced[:size, :size] + np.diag(prior_curvature[free] + damping)
        self._pull = reduced[:size, size] + prior_pull[free]
        self._track_index = track_index

    @property
    def log_pivots(self) -> Floats:
        """(K,) each node's part of half the log determinant of the track block."""
        return np.asarray(np.log(self._factor[0]).reshape(-1, NODE_SIZE).sum(axis=1))

    def step(self) -> tuple[Floats, Floats]:
        """The Gauss-Newton step of the track, flat, and of all shared unknowns."""
        shared_step = np.zeros(len(self._free))
        if len(self._pull):
            *_, shared_step[self._free], failed = lapack.dposv(self.information, self._pull)
            if failed:
                raise LinAlgError("the reduced system is not positive definite")
        return self._track_step(shared_step, self._rows.pull, self._chain_pull), shared_step

    def track_error(self, shared_error: Floats, white: Floats) -> Floats:
        """A draw of the track's error, from one of the shared unknowns' and from white noise."""
        own = lapack.dtbtrs(self._factor, white, uplo="L", trans="T")[0]
        return np.asarray(own + self._track_step(shared_error, 0.0, 0.0))

    def _track_step(
        self, shared_step: Floats, row_pull: Floats | float, chain_pull: Floats | float
    ) -> Floats:
        rows = self._rows
        explained = np.einsum("nc,nc->n", rows.by_shared, shared_step[rows.column])
        left = rows.by_node * (row_pull - rows.curvature * explained)[:, None]
        pull = np.bincount(self._track_index.ravel(), left.ravel(), len(self._chain_pull))
        return np.ascontiguousarray(lapack.dpbtrs(self._factor, pull + chain_pull, lower=1)[0])
