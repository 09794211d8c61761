"""What a fit forgives too easily: a long range from right next to its AP.

A reflection seldom adds more than half the distance, and hardly ever all of it again. A real wall
can, so this would bend a map, and it only counts where rival accounts of a fault are compared.
"""

from __future__ import annotations

import numpy as np

from ftm_localization.model.arrays import Floats

USUAL_SHARE, SOFTENING_M, MOST_COST = 0.5, 1.0, 4.0


def detour_cost(error_m: Floats, distance_m: Floats) -> Floats:
    """As a log-likelihood, for each range."""
    return np.asarray(MOST_COST * (error_m / (distance_m + SOFTENING_M) - USUAL_SHARE).clip(0, 1))
