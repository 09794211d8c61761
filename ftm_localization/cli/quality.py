"""How well a recording fits a map, and how well that map should serve."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ftm_localization.model.advice import sigma_m
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.arrays import Floats, Ints, Records
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.calibration import DEFAULT_HEIGHT_M, Device
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import RangeScreen

APS_PER_SCAN, REACH_M = 10, 35.0  # what one Android request holds, and how far it carries indoors
MAX_STEP_S = 2.0  # poses further apart give no velocity
# Delays only lengthen, so an uncalibrated device's own offset shows among its low residuals.
DIRECT_PERCENTILE = 25
SHORT_RESIDUAL_M, LONG_RESIDUAL_M, MIN_RESIDUALS = -2.0, 3.0, 30
MAX_EXCESS_M, MIN_RANGES_IN_CELL = 20.0, 5  # so that one spike does not colour a cell
_ERROR_GRID_M = np.arange(-5.0, 30.0, 0.05)
_DISTANCE_GRID_M = np.linspace(0.0, REACH_M, 15)


@dataclass(frozen=True, eq=False)
class Residuals:
    """Each usable range less the distance from the track to its AP; NaN where that is unknown."""

    bssid: Ints  # (N,)
    position: Floats  # (N, 2) of the antenna
    residual_m: Floats  # (N,)

    @cached_property
    def by_ap(self) -> dict[str, Floats]:
        order = self.bssid.argsort(kind="stable")
        numbers, starts = np.unique(self.bssid[order], return_index=True)
        groups = np.split(self.residual_m[order], starts[1:])
        return dict(zip(map(bssid_text, numbers.tolist()), groups))

    def quantiles_m(self, bssid: str, percents: Sequence[int], at_least: int = 1) -> list[float]:
        own = self.by_ap.get(bssid, np.empty(0))
        known = own[np.isfinite(own)]
        return list(np.percentile(known, percents)) if len(known) >= at_least else []

    def misfits(self, bssid: str) -> bool:
        """Multipath only lengthens, so a well placed AP has ranges about zero and few below."""
        low_m, lowest_m = self.quantiles_m(bssid, (25, 5), MIN_RESIDUALS) or (0.0, 0.0)
        return bool(low_m < SHORT_RESIDUAL_M or lowest_m > LONG_RESIDUAL_M)


def residuals(scans: Sequence[Scan], ap_map: ApMap, tracks: Mapping[str, PoseSeries]) -> Residuals:
    by_device = defaultdict(list)
    for scan in scans:
        by_device[scan.device].append(scan)
    parts = [_device_residuals(own, ap_map, tracks.get(name)) for name, own in by_device.items()]
    bssid, x, y, residual_m = np.hstack(parts)
    return Residuals(bssid.astype(int), np.column_stack([x, y]), residual_m)


def sure_aps(ap_map: ApMap) -> list[AccessPoint]:
    """Those that a device can rely on."""
    return [
        ap
        for ap in ap_map.access_points
        if ap.position and ap.status in (ApStatus.ANCHOR, ApStatus.LOCATED) and not ap.vanished
    ]


def mean_excess_m(residuals: Residuals, ap_map: ApMap, edges: Sequence[Floats]) -> Floats:
    """How much too long the ranges to sure APs read in each cell, by y and x; NaN with too few."""
    sure = [bssid_number(ap.bssid) for ap in sure_aps(ap_map) if not residuals.misfits(ap.bssid)]
    counted = np.isin(residuals.bssid, sure) & np.isfinite(residuals.residual_m)
    x, y = residuals.position[counted].T
    excess_m = np.clip(residuals.residual_m[counted], SHORT_RESIDUAL_M, MAX_EXCESS_M)
    count, total_m = (np.histogram2d(x, y, edges, weights=w)[0].T for w in (None, excess_m))
    return np.asarray(np.where(count >= MIN_RANGES_IN_CELL, total_m / np.maximum(count, 1), np.nan))


def expected_error_m(ap_map: ApMap, places: Floats) -> Floats:
    """The least RMS error of a fix from one scan at each place; infinite where there is none."""
    aps = sure_aps(ap_map)
    if len(aps) < 3:
        return np.full(len(places), np.inf)
    positions = np.array([ap.position for ap in aps])
    distance_m, near = cKDTree(positions).query(places, min(APS_PER_SCAN, len(aps)))
    ap_variance_m2 = np.array([sigma_m(ap) ** 2 / 2 for ap in aps])[near]
    variance_m2 = np.interp(distance_m, _DISTANCE_GRID_M, _range_variances_m2(ap_map))
    weight = (distance_m <= REACH_M) / (variance_m2 + ap_variance_m2)
    east, north = np.moveaxis(positions[near] - places[:, None], 2, 0) / np.maximum(distance_m, 1.0)
    xx, xy, yy = ((weight * product).sum(axis=1) for product in (east**2, east * north, north**2))
    error_m = np.sqrt((xx + yy) / np.maximum(xx * yy - xy**2, 1e-12))
    return np.asarray(np.where((weight > 0).sum(axis=1) >= 3, error_m, np.inf))


def _range_variances_m2(ap_map: ApMap) -> list[float]:
    """At each distance, the variance of a Gaussian range that would tell as much as a real one."""
    variances, unknown = [], np.full_like(_ERROR_GRID_M, np.nan)
    for distance_m in _DISTANCE_GRID_M:
        mixture = ap_map.error_model.mixture(np.full_like(_ERROR_GRID_M, distance_m), unknown)
        density = mixture.densities(_ERROR_GRID_M).sum(axis=0)
        fisher_information = (
            np.gradient(density, _ERROR_GRID_M) ** 2 / density
        ).sum() / density.sum()
        variances.append(1 / fisher_information)
    return [float(variance) for variance in variances]


def _device_residuals(scans: Sequence[Scan], ap_map: ApMap, track: PoseSeries | None) -> Floats:
    """(4, N): the BSSID, the antenna's x and y, and the residual of a device's usable ranges."""
    screen, device = RangeScreen(), scans[0].device
    rows = [(k, *each[:3]) for k, scan in enumerate(scans) for each in screen.readings(scan)]
    index, stamp_s, bssid, raw_m = np.reshape(rows, (-1, 4)).T
    place, velocity = (part[index.astype(int)] for part in _antenna(scans, track))
    of_scans = np.array([(scan.stamp_s, scan.height_m, scan.floor) for scan in scans], float)
    scan_s, height_m, floor = of_scans[index.astype(int)].T
    antenna = place + velocity * (stamp_s - scan_s)

    numbers, which = np.unique(bssid.astype(int), return_inverse=True)
    aps = (ap_map.by_bssid.get(bssid_text(n), AccessPoint("")) for n in numbers.tolist())
    table = [(*(ap.position or (None, None)), ap.z, ap.offset_m, ap.floor) for ap in aps]
    x, y, z, offset_m, ap_floor = np.array(table, float).reshape(-1, 5)[which].T
    rise_m = np.nan_to_num(z - np.nan_to_num(height_m, nan=DEFAULT_HEIGHT_M))
    range_m = ap_map.by_device.get(device, Device(device)).calibration.true_range(raw_m)
    residual_m = range_m - offset_m - np.hypot(np.abs(antenna - x - 1j * y), rise_m)
    if len(ap_map.floors) > 1:  # the map does not say how far apart its floors are
        residual_m[floor != ap_floor] = np.nan
    if device not in ap_map.by_device and np.isfinite(residual_m).any():
        residual_m -= np.nanpercentile(residual_m, DIRECT_PERCENTILE)
    return np.array([bssid, antenna.real, antenna.imag, residual_m])


def _antenna(scans: Sequence[Scan], track: PoseSeries | None) -> tuple[Records, Records]:
    """The antenna's place and velocity at each scan, as complex numbers; NaN where it had no pose.

    Poses are matched to scans in order, because time can start again within a recording.
    """
    pose_stamps_s = track.stamp_s.tolist() if track else []
    poses, matched = np.full((len(scans), 3), np.nan), 0
    for index, scan in enumerate(scans):
        if track and pose_stamps_s[matched : matched + 1] == [scan.stamp_s]:
            poses[index] = track.pose[matched]
            matched += 1
    arm = np.array([scan.antenna_offset_m for scan in scans]) @ [1, 1j]
    place = poses[:, :2] @ [1, 1j] + arm * np.exp(1j * np.nan_to_num(poses[:, 2]))
    step_s = np.diff([scan.stamp_s for scan in scans], prepend=np.inf)
    step_s[(step_s <= 0) | (step_s > MAX_STEP_S)] = np.inf
    return place, np.nan_to_num(np.diff(place, prepend=0)) * (1 / step_s)
