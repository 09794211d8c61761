"""Each state's cause, its steadiness, and resuming after a restart."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.tracking import HALL, PHONE, ROBOT, follow, map_of, tracker_for

from benchmarks.soak_relocalization import PLAIN, RESUME_S, cases, reboots
from ftm_localization.model.ap_map import ApMap, ApStatus
from ftm_localization.simulation.run import simulate
from ftm_localization.tracking.status import HOLD_S, Cause, Status

MAP = map_of(HALL)
DRIVE = simulate(HALL, [replace(ROBOT, route=[(3, 3), (15, 3), (15, 9)])], 45)
PARKED = simulate(HALL, [replace(ROBOT, route=[(15, 9)])], 10, seed=1)


def with_aps(*aps):
    return replace(MAP, access_points=aps)


def ambiguous(aps):
    return [
        replace(ap, status=ApStatus.AMBIGUOUS, alternative=(ap.position[0] + 25, ap.position[1]))
        for ap in aps
    ]


@pytest.mark.parametrize(
    ("ap_map", "cause"),
    [
        (ApMap(), Cause.NO_MAP),
        (with_aps(replace(HALL.access_points[0], bssid="02:00:00:00:99:99")), Cause.UNPLACED_APS),
        (with_aps(*HALL.access_points[:1]), Cause.FEW_APS),
        (with_aps(*ambiguous(HALL.access_points)), Cause.AMBIGUOUS_APS),
        (MAP, Cause.NO_HEADING),
    ],
)
def test_a_parked_robot_says_what_it_lacks_and_gives_no_transform(ap_map, cause):
    tracker = tracker_for(ROBOT, ap_map)
    follow(tracker, PARKED)
    assert (tracker.state(10.0), tracker.cause(10.0)) == ("initializing", cause)
    assert tracker.map_to_odom is None


def test_missing_ranges_and_missing_odometry_are_told_apart():
    tracker = tracker_for(ROBOT, MAP)
    assert follow(tracker, DRIVE, DRIVE.scans[:60]).poses[-1].cause == ""
    assert tracker.cause(40.0) == Cause.NO_RANGES
    blind = [replace(scan, odometry=None) for scan in DRIVE.scans[60:70]]
    assert follow(tracker, DRIVE, blind).poses[-1].cause == Cause.NO_ODOMETRY


@pytest.mark.parametrize("agent", [PHONE, ROBOT])
def test_ambiguous_aps_never_leave_a_pose_less_sure_than_it_is_without_them(agent):
    run, sure = simulate(HALL, [agent], 60), HALL.access_points[:5]
    with_them, without = (
        follow(tracker_for(agent, with_aps(*sure, *more)), run).between(20)
        for more in (ambiguous(HALL.access_points[5:]), [])
    )
    assert with_them.sigma_m.mean() < 1.02 * without.sigma_m.mean()
    assert with_them.states == without.states == {"ok"}


def test_a_doubt_that_comes_and_goes_changes_the_state_once():
    status, states = Status(), []
    for now_s in np.arange(0, 20, 0.5):
        status.update(now_s, Cause.WIDE if 5 <= now_s <= 10 and now_s % 1 == 0 else None)
        states.append(status.state.value)
    degraded = 10 + round(2 * HOLD_S)
    assert states == 10 * ["ok"] + degraded * ["degraded"] + (30 - degraded) * ["ok"]


def test_a_wrong_given_pose_is_never_ok():
    tracker = tracker_for(ROBOT, MAP)
    tracker.set_pose(5.0, 3.0, 0.0, np.zeros((3, 3)))
    assert "ok" not in follow(tracker, PARKED).states


def test_reboots_resume_in_place_and_not_after_a_move():
    in_place_s, moved_s = zip(*map(reboots, cases(4, PLAIN)))
    assert max(in_place_s) <= RESUME_S
    assert min(moved_s) == math.inf


@pytest.mark.parametrize("change", ["nothing", "map id", "survey"])
def test_a_saved_pose_holds_only_in_its_own_frame(change):
    before = tracker_for(ROBOT, MAP)
    last = follow(before, DRIVE).poses[-1]
    shifted = (
        replace(ap, position=(ap.position[0] + 4, ap.position[1])) for ap in MAP.access_points
    )
    maps = {"nothing": MAP, "map id": replace(MAP, map_id="b"), "survey": with_aps(*shifted)}
    after = tracker_for(ROBOT, maps[change])
    after.resume(before.saved_pose())
    track = follow(after, PARKED)
    if change == "nothing":
        assert track.between(3).states == {"ok"}
        assert track.poses[-1].yaw == pytest.approx(last.yaw, abs=0.01)
    else:
        assert "ok" not in track.states
