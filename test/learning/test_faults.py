"""A map stays right while APs move and devices fail, and conclusions are withdrawn when mended."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.site_faults import (
    alarms,
    edited,
    error_m,
    flushed,
    having,
    maps_online,
    mean_error_m,
    mistyped,
    moved_halfway,
)

from ftm_localization.learning.faults import Fault, Faults, Kind
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.memory import Memory
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.ap_map import ApMap, ApStatus
from ftm_localization.model.bssid import bssid_number
from ftm_localization.pipeline import learn
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.events import Hotspot, MoveAp, RemoveAp
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

SITE = make_site("hall", aps=8, anchors=4)
AP, ANCHOR = SITE.unknown[0], SITE.anchors.access_points[0]
ELSEWHERE = (13.0, 12.0)
HOTSPOT = Hotspot().bssid
LIGHT = Radio(clutter=0.3)
SPARSE = LearnerSettings(solve_period=30)


def tour(duration_s, *events, agents=(Agent(),), seed=0):
    """Tours with later seeds begin later."""
    return simulate(
        SITE, agents, duration_s, seed, radio=LIGHT, events=events, start_s=2000.0 * seed
    ).scans


def taught(scans, anchors=SITE.anchors, settings=SPARSE):
    learner = Learner(settings, anchors)
    for scan in scans:
        learner.add(scan)
    flushed(learner)
    return learner


def restarted(learner, anchors=SITE.anchors):
    again = Learner(SPARSE, anchors)
    again.restore(learner.map, learner.state())
    return again


@pytest.mark.parametrize("ap", [AP, ANCHOR], ids=["learned", "anchor"])
def test_a_moved_ap_is_withheld_then_located_and_a_restart_remembers(ap):
    learner = taught(tour(200), settings=LearnerSettings())
    maps = list(maps_online(learner, tour(150, MoveAp(0, ap.bssid, ELSEWHERE), seed=1)))
    noticed = [m.by_bssid[ap.bssid] for m in maps if alarms(m)]
    assert len(noticed) >= len(maps) - 6
    for each in noticed:
        assert each.status == ApStatus.MOVED or math.dist(each.position, ELSEWHERE) < 3.5
    for found in (learner.map, flushed(restarted(learner))):
        moved = found.by_bssid[ap.bssid]
        assert moved.status == ApStatus.LOCATED and alarms(found) == {ap.bssid}
        assert math.dist(moved.position, ELSEWHERE) < 1 > math.dist(moved.previous, ap.position)
        assert mean_error_m(found, SITE.unknown[1:]) < 0.6


def test_a_new_wall_around_one_ap_is_no_move():
    def behind_a_wall(ranges):
        ranges["range_m"][ranges["bssid"] == bssid_number(AP.bssid)] += 4.0

    found = learn(edited(tour(500, agents=[robot()]), behind_a_wall, start=0.6), SITE.anchors)
    assert not alarms(found) and mean_error_m(found, SITE.unknown[1:]) < 0.6
    assert found.by_bssid[AP.bssid].status == ApStatus.AMBIGUOUS


def test_two_swapped_aps_are_found_in_one_recording():
    one, other = SITE.unknown[:2]
    found = learn(moved_halfway(tour(400), one.bssid, other.bssid, swap=True), SITE.anchors)
    assert alarms(found) == {one.bssid, other.bssid}
    assert error_m(found, one.bssid, other.position) < 1 > error_m(found, other.bssid, one.position)


def test_an_ap_moved_since_a_map_was_saved_is_found_again():
    found = learn(tour(150, MoveAp(0, AP.bssid, ELSEWHERE), seed=1), taught(tour(200)).map)
    assert alarms(found) == {AP.bssid} and error_m(found, AP.bssid, ELSEWHERE) < 1
    assert math.dist(found.by_bssid[AP.bssid].previous, AP.position) < 1


def test_a_hotspot_is_never_placed_until_it_comes_to_rest():
    learner = taught(tour(200, Hotspot()))
    hotspot = learner.map.by_bssid[HOTSPOT]
    assert hotspot.mobile and hotspot.position is None and alarms(learner.map) == {HOTSPOT}
    assert mean_error_m(learner.map, SITE.unknown) < 0.6
    assert learn(tour(20, Hotspot(), seed=1), learner.map).by_bssid[HOTSPOT].position is None
    *_, found = maps_online(learner, tour(450, Hotspot(), MoveAp(0, HOTSPOT, ELSEWHERE), seed=1))
    assert not alarms(found) and error_m(found, HOTSPOT, ELSEWHERE) < 1


def test_a_hotspot_is_not_located_before_it_is_found_out():
    site = make_site("hall")
    scans = simulate(site, [robot()], 160, events=[Hotspot()]).scans
    maps = list(maps_online(Learner(LearnerSettings(), site.anchors), scans))
    assert having(maps[-1], ApStatus.LOCATED)
    assert not any(HOTSPOT in having(ap_map, ApStatus.LOCATED) for ap_map in maps)


def test_a_hotspot_that_the_device_carries_is_mobile():
    rng = np.random.default_rng(0)

    def with_hotspot(ranges):
        own = ranges[-1:].copy()
        own["bssid"], own["status"], own["range_m"] = bssid_number(HOTSPOT), 0, rng.normal(1, 0.3)
        return np.append(ranges, own)

    found = learn(edited(tour(200), with_hotspot), SITE.anchors)
    assert alarms(found) == {HOTSPOT} and found.by_bssid[HOTSPOT].position is None
    assert mean_error_m(found, SITE.unknown) < 0.6


def test_a_vanished_ap_is_marked_until_it_is_heard_again():
    learner = taught(tour(400, RemoveAp(200, AP.bssid)))
    gone = learner.map.by_bssid[AP.bssid]
    assert gone.vanished and alarms(learner.map) == {AP.bssid}
    assert gone.last_heard_s == pytest.approx(200, abs=5) and gone.position
    *_, found = maps_online(learner, tour(70, seed=1))
    assert not alarms(found)


@pytest.mark.parametrize("fault", ["garbage", "feet for metres"])
def test_a_bad_device_bends_nothing_and_is_trusted_once_mended(fault):
    rng = np.random.default_rng(0)

    def spoil(ranges):
        garbage_m = rng.uniform(0, 30, len(ranges))
        ranges["range_m"] = garbage_m if fault == "garbage" else 0.3048 * ranges["range_m"]

    bad = [Agent("bad")]
    learner = taught([*tour(200), *edited(tour(150, agents=bad), spoil)])
    assert alarms(learner.map) == {"bad"} and mean_error_m(learner.map, SITE.unknown) < 0.6
    *_, found = maps_online(restarted(learner), tour(240, agents=bad, seed=1))
    assert not alarms(found) and mean_error_m(found, SITE.unknown) < 0.6


def test_a_distrusted_device_does_not_push_out_good_evidence():
    rng = np.random.default_rng(0)

    def spoil(ranges):
        ranges["range_m"] = rng.uniform(0, 30, len(ranges))

    garbage = edited(tour(900, agents=[Agent("bad")]), spoil)
    learner = taught([*tour(200), *garbage[:200]], settings=LearnerSettings(ranges_per_ap=400))
    for scan in garbage[200:]:
        learner.add(scan)
    evidence = Memory.from_arrays(learner.state()).evidence
    assert (evidence.keyframes["device"] == evidence.devices.index("phone")).sum() >= 195


def test_a_corrected_survey_clears_a_suspect():
    site = make_site("hall", aps=8, anchors=6)
    wrong = site.anchors.access_points[0]
    scans = simulate(site, duration_s=200, radio=LIGHT).scans
    learner = taught(scans, mistyped(site.anchors, wrong, (0, 10)))
    assert alarms(learner.map) == {wrong.bssid}
    found = flushed(restarted(learner, site.anchors))
    assert having(found, ApStatus.ANCHOR) == set(site.anchors.by_bssid)


@pytest.mark.parametrize("agent", [robot(reference=True), Agent(reference=True)])
@pytest.mark.parametrize("off_m", [3.0, 15.0, "frozen"])
def test_a_stretch_of_wrong_reference_poses_does_not_spoil_the_map(agent, off_m):
    scans = tour(300, agents=[agent])
    last_good = scans[round(0.4 * len(scans))].ranges[0]

    def spoil(ranges):
        for axis, share in (("reference_x", 0.8), ("reference_y", 0.6)):
            ranges[axis] = last_good[axis] if off_m == "frozen" else ranges[axis] + share * off_m

    found = learn(edited(scans, spoil, 0.4, 0.6), ApMap())
    assert mean_error_m(found, SITE.access_points) < 0.5 and not alarms(found)
    assert any("reference poses of " + agent.device in warning for warning in found.warnings)


def test_an_ap_keeps_its_place_when_its_evidence_is_gone():
    learner = taught(tour(200))
    memory = Memory.from_arrays(learner.state())
    ranges = memory.evidence.ranges
    own = ranges["ap"] == memory.evidence.bssids.index(AP.bssid)
    thin = memory.evidence.select(ranges=~own | (own.cumsum() <= 10))
    before = learner.map.by_bssid[AP.bssid]
    learner.restore(learner.map, replace(memory, evidence=thin).to_arrays())
    after = flushed(learner).by_bssid[AP.bssid]
    assert (after.status, after.position) == (ApStatus.LOCATED, before.position)


def test_every_conclusion_is_saved():
    faults = Faults().plus(
        Fault(Kind.MOVE, AP.bssid, 5, origin=(1.0, 2.0)),
        Fault(Kind.MOVE, AP.bssid, 9, surveyed=True),
        Fault(Kind.HOTSPOT, HOTSPOT, 0, 7),
        Fault(Kind.BAD_DEVICE, "bad", 3),
        Fault(Kind.BAD_REFERENCE, "robot", 4, 8),
        Fault(Kind.WRONG_SURVEY, ANCHOR.bssid, swapped_with=AP.bssid),
        Fault(Kind.WRONG_SURVEY, AP.bssid, swapped_with=ANCHOR.bssid),
    )
    saved = Memory.from_arrays(Memory(faults=faults).to_arrays()).faults
    assert saved == faults and saved.of(Kind.MOVE)[0].origin == (1.0, 2.0)
