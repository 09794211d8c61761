"""A robot with odometry, through the real localizer."""

import math
import time
from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from std_srvs.srv import Empty, Trigger
from support import tf2_oracle
from support.live_device import LiveDevice
from support.node_rigs import START_S, Localizer, error_m, place_of, record, stamp_of
from support.ros import values
from tf2_msgs.msg import TFMessage

from ftm_localization.evaluation import positions_at
from ftm_localization.formats.messages import pose_from_message, scan_to_message, stamp_message
from ftm_localization.model.calibration import Calibration
from ftm_localization.model.pose import Pose, TrackingState
from ftm_localization.ros.factory import make
from ftm_localization.ros.pose_messages import pose_to_message, transform_to_message
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.events import Kidnap, Outage

RUN = record(robot(antenna_offset_m=(0.3, 0.1)), duration_s=80)
SCANS, TRUTH = RUN.scans, RUN.tracks["robot"]


def pose_message(x, y, yaw=0.0, stamp_s=0.0, frame_id="map", variance=0.01):
    pose = Pose(stamp_s, "", x, y, yaw, variance * np.eye(3), TrackingState.OK)
    return pose_to_message(pose, frame_id)


def tf_message(stamp_s, parent, child, planar):
    return TFMessage(transforms=[transform_to_message(stamp_s, parent, child, planar)])


def test_tf2_composes_map_to_odom_into_the_published_pose(graph):
    if not tf2_oracle.available():
        pytest.skip("needs Debian's python3-tf2 and python3-rospy")
    localizer = Localizer(graph, use_odometry=True)
    pose = localizer.track(SCANS)
    graph.until(lambda: stamp_of(localizer.transforms[-1]) > SCANS[-1].stamp_s + 1.5)
    script, later_s = tf2_oracle.Tf2Script(), SCANS[-1].stamp_s + 1.2
    for message in localizer.tf:
        script.insert(message)
    script.insert(tf_message(later_s, "odom", "base_link", SCANS[-1].odometry))
    script.look_up("map", "base_link", stamp_message(later_s, make))
    (found,), complaints = script.run()
    assert complaints == ""
    assert found[:2] == pytest.approx(place_of(pose), abs=1e-6)
    assert math.remainder(found[2] - pose_from_message(pose)[1][2], math.tau) == pytest.approx(0)
    assert error_m(pose, TRUTH) < 1.0
    assert abs(math.remainder(found[2] - TRUTH.pose[-1, 2], math.tau)) < 0.2
    assert {(t.header.frame_id, t.child_frame_id) for t in localizer.transforms} == {
        ("map", "odom")
    }
    assert localizer.states[-1].state == "ok"
    assert "use_sim_time" in graph.health("ekf_localizer: clock").message
    assert localizer.process.stop() == 0
    graph.until(lambda: localizer.states[-1].state == "lost")


def test_with_no_ranges_tf_goes_on_the_covariance_grows_and_the_state_is_degraded(graph):
    scans = record(robot(), duration_s=100, events=[Outage(40, 61)]).scans
    localizer = Localizer(graph, use_odometry=True)
    before = localizer.track(scans[:79])
    after = localizer.track(scans[79:])
    graph.until(lambda: stamp_of(localizer.transforms[-1]) > scans[-1].stamp_s)
    assert np.diff([stamp_of(transform) for transform in localizer.transforms]).max() < 1.0
    assert after.pose.covariance[[0, 7]].sum() > 2 * before.pose.covariance[[0, 7]].sum()
    assert localizer.until_state("degraded").device == "robot"


def test_a_robot_that_is_carried_away_says_lost_and_then_finds_itself(graph):
    run = record(robot(), duration_s=100, events=[Kidnap(50, "robot")])
    localizer = Localizer(graph, use_odometry=True)
    localizer.track(run.scans[:99])
    localizer.until_state("ok")
    pose = localizer.track(run.scans[99:])
    assert "lost" in [state.state for state in localizer.states]
    assert error_m(pose, run.tracks["robot"]) < 1.5
    localizer.until_state("ok")


