"""One solve's search: from a cold or a warm start to a pool, and its leader refined."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ftm_localization.learning.faults import Faults, Kind
from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.motion_factor import speeds
from ftm_localization.learning.graph.noise import Noise
from ftm_localization.learning.graph.objective import Objective
from ftm_localization.learning.graph.state import OFFSET, State
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.landmarks import Landmarks
from ftm_localization.learning.search.loop import Search, same_mode
from ftm_localization.learning.search.placement import WALK_M_S, completed
from ftm_localization.learning.search.pool import PLAUSIBLE_GAP, Pool
from ftm_localization.learning.search.proposals import (
    FROM_GUESSES,
    OTHER_TRACK,
)
from ftm_localization.learning.search.refinement import (
    COARSE,
    FINE,
    Refinement,
    at_resolution,
    frozen_scorer,
    refined,
    resampled,
)
from ftm_localization.learning.search.restarts import restart
from ftm_localization.learning.search.schedule import Schedule
from ftm_localization.learning.search.score import Scorer
from ftm_localization.learning.search.starts import blank_state, mds_starts
from ftm_localization.learning.warm_start import Coverage, WarmStart
from ftm_localization.model.arrays import Mask
from ftm_localization.model.motion import OdometrySettings

# The terms are frozen afresh for a new leader, up to this many times.
MAX_ROUNDS = 3
# Rounds of learning the noise, and steps in each. The map's own descent must not be cut short.
FIRST_POLISH, LAST_POLISH = (2, 5), (8, 15)
# The budget of a whole search and of an online one, in refinements of the whole site.
MAX_WORK, MAX_ONLINE_WORK = 700.0, 300.0


@dataclass(frozen=True, eq=False)
class Inference:
    pool: Pool
    leader: Refinement
    unsettled: Mask  # (A,) the APs whose evidence has not been searched through
    coverage: Coverage


def infer(
    full: FactorGraph,
    landmarks: Landmarks,
    faults: Faults,
    odometry: OdometrySettings,
    warm: WarmStart | None,
    final: bool,
) -> Inference:
    """`faults` are those of the last solve. A cold or a final solve tries every proposal."""
    assigned = landmarks.assigned(full, faults)
    blank = Hypothesis(full.nodes, blank_state(assigned, landmarks.priors(faults)), faults)
    noise = Noise.assumed(full, blank.state, odometry)
    if warm:
        noise = warm.noise.extended(noise)
        track, reached = full.nodes.interpolated(warm.leader.nodes, warm.leader.state.track)
        speed_m_s = np.where(reached, speeds(full, track), WALK_M_S * full.scale)
        fine = at_resolution(full, speed_m_s, FINE)
        following = partial(_following, fine, landmarks, noise)
        start = _resumed(fine, landmarks, warm, warm.leader, blank, following)
        leader = refined(fine, landmarks, start, noise, rounds=1)
    else:
        start = _cold_start(full, landmarks, blank, noise)
        leader = _polished(full, landmarks, start, noise, FIRST_POLISH)

    scorer = replace(_scorer(full, landmarks, leader), blamed=None if final else faults)
    search = Search(scorer, leader.hypothesis)
    start, schedule = search.pool.leader, Schedule.everything(full.ap_count, full.device_count)
    coverage = (warm.coverage if warm else Coverage()).extended(full.ap_count)
    budget, rounds = MAX_WORK, MAX_ROUNDS
    if warm:
        news = scorer.graph.nodes_of(scorer.graph.ranges.keyframe_id > warm.newest_id)
        for rival, gap in warm.rivals:
            rival = _resumed(
                scorer.graph, landmarks, warm, rival, blank, lambda f, _: scorer.objective(f)
            )
            search.graft(rival, start, gap, None if final else news)
    if warm and not final:
        schedule = Schedule.of(search.pool, coverage)
        budget, rounds = MAX_ONLINE_WORK, 1

    left = search.run(schedule.is_due, budget)
    for _ in range(rounds - 1):
        pool = search.pool
        if same_mode(pool.scorer, start, pool.leader) or left:
            break
        leader = _polished(full, landmarks, pool.leader, leader.noise, FIRST_POLISH)
        search.rescore(_scorer(full, landmarks, leader), leader.hypothesis)
        start = search.pool.leader
        for member, gap in zip(pool.members, pool.gaps):
            if gap < 2 * PLAUSIBLE_GAP:
                search.graft(member.on(start.nodes), start)
        left = search.run(schedule.is_due, budget)
    if schedule.restart or not same_mode(search.scorer, start, search.pool.leader):
        search.scorer.graph.sparsities.clear()
        leader = _polished(full, landmarks, search.pool.leader, leader.noise, LAST_POLISH)

    untried = np.isin(range(full.ap_count), [ap for each in left for ap in each.around])
    void = landmarks.void_ranges(full, faults)
    if warm:
        # A leader that has changed its mind has not been searched as the old one was.
        count, distinct_m = len(warm.heard), search.scorer.distinct_m
        shift_m = abs(search.pool.positions[0, :count] - warm.leader.state.ap_positions[:count])
        coverage.doubted[:count] |= warm.heard & (shift_m > distinct_m)
    coverage = schedule.covering(coverage, full, void, untried, search.pool.margins <= 0)
    return Inference(search.pool, leader, untried | schedule.outdated | coverage.doubted, coverage)


def _scorer(full: FactorGraph, landmarks: Landmarks, leader: Refinement) -> Scorer:
    coarse = resampled(full, leader.hypothesis, COARSE)
    return frozen_scorer(coarse, landmarks, leader.hypothesis, leader.noise)


def _cold_start(
    full: FactorGraph, landmarks: Landmarks, blank: Hypothesis, noise: Noise
) -> Hypothesis:
    """The best of the starts, on terms from a first rough layout."""
    speed_m_s = np.maximum(WALK_M_S * full.scale, full.nodes.min_speed_m_s)
    coarse = at_resolution(full, speed_m_s, COARSE)
    blank = blank.on(coarse.nodes)
    objective = frozen_scorer(coarse, landmarks, blank, noise).objective(blank.faults)
    rough = blank.with_state(next(mds_starts(objective, blank.state)))
    scorer = frozen_scorer(coarse, landmarks, rough, noise)
    first, *others = restart(scorer, rough)
    search = Search(scorer, first)
    for other in others:
        search.pool.add(scorer.refined(other))
    for proposal in (FROM_GUESSES, OTHER_TRACK):
        search.attempt(proposal, search.pool.leader)
    return search.pool.leader


def _polished(
    full: FactorGraph,
    landmarks: Landmarks,
    start: Hypothesis,
    noise: Noise,
    effort: tuple[int, int],
) -> Refinement:
    fine = resampled(full, start, FINE)
    return refined(fine, landmarks, start, noise, *effort, learn_motion=True)


def _resumed(
    graph: FactorGraph,
    landmarks: Landmarks,
    warm: WarmStart,
    old: Hypothesis,
    blank: Hypothesis,
    objective_for: Callable[[Faults, State], Objective],
) -> Hypothesis:
    """An earlier hypothesis, carried on over the keyframes, APs and devices that are new."""
    count, faults = graph.ap_count, old.faults
    priors = landmarks.priors(faults)
    known = np.flatnonzero(warm.heard)
    aps = np.vstack([blank.state.aps[:count], old.state.aps[old.ap_count :]])
    aps[priors.given, :OFFSET] = priors.position[priors.given, None].view(float)
    aps[known], aps[count:] = old.state.aps[known], old.state.aps[old.ap_count :]
    devices = blank.state.devices.copy()
    devices[np.flatnonzero(warm.present)] = old.state.devices[warm.present]
    placed = priors.given | np.isin(range(len(aps)), known) | (np.arange(len(aps)) >= count)
    track, reached = graph.nodes.interpolated(old.nodes, old.state.track)
    state = State(track, aps, devices)
    state = completed(objective_for(faults, state), state, placed, reached)
    return Hypothesis(graph.nodes, state, faults)


def _following(
    graph: FactorGraph, landmarks: Landmarks, noise: Noise, faults: Faults, state: State
) -> Objective:
    """A bad device is followed too, so that there is a track to find it mended on."""
    hotspots = Faults(frozenset(faults.of(Kind.HOTSPOT)))
    usable = landmarks.assigned(graph, faults).with_ranges(~landmarks.void_ranges(graph, hotspots))
    speed_m_s = np.full(len(state.track), WALK_M_S)
    return Objective.of(usable, state, noise, landmarks.priors(faults), speed_m_s)
