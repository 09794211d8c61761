"""Phones, and input that is wrong, through the real localizer."""

import math
from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from hypothesis import given
from hypothesis import strategies as st
from rclpy.validate_full_topic_name import validate_full_topic_name
from support.node_rigs import Localizer, error_m, place_of, record, stamp_of
from support.ros import values

from ftm_localization.formats.messages import scan_to_message
from ftm_localization.ros.device_output import ros_name
from ftm_localization.ros.factory import make
from ftm_localization.simulation.agent import Agent

ODD_NAME = "7's Pixel/é"


@given(st.text(max_size=128), st.text(max_size=128))
def test_any_device_name_gives_a_valid_topic_of_its_own(one, other):
    assert validate_full_topic_name(f"/ftm/devices/{ros_name(one)}/pose")
    assert (ros_name(one) == ros_name(other)) == (one == other)


def test_a_plain_name_is_kept_unless_it_is_a_frame_of_the_robot():
    assert ros_name("pixel_3") == "pixel_3"
    assert len({ros_name(name) for name in ("a b", "a-b", "a_b")}) == 3
    assert ros_name("odom") != "odom"
    assert ros_name("world", taken_frames=["world"]) != "world"


def test_each_phone_has_its_own_topics_and_frame_until_it_leaves(graph):
    run = record(Agent("first"), Agent(ODD_NAME), duration_s=60)
    odd = ros_name(ODD_NAME)
    odd_poses = graph.listen(PoseWithCovarianceStamped, f"ftm/devices/{odd}/pose")
    localizer = Localizer(graph, device_timeout=10.0, use_sim_time=True)
    localizer.player.send(run.scans[:60:2] + run.scans[1:60:2][-4:])
    graph.until(lambda: graph.node.count_publishers(f"ftm/devices/{odd}/pose"))
    localizer.player.send(run.scans[60:120])
    graph.until(lambda: odd_poses and stamp_of(odd_poses[-1]) == run.scans[119].stamp_s)
    graph.until(lambda: stamp_of(localizer.poses[-1]) == run.scans[119].stamp_s)
    graph.until(lambda: stamp_of(localizer.transforms[-1]) == run.scans[119].stamp_s)
    assert error_m(localizer.poses[-1], run.tracks["first"]) < 2.0
    assert error_m(odd_poses[-1], run.tracks[ODD_NAME]) < 2.0
    assert {t.child_frame_id for t in localizer.transforms} == {"first", odd}
    shift = [t for t in localizer.transforms if t.child_frame_id == "first"][-1].transform
    assert [shift.translation.x, shift.translation.y] == place_of(localizer.poses[-1]).tolist()

    localizer.player.send([scan for scan in run.scans[120:] if scan.device == ODD_NAME])
    graph.until(lambda: not graph.node.count_publishers("ftm/devices/first/pose"))
    graph.until(lambda: localizer.states[-1].device == ODD_NAME)
    assert graph.node.count_publishers(f"ftm/devices/{odd}/pose") == 1


def test_base_frame_id_names_the_frame_of_the_one_device(graph):
    run = record(Agent("first"), Agent("second"), duration_s=10)
    localizer = Localizer(graph, device="second", base_frame_id="cart", global_frame_id="map")
    localizer.player.send([scan for scan in run.scans if scan.device == "first"])
    graph.health("ekf_localizer: tracking", lambda status: "only of first" in status.message)
    assert localizer.poses == localizer.tf == []
    localizer.track([scan for scan in run.scans if scan.device == "second"])
    assert {t.child_frame_id for t in graph.until(lambda: localizer.transforms)} == {"cart"}


def test_garbage_scans_neither_kill_it_nor_reach_tf(graph):
    run = record(duration_s=30)
    localizer = Localizer(graph, use_sim_time=True)
    localizer.track(run.scans[:30])
    garbage = [scan_to_message(run.scans[30], make) for _ in range(5)]
    garbage[0].ranges[0].bssid = "02:00:00:00:01"
    garbage[1].device = "x" * 10_000
    garbage[2].device, garbage[2].header.stamp.sec = "stray", 2_000_000_000
    for entry in garbage[2].ranges:
        entry.stamp.sec = 2_000_000_000
    garbage[3].antenna_height = garbage[3].odom_x = 1.7e308
    for entry, value in zip(garbage[3].ranges, [math.nan, math.inf, -4500.0, 1e300]):
        entry.range_m = value
    garbage[4].ranges, garbage[4].sequence = [], 2**64 - 1
    for message in garbage:
        localizer.player.publisher.publish(message)
    pose = localizer.track(run.scans[31:])
    assert error_m(pose, run.tracks["phone"]) < 2.0
    assert all(np.isfinite([*place_of(p), *p.pose.covariance]).all() for p in localizer.poses)
    assert max(map(stamp_of, localizer.transforms)) <= run.scans[-1].stamp_s
    assert values(graph.health("ekf_localizer: errors"))["count"] == "2"
    assert "Traceback" not in localizer.process.output


def test_diagnostics_name_useless_aps_gaps_and_a_shared_name(graph):
    scans = [replace(s, ranges=s.ranges.copy()) for s in record(duration_s=30).scans]
    for scan in scans:
        scan.ranges["two_sided"][scan.ranges["bssid"] == 0x020000000001] = False
        scan.ranges["status"][scan.ranges["bssid"] == 0x020000000002] = 1
    localizer = Localizer(graph)
    assert "No scan has come on /ftm/scan" in graph.health("ekf_localizer: scans").message
    localizer.track(scans[:20] + scans[27:])
    message = graph.health("ekf_localizer: ranges").message
    assert "one-sided ranges, which are not used, come from 02:00:00:00:00:01" in message
    assert "Every range to 02:00:00:00:00:02 fails" in message
    assert message.count("02:00:") == 2
    assert values(graph.health("ekf_localizer: scans"))["missed"] == "7"
    localizer.player.send([replace(scans[-2], run_id="twin"), scans[-1]])
    graph.health("ekf_localizer: scans", lambda status: "both named phone" in status.message)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"map": "missing.yaml"}, "missing.yaml"),
        ({"transform_tolerance": -1.0}, "transform_tolerance must be from 0 to 10 s"),
        ({"use_odometry": True, "odom_frame_id": "map"}, "must differ"),
        ({"global_frame_id": "/map"}, "global_frame_id"),
    ],
)
def test_a_bad_parameter_ends_it_with_one_line(graph, parameters, cause):
    process = graph.start("ekf_localizer", **parameters)
    assert process.wait() == 2
    assert cause in process.output and len(process.output.splitlines()) == 1
