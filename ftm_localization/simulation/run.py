"""Put agents on a site and record what their radios and wheels report."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats, Ints, Records
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.calibration import DEFAULT_HEIGHT_M, Calibration
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.pose_history import wrapped
from ftm_localization.model.scan import Scan
from ftm_localization.simulation.agent import Agent
from ftm_localization.simulation.events import (
    Event,
    Hotspot,
    Kidnap,
    MoveAp,
    Outage,
    RefillRacks,
    RemoveAp,
)
from ftm_localization.simulation.motion import move, poses_at
from ftm_localization.simulation.radio import Radio, draw_calibration, wall_excess_m
from ftm_localization.simulation.site import Site

CHUNK_S = 600.0
BURSTS_SHARE = 0.4  # of a scan period that the radio spends ranging, one AP after another
MAX_BURSTS_S = 0.5
REFERENCE_SIGMAS = (0.05, 0.05, 0.01)  # a lidar localizer's x, y and yaw


@dataclass(frozen=True, eq=False)
class Run:
    """A recording with its truth. Poses are the base's, at the time of each scan."""

    scans: list[Scan]
    tracks: dict[str, PoseSeries]
    calibrations: dict[str, Calibration]


def simulate(
    site: Site,
    agents: Sequence[Agent] = (Agent(),),
    duration_s: float = 300.0,
    seed: int = 0,
    *,
    radio: Radio = Radio(),
    events: Sequence[Event] = (),
    start_s: float = 0.0,
) -> Run:
    """Record one run. Another seed gives other routes and noise, with the same devices."""
    chunks = list(
        simulate_chunks(site, agents, duration_s, seed, radio=radio, events=events, start_s=start_s)
    )
    tracks = {
        agent.device: PoseSeries(
            np.concatenate([chunk.tracks[agent.device].stamp_s for chunk in chunks]),
            np.concatenate([chunk.tracks[agent.device].pose for chunk in chunks]),
        )
        for agent in agents
    }
    return Run([scan for chunk in chunks for scan in chunk.scans], tracks, chunks[0].calibrations)


def simulate_chunks(
    site: Site,
    agents: Sequence[Agent],
    duration_s: float,
    seed: int = 0,
    *,
    radio: Radio = Radio(),
    events: Sequence[Event] = (),
    start_s: float = 0.0,
) -> Iterator[Run]:
    """The same run as `simulate` gives, in pieces of CHUNK_S, so that days fit in memory."""
    world = _World(site, radio, events, duration_s, seed, start_s)
    recorders = {agent.device: _Recorder(world, agent) for agent in agents}
    calibrations = {device: recorder.calibration for device, recorder in recorders.items()}
    for chunk in range(math.ceil(duration_s / CHUNK_S)):
        scans, tracks = [], {}
        for device, recorder in recorders.items():
            heard, tracks[device] = recorder.until(min(duration_s, (chunk + 1) * CHUNK_S))
            scans += heard
        yield Run(sorted(scans, key=lambda scan: scan.stamp_s), tracks, calibrations)


class _World:
    """Where every AP is at each moment of a run."""

    def __init__(
        self,
        site: Site,
        radio: Radio,
        events: Sequence[Event],
        duration_s: float,
        seed: int,
        start_s: float,
    ) -> None:
        self.site, self.radio, self.duration_s = site, radio, duration_s
        self.seed, self.start_s = seed, start_s
        self.events = sorted(events, key=lambda event: getattr(event, "at_s", 0.0))
        self._carried = {
            event.bssid: move(site, Agent(), duration_s, (), self.rng(event.bssid))[0]
            for event in events
            if isinstance(event, Hotspot)
        }
        aps, carried = site.access_points, len(self._carried)
        self._names = [*(ap.bssid for ap in aps), *self._carried]
        self.bssids = np.array([bssid_number(name) for name in self._names])
        self.z_m = np.array([ap.z for ap in aps] + [DEFAULT_HEIGHT_M] * carried, float)
        self.offset_m = np.array([ap.offset_m for ap in aps] + [0.0] * carried)
        self._places = np.array([ap.position for ap in aps] + [(0.0, 0.0)] * carried)

    def rng(self, name: str) -> np.random.Generator:
        return np.random.default_rng([self.site.seed, self.seed, zlib.crc32(name.encode())])

    def places(self, time_s: Floats) -> Floats:
        """(T, APs, 2), and infinitely far where an AP cannot be heard."""
        places = np.tile(self._places, (len(time_s), 1, 1))
        for bssid, poses in self._carried.items():
            places[:, self._names.index(bssid)] = poses_at(poses, time_s)[:, :2]
        for event in self.events:
            if isinstance(event, MoveAp | RemoveAp):
                to = event.to if isinstance(event, MoveAp) else np.inf
                places[time_s >= event.at_s, self._names.index(event.bssid)] = to
        for event in self.events:
            if isinstance(event, Outage):
                places[(time_s >= event.at_s) & (time_s < event.at_s + event.duration_s)] = np.inf
        return places


