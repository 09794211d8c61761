"""From the evidence to a factor graph with a node for each keyframe."""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.graph.factor_graph import FactorGraph, Nodes, Ranges
from ftm_localization.learning.graph.scatter import local_scatter, range_rates
from ftm_localization.model.arrays import Floats, Ints, Points
from ftm_localization.model.calibration import DEFAULT_HEIGHT_M
from ftm_localization.model.pose_history import MAX_PERIOD_S, wrapped
from ftm_localization.model.scatter import SMOOTH_SHARE

# A reference pose further from the site's origin is garbage.
MAX_SITE_M = 1e5
# Halfway between two poses, a device is off the straight line by about this share of its length.
BOW_SHARE = 0.12
# Nine in ten ranges across a small office are shorter than this.
OFFICE_RANGE_M, LONG_SHARE = 12.0, 0.9
# Wi-Fi ranges scatter this much on a walk.
OFFICE_SCATTER_M = 0.6
MIN_SCALE = 0.1


def graph_of(evidence: Evidence, origin: complex) -> FactorGraph:
    """Reference poses become relative to the origin."""
    keyframes, measured = evidence.keyframes, evidence.ranges
    node, ap = measured["keyframe"].astype(int), measured["ap"].astype(int)
    unbroken = np.searchsorted(evidence.segment_starts, np.arange(len(keyframes)), side="right")
    odometry = _Odometry(evidence, unbroken)
    has_odometry = odometry.covered
    reference = keyframes["reference"] @ [1, 1j] - origin
    raw_m, lag_s = measured["range_m"].astype(float), measured["lag_s"].astype(float)
    stamp_s, device = keyframes["stamp_s"][node] + lag_s, keyframes["device"].astype(int)
    series = unbroken[node] * len(evidence.bssids) + ap
    rates = range_rates(series, stamp_s, raw_m)
    nodes = Nodes(
        keyframe_id=keyframes["id"].copy(),
        run=keyframes["segment"].copy(),
        segment=unbroken + np.cumsum(np.diff(has_odometry, prepend=False)),
        device=device,
        stamp_s=keyframes["stamp_s"].copy(),
        has_odometry=has_odometry,
        progress=np.where(has_odometry, odometry.position, keyframes["stamp_s"]),
        turned_rad=odometry.turned_rad,
        min_speed_m_s=_speeds(rates, device[node], len(evidence.devices))[device],
        reference=np.where(abs(reference) < MAX_SITE_M, reference, np.nan),
    )
    shift, shift_variance_m2 = odometry.shifts(node, lag_s, measured["shift_m"] @ [1, 1j])
    ranges = Ranges(
        node=node,
        ap=ap,
        device=nodes.device[node],
        keyframe_id=nodes.keyframe_id[node],
        stamp_s=stamp_s,
        raw_m=raw_m,
        std_m=measured["std_m"].astype(float),
        scatter_m=local_scatter(series, stamp_s, raw_m),
        height_m=np.nan_to_num(keyframes["height_m"].astype(float), nan=DEFAULT_HEIGHT_M)[node],
        step=np.where(has_odometry[node], shift, lag_s),
        step_variance_m2=np.where(has_odometry[node], shift_variance_m2, 0.0),
        count=np.ones(len(node)),
    )
    return FactorGraph(nodes, ranges, len(evidence.bssids), len(evidence.devices), _scale(ranges))


def _speeds(squared_rates: Floats, device: Ints, count: int) -> Floats:
    """(D,) over all directions, the median of a range's squared rate is half the speed's square."""
    speed_m_s, known = np.zeros(count), np.isfinite(squared_rates)
    for each in np.unique(device[known]):
        speed_m_s[each] = np.sqrt(2 * np.median(squared_rates[known & (device == each)]).clip(0))
    return speed_m_s


def _scale(ranges: Ranges) -> float:
    """The larger of the site's size and the radio's noise, each against an office's."""
    scatter_m = ranges.scatter_m[np.isfinite(ranges.scatter_m)]
    if not len(scatter_m):
        return 1.0
    size = np.quantile(abs(ranges.raw_m), LONG_SHARE) / OFFICE_RANGE_M
    noise = np.quantile(scatter_m, SMOOTH_SHARE) / OFFICE_SCATTER_M
    return float(np.clip(max(size, noise), MIN_SCALE, 1.0))


class _Odometry:
    """Odometry at any rate, with its short gaps bridged by straight lines."""

    def __init__(self, evidence: Evidence, segment: Ints) -> None:
        pose, stamp_s = evidence.keyframes["odometry"], evidence.keyframes["stamp_s"]
        # One rising clock, on which segments lie so far apart that no line joins them.
        gap_s = np.where(np.diff(segment) == 0, np.diff(stamp_s).clip(1e-3), 1e4)
        self._clock_s = np.append(0.0, np.cumsum(gap_s))
        known = np.isfinite(pose).all(axis=1)
        self._known_s = np.r_[-1e4, self._clock_s[known], self._clock_s[-1] + 1e4]
        pose = np.pad(pose[known], ((1, 1), (0, 0)))
        self._known: Points = pose[:, :2] @ np.array([1, 1j])
        self._bridged = np.diff(self._known_s) <= MAX_PERIOD_S
        before, after = (
            np.searchsorted(self._known_s, self._clock_s, side) - 1 for side in ("left", "right")
        )
        self.covered = self._bridged[before] | self._bridged[after]
        self.position = self._at(self._clock_s)[0]
        turned_rad = np.append(0.0, np.cumsum(abs(wrapped(np.diff(pose[:, 2])))))
        self.turned_rad: Floats = np.interp(self._clock_s, self._known_s, turned_rad)

    def shifts(self, node: Ints, lag_s: Floats, measured: Points) -> tuple[Points, Floats]:
        """From each range's keyframe to the range, with its variance. `measured` may be NaN."""
        position, variance_m2 = self._at(self._clock_s[node] + lag_s)
        missing = np.isnan(measured)
        return np.where(missing, position - self.position[node], measured), missing * variance_m2

    def _at(self, clock_s: Floats) -> tuple[Points, Floats]:
        start = np.searchsorted(self._known_s, clock_s, "right") - 1
        share = (clock_s - self._known_s[start]) / np.diff(self._known_s)[start]
        chord = np.diff(self._known)[start]
        end = np.where(self._bridged[start], share, share.round())
        bow_m = BOW_SHARE * abs(chord) * 4 * end * (1 - end)
        return self._known[start] + end * chord, bow_m**2
