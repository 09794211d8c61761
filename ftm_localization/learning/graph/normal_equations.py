"""Solving the normal equations by eliminating the banded track block, a chunk at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, blas, lapack

from ftm_localization.learning.graph.sparsity import Sparsity
from ftm_localization.learning.graph.state import NODE_SIZE
from ftm_localization.model.arrays import Floats, Ints

BANDS = 2 * NODE_SIZE
BLOCK_ROWS = 13 * NODE_SIZE
# The pull of an AP on the track dies away after it was last heard. Below this it is dropped.
FADED = 1e-3
_ROW, _COLUMN = np.tril_indices(NODE_SIZE)
_IDENTITY = np.eye(NODE_SIZE)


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
        rows = sparsity.live(rows)
        reduced, couplings = sparsity.shared_products(rows), []
        for chunk in sparsity.chunks:
            products = chunk.products(rows)
            band[chunk.nodes, _COLUMN, _ROW - _COLUMN] += products[:, _ROW, _COLUMN]
            products[..., -1] += chain.pull[chunk.nodes]
            couplings.append(products[..., NODE_SIZE:])
        band[:, :, 0] += damping
        self._factor, failed = lapack.dpbtrf(band.reshape(-1, BANDS).T, lower=1, overwrite_ab=1)
        if failed:
            raise LinAlgError("the track block is not positive definite")

        # inv(L) B, where T = L L', in pieces that each come with their columns.
        self._pieces: list[tuple[Floats, Ints]] = []
        factor = np.vstack([np.zeros((NODE_SIZE, BANDS)), self._factor.T])
        for chunk in sparsity.chunks:
            right, columns = self._with_carry(couplings.pop(0), chunk.columns)
            solved = _forward_substituted(factor[NODE_SIZE * chunk.nodes.start :], right)
            # A flat index is several times as fast as one of rows and columns.
            reduced.ravel()[(size + 1) * columns[:, None] + columns] -= solved.T @ solved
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

    def _with_carry(self, coupling: Floats, columns: Ints) -> tuple[Floats, Ints]:
        """A chunk's rows of B, after those of inv(L) B at the node before it, and their columns."""
        carry, own = np.zeros((NODE_SIZE, self._sparsity.size + 1)), len(columns)
        for solved, before in self._pieces[-1:]:
            carry[:, before] = solved[-NODE_SIZE:]
        alive = abs(carry).max(axis=0) > FADED
        alive[columns] = False
        columns = np.concatenate([columns, alive.nonzero()[0]])
        right = np.zeros((len(coupling) + 1, NODE_SIZE, len(columns)))
        right[0], right[1:, :, :own] = carry[:, columns], coupling
        return right.reshape(-1, len(columns)), columns


def _forward_substituted(factor: Floats, right: Floats) -> Floats:
    """The rows after the first node's, which are solved already. `right` is used up.

    LAPACK's banded solver takes one column at a time. Dense blocks are several times as fast.
    """
    # Written into rows that are one longer, the band lands on the diagonals of a square.
    skewed = np.zeros((BLOCK_ROWS, BLOCK_ROWS + 1))
    square = skewed.ravel()[: BLOCK_ROWS**2].reshape(BLOCK_ROWS, BLOCK_ROWS)
    for first in range(0, len(right) - NODE_SIZE, BLOCK_ROWS - NODE_SIZE):
        rows = right[first : first + BLOCK_ROWS]
        skewed[: len(rows), :BANDS] = factor[first : first + len(rows)]
        square[:NODE_SIZE, :NODE_SIZE] = _IDENTITY
        lower = square[: len(rows), : len(rows)].T
        rows[:] = blas.dtrsm(1.0, lower, rows.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
    return right[NODE_SIZE:]
