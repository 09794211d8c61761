"""How far a calibrated range strays from the true distance.

A range is either on the direct path or delayed by a reflection, never shortened. So the error is a
mixture of Gaussians on a ladder of delays, the first of which is zero, with shares that change with
distance, over a faint flat floor for garbage.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ftm_localization.model.arrays import Floats, Ints, Mask

# The spread of a rung as a share of its delay: enough for neighbouring rungs to overlap.
DELAY_SPREAD = 0.45
# One range in a hundred is garbage, spread evenly over 100 m.
GARBAGE_DENSITY_PER_M = 1e-4


@dataclass(frozen=True, eq=False)
class Mixture:
    """K Gaussians for each of N ranges."""

    share: Floats  # (K, N)
    mean_m: Floats  # (K, 1)
    variance_m2: Floats  # (K, N)

    def densities(self, error_m: Floats) -> Floats:
        """Each component's part of the density at the errors, (K, N), without the garbage floor."""
        exponent = -0.5 * (error_m - self.mean_m) ** 2 * self.precision
        # The floor keeps exp clear of subnormal numbers, which are slow.
        return np.asarray(self._peak * np.exp(np.maximum(exponent, -50.0)))

    @cached_property
    def precision(self) -> Floats:
        return 1 / self.variance_m2

    @cached_property
    def _peak(self) -> Floats:
        return np.asarray(self.share / np.sqrt(2 * np.pi * self.variance_m2))

    def widened(self, factor: float) -> Mixture:
        """With this many times the direct-path noise."""
        extra_m2 = (factor**2 - 1) * self.variance_m2[0]
        return Mixture(self.share, self.mean_m, self.variance_m2 + extra_m2)

    def of_ranges(self, rows: Ints | Mask) -> Mixture:
        return Mixture(self.share[:, rows], self.mean_m, self.variance_m2[:, rows])


@dataclass(frozen=True)
class ErrorModel:
    """The defaults describe an ordinary office, and serve until a site's own are learned."""

    distance_m: tuple[float, ...] = (0.0, 6.0, 12.0, 20.0, 30.0, 45.0)  # knots of the two tables
    sigma_m: tuple[float, ...] = (0.45, 0.45, 0.5, 0.55, 0.6, 0.7)  # direct-path noise
    delay_m: tuple[float, ...] = (0.0, 1.0, 2.5, 6.0, 14.0)
    shares: tuple[tuple[float, ...], ...] = (  # a row for each knot, a column for each delay
        (0.85, 0.11, 0.03, 0.007, 0.003),
        (0.68, 0.20, 0.07, 0.035, 0.015),
        (0.42, 0.25, 0.15, 0.10, 0.08),
        (0.24, 0.20, 0.20, 0.20, 0.16),
        (0.14, 0.14, 0.20, 0.26, 0.26),
        (0.08, 0.10, 0.18, 0.30, 0.34),
    )
    # The noise follows (reported / typical deviation) ** power: 0 ignores it, 1 trusts it.
    deviation_power: float = 0.0
    typical_deviation_m: float = 0.2

    def mixture(
        self, distance_m: Floats, std_m: Floats, noise_scale: Floats | float = 1.0
    ) -> Mixture:
        """The error of ranges at these true distances, with these reported deviations (or NaN)."""
        knots_m, table = self._tables
        sigma_m, *shares = (np.interp(distance_m, knots_m, row) for row in table)
        sigma_m = sigma_m * noise_scale
        if self.deviation_power:
            sigma_m = sigma_m * self.deviation_ratio(std_m) ** self.deviation_power
        mean_m = np.array(self.delay_m)[:, None]
        return Mixture(np.array(shares), mean_m, sigma_m**2 + (DELAY_SPREAD * mean_m) ** 2)

    def deviation_ratio(self, std_m: Floats) -> Floats:
        """Reported over typical deviation: 1 where unknown, and bounded so that none dominates."""
        ratio = np.where(np.isnan(std_m), 1.0, std_m / self.typical_deviation_m)
        return np.asarray(np.clip(ratio, 0.4, 8.0))

    @cached_property
    def _tables(self) -> tuple[Floats, Floats]:
        return np.array(self.distance_m), np.vstack([self.sigma_m, np.transpose(self.shares)])
