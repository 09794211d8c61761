"""The landmark table: what is given about each AP, and what an assignment of faults makes of it.

A landmark is an AP during one epoch, between two of its moves. The first landmarks are the APs in
their present epochs. One more follows for each move, which is the epoch that it ended.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.faults import Faults, Kind
from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.motion_factor import Motion
from ftm_localization.learning.graph.priors import (
    AP_OFFSET_SIGMA_M,
    CURVE_SIGMA,
    ODOMETRY_SIGMA,
    SCALE_GIVING_SIGMA,
    Priors,
)
from ftm_localization.model.ap_map import AccessPoint, ApStatus
from ftm_localization.model.arrays import Ints, Mask, Points
from ftm_localization.model.calibration import DEFAULT_HEIGHT_M

SURVEY_SIGMA_M = 0.1
# So many given positions fix a scale, with one to spare.
FRAMING_POSITIONS = 3
# The APs of an earlier map are held to this share of their deviations. Held more loosely, they
# would all give way together, to a map of another scale and a device with another slope.
HELD_SHARE = 0.3
# APs of a site mostly hang at one height. With none surveyed, it is a little above the devices.
LIKE_ANCHORS_SIGMA_M = 0.5
ABOVE_DEVICES_M, UNKNOWN_HEIGHT_SIGMA_M = 1.0, 1.0


class Landmarks:
    """Positions are relative to `origin`, so that large coordinates cost no precision."""

    def __init__(
        self, evidence: Evidence, known: Mapping[str, AccessPoint], origin: complex, scale: float
    ) -> None:
        self.bssids, self.devices, self.origin = evidence.bssids, evidence.devices, origin
        self.index = {bssid: ap for ap, bssid in enumerate(self.bssids)}
        self.known = [known.get(bssid, AccessPoint(bssid)) for bssid in self.bssids]
        self.given = as_points([_given_position(ap) for ap in self.known]) - origin
        self._sigma_m = np.array([_given_sigma_m(ap) for ap in self.known])
        self.offset_sigma_m = AP_OFFSET_SIGMA_M * scale
        has_scale = np.isfinite(self.given).sum() >= FRAMING_POSITIONS
        odometry_sigma = ODOMETRY_SIGMA if has_scale else SCALE_GIVING_SIGMA
        self._device_sigma = np.array([*CURVE_SIGMA, odometry_sigma])
        self._z_m = np.array([ap.survey_z if ap.survey else ap.z for ap in self.known], float)
        heights_m = self._z_m[np.isfinite(self._z_m)]
        if len(heights_m):
            self._usual_z = np.median(heights_m), max(LIKE_ANCHORS_SIGMA_M * scale, heights_m.std())
        else:
            device_m = np.nan_to_num(evidence.keyframes["height_m"], nan=DEFAULT_HEIGHT_M).max()
            above_m = max(DEFAULT_HEIGHT_M - device_m, 0.0) + ABOVE_DEVICES_M
            self._usual_z = device_m + above_m * scale, UNKNOWN_HEIGHT_SIGMA_M * scale

    def ap_of(self, faults: Faults) -> Ints:
        """The AP of each landmark."""
        moved = [self.index[move.subject] for move in faults.of(Kind.MOVE)]
        return np.array([*range(len(self.bssids)), *moved], int)

    def surveyed(self, faults: Faults) -> Ints:
        """For each AP, the landmark that its given position is of."""
        landmark = np.arange(len(self.bssids))
        for row, move in enumerate(faults.of(Kind.MOVE), start=len(self.bssids)):
            ap = self.index[move.subject]
            if move.surveyed:
                landmark[ap] = ap
            elif landmark[ap] == ap:
                landmark[ap] = row
        return landmark

    def priors(self, faults: Faults) -> Priors:
        # For each landmark, the AP whose given position holds it. The last index stands for none.
        source, surveyed = np.full(len(self.ap_of(faults)), -1), self.surveyed(faults)
        source[surveyed] = np.arange(len(surveyed))
        for fault in faults.of(Kind.WRONG_SURVEY):
            source[surveyed[self.index[fault.subject]]] = self.index.get(fault.swapped_with, -1)
        position, sigma_m, z_m = (
            np.append(values, np.nan)[source] for values in (self.given, self._sigma_m, self._z_m)
        )
        # Of two swapped surveys, the heights may have been swapped too, or not.
        z_m[source != self.ap_of(faults)] = np.nan
        usual_m, usual_sigma_m = self._usual_z
        return Priors(
            position=position,
            position_sigma_m=sigma_m,
            z_m=np.where(np.isnan(z_m), usual_m, z_m),
            z_sigma_m=np.where(np.isnan(z_m), usual_sigma_m, SURVEY_SIGMA_M),
            offset_sigma_m=self.offset_sigma_m,
            device_sigma=self._device_sigma,
            device_count=len(self.devices),
        )

    def assigned(self, graph: FactorGraph, faults: Faults) -> FactorGraph:
        """The graph with each range tied to the landmark of its time."""
        ranges, moves = graph.ranges, faults.of(Kind.MOVE)
        if not moves:
            return graph
        landmark = ranges.ap.copy()
        for row, move in reversed(list(enumerate(moves, start=len(self.bssids)))):
            landmark[(ranges.ap == self.index[move.subject]) & ~move.covers(ranges.keyframe_id)] = (
                row
            )
        count = len(self.bssids) + len(moves)
        return replace(graph, ranges=replace(ranges, ap=landmark), ap_count=count)

    def void_ranges(self, graph: FactorGraph, faults: Faults) -> Mask:
        ranges = graph.ranges
        void = self.void_nodes(graph, faults, Kind.BAD_DEVICE)[ranges.node]
        for fault in faults.of(Kind.HOTSPOT):
            void |= (ranges.ap == self.index[fault.subject]) & fault.covers(ranges.keyframe_id)
        return np.asarray(void)

    def without_void(self, motion: Motion, graph: FactorGraph, faults: Faults) -> Motion:
        """The motion factors, less those of bad devices and the bad reference poses."""
        nodes = self.void_nodes(graph, faults, Kind.BAD_DEVICE)
        return motion.without(nodes, self.void_nodes(graph, faults, Kind.BAD_REFERENCE))

    def void_nodes(self, graph: FactorGraph, faults: Faults, kind: Kind) -> Mask:
        """The nodes at which a device has this kind of fault."""
        nodes, void = graph.nodes, np.zeros(len(graph.gap_s), bool)
        for fault in faults.of(kind):
            own = nodes.device == self.devices.index(fault.subject)
            void |= own & fault.covers(nodes.keyframe_id)
        return void


def as_points(positions: list[tuple[float, float] | None]) -> Points:
    return np.array([complex(*at) if at else math.nan for at in positions], complex)


def as_position(point: complex) -> tuple[float, float] | None:
    return (float(point.real), float(point.imag)) if math.isfinite(point.real) else None


def _given_position(ap: AccessPoint) -> tuple[float, float] | None:
    """A survey, or else a position from an earlier map whose evidence is gone."""
    return ap.position if ap.status in (ApStatus.LOCATED, ApStatus.SUSPECT) else ap.survey


def _given_sigma_m(ap: AccessPoint) -> float:
    if ap.status == ApStatus.ANCHOR or not ap.covariance:
        return SURVEY_SIGMA_M
    return max(SURVEY_SIGMA_M, HELD_SHARE * math.sqrt((ap.covariance[0] + ap.covariance[2]) / 2))
