"""One EKF, with what it assumes of the device and what it remembers of each AP."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ftm_localization.model.arrays import Floats
from ftm_localization.model.calibration import Device, distortion_terms
from ftm_localization.model.error_model import GARBAGE_DENSITY_PER_M
from ftm_localization.tracking import belief as state
from ftm_localization.tracking import ranging
from ftm_localization.tracking.belief import Belief
from ftm_localization.tracking.search import Place
from ftm_localization.tracking.sightings import Sighting
from ftm_localization.tracking.site import Site

# How far off a place from the search may be, and its offset.
START_SIGMA_M, START_OFFSET_SIGMA_M = 2.0, 3.0
# An AP's lasting error changes as it is seen from another side.
LASTING_M = 50.0
# Radios drift as they warm up: offset (m), scale and curve, for each root of a metre of travel.
CALIBRATION_DRIFT = np.array([0.002, 0.00005, 0.000013])
# The noise level follows the last few hundred ranges, and is held near the error model's.
NOISE_RATE, NOISE_ANCHORING, MAX_NOISE_SLOPE = 0.03, 0.12, 1.5
# A range is unexplained when garbage is about as good an explanation as any.
MISFIT_DENSITY_PER_M = 3 * GARBAGE_DENSITY_PER_M
# At a standstill, this many ranges to an AP average out its noise. More would only repeat it.
STANDSTILL_M, MAX_REPEATS = 0.02, 8
# A distortion is so nearly straight that these undo it.
NEWTON_STEPS = 2


class Regime(NamedTuple):
    """A kind of device and site."""

    log_prior: float
    calibration_sigma: tuple[float, float, float]  # offset (m), scale, curve
    clutter: float = 1.0  # the error model is read at this share of the distance
    # Taken off the log likelihood of each range. A freer regime fits somewhat better even where it
    # is wrong, by bending the track and the calibration to the multipath.
    handicap: float = 0.0


UNKNOWN_DEVICE = (
    Regime(0.0, (0.08, 0.002, 0.00033)),  # calibrated by its maker
    Regime(-1.0, (2.0, 0.03, 0.002), handicap=0.02),  # an ordinary phone
    Regime(-6.0, (3.0, 0.12, 0.053), clutter=0.3, handicap=0.3),  # distorted, in the open
    Regime(-6.0, (20.0, 0.1, 0.02), handicap=0.05),  # not calibrated at all
)


def regimes_of(device: Device | None) -> tuple[Regime, ...]:
    if device is None:
        return UNKNOWN_DEVICE
    offset_sigma_m, scale_sigma, curve_sigma = UNKNOWN_DEVICE[0].calibration_sigma
    return (
        Regime(0.0, (math.hypot(offset_sigma_m, device.offset_sigma_m), scale_sigma, curve_sigma)),
    )


class Hypothesis:
    def __init__(self, place: Place, regime: Regime, rate_covariance: Floats) -> None:
        self.belief = Belief.blank()
        self.regime = regime
        self.log_weight = 0.0
        self.age_m = 0.0
        self.scans = 0  # that it has taken in
        self.links: dict[int, ranging.Link] = {}  # by view, the least recently ranged first
        self._log_noise = 0.0
        position = [place.position.real, place.position.imag]
        self.belief.restart(state.POSITION, position, START_SIGMA_M**2 * np.eye(2))
        self.belief.restart(state.RATE, [0.0, 0.0], rate_covariance)
        self.recalibrate(regime, place.offset_m)

    def recalibrate(self, regime: Regime, offset_m: float = 0.0) -> None:
        """Forget what was learned of the device's calibration."""
        self.regime = regime
        sigma = np.minimum(regime.calibration_sigma, START_OFFSET_SIGMA_M)
        self.belief.restart(state.CALIBRATION, [offset_m, 0.0, 0.0], np.diag(sigma**2))

    def adopt_calibration(self, other: Hypothesis) -> None:
        part, source = state.CALIBRATION, other.belief
        self.belief.restart(part, source.mean[part], source.covariance[part, part])
        self._log_noise = other._log_noise

    def corrected(self, sighting: Sighting) -> Sighting:
        """The range with this hypothesis's own calibration taken out."""
        offset_m, scale, curve = self.belief.mean[state.CALIBRATION].tolist()
        distance_m = sighting.range_m - offset_m
        for _ in range(NEWTON_STEPS):
            (_, _, bend_m, _), (_, _, bend_slope, _) = distortion_terms(distance_m)
            read_m = offset_m + (1 + scale) * distance_m + curve * bend_m
            distance_m += (sighting.range_m - read_m) / max(1 + scale + curve * bend_slope, 0.5)
        return sighting._replace(range_m=distance_m)

    def age(self, travel_m: float) -> None:
        self.age_m += travel_m
        self.belief.fade_lasting_errors(math.exp(-travel_m / LASTING_M))
        self.belief.widen(state.CALIBRATION, CALIBRATION_DRIFT**2 * travel_m)

    def update(self, sightings: list[Sighting], site: Site, travel_m: float) -> list[float]:
        """Take in ranges, and return the log likelihood of each."""
        conditions = ranging.Conditions(self.regime.clutter, math.exp(self._log_noise))
        self.scans += 1
        scores = []
        for sighting in sightings:
            link = self._link(sighting.landmark.view)
            # A new revision that moves the AP changes the range's error as travel would.
            position = sighting.landmark.position
            moved_m = travel_m - link.travel_m + abs(position - link.position)
            if moved_m > STANDSTILL_M:
                link.travel_m, link.position, link.repeats = travel_m, position, 0
            link.repeats += 1
            judge_only = link.repeats > MAX_REPEATS
            density, noise_slope = ranging.update(
                self.belief, sighting, site, link, moved_m, conditions, judge_only
            )
            link.misfits = link.misfits + 1 if density < MISFIT_DENSITY_PER_M else 0
            pull = min(noise_slope, MAX_NOISE_SLOPE) - NOISE_ANCHORING * self._log_noise
            self._log_noise += NOISE_RATE * pull
            scores.append(math.log(density) - self.regime.handicap)
        return scores

    def links_to(self, sightings: list[Sighting]) -> list[ranging.Link]:
        return [link for s in sightings if (link := self.links.get(s.landmark.view))]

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
