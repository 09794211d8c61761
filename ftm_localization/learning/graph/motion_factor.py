"""The factors on the track alone: motion between nodes, and reference poses."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ftm_localization.learning.graph.factor_graph import FactorGraph, take
from ftm_localization.learning.graph.noise import REFERENCE, ROTATION, TRANSLATION, Noise
from ftm_localization.learning.graph.normal_equations import BANDS, Chain
from ftm_localization.learning.graph.priors import GAUSSIAN, student
from ftm_localization.learning.graph.state import NODE_SIZE
from ftm_localization.model.arrays import Floats, Mask, Points

# A walker's velocity changes by about its own size in this time. In a small site the turns are
# tighter, and the keyframes follow them less well, so the site's scale shortens it twice over.
MANOEUVRE_S = 4.0
SPEED_SPAN_S = 5.0
MIN_SPEED_M_S, MAX_SPEED_M_S = 0.15, 4.0
# A velocity is seldom this many times the speed around it.
SPEED_MARGIN = 3.0
# Even at a standstill a gyro drifts, and an antenna shakes.
HEADING_WALK_RAD2_S, JITTER_M2 = 0.002**2, 0.01**2
# A heading's drift is taken from turns up to this size, and as none until about this long.
MAX_DRIFT_RAD, DRIFT_PRIOR_S = 0.2, 30.0
# How far a lidar localizer strays.
REFERENCE_SIGMA_M = 0.15
# Heavy tails, for sharp turns, wheel slip, being carried and wrong reference poses.
DEGREES_OF_FREEDOM = 4.0
# A phone that shifts in a pocket reports a sharp turn that its bearer never made. So beyond this
# turn, a large error costs only the second share of what it would, and a small one the same.
SHARP_TURN_RAD, MIN_TAIL = 0.7, 0.15
# The errors of a step's length and heading, where odometry is hardly believed.
LOOSE_SHARE, LOOSE_RAD = 0.3, 0.7


@dataclass(frozen=True, eq=False)
class Links:
    """Between nodes: p' - p = step (u + u') / 2 and u' = turn u, each with its own noise."""

    half_step: Points
    turn: Points
    position_precision: Floats
    velocity_precision: Floats

    @cached_property
    def bands(self) -> Floats:
        """(2, K - 1, NODE_SIZE, BANDS) what a link adds to the chain, at its start and its end."""
        firm, steady = self.position_precision, self.velocity_precision
        lever, arm = firm * self.half_step.conj(), firm * abs(self.half_step) ** 2
        # The Hermitian matrix over (p, u, p', u') by its lower diagonals: [column, below].
        lower = np.zeros((2, len(firm), 2, NODE_SIZE), complex)
        lower[:, :, 0, 0], lower[:, :, 1, 0], lower[:, :, 0, 1] = (
            firm,
            arm + steady,
            (lever, -lever),
        )
        lower[0, :, 0, 2], lower[0, :, 0, 3] = -firm, lever
        lower[0, :, 1, 1], lower[0, :, 1, 2] = -lever.conj(), arm - steady * self.turn
        # A complex entry a + ib is the real block [[a, -b], [b, a]].
        band = np.zeros((2, len(firm), 2, 2, BANDS))
        band[..., 0, 0::2] = band[..., 1, 0::2] = lower.real
        band[..., 0, 1::2], band[..., 1, 1:-1:2] = lower.imag, -lower.imag[..., 1:]
        return band.reshape(2, len(firm), NODE_SIZE, BANDS)


