"""What a radio reports for a true distance: noise, walls, distortion, failures and spikes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats, Ints, Records
from ftm_localization.model.calibration import Calibration
from ftm_localization.model.scan import RangeStatus, blank_ranges
from ftm_localization.simulation.site import BAY_M, Site

# The pattern of reflections has detail at the size of furniture and at the size of rooms.
WAVE_LENGTHS_M = np.geomspace(4.0, 40.0, 12)
# Excess = size * max(0, pattern + lift) ** power, where size and lift grow with the walls crossed.
# These follow Intel's office recordings: about 0.5 m at 8 m, and a tenth over 11 m beyond 20 m.
FULL_EXCESS_M, HALF_EXCESS_WALLS = 7.0, 3.7
LIFT, LIFT_PER_WALL, EXCESS_POWER = 0.25, 0.09, 1.6
DEVIATION_SCATTER = 0.25  # a burst's deviation is itself an estimate, from a few frames
SPIKES_M = (-4500.0, -300.0, 90.0, 300.0)
RSSI_AT_1_M_DBM, PATH_LOSS_DB_PER_DECADE, LOSS_DB_PER_EXCESS_M, FADING_DB = -40.0, 25.0, 0.6, 3.0
# In a building, where signal strength matters, it also has what the public recordings show: shadows
# that belong to places, a loss for each wall, and APs and devices of unequal power.
SHADOW_DB, WALL_DB, POWER_DB = 3.5, 1.5, 2.5
FLOOR_LAYOUTS = 1000  # each floor has patterns of its own, numbered from a multiple of this
CALIBRATION_SIGMAS = (1.5, 0.03, 0.0003)  # how c0, c1 and c2 differ between devices
_RAW_GRID_M = np.linspace(-100.0, 300.0, 1601)


@dataclass(frozen=True)
class Radio:
    """The defaults are a cluttered office at 80 MHz."""

    clutter: float = 1.0  # scales the excess range behind walls: 0 is open space
    roughness: float = 0.22  # how an excess scatters from one range to the next, as a share of it
    noise_m: float = 0.4
    noise_per_m: float = 0.005
    reach_m: float = 35.0
    aps_per_scan: int = 10  # the nearest ones; Android's limit for one request
    failure_share: float = 0.1
    spike_share: float = 0.002
    reports_deviation: bool = True
    sensitivity_dbm: float = -88.0  # in a building, this and not its reach limits what it hears

    def measure(
        self,
        distance_m: Floats,
        excess_m: Floats,
        calibration: Calibration,
        rng: np.random.Generator,
        loss_db: Floats | float = 0.0,
    ) -> Records:
        """Ranges for these distances and further losses of signal, with no time or BSSID yet."""
        count = len(distance_m)
        excess_m = self.clutter * excess_m * rng.lognormal(0.0, self.roughness, count)
        sigma_m = self.noise_m + self.noise_per_m * distance_m
        noisy_m = distance_m + excess_m + sigma_m * rng.normal(size=count)
        ranges = blank_ranges(count)
        raw_m = np.interp(noisy_m, calibration.true_range(_RAW_GRID_M), _RAW_GRID_M)
        spiked = rng.random(count) < self.spike_share
        ranges["range_m"] = np.where(spiked, rng.choice(SPIKES_M, count), raw_m).round(3)
        if self.reports_deviation:
            ranges["std_m"] = (sigma_m * rng.lognormal(0.0, DEVIATION_SCATTER, count)).round(3)
        loss_db = loss_db + LOSS_DB_PER_EXCESS_M * excess_m + rng.normal(0.0, FADING_DB, count)
        ranges["rssi_dbm"] = (free_signal_dbm(distance_m) - loss_db).round()
        failed = rng.random(count) < self.failure_share
        ranges["status"][failed] = RangeStatus.FAILED
        for column in ("range_m", "std_m", "rssi_dbm"):
            ranges[column][failed] = np.nan
        return ranges


def free_signal_dbm(distance_m: Floats) -> Floats:
    return RSSI_AT_1_M_DBM - PATH_LOSS_DB_PER_DECADE * np.log10(np.maximum(distance_m, 1.0))


def draw_calibration(rng: np.random.Generator) -> Calibration:
    return Calibration(tuple(rng.normal((0.0, 1.0, 0.0), CALIBRATION_SIGMAS).tolist()))


def wall_excess_m(site: Site, ap: Ints, ap_place: Floats, place: Floats, layout: int) -> Floats:
    """The detour round walls: never negative, and the same at the same place in one layout."""
    pattern, walls = _shadowing(site, ap, ap_place, place, layout)
    size_m = FULL_EXCESS_M * walls**2 / (walls**2 + HALF_EXCESS_WALLS**2)
    shadow = np.maximum(0.0, pattern + LIFT + LIFT_PER_WALL * walls)
    return np.asarray(size_m * shadow**EXCESS_POWER)


def shadow_db(site: Site, ap: Ints, ap_place: Floats, place: Floats, floor: int) -> Floats:
    """What walls, furniture and the AP's own power take from its signal on one floor."""
    pattern, walls = _shadowing(site, ap, ap_place, place, FLOOR_LAYOUTS * (floor + 1))
    power_db = np.random.default_rng([site.seed, 2]).normal(0.0, POWER_DB, len(site.access_points))
    return np.asarray(SHADOW_DB * pattern + WALL_DB * walls - np.append(power_db, 0.0)[ap])


def _shadowing(
    site: Site, ap: Ints, ap_place: Floats, place: Floats, layout: int
) -> tuple[Floats, Floats]:
    """Each AP's smooth pattern of unit variance, and the number of walls crossed."""
    rng = np.random.default_rng([site.seed, layout, 1])
    # One spare row serves every AP that is not the site's own.
    ap = np.minimum(ap, len(site.access_points))
    direction, phase = rng.uniform(
        0, 2 * np.pi, (2, len(site.access_points) + 1, len(WAVE_LENGTHS_M))
    )
    corner = site.waypoints[0] - BAY_M / 2
    place, ap_place = place - corner, ap_place - corner
    along_m = np.cos(direction)[ap] * place[:, :1] + np.sin(direction)[ap] * place[:, 1:]
    waves = np.cos(2 * np.pi * along_m / WAVE_LENGTHS_M + phase[ap])
    pattern = waves.sum(axis=1) * np.sqrt(2 / len(WAVE_LENGTHS_M))
    return pattern, np.abs(place // BAY_M - ap_place // BAY_M).sum(axis=1)
