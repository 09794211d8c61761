"""A few EKFs that compete: mirror images, places after a kidnapping, and kinds of device."""

from __future__ import annotations

import cmath
import copy
import math

import numpy as np

from ftm_localization.model.arrays import Floats
from ftm_localization.model.scan import Scan
from ftm_localization.tracking.belief import OFFSET, Belief
from ftm_localization.tracking.hypothesis import (
    START_OFFSET_SIGMA_M,
    START_SIGMA_M,
    UNKNOWN_DEVICE,
    CalibrationMode,
    Hypothesis,
)
from ftm_localization.tracking.measurements import Measurement
from ftm_localization.tracking.motion import Motion
from ftm_localization.tracking.range_noise import RangeNoise
from ftm_localization.tracking.search import DISTINCT_M, Candidate, Search
from ftm_localization.tracking.site import Site

MAX_HYPOTHESES, START_PLACES, RIVAL_PLACES = 8, 4, 3
# Ranges to an AP are new evidence only after this much travel, and old evidence fades.
EVIDENCE_M, MEMORY_M = 1.5, 40.0
# Any place fits two ranges, and with a free offset three. What is left to tell hypotheses apart is
# mostly the prior of the delays, so it counts for this much, by the number of APs in view.
WORTH_BY_APS = (0.0, 0.2, 0.2, 0.5, 1.0)
# A new hypothesis's first scans count as one fresh look, even at a standstill.
PROBATION_SCANS = 4
# Log weights against the best hypothesis: where one is dropped, the least and most to enter with,
# and the lead that it needs to take over.
DROP_BELOW, ENTER_ABOVE, ENTER_AT_MOST, SWITCH_ABOVE = -10.0, -6.0, -1.0, 1.0
# The log prior of having been carried away, or of having taken the wrong branch long ago.
JUMP_PRIOR = -10.0
# The same where no range is too short for the best hypothesis, so that a better fit is likelier
# to be a patch of multipath. And where the best is new, until it has held for some way.
UNPROVOKED_JUMP_PRIOR, YOUNG_JUMP_PRIOR, PROVEN_M = -20.0, -3.0, 20.0
# One short range may be from an AP that was moved, unless fewer APs than this are heard.
FEW_APS = 5
# Hypotheses this close are one, once their modes have had this much travel to differ.
SAME_M, SAME_VECTOR, MODES_DIFFER_M = 1.0, 0.7, 30.0
# So many APs, and such a share of them, cannot all be spikes or have been moved.
MISFIT_APS, MISFIT_SHARE = 2, 0.4
# This share of the ranges leaps when a device is carried off. Believing so takes these log odds.
CARRIED_LEAP_RATE, CARRIED_LOG_ODDS = 0.7, 9.0
# A device that has always seemed this far from every AP may just read long.
REMOTE_M = 15.0
# Calibration modes are tried again after this much travel, and then ever more seldom.
FIRST_RETRIAL_M, RETRIAL_FACTOR, RETRIAL_WEIGHT = 30.0, 3.0, -4.0
# Slow processes are stepped this seldom, to save time.
AGEING_STEP_M = 1.0


