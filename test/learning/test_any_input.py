"""No rate of odometry, size of site or kind of earlier map is special."""

from dataclasses import replace

import numpy as np
import pytest
from support.site_faults import alarms, error_m, flushed, having, maps_online, mean_error_m

from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.ap_map import ApMap, ApStatus, anchor
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.scan import Scan, blank_ranges
from ftm_localization.pipeline import learn
from ftm_localization.simulation.agent import robot
from ftm_localization.simulation.events import Hotspot, MoveAp
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

SITE = make_site("hall", aps=7, anchors=4)
LIGHT = Radio(clutter=0.3)


@pytest.fixture(scope="module")
def drive():
    return simulate(SITE, [robot()], 200, radio=LIGHT).scans


def with_odometry(scans, edit):
    copies = [replace(scan, ranges=scan.ranges.copy()) for scan in scans]
    for scan in copies:
        edit(scan.ranges)
    return copies


@pytest.mark.parametrize(("period_s", "kept_s"), [(2, 0.5), (5, 0.5), (60, 30)])
def test_sparse_or_interrupted_odometry_still_gives_the_map(drive, period_s, kept_s):
    def thin(ranges):
        for name in ("odom_x", "odom_y", "odom_yaw"):
            ranges[name][ranges["stamp_s"] % period_s >= kept_s] = np.nan

    found = learn(with_odometry(drive, thin), SITE.anchors)
    assert mean_error_m(found, SITE.unknown) < 0.6 and not alarms(found)


def test_the_noise_of_poor_odometry_is_learned(drive):
    rng, slip = np.random.default_rng(0), np.zeros(2)

    def slipping(ranges):
        slip[:] += rng.normal(0, 0.15, 2)
        ranges["odom_x"] += slip[0]
        ranges["odom_y"] += slip[1]

    good, poor = (learn(scans, SITE.anchors) for scans in (drive, with_odometry(drive, slipping)))
    assert poor.devices[0].translation_noise_scale > 3 * good.devices[0].translation_noise_scale
    assert mean_error_m(poor, SITE.unknown) < 0.7


def test_a_small_room_with_a_precise_radio_is_mapped():
    rng, corners = np.random.default_rng(1), np.array([0, 2.6, 2.6 + 2.4j, 2.4j])
    names, scans = [f"02:00:00:00:00:0{n}" for n in range(1, 5)], []
    for stamp_s in np.arange(0, 150, 0.5):
        here = complex(1.3 + np.sin(0.3 * stamp_s), 1.2 + 0.9 * np.sin(0.47 * stamp_s + 1))
        ranges = blank_ranges(4)
        ranges["stamp_s"], ranges["bssid"] = stamp_s, list(map(bssid_number, names))
        ranges["range_m"] = abs(corners - here) + rng.normal(0, 0.05, 4)
        scans.append(Scan("tag", stamp_s, ranges))
    anchors = (anchor(name, at.real, at.imag) for name, at in zip(names[:3], corners.tolist()))
    found = learn(scans, ApMap(tuple(anchors)))
    assert having(found, ApStatus.LOCATED) == {names[3]}
    assert error_m(found, names[3], (0, 2.4)) < 0.3


def test_a_scan_stamped_far_in_the_future_is_refused_alone(drive):
    learner = Learner(LearnerSettings(), SITE.anchors)
    learner.add(Scan("robot", 1e15, blank_ranges(0)))
    for scan in drive[:50]:
        learner.add(replace(scan, run_id="", sequence=0))
    assert learner.evidence_size > 50
    assert learner.screens["robot"].rejected[0, "wild"] == 1


def test_a_map_whose_error_model_has_three_delays_is_used(drive):
    errors = ErrorModel(delay_m=(0.0, 1.0, 4.0), shares=((0.7, 0.2, 0.1),) * 6)
    found = learn(drive, replace(SITE.anchors, error_model=errors))
    assert mean_error_m(found, SITE.unknown) < 0.6


def test_a_hotspot_at_rest_is_placed_though_little_evidence_is_kept():
    learner = Learner(LearnerSettings(ranges_per_ap=250, solve_period=50), SITE.anchors)
    hotspot, spot = Hotspot(), (13.0, 12.0)
    for scan in simulate(SITE, duration_s=200, radio=LIGHT, events=[hotspot]).scans:
        learner.add(scan)
    assert flushed(learner).by_bssid[hotspot.bssid].mobile
    events = [hotspot, MoveAp(0, hotspot.bssid, spot)]
    later = simulate(SITE, duration_s=350, seed=1, radio=LIGHT, events=events, start_s=1000)
    *_, found = maps_online(learner, later.scans)
    assert error_m(found, hotspot.bssid, spot) < 1.5


@pytest.mark.parametrize("seed", range(3))
def test_a_hotspot_among_phones_is_never_located(seed):
    run = simulate(SITE, duration_s=150, seed=seed, radio=LIGHT, events=[Hotspot()])
    assert Hotspot().bssid not in having(learn(run.scans, SITE.anchors), ApStatus.LOCATED)
