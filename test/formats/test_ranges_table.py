"""A ranges CSV, as we write it and as people save it."""

import csv
import dataclasses
import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.recordings import (
    HEADER,
    A,
    B,
    C,
    content,
    full_scan,
    listed,
    read_text,
    saved,
    table,
    walk_rows,
)

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import MAX_DEVICES, MAX_LINE_CHARS, MAX_RUNS, device_name
from ftm_localization.formats.ranges.ranges_csv import write_ranges
from ftm_localization.formats.recording import read_recording
from ftm_localization.formats.tables.cells import Numbers
from ftm_localization.formats.tables.column import Column
from ftm_localization.formats.tables.header import HeaderSearch
from ftm_localization.formats.tables.table import Table
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.scan import RangeStatus
from ftm_localization.model.screening import MAX_APS


def each_line(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines())


def with_rows(change):
    return lambda text: table(change(text.splitlines()[1:]))


SAVED_AS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "aligned with spaces": lambda text: text.replace(",", "   "),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no last line end": str.rstrip,
    "a title": lambda text: "Range over time for each BSSID\n3 May, hall B\n,,,\nsep=,\n" + text,
    "empty rows and comments": lambda text: text.replace("\n1.5", "\n\n,,,,,\n# turn\n1.5"),
    "a closing row of empty cells": lambda text: text + ",,,,,\n",
    "all quoted": each_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "columns reversed": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "an extra column": each_line(lambda line: f"note,{line},"),
    "BSSIDs as Windows shows them": lambda text: text.replace(A, A.upper().replace(":", "-")),
    "a typed header": lambda t: t.replace(HEADER, "Time (s),Device,MAC,Range [m],STD,RSSI (dBm)"),
    "exponents": lambda text: text.replace(",0.25,", ",2.5E-01,"),
    "newest first": with_rows(lambda rows: rows[::-1]),
    "sorted by AP": with_rows(lambda rows: sorted(rows, key=lambda row: row.split(",")[2])),
    "every row twice": with_rows(lambda rows: [row for row in rows for _ in range(2)]),
    "two files joined": with_rows(lambda rows: [*rows[:9], HEADER, *rows[9:]]),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_same_scans(tmp_path, way):
    clean = table(walk_rows(5))
    expected = read_text(tmp_path, clean)
    assert listed(expected, "stamp_s", "bssid", "range_m", "std_m", "rssi_dbm")[4] == (
        (0.52, B, 4.125, 0.25, -51)
    )
    assert content(read_text(tmp_path, SAVED_AS[way](clean)), "run_id") == content(
        expected, "run_id"
    )


def test_odd_readings_reach_the_screen_as_they_are(tmp_path):
    values = ["-4500", "300", "-0.4", "inf", "nan", "", "2412.7", "5", "6", "7"]
    rows = [f"{n},{A},{value},0" for n, value in enumerate(values)]
    scans = read_text(tmp_path, table(rows, "time_s,bssid,range_m,std_m"))
    assert listed(scans, "range_m", "status", "std_m")[:7] == [
        *((value, RangeStatus.SUCCESS, None) for value in (-4500, 300, -0.4, np.inf)),
        *[(None, RangeStatus.FAILED, None)] * 2,
        (2412.7, RangeStatus.SUCCESS, None),
    ]


