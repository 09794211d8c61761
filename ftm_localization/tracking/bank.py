"""A few EKFs that compete: mirror images, places after a kidnapping, and kinds of device."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ftm_localization.model.arrays import Floats
from ftm_localization.tracking import belief as state
from ftm_localization.tracking import ranging
from ftm_localization.tracking.belief import Belief
from ftm_localization.tracking.ranging import Sighting
from ftm_localization.tracking.search import DISTINCT_M, Search
from ftm_localization.tracking.site import Site

MAX_HYPOTHESES = 8
START_SIGMA_M = 2.0
LASTING_M = 20.0
EVIDENCE_M = 4.0
MEMORY_M = 40.0
DROP_BELOW = -10.0
JUMP_PRIOR = -10.0
PROBATION_SCANS = 4
SWITCH_MARGIN = 1.0
SAME_M = 1.0
MISFIT_SIGMAS = 4.0
NEAR_M = 2.0


class Regime(NamedTuple):
    """What is assumed of the device and the site."""

    log_prior: float
    calibration_sigma: tuple[float, float, float]  # offset (m), scale, curve
    clutter: float  # the error model is read at this share of the distance


@dataclass(slots=True, eq=False)
class Hypothesis:
    belief: Belief
    regime: Regime
    log_weight: float
    last_m: dict[int, float] = field(default_factory=dict)  # by view: the travel when last ranged
    expected_m: dict[int, float] = field(default_factory=dict)
    misfit: dict[int, bool] = field(default_factory=dict)


class Bank:
    """The hypotheses, best first."""

    def __init__(self) -> None:
        self.hypotheses: list[Hypothesis] = []
        self.travel_m = 0.0
        self._faded_m = 0.0
        self._slots: dict[int, int] = {}
        self._heard_m: dict[int, float] = {}
        self.probation = 0

    def travel(self, length_m: float) -> None:
        self.travel_m += length_m
        unfaded_m = self.travel_m - self._faded_m
        if unfaded_m > 1.0:
            self._faded_m = self.travel_m
            for hypothesis in self.hypotheses:
                hypothesis.belief.fade_lasting_errors(math.exp(-unfaded_m / LASTING_M))
                hypothesis.log_weight *= math.exp(-unfaded_m / MEMORY_M)

    def update(self, sightings: list[Sighting], site: Site) -> None:
        least = 1 / PROBATION_SCANS if self.probation else 0.0
        self.probation = max(self.probation - 1, 0)
        for sighting in sightings:
            view = sighting.landmark.view
            moved_m = self.travel_m - self._heard_m.get(view, -math.inf)
            self._heard_m[view] = self.travel_m
            novelty = max(min(moved_m / EVIDENCE_M, 1.0), least)
            for hypothesis in self.hypotheses:
                hypothesis.log_weight += novelty * self._apply(hypothesis, sighting, site)
        self._rank()

    def start(
        self, sightings: list[Sighting], site: Site, regimes: list[Regime], rate: Floats
    ) -> None:
        """Replace all hypotheses by the places that the ranges allow."""
        self.hypotheses = []
        for regime in regimes:
            for position, offset_m, _ in _places(sightings, site, regime):
                hypothesis = _hypothesis(position, regime, rate, offset_m)
                hypothesis.log_weight = (
                    regime.log_prior - 0.5 * (offset_m / regime.calibration_sigma[0]) ** 2
                )
                hypothesis.log_weight -= math.log(max(regime.calibration_sigma[0] / 3, 1))
                hypothesis.log_weight += sum(self._apply(hypothesis, s, site) for s in sightings)
                self.hypotheses.append(hypothesis)
        self._heard_m = {s.landmark.view: self.travel_m for s in sightings}
        self.probation = PROBATION_SCANS
        self.hypotheses.sort(key=lambda hypothesis: -hypothesis.log_weight)
        self._rank()

    def challenge(
        self,
        sightings: list[Sighting],
        site: Site,
        rate: Floats,
        walking: bool,
        regimes: list[Regime],
    ) -> None:
        """Add the places that fit the latest ranges well enough to rival the best hypothesis."""
        best = self.hypotheses[0]
        offset_m, scale, curve = best.belief.mean[state.CALIBRATION].tolist()
        corrected = []
        for s in sightings:
            d = abs(s.landmark.position - best.belief.position)
            r = (s.range_m - offset_m) / max(1 + scale + curve * min(d, 60) / ranging.CURVE_M, 0.5)
            corrected.append(s._replace(range_m=r))
        search = Search(corrected, site)
        held = float(search.score(np.array([best.belief.position]), np.zeros(1))[0])
        for position, _, score in search.places(np.zeros(1), 3):
            if any(
                abs(h.belief.position - position) < DISTINCT_M and h.regime == best.regime
                for h in self.hypotheses
            ):
                continue
            prior = JUMP_PRIOR
            if walking:
                prior = max(
                    prior,
                    -0.5
                    * abs(position - best.belief.position) ** 2
                    / (NEAR_M**2 + best.belief.position_variance_m2),
                )
            log_weight = min(prior + score - held, -1.0)
            if log_weight > DROP_BELOW + 3:
                rival = _hypothesis(position, best.regime, rate, 0.0)
                part = state.CALIBRATION
                rival.belief.restart(
                    part, best.belief.mean[part], best.belief.covariance[part, part]
                )
                self._enter(rival, log_weight, sightings, site)
        for regime in regimes:
            if any(h.regime == regime for h in self.hypotheses if h is not best):
                continue
            for position, offset_m, score in _places(sightings, site, regime)[:2]:
                log_weight = min(JUMP_PRIOR + regime.log_prior + score - held, -1.0)
                if log_weight > DROP_BELOW + 3:
                    self._enter(
                        _hypothesis(position, regime, rate, offset_m), log_weight, sightings, site
                    )
        self._rank()

    def _enter(
        self, rival: Hypothesis, log_weight: float, sightings: list[Sighting], site: Site
    ) -> None:
        for sighting in sightings:
            self._apply(rival, sighting, site)
        rival.log_weight = log_weight
        self.hypotheses.append(rival)
        self.probation = PROBATION_SCANS

    def _apply(self, hypothesis: Hypothesis, sighting: Sighting, site: Site) -> float:
        view = sighting.landmark.view
        slot = self._slot(view)
        moved_m = self.travel_m - hypothesis.last_m.get(view, -math.inf)
        hypothesis.last_m[view] = self.travel_m
        fit = ranging.update(
            hypothesis.belief,
            sighting,
            site,
            slot,
            moved_m,
            hypothesis.regime.clutter,
            hypothesis.expected_m.get(view, math.nan),
        )
        hypothesis.expected_m[view] = fit.expected_m
        hypothesis.misfit[view] = fit.error_m < -MISFIT_SIGMAS
        return math.log(fit.density_per_m)

    def _slot(self, view: int) -> int:
        slot = self._slots.pop(view, len(self._slots))
        if slot == state.SLOTS:
            oldest = next(iter(self._slots))
            slot = self._slots.pop(oldest)
            for hypothesis in self.hypotheses:
                hypothesis.last_m.pop(oldest, None)
                hypothesis.belief.restart(
                    slice(state.LASTING + slot, state.LASTING + slot + 1), [0.0], np.eye(1)
                )
        self._slots[view] = slot
        return slot

    def _rank(self) -> None:
        if len(self.hypotheses) == 1:
            self.hypotheses[0].log_weight = 0.0
            return
        leader = self.hypotheses[0]
        ranked = sorted(
            self.hypotheses, key=lambda h: -h.log_weight - SWITCH_MARGIN * (h is leader)
        )
        top = ranked[0].log_weight
        self.hypotheses = []
        for h in ranked:
            h.log_weight -= top
            twin = any(
                k.regime == h.regime and abs(k.belief.position - h.belief.position) < SAME_M
                for k in self.hypotheses
            )
            if h.log_weight > DROP_BELOW and not twin and len(self.hypotheses) < MAX_HYPOTHESES:
                self.hypotheses.append(h)


def _places(sightings: list[Sighting], site: Site, regime: Regime) -> list:
    offset_sigma_m, scale_sigma, _ = regime.calibration_sigma
    reach_m = math.floor(2.5 * offset_sigma_m)
    offsets_m = np.arange(-reach_m, reach_m + 0.5, 1.0 if reach_m < 20 else 2.0)
    search = Search(sightings, site, 0.5 * scale_sigma)
    return search.places(offsets_m, 4, -0.5 * (offsets_m / offset_sigma_m) ** 2)


def _hypothesis(position: complex, regime: Regime, rate: Floats, offset_m: float) -> Hypothesis:
    belief = Belief.blank()
    belief.restart(state.POSITION, [position.real, position.imag], START_SIGMA_M**2 * np.eye(2))
    belief.restart(state.RATE, [0.0, 0.0], rate)
    sigma = np.minimum(regime.calibration_sigma, 3.0)
    belief.restart(
        state.CALIBRATION, [offset_m if sigma[0] > 1 else 0.0, 0.0, 0.0], np.diag(sigma**2)
    )
    return Hypothesis(belief, regime, 0.0)
