"""The evidence arranged for solving: tracks as knots, and each range tied to one knot."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.joint.scatter import local_scatter
from ftm_localization.model.arrays import Floats, Ints, Mask, Points
from ftm_localization.model.calibration import DEFAULT_HEIGHT_M

# A reference pose further from the site's origin is garbage.
MAX_SITE_M = 1e5
Table = TypeVar("Table", "Knots", "Ranges")


@dataclass(frozen=True, eq=False)
class Knots:
    keyframe: Ints  # the one that it stands at
    device: Ints
    stamp_s: Floats
    stretch: Ints  # motion links neighbours of one stretch
    wheeled: Mask  # whether it has odometry
    progress: Points  # steps are differences of this: the odometry's place, or else the time
    reference: Points  # NaN where there is none

    @property
    def guided(self) -> Mask:
        """The knots with odometry or a reference pose, which cannot be mirrored."""
        return np.asarray(self.wheeled | np.isfinite(self.reference))

    def mostly_guided(self, among: Mask | slice = slice(None)) -> bool:
        guided = self.guided[among]
        return bool(2 * guided.sum() > len(guided))


@dataclass(frozen=True, eq=False)
class Ranges:
    """In order of knot."""

    knot: Ints
    ap: Ints
    device: Ints
    stamp_s: Floats
    raw_m: Floats
    std_m: Floats
    scatter_m: Floats
    height_m: Floats
    step: Points  # from the knot to the range
    count: Floats  # how many sightings it stands for


def take(table: Table, rows: Ints | Mask) -> Table:
    return type(table)(*(getattr(table, field.name)[rows] for field in dataclasses.fields(table)))


@dataclass(frozen=True, eq=False)
class Problem:
    knots: Knots
    ranges: Ranges
    ap_count: int
    device_count: int

    @cached_property
    def linked(self) -> Mask:
        """(K - 1,) whether motion ties each knot to the next."""
        return np.asarray(np.diff(self.knots.stretch) == 0)

    @cached_property
    def heard(self) -> Mask:
        """(A,) the APs that have ranges."""
        return np.asarray(np.bincount(self.ranges.ap, minlength=self.ap_count) > 0)

    @cached_property
    def present(self) -> Mask:
        """(D,) the devices that have ranges."""
        return np.asarray(np.bincount(self.ranges.device, minlength=self.device_count) > 0)

    @cached_property
    def gap_s(self) -> Floats:
        """(K,) the time since the knot before, and zero at the start of a stretch."""
        return np.append(0.0, self.linked * np.diff(self.knots.stamp_s).clip(1e-3))

    @cached_property
    def rolled_m(self) -> Floats:
        """(K,) the same for the distance by odometry, and zero without it."""
        step_m = abs(np.diff(self.knots.progress))
        return np.append(0.0, self.linked * self.knots.wheeled[1:] * step_m)

    def around(self, advance: Floats, reach: float) -> tuple[Ints, Ints]:
        """For each knot, the first and last of its stretch that are just out of reach.

        `advance` is the time or distance from each knot to the one before.
        """
        along, stretch = np.cumsum(advance), self.knots.stretch
        limits = np.searchsorted(stretch, stretch), np.searchsorted(stretch, stretch, "right") - 1
        before = np.clip(np.searchsorted(along, along - reach) - 1, *limits)
        return before, np.clip(np.searchsorted(along, along + reach), *limits)

    def places(self, track: Points) -> Points:
        """Where the antenna was at each range."""
        return np.asarray(
            track[self.ranges.knot, 0] + track[self.ranges.knot, 1] * self.ranges.step
        )

    def part(self, knots: Mask) -> tuple[Problem, Mask]:
        """The problem of these knots alone, and which ranges it has."""
        kept = take(self.knots, knots)
        # Knots on the two sides of a removed one are no longer neighbours.
        kept = dataclasses.replace(kept, stretch=kept.stretch + np.cumsum(~knots)[knots])
        rows = knots[self.ranges.knot]
        ranges = take(self.ranges, rows)
        ranges = dataclasses.replace(ranges, knot=(np.cumsum(knots) - 1)[ranges.knot])
        return Problem(kept, ranges, self.ap_count, self.device_count), rows

    def with_ranges(self, rows: Ints | Mask) -> Problem:
        return dataclasses.replace(self, ranges=take(self.ranges, rows))

    def with_aps(self, ap: Ints, ap_count: int) -> Problem:
        """With each range taken to be of another AP."""
        ranges = dataclasses.replace(self.ranges, ap=ap)
        return dataclasses.replace(self, ranges=ranges, ap_count=ap_count)

    def coarsened(self, advance: Floats) -> Problem:
        """Keep one knot for each unit of `advance`, which is counted from the knot before."""
        first = np.append(True, ~self.linked)
        start = np.maximum.accumulate(np.where(first, np.arange(len(first)), 0))
        along = np.cumsum(advance)
        first[1:] |= np.diff(np.floor(along - along[start])) != 0
        starts = np.flatnonzero(first)
        middle = (starts + np.append(starts[1:], len(first)) - 1) // 2
        knots, knot = take(self.knots, middle), (np.cumsum(first) - 1)[self.ranges.knot]
        step = self.ranges.step + self.knots.progress[self.ranges.knot] - knots.progress[knot]
        ranges = dataclasses.replace(self.ranges, knot=knot, step=step)
        return Problem(knots, ranges, self.ap_count, self.device_count)

    def merged(self) -> Problem:
        """With only the median range from each knot to each AP."""
        return dataclasses.replace(self, ranges=_medians(self.ranges))

    def spread(self, coarse: Problem, track: Points) -> Points:
        """Carry the track of a coarser problem over to this one's knots."""
        own, other = self.knots, coarse.knots
        after = np.minimum(np.searchsorted(other.keyframe, own.keyframe), len(track) - 1)
        before = np.maximum(after - 1, 0)
        gap_s = [
            np.where(
                other.stretch[side] == own.stretch, abs(other.stamp_s[side] - own.stamp_s), 1e9
            )
            for side in (before, after)
        ]
        share = gap_s[0] / np.maximum(gap_s[0] + gap_s[1], 1e-9)
        spread = np.zeros((len(after), 2), complex)
        for side, weight in ((before, 1 - share), (after, share)):
            place, pace = track[side].T
            spread[:, 0] += weight * (place + pace * (own.progress - other.progress[side]))
            spread[:, 1] += weight * pace
        return spread


