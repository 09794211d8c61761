"""Scans and a map in, one device's poses out."""

from __future__ import annotations

import cmath
import math

import numpy as np

from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.arrays import Floats
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.calibration import DEFAULT_HEIGHT_M, Device
from ftm_localization.model.pose import Pose, TrackingState
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import RangeScreen, is_sane
from ftm_localization.tracking import belief as state
from ftm_localization.tracking.bank import Bank, Regime
from ftm_localization.tracking.motion import Driving, Walking, sane_odometry
from ftm_localization.tracking.ranging import Sighting
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.site import Site

MAX_LATE_S = 3.0
RECENT_S = 6.0
SEARCH_PERIOD_S = 3.0
VAGUE_M = 5.0
INFLATION = 1.0
FLOOR_M = 0.0
UNKNOWN = [
    Regime(0.0, (0.3, 0.01, 0.003), 1.0),
    Regime(-3.0, (2.0, 0.03, 0.01), 1.0),
    Regime(-4.0, (3.0, 0.12, 0.08), 0.1),
    Regime(-5.0, (20.0, 0.1, 0.03), 1.0),
]


class Tracker:
    """Follows one device."""

    def __init__(self, device: str, settings: TrackerSettings, use_odometry: bool) -> None:
        self.device, self._settings, self.use_odometry = device, settings, use_odometry
        self.screen = RangeScreen()
        self.map_to_odom: tuple[float, float, float] | None = None
        self._site = Site(ApMap())
        self._known: Device | None = None
        self._motion: Driving | Walking = (Driving if use_odometry else Walking)(settings)
        self._now_s = -math.inf
        self._stale = False
        self._recent: dict[int, tuple[float, Sighting]] = {}
        self._given: tuple[complex, float, Floats] | None = None
        self.reinitialize()

    @property
    def ranges(self) -> dict[str, float]:
        """The latest calibrated range to each AP in use, along the floor, by BSSID."""
        return {
            bssid_text(s.landmark.bssid): math.sqrt(max(max(s.range_m, 0) ** 2 - s.rise_m**2, 0.0))
            for _, s in self._recent.values()
        }

    def set_map(self, ap_map: ApMap) -> None:
        """Another map id starts over. A new revision does not jump."""
        if ap_map.map_id != self._site.map.map_id:
            self.reinitialize()
            self.map_to_odom = None
        self._site = Site(ap_map)
        known, self._known = self._known, ap_map.by_device.get(self.device)
        if self._known != known:
            regime = self._regimes()[0]
            for h in self._bank.hypotheses:
                h.regime = regime
                h.belief.restart(
                    state.CALIBRATION, [0, 0, 0], np.diag(regime.calibration_sigma) ** 2
                )

    def reinitialize(self) -> None:
        self._bank = Bank()
        self._recent = {}
        self._state = TrackingState.INITIALIZING
        self._heard_s = self._searched_s = -math.inf
        self._first_s = math.inf

    def set_pose(self, x: float, y: float, yaw: float, covariance: Floats) -> None:
        self._given = complex(x, y), yaw, covariance

    def state(self, now_s: float) -> TrackingState:
        if self._state is TrackingState.OK and now_s - self._heard_s > self._settings.range_timeout:
            return TrackingState.DEGRADED
        return self._state

    def update(self, scan: Scan) -> Pose | None:
        """The pose at the scan's time, or None before the first fix."""
        if scan.device != self.device or not is_sane((scan.stamp_s,)):
            return None
        if scan.stamp_s < self._now_s - MAX_LATE_S:
            if not self._stale:
                self._stale = True
                return None
            self.reinitialize()
            self._now_s = -math.inf
        self._stale = False
        bank = self._bank
        if scan.stamp_s >= self._now_s:
            elapsed_s = min(scan.stamp_s - self._now_s, 3600.0)
            bank.travel(self._motion.advance([h.belief for h in bank.hypotheses], scan, elapsed_s))
            self._now_s = scan.stamp_s
        sightings = self._sightings(scan)
        if sightings:
            self._heard_s = self._now_s
            self._first_s = min(self._first_s, self._now_s)
            self._correct(sightings)
        return self._pose(scan) if bank.hypotheses else None

    def _regimes(self) -> list[Regime]:
        if self._known:
            return [Regime(0.0, (math.hypot(0.1, self._known.offset_sigma_m), 0.003, 0.001), 1.0)]
        return UNKNOWN

    def _correct(self, sightings: list[Sighting]) -> None:
        bank, site, rate = self._bank, self._site, self._motion.rate_prior()
        if not bank.hypotheses or bank.hypotheses[0].belief.position_variance_m2 > 2 * VAGUE_M**2:
            recent = self._window()
            if len(recent) >= 3 or (
                len(recent) == 2 and not bank.hypotheses and self._now_s - self._first_s > RECENT_S
            ):
                bank.start(recent, site, self._regimes(), rate)
                self._searched_s = self._now_s
                return
            if not bank.hypotheses:
                return
        bank.update(sightings, site)
        lost = self._lost()
        if self._now_s - self._searched_s > (0.5 if lost else SEARCH_PERIOD_S):
            recent = self._window()
            if len(recent) >= 2:
                self._searched_s = self._now_s
                bank.challenge(
                    recent, site, rate, not self.use_odometry, UNKNOWN[2:] if lost else []
                )

    def _lost(self) -> bool:
        misfit = self._bank.hypotheses[0].misfit
        count = sum(misfit.get(view, False) for view in self._recent)
        return count >= max(2, 0.25 * len(self._recent))

    def _window(self) -> list[Sighting]:
        self._recent = {v: r for v, r in self._recent.items() if self._now_s - r[0] < RECENT_S}
        window = [
            s._replace(shift=0j, slack_m2=(self._now_s - stamp_s) ** 2 * 0.5)
            for stamp_s, s in self._recent.values()
        ]
        return sorted(window, key=lambda s: s.range_m)[: state.SLOTS]

    def _sightings(self, scan: Scan) -> list[Sighting]:
        site, device = self._site, self._known
        pairs = [
            (r, landmark)
            for r in self.screen.readings(scan)
            if (landmark := site.landmark(r.bssid)) and abs(self._now_s - r.stamp_s) <= MAX_LATE_S
        ]
        if not pairs:
            return []
        range_m, std_m = np.array([r[2:4] for r, _ in pairs]).T
        model = site.map.error_model
        scale = np.full(len(pairs), device.noise_scale if device else 1.0)
        reported = np.zeros(len(pairs)) if device else np.fmax(std_m**2, 0.0)
        if model.deviation_power:
            scale *= model.deviation_ratio(std_m) ** model.deviation_power
        if device:
            range_m = device.calibration.true_range(range_m)
        height_m = scan.height_m
        if not is_sane((height_m,)):
            height_m = (
                device.height_m if device and is_sane((device.height_m,)) else DEFAULT_HEIGHT_M
            )
        by_view: dict[int, Sighting] = {}
        for r, s, q, (reading, landmark) in sorted(
            zip(range_m.tolist(), scale.tolist(), reported.tolist(), pairs), key=lambda t: t[0]
        ):
            if landmark.view not in by_view and len(by_view) < state.SLOTS:
                rise_m = 0.0 if landmark.z is None else landmark.z - height_m
                shift = self._motion.shift(scan, reading, self._now_s - reading.stamp_s)
                by_view[landmark.view] = sighting = Sighting(
                    landmark, r - landmark.offset_m, rise_m, s, q, *shift
                )
                self._recent[landmark.view] = reading.stamp_s, sighting
        return list(by_view.values())

    def _pose(self, scan: Scan) -> Pose:
        best, *others = self._bank.hypotheses
        position, yaw, covariance = self._motion.estimate(
            best.belief, scan, self._now_s - scan.stamp_s
        )
        covariance *= INFLATION
        covariance[0, 0] += FLOOR_M**2
        covariance[1, 1] += FLOOR_M**2
        total = 1 + sum(math.exp(h.log_weight) for h in others)
        for h in others:
            apart = h.belief.position - best.belief.position
            v = np.array([apart.real, apart.imag, 0.0])
            covariance += math.exp(h.log_weight) / total * v[:, None] * v
        sigma_m = math.sqrt(covariance[0, 0] + covariance[1, 1])
        if self._lost():
            self._state = TrackingState.LOST
        elif sigma_m > self._settings.degraded_sigma or self._motion.blind:
            self._state = TrackingState.DEGRADED
        else:
            self._state = TrackingState.OK
        odometry = sane_odometry(scan)
        if self.use_odometry and odometry:
            turn = math.remainder(yaw - odometry[2], math.tau)
            origin = position - complex(*odometry[:2]) * cmath.rect(1.0, turn)
            self.map_to_odom = origin.real, origin.imag, turn
        return Pose(
            scan.stamp_s,
            self.device,
            position.real,
            position.imag,
            yaw,
            covariance,
            self.state(scan.stamp_s),
        )
