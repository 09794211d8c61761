"""What every command shares: help, one-line errors, safe outputs and quiet pipes."""

import contextlib
import os
import pty
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from support.commands import ftm

from ftm_localization.cli.main import VERBS, build_parser

FTM = [sys.executable, "-m", "ftm_localization.cli.main"]
ROOT = Path(__file__).parents[2]
LEARN = "learn ranges.csv --anchors anchors.csv"


@pytest.fixture
def site(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert ftm("simulate --duration 10 -o .") == 0
    capsys.readouterr()
    return tmp_path


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_an_example_that_parses(verb, capsys):
    assert ftm(f"{verb} --help") == 0
    shown = capsys.readouterr().out
    examples = import_module(f"ftm_localization.cli.{verb}").EXAMPLE.splitlines()
    assert examples
    for example in examples:
        assert example in shown
        assert build_parser().parse_args(shlex.split(example, comments=True)[1:]).verb == verb


@pytest.mark.parametrize(("arguments", "status"), [("--help", 0), ("learn -h", 0), ("learn", 2)])
def test_help_and_usage_errors_import_nothing_heavy(arguments, status):
    command = [FTM[0], "-X", "importtime", *FTM[1:], *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == status
    assert "argparse" in imported
    assert not imported & {"scipy", "torch", "matplotlib", "rclpy"}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "required"),
        ("learn ranges.csv", "--output"),
        ("learn absent.csv -o map.yaml", "absent.csv"),
        ("learn 'two\nlines.csv' -o map.yaml", r"two\nlines.csv"),
        (f"{LEARN} --method best -o map.yaml", "joint"),
        (f"{LEARN} --solve-period nan -o map.yaml", "solve_period must be from"),
        ("learn ranges.csv --anchors truth.csv -o map.yaml", "truth.csv"),
        (f"{LEARN} -o ranges.csv", "also an input"),
        (f"{LEARN} -o ./sub/../anchors.csv", "also an input"),
        (f"{LEARN} -o aps.csv", "not a learned map"),
        (f"{LEARN} -o sub/../truth.csv", "not a learned map"),
        (f"{LEARN} -o map.csv", "end its name in .yaml"),
        (f"{LEARN} --device phone --device-height 0.3 -o map.yaml", "only of phone1"),
        (f"{LEARN} -o .", "is a folder"),
        ("learn absent.csv -o aps.csv/map.yaml", "cannot write"),
        ("locate ranges.csv --map aps.csv -o aps.csv", "also an input"),
        ("replay ranges.csv -o same --track same", "two outputs"),
        ("report ranges.csv --map aps.csv --true-track truth.csv -o truth.csv", "also an input"),
        ("report ranges.csv --map aps.csv --floor-plan aps.csv -o r.html", "not a map_server map"),
        ("simulate -o .", "may be real data"),
        ("simulate --phones 0 -o other", "at least one phone"),
        ("simulate --aps 3 -o other", "cannot have 4 anchors"),
        ("evaluate --map aps.csv", "--true-aps"),
    ],
)
def test_bad_input_gives_one_line_and_changes_no_file(site, capsys, line, words):
    before = {path: path.read_bytes() for path in site.iterdir()}
    assert ftm(line) == 2
    output, error = capsys.readouterr()
    assert (output, error.count("\n")) == ("", 1)
    assert words in error
    assert {path: path.read_bytes() for path in site.iterdir()} == before


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_known_under_another_name(site, link, capsys):
    link("ranges.csv", "alias.csv")
    assert ftm("locate ranges.csv --map aps.csv -o alias.csv") == 2
    assert "also an input" in capsys.readouterr().err


def test_a_tum_track_of_two_devices_is_refused_before_the_map_is_written(site, capsys):
    rows = [f"1,{device},02:00:00:00:00:01,3" for device in ("cart", "phone")]
    Path("two.csv").write_text("\n".join(["time_s,device,bssid,range_m", *rows]))
    assert ftm("replay two.csv -o two.yaml --track two.tum") == 2
    assert "holds one device" in capsys.readouterr().err
    assert not Path("two.yaml").exists()


def test_a_malformed_row_is_named_by_file_and_line(site, capsys):
    Path("bad.csv").write_text("time_s,bssid,range_m\n1,02:00:00:00:00:01,3\n2,oops,3\n")
    assert ftm("learn bad.csv -o map.yaml") == 2
    assert "bad.csv:3:" in capsys.readouterr().err


def test_a_map_of_another_site_is_an_error_not_an_empty_track(site, capsys):
    Path("other.csv").write_text("bssid,x,y\n0a:00:00:00:00:01,0,0\n")
    assert ftm("locate ranges.csv --map other.csv -o track.csv") == 1
    assert "places 0 of the" in capsys.readouterr().err
    assert not Path("track.csv").exists()


def test_progress_shows_on_a_terminal_and_not_in_a_pipe(site, capsys):
    line = "locate ranges.csv --map aps.csv -o new/folder/track.csv"
    assert ftm(line) == 0
    assert capsys.readouterr() == ("", "")
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(terminal, "w") as stream:
        with contextlib.redirect_stderr(stream):
            assert ftm(line) == 0
        text = b""
        while not text.endswith(b"100%\r\x1b[K"):
            text += shown.read(4096)
    assert b"Tracking [###" in text


def test_a_closed_pipe_ends_the_command_quietly(site):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*FTM, "evaluate", "--track", site / "truth.csv", "--true-track", site / "truth.csv"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, cwd=ROOT)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
