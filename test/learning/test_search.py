"""The score, the pool and the loop, on their own."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pytest
from support.site_faults import edited, mistyped
from threadpoolctl import threadpool_limits

from ftm_localization.learning.faults import Fault, Faults, Kind
from ftm_localization.learning.graph.building import graph_of
from ftm_localization.learning.graph.objective import Evaluation
from ftm_localization.learning.graph.state import SLOPE
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.search import score
from ftm_localization.learning.search.inference import infer
from ftm_localization.learning.search.landmarks import Landmarks
from ftm_localization.learning.search.layout_cost import layout_cost
from ftm_localization.learning.search.loop import Search
from ftm_localization.learning.search.mirrors import folds, wings
from ftm_localization.learning.search.placement import improved_track, retraced
from ftm_localization.learning.search.pool import ALARM_CAUTION, CHANCE_GAP, Pool
from ftm_localization.learning.search.proposals import Proposal, Subject
from ftm_localization.learning.search.schedule import Schedule
from ftm_localization.learning.search.subproblem import Subproblem
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.learning.warm_start import Coverage
from ftm_localization.model.ap_map import ApMap, anchor
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.geometry import Similarity
from ftm_localization.pipeline import learn
from ftm_localization.simulation.agent import Agent
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

SITE = make_site("hall", aps=7, anchors=5)
ANCHOR, UNKNOWN = SITE.anchors.access_points[0], SITE.unknown[0]
RELEASED = Faults().plus(Fault(Kind.WRONG_SURVEY, ANCHOR.bssid))


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """As in a solve. More would only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def walk():
    return simulate(SITE, duration_s=160, radio=Radio(clutter=0.3)).scans


def searched(scans, anchors):
    learner = Learner(LearnerSettings(), anchors)
    for scan in scans:
        learner.add(scan)
    evidence = learner.snapshot(final=True).evidence
    graph = graph_of(evidence, 0j)
    landmarks = Landmarks(evidence, anchors.by_bssid, 0j, graph.scale)
    return infer(graph, landmarks, Faults(), LearnerSettings(), None, True).pool


@pytest.fixture(scope="module")
def pool(walk):
    return searched(walk, SITE.anchors)


def displaced(pool):
    """The leader with one AP across the site, and a track to suit. It is not refined."""
    scorer, leader = pool.scorer, pool.leader
    ap, positions = scorer.landmarks.index[UNKNOWN.bssid], leader.state.ap_positions
    state = leader.state.with_ap(ap, 2 * positions.mean() - positions[ap] + 10)
    return ap, leader.with_state(retraced(scorer.objective(leader.faults), state))


def test_a_comparison_is_antisymmetric_whichever_comes_first(pool):
    hotspot = Faults().plus(Fault(Kind.HOTSPOT, UNKNOWN.bssid))
    one, other = pool.leader, pool.leader.with_faults(hotspot)

    def lead(first, second):
        scorer = replace(pool.scorer, _objectives={})
        first_score = scorer.refined(first).score
        return scorer.refined(second).score - first_score

    assert lead(one, other) > 5
    assert lead(one, other) == -lead(other, one)


def test_a_fault_that_explains_nothing_only_costs(pool):
    idle = pool.scorer.refined(pool.leader.with_faults(RELEASED))
    assert idle.score > pool.leader.score + 4


def test_an_anchor_that_is_not_heard_costs_nothing_wherever_it_stands(pool):
    unheard = pool.leader.with_faults(Faults().plus(Fault(Kind.HOTSPOT, ANCHOR.bssid)))
    ap, scorer = pool.scorer.landmarks.index[ANCHOR.bssid], pool.scorer
    astray = unheard.state.with_ap(ap, unheard.state.ap_positions[ap] + 2)
    objective = scorer.objective(unheard.faults)
    assert Evaluation(objective, astray).cost == Evaluation(objective, unheard.state).cost


