"""How a device moves between scans: by its odometry where it has some, and else it coasts."""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

import numpy as np

from ftm_localization.model.arrays import Floats
from ftm_localization.model.motion import antenna_position, is_jump
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import Reading, is_sane
from ftm_localization.tracking.belief import (
    CLONE,
    MOTION,
    POSITION,
    ROTATION,
    ROUGH_YAW_RAD2,
    UNKNOWN_YAW_RAD2,
    VELOCITY,
    Belief,
    as_matrix,
)
from ftm_localization.tracking.process_noise import ProcessNoise
from ftm_localization.tracking.settings import TrackerSettings

# A device keeps its velocity for about this long.
VELOCITY_MEMORY_S = 3.5
# Uncertainty beyond this, as after a gap, counts as travel.
STRIDE_M = 0.3
# Between two searches a walker may turn back at a line of APs, and seem to have crossed it.
UNNOTICED_WALK_M2 = 1.2**2
# Even a phone that is held still sways, and people pass by it.
SWAY_M_S = 0.05
# Wheels wear and floors differ: odometry's scale is good to a few percent, and drifts by this much
# for each root of a metre.
SCALE_SIGMA, SCALE_DRIFT = 0.03, 0.0015
# While its odometry is missing, a base may turn this much in a second.
BLIND_RAD2_PER_S2 = 0.25
# Odometry's steps are averaged over this time into a velocity, to coast on should they stop.
STEP_MEMORY_S = 0.5
# Odometry is overdue after this many of its usual intervals, and no sooner than this time.
OVERDUE_INTERVALS, MIN_OVERDUE_S = 3.0, 0.75
# The usual interval follows a longer one by this share, and a shorter one by the second.
INTERVAL_RISE, INTERVAL_FALL, MAX_INTERVAL_S = 0.3, 0.05, 10.0
# A sparse pose is not quite of its scan's time.
SPARSE_POSE_M2 = 0.03**2

Planar = tuple[float, float, float]  # x, y, yaw


class Estimate(NamedTuple):
    position: complex
    yaw: float
    covariance: Floats  # (3, 3)


class Shift(NamedTuple):
    """From the belief's time to another, the antenna goes `time_s * velocity + step * rotation`."""

    time_s: float = 0.0
    step: complex = 0j
    variance_m2: float = 0.0  # how far it may have strayed from that


class _Odometry(NamedTuple):
    """The last odometry pose, as it was when the beliefs cloned their position."""

    base: complex
    yaw: float
    antenna: complex
    segment: int

    def leads_to(self, pose: Planar, segment: int, elapsed_s: float) -> bool:
        length_m, turn = abs(complex(*pose[:2]) - self.base), self.turn_to(pose)
        return segment == self.segment and not is_jump(length_m, turn, elapsed_s)

    def turn_to(self, pose: Planar) -> float:
        return math.remainder(pose[2] - self.yaw, math.tau)


