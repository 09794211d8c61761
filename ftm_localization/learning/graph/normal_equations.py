"""Solving the normal equations by eliminating the banded track block, a chunk at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, lapack

from ftm_localization.learning.graph.sparsity import Sparsity
from ftm_localization.learning.graph.state import NODE_SIZE
from ftm_localization.model.arrays import Floats, Ints

BANDS = 2 * NODE_SIZE
# The pull of an AP on the track dies away after it was last heard. Below this it is dropped.
FADED = 1e-3
_ROW, _COLUMN = np.tril_indices(NODE_SIZE)
_SQUARE = np.indices((NODE_SIZE, NODE_SIZE))


class Chain(NamedTuple):
    """The linearized factors on the track alone."""

    band: Floats  # (K, NODE_SIZE, BANDS): [k, j, i] is the entry i below the diagonal in column j
    pull: Floats  # (K, NODE_SIZE)


class NormalEquations:
    """[[T, B], [B', S]] reduced to S - B' inv(T) B, over the free shared unknowns.

    The right-hand side travels as one more column of B and S, the last.
    """

    def __init__(
        self,
        sparsity: Sparsity,
        rows: Sequence[Floats],
        chain: Chain,
        prior: Sequence[Floats],
        damping: float,
    ) -> None:
        """`rows` are as `Sparsity` describes them. The chain is used up."""
        self._sparsity, size, band = sparsity, sparsity.size, chain.band
        reduced, couplings = np.zeros((size + 1, size + 1)), []
        for chunk in sparsity.chunks:
            by_node = chunk.dense(rows)
            products = by_node[:, :, :NODE_SIZE].transpose(0, 2, 1) @ by_node
            band[chunk.nodes, _COLUMN, _ROW - _COLUMN] += products[:, _ROW, _COLUMN]
            products[:, :, -1] += chain.pull[chunk.nodes]
            couplings.append(products.reshape(-1, products.shape[2])[:, NODE_SIZE:])
            shared = by_node.reshape(-1, by_node.shape[2])[:, NODE_SIZE:]
            reduced[_block(chunk.columns, size)] += shared.T @ shared
        band[:, :, 0] += damping
        self._factor, failed = lapack.dpbtrf(band.reshape(-1, BANDS).T, lower=1, overwrite_ab=1)
        if failed:
            raise LinAlgError("the track block is not positive definite")

        # inv(L) B, where T = L L', in pieces that each come with their columns.
        self._pieces: list[tuple[Floats, Ints]] = []
        for chunk in sparsity.chunks:
            first, coupling, columns = (
                NODE_SIZE * chunk.nodes.start,
                couplings.pop(0),
                chunk.columns,
            )
            if first:
                coupling, columns = self._with_carry(first, coupling, columns)
            factor = self._factor[:, first : first + len(coupling)]
            solved = lapack.dtbtrs(factor, coupling, uplo="L")[0]
            reduced[_block(columns, size)] -= solved.T @ solved
            self._pieces.append((solved, columns))

        curvature, pull = prior
        reduced.ravel()[: -1 : size + 2] += curvature[sparsity.free] + damping
        self.information: Floats = reduced[:size, :size]
        self._pull = reduced[:size, size] + pull[sparsity.free]

    @property
    def log_pivots(self) -> Floats:
        """(K,) each node's part of half the log determinant of the track block."""
        return np.asarray(np.log(self._factor[0]).reshape(-1, NODE_SIZE).sum(axis=1))

    def step(self) -> tuple[Floats, Floats]:
        """The Gauss-Newton step of the track, flat, and of all shared unknowns."""
        shared_step, weights = np.zeros(len(self._sparsity.free)), np.ones(len(self._pull) + 1)
        if len(self._pull):
            *_, step, failed = lapack.dposv(self.information, self._pull)
            if failed:
                raise LinAlgError("the reduced system is not positive definite")
            shared_step[self._sparsity.free], weights[:-1] = step, -step
        return self._back_substituted(weights), shared_step

    def track_error(self, shared_error: Floats, white: Floats) -> Floats:
        """A draw of the track's error, from one of the shared unknowns' and from white noise."""
        return self._back_substituted(np.append(-shared_error[self._sparsity.free], 0.0), white)

    def _back_substituted(self, weights: Floats, noise: Floats | float = 0.0) -> Floats:
        right = np.concatenate([solved @ weights[columns] for solved, columns in self._pieces])
        return np.asarray(lapack.dtbtrs(self._factor, right + noise, uplo="L", trans="T")[0])

    def _with_carry(self, first: int, coupling: Floats, columns: Ints) -> tuple[Floats, Ints]:
        """A chunk's rows of B, less what the forward substitution brings from the chunk before."""
        solved, before = self._pieces[-1]
        alive = abs(solved[-NODE_SIZE:]).max(axis=0) > FADED
        alive[-1] = True
        used = np.zeros(self._sparsity.size + 1, bool)
        used[columns] = used[before[alive]] = True
        local = used.cumsum() - 1
        wider = np.zeros((len(coupling), local[-1] + 1), order="F")
        wider[:, local[columns]] = coupling
        below = self._factor[NODE_SIZE + _SQUARE[0] - _SQUARE[1], first - NODE_SIZE + _SQUARE[1]]
        wider[:NODE_SIZE, local[before[alive]]] -= below @ solved[-NODE_SIZE:, alive]
        return wider, used.nonzero()[0]


def _block(columns: Ints, size: int) -> tuple[Ints, ...]:
    """The index of these rows and columns. For all of them it is empty, which copies nothing."""
    return () if len(columns) > size else (columns[:, None], columns)
