"""The logs of phones, iw, ESP32s and Android apps, from files and line by line."""

import contextlib
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.recordings import A, B, content, full_scan, listed, read_text, table, walk_rows

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import MAX_LINE_CHARS
from ftm_localization.formats.ranges.logs import LogParser
from ftm_localization.formats.ranges.phone import MAX_RESULTS, parse_phone_line, phone_line
from ftm_localization.formats.ranges.phone_log import PhoneReader
from ftm_localization.model.scan import ranges_of


def phone(sent_ms, *results):
    return json.dumps({"v": 1, "device": "p", "sent_ms": sent_ms, "results": results, "os": 15})


def result(bssid, timestamp_ms, distance_mm, **more):
    return dict(bssid=bssid, status=0, timestamp_ms=timestamp_ms, distance_mm=distance_mm, **more)


CACHED = result(A.upper(), 60_000, 7250, std_mm=125, rssi=-48)
LOGS = {
    "phone": "\n".join(
        [
            phone(60_040, CACHED, {"bssid": B, "status": 2}),
            phone(60_840, CACHED, result(B, 60_800, -400, std_mm=0)),
        ]
    ),
    "iw": f"""wdev 0x2 (phy #1): Peer measurements (cookie 31):
  Peer {A}: status=0 (SUCCESS) @60000000000 tsf=0
    FTM
      RSSI_AVG: 4294967248
      DIST_AVG: 7250
      DIST_VARIANCE: 15625
  Peer {B}: status=3 (FAILURE) @60000000000 tsf=0
    FTM failed: PEER_NOT_CAPABLE (4)
wdev 0x2 (phy #1): peer measurement complete
wdev 0x2 (phy #1): Peer measurements (cookie 32):
\tPeer {B}: status=0 (SUCCESS) @60800000000
\t\tFTM
\t\t\tRTT_AVG: -2669
""",
    "esp": f"""rst:0x1 (POWERON),boot:0x8 (SPI_FAST_FLASH_BOOT)
I (900) ftm_station: Estimated RTT - 9 nSec, Estimated Distance - 1.35 meters
Starting FTM with {A} on channel 11
W (60000) wifi:FTM session ends with 15 valid readings out of 16, Avg raw RTT: 60.1 nSec, Avg RSSI: -48
\x1b[0;32mI (60000) ftm_station: Estimated RTT - 48 nSec, Estimated Distance - 7.25 meters\x1b[0m
I (61700) ftm_station: FTM procedure with Peer({B}) failed! (Status - 3)
W (61800) wifi:Starting FTM session with {B} in 0.100 Sec
I (63400) ftm_station: Estimated RTT - 3 nSec, Estimated Distance - 0.45 meters
""",  # noqa: E501
    "wifirttscan": f"""#<Time(ms)>,<AP-MAC>,<True Range(m)>,<Est. Range(m)>,<Successes#>,<RSSI(dBm)>
60000, {A}, 7.0, 7.25, 6, -48
60800, {A}, 7.0, 0.0, 0, 0
""",
    "wifirttscanx": f"""Date,Time,Truth,Distance,St Dev,Successes,RSSI(range),BSSID,SSID,
1970-01-01,23-59-59.500,7.0,7.25,0.125,6,-48,{A},"lab, 2nd floor",1,2,3,
1970-01-01,12-00-00.000,*,0,0,0,0,{B}
1970-01-02,00-00-00.300,7.0,-0.4,0,1,-30,{B}
""",
    "intel": "60.0, 1.0, 2.0, 1.4, 7.25, 8.0, 2.0, 2.2, 11\n60.8, 1.5, 2.0, 1.4, 3.5, 5, 2, 2, 3",
    "csv": table(walk_rows(1, start_s=60, aps=[A])),
}
# The time, BSSID, status, range, deviation and RSSI of each.
RANGES = {
    "phone": [
        (60, A, 0, 7.25, 0.125, -48),
        (60, B, 2, None, None, None),
        (60.8, B, 0, -0.4, None, None),
    ],
    "iw": [
        (60, A, 0, 7.25, 0.125, -48),
        (60, B, 2, None, None, None),
        (60.8, B, 0, -0.4001, None, None),
    ],
    "esp": [
        (60, A, 0, 7.25, None, -48),
        (61.7, B, 1, None, None, None),
        (63.4, B, 0, 0.45, None, None),
    ],
    "wifirttscan": [(60, A, 0, 7.25, None, -48), (60.8, A, 1, None, None, 0)],
    "wifirttscanx": [(86399.5, A, 0, 7.25, 0.125, -48), (86400.3, B, 0, -0.4, None, -30)],
    "intel": [
        (60, "02:00:00:00:00:0b", 0, 7.25, None, None),
        (60.8, "02:00:00:00:00:03", 0, 3.5, None, None),
    ],
    "csv": [(60, A, 0, 3, 0.25, -50)],
}
COLUMNS = ("stamp_s", "bssid", "status", "range_m", "std_m", "rssi_dbm")


def fed(parser, lines):
    scans = []
    for line in lines:
        with contextlib.suppress(InputError):
            scans += parser.feed(line)
    return scans + parser.finish()


