"""Odometry and reference poses on scans, from files and live."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.recordings import content, listed, read_text, saved, table, walk_rows

from ftm_localization.errors import InputError
from ftm_localization.formats.recording import read_recording
from ftm_localization.formats.tables.pose_csv import read_poses, write_poses
from ftm_localization.model.odometry import HISTORY_POSES, OdometryJoiner, join_poses
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.pose_history import PoseHistory
from ftm_localization.model.scan import Scan, blank_ranges

POSES = "time_s,device,x,y,yaw"
TIMES_S = np.arange(101) / 10


def pose_rows(pose_at, times_s=TIMES_S, device="cart"):
    return [f"{t},{device},{','.join(map(str, pose_at(t)))}" for t in times_s]


def ahead(time_s):
    return (2 * time_s, 1.0, 0.0)


def driven(folder, rows, ranges=None, header=POSES, **options):
    odometry = saved(folder, table(rows, header), "odom.csv")
    return read_text(folder, table(ranges or walk_rows()), odometry=odometry, **options)


def scan_at(*times_s):
    ranges = blank_ranges(len(times_s))
    ranges["stamp_s"] = times_s
    return Scan("cart", times_s[-1], ranges)


def test_each_range_gets_the_pose_at_its_own_time_across_the_wrap_of_yaw(tmp_path):
    def turning(time_s):
        return (2 * time_s, 1.0, math.remainder(3.12 + time_s, math.tau))

    scans = driven(tmp_path, pose_rows(turning))
    for stamp_s, *pose in listed(scans, "stamp_s", "odom_x", "odom_y", "odom_yaw"):
        assert pose == pytest.approx(turning(stamp_s), abs=1e-4)
    assert scans[3].odometry == pytest.approx(turning(scans[3].stamp_s))


@pytest.mark.parametrize("speed_m_s", [2.0, 0.06], ids=["from afar", "from nearby"])
def test_a_reset_starts_a_segment_and_nothing_is_drawn_across_it(tmp_path, speed_m_s):
    def restarted(time_s):
        return (speed_m_s * (time_s if time_s < 5.05 else time_s - 5.1), 0, 0)

    scans = driven(tmp_path, pose_rows(restarted))
    assert [scan.odometry_segment for scan in scans] == [0] * 11 + [1] * 9
    assert scans[10].odometry[0] == pytest.approx(speed_m_s * 5.04)


def test_driving_through_the_origin_is_no_reset(tmp_path):
    scans = driven(tmp_path, pose_rows(lambda time_s: (time_s - 5, 0, 0), range(11)))
    assert {scan.odometry_segment for scan in scans} == {0}


def test_a_nan_pose_is_bridged_and_a_stop_leaves_no_pose(tmp_path):
    rows = pose_rows(lambda t: ("nan", "", 1e308) if t == 1.0 else ahead(t), TIMES_S[:51])
    scans = driven(tmp_path, rows)
    assert scans[2].odometry == pytest.approx(ahead(1.04))
    assert [scan.odometry is None for scan in scans] == [False] * 11 + [True] * 9


def test_empty_scans_carry_the_odometry_while_no_range_comes(tmp_path):
    scans = driven(tmp_path, pose_rows(ahead), walk_rows(2) + walk_rows(2, start_s=8))
    empty = [scan for scan in scans if not len(scan.ranges)]
    assert [scan.stamp_s for scan in empty] == pytest.approx([*np.arange(1.6, 8), 9.6])
    assert all(scan.odometry == pytest.approx(ahead(scan.stamp_s)) for scan in empty)
    assert [scan.sequence for scan in scans] == list(range(len(scans)))


def test_sparse_reference_poses_are_carried_along_the_odometry_but_not_far(tmp_path):
    rows = pose_rows(lambda time_s: (50, 0.2 * time_s, math.pi / 2), [0, 2, 4])
    poses = saved(tmp_path, table(rows, POSES), "poses.csv")
    scans = driven(tmp_path, pose_rows(lambda time_s: (0.2 * time_s, 0, 0)), poses=poses)
    for stamp_s, x, y in listed(scans, "stamp_s", "reference_x", "reference_y"):
        if abs(stamp_s - 9) > 0.01:
            assert (x, y) == ((50, pytest.approx(0.2 * stamp_s)) if stamp_s < 9 else (None, None))


def test_reference_poses_need_neither_yaw_nor_the_name_of_a_lone_device(tmp_path):
    rows = [f"{t};{t};5400000,25".replace(".", ",") for t in TIMES_S]
    poses = saved(tmp_path, table(rows, "Time;X (m);Y (m)"), "poses.csv")
    scans = read_text(tmp_path, table(walk_rows()), poses=poses)
    assert listed(scans, "reference_x", "reference_y", "reference_yaw")[4] == (
        0.52,
        5400000.25,
        None,
    )


def test_a_robots_odometry_never_reaches_a_phone(tmp_path):
    scans = driven(tmp_path, pose_rows(ahead), walk_rows() + walk_rows(device="phone"))
    assert {scan.device for scan in scans if scan.odometry} == {"cart"}


@pytest.mark.parametrize(
    ("rows", "header", "cause"),
    [
        (pose_rows(ahead, device="tug"), POSES, "poses are of tug and the ranges of cart"),
        (pose_rows(ahead, TIMES_S + 1e9), POSES, "use one clock"),
        (pose_rows(lambda t: (t, 0, 30 * t)), POSES, "looks like degrees"),
        (pose_rows(lambda t: (t, 0, 20 * t), TIMES_S / 5), POSES, "looks like degrees"),
        (pose_rows(lambda t: (t, 0)), "time_s,device,x,y", "lacks yaw"),
        (pose_rows(lambda t: (t, 0, "")), POSES, "no complete pose"),
        (pose_rows(lambda t: (900 * t, 0, 0)), POSES, "faster than"),
        ([], POSES, "holds no poses"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_odometry_that_cannot_be_right_is_refused(tmp_path, rows, header, cause):
    with pytest.raises(InputError, match=f"odom.csv: .*{cause}"):
        driven(tmp_path, rows, header=header)


def test_yaw_that_is_not_wrapped_is_not_taken_for_degrees(tmp_path):
    scans = driven(tmp_path, pose_rows(lambda time_s: (0.5, 0, 1.5 * time_s)))
    assert scans[-1].odometry[2] == pytest.approx(math.remainder(1.5 * 9.54, math.tau))


def test_one_odometry_file_is_not_shared_by_overlapping_recordings(tmp_path):
    paths = [saved(tmp_path, table(walk_rows(first_m=n)), f"{n}.csv") for n in (3, 9)]
    with pytest.raises(InputError, match="fits several recordings"):
        read_recording(paths, odometry=saved(tmp_path, table(pose_rows(ahead), POSES), "odom.csv"))


def test_poses_come_back_as_written(tmp_path):
    pose = np.array([[691_234.567891, 5_334_567.123456, 0.5], [1, 2, math.nan]])
    write_poses(tmp_path / "p.csv", {"=b": PoseSeries(np.array([1.0, 3.0]), pose)})
    np.testing.assert_array_equal(read_poses(tmp_path / "p.csv")["=b"].pose, pose)


def test_live_ranges_that_are_late_or_ahead_get_their_own_poses():
    joiner = OdometryJoiner()
    for time_s in np.arange(2 * HISTORY_POSES + 50) / 50:
        joiner.add_odometry(time_s, ahead(time_s))
    late, early, too_early = (joiner.join(scan_at(time_s + lag_s)) for lag_s in (-9.31, 0.1, 2))
    assert late.odometry == pytest.approx(ahead(late.stamp_s))
    assert early.odometry == pytest.approx(ahead(early.stamp_s))
    assert too_early.odometry is None
    assert late.odometry_segment == early.odometry_segment == 0


def test_a_live_range_from_before_a_reset_has_no_pose_in_the_new_segment():
    joiner = OdometryJoiner()
    for time_s in TIMES_S:
        joiner.add_odometry(time_s, ahead(time_s) if time_s < 9.5 else (0.0, 0.0, 0.0))
    scan = joiner.join(scan_at(9.3, 9.8))
    assert (listed([scan], "odom_x"), scan.odometry_segment) == ([(None,), (0.0,)], 1)


def test_idle_scans_come_while_only_odometry_flows_and_go_on_after_a_loop():
    joiner, idle = OdometryJoiner(), []
    assert joiner.idle_scan("cart") is None
    for time_s in [*np.arange(13) / 4] * 2:
        joiner.add_odometry(time_s, ahead(time_s))
        if 0.5 <= time_s <= 2:
            joiner.join(scan_at(time_s))
        if scan := joiner.idle_scan("cart"):
            idle.append((scan.stamp_s, scan.odometry_segment))
    assert idle == [(0, 0), (2.5, 0), (3, 0), (0, 1), (2.5, 1), (3, 1)]


COORDINATE = st.sampled_from([0.0, 0.01, 0.2, 3.0, -40.0, math.nan, math.inf, 1.8e308])


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.sampled_from([0.01, 0.1, 2]), COORDINATE, COORDINATE), max_size=40))
def test_the_live_joiner_agrees_with_the_one_for_recordings(steps):
    stamp_s = np.cumsum([1.0] + [step for step, _, _ in steps])
    pose = np.array([(0.0, 0.0, 0.0)] + [(x, 0.0, yaw) for _, x, yaw in steps])
    scans = [scan_at(time_s - 0.03, time_s + 0.005) for time_s in stamp_s]
    joiner = OdometryJoiner()
    for index, (time_s, own) in enumerate(zip(stamp_s, pose)):
        joiner.add_odometry(time_s, tuple(own))
        if index % 3 == 0:
            joiner.join(scans[index])
    recorded = join_poses(scans, PoseHistory.of(PoseSeries(stamp_s, pose), True), None)
    assert content(map(joiner.join, scans)) == content(recorded)
    assert all(np.isfinite(scan.odometry or 0).all() for scan in recorded)
