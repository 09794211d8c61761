"""Which floor a device is on: a histogram filter over the floor, the slabs' loss and its own gain.

It needs only each AP's floor, so it works on a plain survey as on a learned map.
"""

from __future__ import annotations

import math

import numpy as np

from ftm_localization.model.ap_map import ApMap, ApStatus
from ftm_localization.model.arrays import Floats
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.calibration import Device
from ftm_localization.model.floors import (
    AP_POWER_DB,
    MAX_SLAB_DB,
    MIN_SLAB_DB,
    STAY_S,
    STEADY_STAY_S,
    SURE_OF_FLOOR,
    level_db,
    level_density,
    level_sigma_db,
    seclusion_log_odds,
)
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import Reading
from ftm_localization.tracking.barometer import Barometer

SLABS_DB = np.geomspace(MIN_SLAB_DB, MAX_SLAB_DB, 4)
# Around the first level heard, which may be through a slab.
GAINS_DB = np.arange(-18.0, 31.0, 3.0)
# A hand or a pocket changes the gain, and each slab has its own loss, after about this long.
GAIN_S, SLAB_S = 30.0, 100.0
# A walker leaves a shadow in this time, so until then an AP's level is partly old news.
SHADOW_S = 3.0
# Of the APs heard, those a floor away against the own, and again for each further floor.
HEARD_PER_SLAB = 0.6
# A floor that the device states stands until the signal gives it less than this chance.
REFUTED = 1e-3


