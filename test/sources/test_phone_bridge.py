import re
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bridge import refusal
from support.outlet import Collector, line, until

from ftm_localization.cli.main import main
from ftm_localization.errors import FtmError
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.scan import RangeStatus
from ftm_localization.sources import bridge as bridge_module
from ftm_localization.sources import phone_link
from ftm_localization.sources.bridge import PhoneBridge
from ftm_localization.sources.settings import BridgeSettings

SECRET = "correct horse battery"
PROTOCOL = Path(__file__).parents[2] / "docs" / "phone-protocol.md"


@pytest.fixture
def secret_file(tmp_path):
    (tmp_path / "secret").write_text(SECRET + "\n")
    return str(tmp_path / "secret")


def test_phones_with_different_uptimes_are_stamped_in_the_outlets_time(rig):
    before_s = time.time()
    rig.connect(line("a", 5_000))
    rig.connect(line("b", 9_000_000_000))
    until(lambda: len(rig.scans) == 2)
    assert {scan.device for scan in rig.scans} == {"a", "b"}
    for scan in rig.scans:
        assert before_s - 0.11 < scan.stamp_s == scan.ranges["stamp_s"][0] < time.time() - 0.09


def test_a_phone_that_reboots_keeps_right_stamps(rig):
    rig.say(line(sent_ms=86_400_000))
    before_s = time.time()
    rig.say(line(sent_ms=31_000))
    assert before_s - 0.11 < rig.scans[1].stamp_s < time.time()


def test_a_cached_result_is_used_once_even_after_a_reconnection(rig):
    rig.say(line(), line())
    rig.say(line())
    assert [len(scan.ranges) for scan in rig.scans] == [1, 0, 0]


def test_lines_cut_anywhere_by_the_network_arrive_whole(rig):
    data = line(sent_ms=1000, device="téléphone") + b"\r\n" + line(sent_ms=1001).rstrip()
    phone = rig.connect()
    for byte in data:
        phone.sendall(bytes([byte]))
    phone.close()
    until(lambda: len(rig.scans) == 2)
    assert ([scan.device for scan in rig.scans], rig.warnings) == (["téléphone", "pixel"], [])


@pytest.mark.parametrize(
    ("garbage", "cause"),
    [
        (b"\xff\x00 hello\n", "not JSON"),
        (b"[" * 50_000 + b"\n", "not JSON"),
        (line(v=2), "version 2"),
        (line(results=[{"bssid": "02:00:00"}]), "not a BSSID"),
        (line().replace(b'"sent_ms": 5000', b'"sent_ms": 1700000000000'), "same clock"),
    ],
    ids=range(5),
)
def test_a_bad_line_is_named_and_the_next_is_taken(rig, garbage, cause):
    assert rig.say(garbage, line()) == ""
    assert re.match(rf"127.0.0.1:\d+, line 1: .*{cause}", rig.warnings[0])
    assert len(rig.scans) == rig.bridge.counts["bad lines"] == 1


@given(st.binary(max_size=200))
def test_any_bytes_leave_the_bridge_serving(rig, data):
    served = len(rig.scans)
    assert rig.say(data, b"\n", line()) == ""
    assert len(rig.scans) == served + 1


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([b"x" * 70_000], "longer than the limit"),
        ([b"x\n"] * 100, "100 bad lines in a row"),
        ([line(f"phone{n}", results=[]) for n in range(33)], "32 devices on one connection"),
        ([b"POST / HTTP/1.1\r\n\r\n", line()], "not HTTP"),
    ],
    ids=range(4),
)
def test_a_connection_past_a_limit_is_told_why_and_others_are_served(rig, lines, reason):
    assert reason in refusal(rig.connect(*lines))
    rig.say(line("good"))
    assert [scan.device for scan in rig.scans if len(scan.ranges)] == ["good"]


def test_silent_connections_give_way_and_good_ones_do_not(rig, monkeypatch):
    monkeypatch.setattr(bridge_module, "MAX_CONNECTIONS", 2)
    stalled = rig.connect(b'{"v": 1, ')
    for count, device in enumerate("ab", 1):
        rig.connect(line(device))
        until(lambda count=count: len(rig.scans) == count)
    assert "limit of 2 connections" in refusal(stalled)
    assert "limit of 2 connections" in refusal(rig.connect())


def test_stalled_and_vanished_phones_are_dropped(rig, monkeypatch):
    monkeypatch.setattr(phone_link, "GREETING_TIMEOUT_S", 0.3)
    assert "no good line" in refusal(rig.connect(b"{"))
    monkeypatch.setattr(phone_link, "GREETING_TIMEOUT_S", 30.0)
    monkeypatch.setattr(phone_link, "IDLE_TIMEOUT_S", 0.3)
    assert "no line for" in refusal(rig.connect(line()))


def test_too_fast_a_phone_is_slowed_and_loses_nothing(rig, monkeypatch):
    monkeypatch.setattr(phone_link, "MAX_LINES_PER_S", 20)
    monkeypatch.setattr(phone_link, "BURST_S", 0.0)
    rig.say(*(line(sent_ms=1000 + n, distance_mm=n) for n in range(10)))
    assert [round(1000 * scan.ranges["range_m"][0]) for scan in rig.scans] == list(range(10))
    assert rig.warned("slowed to the limit")


