"""The app's own Java code, on a JVM with a scripted radio, against the real driver."""

import contextlib
import os
import re
import select
import socket
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from support.commands import ftm
from support.ros_driver import port_of

from ftm_localization.formats.messages import stamp_seconds
from ftm_localization.formats.recording import read_recording
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.scan import ranges_of
from ftm_localization.model.steps import STEP_LENGTH_M
from ftm_localization.ros.topics import scan_qos
from ftm_localization.sources.pairing import new_pairing_text, read_pairing
from ftm_msgs.msg import RangeScan

pytestmark = pytest.mark.skipif(not os.environ.get("FTM_APP"), reason="make test-app runs these")

BUILD = Path(__file__).parents[2] / "android" / "build"
CLASS_PATH = ":".join(str(BUILD / p) for p in ("classes", "test-classes", "frameworks/api28.jar"))


class Network(threading.Thread):
    """Carries connections to the driver, and loses what it is told to."""

    def __init__(self):
        super().__init__(daemon=True)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.driver_port = self._listener.getsockname()[1], None
        self.losing, self.lost_bytes, self.seen = None, 0, bytearray()
        self.start()

    def run(self):
        while True:
            with contextlib.suppress(OSError), self._listener.accept()[0] as phone:
                self._carry(phone)

    def _carry(self, phone):
        with socket.create_connection(("127.0.0.1", self.driver_port)) as driver:
            while self.losing != "the connection":
                for end in select.select([phone, driver], [], [], 0.05)[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    self.seen += data
                    if self.losing == ("lines" if end is phone else "answers"):
                        self.lost_bytes += len(data)
                    else:
                        (driver if end is phone else phone).sendall(data)
        self.losing = None


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Real ranges where there are any, as `Replay` reads them."""
    folder = source = tmp_path_factory.mktemp("recording")
    if cases := os.environ.get("FTM_CASES"):
        source = Path(cases, "intel_office1")
    else:
        assert ftm(f"simulate -o {folder}") == 0
    ranges = ranges_of(read_recording([source / "ranges.csv"]))
    ranges = ranges[np.isfinite(ranges["range_m"])][["bssid", "range_m"]].tolist()
    lines = [f"{bssid_text(bssid)} {round(1000 * range_m)}\n" for bssid, range_m in ranges]
    (folder / "ranges.txt").write_text("".join(lines))
    return folder / "ranges.txt"


@pytest.fixture
def pairing(tmp_path):
    (tmp_path / "pairing.pem").write_text(new_pairing_text())
    return read_pairing(str(tmp_path / "pairing.pem"))


@pytest.fixture
def start_app(graph, recording, tmp_path):
    def start(*link):
        java = ["java", "-XX:TieredStopAtLevel=1", "-cp", CLASS_PATH]
        replay = ["org.ftmlocalization.app.core.Replay", recording, tmp_path / "walk.jsonl"]
        return graph.run([*java, *replay, *link], "app", subprocess.PIPE)

    return start


def stop(app):
    """Give each range that its radio measured, as BSSID, millimetres and true time."""
    app.popen.stdin.close()
    assert app.wait() == 0
    measured = re.findall(r"^range (\S+) (\S+) (\S+)$", app.output, re.MULTILINE)
    return [(bssid, int(mm), int(ms) / 1000) for bssid, mm, ms in measured]


def test_each_range_arrives_once_at_its_true_time(graph, pairing, start_app, tmp_path):
    scans, network = graph.listen(RangeScan, "ftm/scan", scan_qos()), Network()

    def start_driver():
        driver = graph.start("ranging_driver", port=0, secret_file=pairing.path)
        network.driver_port = port_of(graph, driver)
        return driver

    def walk_on():
        count = len(scans)
        graph.until(lambda: len(scans) > count + 20)

    driver = start_driver()
    app = start_app(pairing.link(["127.0.0.1"], network.port))
    for lost in ("lines", "answers"):
        walk_on()
        network.lost_bytes, network.losing = 0, lost
        graph.until(lambda: network.lost_bytes)
        network.losing = "the connection"
        graph.until(lambda: network.losing is None)
    walk_on()
    assert driver.stop() == 0
    start_driver()
    graph.until(lambda: len({scan.run_id for scan in scans}) == 2)
    walk_on()
    measured = sorted(stop(app), key=lambda entry: (entry[0], entry[2]))
    assert "The driver has the whole walk" in app.output
    assert not (tmp_path / "walk.jsonl").exists()

    def arrived():
        good = [r for scan in scans for r in scan.ranges if r.status == 0]
        good.sort(key=lambda r: r.bssid)
        return [(r.bssid, round(1000 * r.range_m), stamp_seconds(r.stamp)) for r in good]

    graph.until(lambda: len(arrived()) >= len(measured))
    assert [entry[:2] for entry in arrived()] == [entry[:2] for entry in measured]
    late_s = np.array([a[2] - m[2] for a, m in zip(arrived(), measured)])
    print(f"{len(late_s)} ranges, late by {np.median(late_s):.3f} s, at most {late_s.max():.3f} s")
    # The outages last seconds. A stamp is late by one line's delay, which a busy machine stretches.
    assert late_s.min() > -0.02 and late_s.max() < 0.5
    assert {scan.pressure_hpa for scan in scans} == {1001.25}
    assert np.isfinite([scan.odom_x for scan in scans]).mean() > 0.9
    assert pairing.secret.encode() not in network.seen and b"pixel" not in network.seen


@pytest.mark.parametrize(
    ("field", "complaint"),
    [("secret", "the secret is wrong"), ("pin", "its certificate differs")],
)
def test_a_wrong_pairing_is_refused_and_the_walk_is_kept(
    graph, pairing, start_app, tmp_path, field, complaint
):
    scans = graph.listen(RangeScan, "ftm/scan", scan_qos())
    driver = graph.start("ranging_driver", port=0, secret_file=pairing.path)
    link = pairing.link(["127.0.0.1"], port_of(graph, driver))
    app = start_app(re.sub(f"{field}=.{{8}}", f"{field}=AAAAAAAA", link))
    graph.until(lambda: complaint in app.output)
    measured = stop(app)
    assert "did not reach the driver" in app.output and not scans
    kept = ranges_of(read_recording([tmp_path / "walk.jsonl"]))
    assert np.count_nonzero(kept["status"] == 0) == len(measured) > 0


def test_a_walk_with_no_driver_is_a_recording_with_odometry(graph, start_app, tmp_path):
    app = start_app()
    graph.until(lambda: app.output.count("range") > 400)
    measured = stop(app)
    scans = read_recording([tmp_path / "walk.jsonl"])
    assert np.count_nonzero(ranges_of(scans)["status"] == 0) == len(measured)
    x, y, yaw = scans[-1].odometry
    steps = round(yaw % (2 * np.pi) / 0.1) + 1  # each turns by 0.1 rad
    end = STEP_LENGTH_M * np.exp(0.1j * np.arange(steps)).sum()
    assert steps > 3 and abs(x + 1j * y - end) < STEP_LENGTH_M
