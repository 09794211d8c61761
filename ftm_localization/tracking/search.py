"""Where the latest ranges alone put a device: the starts of new hypotheses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ftm_localization.model.arrays import Floats
from ftm_localization.model.error_model import GARBAGE_DENSITY_PER_M
from ftm_localization.tracking.measurements import Measurement
from ftm_localization.tracking.site import Site

# The shortest ranges are the likeliest to be direct, so their circles are the ones crossed.
CROSSED_RANGES = 6
# A crossing of two noisy circles misses the device by about this much.
CROSSING_VARIANCE_M2 = 0.5**2
# Places closer than this lead a filter to the same answer.
DISTINCT_M = 3.0
# Offsets are tried over this many standard deviations each way, in steps near the ranges' noise.
OFFSET_SIGMAS, OFFSET_STEP_M, MAX_OFFSET_STEPS = 2.5, 1.5, 25

# How far a device usually is from the nearest AP that it hears.
NEAREST_AP_M = 12.0

Points = NDArray[np.complex128]


class Candidate(NamedTuple):
    position: complex
    offset_m: float  # that all the ranges share
    score: float  # the log likelihood of the ranges, plus the log prior
    log_prior: float  # of that offset, and of hearing no AP nearer


class Search:
    """Scores places by one range to each AP, as if their errors were independent."""

    def __init__(
        self, measurements: list[Measurement], site: Site, scale_sigma: float = 0.0
    ) -> None:
        """The measurements come best first, and `scale_sigma` is how far their scale may be off."""
        landmarks = [s.landmark for s in measurements]
        self._site, self._scale_sigma = site, scale_sigma
        self._centre = np.array([ap.position for ap in landmarks])
        self._alternative = np.array(
            [ap.position if ap.alternative is None else ap.alternative for ap in landmarks]
        )
        self._range_m, rise_m, self._slack_m2, xx, _, yy = np.array(
            [
                (s.range_m, s.rise_m, s.shift.variance_m2 + s.reported_m2, *s.landmark.covariance)
                for s in measurements
            ]
        ).T
        self._rise_m2 = rise_m**2
        self._slack_m2 += CROSSING_VARIANCE_M2 + 0.5 * (xx + yy)

    def places(self, count: int, offset_sigma_m: float = 0.0) -> list[Candidate]:
        """The best distinct crossings of two circles, over the offsets that ranges may share."""
        reach_m = OFFSET_SIGMAS * offset_sigma_m
        steps = min(int(reach_m / OFFSET_STEP_M), MAX_OFFSET_STEPS)
        offsets_m = np.linspace(-reach_m, reach_m, 2 * steps + 1) if steps else np.zeros(1)
        crossings = self._crossings(offsets_m)
        position, offset_m = crossings.ravel(), np.repeat(offsets_m, crossings.shape[1])
        log_prior = np.zeros(len(position))
        if steps:
            # From far enough away, some offset makes any ranges fit.
            nearest_m = np.abs(position[:, None] - self._centre).min(axis=1)
            log_prior -= 0.5 * ((offset_m / offset_sigma_m) ** 2 + (nearest_m / NEAREST_AP_M) ** 2)
        score = self.score(position, offset_m) + log_prior
        found: list[Candidate] = []
        while len(found) < count and np.isfinite(score[best := int(score.argmax())]):
            found.append(
                Candidate(
                    position.item(best), *(c.item(best) for c in (offset_m, score, log_prior))
                )
            )
            score[np.abs(position - position[best]) < DISTINCT_M] = -np.inf
        return found

    def score(self, position: Points, offset_m: Floats) -> Floats:
        density = self._density(self._centre, position, offset_m)
        if (self._alternative != self._centre).any():
            density = 0.5 * (density + self._density(self._alternative, position, offset_m))
        return np.asarray(np.log(density + GARBAGE_DENSITY_PER_M).sum(axis=1))

    def _density(self, centre: Points, position: Points, offset_m: Floats) -> Floats:
        distance_m = np.sqrt(np.abs(position[:, None] - centre) ** 2 + self._rise_m2)
        blur_m2 = self._slack_m2 + (self._scale_sigma * distance_m) ** 2
        error_m = self._range_m - offset_m[:, None] - distance_m
        mixture = self._site.mixture(distance_m.ravel(), blur_m2.ravel())
        return np.asarray(mixture.densities(error_m.ravel()).sum(axis=0).reshape(error_m.shape))

    def _crossings(self, offsets_m: Floats) -> Points:
        """(offsets, crossings). Circles that miss each other give the point between them."""
        crossed = min(len(self._centre), CROSSED_RANGES)
        first, second = np.nonzero(~np.eye(crossed, dtype=bool))
        slant_m = np.maximum(self._range_m - offsets_m[:, None], 0.0)
        radius_m2 = np.maximum(slant_m**2 - self._rise_m2, 0.0)
        baseline = self._centre[second] - self._centre[first]
        length_m = np.maximum(np.abs(baseline), 1e-3)
        radius_m = np.sqrt(radius_m2[:, first])
        along_m = (radius_m2[:, first] - radius_m2[:, second] + length_m**2) / (2 * length_m)
        along_m = np.clip(along_m, -radius_m, radius_m)
        across_m = np.sqrt(radius_m**2 - along_m**2)
        return np.asarray(self._centre[first] + (along_m + 1j * across_m) * baseline / length_m)