def test_a_map_gains_nothing_by_shrinking_against_its_slope(pool):
    objective, state = pool.scorer.objective(Faults()), pool.leader.state
    devices = state.devices.copy()
    devices[:, SLOPE] = (1 + devices[:, SLOPE]) / 0.7 - 1
    shrunk = replace(state.transformed(Similarity(0.7)), devices=devices)

    def cost(state):
        at = Evaluation(objective, state)
        return at.motion.costs.sum() + layout_cost(at, np.zeros(1), np.zeros(0), site_aps=1)

    assert cost(shrunk) > cost(state)


def test_a_wrong_survey_leads_the_pool_and_is_placed(walk):
    pool = searched(walk, mistyped(SITE.anchors, ANCHOR, (0, 10)))
    assert pool.leader.faults == RELEASED
    found = pool.positions[0, pool.scorer.landmarks.index[ANCHOR.bssid]]
    assert abs(found - complex(*ANCHOR.position)) < 1.5


def test_the_pool_merges_duplicates_and_gives_max_marginals_in_any_order(pool):
    ap, elsewhere = displaced(pool)
    leader = pool.leader
    members = [leader, replace(leader, score=leader.score + 0.5)]
    members.append(replace(elsewhere, score=leader.score + 2))
    for first, *rest in (members, members[::-1]):
        own = Pool(pool.scorer, first)
        for member in rest:
            own.add(member)
        assert own.members == [leader, members[2]]
        assert own.rivals()[ap] == elsewhere.state.ap_positions[ap]
        assert own.margins[ap] == pytest.approx(2 - CHANCE_GAP)
        assert np.isinf(np.delete(own.margins, ap)).all()


def test_a_rival_that_blames_a_survey_has_to_trail_by_more(pool):
    ap, elsewhere = displaced(pool)
    own = Pool(pool.scorer, pool.leader)
    own.add(replace(elsewhere.with_faults(RELEASED), score=pool.leader.score + 2))
    assert own.margins[ap] == pytest.approx(2 - CHANCE_GAP - ALARM_CAUTION)


def test_the_loop_recovers_from_a_wrong_start_and_keeps_to_its_budget(pool):
    _, elsewhere = displaced(pool)
    starved, search = (Search(pool.scorer, elsewhere) for _ in range(2))
    assert starved.run(lambda _: True, budget=3) and starved.work < 10
    assert not search.run(lambda _: True, budget=1000)
    assert abs(search.pool.positions[0] - pool.positions[0]).max() < 1


@pytest.mark.parametrize(("aps", "anchors", "seed"), [(24, 3, 84), (36, 6, 249)])
def test_a_long_corridor_ends_with_no_twist_and_at_its_true_score(aps, anchors, seed, monkeypatch):
    site = make_site("corridor", aps, anchors, seed)
    phones = [Agent(f"phone{number}") for number in range(1 + seed % 2)]
    scans = simulate(site, phones, 25 * aps / len(phones), seed, radio=Radio(clutter=0.0)).scans
    pool = searched(scans, site.anchors)
    truth = [complex(*site.truth.by_bssid[b].position) for b in pool.scorer.landmarks.bssids]
    assert abs(pool.positions[0] - truth).max() < 2
    monkeypatch.setattr(score, "minimize", lambda objective, at, *_: Evaluation(objective, at))
    assert pool.leader.score == pytest.approx(pool.scorer.refined(pool.leader).score, abs=0.01)


def test_a_mirrored_corridor_is_not_saved_by_blaming_the_anchors_off_its_axis():
    site = make_site("corridor", aps=8, anchors=5, seed=9)
    pool = searched(simulate(site, duration_s=200, radio=Radio(clutter=0.0)).scans, site.anchors)
    scorer, leader = pool.scorer, pool.leader
    anchors = np.flatnonzero(np.isfinite(scorer.landmarks.given))
    mirror = Similarity.across_axis(scorer.landmarks.given[anchors[:2]])
    astray = abs(mirror(scorer.landmarks.given) - scorer.landmarks.given) > 1
    blamed = (Fault(Kind.WRONG_SURVEY, b) for b in compress(scorer.landmarks.bssids, astray))
    mirrored = leader.with_state(leader.state.transformed(mirror))
    search = Search(scorer, mirrored.with_faults(Faults().plus(*blamed)))
    assert search.pool.leader.faults.members
    search.attempt(Proposal(folds, Subject.REGION), search.pool.leader)
    assert not search.pool.leader.faults.members
    assert abs(search.pool.positions[0] - pool.positions[0]).max() < 1