@pytest.mark.parametrize("named", [False, True], ids=["detected", "named"])
@pytest.mark.parametrize("format", LOGS)
def test_a_log_gives_its_ranges_from_a_file_and_from_a_pipe(tmp_path, format, named):
    given_format = format if named else None
    filed = read_text(tmp_path, LOGS[format], format=given_format)
    live = fed(LogParser(given_format, "pipe"), LOGS[format].splitlines(keepends=True))
    assert listed(filed, *COLUMNS) == listed(live, *COLUMNS) == RANGES[format]


def test_a_console_copied_from_a_web_page_gives_the_same_ranges(tmp_path):
    copied = read_text(tmp_path, LOGS["esp"].replace(" ", "\N{NO-BREAK SPACE}"))
    assert listed(copied, *COLUMNS) == RANGES["esp"]


@pytest.mark.parametrize(("format", "lines"), [("phone", 1), ("iw", 9), ("esp", 5)])
def test_a_live_scan_comes_with_the_line_that_ends_its_round(format, lines):
    parser = LogParser(None, "pipe")
    counts = [len(parser.feed(line)) for line in LOGS[format].splitlines()[:lines]]
    assert counts == [0] * (lines - 1) + [1]


def test_a_phone_that_hears_nothing_gives_an_empty_scan():
    (scan,) = LogParser(None, "pipe").feed(phone(5000))
    assert (scan.device, scan.stamp_s, len(scan.ranges)) == ("p", 5.0, 0)


def test_times_in_a_log_go_on_rising_through_a_reboot(tmp_path):
    times_ms = [*range(900_000, 910_000, 500), *range(30_000, 40_000, 500)]
    lines = [phone(ms, result(A, ms, 1000 + n)) for n, ms in enumerate(times_ms)]
    ranges = listed(read_text(tmp_path, "\n".join(lines)), "stamp_s", "range_m")
    assert [range_m for _, range_m in ranges] == [round(1 + n / 1000, 3) for n in range(40)]
    assert [stamp_s for stamp_s, _ in ranges[19:22]] == [909.5, 969.5, 970.0]


def test_the_error_of_iw_is_passed_on(tmp_path):
    with pytest.raises(InputError, match=r":1: iw: command failed: Operation not permitted"):
        read_text(tmp_path, "command failed: Operation not permitted (-1)\n")


def test_a_log_of_another_format_than_the_one_named_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no ranges in the format iw"):
        read_text(tmp_path, LOGS["esp"], format="iw")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"secret": "hunter2", ', "not JSON"),
        ('{"v": 2, "results": []}', "version 2 is not supported"),
        ('{"secret": ["hunter2"], "sent_ms": 1, "results": []}', '"secret" must be text'),
        ('{"results": ' + "[" * 30_000, "not JSON"),
        ('{"results": []}', '"sent_ms" is missing'),
        (phone(1, {"bssid": A, "status": 0}), 'needs "distance_mm"'),
        (phone(1, result(A, 1, "4 m")), '"distance_mm" must be a number'),
        (phone(10**400), "too large"),
        (phone(1, *[CACHED] * (MAX_RESULTS + 1)), "more than the limit"),
        ("x" * (MAX_LINE_CHARS + 1), "longer than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_named_and_the_next_is_read(line, cause):
    parser = LogParser("phone", "pipe")
    parser.feed(phone(1))
    with pytest.raises(InputError, match=f"^pipe:2: .*{re.escape(cause)}") as raised:
        parser.feed(line)
    assert "hunter2" not in str(raised.value)
    assert listed(parser.feed(phone(60_040, CACHED)), "range_m") == [(7.25,)]


def test_a_scan_sent_as_a_phone_line_arrives_to_the_millisecond():
    scan = full_scan()
    line = parse_phone_line(phone_line(scan, secret="hunter2"))
    names = ("bssid", "status", "range_m", "std_m", "attempted", "bandwidth_mhz", "two_sided")
    assert listed(PhoneReader().scans(line), *names) == listed([scan], *names)
    assert line.rows[0].stamp_s == pytest.approx(scan.ranges["stamp_s"][0], abs=1e-3)
    assert (line.device, line.sent_s, line.secret) == ("cart", scan.stamp_s, "hunter2")
    assert "hunter2" not in repr(line)


DAMAGE = st.one_of(
    st.binary(max_size=12),
    st.sampled_from([b"nan", b"-inf", b"1e999", b"9" * 30, b"null", b'"', b"\n", b",", b"[", b"-"]),
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", LOGS)
@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 9), DAMAGE), max_size=3))
def test_any_bytes_give_ranges_or_a_clear_error(tmp_path, format, edits):
    data = LOGS[format].encode()
    for place, removed, added in edits:
        start = len(data) * place // 1000
        data = data[:start] + added + data[start + removed :]
    scans = fed(LogParser(format, "pipe"), data.decode(errors="replace").split("\n"))
    try:
        scans += read_text(tmp_path, data)
    except InputError as error:
        assert re.fullmatch(r".*ranges\.csv(:\d+)?: \S.*", str(error))
    assert (abs(ranges_of(scans)["stamp_s"]) < 1e12).all()


@given(st.binary(max_size=200))
def test_noise_before_a_log_changes_nothing(tmp_path, noise):
    noisy = b"~" + noise.replace(b"\n", b"").replace(b"\r", b"") + b"\n" + LOGS["esp"].encode()
    assert content(read_text(tmp_path, noisy)) == content(read_text(tmp_path, LOGS["esp"]))
