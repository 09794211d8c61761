"""Going on from a saved pose after a restart, if the ranges say that the robot has not been moved.

Multipath belongs to the place, so the raw ranges at one spot are its fingerprint. Comparing them
with those from before the restart needs no error model, and tells apart places that the map cannot.
"""

from __future__ import annotations

import cmath
import math
import statistics
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ftm_localization.model.arrays import Floats
from ftm_localization.model.screening import Reading
from ftm_localization.tracking.motion import Estimate, Planar
from ftm_localization.tracking.site import Site

# A fingerprint holds an AP's last few ranges from within this distance.
KEPT_RANGES, SAME_SPOT_M = 12, 0.75
# A range's deviation is taken to be this, plus a share of its length, until a few show their own.
FIRST_SIGMA_M, FIRST_SIGMA_PER_M = 0.5, 0.05
# Ranges from one spot differ by this much from day to day, as the radio warms up and doors open.
DRIFT_SIGMA_M = 0.3
# Elsewhere, half the APs have another delay, by about this much and a share of the range.
REDRAW_SIGMA_M, REDRAW_SIGMA_PER_M = 0.5, 0.1
# Where a robot that was carried off may stand. Less than the first is within a pose's own error.
CARRIED_M = np.outer(
    (3.0, 5.0, 8.0, 13.0, 21.0), np.exp(1j * np.arange(24) * math.tau / 24)
).ravel()
# The log odds that decide either way, and the fewest APs that may decide.
DECISIVE_LOG_ODDS, MIN_APS = 4.5, 3
# An AP that the map now has this far from where it had it says nothing of the pose in this map.
REMAPPED_M = 2.0
# A nudge of this much, or a turn, goes unnoticed.
UNNOTICED_M2, UNNOTICED_RAD2 = 0.4**2, 0.05**2


class SpotRange(NamedTuple):
    """What one AP reads from one spot."""

    bssid: int
    ap_position: complex  # in the map
    range_m: float  # raw
    sigma_m: float


@dataclass(frozen=True, eq=False)
class SavedPose:
    map_id: str
    pose: Estimate
    fingerprint: list[SpotRange]


class RangeMemory:
    """Each placed AP's latest raw ranges, with where the odometry stood."""

    def __init__(self) -> None:
        self._ranges: dict[int, deque[tuple[complex, float]]] = {}

    def add(self, readings: list[Reading], odometry: Planar) -> None:
        for reading in readings:
            kept = self._ranges.setdefault(reading.bssid, deque(maxlen=KEPT_RANGES))
            kept.append((complex(*odometry[:2]), reading.range_m))

    def fingerprint(self, odometry: Planar, site: Site) -> list[SpotRange]:
        here, found = complex(*odometry[:2]), []
        for bssid, kept in self._ranges.items():
            near = [(abs(at - here), r) for at, r in kept if abs(at - here) < SAME_SPOT_M]
            if near and (landmark := site.landmark(bssid)):
                away_m, ranges_m = zip(*near)
                median_m = statistics.median(ranges_m)
                first_m = FIRST_SIGMA_M + FIRST_SIGMA_PER_M * abs(median_m)
                spread_m = statistics.median(
                    [first_m, *(1.5 * abs(r - median_m) for r in ranges_m)]
                )
                spread_m = math.hypot(spread_m, first_m / len(near))
                sigma_m = math.hypot(spread_m / math.sqrt(len(near)), statistics.mean(away_m))
                found.append(SpotRange(bssid, landmark.position, median_m, sigma_m))
        return found


class Resumption:
    """A saved pose on trial."""

    def __init__(self, saved: SavedPose) -> None:
        self.saved = saved
        self._start: Planar | None = None  # the first odometry after the restart

    def verdict(self, fingerprint: list[SpotRange], odometry: Planar) -> bool | None:
        """Whether the robot stands where it stood. None while the ranges do not yet tell."""
        self._start = self._start or odometry
        if math.dist(odometry[:2], self._start[:2]) > SAME_SPOT_M:
            return False
        before = {spot.bssid: spot for spot in self.saved.fingerprint}
        pairs = [
            (then, now)
            for now in fingerprint
            if (then := before.get(now.bssid))
            and abs(then.ap_position - now.ap_position) < REMAPPED_M
        ]
        if len(pairs) < max(MIN_APS, len(fingerprint) / 2):
            return None
        log_odds = _log_odds_of_staying(pairs, self.saved.pose.position)
        return log_odds > 0 if abs(log_odds) > DECISIVE_LOG_ODDS else None

    def pose(self, odometry: Planar) -> Estimate:
        """The saved pose, carried along what the odometry has done since."""
        position, yaw, covariance = self.saved.pose
        x, y, start_yaw = self._start or odometry
        step = complex(odometry[0] - x, odometry[1] - y) * cmath.rect(1.0, yaw - start_yaw)
        covariance = covariance + np.diag([UNNOTICED_M2, UNNOTICED_M2, UNNOTICED_RAD2])
        return Estimate(position + step, yaw + odometry[2] - start_yaw, covariance)


def _log_odds_of_staying(pairs: list[tuple[SpotRange, SpotRange]], position: complex) -> float:
    from_ap = np.array([position - then.ap_position for then, _ in pairs])
    change_m = np.array([now.range_m - then.range_m for then, now in pairs])
    sigma_m = np.array(
        [math.hypot(then.sigma_m, now.sigma_m, DRIFT_SIGMA_M) for then, now in pairs]
    )
    redrawn_m = np.hypot(sigma_m, REDRAW_SIGMA_M + REDRAW_SIGMA_PER_M * abs(from_ap))
    unexplained_m = change_m - (abs(from_ap + CARRIED_M[:, None]) - abs(from_ap))
    carried = (_density(unexplained_m, sigma_m) + _density(unexplained_m, redrawn_m)) / 2
    log_ratios = np.log(carried / _density(change_m, sigma_m)).sum(axis=1)
    return math.log(len(CARRIED_M)) - float(np.logaddexp.reduce(log_ratios))


def _density(error_m: Floats, sigma_m: Floats) -> Floats:
    """Student's t with three degrees of freedom, up to a factor: one AP may have been moved."""
    return np.asarray((1 + (error_m / sigma_m) ** 2 / 3) ** -2 / sigma_m)
