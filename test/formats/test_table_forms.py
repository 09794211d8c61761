"""Tables in other units and shapes give the same values, by their titles or by the options."""

import math
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.recordings import A, B, listed, read_text, saved, table

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.formats.ranges.logs import LogParser
from ftm_localization.formats.ranges.ranges_csv import write_ranges
from ftm_localization.formats.recording import read_recording
from ftm_localization.formats.settings import DeviceSettings
from ftm_localization.formats.tables.cells import clock_time_s
from ftm_localization.model.scan import RangeStatus

NEW_YEAR_S = 1_767_225_600
LATER = NEW_YEAR_S + 0.5
FORMS = [
    ("Time (ms),AP MAC Address,Distance (mm)", f"{NEW_YEAR_S}500,{A},3048", ""),
    ("stamp_ns,mac,range_ft", f"{NEW_YEAR_S}500000000,{A},10", ""),
    ("Time [µs];Beacon;Distance in cm", f"{NEW_YEAR_S}500000;{A};304,8", ""),
    ("timestampMillis,bssid,distanceMm", f"{NEW_YEAR_S}500,{A},3048", ""),
    ("timestamp,bssid,range", f"2026-01-01T00:00:00.500Z,{A},3.048", ""),
    ("time_ms,bssid,range", f"2026-01-01 01:30:00.5+01:30,{A},3.048", ""),
    (f"time_s,{A},{B}", f"{LATER},3.048,", ""),
    (f"time,{B} (mm),{A} range (mm),{A} rssi", f"{LATER},,3048,-60", ""),
    ("Zeit,Sender,Weite", f"{NEW_YEAR_S}500,{A},120", "time=Zeit:ms, bssid=Sender,range=Weite:in"),
    ("time,bssid,range,Weite (cm)", f"{LATER},{A},99,304.8", "range=Weite (cm)"),
    ("time_s,bssid,range_m", f"{LATER},{A},3048", "range:mm"),
    (f"t,{A} RTT(mm),{B} RTT(mm),{A} RSS", f"{LATER},3048,,-60", "range=* RTT(mm)"),
]


@pytest.mark.parametrize(("header", "row", "columns"), FORMS, ids=[form[0] for form in FORMS])
def test_each_form_gives_the_same_range_in_a_file_and_live(tmp_path, header, row, columns):
    filed = read_text(tmp_path, table([row], header), settings=DeviceSettings(columns=columns))
    parser = LogParser(None, "pipe", columns)
    live = [*parser.feed(header), *parser.feed(row), *parser.finish()]
    assert listed([*filed, *live], "stamp_s", "bssid", "range_m") == [(LATER, A, 3.048)] * 2


def test_a_row_for_each_round_keeps_its_device_and_may_have_no_range(tmp_path):
    text = table(["0,cart,1,2", "1,cart,,", "2,phone,,3"], "time,device,1A01,1A02")
    scans = read_text(tmp_path, text)
    assert [scan.device for scan in scans] == ["cart", "phone"]
    assert listed(scans, "bssid", "range_m") == [("1A01", 1), ("1A02", 2), ("1A02", 3)]


def test_a_track_is_not_taken_for_a_column_for_each_ap(tmp_path):
    with pytest.raises(InputError, match="lacks bssid, range_m"):
        read_text(tmp_path, table(["0,1,2,3"], "time_s,x,y,yaw"))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("rang=Weite", "'rang' is none of the columns time_s, device"),
        ("range:yd", "'yd' is no unit of range_m, which can have: m"),
        ("range Weite", "is not NAME=TITLE"),
        ("std=Streuung", "lacks Streuung"),
    ],
)
def test_a_mistaken_option_is_named(tmp_path, columns, cause):
    with pytest.raises(FtmError, match=cause):
        text = table([f"0,{A},4"], "time,bssid,range")
        read_text(tmp_path, text, settings=DeviceSettings(columns=columns))


def test_a_logger_that_really_is_slow_can_say_so(tmp_path):
    text = table([f"{600 * n},{A},4" for n in range(30)], "time_s,bssid,range_m")
    assert len(read_text(tmp_path, text, settings=DeviceSettings(columns="time:s"))) == 30


def test_a_burst_with_no_success_is_a_failure_unless_it_was_not_counted(tmp_path):
    rows = [f"0,{A},4,8,7", f"1,{A},0.5,8,0", f"2,{A},0.5,,0", f"3,{A},4,0,0", f"4,{A},4,8,"]
    scans = read_text(tmp_path, table(rows, "time_s,bssid,range_m,attempted,successful"))
    write_ranges(tmp_path / "again.csv", scans)
    for read in (scans, read_recording([tmp_path / "again.csv"])):
        failed = [status == RangeStatus.FAILED for (status,) in listed(read, "status")]
        assert failed == [False, True, True, False, False]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("AP,X (ft),y_mm,Height [cm]\n1A01,10,2000,250\n", ""),
        ("Nr,Ost,Nord,z\n1A01,10,2,250\n", "bssid=Nr,x=Ost:ft,y=Nord,z:cm"),
        ("- {bssid: 1A01, x_ft: 10, y_mm: 2000, height_cm: 250}\n", ""),
    ],
)
def test_a_survey_may_be_in_other_units(tmp_path, text, columns):
    (ap,) = read_map(saved(tmp_path, text, "survey"), columns).access_points
    assert (ap.bssid, (*ap.survey, ap.z)) == ("1A01", pytest.approx((3.048, 2, 2.5)))


@pytest.mark.parametrize(
    ("header", "columns"),
    [("time_ms,x_mm,y_mm,Yaw (°)", ""), ("t,x,y,Kurs", "time:ms,x:mm,y:mm,yaw=Kurs:deg")],
)
def test_odometry_may_be_in_other_units(tmp_path, header, columns):
    odometry = saved(tmp_path, table(["0,0,0,80", "1000,500,0,100"], header), "odom.csv")
    text, settings = f"time,bssid,range\n0.5,{A},4", DeviceSettings(odom_columns=columns)
    scans = read_text(tmp_path, text, odometry=odometry, settings=settings)
    (scan,) = (scan for scan in scans if len(scan.ranges))
    assert scan.odometry == pytest.approx((0.25, 0, math.pi / 2), abs=0.03)


@given(st.datetimes(datetime(1971, 1, 1), datetime(2200, 1, 1)), st.integers(-720, 720))
def test_any_iso_time_is_read_to_the_microsecond(moment, zone_min):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=zone_min)))
    assert clock_time_s(moment.isoformat()) == pytest.approx(moment.timestamp(), abs=2e-6, rel=0)


def test_the_line_about_the_phone_that_ends_a_wifirttscanx_log_is_passed_over(tmp_path):
    log = table(
        [f"2025-03-04,10-00-00.5,1.0,9.4,0.1,7,{A},", "AB1.01,Maker,Model,34,14,REL"],
        "Date,Time,Truth,Distance,St Dev,Successes,BSSID,",
    )
    assert listed(read_text(tmp_path, log + log), "range_m") == [(9.4,)]