def test_a_doubt_outlasts_its_rival_until_a_search_clears_it(pool):
    graph, ap = pool.scorer.graph, pool.scorer.landmarks.index[UNKNOWN.bssid]
    none, void = np.zeros(graph.ap_count, bool), np.zeros(len(graph.ranges.ap), bool)
    only = np.arange(graph.ap_count) == ap
    alone, next_id = Pool(pool.scorer, pool.leader), graph.nodes.keyframe_id.max() + 1
    for first_new_id, is_retried in ((next_id, False), (next_id // 2, True)):
        before = Coverage(np.full((2, graph.ap_count), first_new_id), next_id, only)
        schedule = Schedule.of(alone, before)
        assert (schedule.retrials == only * is_retried).all()
        assert schedule.covering(before, graph, void, none, none).doubted[ap] != is_retried
        assert schedule.covering(before, graph, void, none, only).doubted[ap]


def test_the_map_depends_neither_on_the_order_of_the_aps_nor_on_the_frame(walk):
    def renamed(bssid):
        return bssid_text(bssid_number(bssid) ^ 0xFF)

    def reordered(ranges):
        ranges["bssid"] ^= np.uint64(0xFF)
        return ranges[np.lexsort((ranges["bssid"], ranges["stamp_s"]))]

    def moved(position):
        return complex(*position) * np.exp(2j) + complex(-300, 170)

    anchors = [
        anchor(renamed(ap.bssid), moved(ap.position).real, moved(ap.position).imag, ap.z)
        for ap in SITE.anchors.access_points[::-1]
    ]
    other = learn(edited(walk, reordered), ApMap(tuple(anchors))).by_bssid
    for ap in learn(walk, SITE.anchors).access_points:
        assert other[renamed(ap.bssid)].status == ap.status
        assert abs(complex(*other[renamed(ap.bssid)].position) - moved(ap.position)) < 0.25


def test_a_track_is_mended_where_it_is_wrong_and_kept_where_it_is_right(pool):
    leader, objective = pool.leader, pool.scorer.objective(pool.leader.faults)
    track = leader.state.track.copy()
    track[10:16, 0] += 25
    mended = improved_track(objective, leader.state.with_track(track))
    assert abs(mended.track - leader.state.track)[:, 0].max() < 1.5


def test_anchors_in_a_line_make_one_wing_and_others_part_it(pool):
    objective = pool.scorer.objective(pool.leader.faults)
    anchors, loose = np.flatnonzero(objective.priors.given), np.flatnonzero(~objective.priors.given)
    at = np.zeros(len(SITE.access_points), complex)
    at[loose], at[anchors] = (5 + 6j, 15 + 6j), (0, 20, 10 + 1j, 200, 200j)
    wing = (anchors[0], anchors[1], *loose)
    assert wing in wings(objective, at)
    at[anchors[2]] += 4j
    assert wing not in wings(objective, at)


def test_a_local_change_is_carried_to_another_leader_only_if_that_agrees_nearby():
    site = make_site("hall", aps=20, anchors=4)
    pool = searched(simulate(site, duration_s=300, radio=Radio(clutter=0.3)).scans, site.anchors)
    scorer, leader, positions = pool.scorer, pool.leader, pool.leader.state.ap_positions
    part, (near, *_, far) = (
        Subproblem(scorer, leader, (0,)),
        abs(positions - positions[0]).argsort()[1:],
    )

    def shifted(ap, gain):
        state = leader.state.with_ap(ap, positions[ap] + 5)
        return replace(leader, state=state, score=leader.score - gain)

    variant = part.variant(shifted(0, 1.0))
    both = variant.carried_to(scorer, shifted(far, 2.0))
    assert part.is_local and both.score == pytest.approx(leader.score - 3)
    assert set(np.flatnonzero(abs(both.state.ap_positions - positions) > 1)) == {0, far}
    assert variant.carried_to(scorer, shifted(near, 2.0)) is None