class _Recorder:
    """One agent's scans, a stretch of time after another."""

    def __init__(self, world: _World, agent: Agent) -> None:
        self._world, self._agent, self._rng = world, agent, world.rng(agent.device)
        hardware = np.random.default_rng([world.site.seed, zlib.crc32(agent.device.encode())])
        self.calibration = agent.calibration or draw_calibration(hardware)
        kidnaps = [e for e in world.events if isinstance(e, Kidnap) and e.device == agent.device]
        self._poses, self._odometry = move(world.site, agent, world.duration_s, kidnaps, self._rng)
        self._sent = 0

    def until(self, end_s: float) -> tuple[list[Scan], PoseSeries]:
        world, agent = self._world, self._agent
        sequence = np.arange(self._sent, math.floor(end_s / agent.scan_period_s + 1e-9))
        self._sent += len(sequence)
        time_s = (sequence + 1) * agent.scan_period_s
        stamp_s, poses = world.start_s + time_s, poses_at(self._poses, time_s)
        ranges, counts = self._ranges(time_s, poses)
        odometry = _wrapped(poses_at(self._odometry, time_s)).tolist()
        ends = counts.cumsum().tolist()
        scans = [
            Scan(
                agent.device,
                stamp,
                ranges[begin:end],
                f"simulation-{world.seed}",
                number,
                None if agent.base == "walker" else tuple(pose),
                antenna_offset_m=agent.antenna_offset_m,
                height_m=agent.height_m,
            )
            for stamp, number, pose, begin, end in zip(
                stamp_s.tolist(), sequence.tolist(), odometry, [0, *ends], ends
            )
        ]
        return scans, PoseSeries(stamp_s, _wrapped(poses))

    def _ranges(self, scan_s: Floats, scan_poses: Floats) -> tuple[Records, Ints]:
        """The ranges of all these scans end to end, and how many each has."""
        world, agent, radio = self._world, self._agent, self._world.radio
        ap_places = world.places(scan_s)
        apart_m = np.linalg.norm(ap_places - scan_poses[:, None, :2], axis=2)
        nearest = np.sort(apart_m.argsort(axis=1)[:, : radio.aps_per_scan], axis=1)
        heard = np.take_along_axis(apart_m, nearest, axis=1) <= radio.reach_m
        counts = heard.sum(axis=1)
        scan, ap = heard.nonzero()[0], nearest[heard]
        still_to_come = (counts[:, None] - heard.cumsum(axis=1))[heard]
        burst_s = min(BURSTS_SHARE * agent.scan_period_s, MAX_BURSTS_S) / radio.aps_per_scan
        time_s = scan_s[scan] - still_to_come * burst_s

        base = poses_at(self._poses, time_s)
        arm = complex(*agent.antenna_offset_m) * np.exp(1j * base[:, 2])
        antenna, ap_place = base[:, :2] + np.column_stack([arm.real, arm.imag]), ap_places[scan, ap]
        level_m = np.hypot(*(antenna - ap_place).T)
        distance_m = np.hypot(level_m, world.z_m[ap] - agent.height_m) + world.offset_m[ap]
        refills_s = [event.at_s for event in world.events if isinstance(event, RefillRacks)]
        layouts, excess_m = np.searchsorted(refills_s, time_s), np.empty(len(ap))
        for layout in np.unique(layouts):
            now = layouts == layout
            excess_m[now] = wall_excess_m(world.site, ap[now], ap_place[now], antenna[now], layout)

        ranges = radio.measure(distance_m, excess_m, self.calibration, self._rng)
        ranges["stamp_s"], ranges["bssid"] = world.start_s + time_s, world.bssids[ap]
        if agent.base != "walker":
            odometry = _wrapped(poses_at(self._odometry, time_s))
            ranges["odom_x"], ranges["odom_y"], ranges["odom_yaw"] = odometry.T
        if agent.reference:
            seen = _wrapped(self._rng.normal(base, REFERENCE_SIGMAS))
            ranges["reference_x"], ranges["reference_y"], ranges["reference_yaw"] = seen.T
        return ranges, counts


def _wrapped(poses: Floats) -> Floats:
    return np.column_stack([poses[:, :2], wrapped(poses[:, 2])])
