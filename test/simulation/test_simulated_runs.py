"""The simulator's truth explains its ranges, and each fault does what its name says."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ftm_localization.errors import FtmError
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.calibration import Calibration
from ftm_localization.model.scan import RangeStatus
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.events import (
    Hotspot,
    Kidnap,
    MoveAp,
    Outage,
    RefillRacks,
    RemoveAp,
)
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate, simulate_chunks
from ftm_localization.simulation.settings import SHAPES
from ftm_localization.simulation.site import make_site

SITE = make_site()
FIRST = SITE.access_points[0].bssid
EXACT = Radio(clutter=0, roughness=0, noise_m=0, noise_per_m=0, failure_share=0, spike_share=0)
WALLS_ONLY = replace(EXACT, clutter=1)
STILL = Agent(route=[(20, 12)], calibration=Calibration())


def errors(run, agent, site=SITE):
    """The distance and error of each scan's last range, which is at the time of its true pose."""
    rows = []
    for scan, (x, y, yaw) in zip(run.scans, run.tracks[agent.device].pose):
        ap = site.truth.by_bssid[bssid_text(int(scan.ranges["bssid"][-1]))]
        antenna = complex(x, y) + complex(*agent.antenna_offset_m) * np.exp(1j * yaw)
        distance_m = np.hypot(abs(antenna - complex(*ap.position)), ap.z - agent.height_m)
        range_m = run.calibrations[agent.device].true_range(scan.ranges["range_m"][-1])
        rows.append((distance_m, range_m - ap.offset_m - distance_m))
    return np.transpose(rows)


def ranges_to(run, bssid):
    ranges = np.concatenate([scan.ranges for scan in run.scans])
    return ranges[ranges["bssid"] == bssid_number(bssid)]


@settings(max_examples=20)
@given(st.sampled_from(SHAPES), st.integers(3, 40), st.integers(0, 3), st.integers(0, 1000))
def test_any_site_gives_ordered_scans_of_at_most_ten_aps(shape, aps, anchors, seed):
    site = make_site(shape, aps, anchors, seed)
    scans = simulate(site, [Agent(), robot()], 10, seed).scans
    assert (len(site.anchors.access_points), len(site.unknown)) == (anchors, aps - anchors)
    assert [scan.stamp_s for scan in scans] == sorted(scan.stamp_s for scan in scans)
    for scan in scans:
        assert 0 < len(scan.ranges) <= 10
        assert (np.diff(scan.ranges["stamp_s"]) > 0).all()
        assert scan.ranges["stamp_s"][-1] == scan.stamp_s


def test_more_anchors_than_aps_are_refused():
    with pytest.raises(FtmError, match="cannot have 4 anchors"):
        make_site(aps=3)


def test_a_seed_repeats_its_run_and_another_keeps_only_the_devices():
    first, again, other = (simulate(SITE, duration_s=10, seed=seed) for seed in (1, 1, 2))
    assert ranges_to(first, FIRST).tobytes() == ranges_to(again, FIRST).tobytes()
    assert not np.allclose(first.tracks["phone"].pose, other.tracks["phone"].pose)
    assert first.calibrations == other.calibrations


@pytest.mark.parametrize(
    "agent", [Agent(), robot(antenna_offset_m=(0.5, -0.3)), robot(base="holonomic")]
)
def test_the_truth_explains_noiseless_ranges(agent):
    site = make_site(heights_m=(4, 12), origin=(500_000, 5_000_000))
    assert np.abs(errors(simulate(site, [agent], 60, radio=EXACT), agent, site)[1]).max() < 0.002


def test_walls_only_lengthen_and_mostly_long_ranges():
    run = simulate(SITE, duration_s=900, radio=WALLS_ONLY)
    distance_m, error_m = errors(run, Agent())
    assert error_m.min() > -0.002
    assert np.median(error_m[distance_m < 8]) < 0.6
    assert 6 < np.percentile(error_m[distance_m > 20], 90) < 25


def test_excess_belongs_to_the_place_until_the_racks_are_refilled():
    before = simulate(SITE, [STILL], 10, 1, radio=WALLS_ONLY).scans[0].ranges["range_m"]
    scans = simulate(SITE, [STILL], 10, 2, radio=WALLS_ONLY, events=[RefillRacks(5)]).scans
    assert np.array_equal(scans[3].ranges["range_m"], before)
    assert np.abs(scans[-1].ranges["range_m"] - before).max() > 1


def test_failures_and_spikes_come_at_their_rates():
    run = simulate(SITE, radio=Radio(failure_share=0.4, spike_share=0.05))
    ranges = np.concatenate([scan.ranges for scan in run.scans])
    failed = ranges["status"] == RangeStatus.FAILED
    assert failed.mean() == pytest.approx(0.4, abs=0.03)
    assert np.isnan(ranges["range_m"][failed]).all()
    assert np.mean(np.abs(ranges["range_m"][~failed]) >= 90) == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize(("drift", "low_m", "high_m"), [(0, 0, 1e-6), (1, 0.2, 20)])
def test_odometry_starts_at_its_own_origin_and_drifts(drift, low_m, high_m):
    agent = robot(odometry_drift=drift, wait_s=1)
    run = simulate(SITE, [agent], 200)
    true = run.tracks["robot"].pose
    travelled = (true[:, :2] - true[0, :2]) @ [1, 1j] * np.exp(-1j * true[0, 2])
    felt = np.array([scan.odometry[:2] for scan in run.scans]) @ [1, 1j]
    assert low_m <= np.abs(felt - travelled).max() < high_m


def test_a_route_is_followed_to_its_end():
    pose = simulate(SITE, [robot(route=[(3, 3), (15, 3)])], 30).tracks["robot"].pose
    assert np.allclose(pose[:, 1:], (3, 0))
    assert pose[-1, 0] == pytest.approx(15)


def test_odometry_does_not_feel_a_kidnapping():
    run = simulate(SITE, [robot()], 40, events=[Kidnap(20, "robot")])
    felt = np.array([scan.odometry[:2] for scan in run.scans])
    assert np.hypot(*np.diff(run.tracks["robot"].pose[:, :2], axis=0).T).max() > 9
    assert np.hypot(*np.diff(felt, axis=0).T).max() < 0.4


def test_an_ap_moves_and_vanishes_on_time():
    events = [MoveAp(5, FIRST, (20, 12)), RemoveAp(10, FIRST)]
    heard = ranges_to(simulate(SITE, [STILL], 20, radio=EXACT, events=events), FIRST)
    assert heard["range_m"][0] > 4 > 2.5 > heard["range_m"][-1]
    assert 9 < heard["stamp_s"].max() < 10


def test_a_hotspot_wanders_and_an_outage_leaves_empty_scans():
    run = simulate(SITE, [STILL], 120, radio=EXACT, events=[Hotspot(), Outage(10, 5)])
    assert np.ptp(ranges_to(run, Hotspot().bssid)["range_m"]) > 5
    assert [scan.stamp_s for scan in run.scans if not len(scan.ranges)] == [*np.arange(10, 15, 0.5)]


def test_chunks_join_with_no_gap():
    chunks = list(simulate_chunks(SITE, [Agent(scan_period_s=1.7)], 1300))
    scans = [scan for chunk in chunks for scan in chunk.scans]
    assert len(chunks) == 3
    assert [scan.sequence for scan in scans] == list(range(int(1300 / 1.7)))
