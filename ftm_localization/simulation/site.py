"""Buildings: where one can walk, where the walls stand, and where the APs hang."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ftm_localization.errors import FtmError
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus, anchor
from ftm_localization.model.arrays import Floats, Ints
from ftm_localization.model.bssid import bssid_text

BAY_M = 6.0  # the building's grid: a waypoint in the middle of each bay, a wall between bays
FLOOR_PER_AP_M2 = 120.0  # an office planned for Wi-Fi coverage
CORRIDOR_PER_AP_M = 6.0
CORRIDOR_AP_SIDE_M = (1.5, 6.0)  # a corridor's APs hang in the rooms on either side
FLOOR_ASPECT = 1.6
AP_OFFSET_SIGMA_M = 0.1
FIRST_BSSID = 0x02_00_00_00_00_01  # locally administered, so no real AP has it


@dataclass(frozen=True, eq=False)
class Site:
    """A building with known truth."""

    access_points: tuple[AccessPoint, ...]  # as they really are; the anchors have a survey
    waypoints: Floats  # (W, 2)
    neighbours: tuple[tuple[int, ...], ...]  # of each waypoint
    seed: int  # also fixes the multipath, so that every run on the site meets the same

    @property
    def truth(self) -> ApMap:
        return ApMap(self.access_points)

    @property
    def anchors(self) -> ApMap:
        """What a user would have surveyed."""
        surveyed = (
            anchor(ap.bssid, *ap.survey, ap.survey_z) for ap in self.access_points if ap.survey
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
