"""The multipath layer, learned by smoothing a solve's residuals over the floor."""

from __future__ import annotations

import numpy as np

from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.multipath import MAX_ENTRIES, MAX_SPAN_CELLS, MultipathLayer

# A wall's shadow changes over about a metre. A site too large for that gets the coarser cells.
CELL_SIZES_M = (1.0, 2.0)
KERNEL_M, REACH_CELLS = 1.0, 2
# Ranges to one AP from one cell, with no pause this long, are one visit: they share their error.
VISIT_S = 5.0
# Ranges from one square of this size, with a pause this long between them, are of separate passes.
# Along each, the track errs in its own way.
PASS_M, PASS_S = 4.0, 60.0
# The first pass counts this much less: the solve bent it to fit its own delays, with no other to
# check it against.
UNCHECKED_PASS = 0.45
# To follow a building that changes, a visit counts less for each later one, and with its age then.
KEPT_PER_VISIT, MEMORY_S = 0.75, 86_400.0
# Residuals outside these bounds are garbage, not multipath.
RESIDUAL_LIMITS_M = (-4.0, 40.0)
# Where there are few visits the spread leans on a prior of this weight, which grows with the delay.
PRIOR_VISITS, PRIOR_SPREAD_PER_DELAY = 0.3, 0.3
# Support is half at this many visits, or along a track that is this unsure.
HALF_SUPPORT_VISITS, HALF_SUPPORT_SIGMA_M = 0.5, 1.5
MIN_VISITS = 0.1

# A key is (AP, column, row) as the digits of one number in this base.
_BASE = MAX_SPAN_CELLS + 1
# The rows of the sums kept for each key, each weighted by visits.
_VISITS, _DISTANCE = 0, 1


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
    rows = _usable(position, residual_m)
    if not len(rows):
        none = np.zeros(0)
        return MultipathLayer(CELL_SIZES_M[0], bssid[:0], np.zeros((0, 2), int), none, none, none)
    position, residual_m, distance_m = position[rows], residual_m[rows], distance_m[rows]
    bssids, ap = np.unique(bssid[rows], return_inverse=True)
    for cell_size_m in CELL_SIZES_M:
        cell = np.floor(position / cell_size_m).astype(np.int64)
        origin = cell.min(axis=0) - REACH_CELLS
        key = (
            (ap.astype(np.int64) * _BASE + cell[:, 0] - origin[0]) * _BASE + cell[:, 1] - origin[1]
        )
        # Smoothing about doubles the cells along a track.
        if len(key) <= MAX_ENTRIES // 2 or len(np.unique(key)) <= MAX_ENTRIES // 2:
            break
    noise_m = np.interp(distance_m, error_model.distance_m, error_model.sigma_m)
    track_m = np.broadcast_to(position_sigma_m, bssid.shape)[rows]
    terms = [np.ones(len(key)), distance_m, residual_m, residual_m**2, noise_m**2, track_m**2]
    terms.append(track_m**2 / (_passes(position, stamp_s[rows]) - UNCHECKED_PASS))
    key, sums = _nearest(*_summed(key, _visit_weights(key, stamp_s[rows]) * np.array(terms)))
    for step in (1, _BASE):
        key, sums = _smoothed(key, sums, step, KERNEL_M / cell_size_m)
    key, sums = _nearest(key, sums)

    visits = sums[_VISITS]
    _, mean_m, square_m2, noise_m2, track_m2, mean_track_m2 = sums[1:] / visits
    prior_m2 = noise_m2 + track_m2 + (PRIOR_SPREAD_PER_DELAY * mean_m) ** 2
    return MultipathLayer(
        cell_size_m,
        bssids[key // _BASE**2],
        np.column_stack([key // _BASE % _BASE, key % _BASE]) + origin,
        mean_m,
        np.sqrt(square_m2 - mean_m**2 + prior_m2 * PRIOR_VISITS / visits),
        visits / (visits + HALF_SUPPORT_VISITS) / (1 + track_m2 / HALF_SUPPORT_SIGMA_M**2),
        np.sqrt(mean_track_m2),
    )


def _usable(position: Floats, residual_m: Floats) -> Ints:
    """The ranges that are no garbage, and near enough to the others to share a grid."""
    low_m, high_m = RESIDUAL_LIMITS_M
    sane = (low_m < residual_m) & (residual_m < high_m) & np.isfinite(position).all(axis=1)
    rows = np.flatnonzero(sane)
    if not len(rows):
        return rows
    from_middle_m = np.abs(position[rows] - np.median(position[rows], axis=0)).max(axis=1)
    return np.asarray(rows[from_middle_m < (_BASE // 2 - 2 * REACH_CELLS) * CELL_SIZES_M[0]])


def _visit_weights(key: Ints, stamp_s: Floats) -> Floats:
    """Each range's part of its visit's weight. The latest visit to a cell weighs 1."""
    order = np.lexsort((-stamp_s, key))
    stamp_s = stamp_s[order]
    new_cell = np.r_[True, np.diff(key[order]) != 0]
    visit = np.cumsum(new_cell | np.r_[True, np.diff(stamp_s) < -VISIT_S]) - 1
    latest = np.maximum.accumulate(np.where(new_cell, np.arange(len(key)), 0))
    kept = KEPT_PER_VISIT ** (visit - visit[latest]) * np.exp(
        (stamp_s - stamp_s[latest]) / MEMORY_S
    )
    weight = np.empty(len(key))
    weight[order] = kept / np.bincount(visit)[visit]
    return weight


def _passes(position: Floats, stamp_s: Floats) -> Floats:
    """For each range, how often the track came by there."""
    key = np.floor((position - position.min(axis=0)) / PASS_M) @ [_BASE, 1]
    order = np.lexsort((stamp_s, key))
    new_cell = np.r_[True, np.diff(key[order]) != 0]
    new_pass = new_cell | np.r_[True, np.diff(stamp_s[order]) > PASS_S]
    cell, passes = np.cumsum(new_cell) - 1, np.empty(len(key))
    passes[order] = np.bincount(cell, new_pass)[cell]
    return passes


def _summed(key: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Add up the columns that share a key."""
    distinct, index = np.unique(key, return_inverse=True)
    return distinct, np.array([np.bincount(index, row) for row in values])


def _smoothed(key: Ints, sums: Floats, step: int, width_cells: float) -> tuple[Ints, Floats]:
    """Blur along one axis of the sparse grid."""
    taps = np.arange(-REACH_CELLS, REACH_CELLS + 1)
    kernel = np.exp(-0.5 * (taps / width_cells) ** 2)
    blurred = (kernel[:, None] * sums[:, None, :]).reshape(len(sums), -1)
    return _summed((step * taps[:, None] + key).ravel(), blurred)


def _nearest(key: Ints, sums: Floats) -> tuple[Ints, Floats]:
    """Keep the cells with enough data, and of too many those near their AP, which count most."""
    kept = np.flatnonzero(sums[_VISITS] > MIN_VISITS)
    if len(kept) > MAX_ENTRIES:
        distance_m = sums[_DISTANCE, kept] / sums[_VISITS, kept]
        kept = np.sort(kept[np.argpartition(distance_m, MAX_ENTRIES)[:MAX_ENTRIES]])
    return key[kept], sums[:, kept]
