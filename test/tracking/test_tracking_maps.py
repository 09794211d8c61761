"""How the tracker reads a map: what each AP has earned, and what a new revision does."""

from dataclasses import replace

import numpy as np
import pytest
from support.tracking import HALL, PHONE, ROBOT, follow, map_of, tracker_for

from ftm_localization.model.ap_map import ApStatus
from ftm_localization.model.calibration import Calibration, Device
from ftm_localization.simulation.events import MoveAp
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

MAP = map_of(HALL)
WALK = simulate(HALL, [PHONE], 60)
DRIVE = simulate(HALL, [ROBOT], 60)
FIRST = HALL.access_points[0]


def walk(ap_map):
    return follow(tracker_for(PHONE, ap_map), WALK)


def changed(count, **changes_of):
    """The map with its first APs changed, each field by a function of the AP."""
    aps = [replace(ap, **{k: f(ap) for k, f in changes_of.items()}) for ap in MAP.access_points]
    return replace(MAP, access_points=(*aps[:count], *MAP.access_points[count:]))


def shifted_by(x, y):
    return lambda ap: (ap.position[0] + x, ap.position[1] + y)


@pytest.mark.parametrize(
    "change", [{"status": ApStatus.MOVED}, {"status": ApStatus.PENDING}, {"mobile": True}]
)
def test_moved_pending_and_mobile_aps_have_no_weight(change):
    flagged = walk(map_of(HALL.with_ap(FIRST.bssid, **change)))
    absent = walk(replace(MAP, access_points=MAP.access_points[1:]))
    assert np.array_equal(flagged.position, absent.position)


@pytest.mark.parametrize(
    "doubt",
    [
        {"covariance": lambda _: (9.0, 0.0, 9.0)},
        {"status": lambda _: ApStatus.AMBIGUOUS},
        {"status": lambda _: ApStatus.AMBIGUOUS, "alternative": lambda ap: ap.position},
    ],
)
def test_misplaced_aps_that_admit_their_doubt_do_less_harm(doubt):
    trusted = walk(changed(3, position=shifted_by(3, 3)))
    doubted = walk(changed(3, position=shifted_by(3, 3), **doubt))
    assert doubted.error_m.mean() < 0.8 * trusted.error_m.mean()
    assert doubted.inside_95 > 0.85


@pytest.mark.parametrize("agent", [PHONE, ROBOT])
def test_an_ap_that_was_moved_and_is_not_yet_flagged_drags_nothing(agent):
    to = (FIRST.position[0] + 6, FIRST.position[1] - 5)
    events = [MoveAp(20, FIRST.bssid, to)]
    runs = [simulate(HALL, [agent], 100, seed, events=events) for seed in range(8)]
    stale, without = (
        [follow(tracker_for(agent, ap_map), run).between(20) for run in runs]
        for ap_map in (MAP, replace(MAP, access_points=MAP.access_points[1:]))
    )
    assert np.mean([s.error_m.mean() - w.error_m.mean() for s, w in zip(stale, without)]) < 0.2
    assert all("lost" not in track.states for track in stale)


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("agent", [PHONE, ROBOT])
def test_aps_in_a_line_give_no_confident_mirror_image(agent, count):
    aps = HALL.access_points[:count]
    in_line = tuple(replace(ap, position=(6.0 * k, 0.0)) for k, ap in enumerate(aps))
    site = replace(HALL, access_points=in_line)
    run = simulate(site, [replace(agent, route=[(0, 6), (24, 6)])], 60, radio=Radio(clutter=0.3))
    track = follow(tracker_for(agent, map_of(site)), run)
    assert "ok" not in track.states
    assert track.inside_95 > 0.9


def test_two_or_three_anchors_in_view_seldom_give_a_confident_wrong_pose():
    errors_m = []
    for seed in range(6):
        site = make_site("L", aps=12, anchors=4, seed=seed)
        track = follow(tracker_for(ROBOT, site.anchors), simulate(site, [ROBOT], 80, seed))
        errors_m += list(track.error_m[[pose.state == "ok" for pose in track.poses]])
    assert len(errors_m) > 200
    assert np.percentile(errors_m, 99) < 6


def test_parking_does_not_settle_a_mirror_image():
    aps = HALL.access_points[:5]
    bent = tuple(replace(ap, position=(6.0 * k, 0.4 * (k % 2))) for k, ap in enumerate(aps))
    site = replace(HALL, access_points=bent)
    run = simulate(site, [replace(ROBOT, route=[(12, 6)])], 200)
    assert follow(tracker_for(ROBOT, map_of(site)), run).between(190).sigma_m.min() > 3


