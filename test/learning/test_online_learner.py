"""The learner over time: its four steps, its memory, its frame and what a user can do to it."""

import dataclasses
import math
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks import cases as real_cases
from benchmarks.soak_sites import holds, simulated
from ftm_localization.errors import FtmError
from ftm_localization.evaluation import ap_errors
from ftm_localization.formats.maps.learner_state import read_state
from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.learning.faults import Kind
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.learning.solve import solve
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.bssid import bssid_number
from ftm_localization.pipeline import learn
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

SITE = make_site("hall", aps=8, anchors=4, seed=3)
RADIO = Radio(clutter=0.4)
LATE = SITE.unknown[0].bssid


@pytest.fixture(scope="module")
def walk():
    return simulate(SITE, [Agent()], 240, radio=RADIO).scans


@pytest.fixture(scope="module")
def drive():
    return simulate(SITE, [robot(antenna_offset_m=(0.3, -0.1))], 400, radio=RADIO)


def fed(learner, scans, online=False):
    maps = []
    for scan in scans:
        learner.add(scan)
        if online and learner.due:
            learner.commit(solve(learner.snapshot()))
            maps.append(learner.map)
    return maps


def flushed(learner):
    learner.commit(solve(learner.snapshot(final=True)))
    return learner.map


def worst_m(ap_map, align=False):
    errors_m = ap_errors(ap_map, SITE.truth, align)
    assert len(errors_m) >= len(SITE.unknown)
    return max(errors_m.values())


def test_warm_updates_alone_reach_the_map_and_take_in_a_late_ap(walk):
    def heard(scan):
        return scan.ranges[(scan.ranges["bssid"] != bssid_number(LATE)) | (scan.stamp_s > 80)]

    learner = Learner(LearnerSettings(), SITE.anchors)
    maps = fed(learner, [dataclasses.replace(s, ranges=heard(s)) for s in walk], online=True)
    assert LATE not in maps[3].by_bssid
    assert maps[-1].by_bssid[LATE].status == ApStatus.LOCATED
    assert worst_m(maps[-1]) < 1.0
    assert len({each.map_id for each in maps}) == 1
    assert [each.revision for each in maps] == list(range(1, len(maps) + 1))


def test_a_wrong_early_guess_is_not_locked_in():
    """Along one straight line each AP has a mirror image, and the guesses are those images."""
    middle = SITE.waypoints.mean(axis=0)
    line = [(SITE.waypoints[:, 0].min(), middle[1]), (SITE.waypoints[:, 0].max(), middle[1])]
    mirrored = [
        AccessPoint(ap.bssid, position=(ap.position[0], 2 * middle[1] - ap.position[1]))
        for ap in SITE.unknown
    ]
    learner = Learner(LearnerSettings(), ApMap((*SITE.anchors.access_points, *mirrored)))
    fed(learner, simulate(SITE, [Agent(route=line)], 40, radio=RADIO).scans, online=True)
    tour = simulate(SITE, [Agent()], 240, seed=1, radio=RADIO, start_s=100).scans
    assert worst_m(fed(learner, tour, online=True)[-1]) < 1.0


def test_snapshots_and_solutions_cross_to_another_process(walk):
    learner = Learner(LearnerSettings(), SITE.anchors)
    fed(learner, walk[:200], online=True)
    snapshot = learner.snapshot()
    there = pickle.loads(pickle.dumps(solve(pickle.loads(pickle.dumps(snapshot)))))
    assert there.ap_map.access_points == solve(snapshot).ap_map.access_points


