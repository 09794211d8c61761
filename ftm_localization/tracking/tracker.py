"""Scans and a map in, one device's poses out."""

from __future__ import annotations

import cmath
import math

import numpy as np

from ftm_localization.errors import FtmError
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.arrays import Floats
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.calibration import Device
from ftm_localization.model.pose import Pose, TrackingState
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import RangeScreen, is_sane
from ftm_localization.tracking.bank import Bank
from ftm_localization.tracking.belief import UNKNOWN_YAW_RAD2
from ftm_localization.tracking.hypothesis import regimes_of
from ftm_localization.tracking.motion import Driving, Estimate, Walking, sane_odometry
from ftm_localization.tracking.roughness import Roughness
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.sightings import RECENT_S, RecentSightings, Sighting, sight
from ftm_localization.tracking.site import Site

# An older range is of no more use. Two such scans in a row mean that time has jumped back.
MAX_LATE_S = 5.0
# After this long a gap, nothing is known of the position anyway.
MAX_GAP_S = 600.0
# How often rivals are looked for, and how often while lost.
SEARCH_PERIOD_S, URGENT_PERIOD_S = 3.0, 0.5
# A belief wider than this is too wide to linearize: the search takes over.
VAGUE_M2 = 7.0**2
# Added to the covariance while lost: the device is somewhere else in the building.
LOST_M2 = 10.0**2
# Bounds on the standard deviations of a given pose: neither exact nor too wide to refine.
GIVEN_SIGMA_M, GIVEN_SIGMA_RAD = (0.1, 5.0), (0.02, 10.0)
# What the filter cannot average out: errors that all APs in view share, as a floor and as a share
# of the variance of their positions.
SHARED_M2, SHARED_MAP_ERROR = 0.1**2, 0.04
# With no layer and no odometry, delays that the APs on one side share go unnoticed too.
UNMAPPED_M2 = 0.25**2
# Two APs leave a mirror image, which is still worth having if no third turns up.
FIX_APS = 3


