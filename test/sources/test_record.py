"""`ftm record`, as a process."""

import os
import re
import select
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from support.commands import ftm
from support.outlet import PATIENCE_S, line, until

from ftm_localization.errors import FtmError
from ftm_localization.formats.journal import Journal
from ftm_localization.formats.recording import read_recording
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.scan import RangeStatus, Scan, blank_ranges, ranges_of

COMMAND = [sys.executable, "-m", "ftm_localization.cli.main", "record"]
OUTPUTS = ["walk.csv", "walk.mcap", "walk"]


@pytest.fixture
def record():
    processes = []

    def start(*arguments, stdout=subprocess.PIPE):
        pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen([*COMMAND, *arguments], bufsize=0, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def recorded_m(path):
    try:
        return ranges_of(read_recording([path]))["range_m"].tolist()
    except FtmError:
        return []


@pytest.mark.parametrize(
    ("name", "ending"),
    [*((name, signal.SIGKILL) for name in OUTPUTS), ("walk", signal.SIGINT)],
)
def test_a_walk_survives_any_ending(record, tmp_path, name, ending):
    process = record("--source", "stdin", "-o", tmp_path / name)
    for count in (1, 2):
        process.stdin.write(line(sent_ms=5000 + 400 * count, distance_mm=1000 * count))
        until(lambda count=count: len(recorded_m(tmp_path / name)) == count)
    process.send_signal(ending)
    assert process.wait(PATIENCE_S) == (0 if ending == signal.SIGINT else -ending)
    assert recorded_m(tmp_path / name) == [1, 2]
    assert (tmp_path / name / "metadata.yaml").exists() == (ending == signal.SIGINT)


def full_scan(stamp_s):
    ranges = blank_ranges(2)
    ranges["stamp_s"], ranges["bssid"] = stamp_s, [bssid_number("1A01"), bssid_number("=anchor;1")]
    ranges["range_m"], ranges["status"] = [-0.25, np.nan], [0, RangeStatus.UNSUPPORTED]
    ranges["odom_x"], ranges["odom_y"], ranges["odom_yaw"] = 1.5, 2.5, 0.5
    ranges["attempted"][0], ranges["successful"][0], ranges["std_m"][0] = 8, 7, 0.5
    extras = {"odometry_segment": 4_000_000_000, "height_m": 1.25, "pressure_hpa": 1001.5}
    return Scan("=me", stamp_s, ranges, "run", odometry=(1.5, 2.5, 0.5), floor=2, **extras)


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_scan_is_read_back_whole_before_and_after_the_end(tmp_path, name):
    journal, scans = Journal(tmp_path / name), [full_scan(1.8e9), full_scan(1.8e9 + 1)]
    for scan in reversed(scans):  # as when a phone catches up
        journal.append([scan])
    fields = ("device", "stamp_s", "odometry", "odometry_segment", "floor", "pressure_hpa")
    unfinished = read_recording([tmp_path / name])
    journal.finish()
    for again in (unfinished, read_recording([tmp_path / name])):
        assert ranges_of(again).tobytes() == ranges_of(scans).tobytes()
        assert [getattr(again[1], f) for f in fields] == [getattr(scans[1], f) for f in fields]


@pytest.mark.parametrize("name", OUTPUTS[:2])
def test_a_file_cut_anywhere_in_its_last_scan_gives_no_wrong_range(tmp_path, name):
    path, journal = tmp_path / name, Journal(tmp_path / name)
    scans = [Scan("phone", 1.8e9 + n, blank_ranges(1)) for n in range(3)]
    for scan in scans:
        whole_bytes = path.stat().st_size if path.exists() else 0
        scan.ranges["stamp_s"], scan.ranges["bssid"], scan.ranges["range_m"] = scan.stamp_s, 1, 12.5
        journal.append([scan])
    data = path.read_bytes()
    for size in range(whole_bytes, len(data), 3):
        path.write_bytes(data[:size])
        assert recorded_m(path) in ([12.5] * 2, [12.5] * 3), data[whole_bytes:size]


def test_a_phones_file_cut_in_its_last_line_keeps_the_rest_but_not_if_more_follows(tmp_path):
    (tmp_path / "walk.jsonl").write_bytes(line() + line(sent_ms=6000)[:70])
    assert recorded_m(tmp_path / "walk.jsonl") == [4.2]
    (tmp_path / "walk.jsonl").write_bytes(line() + line(sent_ms=6000)[:70] + b"\n" + line())
    with pytest.raises(FtmError, match=r"walk\.jsonl:2: not JSON"):
        read_recording([tmp_path / "walk.jsonl"])


def test_a_terminal_shows_each_ap_with_its_range_and_success(record):
    screen, terminal = os.openpty()
    process, shown = record("--source", "stdin", stdout=terminal), bytearray()
    failure = {"bssid": "02:00:00:00:00:01", "status": 1}
    deaf = {"bssid": "02:00:00:00:00:02", "status": 2}

    def shows(pattern):
        if select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 9999))
        return re.search(pattern, shown)

    until(lambda: shows(rb"no ranges on standard input"))
    process.stdin.write(line() + line(sent_ms=5500, results=[failure, deaf]))
    until(lambda: shows(rb"pixel +02:00:00:00:00:01 +4.2 m +- +50% +\d.\d\d/s"))
    until(lambda: shows(rb"02:00:00:00:00:02 +- +- +0% +0.00/s +does not answer FTM"))
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--port 0", "no phone is connected"),
        ("--source iw --iw-path /nowhere/iw", "install iw"),
        ("--source esp32 --serial-port /nowhere/tty", "check the cable"),
    ],
)
def test_with_nothing_heard_it_says_why_and_leaves_no_file(tmp_path, capsys, options, cause):
    assert ftm(f"record {options} --duration 0.6 -o {tmp_path}/walk.csv") == 1
    assert re.search(f"no range came: .*{cause}", capsys.readouterr().err)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_earlier_walk_is_never_replaced(tmp_path, capsys, name):
    Journal(tmp_path / name).append([full_scan(1.0)])
    assert ftm(f"record --port 0 --duration 0.1 -o {tmp_path / name}") == 2
    assert "exists" in capsys.readouterr().err


def test_a_phones_walk_is_recorded_with_its_steps(record, tmp_path):
    process = record("--port", "0", "-o", tmp_path / "walk.csv")
    port = int(re.search(rb"127.0.0.1:(\d+)", process.stderr.readline())[1])
    with socket.create_connection(("127.0.0.1", port)) as phone:
        phone.sendall(line(steps=[{"timestamp_ms": 4000, "heading_rad": 0, "length_mm": 500}]))
        until(lambda: recorded_m(tmp_path / "walk.csv"))
    process.terminate()
    assert process.wait(PATIENCE_S) == 0
    assert b"1 ranges" in process.stdout.read()
    assert read_recording([tmp_path / "walk.csv"])[0].odometry == (0.5, 0, 0)
