"""One Gaussian belief about a device: the EKF's state and its linear steps.

Points and vectors on the floor are complex numbers. The antenna moves:
- without odometry, by a time times the velocity;
- with odometry, by its step in the odometry frame times the rotation, which is
  exp(i * the yaw of map -> odom) times the odometry's scale.
Both are linear in the state, so an unknown heading is just a rotation of zero with a wide variance.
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
# Below this variance the heading is known well enough to tell the rotation's length from its angle.
ROUGH_YAW_RAD2 = 0.3

# The clone is a copy of the position at the last odometry pose, which the next one is relative to.
POSITION, VELOCITY, ROTATION, CLONE = (slice(first, first + 2) for first in range(0, 8, 2))
MOTION = slice(0, CLONE.stop)
OFFSET, SCALE, CURVE = range(MOTION.stop, MOTION.stop + 3)
CALIBRATION = slice(OFFSET, CURVE + 1)
# For each slot, the error that belongs to the place (m), and one that lasts from place to place,
# such as that of the AP's own position (in standard deviations).
LOCAL = CURVE + 1
LASTING = LOCAL + SLOTS
SIZE = LASTING + SLOTS


@dataclass(slots=True, eq=False)
class Belief:
    mean: Floats  # (SIZE,)
    covariance: Floats  # (SIZE, SIZE)

    @classmethod
    def blank(cls) -> Belief:
        """With an unknown rotation: a unit vector that may point anywhere."""
        variances = np.zeros(SIZE)
        variances[ROTATION], variances[LASTING:] = 0.5, 1.0
        return cls(np.zeros(SIZE), np.diag(variances))

    def vector(self, part: slice) -> complex:
        return complex(self.mean.item(part.start), self.mean.item(part.start + 1))

    @property
    def position(self) -> complex:
        return self.vector(POSITION)

    @property
    def velocity(self) -> complex:
        return self.vector(VELOCITY)

    @property
    def rotation(self) -> complex:
        return self.vector(ROTATION)

    @property
    def position_variance_m2(self) -> float:
        return self.covariance.item(0, 0) + self.covariance.item(1, 1)

    def variance_along(self, part: slice, direction: complex) -> float:
        x, y, item = part.start, part.start + 1, self.covariance.item
        return variance_along(direction, item(x, x), item(x, y), item(y, y))

    def angle_variance_rad2(self, part: slice) -> float:
        """Of the direction of the velocity or the rotation."""
        vector = self.vector(part)
        across, size = self.variance_along(part, 1j * vector), abs(vector) ** 4
        return across / size if across < UNKNOWN_YAW_RAD2 * size else UNKNOWN_YAW_RAD2

    def restart(self, part: slice, mean: Floats | list[float], covariance: Floats) -> None:
        """Forget a part of the state, and believe this of it instead."""
        self.mean[part] = mean
        self.covariance[part] = self.covariance[:, part] = 0.0
        self.covariance[part, part] = covariance

    def hold(self, part: slice, mean: Floats) -> None:
        """Put a part back at an earlier mean, as a Schmidt filter would have kept it."""
        refused = self.mean[part] - mean
        self.mean[part] = mean
        self.covariance[part, part] += np.outer(refused, refused)

    def transform(self, matrix: Floats, noise: Floats) -> None:
        """Predict the first states through a square matrix."""
        part = slice(len(matrix))
        self.mean[part] = matrix.dot(self.mean[part])
        rows = matrix.dot(self.covariance[part])
        corner = rows[:, part].dot(matrix.T) + noise
        rows[:, part] = 0.5 * (corner + corner.T)
        self.covariance[part] = rows
        self.covariance[:, part] = rows.T

    def clone_position(self) -> None:
        self.mean[CLONE] = self.mean[POSITION]
        self.covariance[CLONE] = self.covariance[POSITION]
        self.covariance[:, CLONE] = self.covariance[:, POSITION]

    def fade_lasting_errors(self, kept: float) -> None:
        """One step of a Gauss-Markov process of unit variance."""
        self.mean[LASTING:] *= kept
        self.covariance[LASTING:] *= kept
        self.covariance[:, LASTING:] *= kept
        self.widen(slice(LASTING, SIZE), 1 - kept * kept)

    def widen(self, part: slice, variances: Floats | float) -> None:
        self.covariance.reshape(-1)[:: SIZE + 1][part] += variances

    def turn(self, angle: float, variance_rad2: float) -> None:
        """Turn the rotation by an uncertain angle. A wide one leaves it zero: heading unknown."""
        kept = math.exp(-0.5 * variance_rad2)
        lost = 1 - kept * kept
        matrix, noise = np.eye(ROTATION.stop), np.zeros((ROTATION.stop, ROTATION.stop))
        matrix[ROTATION, ROTATION] = as_matrix(cmath.rect(kept, angle))
        axes = np.array(as_matrix(cmath.rect(1.0, cmath.phase(self.rotation) + angle)))
        noise[ROTATION, ROTATION] = axes @ np.diag([lost * lost, lost * (2 - lost)]) @ axes.T / 2
        self.transform(matrix, noise)

    def observe(self, part: slice, row: Floats, value: float, variance: float) -> None:
        """A Kalman update on a linear function of a part of the state."""
        cross = row.dot(self.covariance[part])
        gain = cross / (row.dot(cross[part]) + variance)
        self.mean += gain * (value - row.dot(self.mean[part]))
        self.covariance -= gain[:, None] * cross


def as_matrix(factor: complex) -> list[list[float]]:
    """Multiplication by a complex number, as it acts on (x, y)."""
    return [[factor.real, -factor.imag], [factor.imag, factor.real]]


def variance_along(direction: complex, xx: float, xy: float, yy: float) -> float:
    x, y = direction.real, direction.imag
    return xx * x * x + 2 * xy * x * y + yy * y * y
