"""How rows become scans, and files become runs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.recordings import HEADER, A, B, C, content, listed, read_text, saved, table, walk_rows

from ftm_localization.formats.ranges.logs import LogParser
from ftm_localization.formats.recording import read_recording
from ftm_localization.formats.settings import DeviceSettings
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.scan import MAX_SCAN_DURATION_S


def rows_at(times_s, aps):
    return [f"{t},cart,{bssid_text(ap)},{n + 1},," for n, (t, ap) in enumerate(zip(times_s, aps))]


@pytest.mark.parametrize(
    ("times_s", "aps", "sizes"),
    [
        ([0, 0.02, 0.04, 0.06, 0.08], [1, 2, 3, 2, 1], [3, 2]),
        ([0, 0.02, 0.6, 0.62], [1, 2, 3, 4], [2, 2]),
        (np.arange(7) / 4, range(7), [5, 2]),
        ([0, 0, 0.2, 0.2, 0.2], [1, 2, 3, 1, 2], [2, 3]),
        ([0, 1.7, 3.4], [1, 2, 3], [1, 1, 1]),
    ],
    ids=["an AP repeats", "a clear gap", "one second", "rounds that share a time", "one at a time"],
)
def test_a_scan_ends_at(tmp_path, times_s, aps, sizes):
    scans = read_text(tmp_path, table(rows_at(times_s, aps)))
    assert [len(scan.ranges) for scan in scans] == sizes
    assert [scan.stamp_s for scan in scans] == [times_s[end - 1] for end in np.cumsum(sizes)]
    assert [scan.sequence for scan in scans] == list(range(len(sizes)))


STEPS = st.lists(
    st.tuples(
        st.sampled_from([0, 0.01, 0.1, 0.28, 0.5, 3]), st.integers(1, 9), st.sampled_from("ab")
    ),
    min_size=1,
    max_size=60,
)


def timed_rows(steps):
    times_s = np.cumsum([step for step, _, _ in steps]).round(2)
    return times_s, [
        f"{time_s},{device},{bssid_text(ap)},{n + 1},,"
        for n, (time_s, (_, ap, device)) in enumerate(zip(times_s, steps))
    ]


@given(STEPS, st.floats(0, 1))
def test_scans_hold_every_row_and_never_depend_on_later_ones(tmp_path, steps, share):
    times_s, rows = timed_rows([(0.01, 1, "a"), (0.01, 2, "a"), *steps])
    scans = read_text(tmp_path, table(rows))
    assert sorted(r for s in scans for r in s.ranges["range_m"]) == list(range(1, len(rows) + 1))
    assert [scan.stamp_s for scan in scans] == sorted(scan.stamp_s for scan in scans)
    for scan in scans:
        assert len(set(scan.ranges["bssid"])) == len(scan.ranges)
        assert np.ptp(scan.ranges["stamp_s"]) <= MAX_SCAN_DURATION_S
    kept = 2 + int(share * len(steps))
    short = read_text(tmp_path, table(rows[:kept]))
    before, after = (
        [s for s in run if s.stamp_s < times_s[kept - 1] - 1] for run in (scans, short)
    )
    assert content(before) == content(after)


@given(STEPS)
def test_a_live_source_gives_the_scans_of_its_file(tmp_path, steps):
    _, rows = timed_rows([(step + 0.01, ap, device) for step, ap, device in steps])
    parser = LogParser(None, "pipe")
    live = [scan for line in [HEADER, *rows] for scan in parser.feed(line)] + parser.finish()
    filed = read_text(tmp_path, table(rows))
    assert sorted(content(live, "run_id", "sequence")) == sorted(
        content(filed, "run_id", "sequence")
    )


def test_a_live_source_goes_on_after_its_clock_restarts():
    parser = LogParser(None, "pipe")
    lines = [HEADER, *walk_rows(2, start_s=900), *walk_rows(2)]
    scans = [scan for line in lines for scan in parser.feed(line)] + parser.finish()
    assert [scan.stamp_s for scan in scans] == [900.04, 900.54, 0.04, 0.54]


def test_a_run_id_follows_the_content_and_not_the_name(tmp_path):
    def run_id(rows, name):
        (only,) = {scan.run_id for scan in read_recording([saved(tmp_path, table(rows), name)])}
        return only

    assert run_id(walk_rows(), "a.csv") == run_id(walk_rows(), "b.csv")
    assert run_id(walk_rows(), "a.csv") != run_id(walk_rows(first_m=9.0), "a.csv")


@pytest.mark.parametrize("one_file", [False, True])
def test_recordings_that_overlap_in_time_stay_apart(tmp_path, one_file):
    walks = [walk_rows(60), walk_rows(60, start_s=0.1, first_m=9.0)]
    paths = [saved(tmp_path, table(rows), f"{n}.csv") for n, rows in enumerate(walks)]
    together = read_recording([saved(tmp_path, table(walks[0] + walks[1]))] if one_file else paths)
    assert content(together) == content(read_recording(paths[:1]) + read_recording(paths[1:]))
    assert len({scan.run_id for scan in together}) == 2


@pytest.mark.parametrize(
    "parts",
    [
        lambda rows: [[row for row in rows if ap in row] for ap in (C, A, B)],
        lambda rows: [rows[31:], rows[:31]],
        lambda rows: [rows, rows],
    ],
    ids=["one AP a file", "split in time", "given twice"],
)
def test_the_files_of_one_recording_make_one_run(tmp_path, parts):
    rows = walk_rows()
    paths = [saved(tmp_path, table(part), f"{n}.csv") for n, part in enumerate(parts(rows))]
    assert content(read_recording(paths)) == content(read_text(tmp_path, table(rows)))


def test_devices_in_separate_files_are_merged_by_time(tmp_path):
    paths = [
        saved(tmp_path, table(walk_rows(2, start_s, device)), f"{device}.csv")
        for start_s, device in ((0.1, "a"), (0.0, "b"))
    ]
    assert [scan.device for scan in read_recording(paths)] == ["b", "a", "b", "a"]


def test_settings_fill_in_what_scans_lack_or_hold_for_the_device_named(tmp_path):
    rows = [f"0,cart,{A},4,0.3", f"1,phone,{A},4,", f"2,,{A},4,"]
    text = table(rows, "time_s,device,bssid,range_m,antenna_height")

    def heights(**settings):
        scans = read_text(tmp_path, text, settings=DeviceSettings(**settings))
        return [(scan.device, str(scan.height_m)) for scan in scans]

    assert heights(device_height=1.5) == [("cart", "0.3"), ("phone", "1.5"), ("device", "1.5")]
    assert heights(device="cart", device_height=1.5) == [
        ("cart", "1.5"),
        ("phone", "nan"),
        ("cart", "1.5"),
    ]


def test_real_recordings_cut_short_keep_their_earlier_scans(tmp_path, cases):
    driven = sorted(path.parent for path in cases.glob("*/odom.csv"))
    assert driven
    for case in driven:
        whole = read_recording([case / "ranges.csv"], odometry=case / "odom.csv")
        cut_s = whole[len(whole) // 4].stamp_s
        for name in ("ranges.csv", "odom.csv"):
            header, *rows = (case / name).read_text().splitlines()
            kept = [row for row in rows if float(row.partition(",")[0]) <= cut_s]
            saved(tmp_path, table(kept, header), name)
        short = read_recording([tmp_path / "ranges.csv"], odometry=tmp_path / "odom.csv")
        before, after = ([s for s in scans if s.stamp_s <= cut_s - 2] for scans in (whole, short))
        assert content(before) == content(after)
        assert {scan.odometry_segment for scan in whole} == {0}


@pytest.mark.parametrize("count", [17, 18, 100])
def test_any_number_of_recordings_joined_in_one_file_stay_apart(tmp_path, count):
    rows = [row for n in range(count) for row in walk_rows(30, first_m=3 + n / 10)]
    assert len({scan.run_id for scan in read_text(tmp_path, table(rows))}) == count


@pytest.mark.parametrize("order", ["shuffled", "by signal"])
def test_one_recording_in_another_order_stays_one(tmp_path, order):
    rng = np.random.default_rng(0)
    rows = [f"{row.rpartition(',')[0]},{rng.integers(-70, -55)}" for row in walk_rows(300)]
    other = rng.permutation(rows) if order == "shuffled" else sorted(rows, key=lambda r: r[-3:])
    expected = listed(read_text(tmp_path, table(rows)), "stamp_s", "range_m")
    assert listed(read_text(tmp_path, table(other)), "stamp_s", "range_m") == expected


def test_a_last_row_that_was_cut_short_is_passed_over_with_a_warning(tmp_path, caplog):
    text = table(walk_rows(2))
    assert content(read_text(tmp_path, f"{text}1.5,cart,{A},1")) == content(
        read_text(tmp_path, text)
    )
    assert "ranges.csv:8: is cut short" in caplog.text
