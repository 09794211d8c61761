"""Faults that fold a map of a real recording, and real ranges that only look like faults."""

import numpy as np
from support.site_faults import (
    alarms,
    error_m,
    having,
    maps_online,
    mean_error_m,
    mistyped,
    moved_halfway,
    swapped,
)

from benchmarks.cases import Case
from benchmarks.soak_upkeep import six_anchors
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.ap_map import ApMap, ApStatus
from ftm_localization.pipeline import learn


def aps(case, *numbers):
    return [case.truth.by_bssid[f"02:00:00:00:00:{number:02x}"] for number in numbers]


def test_a_move_that_the_track_would_follow_is_found(cases):
    case = Case(cases / "intel_office4")
    one, other = aps(case, 4, 1)
    found = learn(moved_halfway(case.scans(), one.bssid, other.bssid, swap=False), case.anchors)
    assert error_m(found, one.bssid, other.position) < 2
    assert alarms(found) - {other.bssid} == {one.bssid}


def test_a_move_to_the_mirror_image_across_a_corridor_is_reported(cases):
    case = Case(cases / "intel_office1")
    one, other = aps(case, 3, 4)
    found = learn(moved_halfway(case.scans(), one.bssid, other.bssid, swap=False), case.anchors)
    assert one.bssid in alarms(found)
    withheld = one.bssid in having(found, ApStatus.MOVED)
    assert withheld or error_m(found, one.bssid, other.position) < 2


def test_an_exchange_misplaces_neither_where_one_ap_only_reads_longer(cases):
    case = Case(cases / "yu_office2022")
    one, other = aps(case, 7, 1)
    found = learn(moved_halfway(case.scans(), one.bssid, other.bssid, swap=True), case.anchors)
    assert alarms(found) - {other.bssid} == {one.bssid}
    assert error_m(found, one.bssid, other.position) < 2.5
    withheld = other.bssid not in having(found, ApStatus.LOCATED)
    assert withheld or error_m(found, other.bssid, one.position) < 2


def test_swapped_corner_anchors_still_hold_the_map(cases):
    case = Case(cases / "intel_office4")
    anchors, (one, other) = six_anchors(case), aps(case, 9, 7)
    found = learn(case.scans(), swapped(anchors, one, other))
    assert having(found, ApStatus.SUSPECT) == alarms(found) == {one.bssid, other.bssid}
    others = [ap for ap in case.truth.access_points if ap.bssid not in anchors.by_bssid]
    assert mean_error_m(found, others) < 1.5


def test_a_mistyped_corner_anchor_that_the_map_bends_to_is_named(cases):
    case = Case(cases / "intel_office6")
    anchors, (wrong,) = six_anchors(case), aps(case, 6)
    found = learn(case.scans(), mistyped(anchors, wrong, (0, -10)))
    assert having(found, ApStatus.SUSPECT) == alarms(found) == {wrong.bssid}
    assert error_m(found, wrong.bssid, wrong.position) < 3.5


def test_a_typo_that_either_of_two_anchors_could_have_misplaces_nothing(cases):
    case = Case(cases / "yu_office_layout1")
    (wrong,) = aps(case, 4)
    found = learn(case.scans(), mistyped(case.anchors, wrong, (0, 10)))
    assert wrong.bssid in having(found, ApStatus.SUSPECT)
    for bssid in having(found, ApStatus.LOCATED):
        assert error_m(found, bssid, case.truth.by_bssid[bssid].position) < 2


def test_an_anchor_that_only_reads_long_is_not_blamed(cases):
    case = Case(cases / "yu_office2022")
    assert not alarms(learn(case.scans(), ApMap(tuple(aps(case, 3, 5, 6, 8)))))


def test_a_track_that_first_settles_on_both_sides_of_a_row_of_aps_is_mended(cases):
    case = Case(cases / "intel_office1")
    found = learn(case.scans(), ApMap(tuple(aps(case, 2, 4, 5, 7, 9))))
    assert max(error_m(found, ap.bssid, ap.position) for ap in case.truth.access_points) < 2


def test_a_phone_that_glitches_raises_no_alarm_and_keeps_its_calibration(cases):
    case = Case(cases / "yu_mall")
    maps = list(maps_online(Learner(LearnerSettings(), case.anchors), case.scans()))
    assert not any(map(alarms, maps))
    for device in learn(case.scans(), case.anchors).devices:
        assert abs(device.calibration.true_range(np.array([10.0]))[0] - 10) < 3