class FloorFilter:
    """The states are the map's floors, and last any floor that it does not have."""

    def __init__(self) -> None:
        self._floors: list[int | None] = []
        self._floor_of: dict[int, int] = {}
        self._slabs = np.zeros((1, 1))
        self._belief = np.ones((1, 1, 1))
        self._barometer = Barometer()
        self._heard_s: dict[int, float] = {}
        self._now_s, self._reference_db = math.nan, math.nan
        self._stated: int | None = None

    @property
    def floor(self) -> int | None:
        """The floor that is stated, or the likeliest. None for one that the map does not have."""
        return self._stated if self._stated is not None else [*self._floors, None][self._state]

    @property
    def mapped_floor(self) -> int | None:
        """The likeliest of those that the map has."""
        if self._stated in self._floors or len(self._floors) == 1:
            return self._floors[0] if len(self._floors) == 1 else self._stated
        return self._floors[int(self._chances[:-1].argmax())]

    @property
    def is_off_the_map(self) -> bool:
        if self._stated is not None and self._floors != [None]:
            return self._stated not in self._floors
        return self._state == len(self._floors) and self._chances[-1] > SURE_OF_FLOOR

    @property
    def is_sure(self) -> bool:
        """That the device is on `mapped_floor`."""
        if not self._floor_of:
            return not self.is_off_the_map
        if self._stated is not None and self._floors != [None]:
            stated = self._floors.index(self._stated) if self._stated in self._floors else None
            return stated is not None and self._chances[stated] > REFUTED
        return bool(self._chances[:-1].max() > SURE_OF_FLOOR) and not self._barometer.climb

    @property
    def _chances(self) -> Floats:
        return np.asarray(self._belief.sum(axis=(1, 2)))

    @property
    def _state(self) -> int:
        return int(self._chances.argmax()) if self._floor_of else 0

    def set_map(self, ap_map: ApMap) -> None:
        """What is believed of the floors that stay is kept."""
        floors: list[int | None] = [*ap_map.floors] or [None]
        index = {floor: at for at, floor in enumerate(floors)}
        if len(floors) == 1:
            index[None] = 0
        self._floor_of = {
            bssid_number(ap.bssid): index[ap.floor] if placed else len(floors)
            for ap in ap_map.access_points
            if (placed := ap.floor in index and (ap.position or ap.floor is not None))
            or ap.status is ApStatus.ELSEWHERE
        }
        if len(floors) == 1 and not any(self._floor_of.values()):
            self._floor_of = {}  # nothing tells one floor from another
        if floors != self._floors:
            numbers = np.array(floors, float)
            # An unmapped floor is next to any, and its APs are as likely the device's as not.
            self._slabs = np.pad(
                np.nan_to_num(abs(numbers[:, None] - numbers)),
                (0, 1),
                "constant",
                constant_values=1,
            )
            self._slabs[-1, -1] = 0
            self._belief = np.ones((len(floors) + 1, len(SLABS_DB), len(GAINS_DB)))
            self._belief /= self._belief.sum()
            self._floors, self._heard_s = floors, {}

    def update(self, scan: Scan, readings: list[Reading], device: Device | None) -> None:
        before, self._stated = self._stated, scan.floor
        if not self._floor_of:
            return
        elapsed_s = abs(scan.stamp_s - self._now_s) if math.isfinite(self._now_s) else 0.0
        self._now_s = scan.stamp_s
        self._barometer.update(scan.pressure_hpa, elapsed_s)
        self._predict(elapsed_s)
        if self._stated != before and self._stated in self._floors and self._stated is not None:
            self._belief[self._floors.index(self._stated)] += self._belief.sum(axis=0)
        if used := [reading for reading in readings if reading.bssid in self._floor_of]:
            self._correct(used, device)
        self._belief /= self._belief.sum()

    def _predict(self, elapsed_s: float) -> None:
        belief, barometer = self._belief, self._barometer
        for axis, lasts_s in ((1, SLAB_S), (2, GAIN_S)):
            belief -= math.expm1(-elapsed_s / lasts_s) * (belief.mean(axis, keepdims=True) - belief)
        stay_s = STEADY_STAY_S if barometer.is_steady else STAY_S
        leaving = -math.expm1(-elapsed_s / stay_s)
        belief += leaving * (belief.mean(axis=(0, 1), keepdims=True) - belief)
        if barometer.climb:
            # It moves on in that direction, as fast as a storey is climbed, or off the map.
            moved = -math.expm1(-abs(barometer.climb) * elapsed_s) * belief[:-1]
            belief[:-1] -= moved
            if barometer.climb > 0:
                belief[1:] += moved
            else:
                belief[:-2] += moved[1:]
                belief[-1] += moved[0]

    def _correct(self, readings: list[Reading], device: Device | None) -> None:
        range_m, rssi_dbm = np.array([(r.range_m, r.rssi_dbm) for r in readings]).T
        if device:
            range_m = device.calibration.true_range(range_m)
        since_s = [abs(r.stamp_s - self._heard_s.get(r.bssid, math.inf)) for r in readings]
        self._heard_s.update((r.bssid, r.stamp_s) for r in readings)
        novelty = np.minimum(np.array(since_s) / SHADOW_S, 1.0)
        slabs = self._slabs[:, [self._floor_of[r.bssid] for r in readings]]  # (states, N)
        level = level_db(rssi_dbm, range_m)
        rated = np.isfinite(level)
        log_likelihood = np.zeros_like(self._belief)
        if rated.any():
            if math.isnan(self._reference_db):
                self._reference_db = float(np.median(level[rated]))
            error_db = level[rated] - self._reference_db - GAINS_DB[:, None]
            sigma_db = np.hypot(level_sigma_db(range_m[rated]), AP_POWER_DB)
            counts, kind = np.unique(slabs[:, rated], return_inverse=True)
            loss_db = counts[:, None, None, None] * SLABS_DB[:, None, None]
            fits = np.log(level_density(error_db, loss_db, sigma_db)) * novelty[rated]
            fits += math.log(HEARD_PER_SLAB) * counts[:, None, None, None] * novelty[rated]
            rows = np.arange(rated.sum())
            log_likelihood += fits[kind.reshape(-1, len(rows)), :, :, rows].sum(axis=1)
        if not rated.all():
            own = (slabs[:, ~rated] == 0).sum(axis=1, dtype=float)
            secluded = seclusion_log_odds(own, (~rated).sum() - own) * novelty[~rated].mean()
            log_likelihood += secluded[:, None, None]
        self._belief *= np.exp(log_likelihood - log_likelihood.max()) + 1e-30
