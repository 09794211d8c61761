"""How much too long each AP reads, and how steadily, across the floor."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ftm_localization.model.arrays import Floats, Ints

# A packed entry takes 9 bytes and an AP 12, so the largest layer is a message of 429 KB.
MAX_ENTRIES = 45_000
# Cells are packed as 16-bit steps from the layer's corner.
MAX_SPAN_CELLS = 2**16 - 1
# For a layer that does not say: between a robot's track and a walker's.
UNKNOWN_TRACK_SIGMA_M = 0.5

_Cells = dict[tuple[int, int], tuple[float, float, float, float]]
_NO_DATA = (0.0, 0.0, 0.0, 0.0)


class Excess(NamedTuple):
    """What the layer expects of one AP's ranges at one place."""

    mean_m: float
    variance_m2: float
    support: float


@dataclass(frozen=True, eq=False)
class MultipathLayer:
    """Sparse flat arrays with one entry for each AP and grid cell that has data, by BSSID."""

    cell_size_m: float
    bssid: Ints  # (N,) ascending
    cell: Ints  # (N, 2) floor(position / cell_size_m) in the map frame
    excess_m: Floats  # (N,) mean of calibrated range - AP offset - true distance
    spread_m: Floats  # (N,)
    support: Floats  # (N,) the share of ranges, 0 to 1, that the entry is expected to describe
    track_sigma_m: Floats | None = None  # (N,) how unsure the learner's track was in the cell

    def at(self, bssid: int, x: float, y: float) -> Excess | None:
        """Interpolate between the four nearest cells. Support fades to none beyond the data."""
        cells = self._cells_of(bssid)
        column, right = divmod(x / self.cell_size_m - 0.5, 1.0)
        row, up = divmod(y / self.cell_size_m - 0.5, 1.0)
        i, j = int(column), int(row)
        support = first_m = second_m2 = 0.0
        for corner, nearness in (
            ((i, j), (1 - right) * (1 - up)),
            ((i + 1, j), right * (1 - up)),
            ((i, j + 1), (1 - right) * up),
            ((i + 1, j + 1), right * up),
        ):
            excess_m, spread_m, weight, _ = cells.get(corner, _NO_DATA)
            weight *= nearness
            support += weight
            first_m += weight * excess_m
            second_m2 += weight * (excess_m * excess_m + spread_m * spread_m)
        if not support:
            return None
        mean_m = first_m / support
        return Excess(mean_m, math.fabs(second_m2 / support - mean_m * mean_m), support)

    def track_at(self, bssid: int, position: complex) -> tuple[float, float]:
        """The support in a place's cell, and the deviation of the learner's track there."""
        column, row = position.real / self.cell_size_m, position.imag / self.cell_size_m
        return self._cells_of(bssid).get((math.floor(column), math.floor(row)), _NO_DATA)[2:]

    def _cells_of(self, bssid: int) -> _Cells:
        """Index an AP when it is first asked for, so that a new layer costs nothing up front."""
        if bssid not in self._index:
            own = slice(
                *np.searchsorted(self.bssid, np.array([bssid, bssid + 1], self.bssid.dtype))
            )
            unknown_m = np.broadcast_to(UNKNOWN_TRACK_SIGMA_M, self.bssid.shape)
            track_m = unknown_m if self.track_sigma_m is None else self.track_sigma_m
            columns = self.excess_m, self.spread_m, self.support, track_m
            values = (column[own].tolist() for column in columns)
            self._index[bssid] = dict(zip(zip(*self.cell[own].T.tolist()), zip(*values)))
        return self._index[bssid]

    @cached_property
    def _index(self) -> dict[int, _Cells]:
        return {}
