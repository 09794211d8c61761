"""Noise and pace follow the data, with no setting, and the covariance stays honest."""

from dataclasses import replace

import numpy as np
import pytest
from support.tracking import HALL, PHONE, ROBOT, Track, edited, map_of

from ftm_localization.model.calibration import Device
from ftm_localization.model.odometry import join_poses
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.pose_history import PoseHistory
from ftm_localization.pipeline import locate
from ftm_localization.simulation.events import Kidnap
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate

MAP = map_of(HALL)
UWB = Radio(clutter=0.02, noise_m=0.05, noise_per_m=0, reports_deviation=False)
DRIVES = [simulate(HALL, [ROBOT], 60, seed) for seed in range(6)]
WALK = simulate(HALL, [PHONE], 120)


def tracked(run, scans=None, ap_map=MAP, **options):
    ((_, truth),) = run.tracks.items()
    return Track(locate(run.scans if scans is None else scans, ap_map, **options), truth)


@pytest.fixture(scope="module")
def unaided():
    return tracked(WALK).between(20)


@pytest.mark.parametrize(
    ("radio", "speed_m_s", "bar_m"),
    [(UWB, 1.0, 0.25), (Radio(noise_m=1.5, reports_deviation=False), 1.0, 1.6), (UWB, 4.0, 0.5)],
    ids=["uwb", "esp32", "forklift"],
)
def test_any_radio_at_any_pace_is_as_good_as_it_claims(radio, speed_m_s, bar_m):
    track = tracked(simulate(HALL, [replace(PHONE, speed_m_s=speed_m_s)], 90, radio=radio))
    track = track.between(30)
    assert track.error_m.mean() < bar_m
    assert track.inside_95 > 0.88
    assert np.median(track.sigma_m) < 2.5 * track.error_m.mean()


def test_a_device_that_leaves_a_cluster_of_aps_keeps_its_offset():
    corners = [(0.0, 0.0), (3.0, 0.0), (3.0, 3.0), (0.0, 3.0)]
    aps = tuple(replace(ap, position=at) for ap, at in zip(HALL.access_points, corners))
    site, agent = replace(HALL, access_points=aps), replace(PHONE, route=[(1, 1), (5, 4), (32, 2)])
    run = simulate(site, [agent], 60, radio=replace(UWB, clutter=0))
    track = tracked(run, ap_map=site.truth).between(30)
    assert track.error_m.mean() < 1.2
    assert track.inside_95 > 0.88


@pytest.mark.parametrize("known_scale", [1.0, 8.0])
def test_odometry_that_is_far_worse_than_its_settings_is_found_out(known_scale):
    device = Device("robot", translation_noise_scale=known_scale, rotation_noise_scale=known_scale)
    run = simulate(HALL, [replace(ROBOT, odometry_drift=10)], 200)
    track = tracked(run, ap_map=replace(MAP, devices=(device,))).between(60)
    assert track.error_m.mean() < 0.8
    assert track.inside_95 > 0.85


def with_steps(heading_jump):
    """A pose at each step, with strides taken 15% too long, and a jump of the heading halfway."""
    truth = WALK.tracks[PHONE.device]
    stamp_s = np.arange(0.5, 120, 0.65)
    steps = np.diff(np.interp(stamp_s, truth.stamp_s, truth.pose[:, :2] @ [1, 1j]))
    error = np.random.default_rng(0).normal(1.0, 0.09, len(steps)) + heading_jump * (
        stamp_s[1:] > 60
    )
    steps = 1.15 * steps * np.exp(1j * error)
    poses = np.c_[steps.cumsum().real, steps.cumsum().imag, np.angle(steps)]
    return join_poses(WALK.scans, PoseHistory.of(PoseSeries(stamp_s[1:], poses), True), None)


@pytest.mark.parametrize(("heading_jump", "ratio"), [(0.0, 0.9), (2.0, 1.1)])
def test_a_walkers_steps_help_and_a_jumping_heading_does_no_harm(unaided, heading_jump, ratio):
    track = tracked(WALK, with_steps(heading_jump)).between(20)
    assert track.error_m.mean() < ratio * unaided.error_m.mean()
    assert track.inside_95 > 0.85


@pytest.mark.parametrize(
    "kept",
    [lambda k: k % 4 == 0, lambda k: k % 10 == 0, lambda k: k % 60 < 54, lambda k: k < 60],
    ids=["every 2 s", "every 5 s", "with gaps", "at first only"],
)
def test_sparse_odometry_is_no_worse_than_none(kept):
    unknown = dict.fromkeys(("odom_x", "odom_y", "odom_yaw"), lambda _: np.nan)
    ratios = []
    for run in DRIVES:
        blind = [replace(scan, odometry=None) for scan in edited(run.scans, **unknown)]
        sparse = [(run.scans if kept(k) else blind)[k] for k in range(len(blind))]
        some, none = (tracked(run, scans).between(10) for scans in (sparse, blind))
        ratios.append(some.error_m.mean() / none.error_m.mean())
    assert np.mean(ratios) < 1.05
    assert np.count_nonzero(np.diff(some.column("state") == "ok")) <= 8


def test_smoothing_is_more_accurate_and_still_honest(unaided):
    track = tracked(WALK, smooth=True)
    assert track.column("stamp_s").tolist() == [scan.stamp_s for scan in WALK.scans]
    assert track.between(20).error_m.mean() < 0.9 * unaided.error_m.mean()
    assert track.inside_95 > 0.9
    assert np.median(track.yaw_error) < 0.3


def test_smoothing_knows_a_robots_heading_from_its_first_scan_and_survives_a_kidnapping():
    run = simulate(HALL, [replace(ROBOT, wait_s=5)], 80, events=[Kidnap(40.2, ROBOT.device)])
    track = tracked(run, smooth=True)
    assert track.between(0, 5).yaw_error.max() < 0.25
    assert track.error_m.mean() < 0.7
    assert track.inside_95 > 0.9


def test_smoothing_keeps_devices_and_repeated_recordings_apart():
    scans = simulate(HALL, [ROBOT, PHONE], 10).scans
    alone = locate([scan for scan in scans if scan.device == "phone"], MAP, smooth=True)
    twice = [pose for pose in locate(2 * scans, MAP, smooth=True) if pose.device == "phone"]
    assert [pose.x for pose in twice] == 2 * [pose.x for pose in alone]
