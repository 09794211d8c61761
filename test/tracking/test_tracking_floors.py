"""Following a device through a building."""

from dataclasses import replace

import numpy as np
import pytest

from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.pose import TrackingState
from ftm_localization.pipeline import locate
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_building
from ftm_localization.tracking.status import Cause

SITE = make_building("hall", 3, 7, 7, seed=2, slab_db=(12, 18))


def tracked(agent, ap_map=SITE.anchors, duration_s=150, smooth=False, change=lambda scan: scan):
    """The poses, with the true floor and the error of each."""
    run = simulate(SITE, [agent], duration_s, radio=Radio(clutter=0.2))
    poses = locate([change(scan) for scan in run.scans], ap_map, smooth=smooth)
    track = run.tracks[agent.device]
    at = np.searchsorted(track.stamp_s, [pose.stamp_s for pose in poses])
    error_m = np.hypot(*(track.pose[at, :2] - np.reshape([(p.x, p.y) for p in poses], (-1, 2))).T)
    return poses, run.floors[agent.device][at], error_m


def is_ok(poses):
    return np.array([pose.state is TrackingState.OK for pose in poses], bool)


@pytest.mark.parametrize(
    ("agent", "smooth"),
    [
        (Agent(), False),
        (Agent(barometer=True), False),
        (robot(floors=[2, 0]), False),
        (Agent(), True),
    ],
)
def test_stairs_and_lifts_change_the_floor_and_lose_nobody(agent, smooth):
    poses, floor, error_m = tracked(agent, smooth=smooth)
    ok = is_ok(poses)
    assert ok[floor % 1 == 0].mean() > 0.8 and error_m[ok].mean() < 1.0
    assert (abs(np.array([pose.floor for pose in poses], float) - floor)[ok] < 1).all()
    assert TrackingState.LOST not in {pose.state for pose in poses}


def test_no_pose_is_ok_while_the_barometer_shows_a_climb():
    poses, floor, _ = tracked(Agent(barometer=True))
    halfway = abs(floor % 1 - 0.5) < 0.15
    assert {poses[at].cause for at in np.flatnonzero(halfway)} == {Cause.NO_FLOOR.value}


def test_a_device_on_a_floor_that_is_not_mapped_is_not_ok():
    aps = (
        replace(ap, floor=None) if ap.floor == 1 else AccessPoint(ap.bssid, ApStatus.ELSEWHERE)
        for ap in SITE.anchors.access_points
    )
    poses, floor, _ = tracked(Agent(floors=[1, 0]), ApMap(tuple(aps)), 120)
    assert is_ok(poses)[floor == 1].mean() > 0.85 and not is_ok(poses)[floor == 0].any()
    assert Cause.OTHER_FLOOR.value in {pose.cause for pose in poses}


def test_a_stated_floor_serves_where_there_is_no_signal_strength():
    def without_rssi(scan):
        scan.ranges["rssi_dbm"] = np.nan
        return scan

    poses, floor, _ = tracked(robot(floors=[0, 1], knows_floor=True), change=without_rssi)
    assert is_ok(poses)[floor == 1].mean() > 0.8
    assert {pose.floor for pose, true in zip(poses, floor) if true == 1} == {1}


@pytest.mark.parametrize("stated", [2, 9])
def test_a_stated_floor_that_is_wrong_or_unmapped_is_not_ok(stated):
    poses = tracked(Agent(floors=[1]), duration_s=40, change=lambda s: replace(s, floor=stated))[0]
    assert poses and is_ok(poses).mean() < 0.1