class Tracker:
    """Follows one device. It owns no clock: time comes with the scans."""

    def __init__(self, device: str, settings: TrackerSettings, use_odometry: bool) -> None:
        self.device, self.use_odometry, self._settings = device, use_odometry, settings
        self.screen = RangeScreen()
        self.map_to_odom: tuple[float, float, float] | None = None  # x, y, yaw
        self._site = Site(ApMap())
        self._known: Device | None = None
        self._regimes = regimes_of(None)
        self._motion = Driving(settings) if use_odometry else Walking(settings)
        self._now_s, self._stale = -math.inf, False
        self._given: Estimate | None = None
        self._start_over()

    @property
    def ranges(self) -> dict[str, float]:
        """The latest calibrated range to each AP in use, along the floor, by BSSID."""
        latest = [s for s in self._recent.latest if self._now_s - s.stamp_s < RECENT_S]
        if self._bank.hypotheses:
            latest = [self._bank.hypotheses[0].corrected(s) for s in latest]
        return {
            bssid_text(s.landmark.bssid): math.sqrt(
                max(s.range_m * abs(s.range_m) - s.rise_m**2, 0)
            )
            for s in latest
        }

    def set_map(self, ap_map: ApMap) -> None:
        """Another map id starts over. A new revision does not jump."""
        if ap_map.map_id != self._site.map.map_id:
            self._start_over()
            self.map_to_odom = None
        self._site, before = Site(ap_map), self._known
        # The curve of a device that contradicts the others is not to be relied on.
        device = ap_map.by_device.get(self.device)
        self._known = device if device and device.trusted else None
        self._regimes = regimes_of(self._known)
        if (self._known and self._known.calibration) != (before and before.calibration):
            self._recent = RecentSightings()
            for hypothesis in self._bank.hypotheses:
                hypothesis.recalibrate(self._regimes[0])

    def reinitialize(self) -> None:
        """Forget the pose, and search the whole map again."""
        self._given = None
        self._start_over()

    def set_pose(self, x: float, y: float, yaw: float, covariance: Floats) -> None:
        """Start from this pose, with its (3, 3) covariance, at the next scan."""
        if not is_sane((x, y, yaw)) or np.isnan(covariance).any():
            raise FtmError("the pose or its covariance is not a finite number")
        low, high = np.transpose([GIVEN_SIGMA_M, GIVEN_SIGMA_M, GIVEN_SIGMA_RAD]) ** 2
        self._given = Estimate(complex(x, y), yaw, np.diag(np.diag(covariance).clip(low, high)))

    def state(self, now_s: float) -> TrackingState:
        if self._state is TrackingState.OK and now_s - self._heard_s > self._settings.range_timeout:
            return TrackingState.DEGRADED
        return self._state

    def update(self, scan: Scan) -> Pose | None:
        """The pose at the scan's time. None before the first fix, and for another device's scan."""
        if scan.device != self.device or not self._advance(scan):
            return None
        now_s = self._now_s
        sightings = sight(
            [r for r in self.screen.readings(scan) if abs(now_s - r.stamp_s) <= MAX_LATE_S],
            self._site,
            self._known,
            scan.height_m,
            self._roughness,
            lambda reading: self._motion.shift(scan, reading, now_s - reading.stamp_s),
        )
        if sightings:
            self._correct(sightings)
        return self._pose(scan) if self._bank.hypotheses else None

    def _start_over(self) -> None:
        self._bank = Bank(self._motion.rate_covariance())
        self._recent = RecentSightings()
        self._state = TrackingState.INITIALIZING
        self._heard_s = self._searched_s = -math.inf
        self._first_heard_s = math.inf
        self._roughness = Roughness()
        self._shared_m2 = SHARED_M2

    def _advance(self, scan: Scan) -> bool:
        """Predict up to the scan's time. False if the scan is of no use."""
        if not is_sane((scan.stamp_s,)):
            return False
        if scan.stamp_s < self._now_s - MAX_LATE_S:
            if not self._stale:
                self._stale = True
                return False
            self._now_s = -math.inf
            self._start_over()
        self._stale = False
        if scan.stamp_s >= self._now_s:
            beliefs = [hypothesis.belief for hypothesis in self._bank.hypotheses]
            elapsed_s = min(scan.stamp_s - self._now_s, MAX_GAP_S)
            self._bank.travel(self._motion.advance(beliefs, scan, elapsed_s))
            self._now_s = scan.stamp_s
        if self._given and not self._motion.blind:
            self._motion.place(self._bank.seed(self._regimes[0]).belief, self._given)
            self._given, self._searched_s = None, self._now_s
        return True

    def _correct(self, sightings: list[Sighting]) -> None:
        bank, site, now_s = self._bank, self._site, self._now_s
        self._heard_s, self._first_heard_s = now_s, min(self._first_heard_s, now_s)
        self._recent.add(sightings, now_s)
        self._shared_m2 = SHARED_M2 + SHARED_MAP_ERROR * self._recent.map_variance_m2()
        if not (self.use_odometry or site.map.multipath):
            self._shared_m2 += UNMAPPED_M2
        heard = len(self._recent.latest)
        vague = bank.hypotheses and bank.hypotheses[0].belief.position_variance_m2 > VAGUE_M2
        if vague and heard >= FIX_APS:
            bank.hypotheses.clear()
        if not bank.hypotheses:
            if heard >= FIX_APS - (now_s - self._first_heard_s > RECENT_S):
                bank.start(self._recent.as_of(now_s), site, self._regimes)
                self._searched_s = now_s
            return
        bank.update(sightings, self._recent.latest, site)
        period_s = URGENT_PERIOD_S if self._bank.lost else SEARCH_PERIOD_S
        if heard > 1 and now_s - self._searched_s > period_s:
            self._searched_s = now_s
            bank.challenge(
                self._recent.as_of(now_s), site, self._motion.unnoticed_m2, self._regimes
            )

    def _pose(self, scan: Scan) -> Pose:
        best, lag_s = self._bank.hypotheses[0], self._now_s - scan.stamp_s
        position, yaw, covariance = self._motion.estimate(best.belief, scan, lag_s)
        if len(self._bank.hypotheses) > 1:
            pull, spread = self._bank.disagreement()
            position, covariance = position + pull, covariance + spread
        if self._bank.lost:
            covariance += np.diag([LOST_M2, LOST_M2, UNKNOWN_YAW_RAD2])
        covariance[0, 0] += self._shared_m2
        covariance[1, 1] += self._shared_m2
        self._state = self._judge(covariance)
        if self.use_odometry and (odometry := sane_odometry(scan)) and not lag_s:
            turn = math.remainder(yaw - odometry[2], math.tau)
            origin = position - complex(*odometry[:2]) * cmath.rect(1.0, turn)
            self.map_to_odom = origin.real, origin.imag, turn
        state = self.state(scan.stamp_s)
        return Pose(scan.stamp_s, self.device, position.real, position.imag, yaw, covariance, state)

    def _judge(self, covariance: Floats) -> TrackingState:
        if self._bank.lost:
            return TrackingState.LOST
        settings = self._settings
        unsure = covariance.item(0, 0) + covariance.item(1, 1) > settings.degraded_sigma**2
        if self.use_odometry:
            unsure |= self._motion.blind or covariance.item(2, 2) > settings.degraded_yaw_sigma**2
        if not unsure:
            return TrackingState.OK
        starting = self._state is TrackingState.INITIALIZING
        return TrackingState.INITIALIZING if starting else TrackingState.DEGRADED
