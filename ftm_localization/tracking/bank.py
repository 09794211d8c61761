"""A few EKFs that compete: mirror images, places after a kidnapping, and kinds of device."""

from __future__ import annotations

import cmath
import copy
import math

import numpy as np

from ftm_localization.model.arrays import Floats
from ftm_localization.tracking.belief import OFFSET
from ftm_localization.tracking.hypothesis import (
    START_OFFSET_SIGMA_M,
    UNKNOWN_DEVICE,
    Hypothesis,
    Regime,
)
from ftm_localization.tracking.search import DISTINCT_M, Place, Search
from ftm_localization.tracking.sightings import Sighting
from ftm_localization.tracking.site import Site

MAX_HYPOTHESES, START_PLACES, RIVAL_PLACES = 8, 4, 3
# Ranges to an AP are new evidence only after this much travel, and old evidence fades.
EVIDENCE_M, MEMORY_M = 3.0, 40.0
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
# Hypotheses this close are one, once their regimes have had this many scans to differ.
SAME_M, SAME_RATE, REGIME_SCANS = 1.0, 0.7, 100
# So many APs, and such a share of them, cannot all be spikes or have been moved.
LEAPT_APS, LEAPT_SHARE, MISFIT_APS, MISFIT_SHARE = 3, 0.5, 2, 0.4
# A device that seems this far from every AP may just read long.
REMOTE_M = 15.0
# Regimes are tried again after this much travel, and then ever more seldom.
FIRST_RETRIAL_M, RETRIAL_FACTOR, RETRIAL_WEIGHT = 30.0, 3.0, -4.0
# Slow processes are stepped this seldom, to save time.
AGEING_STEP_M = 1.0


