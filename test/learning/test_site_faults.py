"""Sites and surveys as they go wrong in the field."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.site_faults import (
    alarms,
    error_m,
    flushed,
    having,
    maps_online,
    mean_error_m,
    mistyped,
    swapped,
)

from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.ap_map import ApMap, ApStatus, anchor
from ftm_localization.model.bssid import bssid_number
from ftm_localization.pipeline import learn
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.events import RefillRacks, RemoveAp
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

SITE = make_site("hall", aps=9, anchors=6)
ANCHORS = SITE.anchors.access_points
LIGHT = Radio(clutter=0.3)


@pytest.fixture(scope="module")
def walk():
    return simulate(SITE, duration_s=240, radio=LIGHT).scans


def warned(ap_map, words):
    return [warning for warning in ap_map.warnings if words in warning]


def wrongly_located(ap_map, site):
    located = having(ap_map, ApStatus.LOCATED)
    truth = (ap for ap in site.access_points if ap.bssid in located)
    return [ap.bssid for ap in truth if error_m(ap_map, ap.bssid, ap.position) > 3]


def test_a_good_survey_raises_no_alarm_and_no_warning(walk):
    found = learn(walk, SITE.anchors)
    assert having(found, ApStatus.ANCHOR) == set(SITE.anchors.by_bssid)
    assert not alarms(found) and not found.warnings


@pytest.mark.parametrize(
    ("survey", "wrong"),
    [
        (swapped(SITE.anchors, ANCHORS[0], ANCHORS[3]), [ANCHORS[0], ANCHORS[3]]),
        (mistyped(SITE.anchors, ANCHORS[1], (10, 0)), [ANCHORS[1]]),
    ],
)
def test_wrong_anchors_are_named_with_their_true_places(walk, survey, wrong):
    found = learn(walk, survey)
    assert having(found, ApStatus.SUSPECT) == alarms(found) == {ap.bssid for ap in wrong}
    for ap in wrong:
        assert found.by_bssid[ap.bssid].survey == survey.by_bssid[ap.bssid].survey
    assert mean_error_m(found, wrong) < 1 and mean_error_m(found, SITE.unknown) < 1


def test_a_conflict_among_three_anchors_is_reported_and_locates_nothing(walk):
    three = ApMap(ANCHORS[:3])
    outwards = np.subtract(ANCHORS[0].position, np.mean([ap.position for ap in ANCHORS[1:3]], 0))
    found = learn(walk, mistyped(three, ANCHORS[0], 10 * outwards / np.hypot(*outwards)))
    assert ANCHORS[0].bssid in warned(found, "conflict")[0]
    assert not having(found, ApStatus.LOCATED)


def test_an_anchor_that_is_never_heard_is_named(walk):
    found = learn(walk, ApMap((*ANCHORS, anchor("02:00:00:00:aa:01", 5, 5, name="lobby"))))
    assert "lobby" in warned(found, "never heard")[0]
    assert mean_error_m(found, SITE.unknown) < 1


@pytest.mark.parametrize(
    ("count", "words"),
    [(0, "Nothing gives the map a frame"), (1, "Under three"), (2, "Under three")],
)
def test_too_few_anchors_locate_nothing(walk, count, words):
    found = learn(walk, ApMap(ANCHORS[:count]))
    assert warned(found, words) and not having(found, ApStatus.LOCATED)


def test_anchors_in_a_line_give_no_confident_mirror_image():
    site = make_site("hall", aps=7, anchors=0)
    for ap, x in zip(site.access_points, (3.0, 14.0, 27.0)):
        site = site.with_ap(ap.bssid, position=(x, 7.0), survey=(x, 7.0))
    found = learn(simulate(site, duration_s=180, radio=LIGHT).scans, site.anchors)
    assert warned(found, "in a line") and not having(found, ApStatus.LOCATED)
    for ap in site.unknown:
        both = found.by_bssid[ap.bssid]
        assert min(math.dist(at, ap.position) for at in (both.position, both.alternative)) < 2


def test_standing_still_for_an_hour_locates_nothing():
    run = simulate(SITE, [Agent(route=[(14.0, 11.0)], scan_period_s=2.0)], 3600)
    found = learn(run.scans, SITE.anchors)
    assert having(found, ApStatus.PENDING, ApStatus.AMBIGUOUS) == {ap.bssid for ap in SITE.unknown}
    assert not alarms(found)


def test_one_straight_walk_locates_nothing_off_its_line():
    run = simulate(SITE, [Agent(route=[(0.0, 12.0), (36.0, 12.0)], speed_m_s=0.5)], 72, radio=LIGHT)
    found = learn(run.scans, SITE.anchors)
    aside = {ap.bssid for ap in SITE.unknown if abs(ap.position[1] - 12.0) > 3}
    assert aside and aside <= having(found, ApStatus.PENDING, ApStatus.AMBIGUOUS)
    assert not alarms(found)


def test_utm_coordinates_give_the_same_map(walk):
    shift = np.array([691_000.0, 5_334_000.0])
    far = [anchor(ap.bssid, *(ap.position + shift).tolist(), ap.z) for ap in ANCHORS]
    near, found = learn(walk, SITE.anchors), learn(walk, ApMap(tuple(far)))
    for ap in near.access_points:
        assert found.by_bssid[ap.bssid].status == ap.status
        assert error_m(found, ap.bssid, ap.position + shift) < 0.05


def test_high_aps_are_placed_by_devices_at_different_heights():
    site = make_site("hall", aps=8, anchors=4, heights_m=(4.0, 12.0))
    run = simulate(site, [robot(height_m=0.3), Agent(height_m=1.3)], 240, radio=LIGHT)
    found = learn(run.scans, site.anchors)
    assert mean_error_m(found, site.unknown) < 1 and not alarms(found)
    assert np.mean([abs(found.by_bssid[ap.bssid].z - ap.z) for ap in site.unknown]) < 1
    heights_m = {device.id: device.height_m for device in found.devices}
    assert heights_m == pytest.approx({"robot": 0.3, "phone": 1.3})


def test_an_ap_never_heard_with_an_anchor_is_placed_through_its_neighbours():
    site = make_site("hall", aps=14, anchors=0)
    by_x = sorted(site.access_points, key=lambda ap: ap.position[0])
    for ap in by_x[:4]:
        site = site.with_ap(ap.bssid, survey=ap.position)
    scans = simulate(site, duration_s=500, radio=replace(LIGHT, reach_m=17.0)).scans
    far, anchors = bssid_number(by_x[-1].bssid), [bssid_number(ap.bssid) for ap in by_x[:4]]
    heard = [scan.ranges["bssid"] for scan in scans]
    assert not any(far in bssids and np.isin(bssids, anchors).any() for bssids in heard)
    assert error_m(learn(scans, site.anchors), by_x[-1].bssid, by_x[-1].position) < 2


def test_aps_that_nothing_connects_stay_pending_and_are_named(walk):
    annex = simulate(make_site("hall", aps=4, anchors=0), [Agent("other")], 60).scans
    for scan in annex:
        scan.ranges["bssid"] += 0x100
    found = learn([*walk, *annex], SITE.anchors)
    apart = set(found.by_bssid) - set(SITE.truth.by_bssid)
    assert len(apart) == 4 and apart == having(found, ApStatus.PENDING)
    assert all(bssid in warned(found, "Nothing connects")[0] for bssid in apart)


@pytest.mark.parametrize("with_evidence", [True, False])
def test_the_frame_outlasts_temporary_anchors_and_a_restart(with_evidence):
    site = make_site("hall", aps=9, anchors=3)
    first = Learner(LearnerSettings(ranges_per_ap=400), site.anchors)
    for scan in simulate(site, [robot()], 150, radio=LIGHT).scans:
        first.add(scan)
    before = flushed(first)
    second = Learner(LearnerSettings(ranges_per_ap=400, solve_period=60), site.anchors)
    second.restore(before, first.state() if with_evidence else {})
    gone = [RemoveAp(0, bssid) for bssid in site.anchors.by_bssid]
    later = simulate(site, duration_s=600, seed=1, radio=LIGHT, events=gone, start_s=1000).scans
    *_, after = maps_online(second, later)
    assert after.map_id == before.map_id
    assert mean_error_m(after, site.unknown) < 0.7
    assert having(after, ApStatus.LOCATED) == {ap.bssid for ap in site.unknown}


def test_refilled_racks_move_no_ap_and_the_layer_follows():
    site = make_site("hall", aps=8, anchors=4)
    scans = simulate(site, [robot()], 1000, events=[RefillRacks(500)]).scans
    maps = list(maps_online(Learner(LearnerSettings(solve_period=50), site.anchors), scans))
    assert not any(map(alarms, maps)) and not wrongly_located(maps[-1], site)
    old, new = maps[len(maps) // 2 - 1].multipath, maps[-1].multipath
    alone = learn(scans[len(scans) // 2 :], site.anchors).multipath
    assert _layer_gap_m(new, alone) < 0.7 * _layer_gap_m(old, alone)


def _layer_gap_m(one, other):
    first, second = (
        dict(zip(zip(layer.bssid.tolist(), map(tuple, layer.cell.tolist())), layer.excess_m))
        for layer in (one, other)
    )
    return np.mean([abs(first[key] - second[key]) for key in first.keys() & second.keys()])


def test_anchors_in_another_frame_than_the_reference_poses_are_said_to_be():
    site = make_site()
    scans = simulate(site, [robot(reference=True)], 300).scans
    for scan in scans:
        scan.ranges["reference_x"] += 15.0
        scan.ranges["reference_y"] -= 9.0
    ap_map = learn(scans, site.anchors)
    assert "different frames" in " ".join(ap_map.warnings)
    located = [ap for ap in ap_map.access_points if ap.status == ApStatus.LOCATED]
    assert len(located) >= 4
    for ap in located:
        shift_m = np.subtract(ap.position, site.truth.by_bssid[ap.bssid].position)
        assert np.hypot(*shift_m - (15.0, -9.0)) < 2.0


def test_reference_poses_in_utm_that_begin_late_give_the_frame():
    site, utm = make_site("hall", aps=8), np.array([500_000.0, 5_000_000.0])
    scans = simulate(site, [robot(reference=True)], 240, radio=LIGHT).scans
    for index, scan in enumerate(scans):
        for column, shift_m in zip(("reference_x", "reference_y"), utm):
            scan.ranges[column] += shift_m if 2 * index > len(scans) else np.nan
    *_, found = maps_online(Learner(LearnerSettings(solve_period=40)), scans)
    assert max(error_m(found, ap.bssid, ap.position + utm) for ap in site.access_points) < 1.5


def test_two_anchors_that_agree_do_not_outvote_two_that_do_not():
    site = make_site()
    first, second, *_ = site.anchors.access_points
    for ap, shift_m in ((first, (14.0, 0.0)), (second, (0.0, -16.0))):
        site = site.with_ap(ap.bssid, survey=tuple(np.add(ap.survey, shift_m).tolist()))
    ap_map = learn(simulate(site, [robot()], 300).scans, site.anchors)
    assert "conflict" in " ".join(ap_map.warnings)
    assert ApStatus.LOCATED not in {ap.status for ap in ap_map.access_points}
