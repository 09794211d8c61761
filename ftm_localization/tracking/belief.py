"""One Gaussian belief about a device: the EKF's state and its linear steps.

Points and vectors on the floor are complex numbers. The antenna moves by `shift * rate`:
- without odometry, the shift is a time and the rate is the velocity;
- with odometry, the shift is the antenna's step in the odometry frame and the rate is
  exp(i * the yaw of map -> odom), times the odometry's scale.
Both are linear in the state, so an unknown heading is just a rate of zero with a wide variance.
"""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats

# The most APs whose errors are remembered. A request on Android holds ten.
SLOTS = 12

# The variance of an angle that could be anything.
UNKNOWN_YAW_RAD2 = math.pi**2 / 3

X, Y, RATE_X, RATE_Y, OFFSET, SCALE, CURVE = range(7)
# For each slot, the error that belongs to the place (m), and one that lasts from place to place,
# such as that of the AP's own position (in standard deviations).
LOCAL = CURVE + 1
LASTING = LOCAL + SLOTS
SIZE = LASTING + SLOTS

POSITION, RATE = slice(X, Y + 1), slice(RATE_X, RATE_Y + 1)
MOTION, CALIBRATION = slice(X, RATE_Y + 1), slice(OFFSET, CURVE + 1)


@dataclass(slots=True, eq=False)
class Belief:
    mean: Floats  # (SIZE,)
    covariance: Floats  # (SIZE, SIZE)

    @classmethod
    def blank(cls) -> Belief:
        return cls(np.zeros(SIZE), np.diag((np.arange(SIZE) >= LASTING).astype(float)))

    @property
    def position(self) -> complex:
        return complex(self.mean.item(X), self.mean.item(Y))

    @property
    def rate(self) -> complex:
        return complex(self.mean.item(RATE_X), self.mean.item(RATE_Y))

    @property
    def position_variance_m2(self) -> float:
        return self.covariance.item(X, X) + self.covariance.item(Y, Y)

    @property
    def yaw_variance_rad2(self) -> float:
        """Of the rate's angle."""
        rate, item = self.rate, self.covariance.item
        across = variance_along(1j * rate, item(2, 2), item(2, 3), item(3, 3))
        size = abs(rate) ** 4
        return across / size if across < UNKNOWN_YAW_RAD2 * size else UNKNOWN_YAW_RAD2

    def restart(self, part: slice, mean: Floats | list[float], covariance: Floats) -> None:
        """Forget a part of the state, and believe this of it instead."""
        self.mean[part] = mean
        self.covariance[part] = self.covariance[:, part] = 0.0
        self.covariance[part, part] = covariance

    def transform(self, matrix: Floats, noise: Floats) -> None:
        """Predict the position and the rate through a (4, 4) matrix."""
        self.mean[MOTION] = matrix.dot(self.mean[MOTION])
        rows = matrix.dot(self.covariance[MOTION])
        corner = rows[:, MOTION].dot(matrix.T) + noise
        rows[:, MOTION] = 0.5 * (corner + corner.T)
        self.covariance[MOTION] = rows
        self.covariance[:, MOTION] = rows.T

    def fade_lasting_errors(self, kept: float) -> None:
        """One step of a Gauss-Markov process of unit variance."""
        self.mean[LASTING:] *= kept
        self.covariance[LASTING:] *= kept
        self.covariance[:, LASTING:] *= kept
        self.widen(slice(LASTING, SIZE), 1 - kept * kept)

    def widen(self, part: slice, variances: Floats | float) -> None:
        self.covariance.reshape(-1)[:: SIZE + 1][part] += variances

    def turn(self, angle: float, variance_rad2: float) -> None:
        """Turn the rate by an uncertain angle. A wide one leaves it zero: heading unknown."""
        kept = math.exp(-0.5 * variance_rad2)
        lost = 1 - kept * kept
        matrix, noise = np.eye(4), np.zeros((4, 4))
        matrix[RATE, RATE] = as_matrix(cmath.rect(kept, angle))
        axes = np.array(as_matrix(cmath.rect(1.0, cmath.phase(self.rate) + angle)))
        noise[RATE, RATE] = axes @ np.diag([lost * lost, lost * (2 - lost)]) @ axes.T / 2
        self.transform(matrix, noise)

    def observe_rate(self, direction: complex, innovation: float, variance: float) -> None:
        """A Kalman update on the rate's component along a unit direction."""
        row = np.array([direction.real, direction.imag])
        cross = row.dot(self.covariance[RATE])
        gain = cross / (row.dot(cross[RATE]) + variance)
        self.mean += gain * innovation
        self.covariance -= gain[:, None] * cross


def as_matrix(factor: complex) -> list[list[float]]:
    """Multiplication by a complex number, as it acts on (x, y)."""
    return [[factor.real, -factor.imag], [factor.imag, factor.real]]


def variance_along(direction: complex, xx: float, xy: float, yy: float) -> float:
    x, y = direction.real, direction.imag
    return xx * x * x + 2 * xy * x * y + yy * y * y
