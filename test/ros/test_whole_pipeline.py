"""A real phone's recording, and the demo, through the nodes as separate processes."""

import re
import sys

import numpy as np
import pytest
from std_srvs.srv import Trigger
from support.ros import values
from support.ros_driver import listen_to_running, port_of, wait_for_the_end
from tf2_msgs.msg import TFMessage

from ftm_localization.cli.main import main
from ftm_localization.evaluation import ap_errors
from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.formats.messages import scan_from_message
from ftm_localization.formats.recording import read_recording
from ftm_localization.ros.topics import FLUSH_SERVICE, scan_qos
from ftm_msgs.msg import RangeScan

FTM = [sys.executable, "-m", "ftm_localization.cli.main"]


@pytest.fixture
def case(cases):
    return cases / "yu_office_layout1"


@pytest.mark.parametrize(
    ("method", "bag"),
    [({}, "walk"), pytest.param({"method": "paper"}, "walk.mcap", marks=pytest.mark.paper)],
    ids=["default", "paper"],
)
def test_a_bag_of_real_ranges_gives_a_map_and_poses(graph, case, tmp_path, method, bag):
    assert main(["convert", str(case / "ranges.csv"), "-o", str(tmp_path / bag)]) == 0
    count = len(read_recording([tmp_path / bag]))
    tf, saved = graph.listen(TFMessage, "/tf"), tmp_path / "map.yaml"
    readers = ["ap_learner", "ekf_localizer"]
    graph.start("ap_learner", anchors=case / "anchors.csv", map=saved, use_sim_time=True, **method)
    graph.start("ekf_localizer", use_sim_time=True)
    # At full speed the bag lasts seconds, so the anchors and the listener must be in place first.
    graph.health("ekf_localizer: map", lambda status: "Following" in status.message)
    graph.start("ranging_driver", recording=tmp_path / bag, rate=0, wait_for_nodes=readers)
    wait_for_the_end(graph)
    assert graph.call(Trigger, FLUSH_SERVICE, timeout_s=240).success

    truth = read_map(case / "aps.csv")
    learned = set(truth.by_bssid) - set(read_map(case / "anchors.csv").by_bssid)
    error_m = ap_errors(read_map(saved), truth)
    assert np.mean([error_m[bssid] for bssid in learned]) <= 1.5
    transforms = [transform for message in tf for transform in message.transforms]
    assert len(transforms) > count / 2
    assert {(t.header.frame_id, t.child_frame_id) for t in transforms} == {("map", "phone")}
    for reader in readers:
        graph.health(f"{reader}: scans", lambda status: values(status)["received"] == str(count))
    assert [process.stop() for process in graph.processes] == [0, 0, 0]


def test_real_ranges_arrive_whole_through_the_phone_socket(graph, case):
    sent = np.concatenate([scan.ranges for scan in read_recording([case / "ranges.csv"])])
    driver = graph.start("ranging_driver", port=0)
    messages = listen_to_running(graph, RangeScan, "ftm/scan", scan_qos())
    port = str(port_of(graph, driver))
    phone = graph.run([*FTM, "send", case / "ranges.csv", "--port", port, "--rate", "0"], "send")
    graph.until(lambda: not phone.running)
    assert phone.wait() == 0
    graph.until(lambda: sum(len(message.ranges) for message in messages) >= len(sent))
    got = np.concatenate([scan_from_message(message).ranges for message in messages])
    for column in ("bssid", "range_m", "std_m", "rssi_dbm"):
        np.testing.assert_allclose(got[column], sent[column], rtol=0, atol=6e-4)


def test_the_demo_scores_itself_and_leaves_a_map_and_a_picture(graph, tmp_path):
    demo = graph.run([*FTM, "demo", "-o", tmp_path / "demo", "--rate", "100"], "demo")
    assert demo.wait(240) == 0, demo.output
    assert float(re.search(r"learned APs: mean ([\d.]+) m", demo.output)[1]) < 1.0
    assert float(re.search(r"poses: .*median ([\d.]+) m", demo.output)[1]) < 2.0
    assert read_map(tmp_path / "demo" / "map.yaml").map_id
    assert (tmp_path / "demo" / "map.png").read_bytes().startswith(b"\x89PNG")
    assert "Traceback" not in (tmp_path / "demo" / "nodes.log").read_text()