@dataclass(frozen=True, eq=False)
class Motion:
    links: Links
    link_weight: Floats  # zero where nodes are not linked
    link_freedom: Floats
    is_sharp: Mask  # the odometry turns there
    rest_precision: Floats  # (K,) holds a walker's velocity near zero
    reference: Points  # (K,)
    reference_precision: Floats  # (K,) zero where there is none

    @classmethod
    def of(cls, graph: FactorGraph, noise: Noise, speed_m_s: Floats, weight: Floats) -> Motion:
        """From each node's speed, and how much its ranges count."""
        nodes = graph.nodes
        step, has_odometry = np.diff(nodes.progress), nodes.has_odometry[1:]
        gap_s = np.maximum(np.abs(np.diff(nodes.stamp_s)), 0.05)
        speed_m_s = speed_m_s.clip(MIN_SPEED_M_S * graph.scale, MAX_SPEED_M_S)
        walking_m2_s2 = (
            np.maximum(speed_m_s[1:], speed_m_s[:-1]) ** 2 * gap_s / (MANOEUVRE_S * graph.scale**2)
        )
        slip_m2, turning_rad2 = noise.odometry.step_variances(abs(step), np.diff(nodes.turned_rad))
        learned = noise.motion_scale[nodes.device].T ** 2
        sharpness = has_odometry * (np.diff(nodes.turned_rad) / SHARP_TURN_RAD) ** 2
        turning_rad2 += HEADING_WALK_RAD2_S * gap_s
        # False turns are no reason to doubt the heading along the straight parts.
        turning_rad2 *= np.where(sharpness > 1, 1.0, learned[ROTATION, 1:])
        velocity_variance = np.where(has_odometry, turning_rad2, walking_m2_s2)
        position_variance = velocity_variance * abs(step) ** 2 / 12 + JITTER_M2 * graph.scale**2
        position_variance += has_odometry * learned[TRANSLATION, 1:] * slip_m2
        # Where the ranges count for less, a walker's motion does too, or it would cut every corner.
        firmness = np.where(has_odometry, 1.0, (weight[1:] + weight[:-1]) / 2)
        tail = MIN_TAIL + (1 - MIN_TAIL) / (1 + sharpness**2)
        firmness, known = firmness / tail, np.isfinite(nodes.reference)
        return cls(
            links=Links(
                half_step=np.where(graph.linked, step / 2, 0.0),
                turn=np.ones(len(step), complex),
                position_precision=firmness / position_variance,
                velocity_precision=firmness / velocity_variance,
            ),
            link_weight=np.where(has_odometry, tail, 1 / noise.temperature) * graph.linked,
            link_freedom=np.full(len(step), DEGREES_OF_FREEDOM),
            is_sharp=sharpness > 1,
            rest_precision=~nodes.has_odometry
            * weight
            / (noise.temperature * (SPEED_MARGIN * speed_m_s) ** 2),
            reference=np.where(known, nodes.reference, 0.0),
            reference_precision=known
            / (learned[REFERENCE] * (REFERENCE_SIGMA_M * graph.scale) ** 2),
        )

    def drifting(self, graph: FactorGraph, track: Points) -> Motion:
        """With each odometry's frame turning against the map's at its mean rate on this track."""
        rate_rad_s = drift_rad_s(graph, track)[graph.nodes.device]
        turn_rad = graph.nodes.has_odometry * rate_rad_s * graph.gap_s
        return replace(self, links=replace(self.links, turn=np.exp(1j * turn_rad[1:])))

    def widened(self, factor: float) -> Motion:
        """For a rough track: heavy tails would excuse its jumps, and stay only at sharp turns."""
        weight = self.link_weight / np.where(self.rest_precision[1:] > 0, 1.0, factor)
        freedom = np.where(self.is_sharp, self.link_freedom, GAUSSIAN)
        return replace(self, link_freedom=freedom, link_weight=weight)

    def loosened(self, graph: FactorGraph) -> Motion:
        """With odometry that gives little more than the length of each step."""
        driven, links = graph.nodes.has_odometry[1:], self.links
        slip_m = LOOSE_SHARE * (graph.odometer_m[1:] + graph.scale)
        links = replace(
            links,
            position_precision=np.where(driven, slip_m**-2.0, links.position_precision),
            velocity_precision=np.where(driven, LOOSE_RAD**-2, links.velocity_precision),
        )
        return replace(self, links=links)

    def without(self, nodes: Mask, references: Mask) -> Motion:
        """With nothing said about these nodes, and without these reference poses."""
        return replace(
            self,
            link_weight=self.link_weight * ~(nodes[1:] | nodes[:-1]),
            rest_precision=self.rest_precision * ~nodes,
            reference_precision=self.reference_precision * ~(nodes | references),
        )

    def part(self, nodes: Mask) -> Motion:
        """The motion of `FactorGraph.part`."""
        kept = np.flatnonzero(nodes)
        link, intact = kept[:-1], np.diff(kept) == 1
        return Motion(
            take(self.links, link),
            self.link_weight[link] * intact,
            self.link_freedom[link],
            self.is_sharp[link],
            self.rest_precision[kept],
            self.reference[kept],
            self.reference_precision[kept],
        )


