"""Faulty ranges, as the learner meets them under default settings."""

import dataclasses

import numpy as np
import pytest

from ftm_localization.evaluation import ap_errors
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.learning.solve import solve
from ftm_localization.model.ap_map import ApStatus
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.calibration import Calibration
from ftm_localization.model.scan import RangeStatus, Scan
from ftm_localization.model.screening import Rejection
from ftm_localization.pipeline import learn
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

SITE = make_site("hall", aps=8, anchors=4, seed=3)
RADIO = Radio(clutter=0.4, spike_share=0.0, failure_share=0.0)
VICTIM = SITE.unknown[0].bssid
CENTRAL = min(SITE.unknown, key=lambda ap: np.hypot(*(ap.position - SITE.waypoints.mean(0)))).bssid
STRANGER = "02:00:00:00:77:01"


@pytest.fixture(scope="module")
def scans():
    return simulate(SITE, [Agent()], 200, radio=RADIO).scans


@pytest.fixture(scope="module")
def clean(scans):
    return learn(scans, SITE.anchors)


def edited(scans, edit):
    """Each scan with a copy of its ranges, changed in place or replaced by `edit`."""
    copies = [dataclasses.replace(scan, ranges=scan.ranges.copy()) for scan in scans]
    results = [edit(scan.ranges, index) for index, scan in enumerate(copies)]
    return [s if r is None else dataclasses.replace(s, ranges=r) for s, r in zip(copies, results)]


def with_stranger(scans, **columns):
    def edit(ranges, _):
        extra = ranges[ranges["bssid"] == bssid_number(VICTIM)]
        for name, value in {"bssid": bssid_number(STRANGER), **columns}.items():
            extra[name] = value
        return np.append(ranges, extra)

    return edited(scans, edit)


def learned(scans):
    learner = Learner(LearnerSettings(), SITE.anchors)
    for scan in scans:
        learner.add(scan)
    learner.commit(solve(learner.snapshot(final=True)))
    rejected = {}
    for (_, reason), count in learner.screens["phone"].rejected.items():
        rejected[reason] = rejected.get(reason, 0) + count
    return learner.map, rejected


def assert_right(ap_map, within_m=0.8, site=SITE):
    assert [ap_map.by_bssid[ap.bssid].status for ap in site.unknown] == [ApStatus.LOCATED] * 4
    assert max(ap_errors(ap_map, site.truth).values()) < within_m


def positions(ap_map):
    return np.array([ap_map.by_bssid[ap.bssid].position for ap in SITE.unknown])


def test_clean_ranges_give_the_same_right_map_each_time(scans, clean):
    assert_right(clean)
    again = learn(scans, SITE.anchors)
    assert (again.access_points, again.devices) == (clean.access_points, clean.devices)
    assert again.map_id == clean.map_id


def test_spikes_and_non_numbers_are_counted_and_harm_nothing(scans):
    spikes = [300.0, -300.0, -4500.0, np.nan, np.inf, 150.0, -40.0]

    def edit(ranges, index):
        if index % 3 == 0:  # from the very first scan on
            ranges["range_m"][index % len(ranges)] = spikes[index % len(spikes)]

    ap_map, rejected = learned(edited(scans, edit))
    assert_right(ap_map)
    assert rejected[Rejection.WILD] > 90


@pytest.mark.parametrize("offset_m", [0.0, -27.0])
def test_frequent_negative_glitches_are_not_taken_for_an_offset(scans, offset_m):
    rng = np.random.default_rng(0)

    def glitch(ranges, _):
        hit = rng.random(len(ranges)) < 0.15
        ranges["range_m"] = np.where(
            hit, rng.uniform(-60, 0, len(hit)), ranges["range_m"] + offset_m
        )

    found = learn(edited(scans, glitch), SITE.anchors)
    assert_right(found)
    true_m = found.by_device["phone"].calibration.true_range(np.array([10.0 + offset_m]))
    assert true_m[0] == pytest.approx(10.0, abs=1.5)


def test_a_slightly_negative_range_is_kept(scans):
    learner = Learner(LearnerSettings(), SITE.anchors)
    learner.add(edited(scans[:1], lambda ranges, _: ranges["range_m"].put(0, -0.4))[0])
    assert learner.snapshot(final=True).evidence.ranges["range_m"].min() == np.float32(-0.4)


def test_a_deviation_of_zero_gives_no_weight_to_a_bad_range(scans):
    def edit(ranges, index):
        if index % 4 == 0:
            ranges["std_m"][0], ranges["range_m"][0] = 0.0, ranges["range_m"][0] + 2.0

    assert_right(learn(edited(scans, edit), SITE.anchors))


def test_many_failures_and_tiny_scans_still_give_the_map():
    scans = simulate(
        SITE, [Agent()], 200, radio=dataclasses.replace(RADIO, failure_share=0.4)
    ).scans
    assert_right(learn(edited(scans, lambda r, i: r[: i % 3] if i % 2 else r), SITE.anchors))


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"status": RangeStatus.FAILED, "range_m": np.nan, "stamp_s": np.nan}, Rejection.FAILED),
        ({"two_sided": False, "range_m": 2400.0}, Rejection.ONE_SIDED),
    ],
)
def test_an_ap_that_gives_no_true_range_is_counted_and_never_placed(scans, clean, columns, reason):
    ap_map, rejected = learned(with_stranger(scans, **columns))
    stranger = ap_map.by_bssid[STRANGER]
    assert (stranger.status, stranger.position) == (ApStatus.PENDING, None)
    assert rejected[reason] > 300
    np.testing.assert_array_equal(positions(ap_map), positions(clean))