class Motion:
    """Predicts all of one device's beliefs. The first is the best, and sets the pace."""

    def __init__(self, settings: TrackerSettings, use_odometry: bool) -> None:
        self.use_odometry = use_odometry
        self.noise = ProcessNoise(settings)
        self.coasting = True  # the last scan had no odometry
        self._last: _Odometry | None = None
        self._gap_s = self._interval_s = 0.0  # since that pose, and usually between two

    @property
    def odometry_overdue(self) -> bool:
        limit_s = max(OVERDUE_INTERVALS * self._interval_s, MIN_OVERDUE_S)
        return self._last is None or self._gap_s > limit_s

    @property
    def unnoticed_m2(self) -> float:
        """How far the device may go between two searches without the belief following it."""
        return UNNOTICED_WALK_M2 if self.coasting else 0.0

    def belief_at(self, position: complex, covariance: Floats) -> Belief:
        """A belief that the antenna is there, going and heading anywhere."""
        belief = Belief.blank()
        belief.restart(POSITION, [position.real, position.imag], covariance)
        belief.widen(VELOCITY, self.noise.unknown_velocity_m2_s2)
        belief.clone_position()
        belief.widen(CLONE, self.noise.unknown_velocity_m2_s2 * self._gap_s**2)
        return belief

    def belief_of(self, pose: Estimate) -> Belief:
        """A belief that the base, or without odometry the antenna, stands at a given pose."""
        if self._last is None:
            return self.belief_at(pose.position, pose.covariance[:2, :2])
        turn = pose.yaw - self._last.yaw
        antenna = pose.position + (self._last.antenna - self._last.base) * cmath.rect(1.0, turn)
        belief = self.belief_at(antenna, pose.covariance[:2, :2])
        belief.restart(ROTATION, [1.0, 0.0], np.diag([SCALE_SIGMA**2, 0.0]))
        belief.turn(turn, pose.covariance[2, 2])
        return belief

    def odometry_of(self, scan: Scan) -> Planar | None:
        return (
            scan.odometry
            if self.use_odometry and scan.odometry and is_sane(scan.odometry)
            else None
        )

    def advance(self, beliefs: list[Belief], scan: Scan, elapsed_s: float) -> float:
        """Predict to the scan's time, and return how far the antenna went."""
        travel_m = self._advance(beliefs, scan, elapsed_s)
        if beliefs:
            self.noise.predicted(beliefs[0], elapsed_s, travel_m)
        return travel_m

    def _advance(self, beliefs: list[Belief], scan: Scan, elapsed_s: float) -> float:
        pose, last, coasted = self.odometry_of(scan), self._last, self.coasting
        self.coasting = pose is None
        self._gap_s += elapsed_s if last else 0.0
        if pose is None:
            return self._coast(beliefs, elapsed_s)
        antenna = antenna_position(pose, scan.antenna_offset_m)
        self._last = _Odometry(complex(*pose[:2]), pose[2], antenna, scan.odometry_segment)
        gap_s, self._gap_s = self._gap_s, 0.0
        share = INTERVAL_RISE if gap_s > self._interval_s else INTERVAL_FALL
        self._interval_s += share * (min(gap_s, MAX_INTERVAL_S) - self._interval_s)
        if last and last.leads_to(pose, scan.odometry_segment, gap_s):
            step, turn = antenna - last.antenna, last.turn_to(pose)
            travel_m = self._coast(beliefs, elapsed_s) if coasted else abs(step)
            for belief in beliefs:
                if coasted:
                    self._close_gap(belief, step, turn)
                else:
                    self._drive(belief, step, turn, elapsed_s)
                _hold_scale(belief, self.noise.translation.value)
        else:
            travel_m = self._coast(beliefs, elapsed_s)
            for belief in beliefs:
                if last:  # the odometry frame is new, but the base still heads much as it did
                    belief.turn(-last.turn_to(pose), BLIND_RAD2_PER_S2 * gap_s**2)
        for belief in beliefs:
            belief.clone_position()
        return travel_m

    def shift(self, scan: Scan, reading: Reading, lag_s: float) -> Shift:
        """From the belief's time to a range that is this much older."""
        pose = reading.odometry
        if pose and (last := self._joined(pose, scan, lag_s)):
            step = antenna_position(pose, scan.antenna_offset_m) - last.antenna
            return Shift(0.0, step, self.noise.step_variances(abs(step), 0.0)[0])
        pace_m2_s2 = self.noise.unknown_velocity_m2_s2
        return Shift(-lag_s, 0j, pace_m2_s2 * abs(lag_s) ** 3 / VELOCITY_MEMORY_S)

    def estimate(self, belief: Belief, scan: Scan, lag_s: float) -> Estimate:
        """The base, or without odometry the antenna, headed the way it goes."""
        if self._last is None:
            return _estimate(belief, Shift(-lag_s), VELOCITY, 0.0)
        pose, last = self.odometry_of(scan), self._last
        if pose and self._joined(pose, scan, lag_s):
            return _estimate(
                belief, Shift(0.0, complex(*pose[:2]) - last.antenna), ROTATION, pose[2]
            )
        estimate = _estimate(belief, Shift(-lag_s, last.base - last.antenna), ROTATION, last.yaw)
        turned_rad2 = estimate.covariance[2, 2] + BLIND_RAD2_PER_S2 * (self._gap_s + lag_s) ** 2
        estimate.covariance[2, 2] = min(turned_rad2, UNKNOWN_YAW_RAD2)
        return estimate

    def _joined(self, pose: Planar, scan: Scan, lag_s: float) -> _Odometry | None:
        """The odometry at the belief's time, if there is any and this pose is comparable to it."""
        last = None if self.coasting else self._last
        return last if last and last.leads_to(pose, scan.odometry_segment, lag_s) else None

    def _coast(self, beliefs: list[Belief], elapsed_s: float) -> float:
        """Damped constant velocity."""
        if not beliefs:
            return 0.0
        speed_m_s = abs(beliefs[0].velocity)
        variance = self.noise.velocity_m2_s2(elapsed_s)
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

    def _drive(self, belief: Belief, step: complex, turn: float, elapsed_s: float) -> None:
        slip_m2, heading_rad2 = self.noise.step_variances(abs(step), turn)
        sideways = 1j * belief.rotation
        swung = 0.5 * step * sideways
        by_heading = np.array([swung.real, swung.imag, 0, 0, sideways.real, sideways.imag])
        noise = heading_rad2 * by_heading[:, None] * by_heading
        kept = math.exp(-elapsed_s / STEP_MEMORY_S)
        unseen_m2_s2 = (1 - kept * kept) * self.noise.velocity_m2_s2(elapsed_s)
        scale2 = (SCALE_DRIFT * self.noise.translation.value) ** 2 * abs(step)
        noise.reshape(-1)[::7] += (slip_m2, slip_m2, unseen_m2_s2, unseen_m2_s2, scale2, scale2)
        matrix = np.diag([1, 1, kept, kept, 1, 1])
        matrix[POSITION, ROTATION] = as_matrix(step)
        matrix[VELOCITY, ROTATION] = as_matrix(step * (1 - kept) / elapsed_s if elapsed_s else 0j)
        belief.transform(matrix, noise)

    def _close_gap(self, belief: Belief, step: complex, turn: float) -> None:
        """After coasting, observe that position - clone - step * rotation is zero."""
        slip_m2, heading_rad2 = self.noise.step_variances(abs(step), turn)
        slip_m2 += heading_rad2 * abs(step) ** 2 / 3 + SPARSE_POSE_M2
        belief.turn(0.0, heading_rad2)
        belief.widen(ROTATION, (SCALE_DRIFT * self.noise.translation.value) ** 2 * abs(step))
        rows = np.hstack([np.eye(2), np.zeros((2, 2)), as_matrix(-step), -np.eye(2)])
        for row in rows:
            belief.observe(MOTION, row, 0.0, slip_m2)


