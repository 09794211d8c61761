"""The one score that ranks all hypotheses: minus the log posterior, on terms that favour none."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ftm_localization.learning.faults import Fault, Faults, Kind
from ftm_localization.learning.graph import curve
from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.objective import Evaluation, Objective, minimize, unknowns
from ftm_localization.learning.graph.range_factor import MixtureFit
from ftm_localization.learning.graph.state import OFFSET, State
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.landmarks import Landmarks
from ftm_localization.learning.search.layout_cost import layout_cost
from ftm_localization.model.arrays import Floats, Ints, Mask, Points
from ftm_localization.model.error_model import GARBAGE_DENSITY_PER_M, Mixture

# Two positions for an AP are rivals, not one position and its error, if they are this far apart.
DISTINCT_M = 3.0
# Minus the log prior of each fault, with the price of the unknowns that it adds.
FAULT_COSTS = {
    Kind.WRONG_SURVEY: 3.0,
    Kind.MOVE: 1.8,
    Kind.HOTSPOT: 3.0,
    Kind.BAD_DEVICE: 5.0,
    Kind.BAD_REFERENCE: 3.0,
}
# Each moment at which faults begin or end is one more unknown. APs that move at once share it.
MOMENT_COST = 1.0
# The second move of an exchange costs this much less.
EXCHANGE_REBATE = 1.0
# Two swapped rows are one mistake, and add no unknown.
SWAP_COST = 3.5
# Online, every solve is one more chance of a false alarm, so a new fault costs this much more.
REPEATED_LOOK_COSTS = {Kind.WRONG_SURVEY: 3.0, Kind.MOVE: 0.4}
# Hardly anyone surveys a hotspot.
CARRIED_ANCHOR_COST = 8.0
# After two wrong surveys, more are little surprise: they have a common cause.
FURTHER_SURVEY_REBATE = 2.3
# An AP that adds metres to every range. For an anchor, a wrong survey is likelier.
OFFSET_COST, ANCHOR_OFFSET_COST = 2.0, 4.0
# A fault that shifts its AP no further than walls can explains nothing. Just beyond that it pays
# the second cost, which fades over so many times that shift.
IDLE_COST, SLIGHT_COST, SLIGHT_SHIFTS = 30.0, 2.0, (1.0, 1.5)
# A void range pays the entropy of a sound one, plus this. Fitted ranges cost about 0.7 under it.
VOID_MARGIN = -0.1
# A range that costs this much more than a void one is a glitch.
GLITCH_MISFIT = 3.0
# A reflection hardly ever doubles a distance. A range that triples it pays this in full.
DETOUR_COST, DETOUR_SOFTENING_M = 6.0, 1.0
# A rough guess is taken into its basin under this many times the noise.
WIDENING = 2.0
# A descent ends with a step that gains less.
TOLERANCE = 0.01
GARBAGE_COST = -np.log(GARBAGE_DENSITY_PER_M)
# What a void reference pose pays. A sound one that is also held by odometry pays about as much
# again for their disagreement, and so does a void one there.
VOID_REFERENCE_COST = 0.65
# What the motion of a void node pays. It is tempered like a range.
VOID_MOTION_COST = 3.0


@dataclass(frozen=True, eq=False)
class Scorer:
    """Nodes, weights and noise are frozen, so a hypothesis has one score whatever it meets."""

    landmarks: Landmarks
    sound: Objective  # with no fault
    temperature: float
    site_aps: int  # how many are heard, also outside a subproblem
    free_aps: Mask  # (A,) those that a refinement may move
    free_devices: Mask  # (D,) those whose offset and slope it may change
    erratic_devices: Mask  # (D,) those whose readings scatter more than any radio's
    glitch_cost: float = 0.0  # for each range, which a hotspot pays like any other AP
    blamed: Faults | None = None  # in an online solve, what the last one concluded
    _objectives: dict[Faults, tuple[Objective, float]] = field(default_factory=dict)

    @property
    def graph(self) -> FactorGraph:
        return self.sound.graph

    @property
    def distinct_m(self) -> float:
        return DISTINCT_M * self.graph.scale

    @cached_property
    def void_costs(self) -> Floats:
        """(N,) what each range pays where a fault explains it away, before its weight."""
        return _entropy(self.sound.mixture) + VOID_MARGIN

    def objective(self, faults: Faults) -> Objective:
        """The part of the score that a state can lower."""
        return self._under(faults)[0]

    def refined(self, guess: Hypothesis, target: float = np.inf) -> Hypothesis:
        """At its local minimum, with its score. It is given up once the target is out of reach."""
        objective, constant = self._under(guess.faults)
        best = minimize(objective, guess.state, 12, TOLERANCE, target - constant)
        score = best.cost + constant + self._ranking_cost(best, guess.faults)
        return Hypothesis(self.graph.nodes, best.state, guess.faults, score)

    def acquitted(self, guess: Hypothesis) -> Hypothesis:
        """Without the wrong surveys whose APs it has brought back to them."""
        shifts_m = self._survey_shifts_m(guess.state, guess.faults)
        idle = [fault for fault, shift_m in shifts_m.items() if shift_m < self.distinct_m]
        return guess.with_faults(guess.faults.minus(*idle)) if idle else guess

    def positions(self, hypothesis: Hypothesis) -> Points:
        """(A,) where each AP stands now, and NaN for one that is not heard there."""
        count = self.graph.ap_count
        heard = self.objective(hypothesis.faults).graph.heard[:count]
        return np.where(heard, hypothesis.state.ap_positions[:count], np.nan)

    def misfits(self, hypothesis: Hypothesis) -> Floats:
        """(N,) what each range costs beyond what it would if it were void. A void one has none."""
        void = self.landmarks.void_ranges(self.graph, hypothesis.faults)
        at = Evaluation(self.objective(hypothesis.faults), hypothesis.state)
        costs = self.void_costs.copy()
        costs[~void] = self._range_costs(at)
        return np.asarray(self.sound.weight * (costs - self.void_costs))

    def part(self, nodes: Mask, free_aps: Mask) -> Scorer:
        """The local subproblem of these nodes and APs. The devices' calibrations are held."""
        held = np.zeros_like(self.free_devices)
        part = self.sound.part(nodes)
        return replace(self, sound=part, free_aps=free_aps, free_devices=held, _objectives={})

    def calibrated(self, hypothesis: Hypothesis) -> Scorer:
        """Allowing for the glitches that the typical AP has under this hypothesis."""
        ap, heard, weight = self.graph.ranges.ap, self.graph.heard, self.sound.weight
        misfits = self.misfits(hypothesis)
        glitches = np.where(misfits > GLITCH_MISFIT * weight, misfits, 0.0)
        total, count = (np.bincount(ap, each, len(heard))[heard] for each in (glitches, weight))
        return replace(self, glitch_cost=float(np.median(total / count)), _objectives={})

    def _under(self, faults: Faults) -> tuple[Objective, float]:
        """The objective, and the rest of the score that does not depend on the state."""
        if faults not in self._objectives:
            if len(self._objectives) > 8:
                self._objectives.clear()
            landmarks, sound = self.landmarks, self.sound
            objective = with_faults(sound, landmarks, faults)
            aps = self.free_aps[landmarks.ap_of(faults)]
            free = unknowns(objective.graph, OFFSET + 1, 2, aps, self.free_devices)
            objective = replace(objective, free=free)
            before, after = sound.motion, objective.motion
            links = (before.link_weight != after.link_weight).sum()
            unreferenced = before.reference_precision != after.reference_precision
            references = (1 + self.graph.nodes.has_odometry[unreferenced]).sum()
            track_cost = (
                VOID_MOTION_COST * links / self.temperature + VOID_REFERENCE_COST * references
            )
            constant = self._void_cost(faults) + track_cost + prior_cost(faults, landmarks)
            if self.blamed is not None:
                for kind, cost in REPEATED_LOOK_COSTS.items():
                    new = faults.lasting(kind) - self.blamed.lasting(kind)
                    constant += cost * len(new)
            self._objectives[faults] = objective, float(constant)
        return self._objectives[faults]

    def _void_cost(self, faults: Faults) -> float:
        graph, landmarks = self.graph, self.landmarks
        void = landmarks.void_ranges(graph, faults)
        if not void.any():
            return 0.0
        carried = ~landmarks.void_nodes(graph, faults, Kind.BAD_DEVICE)[graph.ranges.node]
        return float(
            (self.sound.weight * (self.void_costs + carried * self.glitch_cost))[void].sum()
        )

    def _ranking_cost(self, at: Evaluation, faults: Faults) -> float:
        """The part of the score that depends on the state, and that no descent follows."""
        count, given = self.graph.ap_count, self.landmarks.given
        positions = at.state.ap_positions[:count][self.graph.heard]
        return float(
            layout_cost(at, positions, given[np.isfinite(given)], self.site_aps)
            + at.objective.weight @ (self._range_costs(at) - at.fit.cost)
            + self._offset_cost(at)
            + self._idle_cost(at.state, faults)
            - self._exchange_rebate(at.state, faults)
        )

    def _range_costs(self, at: Evaluation) -> Floats:
        """With what the error model forgives too easily: detours, and readings of no radio."""
        graph, prediction = at.objective.graph, at.prediction
        detour = prediction.error_m / (prediction.distance_m + DETOUR_SOFTENING_M * graph.scale)
        costs = at.fit.cost + DETOUR_COST * (detour - 1).clip(0, 1)
        garbage = self.erratic_devices[graph.ranges.device] | (prediction.slope < curve.MIN_SLOPE)
        return np.where(garbage, GARBAGE_COST, np.minimum(costs, GARBAGE_COST))

    def _offset_cost(self, at: Evaluation) -> float:
        """An offset of metres is a fault with one price, in place of what the prior charges."""
        offset_m = at.state.aps[:, OFFSET]
        price = np.where(at.objective.priors.given, ANCHOR_OFFSET_COST, OFFSET_COST)
        odd = at.objective.graph.heard & (abs(offset_m) > self.distinct_m)
        return float((price - at.objective.priors.offset_costs(offset_m))[odd].sum())

    def _exchange_rebate(self, state: State, faults: Faults) -> float:
        """Two APs that have changed places are one event, with no new position to pay for."""
        owner, count = self.landmarks.ap_of(faults), self.graph.ap_count
        later = np.array([next_epoch(owner, before) for before in range(count, len(owner))], int)
        takes = abs(state.ap_positions[later, None] - state.ap_positions[count:]) < self.distinct_m
        exchanges = takes & takes.T & (owner[count:, None] < owner[count:])
        return EXCHANGE_REBATE * int(exchanges.any(axis=1).sum())

    def _survey_shifts_m(self, state: State, faults: Faults) -> dict[Fault, float]:
        """How far each AP that is heard stands from its wrong survey."""
        landmarks = self.landmarks
        heard, surveyed = self.objective(faults).graph.heard, landmarks.surveyed(faults)
        shifts_m = abs(state.ap_positions[surveyed] - landmarks.given)
        aps = {fault: landmarks.index[fault.subject] for fault in faults.of(Kind.WRONG_SURVEY)}
        return {fault: shifts_m[ap] for fault, ap in aps.items() if heard[surveyed[ap]]}

    def _idle_cost(self, state: State, faults: Faults) -> float:
        shifts_m = [*self._survey_shifts_m(state, faults).values()]
        positions, heard = state.ap_positions, self.objective(faults).graph.heard
        owner = self.landmarks.ap_of(faults)
        for before in range(self.graph.ap_count, len(owner)):
            after = next_epoch(owner, before)
            if heard[before] and heard[after]:
                shifts_m.append(abs(positions[after] - positions[before]))
        shifts = np.divide(shifts_m, self.distinct_m)
        return float(np.interp(shifts, SLIGHT_SHIFTS, (SLIGHT_COST, 0.0), left=IDLE_COST).sum())


