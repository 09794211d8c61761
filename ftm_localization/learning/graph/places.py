"""Errors belong to places, so a second range from the same place is not all new evidence."""

from __future__ import annotations

import numpy as np

from ftm_localization.model.arrays import Floats, Ints, Points

# A place is this wide near an AP. A wall near an AP delays all ranges in its shadow alike, so
# further away a place subtends this angle.
PLACE_M, PLACE_RAD = 1.5, 0.25
# Even in the open, an hour in one spot is worth no more than some thirty ranges.
MIN_CORRELATION = 0.03
ASSUMED_CORRELATION, ASSUMED_PLACES = 0.5, 10.0
# Where residuals cannot show it, errors are taken to be this alike.
HIDDEN_CORRELATION = 0.8
# An AP heard from fewer places cannot be placed.
MIN_PLACES = 6


def place_numbers(ap: Ints, from_ap: Points, scale: float) -> Ints:
    """Number ranges by their AP, and by their cell of a polar grid around it."""
    widths = np.abs(from_ap).clip(max=1e3) / (PLACE_M * scale)
    ring = (np.arcsinh(widths * PLACE_RAD) / PLACE_RAD).astype(int)
    sectors = np.ceil(2 * np.pi * np.tanh((ring + 0.5) * PLACE_RAD) / PLACE_RAD)
    sector = ((np.angle(from_ap) / (2 * np.pi) + 0.5) * sectors).astype(int)
    return np.asarray((ap * (ring.max() + 1) + ring) * (sector.max() + 1) + sector)


def effective_count(place: Ints, count: Floats, correlation: Floats) -> Floats:
    """n ranges from one place, with correlation c, are worth n / (1 + (n - 1) c) single ones."""
    repeats = np.bincount(place, count)[place]
    return np.asarray(count / (1 + (repeats - 1) * correlation))


def correlation_within(place: Ints, score: Floats, bands: Floats, ap_count: int) -> Floats:
    """How alike two residuals from one place are, in each of the bands, given as (B, N) weights.

    What the ranges from an AP's first few places share goes into its position, and leaves no trace.
    """
    score = score - (bands @ score / (bands.sum(axis=1) + 1.0)) @ bands
    others = np.bincount(place)[place] - 1
    others_mean = (np.bincount(place, score)[place] - score) / np.maximum(others, 1)
    weight = bands * (others > 0) / (others + 1)
    alike, spread = weight @ (score * others_mean), weight @ score**2
    overall = (alike.sum() + ASSUMED_CORRELATION * ASSUMED_PLACES) / (spread.sum() + ASSUMED_PLACES)
    correlation = (alike + overall * ASSUMED_PLACES) / (spread + ASSUMED_PLACES)
    hidden = min(MIN_PLACES * ap_count / np.count_nonzero(np.bincount(place)), 1.0)
    correlation += hidden**2 * (HIDDEN_CORRELATION - correlation)
    return np.asarray(np.clip(correlation, MIN_CORRELATION, 1.0))
