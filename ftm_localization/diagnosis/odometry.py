"""Whether odometry moves when the ranges do, on their clock, and turns as the anchors lie."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from ftm_localization.diagnosis.sample import MIN_RANGES, Walk
from ftm_localization.model.arrays import Floats, Ints, Points

STILL_M, MIN_STILL_S = 0.2, 15.0
# Passers-by lengthen a parked device's ranges too, but not those of most APs by this much.
CHANGE_M, PART_RANGES = 4.0, 8
# Windows are short enough for odometry to hold its shape, and mostly hold a turn.
WINDOW_S, MAX_WINDOWS, MIN_EXTENT_M = 40.0, 8, 2.0
WINDOW_APS, MAX_RANGES = 6, 40  # of a window, and of an AP in it
LAGS_S = np.array([0, -5, -3, -2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2, 3, 5])
MIN_LAG_S = 1.0
# Another reading of the odometry must leave this share of the misfit, in most windows.
CLEARLY_BETTER, MOST_WINDOWS = 0.7, 0.75
# Of a few windows more is asked: their shares multiply to less than this.
BEYOND_CHANCE = 0.25
# A mirror image that fits as well as free APs do, within this factor, is no chance of a typo.
AS_GOOD_AS_FREE = 2.0
_ITERATIONS, _DAMPING, _NOISE_FLOOR_M = 12, 1e-2, 0.05


class Window(NamedTuple):
    """Ranges, (APs, MAX_RANGES). Those of an AP that has fewer are repeated."""

    bssid: Ints
    stamp_s: Floats
    range_m: Floats


def frozen_places(walk: Walk) -> Iterator[tuple[complex, float]]:
    """Where and since when the odometry stood still while the ranges moved on."""
    start = 0
    for end in range(1, len(walk.odometry) + 1):
        if end == len(walk.odometry) or abs(walk.odometry[end] - walk.odometry[start]) > STILL_M:
            start_s, end_s = walk.odometry_s[start], walk.odometry_s[end - 1]
            if end_s - start_s >= MIN_STILL_S and _ranges_move(walk, start_s, end_s):
                yield complex(walk.odometry[start]), float(start_s)
            start = end


def _ranges_move(walk: Walk, start_s: float, end_s: float) -> bool:
    changes_m = []
    for stamp_s, range_m in walk.series().values():
        if len(own_m := range_m[(start_s <= stamp_s) & (stamp_s <= end_s)]) >= MIN_RANGES:
            # Short parts follow a quick walk, and enough ranges in each outvote the outliers.
            parts = np.array_split(own_m, max(len(own_m) // PART_RANGES, 2))
            changes_m.append(np.ptp(np.quantile([np.median(part) for part in parts], (0.1, 0.9))))
    return len(changes_m) > 1 and bool(np.median(changes_m) > CHANGE_M)


def odometry_lag_s(walk: Walk) -> float:
    """How much later than the ranges' the odometry's times are, or 0 if that is not plain."""
    misfits_m = np.array([_free_misfit_m(walk, w, LAGS_S) for w in _windows(walk)])
    if not len(misfits_m):
        return 0.0
    shares = misfits_m / misfits_m[:, :1]
    best = int(np.argmin(np.log(shares).sum(axis=0)))
    is_plain = abs(LAGS_S[best]) >= MIN_LAG_S and _is_clearly_better(shares[:, best])
    return float(LAGS_S[best]) if is_plain else 0.0


def is_mirrored(walk: Walk, anchors: Mapping[int, complex]) -> bool:
    """Whether the odometry's mirror image fits the anchors, and it does not."""
    misfits_m = []
    for window in _windows(walk, anchors):
        if len(window.bssid) >= 3:
            places = np.array([anchors[number] for number in window.bssid.tolist()])
            path = walk.odometry_at(window.stamp_s)
            fits = (_anchored_misfit_m(p, places, window.range_m) for p in (path, path.conj()))
            misfits_m.append((*fits, *_free_misfit_m(walk, window, LAGS_S[:1])))
    if not misfits_m:
        return False
    plain_m, mirrored_m, free_m = np.array(misfits_m).T
    fits_well = np.median(mirrored_m / free_m) < AS_GOOD_AS_FREE
    return bool(fits_well) and _is_clearly_better(mirrored_m / plain_m)


def _is_clearly_better(shares: Floats) -> bool:
    typical = np.exp(np.log(shares).mean())
    is_steady = len(shares) > 1 and np.mean(shares < 1) >= MOST_WINDOWS
    return bool(is_steady and typical < CLEARLY_BETTER and shares.prod() < BEYOND_CHANCE)


