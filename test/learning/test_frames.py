"""Resuming under other anchors: one frame in each map, and nothing lost that the map knew."""

import cmath
from dataclasses import replace

import numpy as np
import pytest

from ftm_localization.errors import FtmError
from ftm_localization.evaluation import ap_errors
from ftm_localization.formats.maps.map_file import map_from_text, map_to_text
from ftm_localization.learning import learner as learner_module
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.learning.solve import solve
from ftm_localization.model.advice import advice
from ftm_localization.model.ap_map import ApMap, ApStatus, anchor
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.scan import RangeStatus, Scan, blank_ranges
from ftm_localization.model.screening import Rejection
from ftm_localization.simulation.agent import robot
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

SITE = make_site("hall", aps=8, anchors=4, seed=3)
SCANS = simulate(SITE, [robot()], 180, radio=Radio(clutter=0.4)).scans
FIRST, OTHER = SITE.anchors.access_points[0], SITE.unknown[0].bssid
FRAMES = {
    "shifted": lambda p: p + 8 + 5j,
    "shifted a little": lambda p: p + 1.5,
    "turned about an anchor": lambda p: (
        (p - complex(*FIRST.position)) * cmath.rect(1, 0.7) + complex(*FIRST.position)
    ),
}


def in_frame(ap_map, frame):
    places = ((ap, frame(complex(*ap.position))) for ap in ap_map.access_points)
    return ApMap(tuple(anchor(ap.bssid, p.real, p.imag, ap.z) for ap, p in places))


def flushed(learner, scans=()):
    for scan in scans:
        learner.add(scan)
    learner.commit(solve(learner.snapshot(final=True)))
    return learner.map


def resumed(saved, anchors, with_evidence=True):
    learner = Learner(LearnerSettings(), anchors)
    learner.restore(saved.map, saved.state() if with_evidence else {})
    return learner


def having(ap_map, status):
    return {ap.bssid for ap in ap_map.access_points if ap.status == status}


@pytest.fixture(scope="module")
def saved():
    flushed(learner := Learner(LearnerSettings(), SITE.anchors), SCANS)
    return learner


@pytest.mark.parametrize("with_evidence", [True, False])
@pytest.mark.parametrize("name", FRAMES)
def test_anchors_in_another_frame_take_the_whole_map_there(saved, name, with_evidence):
    frame = FRAMES[name]
    learner = resumed(saved, in_frame(SITE.anchors, frame), with_evidence)
    assert learner.map.map_id != saved.map.map_id
    assert having(learner.map, ApStatus.LOCATED) == having(saved.map, ApStatus.LOCATED) != set()
    assert max(ap_errors(learner.map, in_frame(saved.map, frame)).values()) < 1e-6
    assert learner.due == with_evidence
    if not with_evidence:
        own = saved.map.multipath.bssid == bssid_number(OTHER)
        here = complex(
            *saved.map.multipath.cell[np.argmax(own * saved.map.multipath.support)] + 0.5
        )
        before, after = (
            ap_map.multipath.at(bssid_number(OTHER), place.real, place.imag)
            for ap_map, place in ((saved.map, here), (learner.map, frame(here)))
        )
        assert after.mean_m == pytest.approx(before.mean_m, abs=0.3)


def test_anchors_added_to_a_map_made_by_odometry_set_its_frame():
    flushed(driven := Learner(LearnerSettings()), SCANS)
    learner = resumed(driven, SITE.anchors)
    first = learner.map
    assert first.map_id != driven.map.map_id
    assert max(ap_errors(first, SITE.truth).values(), default=0) < 1.5
    assert max(ap_errors(flushed(learner), SITE.truth).values()) < 1.0
    assert learner.map.map_id == first.map_id


def test_a_mirrored_survey_leaves_nothing_placed_in_the_old_frame(saved):
    learner = resumed(saved, in_frame(SITE.anchors, complex.conjugate))
    assert learner.map.map_id != saved.map.map_id
    assert having(learner.map, ApStatus.PENDING) == {ap.bssid for ap in SITE.unknown}
    assert (learner.map.multipath, learner.evidence_size) == (None, saved.evidence_size)


def test_the_anchors_of_a_wrong_file_do_not_stay(saved):
    elsewhere = ApMap(tuple(anchor(f"0a:00:00:00:00:0{n}", n, n * n) for n in range(3)))
    learner = resumed(resumed(saved, elsewhere), SITE.anchors)
    assert flushed(learner).by_bssid.keys() == saved.map.by_bssid.keys()
    assert max(ap_errors(learner.map, saved.map).values()) < 0.5


