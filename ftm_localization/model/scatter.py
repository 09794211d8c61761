"""How much the ranges to an AP jump about from one to the next.

A direct path gives a smooth series at any distance. A blocked one gives whichever reflection wins,
which changes with each step. So scatter tells a delayed range, and it needs no map to do so.
"""

from __future__ import annotations

from typing import TypeVar

from ftm_localization.model.arrays import Floats
from ftm_localization.model.error_model import ErrorModel

# Ranges further apart in time than this are not neighbours.
NEAR_S = 20.0
# One wild range must not make all its neighbours look rough.
MAX_JUMP_M = 4.0
# Fewer jumps than this say too little.
LEAST_JUMPS = 3
# At least this share of a device's ranges is direct, so that quantile of scatter is its own noise.
SMOOTH_SHARE = 0.2
# A smooth scatter below this may be that of a device that merely stands still.
MIN_SMOOTH_M = 0.35

# Roughness is a range's scatter over the smooth scatter of its device. This error model runs along
# roughness, where a map's runs along distance.
BY_ROUGHNESS = ErrorModel(
    distance_m=(0.8, 1.4, 1.9, 2.6, 4.0, 6.0),
    sigma_m=(0.35,) * 6,
    delay_m=(0.0, 1.0, 2.5, 6.0, 14.0, 28.0),
    shares=(
        (0.88, 0.105, 0.011, 0.003, 0.0007, 0.0003),
        (0.52, 0.27, 0.15, 0.055, 0.004, 0.001),
        (0.23, 0.24, 0.3, 0.21, 0.018, 0.002),
        (0.06, 0.11, 0.28, 0.42, 0.12, 0.01),
        (0.012, 0.033, 0.125, 0.41, 0.36, 0.06),
        (0.003, 0.007, 0.04, 0.23, 0.57, 0.15),
    ),
)
# What a range counts as where its scatter is not known.
UNKNOWN_ROUGHNESS = 2.2

_Values = TypeVar("_Values", float, Floats)


def off_line_m(
    rise_m: _Values, rise_s: _Values, next_rise_m: _Values, next_rise_s: _Values
) -> _Values:
    """How far a range is from the line between its neighbours, given the steps to it and on."""
    return abs(rise_m * next_rise_s - next_rise_m * rise_s) / (rise_s + next_rise_s)
