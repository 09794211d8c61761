import signal
import time

import pytest
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float32
from support.ros import values

from ftm_localization.formats.messages import stamp_seconds
from ftm_localization.ros.topics import LATCHED, SCAN_QUEUE_DEPTH, scan_qos
from ftm_localization.sources.window import WINDOW_SCANS
from ftm_msgs.msg import RangeScan

HEADER = "time_s,bssid,range_m\n"


def recording(graph, count):
    rows = (f"{100 + n / 2},02:00:00:00:00:01,{3 + n % 7}\n" for n in range(count))
    (graph.folder / "walk.csv").write_text(HEADER + "".join(rows))
    return graph.folder / "walk.csv"


def test_at_full_speed_a_reader_that_freezes_still_gets_every_scan(graph):
    count = SCAN_QUEUE_DEPTH + 1000
    shares = graph.listen(Float32, "ftm/progress", LATCHED)
    driver = graph.start(
        "ranging_driver",
        recording=recording(graph, count),
        rate=0,
        wait_for_nodes=["ekf_localizer"],
        wait_for_subscribers=2,
    )
    reader = graph.start("ekf_localizer")
    graph.health("ekf_localizer: scans")
    graph.health("ranging_driver: source", lambda status: "waiting for" in status.message)
    reader.popen.send_signal(signal.SIGSTOP)
    scans = graph.listen(RangeScan, "ftm/scan", scan_qos())
    graph.until(lambda: len(scans) >= WINDOW_SCANS)
    graph.spin(1.0)
    assert len(scans) <= WINDOW_SCANS + 1
    reader.popen.send_signal(signal.SIGCONT)
    graph.until(lambda: shares and shares[-1].data == 1)
    seen = values(
        graph.health("ekf_localizer: scans", lambda s: values(s)["received"] == str(count))
    )
    assert seen["missed"] == "0"
    assert driver.stop() == 0 and "Traceback" not in driver.output


@pytest.mark.parametrize("flush", [False, True])
def test_the_driver_can_end_with_its_recording_after_the_learner_has_flushed(graph, flush):
    graph.start("ap_learner")
    driver = graph.start(
        "ranging_driver",
        recording=recording(graph, 5),
        rate=0,
        flush_at_end=flush,
        exit_at_end=True,
    )
    assert driver.wait() == 0
    assert ("The learner says" in driver.output) == flush


def test_a_loop_repeats_the_run_with_its_clock_at_the_given_rate(graph):
    clocks = graph.listen(Clock, "/clock")
    scans = graph.listen(RangeScan, "ftm/scan", scan_qos())
    started_s = time.monotonic()
    graph.start("ranging_driver", recording=recording(graph, 11), rate=10, loop=True)
    graph.until(lambda: len(scans) >= 23 and clocks)
    elapsed_s = time.monotonic() - started_s
    assert [scan.sequence for scan in scans[:23]] == [*range(11), *range(11), 0]
    assert len({scan.run_id for scan in scans}) == 1
    assert all(100 <= stamp_seconds(message.clock) <= 105 for message in clocks)
    assert elapsed_s >= 1.0 and len(clocks) <= 100 * elapsed_s


@pytest.mark.parametrize(
    ("rows", "parameters", "cause"),
    [
        (None, {}, "walk.csv: cannot be read"),
        ("1,02:00:00:00:00:01,3\n2,02:00:00:00:00:01,far\n", {}, "walk.csv:3:"),
        ("3e9,02:00:00:00:00:01,3\n", {}, "cannot hold the time"),
        (None, {"source": "bluetooth"}, "source must be one of phone, iw, esp32, stdin"),
        (None, {"rate": "fast"}, "rate must be of type float"),
    ],
    ids=["missing file", "malformed row", "far future", "unknown value", "wrong type"],
)
def test_bad_input_ends_the_driver_with_one_line(graph, rows, parameters, cause):
    if rows:
        (graph.folder / "walk.csv").write_text(HEADER + rows)
    driver = graph.start("ranging_driver", recording=graph.folder / "walk.csv", **parameters)
    assert driver.wait() == 2
    (said,) = driver.output.splitlines()
    assert cause in said
