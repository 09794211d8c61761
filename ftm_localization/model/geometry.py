"""Fits and reflections of points in the plane."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats, Points

COMPASS = np.exp(2j * np.pi * np.arange(16) / 16)


@dataclass(frozen=True)
class Similarity:
    """z -> factor z + shift, after a reflection in the x axis if `mirrored`."""

    factor: complex = 1
    shift: complex = 0
    mirrored: bool = False

    @classmethod
    def fitted(
        cls,
        source: Points,
        target: Points,
        weight: Floats | None = None,
        mirrored: bool = False,
        scaled: bool = False,
    ) -> Similarity:
        weight = np.ones(len(source)) if weight is None else weight
        source = source.conj() if mirrored else source
        source_mean, target_mean = (np.average(z, weights=weight) for z in (source, target))
        product = np.vdot(weight * (source - source_mean), target - target_mean)
        spread = weight @ abs(source - source_mean) ** 2
        factor = product / spread if scaled and spread > 1e-6 else np.exp(1j * np.angle(product))
        return cls(complex(factor), complex(target_mean - factor * source_mean), mirrored)

    @classmethod
    def plausible(
        cls, source: Points, target: Points, mirrored: bool, scales: tuple[float, float]
    ) -> Similarity:
        """Scaled too, unless the scale would be out of these bounds."""
        fit = cls.fitted(source, target, mirrored=mirrored, scaled=True)
        within = scales[0] < abs(fit.factor) < scales[1]
        return fit if within else cls.fitted(source, target, mirrored=mirrored)

    @classmethod
    def both_hands(
        cls, source: Points, target: Points, scales: tuple[float, float] = (1.0, 1.0)
    ) -> list[Similarity]:
        """The plausible fits with and without a reflection, the closer one first."""
        fits = (cls.plausible(source, target, mirrored, scales) for mirrored in (False, True))
        return sorted(fits, key=lambda fit: abs(fit(source) - target).sum())

    @classmethod
    def robust(
        cls, source: Points, target: Points, inlier_m: float, may_mirror: bool
    ) -> Similarity:
        """The rigid motion that brings most points near their targets, by reweighting."""
        fits = []
        for mirrored in (False, True) if may_mirror else (False,):
            weight: Floats = np.ones(len(source))
            for _ in range(5):
                fit = cls.fitted(source, target, weight, mirrored)
                weight = 1 / (1 + abs((fit(source) - target) / inlier_m) ** 2) ** 2
            fits.append((weight.sum(), fit))
        return max(fits, key=lambda each: each[0])[1]

    @classmethod
    def across_axis(cls, points: Points, weight: Floats | None = None) -> Similarity:
        """The reflection in the line that runs closest to the points."""
        return cls.fitted(points, points, weight, mirrored=True)

    def __call__(self, points: Points) -> Points:
        return np.asarray(self.turned(points) + self.shift)

    def turned(self, directions: Points) -> Points:
        return np.asarray(self.factor * (directions.conj() if self.mirrored else directions))

    def of_track(self, track: Points) -> Points:
        """Positions and velocities, (K, 2)."""
        return np.column_stack([self(track[:, 0]), self.turned(track[:, 1])])


def off_axis_m(points: Points) -> Floats:
    """How far each point is from the line that runs closest to all."""
    return np.asarray(abs(Similarity.across_axis(points)(points) - points) / 2)


def dragged(points: Points, handles: Points, targets: Points) -> Points:
    """Bend the plane smoothly, so that each handle goes to its target."""
    pull = 1 / (abs(points[:, None] - handles) ** 2 + 1e-6)
    return np.asarray(points + pull @ (targets - handles) / pull.sum(axis=1))
