"""For each AP, the excess range and its spread as a function of place."""

from __future__ import annotations

from dataclasses import dataclass

from ftm_localization.model.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class MultipathLayer:
    """Sparse flat arrays with one entry for each AP and grid cell that has data."""

    cell_size_m: float
    bssid: Ints  # (N,)
    cell: Ints  # (N, 2) floor(position / cell_size_m) in the map frame
    excess_m: Floats  # (N,) mean of calibrated range - AP offset - true distance
    spread_m: Floats  # (N,)
    support: Floats  # (N,) how much evidence stands behind the entry
