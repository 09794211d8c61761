"""Telling the readings that stand for "no answer" from ranges, by one device's past alone.

Some sources fill in a fixed value for an AP that does not answer, and some repeat the last one. A
parked device with a coarse radio repeats itself too, so each test is scaled to the radio at hand.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field

# What drivers and data sets put for "none": 0, -1 mm, -1 m, and the largest that a field holds.
CUSTOMARY_FILLERS_M = frozenset((0.0, -0.001, -1.0, 65.535, 99.999, 100.0))
# A jump is this many times the device's typical step from one range to the next, or more.
JUMP_STEPS, MIN_JUMP_M = 6.0, 1.0
# Real jumps land anywhere. A value that the latest readings keep jumping to is a filler.
RECENT_READINGS = 200
# One value comes too often where the radio's share of repeats makes that less likely than this.
CHANCE, MIN_REPEATS = 1e-4, 3
MOVED_M = 1.0  # a value that stays the same over this distance is frozen, if that is unlikely
# A radio that resolves this finely shows its noise within so many ranges, even when parked.
FINE_STEP_M, REPEATS_OF_A_FINE_RADIO = 0.005, 20
# What is assumed of a radio at first, with the weight of this many readings.
_FIRST_STEP_M, _FIRST_REPEAT_SHARE, _FIRST_READINGS = 0.5, 0.1, 10
_MEMORY_READINGS = 500

Odometry = tuple[float, float, float] | None


@dataclass
class _Link:
    """The ranges to one AP."""

    range_m: float = math.nan  # the latest
    repeats: int = 0
    # How things stood at the first repeat: the odometry, and the ranges to all APs.
    odometry: Odometry = None
    others_m: dict[int, float] = field(default_factory=dict)
    frozen: bool = False


class NonMeasurements:
    def __init__(self) -> None:
        self._links: dict[int, _Link] = {}
        self._readings = self._steps = 0
        self._jumps: deque[int] = deque()  # each one's reading
        self._landings_m: deque[float] = deque()  # and where it landed
        self._step_m, self._finest_step_m = _FIRST_STEP_M, math.inf
        self._repeats_a_step = _FIRST_REPEAT_SHARE

    def is_filler(self, bssid: int, range_m: float) -> bool:
        self._readings += 1
        while self._jumps and self._jumps[0] < self._readings - RECENT_READINGS:
            self._jumps.popleft()
            self._landings_m.popleft()
        leap_m = abs(range_m - self._links[bssid].range_m) if bssid in self._links else math.nan
        if leap_m > self._jump_m:
            self._jumps.append(self._readings)
            self._landings_m.append(range_m)
        if range_m in CUSTOMARY_FILLERS_M and not leap_m <= self._jump_m:
            return True
        return self._is_unlikely(self._landings_m.count(range_m))

    def is_frozen(self, bssid: int, range_m: float, odometry: Odometry) -> bool:
        """Ask this of every reading that is no filler."""
        if bssid not in self._links:
            self._links[bssid] = _Link()
        link = self._links[bssid]
        if range_m != link.range_m:
            self._learn_from_step(link, abs(range_m - link.range_m))
            link.range_m, link.repeats, link.frozen = range_m, 0, False
            return False
        if not link.repeats:
            link.odometry = odometry
            link.others_m = {other: known.range_m for other, known in self._links.items()}
        if not link.frozen:
            link.repeats += 1
            link.frozen = self._is_unlikely(link.repeats) and self._should_vary(link, odometry)
        return link.frozen

    @property
    def _jump_m(self) -> float:
        return max(MIN_JUMP_M, JUMP_STEPS * self._step_m)

    def _learn_from_step(self, link: _Link, step_m: float) -> None:
        if math.isnan(step_m):
            return
        self._steps += 1
        weight = 1 / min(_FIRST_READINGS + self._steps, _MEMORY_READINGS)
        self._step_m += weight * (min(step_m, self._jump_m) - self._step_m)
        self._repeats_a_step += weight * (link.repeats - self._repeats_a_step)
        self._finest_step_m = min(self._finest_step_m, step_m)

    def _is_unlikely(self, repeats: int) -> bool:
        if repeats < MIN_REPEATS:
            return False
        repeat_share = self._repeats_a_step / (1 + self._repeats_a_step)
        return repeat_share**repeats < CHANCE

    def _should_vary(self, link: _Link, odometry: Odometry) -> bool:
        if odometry and link.odometry:
            return math.dist(odometry[:2], link.odometry[:2]) > MOVED_M
        if self._finest_step_m <= FINE_STEP_M and link.repeats >= REPEATS_OF_A_FINE_RADIO:
            return True
        changes_m = (abs(self._links[ap].range_m - then_m) for ap, then_m in link.others_m.items())
        return max(changes_m) > max(MOVED_M, self._jump_m / 2)
