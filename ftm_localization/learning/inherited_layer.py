"""The multipath layer of a map whose evidence is gone, which no solve could learn again."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.arrays import Points, Records
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.multipath import MAX_ENTRIES, MultipathLayer

_VALUES = ("excess_m", "spread_m", "support", "track_sigma_m")
# Entries that belong to no grid, so that they can be turned, joined and saved as one array.
ENTRY_DTYPE = np.dtype(
    [("bssid", "u8"), ("centre", "c16"), ("cell_size_m", "f8"), *((name, "f4") for name in _VALUES)]
)


def entries_of(layer: MultipathLayer | None) -> Records:
    if layer is None:
        return np.zeros(0, ENTRY_DTYPE)
    entries = np.zeros(len(layer.bssid), ENTRY_DTYPE)
    entries["bssid"], entries["cell_size_m"] = layer.bssid, layer.cell_size_m
    entries["centre"] = (layer.cell + 0.5) @ (1, 1j) * layer.cell_size_m
    for name in _VALUES:
        entries[name] = np.nan if getattr(layer, name) is None else getattr(layer, name)
    return entries


def moved(entries: Records, change: Callable[[Points], Points] | None) -> Records:
    """In another frame. With no way there, nothing is left."""
    if change is None:
        return entries[:0]
    entries = entries.copy()
    entries["centre"] = change(entries["centre"])
    return entries


def revised(entries: Records, before: ApMap, after: ApMap) -> Records:
    """Without the APs that have gone or been moved, and against the others' new offsets."""
    numbers, index = np.unique(entries["bssid"], return_inverse=True)
    shifts_m = {
        bssid_number(bssid): old.offset_m - new.offset_m
        for bssid, new in after.by_bssid.items()
        if (old := before.by_bssid.get(bssid)) and old.previous == new.previous and not new.mobile
    }
    entries = entries.copy()
    entries["excess_m"] += np.array([shifts_m.get(n, np.nan) for n in numbers.tolist()])[index]
    return np.asarray(entries[~np.isnan(entries["excess_m"])])


def blended(learned: MultipathLayer | None, inherited: Records) -> MultipathLayer | None:
    """In each cell, the inherited entry describes the share of ranges that the learned leaves."""
    if not len(inherited):
        return learned
    entries = np.concatenate([entries_of(learned), inherited])
    is_new = np.arange(len(entries)) < len(entries) - len(inherited)
    size_m = float(entries["cell_size_m"].max())
    cell = np.floor(np.c_[entries["centre"].real, entries["centre"].imag] / size_m).astype(np.int64)
    order = np.lexsort((*cell.T[::-1], entries["bssid"]))
    entries, is_new, cell = entries[order], is_new[order], cell[order]
    starts = np.r_[True, (np.diff(entries["bssid"]) != 0) | np.diff(cell, axis=0).any(axis=1)]
    group = np.cumsum(starts) - 1

    # Several entries of one layer meet in a cell where the grid was turned, or made coarser.
    side = 2 * group + is_new
    weight = entries["support"] / np.bincount(side)[side]
    weight *= np.where(is_new, 1, 1 - np.bincount(group, weight * is_new)[group])
    support = np.bincount(group, weight).astype(float)
    share = weight / np.maximum(support, np.finfo(float).tiny)[group]
    excess_m = np.bincount(group, share * entries["excess_m"]).astype(float)
    scatter_m2 = entries["spread_m"] ** 2 + (entries["excess_m"] - excess_m[group]) ** 2
    track_m = entries["track_sigma_m"]
    if (unknown := np.isnan(track_m)).any() and not unknown.all():
        track_m = np.where(unknown, np.median(track_m[~unknown]), track_m)

    kept = np.sort(np.argsort(-support, kind="stable")[:MAX_ENTRIES])
    return MultipathLayer(
        size_m,
        entries["bssid"][starts][kept],
        cell[starts][kept],
        excess_m[kept],
        np.sqrt(np.bincount(group, share * scatter_m2))[kept],
        support[kept],
        None if unknown.all() else np.sqrt(np.bincount(group, share * track_m**2))[kept],
    )
