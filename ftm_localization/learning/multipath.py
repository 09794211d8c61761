"""The multipath layer, learned by smoothing a solve's residuals over the floor."""

from __future__ import annotations

import numpy as np

from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.multipath import MAX_ENTRIES, MAX_SPAN_CELLS, MultipathLayer

CELL_SIZE_M = 1.0
# A wall's shadow changes over about a metre.
KERNEL_CELLS = 0.8
REACH_CELLS = 2
# Ranges to one AP from one cell within this time are one visit: they share their error.
VISIT_S = 5.0
# An older visit to a cell counts less by this factor for each newer one, and with age.
KEPT_PER_VISIT = 0.9
# Residuals outside these bounds are garbage, not multipath.
RESIDUAL_LIMITS_M = (-4.0, 40.0)
# The weight of the prior on the spread, in visits, and its size.
PRIOR_VISITS = 0.5
PRIOR_SPREAD_SHARE = 0.3
HALF_SUPPORT_VISITS = 0.3
MIN_VISITS = 0.05

_AXIS_BITS = 20
_ROW = 1 << _AXIS_BITS


def learn_multipath(
    bssid: Ints,
    position: Floats,
    residual_m: Floats,
    stamp_s: Floats,
    distance_m: Floats,
    error_model: ErrorModel,
    position_sigma_m: Floats | float = 0.3,
) -> MultipathLayer:
    """Learn from N ranges: where each was taken (N, 2), how surely, and how long it read.

    `residual_m` is calibrated range - AP offset - `distance_m`.
    """
    usable = (RESIDUAL_LIMITS_M[0] < residual_m) & (residual_m < RESIDUAL_LIMITS_M[1])
    if usable.any():
        from_middle_m = np.abs(position - np.median(position[usable], axis=0)).max(axis=1)
        usable &= from_middle_m < (MAX_SPAN_CELLS // 2 - 2 * REACH_CELLS) * CELL_SIZE_M
    if not usable.any():
        nothing = np.zeros(0)
        return MultipathLayer(
            CELL_SIZE_M, np.zeros(0, np.uint64), np.zeros((0, 2), int), nothing, nothing, nothing
        )
    bssids, ap = np.unique(bssid[usable], return_inverse=True)
    cell = np.floor(position[usable] / CELL_SIZE_M).astype(np.int64)
    origin = cell.min(axis=0) - REACH_CELLS
    key = (ap.astype(np.int64) * _ROW + cell[:, 0] - origin[0]) * _ROW + cell[:, 1] - origin[1]
    residual_m = residual_m[usable]
    sigma_m = np.interp(distance_m[usable], error_model.distance_m, error_model.sigma_m)
    blur_m2 = sigma_m**2 + np.broadcast_to(position_sigma_m, usable.shape)[usable] ** 2
    weight = _visit_weights(key, stamp_s[usable])
    key, sums = _summed(
        key, weight * np.array([weight * 0 + 1, residual_m, residual_m**2, blur_m2])
    )
    for step in (1, _ROW):
        key, sums = _smoothed(key, sums, step)
    kept = np.flatnonzero(sums[0] > MIN_VISITS)
    kept = np.sort(kept[np.argsort(-sums[0, kept], kind="stable")[:MAX_ENTRIES]])
    key, visits = key[kept], sums[0, kept]
    mean_m, square_m2, blur_m2 = sums[1:, kept] / visits
    prior_m2 = blur_m2 + (PRIOR_SPREAD_SHARE * mean_m) ** 2
    variance_m2 = square_m2 - mean_m**2 + prior_m2 * PRIOR_VISITS / visits
    return MultipathLayer(
        CELL_SIZE_M,
        bssids[key // _ROW**2].astype(np.uint64),
        np.column_stack([key // _ROW % _ROW, key % _ROW]) + origin,
        mean_m,
        np.sqrt(variance_m2),
        visits / (visits + HALF_SUPPORT_VISITS),
    )


def _visit_weights(key: Ints, stamp_s: Floats) -> Floats:
    order = np.lexsort((-stamp_s, key))
    new_cell = np.r_[True, np.diff(key[order]) != 0]
    new_visit = new_cell | np.r_[True, np.diff(stamp_s[order]) < -VISIT_S]
    visit = np.cumsum(new_visit) - 1
    newer_visits = visit - np.maximum.accumulate(np.where(new_cell, visit, 0))
    weight = np.empty(len(key))
    weight[order] = KEPT_PER_VISIT**newer_visits / np.bincount(visit)[visit]
    return weight


def _summed(key: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Add up the columns that share a key."""
    distinct, index = np.unique(key, return_inverse=True)
    return distinct, np.array([np.bincount(index, row) for row in values])


def _smoothed(key: Ints, sums: Floats, step: int) -> tuple[Ints, Floats]:
    """Blur along one axis of the sparse grid."""
    taps = np.arange(-REACH_CELLS, REACH_CELLS + 1)
    kernel = np.exp(-0.5 * (taps / KERNEL_CELLS) ** 2)
    spread = (kernel[:, None] * sums[:, None, :]).reshape(len(sums), -1)
    return _summed((step * taps[:, None] + key).ravel(), spread)
