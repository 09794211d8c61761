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
from ftm_localization.tracking.belief import ROTATION, UNKNOWN_YAW_RAD2, VELOCITY
from ftm_localization.tracking.floor_filter import FloorFilter
from ftm_localization.tracking.gaussian_sum import GaussianSumFilter
from ftm_localization.tracking.hypothesis import calibration_modes
from ftm_localization.tracking.measurements import (
    FIX_APS,
    RECENT_S,
    Measurement,
    RecentMeasurements,
    measure,
)
from ftm_localization.tracking.motion import Estimate, Motion, Planar
from ftm_localization.tracking.range_noise import RangeNoise
from ftm_localization.tracking.resume import RangeMemory, Resumption, SavedPose
from ftm_localization.tracking.roughness import Roughness
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.shared_error import shared_variance_m2
from ftm_localization.tracking.site import Site
from ftm_localization.tracking.status import Cause, Status

# An older range is of no more use. Two such scans in a row mean that time has jumped back.
MAX_LATE_S = 5.0
# After this long a gap, nothing is known of the position anyway.
MAX_GAP_S = 600.0
# How often rivals are looked for, and how often while lost.
SEARCH_PERIOD_S, URGENT_PERIOD_S = 3.0, 0.5
# A belief that has spread by this much with no ranges is too wide to linearize: search anew.
VAGUE_M2 = 7.0**2
# Added to the covariance while lost: the device is somewhere else in the building.
LOST_M2 = 10.0**2
# Bounds on the standard deviations of a given pose: neither exact nor too wide to refine.
GIVEN_SIGMA_M, GIVEN_SIGMA_RAD = (0.1, 5.0), (0.02, 10.0)


