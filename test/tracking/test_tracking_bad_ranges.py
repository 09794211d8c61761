"""What radios get wrong, and how little of it reaches the pose."""

from dataclasses import replace

import numpy as np
import pytest
from support.tracking import HALL, PHONE, ROBOT, edited, follow, map_of, tracker_for

from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.calibration import Calibration
from ftm_localization.model.scan import RangeStatus
from ftm_localization.model.screening import Rejection
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate

MAP = map_of(HALL)
WALK = simulate(HALL, [PHONE], 80)
FIRST = HALL.access_points[0]
FIRST_NUMBER = bssid_number(FIRST.bssid)


def walk(scans=None, ap_map=MAP):
    return follow(tracker_for(PHONE, ap_map), WALK, scans)


@pytest.fixture(scope="module")
def clean():
    return walk()


def test_a_walk_is_followed_with_an_honest_covariance(clean):
    assert len(clean.poses) == len(WALK.scans)
    assert clean.error_m.mean() < 0.8
    assert clean.inside_95 > 0.9
    assert np.median(clean.sigma_m) < 1.3


def test_spikes_are_counted_and_harm_nothing_even_in_the_first_scan(clean):
    rng = np.random.default_rng(0)
    spikes = [300.0, -300.0, -4500.0, 120.0, -35.0, np.nan, np.inf]

    def spiked(ranges):
        hit = (rng.random(len(ranges)) < 0.1) | (ranges["stamp_s"] == WALK.scans[0].stamp_s)
        return np.where(hit, rng.choice(spikes, len(ranges)), ranges["range_m"])

    tracker = tracker_for(PHONE, MAP)
    track = follow(tracker, WALK, edited(WALK.scans, range_m=spiked))
    assert track.error_m.mean() < clean.error_m.mean() + 0.15
    assert track.error_m.max() < clean.error_m.max() + 1.5
    assert tracker.screen.rejected[FIRST_NUMBER, Rejection.WILD] > 5


def test_a_negative_range_close_to_an_ap_is_used():
    level = HALL.with_ap(FIRST.bssid, z=PHONE.height_m)
    run = simulate(level, [replace(PHONE, route=[FIRST.position])], 10)
    below_zero_m = iter(np.linspace(-0.41, -0.39, len(run.scans)))  # one value alone is frozen
    near = edited(
        run.scans,
        range_m=lambda r: np.where(r["bssid"] == FIRST_NUMBER, next(below_zero_m), r["range_m"]),
    )
    deaf = [replace(s, ranges=s.ranges[s.ranges["bssid"] != FIRST_NUMBER]) for s in run.scans]
    with_it, without = (follow(tracker_for(PHONE, map_of(level)), run, s) for s in (near, deaf))
    assert with_it.error_m[-1] < 0.6
    assert with_it.sigma_m[-1] < without.sigma_m[-1]


def test_a_deviation_of_zero_means_unknown():
    trusting = replace(MAP, error_model=replace(MAP.error_model, deviation_power=1.0))
    zero, unknown = (
        walk(edited(WALK.scans[:20], std_m=lambda _, std_m=std_m: std_m), trusting)
        for std_m in (0.0, np.nan)
    )
    assert np.array_equal(zero.column("covariance"), unknown.column("covariance"))


def test_tracking_goes_on_through_failures_and_scans_of_few_aps():
    run = simulate(HALL, [PHONE], 80, radio=Radio(failure_share=0.4))
    scans = [
        replace(scan, ranges=np.roll(scan.ranges, k)[: k % 4]) if k % 5 else scan
        for k, scan in enumerate(run.scans)
    ]
    track = follow(tracker_for(PHONE, MAP), run, scans).between(5)
    assert len(track.poses) == sum(scan.stamp_s >= 5 for scan in scans)
    assert track.error_m.mean() < 1.9
    assert track.inside_95 > 0.85


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"status": RangeStatus.FAILED, "range_m": np.nan, "stamp_s": np.nan}, Rejection.FAILED),
        ({"two_sided": False, "range_m": 2400.0}, Rejection.ONE_SIDED),
    ],
)
def test_an_ap_that_gives_no_real_range_is_counted_and_changes_nothing(fault, reason):
    columns = {
        name: lambda r, name=name: np.where(r["bssid"] == FIRST_NUMBER, fault[name], r[name])
        for name in fault
    }
    scans, tracker = WALK.scans[:30], tracker_for(PHONE, MAP)
    track = follow(tracker, WALK, edited(scans, **columns))
    without = walk(scans, replace(MAP, access_points=MAP.access_points[1:]))
    assert np.array_equal(track.position, without.position)
    assert tracker.screen.rejected[FIRST_NUMBER, reason] > 10