def test_a_phone_on_the_same_topic_never_enters_the_filter(graph):
    phone = record(Agent(), duration_s=80, start_s=START_S - 0.25).scans
    localizer = Localizer(graph, use_odometry=True)
    localizer.track(sorted(phone + SCANS, key=lambda scan: scan.stamp_s))
    assert {stamp_of(pose) for pose in localizer.poses} <= {scan.stamp_s for scan in SCANS}
    assert error_m(localizer.poses[-1], TRUTH) < 1.0
    assert values(graph.health("ekf_localizer: tracking"))["device"] == "robot"
    localizer.player.send([replace(SCANS[-1], device="other")])
    graph.health("ekf_localizer: tracking", lambda status: "Set `device`" in status.message)


def test_initialpose_is_used_whatever_its_stamp_but_not_from_another_frame(graph):
    localizer = Localizer(graph, use_odometry=True, use_sim_time=True)
    initial = graph.publisher(PoseWithCovarianceStamped, "initialpose")
    localizer.player.tick(SCANS[9].stamp_s)
    localizer.track(SCANS[:10])
    still = (replace(SCANS[9], ranges=SCANS[9].ranges[:0], sequence=n) for n in range(10, 10**4))

    def arrives(*planar):
        found = pose_from_message(localizer.track([next(still)]))[1]
        return found == pytest.approx(planar, abs=0.05)

    initial.publish(pose_message(3.0, 4.0, 1.0, stamp_s=0.0))
    graph.until(lambda: arrives(3.0, 4.0, 1.0))
    initial.publish(pose_message(9.0, 8.0, -2.0, stamp_s=SCANS[9].stamp_s + 0.05))
    graph.until(lambda: arrives(9.0, 8.0, -2.0))
    for refused, reason in [
        (pose_message(1.0, 1.0, frame_id="odom"), "is in frame 'odom', and must be in 'map'"),
        (pose_message(math.nan, 1.0), "not a usable number"),
        (pose_message(1.0, 1.0, variance=-1.0), "negative variance"),
    ]:
        initial.publish(refused)
        graph.health("ekf_localizer: errors", lambda status, text=reason: text in status.message)
    assert arrives(9.0, 8.0, -2.0)

    graph.call(Empty, "reinitialize_global_localization")
    localizer.until_state("initializing")
    assert error_m(localizer.track(SCANS[10:]), TRUTH) < 1.0


def test_no_tf_is_stamped_zero_before_the_first_clock(graph):
    localizer = Localizer(graph, use_odometry=True, use_sim_time=True, transform_tolerance=0.0)
    unstamped = [replace(scan, stamp_s=0.0, ranges=scan.ranges.copy()) for scan in SCANS[:8]]
    for scan in unstamped:
        scan.ranges["stamp_s"] = 0.0
    localizer.track(unstamped)
    graph.health("ekf_localizer: clock", lambda status: "no /clock" in status.message)
    assert localizer.transforms == []
    localizer.player.tick(SCANS[9].stamp_s)
    localizer.track(SCANS[8:20])
    assert min(map(stamp_of, graph.until(lambda: localizer.transforms))) > START_S


def test_poses_and_tf_resume_when_a_bag_loops(graph):
    localizer = Localizer(graph, use_odometry=True, use_sim_time=True)
    for _ in range(2):
        for start in range(0, 120, 8):
            localizer.player.tick(SCANS[start].stamp_s)
            pose = localizer.track(SCANS[start : start + 8])
        assert error_m(pose, TRUTH) < 1.0
    stamps_s = np.array([stamp_of(transform) for transform in localizer.transforms])
    (jump,) = np.flatnonzero(np.diff(stamps_s) <= 0)
    assert stamps_s[jump + 1] < START_S + 6
    assert stamps_s[-1] > START_S + 55


