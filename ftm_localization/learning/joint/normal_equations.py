"""Solving the normal equations by eliminating the banded track block, a chunk at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, lapack
from scipy.sparse import csc_matrix

from ftm_localization.learning.joint.estimate import KNOT_SIZE
from ftm_localization.model.arrays import Floats, Ints, Mask

BANDS = 2 * KNOT_SIZE
# A short chunk of track sees few APs however large the site. On a small site a long one sees no
# more, and costs fewer calls.
SHORT_CHUNK_KNOTS, LONG_CHUNK_KNOTS, SMALL_SITE_UNKNOWNS = 32, 160, 80
# The pull of an AP on the track dies away after it was last heard. Below this it is dropped.
FADED = 1e-4
_LOWER = np.tril_indices(KNOT_SIZE)
_SQUARE = np.indices((KNOT_SIZE, KNOT_SIZE))


@dataclass(frozen=True, eq=False)
class Rows:
    """Linearized measurements that each touch one knot and a few shared unknowns."""

    knot: Ints  # (N,) ascending
    by_knot: Floats  # (N, KNOT_SIZE) derivatives of the prediction
    column: Ints  # (N, C) which shared unknowns
    by_shared: Floats  # (N, C)
    curvature: Floats  # (N,) second derivative of the cost in the prediction
    pull: Floats  # (N,) minus its first derivative

    def joined(self, other: Rows) -> Rows:
        order = np.argsort(np.append(self.knot, other.knot), kind="stable")
        pairs = zip(vars(self).values(), vars(other).values())
        return Rows(*(np.concatenate(pair).take(order, axis=0) for pair in pairs))


@dataclass(frozen=True, eq=False)
class Chain:
    """The linearized factors on the track alone."""

    band: Floats  # (K, KNOT_SIZE, BANDS): [k, j, i] is the entry i below the diagonal in column j
    pull: Floats  # (K, KNOT_SIZE)


class NormalEquations:
    """[[T, B], [B', S]] reduced to S - B' inv(T) B, over the free shared unknowns."""

    def __init__(
        self, rows: Rows, chain: Chain, prior: list[Floats], free: Mask, damping: float
    ) -> None:
        knot_count, row_count = len(chain.pull), len(rows.knot)
        self._rows, self._free = rows, free
        root = np.sqrt(rows.curvature)
        by_knot, by_shared = rows.by_knot * root[:, None], rows.by_shared * root[:, None]
        whitened_pull = rows.pull / root

        band = chain.band.copy()
        heard = np.flatnonzero(np.diff(rows.knot, prepend=-1))
        products = np.add.reduceat(by_knot[:, _LOWER[0]] * by_knot[:, _LOWER[1]], heard)
        band[rows.knot[heard, None], _LOWER[1], _LOWER[0] - _LOWER[1]] += products
        band[:, :, 0] += damping
        self._factor, failed = lapack.dpbtrf(band.reshape(-1, BANDS).T, lower=1)
        if failed:
            raise LinAlgError("the track block is not positive definite")

        # The right-hand side travels as one more column, and all fixed unknowns share a last one.
        size = int(free.sum())
        column = np.where(free, np.cumsum(free) - 1, size + 1)[rows.column]
        reduced = np.zeros((size + 2, size + 2))
        carry, carried = np.zeros((KNOT_SIZE, 0)), np.zeros(0, int)
        self._chain_pull = chain.pull.ravel()
        track_index = KNOT_SIZE * rows.knot[:, None] + np.arange(KNOT_SIZE)
        chunk_knots = LONG_CHUNK_KNOTS if size < SMALL_SITE_UNKNOWNS else SHORT_CHUNK_KNOTS
        edges = np.searchsorted(rows.knot, np.arange(0, knot_count, chunk_knots))
        for chunk, (begin, end) in enumerate(zip(edges, [*edges[1:], row_count])):
            first = KNOT_SIZE * chunk_knots * chunk
            last = min(first + KNOT_SIZE * chunk_knots, KNOT_SIZE * knot_count)
            active = np.zeros(size + 2, bool)
            active[column[begin:end]] = active[carried] = active[size] = True
            local, used, count = np.cumsum(active) - 1, np.flatnonzero(active), end - begin
            shared = np.zeros((count, len(used)))
            shared[np.arange(count)[:, None], local[column[begin:end]]] = by_shared[begin:end]
            shared[:, local[size]] = whitened_pull[begin:end]
            track = csc_matrix(
                (
                    by_knot[begin:end].ravel(),
                    track_index[begin:end].ravel() - first,
                    KNOT_SIZE * np.arange(count + 1),
                ),
                shape=(last - first, count),
            )
            coupling = track @ shared
            coupling[:, local[size]] += self._chain_pull[first:last]
            if chunk:
                below = self._factor[
                    KNOT_SIZE + _SQUARE[0] - _SQUARE[1], first - KNOT_SIZE + _SQUARE[1]
                ]
                coupling[:KNOT_SIZE, local[carried]] -= below @ carry
            solved = lapack.dtbtrs(self._factor[:, first:last], coupling, uplo="L")[0]
            reduced[np.ix_(used, used)] += shared.T @ shared - solved.T @ solved
            alive = (np.abs(solved[-KNOT_SIZE:]).max(axis=0) > FADED) | (used == size)
            carry, carried = solved[-KNOT_SIZE:, alive], used[alive]

        prior_curvature, prior_pull = prior
        self.information: Floats = reduced[:size, :size] + np.diag(prior_curvature[free] + damping)
        self._pull = reduced[:size, size] + prior_pull[free]
        self._track_index = track_index

    def step(self) -> tuple[Floats, Floats]:
        """The Gauss-Newton step of the track, flat, and of all shared unknowns."""
        rows, shared_step = self._rows, np.zeros(len(self._free))
        if len(self._pull):
            *_, shared_step[self._free], failed = lapack.dposv(self.information, self._pull)
            if failed:
                raise LinAlgError("the reduced system is not positive definite")
        explained = np.einsum("nc,nc->n", rows.by_shared, shared_step[rows.column])
        left = rows.by_knot * (rows.pull - rows.curvature * explained)[:, None]
        pull = np.bincount(self._track_index.ravel(), left.ravel(), len(self._chain_pull))
        track_step = lapack.dpbtrs(self._factor, pull + self._chain_pull, lower=1)[0]
        return np.ascontiguousarray(track_step), shared_step
