"""`ftm convert`."""

import subprocess
import sys

import pytest
from support.recordings import A, B, content, saved, table, walk_rows

from benchmarks.bench_files import time_maps, time_recordings
from ftm_localization.cli.main import main
from ftm_localization.formats.recording import read_recording


def convert(*arguments):
    return main(["convert", *map(str, arguments)])


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_a_table_goes_to_a_bag_and_back(tmp_path, storage):
    source = saved(tmp_path, table(walk_rows()))
    assert convert(source, "-o", tmp_path / "bag", "--storage", storage) == 0
    assert convert(tmp_path / "bag", "-o", tmp_path / "back.csv") == 0
    assert content(read_recording([tmp_path / "back.csv"])) == content(read_recording([source]))


def test_failed_attempts_get_rows_when_asked_for_and_are_counted_otherwise(tmp_path, capsys):
    source = saved(tmp_path, table([f"1,cart,{A},4,,", f"1,cart,{B},,,"]))
    output = tmp_path / "out.csv"
    convert(source, "-o", output)
    assert output.read_text() == table([f"1,cart,{A},4,,"])
    assert "without 1 failed" in capsys.readouterr().out
    output.unlink()
    convert(source, "-o", output, "--failures")
    assert output.read_text().splitlines()[1:] == [f"1,cart,{A},4,,,0", f"1,cart,{B},,,,1"]


def test_intels_file_gives_ranges_aps_and_truth(tmp_path):
    rows = (
        "5.0, 1.0, 2.0, 1.4, 7.25, 8.0, 2.5, 2.2, 11\n5.5, 1.5, 2.0, 1.4, 6.5, 8.0, 2.5, 2.2, 11\n"
    )
    assert convert(saved(tmp_path, rows, "db.csv"), "-o", tmp_path / "run.csv") == 0
    assert "5.5,device,02:00:00:00:00:0b,6.5,," in (tmp_path / "run.csv").read_text()
    assert (tmp_path / "run_aps.csv").read_text() == "bssid,x,y,z\n02:00:00:00:00:0b,8,2.5,2.2\n"
    assert (tmp_path / "run_truth.csv").read_text().endswith("5,device,1,2,\n5.5,device,1.5,2,\n")


def test_a_log_is_read_from_standard_input(tmp_path):
    command = [sys.executable, "-m", "ftm_localization.cli.main", "convert", "-"]
    text = table([f"1,cart,{A},4,,"])
    subprocess.run([*command, "-o", tmp_path / "out.csv"], input=text, text=True, check=True)
    assert (tmp_path / "out.csv").read_text() == text


def test_bad_input_gives_one_line_and_destroys_nothing(tmp_path, capsys):
    text = table([f"1,cart,{A},far,,"])
    source, output = saved(tmp_path, text), tmp_path / "out.csv"
    assert convert(source, "-o", output) == convert(source, "-o", source) == 2
    first, second = capsys.readouterr().err.splitlines()
    assert first.endswith("ranges.csv:2: range_m: 'far' is not a number")
    assert "is also an input" in second
    assert (source.read_text(), output.exists()) == (text, False)


def test_the_benchmark_of_files_runs(tmp_path, capsys):
    time_recordings(tmp_path, 400)
    time_maps(tmp_path / "map.yaml", 10)
    assert capsys.readouterr().out.count(" s | ") == 6