class Tracker:
    """Follows one device. It owns no clock: time comes with the scans."""

    def __init__(self, device: str, settings: TrackerSettings, use_odometry: bool) -> None:
        self.device, self._settings = device, settings
        self.screen = RangeScreen()
        self.map_to_odom: Planar | None = None  # none until the heading has been known
        self._site = Site(ApMap())
        self._known: Device | None = None
        self._modes = calibration_modes(None)
        self._motion = Motion(settings, use_odometry)
        self._now_s, self._stale = -math.inf, False
        self._given: Estimate | None = None
        self._resumption: Resumption | None = None
        self._start_over()

    @property
    def use_odometry(self) -> bool:
        return self._motion.use_odometry

    @use_odometry.setter
    def use_odometry(self, value: bool) -> None:
        self._motion.use_odometry = value

    @property
    def ranges(self) -> dict[str, float]:
        """The latest calibrated range to each AP in use, along the floor, by BSSID."""
        latest = [m for m in self._recent.latest if self._now_s - m.stamp_s < RECENT_S]
        if self._filter.hypotheses:
            latest = [self._filter.hypotheses[0].corrected(m) for m in latest]
        return {
            bssid_text(m.landmark.bssid): math.sqrt(
                max(m.range_m * abs(m.range_m) - m.rise_m**2, 0)
            )
            for m in latest
        }

    def motion_state(self) -> tuple[complex, Floats]:
        """The rotation, or without odometry the velocity, and its covariance with the position."""
        best, part = self._filter.hypotheses[0].belief, ROTATION if self.use_odometry else VELOCITY
        rows = [0, 1, part.start, part.start + 1]
        covariance = best.covariance[np.ix_(rows, rows)]
        covariance[:2, :2] += self._filter.disagreement()[1][:2, :2]
        if self._filter.lost:
            covariance += np.diag([LOST_M2, LOST_M2, 1.0, 1.0])
        return best.vector(part), covariance

    def set_settings(self, settings: TrackerSettings) -> None:
        self._settings = self._motion.noise.settings = settings

    def set_map(self, ap_map: ApMap) -> None:
        """Another map id starts over. A new revision does not jump."""
        if ap_map.map_id != self._site.map.map_id:
            self._start_over()
            self.map_to_odom = None
        self._floors.set_map(ap_map)
        self._site, before = Site(ap_map, self._floors.mapped_floor), self._known
        # The curve of a device that contradicts the others is not to be relied on.
        device = ap_map.by_device.get(self.device)
        self._known = device if device and device.trusted else None
        self._modes = calibration_modes(self._known)
        self._motion.noise.set_device(self._known)
        if (self._known and self._known.calibration) != (before and before.calibration):
            self._recent = RecentMeasurements()
            for hypothesis in self._filter.hypotheses:
                hypothesis.recalibrate(self._modes[0])

    def reinitialize(self) -> None:
        """Forget the pose, and search the whole map again."""
        self._given = self._resumption = None
        self._start_over()

    def search_again(self) -> None:
        """Look for a better place at the next scan, even if the device stands still."""
        self._searched_s = -math.inf

    def resume(self, saved: SavedPose) -> None:
        """Go on from a pose of an earlier run, once the ranges are as they were there."""
        self._resumption = Resumption(saved)

    def saved_pose(self) -> SavedPose | None:
        """What to resume from. There is nothing while the place or the heading is in doubt."""
        if self._resumption:
            return self._resumption.saved
        if self._last_sure is None:
            return None
        pose, odometry = self._last_sure
        fingerprint = self._memory.fingerprint(odometry, self._site)
        return SavedPose(self._site.map.map_id, pose, fingerprint)

    def set_pose(self, x: float, y: float, yaw: float, covariance: Floats) -> None:
        """Start from this pose, with its (3, 3) covariance, at the next scan."""
        if not is_sane((x, y, yaw)) or np.isnan(covariance).any():
            raise FtmError("the pose or its covariance is not a finite number")
        low, high = np.transpose([GIVEN_SIGMA_M, GIVEN_SIGMA_M, GIVEN_SIGMA_RAD]) ** 2
        self._given = Estimate(complex(x, y), yaw, np.diag(np.diag(covariance).clip(low, high)))
        self._resumption = None

    def state(self, now_s: float) -> TrackingState:
        if self._status.state is TrackingState.OK and self._silence(now_s):
            return TrackingState.DEGRADED
        return self._status.state

    def cause(self, now_s: float) -> str:
        """Why the state is not ok."""
        silence = self._silence(now_s)
        return silence.value if silence else self._status.cause

    def update(self, scan: Scan) -> Pose | None:
        """The pose at the scan's time. None before the first fix, and for another device's scan."""
        if scan.device != self.device or not self._advance(scan):
            return None
        now_s = self._now_s
        readings = [r for r in self.screen.readings(scan) if abs(now_s - r.stamp_s) <= MAX_LATE_S]
        if readings:
            self._read_s = now_s
        self._floors.update(scan, readings, self._known)
        if self._floors.mapped_floor != self._site.floor:
            self._change_floor()
        measurements = measure(
            readings,
            self._site,
            self._known,
            scan.height_m,
            self._roughness,
            lambda reading: self._motion.shift(scan, reading, now_s - reading.stamp_s),
        )
        if odometry := self._motion.odometry_of(scan):
            self._memory.add(readings, odometry)
            self._try_to_resume(odometry)
        if measurements:
            self._correct(measurements)
        if self._filter.hypotheses:
            return self._pose(scan)
        self._status.update(now_s, self._silence(now_s) or self._floor_doubt() or Cause.FEW_APS)
        return None

    def _start_over(self) -> None:
        self._floors = FloorFilter()
        self._floors.set_map(self._site.map)
        self._noise = RangeNoise()
        self._filter = GaussianSumFilter(self._motion, self._noise)
        self._recent = RecentMeasurements()
        self._roughness = Roughness()
        self._status, self._memory = Status(), RangeMemory()
        self._last_sure: tuple[Estimate, Planar] | None = None  # with the odometry then
        self._unconfirmed = False  # a given pose has yet to face a search
        # When any usable range last came, when one to a placed AP did, and the last search.
        self._read_s = self._heard_s = self._searched_s = -math.inf
        self._first_heard_s = math.inf
        self._corrected_m2 = 0.0  # the position's variance after the last ranges

    def _change_floor(self) -> None:
        """The floors share one frame, so the position and the heading go on as they are."""
        self._site = Site(self._site.map, self._floors.mapped_floor)
        self._recent = RecentMeasurements()
        self.search_again()

    def _floor_doubt(self) -> Cause | None:
        if self._floors.is_sure:
            return None
        return Cause.OTHER_FLOOR if self._floors.is_off_the_map else Cause.NO_FLOOR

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
            self._filter.predict(scan, min(scan.stamp_s - self._now_s, MAX_GAP_S))
            self._now_s = scan.stamp_s
        placeable = self._site.has_landmarks and not (self.use_odometry and self._motion.coasting)
        if self._given and placeable:
            self._filter.seed(self._motion.belief_of(self._given), self._modes)
            self._given, self._unconfirmed = None, True
        return True

    def _try_to_resume(self, odometry: Planar) -> None:
        trial = self._resumption
        if trial is None or not self._site.has_landmarks:
            return
        verdict = trial.saved.map_id == self._site.map.map_id and trial.verdict(
            self._memory.fingerprint(odometry, self._site), odometry
        )
        if verdict:
            self._filter.seed(self._motion.belief_of(trial.pose(odometry)), self._modes)
        if verdict is not None:
            self._resumption = None

    def _correct(self, measurements: list[Measurement]) -> None:
        mixture, site, now_s = self._filter, self._site, self._now_s
        self._heard_s, self._first_heard_s = now_s, min(self._first_heard_s, now_s)
        self._recent.add(measurements, now_s)
        heard = len(self._recent.latest)
        enough = heard >= FIX_APS - (now_s - self._first_heard_s > RECENT_S)
        vague = mixture.position_variance_m2 > self._corrected_m2 + VAGUE_M2
        if mixture.hypotheses and not (vague and heard >= FIX_APS):
            mixture.update(measurements, self._recent.latest, site)
            period_s = URGENT_PERIOD_S if mixture.lost else SEARCH_PERIOD_S
            due = enough if self._unconfirmed else now_s - self._searched_s > period_s
            if heard > 1 and due:
                mixture.challenge(self._recent.as_of(now_s), site, self._modes)
                self._searched_s, self._unconfirmed = now_s, False
        elif enough:
            mixture.start(self._recent.as_of(now_s), site, self._modes)
            self._searched_s = now_s
        if heard >= FIX_APS:
            self._corrected_m2 = mixture.position_variance_m2

    def _pose(self, scan: Scan) -> Pose:
        best, lag_s = self._filter.hypotheses[0].belief, self._now_s - scan.stamp_s
        position, yaw, covariance = self._motion.estimate(best, scan, lag_s)
        pull, spread = self._filter.disagreement()
        position, covariance = position + pull, covariance + spread
        estimate, driven = Estimate(position, yaw, covariance), not self._motion.odometry_overdue
        shared_m2 = shared_variance_m2(
            estimate, self._recent.latest, self._site, self._noise.scale, driven
        )
        covariance[0, 0] += shared_m2
        covariance[1, 1] += shared_m2
        if self._filter.lost:
            covariance += np.diag([LOST_M2, LOST_M2, UNKNOWN_YAW_RAD2])
        turn_rad2 = best.angle_variance_rad2(ROTATION) + spread.item(2, 2)
        headed = not self._status.exceeds(turn_rad2, self._settings.degraded_yaw_sigma)
        self._status.update(self._now_s, self._doubt(covariance, spread, headed))
        if (odometry := self._motion.odometry_of(scan)) and not lag_s:
            self._set_map_to_odom(odometry, position, yaw if headed else None)
            # Odometry alone keeps a pose worth saving, so that the radio may be stopped first.
            unheard = self._last_sure and self._silence(self._now_s)
            sure = unheard or self._status.state is TrackingState.OK
            self._last_sure = (estimate, odometry) if sure else None
        state, cause = self._status.state, self._status.cause
        x, y = position.real, position.imag
        return Pose(
            scan.stamp_s, self.device, x, y, yaw, covariance, state, cause, self._floors.floor
        )

    def _set_map_to_odom(self, odometry: Planar, position: complex, yaw: float | None) -> None:
        """While the heading is unknown, the transform keeps the last one that was known."""
        if yaw is not None:
            turn = math.remainder(yaw - odometry[2], math.tau)
        elif self.map_to_odom:
            turn = self.map_to_odom[2]
        else:
            return
        origin = position - complex(*odometry[:2]) * cmath.rect(1.0, turn)
        self.map_to_odom = origin.real, origin.imag, turn

    def _silence(self, now_s: float) -> Cause | None:
        if not self._site.has_landmarks:
            return Cause.NO_MAP
        timeout_s = self._settings.range_timeout
        if now_s - self._heard_s <= timeout_s:
            return None
        return Cause.UNPLACED_APS if now_s - self._read_s <= timeout_s else Cause.NO_RANGES

    def _doubt(self, covariance: Floats, spread: Floats, headed: bool) -> Cause | None:
        """The first thing that stands in the way of `ok`."""
        if floor_doubt := self._floor_doubt():
            return self._silence(self._now_s) or floor_doubt
        if self._filter.lost:
            return Cause.CONTRADICTED
        if silence := self._silence(self._now_s):
            return silence
        if self.use_odometry and self._motion.odometry_overdue:
            return Cause.NO_ODOMETRY
        if self._resumption and not headed:
            return Cause.RESUMING
        if self._unconfirmed:
            return Cause.UNCONFIRMED
        variance_m2 = covariance.item(0, 0) + covariance.item(1, 1)
        if self._status.exceeds(variance_m2, self._settings.degraded_sigma):
            sure = [m.landmark.sure for m in self._recent.latest]
            if sum(sure) < FIX_APS:
                return Cause.FEW_APS if len(sure) < FIX_APS else Cause.AMBIGUOUS_APS
            split = spread.item(0, 0) + spread.item(1, 1) > variance_m2 / 2
            return Cause.TWO_PLACES if split else Cause.WIDE
        return Cause.NO_HEADING if self.use_odometry and not headed else None