class GaussianSumFilter:
    """The hypotheses, best first, with log weights against the best."""

    def __init__(self, motion: Motion, noise: RangeNoise) -> None:
        self.hypotheses: list[Hypothesis] = []
        self._motion, self._noise = motion, noise
        # The last scan's shortest range, and the least that two scans in a row have borne out.
        self._last_shortest_m = self._shortest_m = math.inf
        self._travel_m = self._aged_m = 0.0
        self._heard_m: dict[int, float] = {}
        self._modes_differ_m = 0.0  # the travel left until then
        self._lost_scans = self._alarm = 0
        self._retrial_m = FIRST_RETRIAL_M

    @property
    def lost(self) -> bool:
        return self._alarm > 0

    @property
    def position_variance_m2(self) -> float:
        """Of the best hypothesis, if there is one."""
        return self.hypotheses[0].belief.position_variance_m2 if self.hypotheses else 0.0

    def predict(self, scan: Scan, elapsed_s: float) -> None:
        length_m = self._motion.advance([h.belief for h in self.hypotheses], scan, elapsed_s)
        self._travel_m += length_m
        self._modes_differ_m -= length_m
        if (step_m := self._travel_m - self._aged_m) > AGEING_STEP_M:
            self._aged_m = self._travel_m
            for hypothesis in self.hypotheses:
                hypothesis.age(step_m)
                hypothesis.log_weight *= math.exp(-step_m / MEMORY_M)

    def update(
        self, measurements: list[Measurement], recent: list[Measurement], site: Site
    ) -> None:
        novelties = []
        for measurement in measurements:
            moved_m = self._travel_m - self._heard_m.get(measurement.landmark.view, -math.inf)
            self._heard_m[measurement.landmark.view] = self._travel_m
            novelties.append(min(moved_m / EVIDENCE_M, 1.0))
        best, *rivals = self.hypotheses
        before = best.belief.position, best.belief.rotation
        held = best.update(measurements, site, self._noise, self._travel_m)
        self._motion.noise.corrected(*before, best.belief)
        shortest_m = min(measurement.range_m for measurement in measurements)
        self._shortest_m = min(self._shortest_m, max(shortest_m, self._last_shortest_m))
        self._last_shortest_m = shortest_m
        if not self.lost:
            for measurement, fit in zip(measurements, held):
                self._noise.add(measurement.landmark.view, fit.residual, best.belief.position)
        worth = WORTH_BY_APS[min(len(recent), len(WORTH_BY_APS) - 1)]
        for rival in rivals:
            fits = rival.update(measurements, site, self._noise, self._travel_m)
            if rival.one_sided and best.one_sided and rival.mode != best.mode:
                continue  # nothing here tells one calibration from another
            is_new = min(rival.scans, best.scans) <= 1 + PROBATION_SCANS
            least = 1 / PROBATION_SCANS if is_new else 0.0
            for novelty, own, other in zip(novelties, fits, held):
                lead = rival.score(own) - best.score(other)
                rival.log_weight += worth * max(novelty, least) * lead
        self._rank()
        self._watch(recent)

    def seed(self, belief: Belief, modes: tuple[CalibrationMode, ...]) -> None:
        """Put the device at a given pose. What is known of its calibration is kept."""
        best_of_mode = {hypothesis.mode: hypothesis for hypothesis in reversed(self.hypotheses)}
        self.hypotheses, self._alarm = [], 0
        for mode in best_of_mode or modes:
            seeded = Hypothesis(copy.deepcopy(belief), mode)
            seeded.age_m, seeded.log_weight = PROVEN_M, mode.log_prior
            if before := best_of_mode.get(mode):
                seeded.adopt_calibration(before)
                seeded.log_weight = before.log_weight
            self.hypotheses.append(seeded)
        self.hypotheses.sort(key=lambda hypothesis: -hypothesis.log_weight)
        self._modes_differ_m = MODES_DIFFER_M
        self._rank()

    def start(
        self, measurements: list[Measurement], site: Site, modes: tuple[CalibrationMode, ...]
    ) -> None:
        """Begin with the places that the ranges allow. A proven calibration is kept."""
        before, self.hypotheses = self.hypotheses, []
        proven = before[0] if before and before[0].age_m >= PROVEN_M else None
        for mode in [proven.mode] if proven else modes:
            if proven:
                corrected = [proven.corrected(measurement) for measurement in measurements]
                places = Search(corrected, site).places(START_PLACES)
            else:
                places = _places(measurements, site, mode, START_PLACES)
            for place in places:
                hypothesis = self._hypothesis_at(place, mode)
                if proven:
                    hypothesis.adopt_calibration(proven)
                fits = hypothesis.update(measurements, site, self._noise, self._travel_m)
                hypothesis.log_weight = _log_prior(mode, place) + sum(map(hypothesis.score, fits))
                self.hypotheses.append(hypothesis)
        self._heard_m = {s.landmark.view: self._travel_m for s in measurements}
        self._modes_differ_m, self._alarm = MODES_DIFFER_M, 0
        self.hypotheses.sort(key=lambda hypothesis: -hypothesis.log_weight)
        self._rank()

    def challenge(
        self, measurements: list[Measurement], site: Site, modes: tuple[CalibrationMode, ...]
    ) -> None:
        """Add the places that fit the ranges well enough to rival the best hypothesis."""
        best = self.hypotheses[0]
        here = best.belief.position
        reach_m2 = self._motion.unnoticed_m2 + best.belief.position_variance_m2
        search = Search([best.corrected(s) for s in measurements], site)
        held = float(search.score(np.array([here]), np.zeros(1))[0])
        places = search.places(RIVAL_PLACES)
        short = sum(link.too_short for link in best.links_to(measurements))
        contradicted = self.lost or short > min(len(measurements) // FEW_APS, 1)
        jump_prior = JUMP_PRIOR if contradicted else UNPROVOKED_JUMP_PRIOR
        jump_prior += (YOUNG_JUMP_PRIOR - jump_prior) * max(1 - best.age_m / PROVEN_M, 0.0) ** 0.5
        for place in places:
            log_prior = max(jump_prior, -0.5 * abs(place.position - here) ** 2 / reach_m2)
            if rival := self._rival(place, best.mode, log_prior + place.score - held):
                rival.adopt_calibration(best)
                rival.update(measurements, site, self._noise, self._travel_m)
        remote = len(modes) > 1 and self._shortest_m > REMOTE_M
        if remote or self._lost_scans > 2 * PROBATION_SCANS:
            # Or it is the calibration that is wrong: the radio was swapped, or badly judged.
            for mode in (modes[0], UNKNOWN_DEVICE[-1]):
                (place,) = _places(measurements, site, mode, 1)
                log_weight = mode.log_prior + place.score - max(held, places[0].score)
                if rival := self._rival(place, mode, log_weight):
                    rival.update(measurements, site, self._noise, self._travel_m)
                    self._modes_differ_m = MODES_DIFFER_M
        elif self._travel_m > self._retrial_m:
            self._retry(modes[1:-1])
        self._rank()

    def disagreement(self) -> tuple[complex, Floats]:
        """How far its neighbours pull the best position, and the (3, 3) spread of all about that.

        Far rivals widen the covariance but do not pull: between two mirror images there is nothing.
        """
        if len(self.hypotheses) == 1:
            return 0j, np.zeros((3, 3))
        best = self.hypotheses[0].belief
        apart = [h.belief.position - best.position for h in self.hypotheses]
        shares = [math.exp(h.log_weight) for h in self.hypotheses]
        near = [s * math.exp(-0.5 * abs(a / DISTINCT_M) ** 2) for s, a in zip(shares, apart)]
        pull = sum(n * a for n, a in zip(near, apart)) / sum(near)
        xx = xy = yy = yaw2 = 0.0
        for hypothesis, share, away in zip(self.hypotheses, shares, apart):
            x, y = (away - pull).real, (away - pull).imag
            xx, xy, yy = xx + share * x * x, xy + share * x * y, yy + share * y * y
            yaw2 += share * cmath.phase(hypothesis.belief.rotation * best.rotation.conjugate()) ** 2
        return pull, np.array([[xx, xy, 0.0], [xy, yy, 0.0], [0.0, 0.0, yaw2]]) / sum(shares)

    def _hypothesis_at(self, place: Candidate, mode: CalibrationMode) -> Hypothesis:
        belief = self._motion.belief_at(place.position, START_SIGMA_M**2 * np.eye(2))
        return Hypothesis(belief, mode, place.offset_m)

    def _retry(self, modes: tuple[CalibrationMode, ...]) -> None:
        """Give other modes another chance: one may have lost on too little of the site."""
        self._retrial_m = RETRIAL_FACTOR * self._travel_m
        best = self.hypotheses[0]
        for mode in modes:
            if all(hypothesis.mode != mode for hypothesis in self.hypotheses):
                sibling = copy.deepcopy(best)
                sibling.recalibrate(mode, best.belief.mean.item(OFFSET))
                sibling.log_weight = min(mode.log_prior, RETRIAL_WEIGHT)
                self.hypotheses.append(sibling)
                self._modes_differ_m = MODES_DIFFER_M

    def _watch(self, recent: list[Measurement]) -> None:
        """Raise the alarm when most ranges leap at once, or several stay unexplained."""
        best = self.hypotheses[0]
        log_odds = sum(
            math.log(CARRIED_LEAP_RATE / link.leap_rate)
            if link.leapt
            else math.log((1 - CARRIED_LEAP_RATE) / (1 - link.leap_rate))
            for link in best.links_to(recent)
        )
        links = best.links_to([m for m in recent if m.landmark.sure])
        leapt = log_odds > CARRIED_LOG_ODDS
        unexplained = sum(link.misfits > 1 for link in links)
        if leapt or unexplained >= max(MISFIT_APS, MISFIT_SHARE * len(links)):
            self._alarm = PROBATION_SCANS
        else:
            self._alarm -= 1
        self._lost_scans = self._lost_scans + 1 if self.lost else 0

    def _rival(
        self, place: Candidate, mode: CalibrationMode, log_weight: float
    ) -> Hypothesis | None:
        taken = (h.belief.position for h in self.hypotheses if h.mode == mode)
        if log_weight < ENTER_ABOVE or any(abs(p - place.position) < DISTINCT_M for p in taken):
            return None
        rival = self._hypothesis_at(place, mode)
        rival.log_weight = min(log_weight, ENTER_AT_MOST)
        self.hypotheses.append(rival)
        return rival

    def _rank(self) -> None:
        leader = self.hypotheses[0]
        ranked = sorted(self.hypotheses, key=lambda h: -h.log_weight - SWITCH_ABOVE * (h is leader))
        top = ranked[0].log_weight
        self.hypotheses = []
        for hypothesis in ranked:
            hypothesis.log_weight -= top
            if twin := self._twin_of(hypothesis):
                twin.age_m = max(twin.age_m, hypothesis.age_m)
            elif hypothesis.log_weight > DROP_BELOW:
                self.hypotheses.append(hypothesis)
        del self.hypotheses[MAX_HYPOTHESES:]

    def _twin_of(self, hypothesis: Hypothesis) -> Hypothesis | None:
        belief = hypothesis.belief
        for other in self.hypotheses:
            if (
                (other.mode == hypothesis.mode or self._modes_differ_m <= 0)
                and abs(other.belief.position - belief.position) < SAME_M
                and abs(other.belief.rotation - belief.rotation) < SAME_VECTOR
                and abs(other.belief.velocity - belief.velocity) < SAME_VECTOR
            ):
                return other
        return None


def _places(
    measurements: list[Measurement], site: Site, mode: CalibrationMode, count: int
) -> list[Candidate]:
    offset_sigma_m, scale_sigma, _ = mode.calibration_sigma
    return Search(measurements, site, 0.5 * scale_sigma).places(count, offset_sigma_m)


def _log_prior(mode: CalibrationMode, place: Candidate) -> float:
    """A hypothesis starts with a slice of a wide offset prior, so it gets that slice's mass."""
    slices = max(mode.calibration_sigma[0] / START_OFFSET_SIGMA_M, 1.0)
    return mode.log_prior + place.log_prior - math.log(slices)
