"""Buildings: which floor each AP is on, one frame for all, and the single floor left as it was."""

import itertools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import soak_floors
from benchmarks.cases import Case
from ftm_localization.errors import InputError
from ftm_localization.formats.maps.learner_state import read_state
from ftm_localization.formats.maps.map_file import map_from_text, map_to_text, read_map
from ftm_localization.learning.floors.assignment import assign_floors
from ftm_localization.learning.floors.borrowing import flattened_m
from ftm_localization.learning.floors.building import learn_building
from ftm_localization.learning.floors.clustering import contracted
from ftm_localization.learning.floors.stays import smoothed
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.learning.snapshot import Solution
from ftm_localization.learning.solve import solve
from ftm_localization.model.advice import advice
from ftm_localization.model.ap_map import ApMap, ApStatus
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.floors import SLAB_DELAY_M
from ftm_localization.pipeline import learn
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.events import MoveAp
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_building, make_site

OPEN = Radio(clutter=0.2)
RELEASED = Path(__file__).parent.parent / "formats" / "released"
quick = settings(max_examples=30, deadline=None, derandomize=True)


def building(floors=3, anchors=4, seed=0, slab_db=(12, 18), **options):
    return make_building("hall", floors, 7, anchors, seed, slab_db=slab_db, **options)


def tour(site, agent=Agent(), seconds=130):
    floors = len(agent.floors) or site.building.floors
    return simulate(site, [agent], floors * seconds / agent.speed_m_s, radio=OPEN).scans


def learner_of(scans, anchors, **changes):
    learner = Learner(LearnerSettings(**changes), anchors)
    for scan in scans:
        learner.add(scan)
    return learner


def assigned(scans, anchors):
    """The assignment, and the floor of each AP that it is sure of."""
    snapshot = learner_of(scans, anchors).snapshot(final=True)
    found = assign_floors(snapshot.evidence, snapshot.known, snapshot.current)
    sure = zip(snapshot.evidence.bssids, found.of_ap.tolist())
    return found, {bssid: found.numbers[floor] for bssid, floor in sure if floor >= 0}


def assert_on_their_floors(floors, site, shift=0):
    assert len(floors) >= 0.8 * len(site.access_points)
    assert floors == {bssid: site.truth.by_bssid[bssid].floor + shift for bssid in floors}


def without_rssi(scans):
    for scan in scans:
        scan.ranges["rssi_dbm"] = np.nan
    return scans


def without_floors(ap_map):
    return ApMap(tuple(replace(ap, floor=None) for ap in ap_map.access_points))


def errors_m(ap_map, site, floor):
    own = [(ap_map.by_bssid[ap.bssid], ap) for ap in site.unknown if ap.floor == floor]
    located = [(ap, true) for ap, true in own if ap.status is ApStatus.LOCATED]
    assert len(located) >= len(own) / 2 and {ap.floor for ap, _ in located} == {floor}
    return [np.hypot(*np.subtract(ap.position, true.position)) for ap, true in located]


@pytest.mark.parametrize("slab_db", [(8, 8), (15, 15), (25, 25)])
@pytest.mark.parametrize("agent", [Agent(), Agent(barometer=True), robot()])
def test_signal_strength_tells_the_floors_behind_any_slab(slab_db, agent):
    site = building(slab_db=slab_db)
    assert_on_their_floors(assigned(tour(site, agent), site.anchors)[1], site)


@pytest.mark.parametrize("barometer", [False, True])
def test_unnamed_floors_are_counted_from_the_first_one_upward_and_downward(barometer):
    right = []
    for site in (building(anchors=[0, 4, 0], seed=seed) for seed in range(3)):
        scans = tour(site, Agent(floors=[1, 2, 1, 0], barometer=barometer))
        floors = assigned(scans, without_floors(site.anchors))[1].items()
        right += [n == site.truth.by_bssid[bssid].floor - 1 for bssid, n in floors if n is not None]
    assert all(right) and len(right) > (0.9 if barometer else 0.7) * 3 * len(site.access_points)


def test_a_robot_that_knows_its_floor_names_them():
    site = building(anchors=0)
    scans = tour(site, robot(knows_floor=True))
    scans = [replace(s, floor=None if s.floor is None else s.floor + 11) for s in scans]
    assert_on_their_floors(assigned(scans, ApMap())[1], site, shift=11)


def test_without_signal_strength_a_thin_slab_leaves_floors_unsure_and_a_thick_one_does_not():
    thin, thick = building(slab_db=(3, 3)), building(slab_db=(60, 60), atrium=False)
    floors = assigned(without_rssi(tour(thin, robot(knows_floor=True))), thin.anchors)[1]
    assert all(thin.truth.by_bssid[bssid].floor == floor for bssid, floor in floors.items())
    assert len(floors) < 0.85 * len(thin.access_points)
    floors = assigned(without_rssi(tour(thin)), thin.anchors)[1]
    assert floors.items() <= {ap.bssid: ap.floor for ap in thin.anchors.access_points}.items()
    assert_on_their_floors(assigned(without_rssi(tour(thick)), thick.anchors)[1], thick)


