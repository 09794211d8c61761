"""A file is replaced only by the same kind of result, and a replaced map can be got back."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.commands import ftm

from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.formats.maps.map_store import MapStore, SavedMap, read_saved

LEARN = "learn ranges.csv --anchors anchors.csv"
LOCATE = "locate ranges.csv --map aps.csv"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    assert ftm(f"simulate --duration 30 --aps 6 -o {folder}") == 0
    inputs = f"{folder}/ranges.csv --anchors {folder}/anchors.csv"
    assert ftm(f"learn {inputs} -o {folder}/map.yaml") == 0
    shutil.copy(folder / "ranges.csv", folder / "other.csv")
    (folder / "truth.tum").write_text("0.5 1.0 2.0 0.0 0.0 0.0 0.0 1.0\n")
    (folder / "intel.txt").write_text("5.0, 1.0, 2.0, 1.4, 7.25, 8.0, 2.5, 2.2, 11\n")
    shutil.copy(folder / "aps.csv", folder / "run_aps.csv")
    return folder


@pytest.fixture(autouse=True)
def site(prepared, tmp_path, monkeypatch):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("learn ranges.csv -o map.yaml", 1, "map.yaml was not written"),
        ("replay ranges.csv -o map.yaml --track new.csv", 1, "map.yaml was not written"),
        (f"{LOCATE} -o map.yaml", 2, "is not a track"),
        (f"{LOCATE} -o anchors.csv", 2, "is not a track"),
        (f"{LOCATE} -o other.csv", 2, "is not a track"),
        (f"{LOCATE} -o truth.csv", 2, "is not a track"),
        (f"{LOCATE} -o truth.tum", 2, "is not a track"),
        ("convert ranges.csv -o anchors.csv", 2, "may be real data"),
        ("convert ranges.csv -o other.csv", 2, "may be real data"),
        ("convert intel.txt -o run.csv", 2, "run_aps.csv: exists"),
    ],
)
def test_a_slip_changes_no_file(line, status, words, capsys):
    before = files()
    assert ftm(line) == status
    assert words in capsys.readouterr().err
    assert files() == before


@pytest.mark.parametrize("name", ["track.csv", "track.tum"])
def test_a_track_replaces_a_track(name):
    assert ftm(f"{LOCATE} -o {name}") == 0
    first = Path(name).read_text()
    assert ftm(f"locate ranges.csv --map map.yaml -o {name}") == 0
    assert Path(name).read_text() != first


def test_a_replaced_map_is_kept_with_its_evidence_and_both_files_are_named(capsys):
    with closing(MapStore(Path("node.yaml"))) as store:
        store.save(SavedMap(read_map("map.yaml"), {"marks": [7]}))
    assert ftm(f"{LEARN} -o node.yaml") == 0
    (kept,) = Path().glob("node.history/*.yaml")
    assert f"Wrote node.yaml. The map that was there is now {kept}." in capsys.readouterr().out
    assert read_saved(kept).evidence["marks"] == [7]
    assert not read_saved(Path("node.yaml")).evidence


@pytest.mark.parametrize("name", ["map.yaml", "link.yaml", "folder/map.yaml"])
def test_a_learners_lock_binds_the_commands_under_any_name(name, capsys):
    Path("link.yaml").symlink_to("map.yaml")
    Path("folder").symlink_to(".")
    with closing(MapStore(Path("map.yaml"))):
        assert ftm(f"{LEARN} -o {name}") == 2
    assert "in use by another learner" in capsys.readouterr().err


def test_the_summary_prints_under_an_ascii_locale():
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    command = [sys.executable, "-m", "ftm_localization.cli.main", *LEARN.split(), "-o", "m.yaml"]
    assert b"Wrote m.yaml" in subprocess.check_output(command, env=ascii_only)


def test_readings_that_are_no_range_are_counted(capsys):
    header, *rows = Path("ranges.csv").read_text().splitlines()
    filled = [f"{100 + n},phone1,02:00:00:00:00:99,0" for n in range(7)]
    Path("filled.csv").write_text("\n".join([header, *rows, *filled, ""]))
    assert ftm("learn filled.csv --anchors anchors.csv -o map.yaml") == 0
    assert "7 filler" in capsys.readouterr().out


def test_the_version_is_shown(capsys):
    assert ftm("--version") == 0
    assert capsys.readouterr().out.startswith("ftm 0.")
