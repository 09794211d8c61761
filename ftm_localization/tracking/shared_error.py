"""The part of a position's error that all the APs in view share, which no filter averages out."""

from __future__ import annotations

from ftm_localization.tracking.measurements import FIX_APS, Measurement
from ftm_localization.tracking.motion import Estimate
from ftm_localization.tracking.site import Site

# The antenna's phase centre and the survey's frame are no better than this.
FLOOR_M2 = 0.03**2
# Delays that the APs on one side have in common, for ordinary Wi-Fi. Odometry carries the pose
# through many such patches, which leaves less.
DRIVEN_DELAYS_M2, COASTING_DELAYS_M2 = 0.1**2, 0.27**2
# Neighbouring APs, and neighbouring cells of the layer, were placed from the same track. So these
# shares of their variances are common to all.
COMMON_AP_SHARE, COMMON_TRACK_SHARE = 0.2, 0.7
# From this support on, the layer is what holds the pose.
FULL_SUPPORT = 0.4
# The pose leans most on the nearest APs, and equally on all within about this range.
NEAR_M = 2.0


def shared_variance_m2(
    estimate: Estimate, recent: list[Measurement], site: Site, noise_scale: float, driven: bool
) -> float:
    """What to add on each axis. Ambiguous APs count only where the sure ones give no fix."""
    sure = [measurement for measurement in recent if measurement.landmark.sure]
    delays_m2 = noise_scale**2 * (DRIVEN_DELAYS_M2 if driven else COASTING_DELAYS_M2)
    own_m2 = (estimate.covariance.item(0, 0) + estimate.covariance.item(1, 1)) / 2
    layer, weights, total_m2 = site.map.multipath, 0.0, 0.0
    for range_m, landmark, *_ in sure if len(sure) >= FIX_APS else recent:
        ap_m2 = COMMON_AP_SHARE * landmark.overall_variance_m2
        variance_m2 = delays_m2 + ap_m2
        if layer:
            # The layer knows the delays. But if it was learned along a wrong track, the ranges fit
            # at that wrong place: the pose is then no surer than that track, or than the AP.
            support, track_m = layer.track_at(landmark.bssid, estimate.position)
            missing_m2 = max(COMMON_TRACK_SHARE * track_m**2 - own_m2, ap_m2 - own_m2, 0.0)
            variance_m2 += min(support / FULL_SUPPORT, 1.0) * (missing_m2 - variance_m2)
        weight = (max(range_m, 0.0) + NEAR_M) ** -2
        total_m2, weights = total_m2 + weight * variance_m2, weights + weight
    return FLOOR_M2 + (total_m2 / weights if weights else delays_m2)
