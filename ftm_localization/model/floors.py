"""What the learner and the tracker both assume of floors: signal through slabs, and air pressure.

A range's *level* is its signal strength with the loss of its length put back. On the AP's own floor
that is about the same everywhere, and each slab in the way lowers it.
"""

from __future__ import annotations

import numpy as np

from ftm_localization.model.arrays import Floats

# Indoors, signal falls faster than in free space. Right below an antenna it stops rising.
PATH_LOSS_DB_PER_DECADE, WALLS_DB_PER_M, NEAR_FIELD_M = 24.0, 0.25, 1.5
# Anything else is a driver's way of saying "unknown".
RSSI_LIMITS_DBM = (-120.0, -1.0)
# From a timber floor to reinforced concrete on a steel deck.
MIN_SLAB_DB, MAX_SLAB_DB = 6.0, 25.0
# Bodies and furniture shadow any path. Walls add to that with its length: in the public recordings
# of offices, levels scatter by 4 dB within 8 m and by 10 dB at 20 m.
SHADOW_DB, SHADOW_DB_PER_M = 4.0, 0.45
# How the APs of one site differ in power.
AP_POWER_DB = 3.0
# Of the ranges heard between floors, those that come up an atrium or a stairwell, with no loss.
OPEN_SHARE = 0.2

# Where slabs stop the radio, all but this share of the APs heard are of the device's own floor.
LEAKING_SHARE = 0.05
SURE_OF_FLOOR = 0.95
# How long a device stays on a floor, and how long it does if its barometer shows no climb.
STAY_S, STEADY_STAY_S = 300.0, 30_000.0

# An office's storey, what its slab adds to a range, and how far its APs hang above a device.
STOREY_M, SLAB_DELAY_M, AP_RISE_M = 3.6, 0.7, 1.5
# No storey is lower, and doors and ventilation change the pressure by less.
MIN_CLIMB_M = 2.0
HPA_PER_M = 0.12
# From the top of a high mountain to the foot of a deep mine.
PRESSURE_LIMITS_HPA = (300.0, 1500.0)


def level_db(rssi_dbm: Floats, range_m: Floats) -> Floats:
    """NaN where the signal strength is unknown."""
    low, high = RSSI_LIMITS_DBM
    range_m = np.maximum(range_m, NEAR_FIELD_M)
    loss_db = PATH_LOSS_DB_PER_DECADE * np.log10(range_m) + WALLS_DB_PER_M * range_m
    return np.where((low < rssi_dbm) & (rssi_dbm < high), rssi_dbm + loss_db, np.nan)


def level_sigma_db(range_m: Floats) -> Floats:
    return np.asarray(np.hypot(SHADOW_DB, SHADOW_DB_PER_M * np.maximum(range_m, 0.0)))


def shadow_density(error_db: Floats, sigma_db: Floats | float) -> Floats:
    """Student's t with five degrees of freedom, up to a constant: shadows have heavy tails."""
    base = 1 + (error_db / sigma_db) ** 2 / 3
    return np.asarray(1 / (base * base * base * sigma_db))


def level_density(level_db: Floats, loss_db: Floats, sigma_db: Floats) -> Floats:
    """Of a level against the AP's own floor's, behind slabs that have openings."""
    through = (1 - OPEN_SHARE) * shadow_density(level_db + loss_db, sigma_db)
    return through + OPEN_SHARE * shadow_density(level_db, sigma_db)


def seclusion_log_odds(own: Floats, others: Floats) -> Floats:
    """For a floor, from the counts heard of it and of the others. A mixed lot says nothing."""
    secluded = own * np.log(2 * (1 - LEAKING_SHARE)) + others * np.log(2 * LEAKING_SHARE)
    return np.asarray(np.logaddexp(0.0, secluded) - np.log(2))


def altitude_m(pressure_hpa: float) -> float:
    """Above an unknown zero that drifts with the weather. NaN where there is no sane pressure."""
    low, high = PRESSURE_LIMITS_HPA
    return (1000.0 - pressure_hpa) / HPA_PER_M if low < pressure_hpa < high else np.nan