def test_a_leap_in_pressure_on_one_floor_makes_no_second_one():
    site = make_site("hall", 8, 4)
    scans = simulate(site, [Agent(barometer=True)], 240).scans
    scans = [replace(s, pressure_hpa=s.pressure_hpa - 0.45 * (s.stamp_s > 120)) for s in scans]
    assert assigned(scans, site.anchors)[0].is_flat


def test_bssids_that_are_heard_once_make_no_floor():
    site = make_site("hall", aps=6, anchors=4)
    scans = simulate(site, duration_s=200, radio=OPEN).scans
    for number, scan in enumerate(scans[100:200:5]):
        scan.ranges["bssid"][0], scan.ranges["rssi_dbm"][0] = 0xFF00 + number, -35
    for scan in scans[100:200]:
        scan.ranges["rssi_dbm"][1:] -= 15
    assert assigned(scans, site.anchors)[0].is_flat


def test_no_real_recording_gets_a_second_floor(cases):
    recordings = [Case(path.parent) for path in sorted(cases.glob("yu_*/ranges.csv"))]
    assert recordings
    for case in recordings:
        assert assigned(case.scans(), case.anchors)[0].is_flat, case.name


def test_a_single_floor_is_solved_from_its_snapshot_as_it_is():
    site, seen = make_site("L", 10, 4), []
    snapshot = learner_of(simulate(site, [Agent(), robot()], 120).scans, site.anchors).snapshot()

    def planar(part):
        seen.append(part)
        return Solution(part.generation, part.current, part.faults)

    assert learn_building(snapshot, planar).ap_map == snapshot.current
    assert seen == [snapshot]


def test_one_floor_of_a_building_is_mapped_without_the_others_aps():
    site = building(anchors=[0, 4, 0], slab_db=(15, 15), atrium=False)
    ap_map = learn(tour(site, Agent(floors=[1]), 200), without_floors(site.anchors))
    others = [ap for ap in ap_map.access_points if site.truth.by_bssid[ap.bssid].floor != 1]
    assert len(others) > 8 and {ap.status for ap in others} == {ApStatus.ELSEWHERE}
    assert ap_map.floors == [] and not any(ap.label in " ".join(advice(ap_map)) for ap in others)
    assert sum(ap.status is ApStatus.LOCATED for ap in ap_map.access_points) == 3
    assert map_from_text(map_to_text(ap_map)).access_points == ap_map.access_points


@pytest.mark.parametrize("agent", [Agent(barometer=True), robot(barometer=True)])
def test_a_floor_without_anchors_takes_its_frame_from_the_one_below(agent):
    site = building(floors=2, anchors=[4, 0])
    assert np.mean(errors_m(learn(tour(site, agent), site.anchors), site, 1)) < 1.2


def test_an_anchor_with_a_mistyped_floor_is_named():
    site = building(floors=2, slab_db=(18, 18), atrium=False)
    first, *others = site.anchors.access_points
    ap_map = learn(tour(site), ApMap((replace(first, floor=1), *others)))
    assert ap_map.by_bssid[first.bssid].floor == 0
    assert [w for w in ap_map.warnings if f"{first.bssid} is given as on floor 1" in w]


def test_online_only_the_floor_with_news_is_solved_and_all_survives_a_restart():
    site = building(floors=2)
    scans = tour(site, Agent(floors=[0, 1]), 150)
    learner = learner_of(scans[:-40], site.anchors)
    learner.commit(first := solve(learner.snapshot()))
    for scan in scans[-40:]:
        learner.add(scan)
    learner.commit(second := solve(learner.snapshot()))
    assert second.floors[0] is first.floors[0] and second.floors[1] is not first.floors[1]
    layered = set(learner.map.multipath.bssid.tolist())
    assert {bssid_number(ap.bssid) for ap in site.anchors.access_points} <= layered
    assert [device.id for device in learner.map.devices] == ["phone"]

    again = Learner(LearnerSettings(), site.anchors)
    again.restore(map_from_text(map_to_text(learner.map)), learner.state())
    again.commit(solve(again.snapshot()))
    assert again.map.map_id == learner.map.map_id
    assert max(np.mean(errors_m(again.map, site, floor)) for floor in (0, 1)) < 0.8


def test_a_move_on_an_upper_floor_is_followed():
    site = building(floors=2, atrium=False)
    ap = next(ap for ap in site.unknown if ap.floor == 1)
    to = tuple(max(site.waypoints.tolist(), key=lambda at: np.hypot(*np.subtract(at, ap.position))))
    events = [MoveAp(300, ap.bssid, to)]
    run = simulate(site, [Agent(floors=[0, 1, 1])], 450, radio=OPEN, events=events)
    found = learn(run.scans, site.anchors).by_bssid[ap.bssid]
    assert found.floor == 1 and found.position == pytest.approx(to, abs=1.5)
    assert found.previous == pytest.approx(ap.position, abs=1.5)


