"""Buildings: where one can walk, where the walls stand, and where the APs hang."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ftm_localization.errors import FtmError
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus, anchor
from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.floors import MAX_SLAB_DB, MIN_SLAB_DB
from ftm_localization.simulation.building import Building

BAY_M = 6.0  # the building's grid: a waypoint in the middle of each bay, a wall between bays
FLOOR_PER_AP_M2 = 120.0  # an office planned for Wi-Fi coverage
CORRIDOR_PER_AP_M = 6.0
CORRIDOR_AP_SIDE_M = (1.5, 6.0)  # a corridor's APs hang in the rooms on either side
FLOOR_ASPECT = 1.6
AP_OFFSET_SIGMA_M = 0.1
FIRST_BSSID = 0x02_00_00_00_00_01  # locally administered, so no real AP has it
STOREYS_M, SLAB_DELAYS_M = (3.0, 4.5), (0.3, 1.2)
STACKED_SHARE = 0.4  # of the APs hang right above one of the ground floor, on the same riser


@dataclass(frozen=True, eq=False)
class Site:
    """A building with known truth."""

    access_points: tuple[AccessPoint, ...]  # as they really are; the anchors have a survey
    waypoints: Floats  # (W, 2)
    neighbours: tuple[tuple[int, ...], ...]  # of each waypoint
    seed: int  # also fixes the multipath, so that every run on the site meets the same
    building: Building | None = None  # where it has several floors, all of one plan

    @property
    def truth(self) -> ApMap:
        return ApMap(self.access_points)

    @property
    def anchors(self) -> ApMap:
        """What a user would have surveyed."""
        surveyed = (
            replace(anchor(ap.bssid, *ap.survey, ap.survey_z), floor=ap.floor)
            for ap in self.access_points
            if ap.survey
        )
        return ApMap(tuple(surveyed))

    @property
    def unknown(self) -> tuple[AccessPoint, ...]:
        """The APs that are left to be learned."""
        return tuple(ap for ap in self.access_points if ap.survey is None)

    def with_ap(self, bssid: str, **changes: Any) -> Site:
        """Change the fields of one AP, such as its `offset_m` or its `survey`."""
        aps = (replace(ap, **changes) if ap.bssid == bssid else ap for ap in self.access_points)
        return replace(self, access_points=tuple(aps))


def make_site(
    shape: str = "hall",
    aps: int = 10,
    anchors: int = 4,
    seed: int = 0,
    *,
    heights_m: tuple[float, float] = (2.2, 3.0),
    origin: tuple[float, float] = (0.0, 0.0),
) -> Site:
    """Make a `corridor`, `L`, `hall` or `campus` whose size suits its number of APs."""
    if anchors > aps:
        raise FtmError(f"a site of {aps} APs cannot have {anchors} anchors")
    rng = np.random.default_rng([seed, aps])
    bays = _bays(shape, aps)
    waypoints = (bays + 0.5) * BAY_M + origin
    if shape in ("corridor", "L"):
        positions = _beside(waypoints, aps, rng)
    else:
        spots = rng.choice(waypoints, 4 * aps) + rng.uniform(-0.5, 0.5, (4 * aps, 2)) * BAY_M
        positions = spots[rng.permutation(_spread(spots, aps))]
    surveyed = set(_spread(positions, anchors))
    access_points = []
    for index, (x, y) in enumerate(positions.round(3).tolist()):
        bssid, z = bssid_text(FIRST_BSSID + index), round(rng.uniform(*heights_m), 3)
        ap = AccessPoint(bssid, ApStatus.LOCATED, (x, y), z)
        if index in surveyed:
            ap = anchor(bssid, x, y, z)
        access_points.append(replace(ap, offset_m=rng.normal(0.0, AP_OFFSET_SIGMA_M)))
    return Site(tuple(access_points), waypoints, _neighbours(bays), seed)


def make_building(
    shape: str = "hall",
    floors: int = 3,
    aps: int = 10,
    anchors: int | Sequence[int] = 4,
    seed: int = 0,
    *,
    slab_db: tuple[float, float] = (MIN_SLAB_DB, MAX_SLAB_DB),
    atrium: bool = True,
) -> Site:
    """Stack floors of one plan. `aps` and `anchors` are for each, and slabs lose within bounds."""
    rng = np.random.default_rng([seed, aps, floors])
    plans = [make_site(shape, aps, 0, int(each)) for each in rng.integers(2**31, size=floors)]
    places = np.array([[ap.position for ap in plan.access_points] for plan in plans])
    access_points: list[AccessPoint] = []
    for floor, (plan, count) in enumerate(zip(plans, np.broadcast_to(anchors, floors))):
        if count > aps:
            raise FtmError(f"a floor of {aps} APs cannot have {count} anchors")
        below = np.linalg.norm(places[floor, :, None] - places[0], axis=2).argmin(axis=0)
        stacked = rng.random(aps) < STACKED_SHARE
        places[floor, below[stacked]] = places[0, stacked]
        surveyed = _spread(places[floor], count)
        for index, (ap, (x, y)) in enumerate(zip(plan.access_points, places[floor].tolist())):
            bssid = bssid_text(FIRST_BSSID + len(access_points))
            if index in surveyed:
                ap = replace(anchor(bssid, x, y, ap.z), offset_m=ap.offset_m)
            access_points.append(replace(ap, bssid=bssid, position=(x, y), floor=floor))
    stairs, lift, opening = map(tuple, rng.permutation(plans[0].waypoints)[:3].tolist())
    building = Building(
        rng.uniform(*STOREYS_M),
        tuple(rng.uniform(*slab_db, floors - 1).tolist()),
        tuple(rng.uniform(*SLAB_DELAYS_M, floors - 1).tolist()),
        stairs,
        lift,
        opening if atrium else None,
    )
    return replace(plans[0], access_points=tuple(access_points), seed=seed, building=building)


def _bays(shape: str, aps: int) -> Ints:
    """The grid cells that one can walk in, (W, 2). A corridor's come in order along it."""
    length = max(4, round(aps * CORRIDOR_PER_AP_M / BAY_M))
    rows = max(2, round(math.sqrt(aps * FLOOR_PER_AP_M2 / FLOOR_ASPECT) / BAY_M))
    floor = [(i, j) for i in range(round(FLOOR_ASPECT * rows)) for j in range(rows)]
    corner = round(0.6 * length)
    layouts = {
        "corridor": [(i, 0) for i in range(length)],
        "L": [(min(i, corner), max(0, i - corner)) for i in range(length)],
        "hall": floor,
        "campus": [(i, j) for i, j in floor if i % 3 == 0 or j % 2 == 0],  # aisles round blocks
    }
    return np.array(layouts[shape])


