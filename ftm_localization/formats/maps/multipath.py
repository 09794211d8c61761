"""The multipath layer packed into small integers, for the map file and for its message."""

from __future__ import annotations

import base64
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.model.arrays import Ints
from ftm_localization.model.multipath import MAX_ENTRIES, MultipathLayer

_ARRAY_TYPES = {
    "bssid": "<u8",
    "count": "<u4",
    "cell_x": "<u2",
    "cell_y": "<u2",
    "excess_cm": "<i2",
    "spread": "u1",
    "support": "u1",
    "track_sigma": "u1",  # empty where unknown, and not in format 1
}
_SCALARS = ("cell_size_m", "origin_x", "origin_y")
_EXCESS_STEP_M, _SPREAD_STEP_M, _SUPPORT_STEP = 0.01, 0.05, 1 / 255
_TRACK_SIGMA_STEP_M = 0.02
_CELL_SIZES_M = (0.01, 1e6)


def layer_to_yaml(layer: MultipathLayer) -> dict[str, Any]:
    """The fields of `ftm_msgs/Multipath`, with each array as little-endian bytes in base64."""
    scalars, arrays = _packed(layer)
    return scalars | {name: base64.b64encode(a.tobytes()).decode() for name, a in arrays.items()}


def layer_from_yaml(data: Any) -> MultipathLayer:
    try:
        data = {"track_sigma": "", **data}
        arrays = {
            name: np.frombuffer(base64.b64decode(data[name]), kind)
            for name, kind in _ARRAY_TYPES.items()
        }
        return _unpacked(data, arrays)
    except KeyError as error:
        raise InputError(f"the multipath layer has no {error}") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the multipath layer is damaged: {error}") from error


def layer_to_message(layer: MultipathLayer, map_id: str, make: Callable[..., Any]) -> Any:
    scalars, arrays = _packed(layer)
    return make("ftm_msgs/msg/Multipath", map_id=map_id, **scalars, **arrays)


def layer_from_message(msg: Any) -> MultipathLayer:
    arrays = {name: np.asarray(getattr(msg, name), kind) for name, kind in _ARRAY_TYPES.items()}
    return _unpacked({name: getattr(msg, name) for name in _SCALARS}, arrays)


def _packed(layer: MultipathLayer) -> tuple[dict[str, Any], dict[str, Ints]]:
    origin = layer.cell.min(axis=0).tolist() if len(layer.cell) else [0, 0]
    bssid, count = np.unique(layer.bssid, return_counts=True)
    track_sigma_m = np.empty(0) if layer.track_sigma_m is None else layer.track_sigma_m
    columns = (
        bssid,
        count,
        *(layer.cell - origin).T,
        np.rint(layer.excess_m / _EXCESS_STEP_M).clip(-(2**15), 2**15 - 1),
        np.rint(layer.spread_m / _SPREAD_STEP_M).clip(1, 255),
        np.rint(layer.support / _SUPPORT_STEP).clip(0, 255),
        np.rint(track_sigma_m / _TRACK_SIGMA_STEP_M).clip(0, 255),
    )
    arrays = {name: c.astype(kind) for (name, kind), c in zip(_ARRAY_TYPES.items(), columns)}
    return dict(zip(_SCALARS, (float(layer.cell_size_m), *origin))), arrays


def _unpacked(scalars: Mapping[str, Any], arrays: Mapping[str, Ints]) -> MultipathLayer:
    bssid, count, *columns = arrays.values()
    cell_x, cell_y, excess, spread, support, track_sigma = columns
    lengths = {len(column) for column in (columns if len(track_sigma) else columns[:-1])}
    cell_size_m = float(scalars["cell_size_m"])
    if len(bssid) != len(count) or lengths != {int(count.sum())}:
        raise InputError("the multipath layer is damaged: its arrays differ in length")
    if len(excess) > MAX_ENTRIES:
        raise InputError(f"the multipath layer has more than {MAX_ENTRIES} entries")
    if (bssid[1:] <= bssid[:-1]).any():
        raise InputError("the multipath layer is damaged: its BSSIDs are out of order")
    if not _CELL_SIZES_M[0] <= cell_size_m <= _CELL_SIZES_M[1]:
        raise InputError(f"the multipath layer is damaged: its cell size is {cell_size_m} m")
    origin = np.array([scalars["origin_x"], scalars["origin_y"]], np.int64)
    return MultipathLayer(
        cell_size_m,
        np.repeat(bssid, count.astype(int)),
        np.column_stack([cell_x, cell_y]) + origin,
        excess * _EXCESS_STEP_M,
        spread * _SPREAD_STEP_M,
        support * _SUPPORT_STEP,
        track_sigma * _TRACK_SIGMA_STEP_M if len(track_sigma) else None,
    )
