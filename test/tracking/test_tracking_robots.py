"""A robot's pose through bad starts, bad odometry and bad timing."""

import cmath
from dataclasses import replace

import numpy as np
import pytest
from support.tracking import HALL, PHONE, ROBOT, edited, follow, map_of, tracker_for

from benchmarks.soak_relocalization import cases, kidnapping, share_found
from ftm_localization.errors import FtmError
from ftm_localization.simulation.events import Kidnap, Outage
from ftm_localization.simulation.run import simulate
from ftm_localization.tracking.fleet import Trackers
from ftm_localization.tracking.settings import TrackerSettings

MAP = map_of(HALL)
DRIVE = simulate(HALL, [ROBOT], 100)
NO_ODOMETRY = dict.fromkeys(("odom_x", "odom_y", "odom_yaw"), lambda _: np.nan)


def drive(scans=None, run=DRIVE):
    return follow(tracker_for(ROBOT, MAP), run, scans)


def with_odometry(scans, change):
    """Pass every odometry pose, the scans' and the ranges', through a function of x, y and yaw."""
    columns = {
        name: lambda ranges, k=k: change(*(ranges[name] for name in NO_ODOMETRY))[k]
        for k, name in enumerate(NO_ODOMETRY)
    }
    return [replace(scan, odometry=change(*scan.odometry)) for scan in edited(scans, **columns)]


def is_settled(track):
    return track.error_m.mean() < 0.8 and track.yaw_error.mean() < 0.08 and track.states == {"ok"}


@pytest.mark.parametrize("base", ["differential", "holonomic"])
def test_it_finds_its_base_and_heading_with_the_antenna_on_a_long_arm(base):
    agent = replace(ROBOT, base=base, antenna_offset_m=(1.2, -0.6))
    track = drive(run=simulate(HALL, [agent], 100)).between(30)
    assert is_settled(track)
    assert track.inside_95 > 0.9


def test_a_start_far_from_the_origin_and_facing_backwards_converges():
    run = simulate(HALL, [replace(ROBOT, route=[(33, 15), (3, 15)])], 50)
    assert is_settled(drive(run=run).between(25))


def test_map_to_odom_carries_the_odometry_onto_the_pose():
    tracker = tracker_for(ROBOT, MAP)
    assert tracker.map_to_odom is None
    pose = follow(tracker, DRIVE, DRIVE.scans[:50]).poses[-1]
    (x, y, turn), odometry = tracker.map_to_odom, DRIVE.scans[49].odometry
    base = complex(x, y) + cmath.rect(1, turn) * complex(*odometry[:2])
    assert base == pytest.approx(complex(pose.x, pose.y))
    assert cmath.rect(1, turn + odometry[2]) == pytest.approx(cmath.rect(1, pose.yaw))


def test_the_yaw_stays_unknown_until_the_robot_moves():
    track = drive(run=simulate(HALL, [replace(ROBOT, wait_s=30)], 70))
    assert track.between(0, 30).column("covariance")[:, 2, 2].min() > 3
    assert track.between(0, 30).states == {"initializing"}
    assert is_settled(track.between(55))


@pytest.mark.parametrize("odometry", [None, (np.nan, 0.0, 0.0), (1.8e308, 0.0, np.inf)])
def test_odometry_that_stops_or_is_garbage_degrades_and_recovers(odometry):
    blind = [replace(s, odometry=odometry) for s in edited(DRIVE.scans[60:100], **NO_ODOMETRY)]
    track = drive([*DRIVE.scans[:60], *blind, *DRIVE.scans[100:]])
    assert np.isfinite(track.column("covariance")).all()
    assert track.between(32, 50).states == {"degraded"}
    assert track.between(31, 50).error_m.mean() < 1.5
    assert is_settled(track.between(65))


@pytest.mark.parametrize("segment", [1, 0])
def test_odometry_that_resets_to_zero_moves_nothing(segment):
    x0, y0, yaw0 = DRIVE.scans[99].odometry

    def anew(x, y, yaw):
        place = (x - x0 + 1j * (y - y0)) * np.exp(-1j * yaw0)
        return place.real, place.imag, yaw - yaw0

    reset = [replace(s, odometry_segment=segment) for s in with_odometry(DRIVE.scans[100:], anew)]
    track = drive([*DRIVE.scans[:100], *reset])
    assert track.between(50, 52).error_m.max() < drive().between(50, 52).error_m.max() + 0.3
    assert track.between(50).error_m.max() < 1.6  # while the heading is found again
    assert is_settled(track.between(60))


def test_odometry_that_freezes_while_the_robot_drives_on_is_not_believed():
    stuck = with_odometry(DRIVE.scans[60:], lambda *_: DRIVE.scans[59].odometry)
    track = drive([*DRIVE.scans[:60], *stuck]).between(45)
    assert track.error_m.mean() < 3
    assert "ok" not in track.states


def test_a_robot_that_is_carried_off_is_lost_and_then_found():
    run = simulate(HALL, [ROBOT], 100, events=[Kidnap(40.2, ROBOT.device)])
    track = drive(run=run)
    assert "lost" in track.between(40.2, 42).states
    assert "ok" not in track.between(40.2, 42.2).states
    assert track.between(40.2).inside_95 > 0.85
    assert is_settled(track.between(70))


