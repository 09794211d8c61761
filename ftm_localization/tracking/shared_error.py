"""The part of a position's error that all the APs in view share, which no filter averages out."""

from __future__ import annotations

from ftm_localization.tracking.measurements import Measurement
from ftm_localization.tracking.site import Site

# The antenna's phase centre and the survey's frame are no better than this.
FLOOR_M2 = 0.03**2
# Delays that the APs on one side have in common, for ordinary Wi-Fi. Odometry carries the pose
# through many such patches, and a multipath layer knows them.
DELAYS_M2, COASTING_DELAYS_M2 = 0.1**2, 0.25**2
# Neighbouring APs were placed from the same track, so this share of their variance is common.
COMMON_AP_SHARE = 0.04
TRACK_SHARE = 1.0
# The pose leans most on the nearest APs, and equally on all within about this range.
NEAR_M = 2.0


def shared_variance_m2(
    recent: list[Measurement], site: Site, position: complex, noise_scale: float, driven: bool
) -> float:
    """Along each axis."""
    layer = site.map.multipath
    delays_m2 = DELAYS_M2 if driven or layer else DELAYS_M2 + COASTING_DELAYS_M2
    return FLOOR_M2 + noise_scale**2 * delays_m2 + _map_variance_m2(recent, site, position)


def _map_variance_m2(recent: list[Measurement], site: Site, position: complex) -> float:
    """How far the map itself may be bent here. Ambiguous APs count only where there is no other."""
    leaned_on = [m for m in recent if m.landmark.sure] or recent
    if not leaned_on:
        return 0.0
    nearness = [(max(m.range_m, 0.0) + NEAR_M) ** -2 for m in leaned_on]
    variances_m2 = (m.landmark.overall_variance_m2 for m in leaned_on)
    ap_m2 = sum(n * v for n, v in zip(nearness, variances_m2)) / sum(nearness)
    # A layer that was learned along a wrong track makes the ranges fit at that wrong place.
    layer, nearest = site.map.multipath, leaned_on[0].landmark.bssid
    track_m2 = layer.track_variance_m2(nearest, position.real, position.imag) if layer else 0.0
    return max(COMMON_AP_SHARE * ap_m2, TRACK_SHARE * track_m2)
