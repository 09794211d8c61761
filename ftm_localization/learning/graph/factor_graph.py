"""The factor graph: tracks as chains of nodes, and each range tied to one node and one AP."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from ftm_localization.learning.evidence import MAX_LINK_S
from ftm_localization.learning.graph.series import least_of_each
from ftm_localization.learning.graph.sparsity import Sparsity
from ftm_localization.model.arrays import Floats, Ints, Mask, Points

Table = TypeVar("Table")


@dataclass(frozen=True, eq=False)
class Nodes:
    """In order of run, and then of time."""

    keyframe_id: Ints  # of the keyframe that it stands at
    run: Ints  # the evidence's segment, which keeps its number from solve to solve
    segment: Ints  # motion links neighbours of one segment
    device: Ints
    stamp_s: Floats
    has_odometry: Mask
    progress: Points  # steps are differences of this: the odometry's position, or else the time
    turned_rad: Floats  # the sum of all turns so far, by odometry
    min_speed_m_s: Floats  # that the device's ranges show, whatever the track
    reference: Points  # NaN where there is none

    @property
    def guided(self) -> Mask:
        """The nodes with odometry or a reference pose, which cannot be mirrored."""
        return np.asarray(self.has_odometry | np.isfinite(self.reference))

    def interpolated(self, other: Nodes, track: Points) -> tuple[Points, Mask]:
        """Carry a track over from other nodes, even of an earlier solve. Also where it reaches."""
        after = np.searchsorted(other._order, self._order)
        sides = np.array([after - 1, after]).clip(0, len(track) - 1)
        gap_s = abs(other.stamp_s[sides] - self.stamp_s)
        usable = (other.run[sides] == self.run) & (other.has_odometry[sides] == self.has_odometry)
        usable &= gap_s < MAX_LINK_S
        nearness = usable / (gap_s + 1e-6) + 1e-12
        position, velocity = track[sides, 0], track[sides, 1]
        position = position + usable * velocity * (self.progress - other.progress[sides])
        parts = [np.average(each, axis=0, weights=nearness) for each in (position, velocity)]
        # A walker's velocity says little about where they went after the last node.
        reached = (usable[1] & (after < len(track))) | (usable[0] & self.has_odometry)
        return np.column_stack(parts), reached

    @cached_property
    def _order(self) -> Points:
        """Complex numbers sort by their real part first."""
        return np.asarray(self.run + 1j * self.keyframe_id)


@dataclass(frozen=True, eq=False)
class Ranges:
    """In order of node."""

    node: Ints
    ap: Ints
    device: Ints
    keyframe_id: Ints
    stamp_s: Floats
    raw_m: Floats
    std_m: Floats
    scatter_m: Floats
    height_m: Floats
    step: Points  # from the node to the range
    step_variance_m2: Floats  # where that step bridges a gap in the odometry
    count: Floats  # how many keyframes' ranges it stands for


def take(table: Table, rows: Ints | Mask) -> Table:
    """These rows of a dataclass of arrays."""
    fields = dataclasses.fields(table)  # type: ignore[arg-type]
    return type(table)(*(getattr(table, field.name)[rows] for field in fields))


@dataclass(frozen=True, eq=False)
class FactorGraph:
    nodes: Nodes
    ranges: Ranges
    ap_count: int
    device_count: int
    # The solver's lengths are stated for Wi-Fi in an office, and are multiplied by this. It is less
    # than 1 where both the site and the radio's noise are smaller.
    scale: float

    @cached_property
    def linked(self) -> Mask:
        """(K - 1,) whether motion ties each node to the next."""
        return np.asarray(np.diff(self.nodes.segment) == 0)

    @cached_property
    def heard(self) -> Mask:
        """(A,) the APs that have ranges."""
        return np.asarray(np.bincount(self.ranges.ap, minlength=self.ap_count) > 0)

    @cached_property
    def present(self) -> Mask:
        """(D,) the devices that have ranges."""
        return np.asarray(np.bincount(self.ranges.device, minlength=self.device_count) > 0)

    @cached_property
    def driven(self) -> Ints:
        """The nodes that have odometry."""
        return np.flatnonzero(self.nodes.has_odometry)

    @cached_property
    def nearest_ap(self) -> Ints:
        """(K,) the AP of each node's shortest range."""
        shortest = least_of_each(self.ranges.node, self.ranges.raw_m)
        nearest = np.zeros(len(self.gap_s), int)
        nearest[self.ranges.node[shortest]] = self.ranges.ap[shortest]
        return nearest

    @cached_property
    def sparsities(self) -> dict[bytes, Sparsity]:
        """Those worked out so far, by their free unknowns."""
        return {}

    @cached_property
    def gap_s(self) -> Floats:
        """(K,) the time since the node before, and zero at the start of a segment."""
        return np.append(0.0, self.linked * np.diff(self.nodes.stamp_s).clip(1e-3))

    @cached_property
    def odometer_m(self) -> Floats:
        """(K,) the same for the distance by odometry, and zero without it."""
        step_m = abs(np.diff(self.nodes.progress))
        return np.append(0.0, self.linked * self.nodes.has_odometry[1:] * step_m)

    def around(self, advance: Floats, reach: float) -> tuple[Ints, Ints]:
        """For each node, the first and last of its segment that are just out of reach.

        `advance` is the time or distance from each node to the one before.
        """
        along, segment = np.cumsum(advance), self.nodes.segment
        limits = np.searchsorted(segment, segment), np.searchsorted(segment, segment, "right") - 1
        before = np.clip(np.searchsorted(along, along - reach) - 1, *limits)
        return before, np.clip(np.searchsorted(along, along + reach), *limits)

    def antenna(self, track: Points) -> Points:
        """Where the antenna was at each range."""
        at = track.take(self.ranges.node, axis=0)
        return np.asarray(at[:, 0] + at[:, 1] * self.ranges.step)

    def nodes_of(self, rows: Ints | Mask) -> Mask:
        """(K,) the nodes that have one of these ranges."""
        return np.asarray(np.bincount(self.ranges.node[rows], minlength=len(self.gap_s)) > 0)

    def part(self, nodes: Mask) -> tuple[FactorGraph, Mask]:
        """The graph of these nodes alone, and which ranges it has."""
        kept = take(self.nodes, nodes)
        # Nodes on the two sides of a removed one are no longer neighbours.
        kept = dataclasses.replace(kept, segment=kept.segment + np.cumsum(~nodes)[nodes])
        rows = nodes[self.ranges.node]
        ranges = take(self.ranges, rows)
        ranges = dataclasses.replace(ranges, node=(np.cumsum(nodes) - 1)[ranges.node])
        return dataclasses.replace(self, nodes=kept, ranges=ranges), rows

    def with_ranges(self, rows: Mask) -> FactorGraph:
        return self if rows.all() else dataclasses.replace(self, ranges=take(self.ranges, rows))

    def coarsened(self, advance: Floats) -> FactorGraph:
        """Keep one node for each unit of `advance`, which is counted from the node before."""
        first, index = np.append(True, ~self.linked), np.arange(len(advance))
        start = np.maximum.accumulate(np.where(first, index, 0))
        along = np.cumsum(advance)
        first[1:] |= np.diff(np.floor(along - along[start])) != 0
        starts, group = np.flatnonzero(first), np.cumsum(first) - 1
        middle = (starts + np.append(starts[1:], len(first)) - 1) // 2
        # Each group keeps its middle node, or the nearest to that with a reference pose.
        order = np.lexsort((abs(index - middle[group]), np.isnan(self.nodes.reference), group))
        nodes, node = take(self.nodes, order[starts]), group[self.ranges.node]
        step = self.ranges.step + self.nodes.progress[self.ranges.node] - nodes.progress[node]
        ranges = dataclasses.replace(self.ranges, node=node, step=step)
        return dataclasses.replace(self, nodes=nodes, ranges=ranges)

    def merged(self) -> FactorGraph:
        """With only the median range from each node to each AP."""
        ranges = self.ranges
        order = np.lexsort((ranges.raw_m, ranges.ap, ranges.node))
        changed = (np.diff(ranges.node[order]) != 0) | (np.diff(ranges.ap[order]) != 0)
        starts = np.flatnonzero(np.append(True, changed))
        middle = order[(starts + np.append(starts[1:], len(order)) - 1) // 2]
        count = np.add.reduceat(ranges.count[order], starts)
        medians = dataclasses.replace(take(ranges, middle), count=count)
        return dataclasses.replace(self, ranges=medians)