def _windows(walk: Walk, among: Mapping[int, complex] | None = None) -> Iterator[Window]:
    """Stretches in which the device moves, spread over the walk, with the APs most heard."""
    if not len(walk.odometry_s):
        return
    series = {n: own for n, own in walk.series().items() if among is None or n in among}
    first_s, last_s = walk.odometry_s[0] + LAGS_S.max(), walk.odometry_s[-1] + LAGS_S.min()
    count = int(min((last_s - first_s) // WINDOW_S, MAX_WINDOWS))
    for start_s in np.linspace(first_s, last_s - WINDOW_S, max(count, 0)):
        rows = []
        for number, (stamp_s, range_m) in series.items():
            own = np.flatnonzero((start_s <= stamp_s) & (stamp_s < start_s + WINDOW_S))
            if len(own) >= MIN_RANGES:
                own = own[np.linspace(0, len(own) - 1, MAX_RANGES).astype(int)]
                rows.append((number, stamp_s[own], range_m[own]))
        if rows:
            window = Window(*map(np.array, zip(*islice(rows, WINDOW_APS))))
            if np.std(walk.odometry_at(window.stamp_s)) > MIN_EXTENT_M / 2:
                yield window


def _free_misfit_m(walk: Walk, window: Window, lags_s: Floats) -> Floats:
    """For each lag, the misfit with each AP where it suits the odometry best, and any offset."""
    path = walk.odometry_at(window.stamp_s + lags_s[:, None, None, None])  # (lag, 1, AP, range)
    path = path - path.mean(axis=-1, keepdims=True)
    bearings = 1j ** np.arange(4)[:, None, None]
    place = np.maximum(np.median(window.range_m, axis=-1, keepdims=True), 1.0) * bearings
    for _ in range(_ITERATIONS):
        residual_m, direction = _residuals(place - path, window.range_m)
        step = _robust_step(residual_m, direction.real, direction.imag)
        place = place + step[..., :1] + 1j * step[..., 1:2]
    misfit_m = _misfit_m(_residuals(place - path, window.range_m)[0])
    return np.asarray(misfit_m.min(axis=1).mean(axis=-1))


def _anchored_misfit_m(path: Points, anchors: Points, range_m: Floats) -> float:
    """The misfit with the path turned and shifted as suits the anchors best, and any offset."""
    anchor = np.repeat(anchors - anchors.mean(), MAX_RANGES)
    range_m = range_m.ravel()
    arm = (path - path.mean()).ravel() * np.exp(1j * np.arange(8) * np.pi / 4)[:, None]
    centre = np.full((len(arm), 1), anchor[np.argsort(range_m)[: len(range_m) // 2]].mean())
    for _ in range(_ITERATIONS):
        residual_m, direction = _residuals(centre + arm - anchor, range_m)
        along_turn = (direction.conj() * 1j * arm).real
        step = _robust_step(residual_m, direction.real, direction.imag, along_turn)
        centre, arm = centre + step[:, :1] + 1j * step[:, 1:2], arm * np.exp(1j * step[:, 2:3])
    return float(_misfit_m(_residuals(centre + arm - anchor, range_m)[0]).min())


def _residuals(offset: Points, range_m: Floats) -> tuple[Floats, Points]:
    distance_m = np.maximum(np.abs(offset), _NOISE_FLOOR_M)
    residual_m = range_m - distance_m
    return residual_m - np.median(residual_m, axis=-1, keepdims=True), offset / distance_m


def _misfit_m(residual_m: Floats) -> Floats:
    return np.asarray(np.quantile(np.abs(residual_m), 0.7, axis=-1) + _NOISE_FLOOR_M)


def _robust_step(residual_m: Floats, *derivatives: Floats) -> Floats:
    """A damped Gauss-Newton step with Huber's weights, for each of many small problems at once."""
    jacobian = np.stack([*derivatives, np.ones(residual_m.shape)], axis=-1)
    scale_m = np.abs(residual_m).mean(axis=-1, keepdims=True) + _NOISE_FLOOR_M
    weighted = (jacobian / np.maximum(np.abs(residual_m) / scale_m, 1)[..., None]).swapaxes(-1, -2)
    normal = weighted @ jacobian + _DAMPING * residual_m.shape[-1] * np.eye(jacobian.shape[-1])
    return np.asarray(np.linalg.solve(normal, weighted @ residual_m[..., None])[..., 0])