def test_one_anchor_retyped_or_dropped_leaves_the_frame_and_a_pin_stays(saved):
    pinned = resumed(saved, SITE.anchors)
    pinned.pin(OTHER)
    others = SITE.anchors.access_points[1:]
    retyped = resumed(pinned, ApMap((anchor(FIRST.bssid, 70, 70), *others))).map
    dropped = resumed(pinned, ApMap(others)).map
    assert retyped.map_id == dropped.map_id == saved.map.map_id
    assert retyped.by_bssid[FIRST.bssid].survey == (70, 70)
    assert having(dropped, ApStatus.ANCHOR) == {OTHER, *(ap.bssid for ap in others)}
    assert dropped.by_bssid[FIRST.bssid].status == ApStatus.LOCATED


def test_the_same_anchors_or_none_change_nothing_but_new_names_and_floors_are_taken(saved):
    assert resumed(saved, SITE.anchors).map == resumed(saved, ApMap()).map == saved.map
    named = ApMap(tuple(replace(ap, name="hall", floor=2) for ap in SITE.anchors.access_points))
    ap = flushed(resumed(saved, named)).by_bssid[FIRST.bssid]
    assert (ap.name, ap.floor) == ("hall", 2)


def test_a_pin_keeps_the_learned_height_and_a_first_pin_elsewhere_moves_the_frame(saved):
    learner = resumed(saved, SITE.anchors)
    learner.pin(OTHER)
    assert learner.map.by_bssid[OTHER].z == saved.map.by_bssid[OTHER].z is not None
    assert flushed(learner).by_bssid[OTHER].z == pytest.approx(saved.map.by_bssid[OTHER].z, abs=0.3)

    free = [replace(ap, status=ApStatus.LOCATED, survey=None) for ap in saved.map.access_points]
    learner = Learner(LearnerSettings(), replace(saved.map, access_points=tuple(free)))
    x, y = saved.map.by_bssid[OTHER].position
    learner.pin(OTHER, (x + 40, y))
    assert learner.map.map_id != saved.map.map_id
    assert max(ap_errors(learner.map, in_frame(saved.map, lambda p: p + 40)).values()) < 1e-6


def test_a_map_without_its_evidence_keeps_its_layer_through_solves_and_restarts(saved):
    def cells(ap_map):
        return set(zip(ap_map.multipath.bssid.tolist(), *ap_map.multipath.cell.T.tolist()))

    learner = resumed(saved, SITE.anchors, with_evidence=False)
    for run in range(2):
        flushed(learner, [replace(scan, run_id=str(run)) for scan in SCANS[:40]])
        assert cells(learner.map) >= cells(saved.map)
        learner = resumed(learner, SITE.anchors)
    assert learner.map.multipath.support.max() <= 1
    assert learner.map.multipath.support.sum() > saved.map.multipath.support.sum()


def test_the_device_heard_longest_ago_makes_room(monkeypatch):
    monkeypatch.setattr(learner_module, "MAX_DEVICES", 3)
    learner = Learner(LearnerSettings(), SITE.anchors)
    for number, start in enumerate(range(0, 200, 20)):
        for scan in SCANS[start : start + 20]:
            learner.add(replace(scan, device=f"visitor {number}"))
            learner.add(scan)
    assert list(learner.screens) == ["visitor 8", "visitor 9", "robot"]
    read_back = map_from_text(map_to_text(flushed(learner)))
    assert read_back.by_device.keys() == learner.screens.keys()


def test_the_limit_of_aps_counts_unheard_anchors_and_is_named(monkeypatch):
    monkeypatch.setattr(learner_module, "MAX_APS", 7)
    unheard = anchor("0a:00:00:00:00:01", 0, 0)
    learner = Learner(LearnerSettings(), ApMap((*SITE.anchors.access_points, unheard)))
    assert len(flushed(learner, SCANS[:40]).access_points) == 7
    assert learner.screens["robot"].rejected[0, Rejection.TOO_MANY_APS] > 0
    with pytest.raises(FtmError, match="limit of 7 APs"):
        learner.pin("0a:00:00:00:00:02", (1, 1))


def test_an_ap_that_never_answers_is_not_one_to_move_around(saved):
    learner, ranges = resumed(saved, SITE.anchors), blank_ranges(1)
    ranges[["stamp_s", "bssid", "status", "range_m"]] = 900, 0x99, RangeStatus.UNSUPPORTED, np.nan
    notes = advice(flushed(learner, [Scan("robot", 900, ranges, "later")]))
    (note,) = (note for note in notes if "00:99" in note)
    assert "does not answer FTM" in note and "Move around" not in note