def test_gathering_evidence_needs_neither_scipy_nor_torch():
    check = (
        "import sys, ftm_localization.learning.learner; print({'scipy', 'torch'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"


def test_a_looping_recording_is_counted_once(walk):
    learner = Learner(LearnerSettings(), SITE.anchors)
    fed(learner, walk)
    size = learner.evidence_size
    fed(learner, walk)
    assert learner.evidence_size == size
    fed(learner, [dataclasses.replace(scan, run_id="another") for scan in walk])
    assert learner.evidence_size > 1.9 * size


def test_an_hour_parked_neither_pushes_out_the_tour_nor_shrinks_a_covariance(walk):
    learner = Learner(LearnerSettings(ranges_per_ap=400), SITE.anchors)
    fed(learner, walk)
    toured = flushed(learner)
    parked = Agent(route=[tuple(SITE.waypoints[0])], scan_period_s=1.0)
    fed(learner, simulate(SITE, [parked], 3600, seed=1, radio=RADIO, start_s=300).scans)
    assert learner.evidence_size < 400 * 8 + 250
    assert (learner.snapshot().evidence.keyframes["stamp_s"] < 300).sum() >= 235
    after = flushed(learner)
    assert worst_m(after) < 1.0
    variances = [
        [sum(m.by_bssid[ap.bssid].covariance[::2]) for ap in SITE.unknown] for m in (toured, after)
    ]
    assert np.mean(variances[1]) > 0.8 * np.mean(variances[0])


def test_a_restored_learner_goes_on_from_its_evidence(walk):
    first, second = (Learner(LearnerSettings(), SITE.anchors) for _ in range(2))
    fed(first, walk)
    saved = flushed(first)
    second.restore(saved, first.state())
    fed(second, walk)
    assert second.evidence_size == first.evidence_size
    resumed = flushed(second)
    assert (resumed.map_id, resumed.revision) == (saved.map_id, saved.revision + 1)
    assert max(ap_errors(resumed, saved).values()) < 0.3


def test_damaged_evidence_is_refused_and_changes_nothing(walk):
    learner = Learner(LearnerSettings(), SITE.anchors)
    fed(learner, walk)
    state, size = learner.state(), learner.evidence_size
    state["ranges"]["ap"][5] = 99
    with pytest.raises(FtmError, match="damaged"):
        learner.restore(learner.map, state)
    assert learner.evidence_size == size


@pytest.mark.parametrize(
    "act", [Learner.reset, lambda it: it.forget(LATE), lambda it: it.pin(LATE)]
)
def test_a_solve_that_predates_an_intervention_is_dropped(walk, act):
    learner = Learner(LearnerSettings(), SITE.anchors)
    fed(learner, walk)
    flushed(learner)
    solution = solve(learner.snapshot())
    act(learner)
    after = learner.map
    assert not learner.commit(solution)
    assert learner.map is after


def test_reset_forget_and_pin(walk):
    learner = Learner(LearnerSettings(), SITE.anchors)
    fed(learner, walk)
    before, other = flushed(learner), SITE.unknown[1].bssid
    learner.forget(LATE)
    learner.pin(other)
    after = flushed(learner)
    assert LATE not in after.by_bssid
    assert after.by_bssid[other].status == ApStatus.ANCHOR
    assert after.by_bssid[other].survey == before.by_bssid[other].position
    with pytest.raises(FtmError, match="not in the map"):
        learner.forget(LATE)
    learner.reset()
    assert learner.map.map_id != before.map_id
    assert (learner.evidence_size, learner.map.access_points) == (0, SITE.anchors.access_points)


def test_with_no_anchors_the_first_pose_sets_a_frame_that_stays_put(drive):
    learner = Learner(LearnerSettings())
    maps = fed(learner, drive.scans[:500], online=True)
    restarted = Learner(LearnerSettings())
    restarted.restore(learner.map, learner.state())
    maps += [*fed(restarted, drive.scans[500:], online=True), flushed(restarted)]
    settled = [m for m in maps if sum(ap.status == ApStatus.LOCATED for ap in m.access_points) == 8]
    assert len(settled) > 15
    assert len({each.map_id for each in settled}) == 1
    assert np.mean([*ap_errors(settled[0], settled[-1]).values()]) < 0.6
    assert worst_m(maps[-1], align=True) < 0.8
    # Odometry starts at zero, so the map's origin and axes are the robot's first pose.
    x, y, yaw = drive.tracks["robot"].pose[0]
    for ap in maps[-1].access_points:
        in_site = complex(x, y) + complex(*ap.position) * np.exp(1j * yaw)
        assert abs(in_site - complex(*SITE.truth.by_bssid[ap.bssid].position)) < 3.0


def test_one_anchor_fixes_the_place_and_two_the_whole_frame(drive):
    one, two = (learn(drive.scans, ApMap(SITE.anchors.access_points[:n])) for n in (1, 2))
    first = SITE.anchors.access_points[0]
    for ap in one.access_points:
        true_m = math.dist(SITE.truth.by_bssid[ap.bssid].position, first.position)
        assert math.dist(ap.position, first.position) == pytest.approx(true_m, abs=1.2)
    assert worst_m(two) < 1.5 and worst_m(two, align=True) < 0.6


def test_robots_and_phones_share_one_map_through_an_odometry_reset():
    scans = simulate(SITE, [robot("a"), robot("b"), Agent()], 150, radio=RADIO).scans
    scans += simulate(SITE, [robot("a")], 100, seed=5, radio=RADIO, start_s=150).scans
    ap_map = learn(scans)
    assert sorted(ap_map.by_device) == ["a", "b", "phone"]
    assert worst_m(ap_map, align=True) < 0.8


def test_reference_poses_give_a_real_map_in_their_frame(cases):
    case = real_cases.Case(cases / "intel_office1")
    errors_m = ap_errors(learn(case.scans(true_poses=True)), case.truth)
    assert len(errors_m) == 10
    assert np.mean([*errors_m.values()]) < 0.7


@pytest.mark.parametrize(
    ("name", "odometry", "anchored", "bar_m"),
    [
        ("intel_office1", False, True, 1.0),
        ("intel_office2", False, True, 1.0),
        ("yu_office_layout1", False, True, 0.8),
        ("paper_site", False, True, 0.17),
        ("intel_office2", True, False, 0.75),
        ("plaza2", True, False, 0.3),
    ],
)
def test_recordings_give_their_aps(cases, name, odometry, anchored, bar_m):
    case = real_cases.Case(cases / name)
    ap_map = learn(case.scans(odometry), case.anchors if anchored else ApMap())
    errors_m = ap_errors(ap_map, case.truth, align=not anchored)
    anchors = len(case.anchors.access_points) * anchored
    assert len(errors_m) == len(case.truth.access_points) - anchors
    assert np.mean([*errors_m.values()]) < bar_m


def test_located_aps_can_be_trusted_over_many_sites():
    runs = [simulated(seed, most_aps=16) for seed in range(9)]
    assert holds("nine sites", runs) and not any(run[0].alarmed for run in runs)
    assert np.mean([ap.located for run in runs for ap in run]) > 0.6


def test_the_faults_and_the_layer_of_the_first_release_are_resumed():
    released = Path(__file__).parent.parent / "formats" / "released"
    saved = read_map(released / "faults_format_1.yaml")
    learner = Learner(LearnerSettings())
    learner.restore(saved, read_state(released / "faults_format_1.state.npz", saved))
    assert learner.evidence_size == 1777 and len(learner.map.multipath.bssid) == 5371
    suspect, moved, hotspot = "02:00:00:00:00:01", "02:00:00:00:00:07", "02:00:00:00:ff:01"
    assert {(fault.kind, fault.subject, fault.first_id) for fault in learner.snapshot().faults} == {
        (Kind.WRONG_SURVEY, suspect, 0),
        (Kind.MOVE, moved, 111),
        (Kind.HOTSPOT, hotspot, 0),
    }
    resumed = flushed(learner).by_bssid
    assert resumed[suspect].status == ApStatus.SUSPECT and resumed[hotspot].mobile
    assert math.dist(resumed[moved].previous, saved.by_bssid[moved].previous) < 1
    assert math.dist(resumed[moved].position, saved.by_bssid[moved].position) < 1


def test_evidence_of_the_first_release_is_resumed_whole():
    released = Path(__file__).parent.parent / "formats" / "released"
    saved = read_map(released / "learned_format_1.yaml")
    learner = Learner(LearnerSettings())
    learner.restore(saved, read_state(released / "learned_format_1.state.npz", saved))
    assert learner.evidence_size == 297
    resumed = flushed(learner)
    assert resumed.map_id == saved.map_id
    assert max(ap_errors(resumed, saved).values()) < 0.5
