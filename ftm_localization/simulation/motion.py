"""True tracks, and the odometry that drifts along them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ftm_localization.model.arrays import Floats
from ftm_localization.simulation.agent import Agent
from ftm_localization.simulation.building import Building
from ftm_localization.simulation.events import Kidnap
from ftm_localization.simulation.site import Site

STEP_S = 0.1
WANDER_M = 1.2  # nobody passes a waypoint twice at the very same spot
TURN_RATE_RAD_S = 1.0
CORNER_TIME_S = 0.6  # over which a walker rounds a corner
HOLONOMIC_SWING_TIME_S = 15.0
KIDNAP_DISTANCE_M = 10.0
STAIRS_M_S, FLIGHT_M = 0.3, 3.0  # the rate of climb, and how far the landing is
LIFT_M_S, LIFT_DOORS_S = 1.0, 4.0
# Good wheel odometry: a worn tyre, unequal wheels, and slip that grows with the root of travel.
SCALE_SIGMA = 0.015
CURVE_SIGMA_RAD_PER_M = 0.002
SLIP_M_PER_ROOT_M = 0.01
YAW_SLIP_RAD_PER_ROOT_M = 0.005


def move(
    site: Site,
    agent: Agent,
    duration_s: float,
    kidnaps: Sequence[Kidnap],
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """The base's true and odometry poses at every STEP_S, each (N, 3) with an unwrapped yaw."""
    steps = math.ceil(duration_s / STEP_S) + 1
    first = _leg(site, agent, agent.route, steps, rng)
    poses = np.vstack([np.repeat(first[:1], round(agent.wait_s / STEP_S), axis=0), first])[:steps]
    carried = []
    for kidnap in sorted(kidnaps, key=lambda event: event.at_s):
        step = max(1, round(kidnap.at_s / STEP_S))
        if step < steps:
            start = kidnap.to or _far_from(site, poses[step, :2], rng)
            route = _tour(site, start, agent.speed_m_s * duration_s, rng)
            poses[step:] = _leg(site, agent, route, steps - step, rng)
            carried.append(step - 1)
    return poses, _odometry(poses, carried, agent.odometry_drift, rng)


