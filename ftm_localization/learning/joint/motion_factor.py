"""The factors on the track alone: motion between knots, and reference poses."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.joint.estimate import KNOT_SIZE
from ftm_localization.learning.joint.normal_equations import BANDS, Chain
from ftm_localization.learning.joint.priors import GAUSSIAN, student
from ftm_localization.learning.joint.problem import Problem
from ftm_localization.model.arrays import Floats, Mask, Points

# A walker's velocity changes by about its own size in this time.
MANOEUVRE_S = 4.0
SPEED_SPAN_S = 5.0
# The jumps of a rough track look like speed, which would in turn excuse them.
MIN_SPEED_M_S, ROUGH_SPEED_M_S, MAX_SPEED_M_S = 0.15, 1.2, 4.0
# A velocity is seldom this many times the speed around it.
SPEED_MARGIN = 3.0
# Odometry errors that grow as a random walk, with time and with distance.
HEADING_WALK_RAD2_S = 0.003**2
HEADING_WALK_RAD2_M = 0.006**2
SLIP_M2_M = 0.03**2
JITTER_M2 = 0.01**2
# How far a lidar localizer strays.
REFERENCE_SIGMA_M = 0.15
# Heavy tails, for sharp turns, wheel slip, being carried and wrong reference poses.
DEGREES_OF_FREEDOM = 4.0


@dataclass(frozen=True, eq=False)
class Motion:
    """Between knots: p' - p = step (u + u') / 2 and u' = turn u, each with its own noise."""

    half_step: Points
    turn: Points
    place_precision: Floats  # zero where knots are not linked
    pace_precision: Floats
    rest_precision: Floats  # (K,) holds a walker's velocity near zero
    link_freedom: float
    reference: Points  # (K,)
    reference_precision: Floats  # (K,) zero where there is none

    @classmethod
    def of(
        cls,
        problem: Problem,
        speed_m_s: Floats,
        drift_rad_s: Floats,
        weight: Floats,
        widening: float,
    ) -> Motion:
        """From each knot's speed and weight, and the rate at which each device's heading drifts.

        Under widened noise the track is still rough. Its heading is then left freer, and its
        links have no heavy tails, which would excuse its jumps.
        """
        knots = problem.knots
        step, wheeled = np.diff(knots.progress), knots.wheeled[1:]
        gap_s = np.maximum(np.abs(np.diff(knots.stamp_s)), 0.05)
        speed_m_s = speed_m_s.clip(
            MIN_SPEED_M_S, ROUGH_SPEED_M_S if widening > 1 else MAX_SPEED_M_S
        )
        walking_m2_s2 = np.maximum(speed_m_s[1:], speed_m_s[:-1]) ** 2 * gap_s / MANOEUVRE_S
        turning_rad2 = widening**2 * HEADING_WALK_RAD2_S * gap_s + HEADING_WALK_RAD2_M * abs(step)
        pace_variance = np.where(wheeled, turning_rad2, walking_m2_s2)
        place_variance = pace_variance * abs(step) ** 2 / 12 + JITTER_M2
        place_variance += np.where(wheeled, SLIP_M2_M * abs(step), 0.0)
        link = problem.linked * np.where(wheeled, 1.0, (weight[1:] + weight[:-1]) / 2)
        known = np.isfinite(knots.reference)
        return cls(
            half_step=np.where(problem.linked, step / 2, 0.0),
            turn=np.exp(1j * wheeled * drift_rad_s[knots.device[1:]] * gap_s),
            place_precision=link / place_variance,
            pace_precision=link / pace_variance,
            rest_precision=~knots.wheeled * weight / (SPEED_MARGIN * speed_m_s) ** 2,
            link_freedom=GAUSSIAN if widening > 1 else DEGREES_OF_FREEDOM,
            reference=np.where(known, knots.reference, 0.0),
            reference_precision=known / REFERENCE_SIGMA_M**2,
        )

    def part(self, knots: Mask) -> Motion:
        """The motion of `Problem.part`."""
        kept = np.flatnonzero(knots)
        link, intact = kept[:-1], np.diff(kept) == 1
        return Motion(
            self.half_step[link],
            self.turn[link],
            self.place_precision[link] * intact,
            self.pace_precision[link] * intact,
            self.rest_precision[kept],
            self.link_freedom,
            self.reference[kept],
            self.reference_precision[kept],
        )


def speeds(problem: Problem, track: Points) -> Floats:
    """Each knot's speed over a few seconds, which evens out the jitter of the estimate."""
    before, after = problem.around(problem.gap_s, SPEED_SPAN_S)
    place, stamp_s = track[:, 0], problem.knots.stamp_s
    path_m = abs(place[after] - place) + abs(place - place[before])
    return np.asarray(path_m / np.maximum(stamp_s[after] - stamp_s[before], 1.0))


class MotionFit:
    def __init__(self, motion: Motion, track: Points) -> None:
        self._motion = motion
        place, self._pace = track.T
        self._slip = place[1:] - place[:-1] - motion.half_step * (self._pace[1:] + self._pace[:-1])
        self._swerve = self._pace[1:] - motion.turn * self._pace[:-1]
        self._stray = place - motion.reference
        link_cost, self._link_trust = student(
            motion.place_precision * abs(self._slip) ** 2
            + motion.pace_precision * abs(self._swerve) ** 2,
            motion.link_freedom,
        )
        stray_cost, self._reference_trust = student(
            motion.reference_precision * abs(self._stray) ** 2, DEGREES_OF_FREEDOM
        )
        self.costs: Floats = stray_cost + 0.5 * motion.rest_precision * abs(self._pace) ** 2
        self.costs[1:] += link_cost

    def chain(self) -> Chain:
        motion, count = self._motion, len(self._pace)
        half, turn = motion.half_step, motion.turn
        firm = motion.place_precision * self._link_trust
        steady = motion.pace_precision * self._link_trust
        held = motion.reference_precision * self._reference_trust

        pull = np.empty((count, 2), complex)
        pull[:, 0], pull[:, 1] = -held * self._stray, -motion.rest_precision * self._pace
        slip, swerve = firm * self._slip, steady * self._swerve
        pull[:-1, 0] += slip
        pull[1:, 0] -= slip
        pull[:-1, 1] += half.conj() * slip + turn.conj() * swerve
        pull[1:, 1] += half.conj() * slip - swerve

        # The Hermitian matrix over (p, u, p', u') by its lower diagonals: [knot, column, below].
        lower = np.zeros((count, 2, KNOT_SIZE), complex)
        lower[:, 0, 0], lower[:, 1, 0] = held, motion.rest_precision
        lever, arm = firm * half.conj(), firm * abs(half) ** 2
        for side, sign in ((slice(None, -1), 1), (slice(1, None), -1)):
            lower[side, 0, 0] += firm
            lower[side, 1, 0] += arm + steady
            lower[side, 0, 1] += sign * lever
        lower[:-1, 0, 2], lower[:-1, 0, 3] = -firm, lever
        lower[:-1, 1, 1], lower[:-1, 1, 2] = -lever.conj(), arm - steady * turn

        # A complex entry a + ib is the real block [[a, -b], [b, a]].
        band = np.zeros((count, 2, 2, BANDS))
        band[:, :, 0, 0::2] = band[:, :, 1, 0::2] = lower.real
        band[:, :, 0, 1::2], band[:, :, 1, 1:-1:2] = lower.imag, -lower.imag[:, :, 1:]
        return Chain(band.reshape(count, KNOT_SIZE, BANDS), pull.view(float))