def test_a_second_phone_of_one_name_is_refused_but_a_reconnection_is_not(rig, monkeypatch):
    monkeypatch.setattr(bridge_module, "HANDOVER_S", 0.7)
    first = rig.connect(line())
    until(lambda: rig.scans)
    twin = rig.connect(line(distance_mm=9000))
    until(lambda: first.sendall(line()) or rig.warnings)
    assert "another phone is connected as pixel" in refusal(twin)
    assert rig.say(line(distance_mm=7000)) == ""
    assert [r for scan in rig.scans for r in scan.ranges["range_m"]] == [4.2, 7.0]


def test_no_phone_and_a_silent_phone_are_told_apart(rig):
    assert rig.bridge.why_silent().startswith("no phone is connected")
    rig.connect()
    until(lambda: rig.bridge.why_silent().startswith("a phone is connected"))


def test_with_a_secret_only_phones_that_know_it_are_heard(start, secret_file):
    rig = start(secret_file=secret_file)
    assert "wrong or missing" in rig.say(line("stranger"))
    assert "wrong or missing" in rig.say(line("stranger", secret=SECRET.upper()))
    assert "first line" in rig.say(line("careless", secret=SECRET, results=[{"bssid": SECRET}]))
    assert rig.say(line(secret=SECRET), line(sent_ms=5500)) == ""
    assert [scan.device for scan in rig.scans] == ["pixel", "pixel"]
    assert not rig.warned(SECRET)


def test_a_short_or_misplaced_secret_is_refused_without_being_shown(tmp_path):
    (tmp_path / "short").write_text("hunter2")
    for path, cause in ((str(tmp_path / "short"), "needs 12"), ("hunter2", "cannot be read")):
        with pytest.raises(FtmError, match=cause) as error:
            PhoneBridge(Collector(), BridgeSettings(port=0, secret_file=path))
        assert "hunter2" not in str(error.value)


def test_a_port_in_use_is_named(rig):
    with pytest.raises(FtmError, match=f"cannot listen on 127.0.0.1:{rig.bridge.port}.*in use"):
        PhoneBridge(Collector(), BridgeSettings(port=rig.bridge.port))


def test_the_protocol_pages_vectors_give_the_ranges_that_it_lists(rig):
    page = PROTOCOL.read_text().partition("## Test vectors")[2]
    good, bad = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    listed = re.findall(r"^\| (\d) \| `(.*?)` \| (\w+) \| (.*?) \| (.*?) \| (\w+) \|$", page, re.M)
    rig.say(good.encode())
    assert (len(rig.scans), rig.warnings) == (good.count("\n"), [])
    assert listed == [
        (
            str(number),
            bssid_text(int(entry["bssid"])),
            RangeStatus(entry["status"]).name,
            *("NaN" if np.isnan(m) else f"{m:.3f}" for m in (entry["range_m"], entry["std_m"])),
            str(entry["two_sided"]).lower(),
        )
        for number, scan in enumerate(rig.scans, 1)
        for entry in scan.ranges
    ]
    rig.say(bad.encode())
    assert (len(rig.scans), len(rig.warnings)) == (good.count("\n"), bad.count("\n"))


def test_the_protocol_page_gives_each_getter_its_api_level():
    page = PROTOCOL.read_text().partition("## Result")[2].partition("\n## ")[0]
    levels = dict(re.findall(r"`((?:get|is)\w+)\(\)\S*` \| (\d*)", page))
    assert len(levels) == 12 and all(levels.values())
    assert (levels["is80211mcMeasurement"], levels["getMeasurementBandwidth"]) == ("31", "34")


def test_send_at_rate_0_keeps_the_walks_own_pace(rig, tmp_path):
    (tmp_path / "walk.jsonl").write_bytes(line(sent_ms=5000) + line(sent_ms=605_000))
    assert (
        main(["send", f"{tmp_path}/walk.jsonl", "--port", f"{rig.bridge.port}", "--rate", "0"]) == 0
    )
    assert rig.scans[1].stamp_s - rig.scans[0].stamp_s == pytest.approx(600, abs=1)
    assert rig.scans[1].stamp_s <= time.time()


def test_send_plays_each_device_at_its_pace_and_reports_a_refusal(
    start, secret_file, tmp_path, capsys
):
    rows = [f"{n / 10},{name},02:00:00:00:00:01,{n + 1}" for n in range(4) for name in "ab"]
    (tmp_path / "walk.csv").write_text("\n".join(["time_s,device,bssid,range_m", *rows]))
    rig = start(secret_file=secret_file)
    command = ["send", str(tmp_path / "walk.csv"), "--port", str(rig.bridge.port)]
    started_s = time.monotonic()
    assert main([*command, "--secret-file", secret_file]) == 0
    assert time.monotonic() - started_s >= 0.3
    for name in "ab":
        assert [s.ranges["range_m"][0] for s in rig.scans if s.device == name] == [1, 2, 3, 4]
    assert main([*command, "--rate", "0"]) == 2
    assert "the secret is wrong or missing" in capsys.readouterr().err
