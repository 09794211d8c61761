"""Put agents on a site and record what their radios and wheels report."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats, Ints, Mask, Records
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.calibration import DEFAULT_HEIGHT_M, Calibration
from ftm_localization.model.floors import HPA_PER_M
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
from ftm_localization.simulation.motion import move, move_through, poses_at
from ftm_localization.simulation.radio import (
    FLOOR_LAYOUTS,
    POWER_DB,
    Radio,
    draw_calibration,
    free_signal_dbm,
    shadow_db,
    wall_excess_m,
)
from ftm_localization.simulation.site import Site

CHUNK_S = 600.0
BURSTS_SHARE = 0.4  # of a scan period that the radio spends ranging, one AP after another
MAX_BURSTS_S = 0.5
REFERENCE_SIGMAS = (0.05, 0.05, 0.01)  # a lidar localizer's x, y and yaw
# The weather swings the pressure by this much over hours, and a phone's barometer has this noise.
WEATHER_HPA, WEATHER_S, BAROMETER_NOISE_HPA = 3.0, 7200.0, 0.025


@dataclass(frozen=True, eq=False)
class Run:
    """A recording with its truth. Poses are the base's, at the time of each scan."""

    scans: list[Scan]
    tracks: dict[str, PoseSeries]
    calibrations: dict[str, Calibration]
    floors: dict[str, Floats]  # at the time of each pose, and fractional between two floors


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
    floors = {name: np.concatenate([chunk.floors[name] for chunk in chunks]) for name in tracks}
    scans = [scan for chunk in chunks for scan in chunk.scans]
    return Run(scans, tracks, chunks[0].calibrations, floors)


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
        floors = {
            device: recorder.floor_at(tracks[device].stamp_s - start_s)
            for device, recorder in recorders.items()
        }
        yield Run(sorted(scans, key=lambda scan: scan.stamp_s), tracks, calibrations, floors)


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
        self.floor = np.array([ap.floor or 0 for ap in aps] + [0] * carried)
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
        site, duration_s = world.site, world.duration_s
        if site.building:
            moved = move_through(site, site.building, agent, duration_s, self._rng)
            self._poses, self._odometry, self._floor = moved
        else:
            self._poses, self._odometry = move(site, agent, duration_s, kidnaps, self._rng)
            self._floor = np.zeros(len(self._poses))
        self._gain_db, self._weather_phase = hardware.normal(0.0, (2 * POWER_DB, np.pi))
        self._sent = 0

    def floor_at(self, time_s: Floats) -> Floats:
        return poses_at(self._floor[:, None], time_s)[:, 0].round(9)

    def until(self, end_s: float) -> tuple[list[Scan], PoseSeries]:
        world, agent = self._world, self._agent
        sequence = np.arange(self._sent, math.floor(end_s / agent.scan_period_s + 1e-9))
        self._sent += len(sequence)
        time_s = (sequence + 1) * agent.scan_period_s
        stamp_s, poses = world.start_s + time_s, poses_at(self._poses, time_s)
        ranges, counts = self._ranges(time_s, poses)
        odometry = _wrapped(poses_at(self._odometry, time_s)).tolist()
        ends, floors = counts.cumsum().tolist(), self.floor_at(time_s)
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
                floor=int(floor) if agent.knows_floor and floor.is_integer() else None,
                pressure_hpa=pressure_hpa,
            )
            for stamp, number, pose, begin, end, floor, pressure_hpa in zip(
                stamp_s.tolist(),
                sequence.tolist(),
                odometry,
                [0, *ends],
                ends,
                floors.tolist(),
                self._pressures_hpa(time_s, floors).tolist(),
            )
        ]
        return scans, PoseSeries(stamp_s, _wrapped(poses))

    def _pressures_hpa(self, time_s: Floats, floors: Floats) -> Floats:
        if not self._agent.barometer:
            return np.full(len(time_s), np.nan)
        building = self._world.site.building
        weather_hpa = 1010.0 + WEATHER_HPA * np.sin(time_s / WEATHER_S + self._weather_phase)
        risen_m = floors * (building.storey_m if building else 0.0)
        pressure_hpa = self._rng.normal(weather_hpa - HPA_PER_M * risen_m, BAROMETER_NOISE_HPA)
        return np.asarray(np.round(pressure_hpa, 3))

    def _paths(
        self, time_s: Floats, antenna: Floats, ap: Ints, ap_place: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """For each path, its straight length, its slabs' delay and its loss of signal."""
        world, building = self._world, self._world.site.building
        level_m = np.hypot(*(antenna - ap_place).T)
        if building is None:
            none = np.zeros(len(ap))
            return np.hypot(level_m, world.z_m[ap] - self._agent.height_m), none, none
        floor = self.floor_at(time_s)
        own_m = floor * building.storey_m + self._agent.height_m
        ap_m = world.floor[ap] * building.storey_m + world.z_m[ap]
        ap_place = np.where(np.isfinite(ap_place), ap_place, 0.0)
        loss_db, delay_m = building.through_slabs(np.c_[antenna, own_m], np.c_[ap_place, ap_m])
        for each in np.unique(floor.round()):
            on = floor.round() == each
            loss_db[on] += shadow_db(world.site, ap[on], ap_place[on], antenna[on], int(each))
        return np.hypot(level_m, ap_m - own_m), delay_m, loss_db - self._gain_db

    def _asked(self, scan_s: Floats, places: Floats, ap_places: Floats) -> tuple[Ints, Mask]:
        """(T, aps_per_scan) the nearest APs, or in a building the strongest, and which answer."""
        radio, (scans, aps) = self._world.radio, ap_places.shape[:2]
        remoteness, limit = np.linalg.norm(ap_places - places[:, None], axis=2), radio.reach_m
        if self._world.site.building:
            scan, ap = np.divmod(np.arange(scans * aps), aps)
            length_m, _, loss_db = self._paths(scan_s[scan], places[scan], ap, ap_places[scan, ap])
            remoteness = (loss_db - free_signal_dbm(length_m)).reshape(scans, aps)
            limit = -radio.sensitivity_dbm
        asked = np.sort(remoteness.argsort(axis=1)[:, : radio.aps_per_scan], axis=1)
        return asked, np.take_along_axis(remoteness, asked, axis=1) <= limit

    def _ranges(self, scan_s: Floats, scan_poses: Floats) -> tuple[Records, Ints]:
        """The ranges of all these scans end to end, and how many each has."""
        world, agent, radio = self._world, self._agent, self._world.radio
        ap_places = world.places(scan_s)
        nearest, heard = self._asked(scan_s, scan_poses[:, :2], ap_places)
        counts = heard.sum(axis=1)
        scan, ap = heard.nonzero()[0], nearest[heard]
        still_to_come = (counts[:, None] - heard.cumsum(axis=1))[heard]
        burst_s = min(BURSTS_SHARE * agent.scan_period_s, MAX_BURSTS_S) / radio.aps_per_scan
        time_s = scan_s[scan] - still_to_come * burst_s

        base = poses_at(self._poses, time_s)
        arm = complex(*agent.antenna_offset_m) * np.exp(1j * base[:, 2])
        antenna, ap_place = base[:, :2] + np.column_stack([arm.real, arm.imag]), ap_places[scan, ap]
        length_m, delay_m, loss_db = self._paths(time_s, antenna, ap, ap_place)
        distance_m = length_m + delay_m + world.offset_m[ap]
        refills_s = [event.at_s for event in world.events if isinstance(event, RefillRacks)]
        layouts, excess_m = np.searchsorted(refills_s, time_s), np.empty(len(ap))
        if world.site.building:
            layouts += FLOOR_LAYOUTS * (self.floor_at(time_s).round().astype(int) + 1)
        for layout in np.unique(layouts):
            now = layouts == layout
            excess_m[now] = wall_excess_m(world.site, ap[now], ap_place[now], antenna[now], layout)

        ranges = radio.measure(distance_m, excess_m, self.calibration, self._rng, loss_db)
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