@pytest.mark.parametrize("curve", [(-27.0, 1.0), (27.0, 1.0), (0.0, 0.8), (-3.0, 1.2)])
def test_a_device_that_the_map_does_not_know_is_calibrated_on_the_fly(curve, clean):
    stranger = replace(PHONE, calibration=Calibration(curve))
    run = simulate(HALL, [stranger], 80)
    track = follow(tracker_for(stranger, HALL.truth), run).between(30)
    assert track.error_m.mean() < clean.between(30).error_m.mean() + 0.4
    assert track.inside_95 > 0.8


def test_a_known_device_whose_radio_changes_is_calibrated_again():
    shifted = edited(WALK.scans, range_m=lambda r: r["range_m"] - 27 * (r["stamp_s"] > 20))
    track = walk(shifted)
    assert "lost" in track.between(20, 23).states
    assert track.between(40).error_m.mean() < 1.2


@pytest.mark.parametrize("offset_m", [13.0, -13.0])
def test_one_ap_that_reads_far_off_does_no_harm_and_helps_once_the_map_knows(offset_m):
    site = HALL.with_ap(FIRST.bssid, offset_m=offset_m)
    run = simulate(site, [PHONE], 80)
    known, unknown = (follow(tracker_for(PHONE, m), run) for m in (map_of(site), MAP))
    assert max(known.error_m.mean(), unknown.error_m.mean()) < 1.1
    assert known.sigma_m.mean() < unknown.sigma_m.mean()
    assert "lost" not in unknown.states


def test_a_scan_of_identical_distances_is_dropped():
    scans = WALK.scans[:20]
    filler = [*scans[:10], *edited(scans[10:11], range_m=lambda _: 7.5), *scans[11:]]
    empty = [*scans[:10], replace(scans[10], ranges=scans[10].ranges[:0]), *scans[11:]]
    assert np.array_equal(walk(filler).position, walk(empty).position)


def test_a_cached_result_is_used_once():
    scans = WALK.scans[:20]
    twice = walk([scan for scan in scans for _ in range(2)])
    assert np.allclose(twice.column("covariance")[1::2], walk(scans).column("covariance"))


@pytest.mark.parametrize(("agent", "bar_m"), [(replace(PHONE, speed_m_s=0.3), 2.2), (ROBOT, 1.0)])
def test_one_ap_at_a_time_is_enough(agent, bar_m):
    run = simulate(HALL, [replace(agent, scan_period_s=1.7)], 300)
    scans = [replace(s, ranges=np.roll(s.ranges, k)[:1]) for k, s in enumerate(run.scans)]
    track = follow(tracker_for(agent, MAP), run, scans).between(100)
    assert track.error_m.mean() < bar_m
    assert track.inside_95 > 0.8


@pytest.mark.parametrize("agent", [PHONE, ROBOT])
def test_each_range_is_used_at_its_own_time(agent):
    run = simulate(HALL, [replace(agent, speed_m_s=3.0, scan_period_s=1.0)], 60, radio=Radio(0))
    unknown = dict.fromkeys(("odom_x", "odom_y", "odom_yaw"), lambda _: np.nan)
    stamped_at_end = edited(run.scans, stamp_s=lambda r: r["stamp_s"].max(), **unknown)
    own, shared = (follow(tracker_for(agent, MAP), run, s) for s in (run.scans, stamped_at_end))
    assert own.between(10).error_m.mean() < 0.95 * shared.between(10).error_m.mean()


def test_two_bssids_at_one_spot_are_one_view(clean):
    twins = [replace(ap, bssid="06" + ap.bssid[2:]) for ap in MAP.access_points]
    copies = edited(WALK.scans, bssid=lambda r: r["bssid"] + np.uint64(4 << 40))
    scans = [
        replace(scan, ranges=np.concatenate([scan.ranges, copy.ranges]))
        for scan, copy in zip(WALK.scans, copies)
    ]
    doubled = walk(scans, replace(MAP, access_points=(*MAP.access_points, *twins)))
    assert np.allclose(doubled.sigma_m, clean.sigma_m)


def test_a_phone_that_hears_nothing_gets_no_pose():
    tracker = tracker_for(PHONE, MAP)
    track = follow(tracker, WALK, [replace(s, ranges=s.ranges[:0]) for s in WALK.scans])
    assert not track.poses
    assert tracker.state(80.0) == "initializing"