def _neighbours(bays: Ints) -> tuple[tuple[int, ...], ...]:
    index = {(i, j): k for k, (i, j) in enumerate(bays.tolist())}
    around = ([(i + 1, j), (i, j + 1), (i - 1, j), (i, j - 1)] for i, j in index)
    return tuple(tuple(index[bay] for bay in near if bay in index) for near in around)


def _beside(line: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Places at fairly even steps along a line of waypoints, on alternate sides of it."""
    along = (np.arange(count) + rng.uniform(0.1, 0.9, count)) / count * (len(line) - 1)
    leg = along.astype(int)
    step = line[leg + 1] - line[leg]
    left = step[:, ::-1] * [-1, 1] / BAY_M
    side_m = rng.uniform(*CORRIDOR_AP_SIDE_M, count) * (-1) ** np.arange(count)
    return np.asarray(line[leg] + (along - leg)[:, None] * step + side_m[:, None] * left)


def _spread(points: Floats, count: int) -> list[int]:
    """Choose points that are far from each other, beginning with the outermost."""
    chosen: list[int] = []
    gap_m = np.hypot(*(points - points.mean(axis=0)).T)
    for _ in range(count):
        chosen.append(int(gap_m.argmax()))
        from_last_m = np.hypot(*(points - points[chosen[-1]]).T)
        gap_m = from_last_m if len(chosen) == 1 else np.minimum(gap_m, from_last_m)
    return chosen
