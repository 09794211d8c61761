"""A device's distortion, raw = x + a0 + a1 x + a2 x^2 / 20 + a3 x^3 / 400, and its inverse.

The noise is in the raw range, so the curve is fitted in this direction and then inverted.
"""

from __future__ import annotations

import numpy as np
from numpy.polynomial import polynomial

from ftm_localization.learning.graph.state import CURVE_SIZE
from ftm_localization.model.arrays import Floats
from ftm_localization.model.calibration import BENDS_UNTIL_M, Calibration, distortion_terms

# No radio reads shorter than this share of a distance.
MIN_SLOPE = 0.5
_TABLE_M = np.linspace(-40.0, 260.0, 601)


def basis(distance_m: Floats) -> tuple[Floats, Floats]:
    """The four terms and their derivatives, each (4, N)."""
    terms, slopes = map(np.array, distortion_terms(distance_m))
    return terms, slopes


def true_range(curve: Floats, raw_m: Floats) -> Floats:
    """Invert one device's curve, made strictly increasing first."""
    table_m = _TABLE_M + curve[:CURVE_SIZE] @ basis(_TABLE_M)[0]
    table_m = np.maximum.accumulate(table_m - MIN_SLOPE * _TABLE_M) + MIN_SLOPE * _TABLE_M
    return np.asarray(np.interp(raw_m, table_m, _TABLE_M))


def to_calibration(curve: Floats, longest_m: float) -> Calibration:
    """The cubic in the raw range that undoes the curve, from zero to the given distance."""
    ends_m = np.array([0.0, np.clip(longest_m, 10.0, BENDS_UNTIL_M)])
    low_m, high_m = ends_m + curve[:CURVE_SIZE] @ basis(ends_m)[0]
    raw_m = np.linspace(low_m, max(high_m, low_m + MIN_SLOPE * ends_m[1]), 40)
    coefficients = polynomial.polyfit(raw_m, true_range(curve, raw_m), 3)
    return Calibration(tuple(coefficients.tolist()), (float(raw_m[0]), float(raw_m[-1])))