def drift_rad_s(graph: FactorGraph, track: Points) -> Floats:
    """(D,) the mean rate at which the odometry's frame turns against the map's."""
    link = graph.linked & graph.nodes.has_odometry[1:]
    device, rotation = graph.nodes.device[1:][link], track[:, 1]
    turn_rad = np.angle(rotation[1:] * rotation[:-1].conj())[link]
    total_rad, elapsed_s = (
        np.bincount(device, each, graph.device_count)
        for each in (turn_rad * (abs(turn_rad) < MAX_DRIFT_RAD), graph.gap_s[1:][link])
    )
    return np.asarray(total_rad / (elapsed_s + DRIFT_PRIOR_S))


def speeds(graph: FactorGraph, track: Points) -> Floats:
    """Each node's speed over a few seconds, which evens out the jitter of the state."""
    before, after = graph.around(graph.gap_s, SPEED_SPAN_S * graph.scale)
    position, stamp_s = track[:, 0], graph.nodes.stamp_s
    path_m = np.abs(position[after] - position) + np.abs(position - position[before])
    speed_m_s = path_m / np.maximum(stamp_s[after] - stamp_s[before], 1.0)
    return np.asarray(np.maximum(speed_m_s, graph.nodes.min_speed_m_s))


class MotionFit:
    def __init__(self, motion: Motion, track: Points) -> None:
        self._motion, links = motion, motion.links
        position, velocity = track[:, 0], track[:, 1]
        self._velocity, self._stray = velocity, position - motion.reference
        self._slip = position[1:] - position[:-1] - links.half_step * (velocity[1:] + velocity[:-1])
        self._swerve = velocity[1:] - links.turn * velocity[:-1]
        link_cost, link_trust = student(
            links.position_precision * abs(self._slip) ** 2
            + links.velocity_precision * abs(self._swerve) ** 2,
            motion.link_freedom,
        )
        self._link_trust = motion.link_weight * link_trust
        stray_cost, self._reference_trust = student(
            motion.reference_precision * abs(self._stray) ** 2, DEGREES_OF_FREEDOM
        )
        self.costs: Floats = stray_cost + 0.5 * motion.rest_precision * abs(velocity) ** 2
        self.costs[1:] += motion.link_weight * link_cost

    def chain(self) -> Chain:
        motion, links, trust = self._motion, self._motion.links, self._link_trust
        held = motion.reference_precision * self._reference_trust
        pull = np.empty((len(held), 2), complex)
        pull[:, 0], pull[:, 1] = -held * self._stray, -motion.rest_precision * self._velocity
        slip = trust * links.position_precision * self._slip
        swerve = trust * links.velocity_precision * self._swerve
        levered = links.half_step.conj() * slip
        pull[:-1, 0] += slip
        pull[1:, 0] -= slip
        pull[:-1, 1] += levered + links.turn.conj() * swerve
        pull[1:, 1] += levered - swerve

        band = np.zeros((len(held), NODE_SIZE, BANDS))
        band[:, :2, 0], band[:, 2:, 0] = held[:, None], motion.rest_precision[:, None]
        starts, ends = trust[:, None, None] * links.bands
        band[:-1] += starts
        band[1:] += ends
        return Chain(band, pull.view(float))