class Bank:
    """The hypotheses, best first, with log weights against the best."""

    def __init__(self, rate_covariance: Floats) -> None:
        self.hypotheses: list[Hypothesis] = []
        self._rate_covariance = rate_covariance
        self._travel_m = self._aged_m = 0.0
        self._heard_m: dict[int, float] = {}
        self._regime_scans = self._lost_scans = self._alarm = 0
        self._retrial_m = FIRST_RETRIAL_M

    @property
    def lost(self) -> bool:
        return self._alarm > 0

    def travel(self, length_m: float) -> None:
        self._travel_m += length_m
        if (step_m := self._travel_m - self._aged_m) > AGEING_STEP_M:
            self._aged_m = self._travel_m
            for hypothesis in self.hypotheses:
                hypothesis.age(step_m)
                hypothesis.log_weight *= math.exp(-step_m / MEMORY_M)

    def update(self, sightings: list[Sighting], recent: list[Sighting], site: Site) -> None:
        self._regime_scans -= 1
        novelties = []
        for sighting in sightings:
            moved_m = self._travel_m - self._heard_m.get(sighting.landmark.view, -math.inf)
            self._heard_m[sighting.landmark.view] = self._travel_m
            novelties.append(min(moved_m / EVIDENCE_M, 1.0))
        best, *rivals = self.hypotheses
        held = best.update(sightings, site, self._travel_m)
        for rival in rivals:
            scores = rival.update(sightings, site, self._travel_m)
            least = (
                1 / PROBATION_SCANS if min(rival.scans, best.scans) <= 1 + PROBATION_SCANS else 0
            )
            for novelty, own, other in zip(novelties, scores, held):
                rival.log_weight += max(novelty, least) * (own - other)
        self._rank()
        self._watch(recent)

    def seed(self, regime: Regime) -> Hypothesis:
        """Replace all hypotheses by one for the caller to place. It keeps the calibration."""
        seeded = Hypothesis(Place(0j, 0.0, 0.0, 0.0), regime, self._rate_covariance)
        if self.hypotheses:
            seeded.regime = self.hypotheses[0].regime
            seeded.adopt_calibration(self.hypotheses[0])
        seeded.age_m = PROVEN_M
        self.hypotheses, self._alarm = [seeded], 0
        return seeded

    def start(self, sightings: list[Sighting], site: Site, regimes: tuple[Regime, ...]) -> None:
        """Begin with the places that the ranges allow under each regime."""
        for regime in regimes:
            for place in _places(sightings, site, regime, START_PLACES):
                hypothesis = Hypothesis(place, regime, self._rate_covariance)
                scores = hypothesis.update(sightings, site, self._travel_m)
                hypothesis.log_weight = _log_prior(regime, place) + sum(scores)
                self.hypotheses.append(hypothesis)
        self._heard_m = {s.landmark.view: self._travel_m for s in sightings}
        self._regime_scans, self._alarm = REGIME_SCANS, 0
        self.hypotheses.sort(key=lambda hypothesis: -hypothesis.log_weight)
        self._rank()

    def challenge(
        self, sightings: list[Sighting], site: Site, reach_m2: float, regimes: tuple[Regime, ...]
    ) -> None:
        """Add the places that fit the ranges well enough to rival the best hypothesis.

        `reach_m2` is how far the device may have gone unnoticed since the last challenge.
        """
        best = self.hypotheses[0]
        here, reach_m2 = best.belief.position, reach_m2 + best.belief.position_variance_m2
        search = Search([best.corrected(s) for s in sightings], site)
        held = float(search.score(np.array([here]), np.zeros(1))[0])
        places = search.places(RIVAL_PLACES)
        short = sum(link.too_short for link in best.links_to(sightings))
        contradicted = self.lost or short > min(len(sightings) // FEW_APS, 1)
        jump_prior = JUMP_PRIOR if contradicted else UNPROVOKED_JUMP_PRIOR
        jump_prior += (YOUNG_JUMP_PRIOR - jump_prior) * max(1 - best.age_m / PROVEN_M, 0.0) ** 0.5
        for place in places:
            log_prior = max(jump_prior, -0.5 * abs(place.position - here) ** 2 / reach_m2)
            if rival := self._rival(place, best.regime, log_prior + place.score - held):
                rival.adopt_calibration(best)
                rival.update(sightings, site, self._travel_m)
        remote = (
            len(regimes) > 1 and min(abs(s.landmark.position - here) for s in sightings) > REMOTE_M
        )
        if remote or self._lost_scans > 2 * PROBATION_SCANS:
            # Or it is the calibration that is wrong: the radio was swapped, or badly judged.
            for regime in (regimes[0], UNKNOWN_DEVICE[-1]):
                (place,) = _places(sightings, site, regime, 1)
                log_weight = regime.log_prior + place.score - max(held, places[0].score)
                if rival := self._rival(place, regime, log_weight):
                    rival.update(sightings, site, self._travel_m)
                    self._regime_scans = REGIME_SCANS
        elif self._travel_m > self._retrial_m:
            self._retry(regimes[1:-1])
        self._rank()

    def disagreement(self) -> tuple[complex, Floats]:
        """How far its neighbours pull the best position, and the (3, 3) spread of all about that.

        Far rivals widen the covariance but do not pull: between two mirror images there is nothing.
        """
        best = self.hypotheses[0].belief
        apart = [h.belief.position - best.position for h in self.hypotheses]
        shares = [math.exp(h.log_weight) for h in self.hypotheses]
        near = [s * math.exp(-0.5 * abs(a / DISTINCT_M) ** 2) for s, a in zip(shares, apart)]
        pull = sum(n * a for n, a in zip(near, apart)) / sum(near)
        xx = xy = yy = yaw2 = 0.0
        for hypothesis, share, away in zip(self.hypotheses, shares, apart):
            x, y = (away - pull).real, (away - pull).imag
            xx, xy, yy = xx + share * x * x, xy + share * x * y, yy + share * y * y
            yaw2 += share * cmath.phase(hypothesis.belief.rate * best.rate.conjugate()) ** 2
        return pull, np.array([[xx, xy, 0.0], [xy, yy, 0.0], [0.0, 0.0, yaw2]]) / sum(shares)

    def _retry(self, regimes: tuple[Regime, ...]) -> None:
        """Give other regimes another chance: one may have lost on too little of the site."""
        self._retrial_m = RETRIAL_FACTOR * self._travel_m
        best = self.hypotheses[0]
        for regime in regimes:
            if all(hypothesis.regime != regime for hypothesis in self.hypotheses):
                sibling = copy.deepcopy(best)
                sibling.recalibrate(regime, best.belief.mean.item(OFFSET))
                sibling.log_weight = min(regime.log_prior, RETRIAL_WEIGHT)
                self.hypotheses.append(sibling)
                self._regime_scans = REGIME_SCANS

    def _watch(self, recent: list[Sighting]) -> None:
        """Raise the alarm when most ranges leap at once, or several stay unexplained."""
        links = self.hypotheses[0].links_to(recent)
        leapt = sum(link.leapt for link in links) >= max(LEAPT_APS, LEAPT_SHARE * len(links))
        unexplained = sum(link.misfits > 1 for link in links)
        if leapt or unexplained >= max(MISFIT_APS, MISFIT_SHARE * len(links)):
            self._alarm = PROBATION_SCANS
        else:
            self._alarm -= 1
        self._lost_scans = self._lost_scans + 1 if self.lost else 0

    def _rival(self, place: Place, regime: Regime, log_weight: float) -> Hypothesis | None:
        taken = (h.belief.position for h in self.hypotheses if h.regime == regime)
        if log_weight < ENTER_ABOVE or any(abs(p - place.position) < DISTINCT_M for p in taken):
            return None
        rival = Hypothesis(place, regime, self._rate_covariance)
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
                (other.regime == hypothesis.regime or self._regime_scans <= 0)
                and abs(other.belief.position - belief.position) < SAME_M
                and abs(other.belief.rate - belief.rate) < SAME_RATE
            ):
                return other
        return None


def _places(sightings: list[Sighting], site: Site, regime: Regime, count: int) -> list[Place]:
    offset_sigma_m, scale_sigma, _ = regime.calibration_sigma
    return Search(sightings, site, 0.5 * scale_sigma).places(count, offset_sigma_m)


def _log_prior(regime: Regime, place: Place) -> float:
    """A hypothesis starts with a slice of a wide offset prior, so it gets that slice's mass."""
    slices = max(regime.calibration_sigma[0] / START_OFFSET_SIGMA_M, 1.0)
    return regime.log_prior + place.log_prior - math.log(slices)
