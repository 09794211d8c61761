"""The noise of a device's motion, learned from the corrections that its ranges make."""

from __future__ import annotations

import cmath
import math

from ftm_localization.model.calibration import Device
from ftm_localization.tracking.belief import ROTATION, ROUGH_YAW_RAD2, Belief
from ftm_localization.tracking.settings import TrackerSettings

# Corrections are summed over this much travel.
WINDOW_M = 4.0
# Multipath that changes slowly colours the corrections by this much, even with perfect odometry.
USUAL_COLOUR = 1.5
# In one window, the log of a scale changes by this share of the excess colour, within this bound.
ADAPTATION, MAX_EXCESS = 0.3, 3.0
MAX_SCALE = 30.0
# A speed is taken over the first time, which evens out the jitter of the estimate, and the pace is
# its mean square over the second.
SPEED_SPAN_S, PACE_MEMORY_S = 5.0, 15.0
# The velocity's variance is a share of the typical speed squared, plus a share of the pace.
TYPICAL_SHARE, PACE_SHARE = 0.06, 0.6
# In a silence this long, even a device that stood still may have gone at the typical speed.
SILENCE_S = 13.0


class NoiseScale:
    """A factor on a standard deviation of the process noise, set by a test of whiteness.

    With the right process noise, a filter's corrections are independent of each other. With too
    little it lags, so they keep pointing one way, and their sum outgrows their power.
    """

    def __init__(self) -> None:
        self.value = self.least = 1.0
        self._sum, self._power = 0j, 0.0

    def start_from(self, value: float) -> None:
        self.value *= value / self.least
        self.least = value

    def add(self, correction: complex, travel_m: float) -> None:
        kept = math.exp(-min(travel_m / WINDOW_M, 0.5))
        self._sum = kept * self._sum + correction
        self._power = kept * kept * self._power + abs(correction) ** 2
        if self._power:
            excess = min(abs(self._sum) ** 2 / self._power - USUAL_COLOUR, MAX_EXCESS)
            value = self.value * math.exp(ADAPTATION * (1 - kept) * excess)
            self.value = max(min(value, MAX_SCALE), self.least)


class ProcessNoise:
    """The settings say where it starts. Odometry is never taken to be better than they say."""

    def __init__(self, settings: TrackerSettings) -> None:
        self.settings = settings
        self.translation, self.rotation = NoiseScale(), NoiseScale()
        self._pace_m2_s2 = settings.walking_speed**2
        self._displacement = 0j  # over the last SPEED_SPAN_S
        self._travel_m = 0.0  # since the last correction

    def velocity_m2_s2(self, elapsed_s: float) -> float:
        """The variance, on each axis, that the velocity tends to over a time with no scan."""
        typical_share = TYPICAL_SHARE + min(elapsed_s / SILENCE_S, 1.0) ** 2
        return typical_share * self.settings.walking_speed**2 + PACE_SHARE * self._pace_m2_s2

    @property
    def unknown_velocity_m2_s2(self) -> float:
        """The variance of a velocity that has not been observed."""
        return max(self._pace_m2_s2, self.settings.walking_speed**2)

    def step_variances(self, length_m: float, turn_rad: float) -> tuple[float, float]:
        position_m2, heading_rad2 = self.settings.step_variances(length_m, turn_rad)
        return position_m2 * self.translation.value**2, heading_rad2 * self.rotation.value**2

    def set_device(self, device: Device | None) -> None:
        """Start from what the map has learned of the device's odometry."""
        self.translation.start_from(max(device.translation_noise_scale, 1.0) if device else 1.0)
        self.rotation.start_from(max(device.rotation_noise_scale, 1.0) if device else 1.0)

    def predicted(self, belief: Belief, elapsed_s: float, travel_m: float) -> None:
        self._travel_m += travel_m
        kept = math.exp(-elapsed_s / SPEED_SPAN_S)
        self._displacement = kept * (self._displacement + belief.velocity * elapsed_s)
        speed_m2_s2 = abs(self._displacement / SPEED_SPAN_S) ** 2
        self._pace_m2_s2 += (speed_m2_s2 - self._pace_m2_s2) * min(elapsed_s / PACE_MEMORY_S, 0.5)

    def corrected(self, position: complex, rotation: complex, belief: Belief) -> None:
        """Ranges have taken the belief from this position and rotation to its present ones."""
        self._displacement += belief.position - position
        if self._travel_m and belief.angle_variance_rad2(ROTATION) < ROUGH_YAW_RAD2:
            self.translation.add(belief.position - position, self._travel_m)
            self.rotation.add(cmath.phase(belief.rotation * rotation.conjugate()), self._travel_m)
        self._travel_m = 0.0