def _hold_scale(belief: Belief, looseness: float) -> None:
    """Once the heading is roughly known, so is the rotation's length: bound its variance."""
    yaw_rad2 = belief.angle_variance_rad2(ROTATION)
    if yaw_rad2 < ROUGH_YAW_RAD2:
        # An uncertain angle spreads the rotation along an arc, whose mean lies inside the circle.
        allowed = (SCALE_SIGMA * looseness) ** 2 + 2 * yaw_rad2**2
        along = belief.rotation / abs(belief.rotation)
        variance = belief.variance_along(ROTATION, along)
        if variance > 1.1 * allowed:
            row = np.array([along.real, along.imag])
            belief.observe(ROTATION, row, 1 - 0.5 * yaw_rad2, 1 / (1 / allowed - 1 / variance))


def _estimate(belief: Belief, shift: Shift, heading: slice, yaw: float) -> Estimate:
    """The point at a shift from the antenna, and the angle of a vector in the state plus a yaw."""
    vector, yaw_rad2 = belief.vector(heading), belief.angle_variance_rad2(heading)
    by_vector = 1j * vector / abs(vector) ** 2 if yaw_rad2 < UNKNOWN_YAW_RAD2 else 0j
    (upper, lower), time_s = as_matrix(shift.step), shift.time_s
    jacobian = np.array([[1, 0, time_s, 0, *upper], [0, 1, 0, time_s, *lower], [0.0] * 6])
    jacobian[2, heading] = by_vector.real, by_vector.imag
    covariance = jacobian.dot(belief.covariance[:6, :6]).dot(jacobian.T)
    covariance[2, 2] = yaw_rad2
    position = belief.position + time_s * belief.velocity + shift.step * belief.rotation
    return Estimate(position, math.remainder(cmath.phase(vector) + yaw, math.tau), covariance)
