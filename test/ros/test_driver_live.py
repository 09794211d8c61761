import math
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import Log
from rcl_interfaces.srv import GetParameters, ListParameters
from support.outlet import line
from support.ros import values
from support.ros_driver import listen_to_running, port_of

from benchmarks.bench_phones import measure
from ftm_localization.formats.messages import stamp_message, stamp_seconds
from ftm_localization.ros.factory import make
from ftm_localization.ros.topics import scan_qos
from ftm_localization.sources.pairing import new_pairing_text
from ftm_msgs.msg import RangeScan

SOURCE = "ranging_driver: source"
SECRET = "correct-horse-battery"


def start(graph, **parameters):
    driver = graph.start("ranging_driver", port=0, **parameters)
    scans = listen_to_running(graph, RangeScan, "ftm/scan", scan_qos())
    return driver, scans, ("127.0.0.1", port_of(graph, driver))


def pose_at(kind, stamp_s, x):
    message = kind()
    message.header.stamp = stamp_message(stamp_s, make)
    message.pose.pose.position.x = x
    return message


def test_the_operator_is_told_of_no_phone_a_deaf_phone_and_garbage(graph):
    driver, scans, address = start(graph)
    graph.health(SOURCE, lambda status: "no phone is connected" in status.message)
    with socket.create_connection(address) as phone:
        phone.sendall(line(results=[]))
        graph.health(SOURCE, lambda status: "pixel: connected, but no AP answers" in status.message)
        phone.sendall(b"\x00garbage\n" + line(sent_ms=6000))
        status = graph.health(SOURCE, lambda status: values(status)["ranges"] == "1")
        assert "line 2: not JSON" in status.message and "line 2: not JSON" in driver.output
        graph.until(lambda: len(scans) == 2)
        assert driver.stop(signal.SIGTERM) == 0
    assert "Traceback" not in driver.output
    assert [scan.sequence for scan in scans] == [0, 1] and scans[0].run_id == scans[1].run_id != ""


def test_the_robots_ranges_get_its_poses_at_their_own_time_and_a_visitors_do_not(graph):
    _, scans, address = start(
        graph, device="robot", device_height=0.3, use_odometry=True, reference_topic="amcl_pose"
    )
    graph.health(
        "ranging_driver: odometry", lambda status: "no odometry on /odom" in status.message
    )
    odometry = graph.publisher(Odometry, "odom")
    broken = Odometry()
    broken.pose.pose.orientation.w = 0.0
    odometry.publish(broken)
    graph.health("ranging_driver: odometry", lambda status: "not usable" in status.message)
    reference = graph.publisher(PoseWithCovarianceStamped, "amcl_pose")
    started_s = time.time()

    def drive(until):
        """At 1 m/s, in a map whose origin is 100 m behind that of the odometry."""
        now_s = time.time()
        odometry.publish(pose_at(Odometry, now_s, now_s - started_s))
        reference.publish(pose_at(PoseWithCovarianceStamped, now_s, 100 + now_s - started_s))
        graph.spin(0.02)
        return until()

    graph.until(lambda: drive(lambda: len(scans) >= 3))
    assert all(scan.device == "robot" and not scan.ranges for scan in scans)
    with socket.create_connection(address) as phone:
        phone.sendall(line("robot") + line("visitor"))
        graph.until(lambda: drive(lambda: any(scan.device == "visitor" for scan in scans)))
    own, other = (scan for scan in scans if scan.ranges)
    driven_m = stamp_seconds(own.ranges[0].stamp) - started_s
    assert own.ranges[0].odom_x == pytest.approx(driven_m, abs=0.01)
    assert own.ranges[0].reference_x == pytest.approx(100 + driven_m, abs=0.01)
    assert own.antenna_height == 0.3
    assert {str(v) for v in (other.odom_x, other.ranges[0].odom_x, other.antenna_height)} == {"nan"}
    numbers = [scan.sequence for scan in scans if scan.device == "robot"]
    assert numbers == list(range(len(numbers)))


