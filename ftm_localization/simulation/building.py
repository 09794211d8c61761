"""What makes a site a building: slabs between its floors, stairs, a lift and an atrium."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats

ATRIUM_RADIUS_M = 4.0


@dataclass(frozen=True)
class Building:
    """Floors count from 0. Slab n is the ceiling of floor n."""

    storey_m: float
    slab_loss_db: tuple[float, ...]
    slab_delay_m: tuple[float, ...]  # by which each slab lengthens a range
    stairs: tuple[float, float]
    lift: tuple[float, float]
    atrium: tuple[float, float] | None = None  # the middle of a round opening in every slab

    @property
    def floors(self) -> int:
        return len(self.slab_loss_db) + 1

    def through_slabs(self, one: Floats, other: Floats) -> tuple[Floats, Floats]:
        """The loss and the delay on the straight paths between points (N, 3) above the ground."""
        slab_m = self.storey_m * np.arange(1, self.floors)
        step = other - one
        with np.errstate(divide="ignore", invalid="ignore"):
            share = (slab_m - one[:, 2:]) / step[:, 2:]
        crossed = (share > 0) & (share < 1)
        if self.atrium:
            at = one[:, None, :2] + np.where(crossed, share, 0.0)[..., None] * step[:, None, :2]
            crossed &= np.linalg.norm(at - self.atrium, axis=2) > ATRIUM_RADIUS_M
        return crossed @ np.array(self.slab_loss_db), crossed @ np.array(self.slab_delay_m)
