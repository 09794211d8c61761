"""Where the latest ranges alone put a device: the starts of new hypotheses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ftm_localization.model.arrays import Floats
from ftm_localization.model.error_model import GARBAGE_DENSITY_PER_M
from ftm_localization.tracking.ranging import Sighting
from ftm_localization.tracking.site import Site

# The shortest ranges are the likeliest to be direct, so their circles are the ones crossed.
CROSSED_RANGES = 6
# A crossing of two noisy circles misses the device by about this much.
CROSSING_VARIANCE_M2 = 0.5**2
# Places closer than this lead a filter to the same answer.
DISTINCT_M = 3.0


class Place(NamedTuple):
    position: complex
    offset_m: float  # that all the ranges share
    score: float  # log likelihood


class Search:
    """Scores places by one range to each AP, as if their errors were independent."""

    def __init__(self, sightings: list[Sighting], site: Site, scale_sigma: float = 0.0) -> None:
        sightings = sorted(sightings, key=lambda sighting: sighting.range_m)
        self._centre = np.array([s.landmark.position for s in sightings])
        self._range_m = np.array([s.range_m for s in sightings])
        self._rise_m2 = np.array([s.rise_m for s in sightings]) ** 2
        self._slack_m2 = np.array(
            [
                s.slack_m2
                + s.reported_m2
                + 0.5 * (s.landmark.covariance[0] + s.landmark.covariance[2])
                for s in sightings
            ]
        )
        alternatives = [s.landmark.alternative for s in sightings]
        self._alternative = None
        if any(a is not None for a in alternatives):
            self._alternative = np.array(
                [c if a is None else a for a, c in zip(alternatives, self._centre)]
            )
        self._site, self._scale_sigma = site, scale_sigma

    def places(self, offsets_m: Floats, count: int, log_prior: Floats | float = 0.0) -> list[Place]:
        """The best distinct crossings of two circles, over these offsets."""
        crossings = self._crossings(offsets_m)
        offset_m = np.repeat(offsets_m, crossings.shape[1])
        position = crossings.ravel()
        score = (self.score(position, offset_m).reshape(crossings.shape).T + log_prior).T.ravel()
        found: list[Place] = []
        while len(found) < count and np.isfinite(score[best := int(score.argmax())]):
            found.append(Place(complex(position[best]), float(offset_m[best]), float(score[best])))
            score[np.abs(position - position[best]) < DISTINCT_M] = -np.inf
        return found

    def score(self, position: Floats, offset_m: Floats) -> Floats:
        density = self._density(self._centre, position, offset_m)
        if self._alternative is not None:
            density = 0.5 * (density + self._density(self._alternative, position, offset_m))
        return np.asarray(np.log(density + GARBAGE_DENSITY_PER_M).sum(axis=1))

    def _density(self, centre: Floats, position: Floats, offset_m: Floats) -> Floats:
        distance_m = np.sqrt(np.abs(position[:, None] - centre) ** 2 + self._rise_m2)
        blur_m2 = CROSSING_VARIANCE_M2 + self._slack_m2 + (self._scale_sigma * distance_m) ** 2
        error_m = self._range_m - offset_m[:, None] - distance_m
        mixture = self._site.mixture(distance_m.ravel(), blur_m2.ravel())
        return np.asarray(mixture.densities(error_m.ravel()).sum(axis=0).reshape(error_m.shape))

    def _crossings(self, offsets_m: Floats) -> Floats:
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
