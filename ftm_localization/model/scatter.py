"""How much the ranges to an AP jump about from one to the next.

A direct path gives a smooth series at any distance. A blocked one gives whichever reflection wins,
which changes with each step. So scatter tells a delayed range, and it needs no map to do so.
"""

from __future__ import annotations

from typing import TypeVar

from ftm_localization.model.arrays import Floats

# Ranges further apart in time than this are not neighbours.
NEAR_S = 20.0
# One wild range must not make all its neighbours look rough.
MAX_JUMP_M = 4.0
# Fewer jumps than this say too little.
LEAST_JUMPS = 3
# At least this share of a device's ranges is direct, so that quantile of scatter is its own noise.
SMOOTH_SHARE = 0.2

_Values = TypeVar("_Values", float, Floats)


def off_line_m(
    rise_m: _Values, rise_s: _Values, next_rise_m: _Values, next_rise_s: _Values
) -> _Values:
    """How far a range is from the line between its neighbours, given the steps to it and on."""
    return abs(rise_m * next_rise_s - next_rise_m * rise_s) / (rise_s + next_rise_s)
