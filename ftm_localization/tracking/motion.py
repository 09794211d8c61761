"""How a device moves between scans: as a walker, or by its odometry."""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

import numpy as np

from ftm_localization.model.arrays import Floats
from ftm_localization.model.motion import antenna_position, is_jump
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import Reading, is_sane
from ftm_localization.tracking import belief as state
from ftm_localization.tracking.belief import UNKNOWN_YAW_RAD2, Belief, as_matrix, variance_along
from ftm_localization.tracking.settings import TrackerSettings

# A walker keeps their velocity for about this long.
VELOCITY_MEMORY_S = 3.5
# The velocity's variance is a share of the typical speed squared, plus a share of the device's own
# over the last few seconds.
TYPICAL_SHARE, PACE_SHARE, PACE_MEMORY_S = 0.09, 0.7, 15.0
# Uncertainty beyond this, as after a gap, counts as travel.
STRIDE_M = 0.3
# Between two searches a walker may turn back at a line of APs, and seem to have crossed it.
UNNOTICED_WALK_M2 = 1.2**2
# Even a phone that is held still sways, and people pass by it.
SWAY_M_S = 0.05
# Wheels wear and floors differ: odometry's scale is good to a few percent, and drifts by this much
# for each root of a metre.
SCALE_SIGMA, SCALE_NOISE = 0.03, 0.0015
# Below this variance the heading is known well enough to tell the rate's length from its angle.
ROUGH_YAW_RAD2 = 0.3
# While its odometry is missing, a robot may move and turn this much in a second.
BLIND_M2_PER_S, BLIND_RAD2_PER_S = 1.0, 0.25


class Estimate(NamedTuple):
    position: complex
    yaw: float
    covariance: Floats  # (3, 3)


class Walking:
    """Damped constant velocity, with a typical speed that follows the device's own."""

    def __init__(self, settings: TrackerSettings) -> None:
        self._speed_m2_s2 = self._pace_m2_s2 = settings.walking_speed**2
        self.blind = False
        self.unnoticed_m2 = UNNOTICED_WALK_M2

    def rate_covariance(self) -> Floats:
        return self._speed_m2_s2 * np.eye(2)

    def advance(self, beliefs: list[Belief], scan: Scan, elapsed_s: float) -> float:
        """Predict to the scan's time, and return how far the antenna went. The best is first."""
        if not beliefs:
            return 0.0
        speed_m_s = abs(beliefs[0].rate)
        self._pace_m2_s2 += (speed_m_s**2 - self._pace_m2_s2) * min(elapsed_s / PACE_MEMORY_S, 0.5)
        variance = TYPICAL_SHARE * self._speed_m2_s2 + PACE_SHARE * self._pace_m2_s2
        lost = -math.expm1(-elapsed_s / VELOCITY_MEMORY_S)
        reach_s, kept = VELOCITY_MEMORY_S * lost, 1 - lost
        xx = variance * VELOCITY_MEMORY_S * (2 * (elapsed_s - reach_s) - reach_s * lost)
        xv, vv = variance * reach_s * lost, variance * lost * (1 + kept)
        matrix = np.array(
            [[1, 0, reach_s, 0], [0, 1, 0, reach_s], [0, 0, kept, 0], [0, 0, 0, kept]]
        )
        noise = np.array([[xx, 0, xv, 0], [0, xx, 0, xv], [xv, 0, vv, 0], [0, xv, 0, vv]])
        for belief in beliefs:
            belief.transform(matrix, noise)
        unseen_m = math.sqrt(max(xx, STRIDE_M**2)) - STRIDE_M
        return speed_m_s * reach_s + SWAY_M_S * elapsed_s + unseen_m

    def shift(self, scan: Scan, reading: Reading, lag_s: float) -> tuple[complex, float]:
        """From the belief's time to a range that is this much older, and the variance left."""
        return -lag_s, self._speed_m2_s2 * abs(lag_s) ** 3 / VELOCITY_MEMORY_S

    def estimate(self, belief: Belief, scan: Scan, lag_s: float) -> Estimate:
        """The antenna, headed the way it goes."""
        return _estimate(belief, -lag_s, 0.0)

    def place(self, belief: Belief, pose: Estimate) -> None:
        """Believe that the antenna is at a given place."""
        belief.restart(
            state.POSITION, [pose.position.real, pose.position.imag], pose.covariance[:2, :2]
        )