def problem_of(evidence: Evidence, origin: complex) -> Problem:
    """A knot for each keyframe. Reference poses become relative to the origin."""
    keyframes, sightings = evidence.keyframes, evidence.sightings
    stretch = np.searchsorted(evidence.stretch_starts, np.arange(len(keyframes)), side="right")
    odometry = keyframes["odometry"][:, :2] @ [1, 1j]
    wheeled = np.isfinite(odometry)
    reference = keyframes["reference"] @ [1, 1j] - origin
    knots = Knots(
        keyframe=np.arange(len(keyframes)),
        device=keyframes["device"].astype(int),
        stamp_s=keyframes["stamp_s"].copy(),
        stretch=stretch,
        wheeled=wheeled,
        progress=np.where(wheeled, odometry, keyframes["stamp_s"]),
        reference=np.where(abs(reference) < MAX_SITE_M, reference, np.nan),
    )
    knot = sightings["keyframe"].astype(int)
    ap, raw_m = sightings["ap"].astype(int), sightings["range_m"].astype(float)
    stamp_s = knots.stamp_s[knot] + sightings["lag_s"]
    ranges = Ranges(
        knot=knot,
        ap=ap,
        device=knots.device[knot],
        stamp_s=stamp_s,
        raw_m=raw_m,
        std_m=sightings["std_m"].astype(float),
        scatter_m=local_scatter(stretch[knot] * len(evidence.bssids) + ap, stamp_s, raw_m),
        height_m=np.nan_to_num(keyframes["height_m"].astype(float), nan=DEFAULT_HEIGHT_M)[knot],
        step=np.where(wheeled[knot], sightings["shift_m"] @ [1, 1j], sightings["lag_s"]),
        count=np.ones(len(knot)),
    )
    return Problem(knots, ranges, len(evidence.bssids), len(evidence.devices))


def _medians(ranges: Ranges) -> Ranges:
    order = np.lexsort((ranges.raw_m, ranges.ap, ranges.knot))
    changed = (np.diff(ranges.knot[order]) != 0) | (np.diff(ranges.ap[order]) != 0)
    starts = np.flatnonzero(np.append(True, changed))
    middle = order[(starts + np.append(starts[1:], len(order)) - 1) // 2]
    count = np.add.reduceat(ranges.count[order], starts)
    return dataclasses.replace(take(ranges, middle), count=count)