@pytest.mark.parametrize("rows_before", [2, 30_000])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"9,cart,{A},far,,", "range_m: 'far' is not a number"),
        ("9,cart,0a:1b:2c,4,,", "bssid: '0a:1b:2c' is not a BSSID"),
        ("9,cart,Total,4,,", "bssid: 'Total' is not a BSSID like the others"),
        (f"1/2/2026 10:00:00,cart,{A},4,,", "time_s: '1/2/2026 10:00:00' is not a time such as"),
        (f",cart,{A},4,,", "time_s has no value"),
        (f"1750000000000,cart,{A},4,,", "time_s is 1.75e+12, which is far too large"),
        (f"9,cart,{A},4,25,0,3,-60", "8 cells under a header of 6"),
        (f'9,"cart,{A},4,,', "a quote is never closed"),
        (f"9,Cart,{A},4,,", "device: 'Cart' and 'cart' may be one device or two"),
        ("bssid,time_s,range_m", "a second header has other columns"),
        ("x" * (MAX_LINE_CHARS + 1), "the line is longer than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_is_named_with_its_line(tmp_path, rows_before, row, cause):
    good = f"1,cart,{A},4.5,0.25,-60"
    with pytest.raises(InputError, match=re.escape(f"ranges.csv:{rows_before + 2}: {cause}")):
        read_text(tmp_path, table([*[good] * rows_before, row, good]))


def many(count, row):
    return table([row(n) for n in range(count)], "time_s,device,bssid,range_m")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (table([]), "holds no ranges"),
        ("\n".join(walk_rows()), "needs a header with time_s, bssid and range_m"),
        (
            table(walk_rows()).replace("range_m", "range_yd"),
            "lacks range_m.*--columns range_m=TITLE:UNIT",
        ),
        (table(walk_rows()).replace("std_m", "Range_M"), "two columns named"),
        (table(walk_rows()).encode("utf-16"), "save it as UTF-8"),
        (table(walk_rows(device="Büro")).encode("cp1252"), "save it as UTF-8"),
        (many(30, lambda n: f"{n},a,{A},{900 + 700 * n}"), "looks like millimetres"),
        (many(30, lambda n: f"{500 * n},a,{A},5"), "look like milliseconds"),
        (many(30, lambda n: f"{500.25 * n},a,{A},5"), "look like milliseconds"),
        (many(30, lambda n: f"{46023 + n / 86400},a,{A},5"), "days.*--columns time:days"),
        (many(30, lambda n: f"{n},a,{A},{90 + 7 * n}"), "looks like millimetres or centimetres"),
        (many(30, lambda n: f"{n},a,{A},{-50 - n}"), "looks like a signal strength"),
        (many(30, lambda n: f"1.75E+09,a,{A},{n}"), "every range has the same time"),
        (many(2, lambda n: f'"1,00{n}",a,{A},4.5'), "could have decimals or thousands"),
        (f'time,bssid,range_mm\n1,{A},950\n2,{A},"7,310"\n', ":3: .*decimals or thousands"),
        (f"time_ms;bssid;range\n1.500;{A};4\n1.000.500;{A};4\n", "decimals or thousands"),
        (many(MAX_DEVICES + 1, lambda n: f"{n},d{n},{A},5"), "limit of 1000 devices"),
        (many(MAX_APS + 1, lambda n: f"{n},a,{bssid_text(n)},5"), "limit of 2000 APs"),
        (table(walk_rows(), HEADER + ",spare" * 500), "limit of 500 columns"),
        ("title\n" * 2000 + table(walk_rows()), "none of the formats"),
        (("word " * 10_000 + "\n") * 4 + table(walk_rows()), "none of the formats"),
        (many(MAX_RUNS + 1, lambda n: f"{n},{n},{A},5").replace("device", "run_id"), "2000 runs"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"ranges.csv.*{cause}"):
        read_text(tmp_path, text)


def test_one_sided_ranges_are_not_taken_for_millimetres(tmp_path):
    rows = walk_rows(aps=[A, B, C], first_m=2400.0)
    assert len(read_text(tmp_path, table(rows))) == 20


def test_a_file_with_no_line_ends_is_refused_without_being_read():
    with pytest.raises(InputError, match="/dev/zero:1: the line is longer"):
        read_recording(["/dev/zero"])


def test_every_field_of_a_scan_survives_the_table(tmp_path):
    scans = [dataclasses.replace(full_scan(n), run_id=run) for run in "ab" for n in range(2)]
    write_ranges(tmp_path / "out.csv", scans)
    assert content(read_recording([tmp_path / "out.csv"])) == content(scans)


@given(st.text("=+-@'\",; a1é", min_size=1, max_size=6).map(device_name))
def test_a_name_stays_text_in_a_spreadsheet_and_comes_back_whole(tmp_path, name):
    path = tmp_path / "out.csv"
    write_ranges(path, [full_scan(device=name)])
    text = path.read_text(encoding="utf-8")
    assert next(csv.DictReader(io.StringIO(text)))["device"][0] not in "=+-@"
    assert read_recording([path])[0].device == name


NUMBER_CELLS = st.one_of(
    st.decimals(-1e10, 1e10, places=6).map(str),
    st.floats().map(repr),
    st.integers(-(10**19), 10**19).map(str),
    st.sampled_from(["", " ", "-0", ".5", "5.", " 7", "7 ", "+1", "n/a", "-"]),
)


@given(st.lists(NUMBER_CELLS, min_size=1, max_size=30))
def test_a_column_has_the_numbers_of_its_cells(cells):
    table = Table(HeaderSearch([Column("name", required=True, read=len), Column("value")]))
    columns = table.read("\n".join(["name,value", *(f"x,{cell}" for cell in cells)]), 1)
    assert repr(columns["value"].tolist()) == repr([Numbers()(cell) for cell in cells])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: cannot be read: No such file"):
        read_recording([saved(tmp_path, table(walk_rows())), tmp_path / "absent.csv"])