class Driving:
    """Odometry of any base: only the antenna's steps in the odometry frame matter."""

    def __init__(self, settings: TrackerSettings) -> None:
        self._settings = settings
        self._antenna, self._arm, self._yaw, self._segment = 0j, 0j, 0.0, -1
        self._blind_s = 0.0
        self.blind = True  # the last scan had no odometry
        self.unnoticed_m2 = 0.0

    def rate_covariance(self) -> Floats:
        """Of a unit vector that may point anywhere."""
        return 0.5 * np.eye(2)

    def advance(self, beliefs: list[Belief], scan: Scan, elapsed_s: float) -> float:
        """Predict to the scan's time, and return how far the antenna went."""
        odometry, was_blind = sane_odometry(scan), self.blind
        self.blind = odometry is None
        if odometry is None:
            self._blind_s += elapsed_s
            return self._wander(beliefs, elapsed_s)
        antenna = antenna_position(odometry, scan.antenna_offset_m)
        step, turn = antenna - self._antenna, math.remainder(odometry[2] - self._yaw, math.tau)
        jumped = self._has_jumped(odometry, elapsed_s + self._blind_s)
        restarted = jumped or scan.odometry_segment != self._segment
        if restarted:
            for belief in beliefs:
                belief.turn(-turn, BLIND_RAD2_PER_S * (elapsed_s + self._blind_s) ** 2)
        self._antenna, self._yaw, self._segment = antenna, odometry[2], scan.odometry_segment
        self._arm, self._blind_s = antenna - complex(*odometry[:2]), 0.0
        if restarted or was_blind:
            return self._wander(beliefs, elapsed_s)
        if step or turn:
            for belief in beliefs:
                self._drive(belief, step, turn)
        return abs(step)

    def shift(self, scan: Scan, reading: Reading, lag_s: float) -> tuple[complex, float]:
        """From the belief's time to a range that is this much older, and the variance left."""
        if reading.odometry and not self.blind and scan.odometry_segment == self._segment:
            step = antenna_position(reading.odometry, scan.antenna_offset_m) - self._antenna
            if not self._has_jumped(reading.odometry, lag_s):
                return step, self._settings.step_variances(abs(step), 0.0)[0]
        return 0j, BLIND_M2_PER_S * lag_s * lag_s

    def estimate(self, belief: Belief, scan: Scan, lag_s: float) -> Estimate:
        """The base."""
        odometry = sane_odometry(scan)
        if odometry and not self.blind and scan.odometry_segment == self._segment:
            step = complex(*odometry[:2]) - self._antenna
            if not self._has_jumped(odometry, lag_s):
                return _estimate(belief, step, odometry[2])
        estimate = _estimate(belief, -self._arm, self._yaw)
        turned_rad2 = estimate.covariance[2, 2] + BLIND_RAD2_PER_S * (self._blind_s + lag_s) ** 2
        estimate.covariance[2, 2] = min(turned_rad2, UNKNOWN_YAW_RAD2)
        return estimate

    def place(self, belief: Belief, pose: Estimate) -> None:
        """Believe that the base stood at a given pose at the last scan."""
        antenna = pose.position + self._arm * cmath.rect(1.0, pose.yaw - self._yaw)
        belief.restart(state.POSITION, [antenna.real, antenna.imag], pose.covariance[:2, :2])
        belief.restart(state.RATE, [1.0, 0.0], np.diag([SCALE_SIGMA**2, 0.0]))
        belief.turn(pose.yaw - self._yaw, pose.covariance[2, 2])

    def _has_jumped(self, odometry: tuple[float, float, float], elapsed_s: float) -> bool:
        length_m = abs(complex(*odometry[:2]) - self._antenna + self._arm)
        return is_jump(length_m, math.remainder(odometry[2] - self._yaw, math.tau), elapsed_s)

    def _drive(self, belief: Belief, step: complex, turn: float) -> None:
        length_m, rate = abs(step), belief.rate
        slip_m2, heading_rad2 = self._settings.step_variances(length_m, turn)
        sideways = 1j * rate
        swung = 0.5 * step * sideways
        by_heading = np.array([swung.real, swung.imag, sideways.real, sideways.imag])
        scale2 = SCALE_NOISE**2 * length_m
        noise = heading_rad2 * by_heading[:, None] * by_heading
        noise.reshape(-1)[::5] += (slip_m2, slip_m2, scale2, scale2)
        upper, lower = as_matrix(step)
        belief.transform(
            np.array([[1, 0, *upper], [0, 1, *lower], [0, 0, 1, 0], [0, 0, 0, 1]]), noise
        )
        _hold_scale(belief)

    @staticmethod
    def _wander(beliefs: list[Belief], elapsed_s: float) -> float:
        for belief in beliefs:
            belief.widen(state.POSITION, BLIND_M2_PER_S * elapsed_s * max(elapsed_s, 1.0))
        return math.sqrt(BLIND_M2_PER_S) * elapsed_s


def sane_odometry(scan: Scan) -> tuple[float, float, float] | None:
    if scan.odometry and is_sane((*scan.odometry, *scan.antenna_offset_m)):
        return scan.odometry
    return None


def _hold_scale(belief: Belief) -> None:
    """Once the heading is roughly known, so is the rate's length: keep its variance no wider."""
    rate, yaw_rad2, item = belief.rate, belief.yaw_variance_rad2, belief.covariance.item
    if yaw_rad2 < ROUGH_YAW_RAD2:
        # An uncertain angle spreads the rate along an arc, whose mean lies inside the circle.
        allowed = SCALE_SIGMA**2 + 2 * yaw_rad2**2
        variance = variance_along(rate / abs(rate), item(2, 2), item(2, 3), item(3, 3))
        if variance > 1.1 * allowed:
            innovation = 1 - 0.5 * yaw_rad2 - abs(rate)
            belief.observe_rate(rate / abs(rate), innovation, 1 / (1 / allowed - 1 / variance))


def _estimate(belief: Belief, shift: complex, yaw: float) -> Estimate:
    """The point at a shift from the antenna, and the rate's angle plus a yaw."""
    rate, yaw_rad2 = belief.rate, belief.yaw_variance_rad2
    by_rate = 1j * rate / abs(rate) ** 2 if yaw_rad2 < UNKNOWN_YAW_RAD2 else 0j
    upper, lower = as_matrix(shift)
    jacobian = np.array([[1, 0, *upper], [0, 1, *lower], [0, 0, by_rate.real, by_rate.imag]])
    covariance = jacobian.dot(belief.covariance[state.MOTION, state.MOTION]).dot(jacobian.T)
    covariance[2, 2] = yaw_rad2
    yaw = math.remainder(cmath.phase(rate) + yaw, math.tau)
    return Estimate(belief.position + shift * rate, yaw, covariance)