def test_a_mirror_lock_is_undone_when_an_ap_off_the_line_is_heard():
    site = make_site("corridor", aps=8, seed=2)
    run = simulate(site, [replace(PHONE, route=[(12, 9), (36, 9)], speed_m_s=0.5)], 40)
    tracker = tracker_for(PHONE, map_of(site))
    tracker.set_pose(12, -3, 0, 0.01 * np.eye(3))
    track = follow(tracker, run)
    assert track.error_m[0] > 8
    assert track.between(15).error_m.max() < 3


def test_utm_coordinates_give_the_same_track():
    origin = (691_000.0, 5_334_000.0)
    near, far = (
        follow(tracker_for(ROBOT, ap_map), DRIVE).position
        for ap_map in (MAP, changed(len(MAP.access_points), position=shifted_by(*origin)))
    )
    assert np.abs(far - origin - near).max() < 1e-3


def test_heights_are_taken_from_the_map_and_the_scan():
    site = make_site("hall", aps=8, seed=1, heights_m=(4.0, 12.0))
    run = simulate(site, [replace(ROBOT, height_m=0.3)], 60)
    right = follow(tracker_for(ROBOT, map_of(site)), run).between(20)
    raised = [replace(scan, height_m=4.0) for scan in run.scans]
    wrong = follow(tracker_for(ROBOT, map_of(site)), run, raised).between(20)
    assert right.error_m.mean() < 0.9
    assert wrong.error_m.mean() > 1.5 * right.error_m.mean()


@pytest.mark.parametrize("agent", [PHONE, ROBOT])
def test_standing_still_shrinks_no_covariance(agent):
    run = simulate(HALL, [replace(agent, route=[(15, 9)], scan_period_s=0.25)], 300)
    track = follow(tracker_for(agent, MAP), run)
    assert track.between(250).sigma_m.mean() > 0.85 * track.between(5, 15).sigma_m.mean()
    assert track.inside_95 > 0.9


def test_a_new_revision_moves_the_pose_no_more_than_the_map():
    moved = replace(
        changed(len(MAP.access_points), position=shifted_by(0.5, 0)),
        devices=(Device(ROBOT.device, Calibration((0.05, 1.0))),),
        revision=1,
    )
    tracker = tracker_for(ROBOT, MAP)
    follow(tracker, DRIVE, DRIVE.scans[:60])
    tracker.set_map(moved)
    after = follow(tracker, DRIVE, DRIVE.scans[60:])
    unmoved = follow(tracker_for(ROBOT, MAP), DRIVE).position[60:]
    assert after.states == {"ok"}
    assert np.hypot(*(after.position - unmoved).T).max() < 0.65
    assert after.position[-1, 0] - unmoved[-1, 0] > 0.3


def test_a_map_of_another_frame_starts_over():
    tracker = tracker_for(ROBOT, MAP)
    follow(tracker, DRIVE, DRIVE.scans[:60])
    tracker.set_map(replace(changed(8, position=shifted_by(100, 0)), map_id="b"))
    assert (tracker.state(30.0), tracker.map_to_odom) == ("initializing", None)
    after = follow(tracker, DRIVE, DRIVE.scans[60:])
    assert np.abs(after.offset_m - (100, 0)).max() < 4


def test_a_tour_of_more_aps_than_are_remembered_stays_on_track():
    site = make_site("campus", aps=60, seed=3)
    run = simulate(site, [PHONE], 150, radio=Radio(aps_per_scan=20))
    track = follow(tracker_for(PHONE, map_of(site)), run)
    assert track.error_m.mean() < 0.8
    assert track.inside_95 > 0.9


def test_the_live_ranges_are_calibrated_and_along_the_floor():
    high = make_site("hall", aps=8, seed=1, heights_m=(6.0, 6.0))
    curve = Calibration((-3.0, 0.9))
    radio = Radio(clutter=0, noise_m=0.01, noise_per_m=0, failure_share=0, spike_share=0)
    run = simulate(high, [replace(PHONE, route=[(15, 9)], calibration=curve)], 3, radio=radio)
    tracker = tracker_for(PHONE, replace(high.truth, devices=(Device(PHONE.device, curve),)))
    follow(tracker, run)
    true_m = {ap.bssid: np.hypot(*np.subtract(ap.position, (15, 9))) for ap in high.access_points}
    assert tracker.ranges == pytest.approx(true_m, abs=0.3)