def test_beside_amcl_it_seeds_when_asked_and_reports_disagreement(graph):
    localizer = Localizer(graph, use_odometry=True, tf_broadcast=False, use_sim_time=True)
    seeds = graph.listen(PoseWithCovarianceStamped, "initialpose")
    amcl = graph.publisher(PoseWithCovarianceStamped, "amcl_pose")
    refusal = graph.call(Trigger, "ekf_localizer/seed_initial_pose")
    assert not refusal.success and "not ok" in refusal.message
    pose = localizer.track(SCANS)

    amcl.publish(pose_message(*np.add(place_of(pose), (8.0, 0.0))))
    warning = graph.health("ekf_localizer: amcl", lambda status: status.level == status.WARN)
    assert "8.0 m" in warning.message and "seed_initial_pose" in warning.message
    assert seeds == []
    assert graph.call(Trigger, "ekf_localizer/seed_initial_pose").success
    (seed,) = graph.until(lambda: seeds)
    assert seed.pose.pose == pose.pose.pose
    assert min(seed.pose.covariance) == 0 and seed.pose.covariance[0] >= pose.pose.covariance[0]
    amcl.publish(seeds[0])
    graph.health("ekf_localizer: amcl", lambda status: status.level == status.OK)
    assert localizer.tf == []


def test_another_publisher_of_map_to_odom_is_reported(graph):
    localizer = Localizer(graph, use_odometry=True)
    tf = graph.publisher(TFMessage, "/tf", subscribers=2)
    localizer.track(SCANS[:20])
    tf.publish(tf_message(START_S, "odom", "base_link", (0, 0, 0)))
    for _ in range(2):
        status = graph.health("ekf_localizer: tf")
        assert status.level == status.OK
    tf.publish(tf_message(START_S, "map", "odom", (0, 0, 0)))
    graph.health("ekf_localizer: tf", lambda status: "also publishes map -> odom" in status.message)


def test_lookups_at_now_succeed_with_slow_late_ranges_and_fast_odometry(graph):
    if not tf2_oracle.available():
        pytest.skip("needs Debian's python3-tf2 and python3-rospy")
    run = record(robot(scan_period_s=1.0, calibration=Calibration()), duration_s=300)
    localizer = Localizer(graph, use_odometry=True)
    device = LiveDevice(graph, run.scans, odometry_hz=50, late_s=0.3)
    device.until(lambda: localizer.tf)
    # A listener needs one transform from before the time that it asks for.
    device.until(lambda: time.time() > stamp_of(localizer.transforms[0]))
    script, end_s = tf2_oracle.Tf2Script(), time.time() + 4

    def listen_and_look_up():
        while localizer.tf:
            script.insert(localizer.tf.pop(0))
        now_s = time.time()
        script.insert(tf_message(now_s, "odom", "base_link", device.odometry(now_s)))
        script.look_up("map", "base_link", stamp_message(now_s, make))
        return now_s > end_s

    device.until(listen_and_look_up)
    found, complaints = script.run()
    assert complaints == ""
    assert len(found) > 50 and [error for error in found if isinstance(error, str)] == []
    truth = positions_at(run.tracks["robot"], np.array([end_s - device.shift_s]))
    assert np.linalg.norm(truth - found[-1][:2]) < 2.0
    # Poses are dated when their ranges were taken, which is a whole second of the run.
    offsets_s = [math.remainder(stamp_of(pose) - device.shift_s, 1.0) for pose in localizer.poses]
    assert sum(abs(offset_s) < 0.1 for offset_s in offsets_s) >= 3


def test_odometry_that_is_nan_absurd_or_reset_publishes_no_nan(graph):
    localizer = Localizer(graph, use_odometry=True)
    localizer.track(SCANS[:60])
    messages = [scan_to_message(scan, make) for scan in SCANS[60:90]]
    for message, value in zip(messages, np.repeat([math.nan, 1.7e308, 0.0], 10).tolist()):
        message.odom_segment = 1
        for holder in (message, *message.ranges):
            holder.odom_x = holder.odom_y = holder.odom_yaw = value
        localizer.player.publisher.publish(message)
    pose = localizer.track([replace(scan, odometry_segment=2) for scan in SCANS[90:]])
    numbers = [(*pose_from_message(p)[1], *p.pose.covariance) for p in localizer.poses]
    places = [transform.transform for transform in localizer.transforms]
    assert np.isfinite(numbers).all()
    assert np.isfinite([(t.translation.x, t.translation.y, t.rotation.z) for t in places]).all()
    assert error_m(pose, TRUTH) < 1.5