def move_through(
    site: Site, building: Building, agent: Agent, duration_s: float, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """As `move`, over a building's floors. Then the floor at every step, fractional between two."""
    floors = list(agent.floors or range(building.floors))
    shaft = building.lift if agent.takes_lift else building.stairs
    rides = [_ride(building, agent, *pair) for pair in pairwise(floors)]
    steps = math.ceil(duration_s / STEP_S) + 1
    stay_s = max(duration_s - STEP_S * sum(len(ride) for ride in rides), STEP_S) / len(floors)
    start, parts = tuple(rng.choice(site.waypoints)), []
    for floor, ride in zip(floors, rides):
        route = _tour(site, start, agent.speed_m_s * stay_s, rng)
        ways = [[*route[:end], shaft] for end in range(len(route), 1, -1)]
        way = next((each for each in ways if _knots(agent, each)[0][-1] <= stay_s), ways[-1])
        stay = _leg(site, agent, way, math.ceil(_knots(agent, way)[0][-1] / STEP_S) + 1, rng)
        parts += [np.c_[stay, np.full(len(stay), floor)], np.r_[stay[-1], 0.0] + ride]
        start = tuple(stay[-1, :2])
    route = _tour(site, start, agent.speed_m_s * duration_s, rng)
    parts.append(np.c_[_leg(site, agent, route, steps, rng), np.full(steps, floors[-1])])
    track = np.vstack(parts)[:steps]
    poses = np.c_[track[:, :2], _turned_gently(track[:, 2])]
    return poses, _odometry(poses, [], agent.odometry_drift, rng), track[:, 3]


def _ride(building: Building, agent: Agent, first: int, last: int) -> Floats:
    """(N, 4) the change of pose, and the floor, at each step in the lift or on the stairs."""
    rise_m = abs(last - first) * building.storey_m
    steps = math.ceil(rise_m / (LIFT_M_S if agent.takes_lift else STAIRS_M_S) / STEP_S)
    floor = np.linspace(first, last, steps)
    if agent.takes_lift:
        floor = np.pad(floor, round(LIFT_DOORS_S / STEP_S), "edge")
    out_m = (not agent.takes_lift) * FLIGHT_M * abs(np.sin(np.pi * floor))
    return np.column_stack([out_m, np.zeros((len(floor), 2)), floor])


def _turned_gently(yaw: Floats) -> Floats:
    """Each stay has a heading of its own, and the turn from one to the next takes a while."""
    return np.asarray(gaussian_filter1d(np.unwrap(yaw), 2.0, mode="nearest"))


def poses_at(poses: Floats, time_s: Floats) -> Floats:
    """Interpolate poses that are STEP_S apart."""
    steps = np.clip(time_s / STEP_S, 0, len(poses) - 1)
    before = np.minimum(steps.astype(int), len(poses) - 2)
    share = (steps - before)[:, None]
    return np.asarray((1 - share) * poses[before] + share * poses[before + 1])


def _far_from(site: Site, place: Floats, rng: np.random.Generator) -> tuple[float, float]:
    distance_m = np.hypot(*(site.waypoints - place).T)
    x, y = rng.choice(site.waypoints[distance_m >= min(KIDNAP_DISTANCE_M, distance_m.max())])
    return x, y


def _tour(
    site: Site, start: tuple[float, float], length_m: float, rng: np.random.Generator
) -> list[tuple[float, float]]:
    """Always go on to the neighbour visited longest ago, which soon covers the whole site."""
    here = int(np.hypot(*(site.waypoints - start).T).argmin())
    last_visit = Counter({here: 1})
    route = [start]
    while length_m > 0:
        here = min(site.neighbours[here], key=lambda near: last_visit[near] + rng.random())
        last_visit[here] = len(route) + 1
        x, y = site.waypoints[here] + rng.uniform(-WANDER_M, WANDER_M, 2)
        length_m -= math.dist(route[-1], (x, y))
        route.append((x, y))
    return route


def _leg(
    site: Site,
    agent: Agent,
    route: Sequence[tuple[float, float]],
    steps: int,
    rng: np.random.Generator,
) -> Floats:
    """Follow a route, or tour from a random waypoint."""
    time_s = np.arange(steps) * STEP_S
    if not len(route):
        route = _tour(site, tuple(rng.choice(site.waypoints)), agent.speed_m_s * time_s[-1], rng)
    points = np.array(route, float)
    if len(points) == 1:
        return np.tile([*points[0], rng.uniform(-np.pi, np.pi)], (steps, 1))
    knot_s, knots = _knots(agent, route)
    poses = np.column_stack([np.interp(time_s, knot_s, column) for column in knots.T])
    if agent.base != "differential":
        poses = gaussian_filter1d(poses, CORNER_TIME_S / STEP_S, axis=0, mode="nearest")
    if agent.base == "holonomic":
        swing = np.sin(np.minimum(time_s, knot_s[-1]) / HOLONOMIC_SWING_TIME_S)
        poses[:, 2] = rng.uniform(-np.pi, np.pi) + np.pi * swing
    return poses


def _knots(agent: Agent, route: Sequence[tuple[float, float]]) -> tuple[Floats, Floats]:
    """The time and the pose at each end of each straight stretch."""
    points = np.array(route, float)
    east_m, north_m = np.diff(points, axis=0).T
    heading = np.unwrap(np.arctan2(north_m, east_m))
    drive_s = np.hypot(east_m, north_m) / agent.speed_m_s
    turns_in_place = agent.base == "differential"
    turn_s = turns_in_place * np.abs(np.diff(heading, prepend=heading[0])) / TURN_RATE_RAD_S
    knots = np.column_stack([np.repeat(points, 2, axis=0)[1:-1], np.repeat(heading, 2)])
    return np.column_stack([turn_s, drive_s]).cumsum(), knots


def _odometry(poses: Floats, carried: list[int], drift: float, rng: np.random.Generator) -> Floats:
    """Add up the steps as the wheels felt them, from the origin of the odometry frame."""
    change = np.diff(poses, axis=0)
    change[carried] = 0.0
    step = (change[:, 0] + 1j * change[:, 1]) * np.exp(-1j * poses[:-1, 2])
    travel_m = np.abs(step)
    scale, turn_scale, curve = drift * rng.normal(size=3)
    slip = drift * rng.normal(size=(3, len(step))) * np.sqrt(travel_m)
    step = step * (1 + SCALE_SIGMA * scale) + SLIP_M_PER_ROOT_M * (slip[0] + 1j * slip[1])
    turn = change[:, 2] * (1 + SCALE_SIGMA * turn_scale)
    turn += CURVE_SIGMA_RAD_PER_M * curve * travel_m + YAW_SLIP_RAD_PER_ROOT_M * slip[2]
    yaw = np.concatenate([[0.0], turn.cumsum()])
    place = np.concatenate([[0.0], (step * np.exp(1j * yaw[:-1])).cumsum()])
    return np.column_stack([place.real, place.imag, yaw])