@pytest.mark.parametrize("offset_m", [27.0, -27.0])
def test_a_device_far_off_on_every_range_is_calibrated(offset_m):
    phone = Agent(calibration=Calibration((-offset_m, 1.0)))
    ap_map = learn(simulate(SITE, [phone], 200, radio=RADIO).scans, SITE.anchors)
    assert_right(ap_map)
    true_m = ap_map.by_device["phone"].calibration.true_range(np.array([10.0 + offset_m]))
    assert true_m[0] == pytest.approx(10.0, abs=0.4)


@pytest.mark.parametrize("bssid", [CENTRAL, SITE.anchors.access_points[0].bssid])
def test_an_ap_that_reads_thirteen_metres_long_gets_its_offset(bssid):
    site = SITE.with_ap(bssid, offset_m=13.0)
    ap_map = learn(simulate(site, [Agent()], 200, radio=RADIO).scans, site.anchors)
    assert_right(ap_map, 1.0, site)
    assert ap_map.by_bssid[bssid].offset_m == pytest.approx(13.0, abs=0.7)


def test_an_ap_in_a_corner_that_reads_long_is_not_located_further_out():
    site = SITE.with_ap(VICTIM, offset_m=13.0)
    ap = learn(simulate(site, [Agent()], 200, radio=RADIO).scans, site.anchors).by_bssid[VICTIM]
    error_m = np.hypot(*np.subtract(ap.position, SITE.truth.by_bssid[VICTIM].position))
    assert ap.status == ApStatus.AMBIGUOUS or error_m < 2.0


def test_a_scan_of_identical_distances_is_dropped(scans):
    filled = edited(scans, lambda ranges, i: ranges["range_m"].fill(7.5) if i % 3 == 0 else None)
    ap_map, rejected = learned(filled)
    others = [scan for index, scan in enumerate(scans) if index % 3]
    np.testing.assert_array_equal(positions(ap_map), positions(learn(others, SITE.anchors)))
    assert rejected[Rejection.IDENTICAL] > 900


def test_a_cached_result_is_used_once(scans, clean):
    twice = [
        dataclasses.replace(scan, sequence=2 * index + again)
        for index, scan in enumerate(scans)
        for again in (0, 1)
    ]
    ap_map, rejected = learned(twice)
    assert ap_map.access_points == clean.access_points
    assert rejected[Rejection.REPEATED] == sum(len(scan.ranges) for scan in scans)


@pytest.mark.parametrize(("agent", "within_m"), [(robot, 1.0), (Agent, 2.0)])
def test_one_ap_at_a_time_is_used_at_its_own_time(agent, within_m):
    device = agent(scan_period_s=1.7, speed_m_s=0.25)
    rounds = simulate(SITE, [device], 2000, radio=RADIO).scans
    single = edited(rounds, lambda ranges, i: np.sort(ranges, order="bssid")[[i % len(ranges)]])
    assert_right(learn(single, SITE.anchors), within_m)


def test_two_bssids_of_one_ap_are_not_two_views(scans, clean):
    ap_map = learn(with_stranger(scans), SITE.anchors)
    assert np.hypot(*np.subtract(*(ap_map.by_bssid[b].position for b in (VICTIM, STRANGER)))) < 0.1
    with_twin, alone = (
        np.array([sum(m.by_bssid[ap.bssid].covariance[::2]) for ap in SITE.unknown[1:]])
        for m in (ap_map, clean)
    )
    assert np.median(with_twin / alone) > 0.8


def test_a_clock_that_restarts_breaks_the_track_and_not_the_map(scans):
    def edit(ranges, index):
        ranges["stamp_s"] -= 90.0 * (index >= 200)

    later = [dataclasses.replace(s, stamp_s=s.ranges["stamp_s"][-1]) for s in edited(scans, edit)]
    assert_right(learn(later, SITE.anchors))


@pytest.mark.parametrize("odd_columns", [0, 1, 3, 7])
def test_no_garbage_stops_a_solve_or_puts_a_non_number_in_the_map(scans, odd_columns):
    rng = np.random.default_rng(odd_columns)
    oddities = [np.nan, np.inf, -np.inf, 0.0, 1e308, -1e10, 1e-300, 5.0, 199.0]
    columns = ["stamp_s", "range_m", "odom_x", "odom_y", "odom_yaw", "reference_x", "reference_y"]
    learner = Learner(LearnerSettings(), SITE.anchors)
    for index, scan in enumerate(scans[:70]):
        ranges = scan.ranges.copy()
        for name in rng.choice(columns, odd_columns):
            ranges[name] = rng.choice(oddities, len(ranges))
        height_m, offset_m = rng.choice(oddities, 2) if index % 4 == 0 else (1.2, 0.0)
        learner.add(
            Scan("phone", scan.stamp_s, ranges, "run", index, None, 0, (offset_m, 0.0), height_m)
        )
        if learner.due or index == 69:
            assert learner.commit(solve(learner.snapshot(final=index == 69)))
    for ap in learner.map.access_points:
        assert np.isfinite([*(ap.position or ()), *(ap.covariance or ()), ap.offset_m]).all()