@pytest.mark.parametrize(("turn", "slip"), [(np.pi, 0.0), (0.7, 0.0), (0.0, 3.0)])
def test_a_turn_or_a_slip_that_odometry_misses_is_made_good(turn, slip):
    x0, y0, _ = DRIVE.scans[69].odometry

    def misled(x, y, yaw):
        place = (x - x0 + 1j * (y - y0)) * np.exp(1j * turn) + slip
        return x0 + place.real, y0 + place.imag, yaw

    track = drive([*DRIVE.scans[:70], *with_odometry(DRIVE.scans[70:], misled)]).between(65, 85)
    assert track.error_m.mean() < 0.8


def test_random_starts_and_kidnappings_are_found_within_ten_metres():
    legs = [leg for case in cases(5) for leg in kidnapping(case)]
    assert share_found(legs) == 1


def test_with_no_ranges_it_drives_on_ever_less_sure():
    track = drive(run=simulate(HALL, [ROBOT], 130, events=[Outage(40, 60)]))
    silent = track.between(46, 100)
    assert len(silent.poses) == 108
    assert silent.states == {"degraded"}
    assert silent.sigma_m[-1] > 1.5 * silent.sigma_m[0]
    assert silent.inside_95 > 0.9
    assert is_settled(track.between(115))


def test_the_state_degrades_when_scans_stop():
    tracker = tracker_for(ROBOT, MAP)
    follow(tracker, DRIVE, DRIVE.scans[:60])
    assert (tracker.state(31.0), tracker.state(40.0)) == ("ok", "degraded")


def test_late_ranges_are_applied_at_their_own_time():
    run = simulate(HALL, [replace(ROBOT, speed_m_s=2.0)], 40)
    scans = run.scans
    late = [
        scan
        for now, before in zip(scans[2:], scans)
        for scan in (replace(now, ranges=now.ranges[:0]), before)
    ]
    assert drive(late, run).between(15).error_m.mean() < 0.1 + drive(run=run).error_m[30:].mean()


def test_one_stale_or_far_future_scan_does_not_end_the_track():
    for stamp_s in (1.0, 1e9, np.nan):
        odd = replace(DRIVE.scans[80], stamp_s=stamp_s)
        assert is_settled(drive([*DRIVE.scans[:80], odd, *DRIVE.scans[80:]]).between(70, 101))


def test_poses_resume_when_a_recording_loops():
    tracker = tracker_for(ROBOT, MAP)
    first, second = follow(tracker, DRIVE), follow(tracker, DRIVE)
    assert len(second.poses) >= len(first.poses) - 1
    assert is_settled(second.between(30))
    assert second.sigma_m[-1] == pytest.approx(first.sigma_m[-1], rel=0.1)


def test_a_given_pose_is_taken_at_once_even_before_any_range():
    x, y, yaw = DRIVE.tracks[ROBOT.device].pose[0]
    tracker = tracker_for(ROBOT, MAP)
    tracker.set_pose(x, y, yaw, np.diag([0.25, 0.25, 0.01]))
    first = tracker.update(replace(DRIVE.scans[0], ranges=DRIVE.scans[0].ranges[:0]))
    assert (first.x, first.y, first.yaw) == pytest.approx((x, y, yaw))
    assert is_settled(follow(tracker, DRIVE, DRIVE.scans[1:20]))


@pytest.mark.parametrize("variance", [0.0, 0.25, 1.8e308])
def test_a_wrong_given_pose_is_overruled(variance):
    tracker = tracker_for(ROBOT, MAP)
    tracker.set_pose(-30.0, 60.0, 1.0, np.diag([variance] * 3))
    assert is_settled(follow(tracker, DRIVE).between(40))


def test_a_given_pose_that_is_no_number_is_refused():
    with pytest.raises(FtmError, match="finite"):
        tracker_for(ROBOT, MAP).set_pose(np.nan, 0.0, 0.0, np.eye(3))


def test_reinitialize_forgets_the_pose_and_finds_it_again():
    tracker = tracker_for(ROBOT, MAP)
    follow(tracker, DRIVE, DRIVE.scans[:60])
    tracker.reinitialize()
    track = follow(tracker, DRIVE, DRIVE.scans[60:])
    assert track.poses[0].state == "initializing"
    assert track.poses[0].covariance[2, 2] > 3
    assert is_settled(track.between(60))


def test_a_phones_scans_never_enter_the_robots_filter():
    run = simulate(HALL, [ROBOT, PHONE], 20)
    own = [scan for scan in run.scans if scan.device == ROBOT.device]
    assert np.array_equal(drive(run=run).position, drive(own, run).position)


def test_a_fleet_follows_each_device_in_its_own_way_up_to_its_limit():
    run = simulate(HALL, [ROBOT, PHONE, replace(PHONE, device="third")], 10)
    fleet = Trackers(TrackerSettings(max_devices=2, device_timeout=5.0))
    fleet.set_map(MAP)
    assert {pose.device for scan in run.scans if (pose := fleet.update(scan))} == {"robot", "phone"}
    assert [tracker.use_odometry for tracker in fleet.by_device.values()] == [True, False]
    assert fleet.refused == 20
    assert fleet.lapse(12.0) == []
    fleet.update(replace(run.scans[-1], stamp_s=30.0))
    assert list(fleet.by_device) == ["third"]