def test_evidence_of_format_2_opens_whole_and_goes_on():
    saved = read_map(RELEASED / "learned_format_2.yaml")
    state = read_state(RELEASED / "learned_format_2.state.npz", saved)
    learner = Learner(LearnerSettings())
    learner.restore(saved, state)
    evidence = learner.snapshot().evidence
    for stored, now in (
        (state["keyframes"], evidence.keyframes),
        (state["ranges"], evidence.ranges),
    ):
        for name in now.dtype.names:
            was = stored[name] if name in stored.dtype.names else np.nan
            np.testing.assert_array_equal(now[name], was)
    assert learner.map == saved and json.loads(state["notes"].tobytes())["known"]
    learner.commit(solve(learner.snapshot()))
    assert {ap.floor for ap in learner.map.access_points} == {2}


@pytest.mark.parametrize(
    ("changes", "left"),
    [
        ({"exclude_bssids": ("02-00-00-00-00-0A", "0200.0000.0001")}, [2, 3, 4, 5, 6, 7, 8, 9]),
        ({"exclude_bssids": ("02:00:00:00:00:0*",)}, []),
        (
            {"include_bssids": ("02:00:00",), "exclude_bssids": ("02:00:00:00:00:02",)},
            [1, *range(3, 11)],
        ),
        ({"include_bssids": ("02:00:00:00:00:03,02:00:00:00:00:04", "hall*")}, [3, 4]),
    ],
)
def test_bssids_are_left_out_by_list_or_prefix_also_from_stored_evidence(changes, left):
    scans = simulate(make_site("hall", 10, 0), duration_s=60).scans
    before, resumed = learner_of(scans, ApMap()), Learner(LearnerSettings(**changes))
    resumed.restore(before.map, before.state())
    for learner in (learner_of(scans, ApMap(), **changes), resumed):
        evidence = learner.snapshot().evidence
        assert (
            sorted(int(evidence.bssids[ap][-2:], 16) for ap in set(evidence.ranges["ap"])) == left
        )


def test_a_mistyped_bssid_to_leave_out_is_refused():
    with pytest.raises(InputError, match="is not a BSSID"):
        Learner(LearnerSettings(exclude_bssids=("02:00:00:00:0O:01",)))


@quick
@given(st.integers(0, 2**32 - 1), st.integers(1, 60))
def test_any_strengths_floors_and_pressures_give_an_assignment(seed, count):
    rng, site = np.random.default_rng(seed), make_site("hall", 6, 3)
    scans = simulate(site, [Agent(scan_period_s=3.0)], 3 * count, seed).scans
    for scan in scans:
        scan.ranges["rssi_dbm"] = rng.choice([np.nan, -np.inf, 0, -300, -40, -70], len(scan.ranges))
    floors, pressures = [None, -1000, 0, 7][: 1 + seed % 4], [np.nan, 1e30, 1000.0, 1000.5]
    scans = [
        replace(s, floor=rng.choice(floors), pressure_hpa=rng.choice(pressures)) for s in scans
    ]
    found = assigned(scans, site.anchors)[0]
    assert max(found.of_ap.max(), found.of_keyframe.max()) < len(found.numbers)
    named = [number for number in found.numbers if number is not None]
    assert len(named) == len(set(named))


@quick
@given(st.integers(0, 2**32 - 1))
def test_the_smoother_sums_over_all_paths(seed):
    rng = np.random.default_rng(seed)
    log_likelihood, renewal = rng.normal(0, 3, (4, 3)), np.append(1.0, rng.random(3))
    expected = np.zeros((4, 3))
    for path in map(np.array, itertools.product(range(3), repeat=4)):
        steps = renewal[1:] / 3 + (1 - renewal[1:]) * (np.diff(path) == 0)
        expected[range(4), path] += np.exp(log_likelihood[range(4), path].sum()) * steps.prod()
    assert smoothed(log_likelihood, renewal) == pytest.approx(expected / expected[0].sum())


@quick
@given(st.lists(st.integers(0, 3), min_size=2, max_size=12), st.integers(0, 2**32 - 1))
def test_contraction_finds_groups_that_no_edge_contradicts(groups, seed):
    rng, groups = np.random.default_rng(seed), np.array(groups)
    pairs = itertools.combinations(range(len(groups)), 2)
    edges = [(a, b, rng.uniform(1, 2) * (1 if groups[a] == groups[b] else -1)) for a, b in pairs]
    label = contracted(len(groups), edges)
    assert ((label[:, None] == label) == (groups[:, None] == groups)).all()


@quick
@given(st.floats(6, 40), st.floats(0, 2), st.sampled_from([-3.6, 3.6]))
def test_a_flattened_range_is_that_to_the_same_spot_on_this_floor(level_m, rise_m, above_m):
    through_m = np.array([np.hypot(level_m, rise_m + above_m) + SLAB_DELAY_M])
    assert flattened_m(through_m, rise_m, above_m) == pytest.approx(np.hypot(level_m, rise_m))


def test_the_soak_holds_for_one_building():
    assert soak_floors.holds(soak_floors.outcome(0, most_aps=7))
