"""What the app adds to the protocol: confirmed lines, steps and pressure."""

import json
import math
import socket

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.outlet import Collector, line, running

from ftm_localization.errors import InputError
from ftm_localization.formats.ranges.logs import LogParser
from ftm_localization.formats.ranges.phone import parse_phone_line
from ftm_localization.formats.recording import read_recording
from ftm_localization.formats.settings import DeviceSettings
from ftm_localization.model.steps import STEP_LENGTH_M, Step, StepOdometry
from ftm_localization.sources.bridge import PhoneBridge
from ftm_localization.sources.completion import Completer
from ftm_localization.sources.settings import BridgeSettings


def greeting(next=0, walk="w", sent_ms=5000):
    return line(walk=walk, next=next, results=None, sent_ms=sent_ms)


def answers(phone, count):
    stream = phone.makefile("rb", buffering=0)
    return [json.loads(stream.readline()) for _ in range(count)]


def test_each_line_is_confirmed_even_a_bad_one(rig):
    phone = rig.connect(greeting(next=7), line(), b"garbage\n", line(distance_mm=1))
    assert answers(phone, 4) == [{"next": number} for number in (7, 8, 9, 10)]
    assert len(rig.scans) == 2


def test_a_walk_goes_on_where_it_broke_off_though_the_old_connection_lingers(rig):
    old = rig.connect(greeting(), line(), line(distance_mm=1)[:50])
    assert answers(old, 2)[-1] == {"next": 1}
    assert answers(rig.connect(greeting()), 1) == [{"next": 1}]
    assert "connected again" in answers(old, 1)[0]["error"]
    assert len(rig.scans) == 1


def test_half_a_line_at_the_end_of_a_connection_is_asked_for_again(rig):
    with rig.connect(greeting(), line()[:50]) as phone:
        phone.shutdown(socket.SHUT_WR)
        assert phone.makefile().read() == '{"next": 0}\n'
    assert answers(rig.connect(greeting()), 1) == [{"next": 0}]


def test_a_new_walk_counts_from_its_own_start(rig):
    with rig.connect(greeting(), line()) as phone:
        answers(phone, 2)
    assert answers(rig.connect(greeting(walk="another")), 1) == [{"next": 0}]


def test_a_phone_keeps_its_lines_until_the_bridge_has_readers():
    asked = []
    bridge = PhoneBridge(Collector(), BridgeSettings(port=0), lambda: asked.append(1) or asked[2:])
    with running(bridge), socket.create_connection(("127.0.0.1", bridge.port), 30) as phone:
        phone.sendall(greeting())
        assert answers(phone, 1) == [{"next": 0}]
        assert len(asked) == 3


def test_a_kept_round_with_no_success_keeps_its_time(rig):
    failure = {"bssid": "02:00:00:00:00:01", "status": 1}
    rig.say(
        line(sent_ms=90_000, timestamp_ms=10_000, results=[]),
        line(sent_ms=90_000, timestamp_ms=20_000, results=[failure]),
        line(sent_ms=90_000),
    )
    stamps_s = np.array([scan.stamp_s for scan in rig.scans])
    assert stamps_s - stamps_s[-1] == pytest.approx([-79.9, -69.9, 0], abs=0.01)


def steps(*footfalls):
    return [{"timestamp_ms": ms, "heading_rad": heading_rad} for ms, heading_rad in footfalls]


WALK = [
    line(sent_ms=1100, walk="a"),
    line(sent_ms=2350, walk="a", steps=steps((2000, 0), (2500, 0)), pressure_hpa=1001.5),
    line(sent_ms=3100, walk="a", steps=steps((3000, math.pi / 2)), results=[]),
    line(sent_ms=9100, walk="a"),
    line(sent_ms=20_100, walk="b", steps=steps((20_000, 1.0))),
]


def test_steps_become_odometry_and_each_walk_has_its_own_frame(rig):
    rig.say(*WALK)
    before, walking, deaf, standing, again = rig.scans
    assert before.odometry is None
    assert walking.odometry == pytest.approx((1.5 * STEP_LENGTH_M, 0, 0))
    assert walking.ranges["odom_x"][0] == walking.odometry[0]
    assert walking.pressure_hpa == 1001.5
    corner = (2 * STEP_LENGTH_M, STEP_LENGTH_M, math.pi / 2)
    assert deaf.odometry == standing.odometry == pytest.approx(corner)
    assert walking.odometry_segment == deaf.odometry_segment == standing.odometry_segment
    assert again.odometry_segment != standing.odometry_segment


def test_the_steps_of_a_robots_phone_never_pass_for_its_odometry(rig):
    rig.say(*WALK)
    for has_odometry in (False, True):
        scan = Completer(DeviceSettings(), has_odometry).completed(rig.scans[1])
        assert (scan.odometry is None) == np.isnan(scan.ranges["odom_x"][0]) == has_odometry


def test_a_file_and_a_pipe_give_the_same_odometry_as_the_bridge(rig, tmp_path):
    def odometry(scans):
        return [(scan.odometry, scan.odometry_segment) for scan in scans]

    rig.say(*WALK)
    (tmp_path / "walk.jsonl").write_bytes(b"".join(WALK))
    parser = LogParser(None, "pipe")
    assert odometry(scan for text in WALK for scan in parser.feed(text.decode())) == odometry(
        rig.scans
    )
    ranged = (scan for scan in rig.scans if len(scan.ranges))
    assert odometry(read_recording([tmp_path / "walk.jsonl"])) == odometry(ranged)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"steps": 3}, "list of objects"),
        ({"steps": [{"timestamp_ms": 1}]}, "a step needs"),
        ({"steps": steps((1, math.inf))}, "a step needs"),
        ({"steps": [{"timestamp_ms": 1, "heading_rad": 0, "length_mm": 7e4}]}, "length_mm"),
        ({"steps": steps((1, 0)) * 257}, "limit of 256 steps"),
        ({"next": -1}, "number of a line"),
        ({"next": 0.5}, "number of a line"),
        ({"walk": "w" * 65}, "limit of 64"),
    ],
)
def test_a_bad_field_is_named(fields, cause):
    with pytest.raises(InputError, match=cause):
        parse_phone_line(line(**fields).decode())


def test_a_walker_stands_through_a_pause_and_sets_off_a_step_before_the_footfall():
    odometry = StepOdometry()
    odometry.add([Step(1.0, 0.0, 1.0), Step(11.0, 0.0, 1.0)])
    assert [odometry.at(s)[0] for s in (0.5, 5.0, 10.0, 10.5, 60.0)] == [0.5, 1, 1, 1.5, 2]


@given(st.lists(st.tuples(st.floats(0.2, 5), st.floats(-9, 9)), min_size=1, max_size=200))
def test_the_pose_is_the_sum_of_the_steps_however_often_they_are_sent(footfalls):
    pauses_s, headings_rad = np.array(footfalls).T
    odometry = StepOdometry()
    for step in map(Step, np.cumsum(pauses_s), headings_rad):
        odometry.add([step, step])
    x, y, yaw = odometry.at(pauses_s.sum() + 1)
    assert x + 1j * y == pytest.approx(STEP_LENGTH_M * np.exp(1j * headings_rad).sum(), abs=1e-9)
    assert np.exp(1j * yaw) == pytest.approx(np.exp(1j * headings_rad[-1]))
