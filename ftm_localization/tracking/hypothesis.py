"""One EKF, with what it assumes of the device and what it remembers of each AP."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ftm_localization.model.calibration import Device, distortion_terms
from ftm_localization.model.error_model import GARBAGE_DENSITY_PER_M
from ftm_localization.tracking import belief as state
from ftm_localization.tracking import ranging
from ftm_localization.tracking.belief import Belief
from ftm_localization.tracking.measurements import Measurement
from ftm_localization.tracking.range_noise import RangeNoise
from ftm_localization.tracking.site import Site

# How far off a place from the search may be, and its offset.
START_SIGMA_M, START_OFFSET_SIGMA_M = 2.0, 3.0
# An AP's lasting error changes as it is seen from another side.
LASTING_M = 50.0
# Radios drift as they warm up: offset (m), scale and curve, for each root of a metre of travel.
CALIBRATION_DRIFT = np.array([0.002, 0.00005, 0.000013])
# A range is unexplained when garbage is about as good an explanation as any.
MISFIT_DENSITY_PER_M = 3 * GARBAGE_DENSITY_PER_M
# At a standstill, this many ranges to an AP average out its noise. More would only repeat it.
STANDSTILL_M, MAX_REPEATS = 0.02, 8
# A distortion is so nearly straight that these undo it.
NEWTON_STEPS = 2
# The mean of the unit vectors to APs that span about a right angle is this long.
ONE_SIDED = 0.9


class CalibrationMode(NamedTuple):
    """A kind of device and site."""

    log_prior: float
    calibration_sigma: tuple[float, float, float]  # offset (m), scale, curve
    clutter: float = 1.0  # the error model is read at this share of the distance
    # Taken off the log likelihood of each range. A freer mode fits somewhat better even where it
    # is wrong, by bending the track and the calibration to the multipath.
    handicap: float = 0.0


UNKNOWN_DEVICE = (
    CalibrationMode(0.0, (0.08, 0.002, 0.00033)),  # calibrated by its maker
    CalibrationMode(-1.0, (2.0, 0.03, 0.002), handicap=0.02),  # an ordinary phone
    CalibrationMode(-6.0, (3.0, 0.12, 0.053), clutter=0.3, handicap=0.35),  # distorted, in the open
    CalibrationMode(-6.0, (20.0, 0.1, 0.02), handicap=0.05),  # not calibrated at all
)


def calibration_modes(device: Device | None) -> tuple[CalibrationMode, ...]:
    if device is None:
        return UNKNOWN_DEVICE
    offset_sigma_m, scale_sigma, curve_sigma = UNKNOWN_DEVICE[0].calibration_sigma
    return (
        CalibrationMode(
            0.0, (math.hypot(offset_sigma_m, device.offset_sigma_m), scale_sigma, curve_sigma)
        ),
    )


class Hypothesis:
    def __init__(self, belief: Belief, mode: CalibrationMode, offset_m: float = 0.0) -> None:
        self.belief = belief
        self.mode = mode
        self.log_weight = 0.0
        self.age_m = 0.0
        self.one_sided = False  # so that the ranges say nothing of the calibration
        self.scans = 0  # that it has taken in
        self.links: dict[int, ranging.Link] = {}  # by view, the least recently ranged first
        self.recalibrate(mode, offset_m)

    def recalibrate(self, mode: CalibrationMode, offset_m: float = 0.0) -> None:
        """Forget what was learned of the device's calibration."""
        self.mode = mode
        sigma = np.minimum(mode.calibration_sigma, START_OFFSET_SIGMA_M)
        self.belief.restart(state.CALIBRATION, [offset_m, 0.0, 0.0], np.diag(sigma**2))

    def adopt_calibration(self, other: Hypothesis) -> None:
        part, source = state.CALIBRATION, other.belief
        self.belief.restart(part, source.mean[part], source.covariance[part, part])

    def corrected(self, measurement: Measurement) -> Measurement:
        """The range with this hypothesis's own calibration taken out."""
        offset_m, scale, curve = self.belief.mean[state.CALIBRATION].tolist()
        distance_m = measurement.range_m - offset_m
        for _ in range(NEWTON_STEPS):
            (_, _, bend_m, _), (_, _, bend_slope, _) = distortion_terms(distance_m)
            read_m = offset_m + (1 + scale) * distance_m + curve * bend_m
            distance_m += (measurement.range_m - read_m) / max(1 + scale + curve * bend_slope, 0.5)
        return measurement._replace(range_m=distance_m)

    def age(self, travel_m: float) -> None:
        self.age_m += travel_m
        self.belief.fade_lasting_errors(math.exp(-travel_m / LASTING_M))
        self.belief.widen(state.CALIBRATION, CALIBRATION_DRIFT**2 * travel_m)

    def update(
        self, measurements: list[Measurement], site: Site, noise: RangeNoise, travel_m: float
    ) -> list[ranging.Fit]:
        """Take in ranges, and say how each fitted."""
        self.scans += 1
        links = [self._link(measurement.landmark.view) for measurement in measurements]
        before = self.belief.mean.copy()
        fits = []
        for measurement, link in zip(measurements, links):
            # A new revision that moves the AP changes the range's error as travel would.
            position = measurement.landmark.position
            moved_m = travel_m - link.travel_m + abs(position - link.position)
            if moved_m > STANDSTILL_M:
                link.travel_m, link.position, link.repeats = travel_m, position, 0
            link.repeats += 1
            judge_only = link.repeats > MAX_REPEATS
            fit = ranging.update(
                self.belief, measurement, site, link, moved_m, noise, self.mode.clutter, judge_only
            )
            link.misfits = link.misfits + 1 if fit.density_per_m < MISFIT_DENSITY_PER_M else 0
            fits.append(fit)
        self.one_sided = self._sees_one_side()
        if self.one_sided:
            for part in (state.CALIBRATION, slice(state.LASTING, state.SIZE)):
                self.belief.hold(part, before[part])
        return fits

    def score(self, fit: ranging.Fit) -> float:
        return math.log(fit.density_per_m) - self.mode.handicap

    def links_to(self, measurements: list[Measurement]) -> list[ranging.Link]:
        return [link for s in measurements if (link := self.links.get(s.landmark.view))]

    def _sees_one_side(self) -> bool:
        """Whether the APs lie in one direction.

        An offset then looks just like distance, and the APs' own errors like a bearing.
        """
        ways = (link.position - self.belief.position for link in self.links.values())
        return abs(sum(way / abs(way) for way in ways if way)) > ONE_SIDED * len(self.links)

    def _link(self, view: int) -> ranging.Link:
        link = self.links.pop(view, None)
        if link is None and len(self.links) < state.SLOTS:
            link = ranging.Link(len(self.links))
        elif link is None:
            link = ranging.Link(self.links.pop(next(iter(self.links))).slot)
            lasting = state.LASTING + link.slot
            self.belief.restart(slice(lasting, lasting + 1), [0.0], np.eye(1))
        self.links[view] = link
        return link