def next_epoch(owner: Ints, landmark: int) -> int:
    """The landmark that an AP became when it left this one."""
    again = landmark + 1 < len(owner) and owner[landmark + 1] == owner[landmark]
    return landmark + 1 if again else int(owner[landmark])


def with_faults(sound: Objective, landmarks: Landmarks, faults: Faults) -> Objective:
    """The ranges tied to their landmarks, and whatever is void left out."""
    graph = sound.graph
    objective = replace(
        sound,
        graph=landmarks.assigned(graph, faults),
        motion=landmarks.without_void(sound.motion, graph, faults),
        priors=landmarks.priors(faults),
    )
    void = landmarks.void_ranges(graph, faults)
    return objective.with_ranges(~void) if void.any() else objective


def prior_cost(faults: Faults, landmarks: Landmarks) -> float:
    carried = (landmarks.known[landmarks.index[f.subject]] for f in faults.of(Kind.HOTSPOT))
    anchors_cost = CARRIED_ANCHOR_COST * sum(bool(ap.survey) for ap in carried)
    # A hotspot that comes to rest has a new position, like an AP that was moved.
    rests_cost = FAULT_COSTS[Kind.MOVE] * sum(not fault.lasts for fault in faults.of(Kind.HOTSPOT))
    moments = {fault.first_id for fault in faults if fault.first_id}
    moments |= {fault.end_id for fault in faults if not fault.lasts}
    own = (SWAP_COST / 2 if fault.swapped_with else FAULT_COSTS[fault.kind] for fault in faults)
    further = max(sum(not fault.swapped_with for fault in faults.of(Kind.WRONG_SURVEY)) - 2, 0)
    return (
        sum(own)
        + anchors_cost
        + rests_cost
        + MOMENT_COST * len(moments)
        - FURTHER_SURVEY_REBATE * further
    )


def _entropy(mixture: Mixture) -> Floats:
    """Each range's expected cost, from one deviation on each side of each component's mean."""
    sigma_m = np.sqrt(mixture.variance_m2)
    costs = (
        share * MixtureFit.of(mixture, mean_m + side * deviation_m).cost
        for share, mean_m, deviation_m in zip(mixture.share, mixture.mean_m, sigma_m)
        for side in (-1, 1)
    )
    return np.asarray(sum(costs) / 2)
