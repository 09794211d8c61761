"""From one device's scans to calibrated ranges that any hypothesis can use."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ftm_localization.model.calibration import DEFAULT_HEIGHT_M, Device
from ftm_localization.model.screening import Reading
from ftm_localization.tracking.belief import SLOTS
from ftm_localization.tracking.motion import Shift
from ftm_localization.tracking.roughness import UNGRADED, Roughness
from ftm_localization.tracking.site import Landmark, Site

# Radios that range one AP at a time take this long to get round three or four.
RECENT_S = 7.0
ENOUGH_APS = 6
# Two APs leave a mirror image, which is still worth having if no third turns up.
FIX_APS = 3
# How fast a range goes out of date when the device's motion is not known.
AGEING_M2_PER_S2 = 0.5
MAX_HEIGHT_M = 1000.0


class Measurement(NamedTuple):
    range_m: float  # calibrated by the map, less the AP's offset
    landmark: Landmark
    stamp_s: float
    rise_m: float  # of the AP above the antenna
    noise: float  # scales the direct path's variance
    reported_m2: float  # the least noise that the radio's own deviation allows
    shift: Shift  # from the belief's time to the range's
    grade: int = UNGRADED  # of the AP's roughness
    scatter_m: float = 0.0  # of the device's smooth ranges


def measure(
    readings: list[Reading],
    site: Site,
    device: Device | None,
    height_m: float,
    roughness: Roughness,
    shift_of: Callable[[Reading], Shift],
) -> list[Measurement]:
    """One range to each usable AP, shortest first: those are the likeliest to be direct.

    Ambiguous APs come last, so that none takes the slot of a sure one.
    """
    used = [(r, landmark) for r in readings if (landmark := site.landmark(r.bssid))]
    if not used:
        return []
    model = site.map.error_model
    range_m, std_m = np.array([(r.range_m, r.std_m) for r, _ in used]).T
    noise = np.full(len(used), device.noise_scale**2 if device else 1.0)
    if model.deviation_power:
        noise *= model.deviation_ratio(std_m) ** (2 * model.deviation_power)
    if device:
        range_m = device.calibration.true_range(range_m)
    # A device that the map does not know may be noisier than the error model says.
    reported_m2 = [0.0] * len(used) if device else np.fmax(std_m * std_m, 0.0).tolist()
    if not abs(height_m) < MAX_HEIGHT_M:
        known = device and abs(device.height_m) < MAX_HEIGHT_M
        height_m = device.height_m if device and known else DEFAULT_HEIGHT_M
    ranges_m = [true_m - ap.offset_m for true_m, (_, ap) in zip(range_m.tolist(), used)]
    by_view: dict[int, Measurement] = {}
    for own_m, (reading, landmark), scale, least_m2 in sorted(
        zip(ranges_m, used, noise.tolist(), reported_m2),
        key=lambda row: (not row[1][1].sure, row[0]),
    ):
        if landmark.view not in by_view and len(by_view) < SLOTS:
            by_view[landmark.view] = Measurement(
                own_m,
                landmark,
                reading.stamp_s,
                0.0 if landmark.z is None else landmark.z - height_m,
                scale,
                least_m2,
                shift_of(reading),
                roughness.grade(landmark.view, reading),
                roughness.smooth_m,
            )
    return list(by_view.values())


class RecentMeasurements:
    """The latest range to each AP: enough for a fix even where a scan holds only one."""

    def __init__(self) -> None:
        self.latest: list[Measurement] = []

    def add(self, measurements: list[Measurement], now_s: float) -> None:
        """Older ranges stay only to make up numbers, as the device may have been carried since."""
        views = {measurement.landmark.view for measurement in measurements}
        older = [
            s for s in self.latest if s.landmark.view not in views and now_s - s.stamp_s < RECENT_S
        ]
        self.latest = measurements + older[: max(ENOUGH_APS - len(measurements), 0)]

    def as_of(self, now_s: float) -> list[Measurement]:
        """As if all were taken now, the older ones with more slack."""
        return [
            s._replace(shift=Shift(variance_m2=AGEING_M2_PER_S2 * (now_s - s.stamp_s) ** 2))
            for s in self.latest
        ]