def test_wild_numbers_pass_through_and_a_misspelt_parameter_is_named(graph):
    driver, scans, address = start(graph, device_hieght=1.0, anchors="meant for the learner")
    wild_mm = [math.nan, math.inf, -4_500_000, 1e300]
    with socket.create_connection(address) as phone:
        for number, distance_mm in enumerate(wild_mm):
            phone.sendall(line(sent_ms=5000 + number, distance_mm=distance_mm))
        graph.until(lambda: len(scans) == len(wild_mm))
    got_mm = [1000 * scan.ranges[0].range_m for scan in scans]
    assert got_mm == pytest.approx(wild_mm, nan_ok=True)
    assert "device_hieght: is device_height meant?" in driver.output
    assert "unknown, and ignored: anchors" in driver.output


def test_a_log_piped_in_waits_for_its_subscriber(graph):
    driver = graph.start("ranging_driver", source="stdin", stdin=subprocess.PIPE)
    driver.popen.stdin.write(line(sent_ms=1000) + line(sent_ms=3000))
    driver.popen.stdin.close()
    graph.health(SOURCE, lambda status: "waiting for 1 subscriber" in status.message)
    scans = graph.listen(RangeScan, "ftm/scan", scan_qos())
    graph.until(lambda: len(scans) == 2)
    first_s, second_s = (stamp_seconds(scan.header.stamp) for scan in scans)
    assert second_s - first_s == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(
    ("parameters", "remedy"),
    [
        ({"source": "iw", "iw_path": "/nowhere/iw"}, "install iw"),
        ({"source": "esp32", "serial_port": "/nowhere/tty"}, "check the cable"),
    ],
)
def test_a_missing_radio_is_an_error_in_diagnostics_and_the_node_lives(graph, parameters, remedy):
    driver = graph.start("ranging_driver", **parameters)
    assert graph.health(SOURCE, lambda status: remedy in status.message).level == b"\x02"
    assert driver.stop() == 0


def test_the_secret_is_in_no_parameter_log_or_message(graph, tmp_path):
    (tmp_path / "secret").write_text(SECRET)
    logs, arrays = graph.listen(Log, "/rosout"), graph.listen(DiagnosticArray, "/diagnostics")
    driver, scans, address = start(graph, secret_file=tmp_path / "secret")
    with socket.create_connection(address) as phone:
        phone.sendall(
            line(secret=SECRET) + line(secret=SECRET, results=[{"bssid": SECRET.ljust(99, "x")}])
        )
        graph.health(SOURCE, lambda status: "not a BSSID" in status.message)
    graph.until(lambda: scans and logs)
    names = graph.call(ListParameters, "ranging_driver/list_parameters").result.names
    settings = graph.call(GetParameters, "ranging_driver/get_parameters", names=names)
    assert "secret_file" in names
    assert SECRET not in f"{settings} {logs} {arrays} {scans} {driver.output}"


def test_on_a_network_the_bridge_needs_pairing(graph, tmp_path, monkeypatch):
    """The address exists only in a network namespace, which ends with its driver."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    host = "192.0.2.1"
    script = f'ip link set lo up && ip address add {host}/32 dev lo && exec "$@"'
    isolated = ["unshare", "--net", "sh", "-c", script, "-"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("needs root and iproute2, for a network namespace")
    refused = [graph.start("ranging_driver", prefix=isolated, host=h) for h in (host, "0.0.0.0")]
    for driver in refused:
        assert driver.wait() == 2 and "run ftm pair" in driver.output

    secret, walk = tmp_path / "secret", tmp_path / "walk.jsonl"
    secret.write_text(new_pairing_text())
    walk.write_bytes(line())
    driver = graph.start("ranging_driver", prefix=isolated, host=host, secret_file=secret)
    port_of(graph, driver)
    inside = ["nsenter", "--net", "--target", str(driver.popen.pid)]
    send = [
        *inside,
        sys.executable,
        "-m",
        "ftm_localization.cli.main",
        "send",
        walk,
        "--host",
        host,
    ]
    assert graph.run([*send, "--secret-file", os.fspath(secret)], "send").wait() == 0
    secret.write_text(new_pairing_text())
    stranger = graph.run([*send, "--secret-file", os.fspath(secret)], "send")
    assert stranger.wait() == 2 and "its certificate is not the one" in stranger.output


def test_many_phones_lose_nothing_beside_garbage_and_a_stalled_client():
    result = measure(phones=20, duration_s=1)
    assert result.whole and result.received == 200
