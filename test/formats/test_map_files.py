"""Maps and surveys in files."""

import dataclasses
import os
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.maps import full_map
from support.recordings import A, B, saved

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.maps.anchors import write_anchors
from ftm_localization.formats.maps.map_file import map_from_text, map_to_text, read_map, write_map
from ftm_localization.model.ap_map import AccessPoint, ApMap, anchor
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.screening import MAX_APS

RELEASED = Path(__file__).parent / "released"
DIGITS = "10:20:30:40:50:11"
SURVEY = ApMap((anchor(A, -1.5, 20.25, 2.5, "Dock 3"), anchor(DIGITS, 4.0, 0.125)))


def assert_is_the_full_map(ap_map):
    expected = full_map()
    assert dataclasses.replace(ap_map, multipath=expected.multipath) == expected
    for field in dataclasses.fields(expected.multipath):
        got, wanted = (getattr(m.multipath, field.name) for m in (ap_map, expected))
        np.testing.assert_allclose(np.array(got, float), np.array(wanted, float), rtol=0, atol=1e-9)


def test_a_map_comes_back_whole_with_utm_coordinates_exact(tmp_path):
    write_map(tmp_path / "map.yaml", full_map())
    assert_is_the_full_map(read_map(tmp_path / "map.yaml"))


def test_a_map_of_format_1_opens():
    assert_is_the_full_map(read_map(RELEASED / "map_format_1.yaml"))


def test_any_yaml_library_reads_the_map_as_meant():
    document = yaml.safe_load(map_to_text(full_map()))
    first, second = document["access_points"][:2]
    assert (first["bssid"], second["name"], second["covariance"][1]) == (DIGITS, "no", -1e-05)
    assert (document["format"], document["map_id"]) == (3, "12e45678")
    assert (document["devices"][0]["id"], document["access_points"][3]["x"]) == ("007", None)
    assert_is_the_full_map(map_from_text(yaml.safe_dump(document)))


def test_a_map_cut_short_anywhere_is_refused():
    text = map_to_text(full_map()).rstrip()
    for length in range(len(text)):
        with pytest.raises(InputError):
            map_from_text(text[:length])


@pytest.mark.parametrize(
    "text",
    [
        f"bssid,x,y,z,name\n{A},-1.5,20.25,2.5,Dock 3\n{DIGITS},4,0.125",
        f"\ufeffSurvey, May\r\n\r\nName;MAC;X (m);Y (m);Height;Notes\r\nDock 3;"
        f'{A.upper().replace(":", "-")};-1,5;20,25;2,5;"by the\r\ndoor"\r\n'
        f";;;;;\r\n;{DIGITS};4;0,125;;",
        f'bssid,x,y,z,name\n{A},"\u22121,5","20,25","2,5",Dock\u00a03\n'
        + f'{DIGITS},4,"0,125",n/a,\n' * 2,
        f"access_points:\n- {{bssid: {A}, x: -1.5, y: 20.25, z: 2.5, name: Dock 3}}\n"
        f"- bssid: {DIGITS}\n  x: 4\n  y: 125e-3\n",
        f"- {{BSSID: {A.upper()}, X: '-1.5', Y: 20.25, Height: 2.5, Name: Dock 3, room: 12}}\n"
        f"- bssid: 102030405011\n  x: 4\n  y: 0,125\n  status: Anchor\n",
        f"high: &high {{z: 2.5, x: 9}}\naccess_points:\n"
        f"- {{<<: *high, bssid: {A}, x: -1.5, y: 20.25, name: Dock 3}}\n"
        f"- {{bssid: {DIGITS}, x: 4, y: 0.125, z: }}\n",
    ],
    ids=["clean", "spreadsheet", "pasted twice", "YAML", "typed YAML", "YAML aliases"],
)
def test_a_survey_as_people_type_it_gives_its_anchors(tmp_path, text):
    assert read_map(saved(tmp_path, text, "anchors")) == SURVEY


@pytest.mark.parametrize(
    "text",
    [
        f"bssid,x,y,name,guess\n{A},1,2,,yes\n{B},,,Lift,\n",
        f"- {{bssid: {A}, x: 1, y: 2, guess: true}}\n- {{bssid: {B}, x: null, name: Lift}}\n",
    ],
    ids=["CSV", "YAML"],
)
def test_a_rough_guess_and_a_bare_name_are_no_survey(tmp_path, text):
    assert read_map(saved(tmp_path, text, "anchors")).access_points == (
        AccessPoint(A, position=(1, 2)),
        AccessPoint(B, name="Lift"),
    )


def test_written_anchors_come_back_and_their_names_are_no_formulas(tmp_path):
    aps = (anchor(A, 691_234.567891, 5_334_567.123456, None, '=HYPERLINK("x");'),)
    write_anchors(tmp_path / "anchors.csv", aps)
    assert ",\"'=HYPERLINK" in (tmp_path / "anchors.csv").read_text()
    assert read_map(tmp_path / "anchors.csv").access_points == aps


def one_ap(fields):
    return f"access_points:\n- {{bssid: {A}, {fields}}}\n"


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", f"bssid,x,y\n{A},1,2\n{A.upper()},1,3\n", f":3: {A} is also on line 2"),
        ("a.csv", f"bssid,x,y\n{A},1,\n", f":2: {A} needs both x and y"),
        ("a.csv", f"bssid,x,y,z\n{A},1,5,2,5\n", ":2: 5 cells under a header of 4"),
        ("a.csv", f"bssid,x,y\n{A},inf,2\n", ":2: .* not finite"),
        ("a.csv", f"bssid,lat,lon\n{A},48.1,11.5\n", ": gives latitude and longitude"),
        ("a.csv", f"bssid,east,y\n{A},1,2\n", ": the header .* lacks x.*--anchor-columns x="),
        ("a.csv", f"bssid,x,y\n{A},1,2\nTotal,1,2\n", ":3: bssid: 'Total' is not a BSSID"),
        ("a.csv", "bssid,x,y\n", ": lists no APs"),
        (
            "a.csv",
            "bssid,x,y\n" + "".join(f"{bssid_text(n)},1,2\n" for n in range(MAX_APS + 1)),
            ":2002: more than the limit",
        ),
        ("m.yaml", "format: 4\naccess_points: {}\n", ": is a map of format 4"),
        ("m.yaml", "image: floor.pgm\nresolution: 0.05\n", ": is not a map"),
        ("m.yaml", one_ap("x: 1,5, y: 2"), ":2: a stray 5"),
        ("m.yaml", one_ap("x: 1, y: 2, x: 3"), ":2: the key 'x' is given twice"),
        ("m.yaml", one_ap("position: [1, 2]"), ":2: .* has no x and y"),
        ("m.yaml", one_ap("status: located"), ":2: .* but no x and y"),
        ("m.yaml", one_ap("x: 1, y: 2, status: fixed"), ":2: status must be one of"),
        ("m.yaml", one_ap("x: 1, y: 2, covariance: [1, 5, 1]"), ":2: .* no ellipse"),
        ("m.yaml", one_ap("x: 1, y: 2") + "devices: [{id: a, calibration: []}]", ": device 'a'"),
        ("m.yaml", one_ap("x: 1, y: 2") + "error_model: {sigma_m: [1]}", ": the error model"),
        ("m.yaml", one_ap("x: 1, y: 2") + "multipath: [1]", ": the multipath layer is damaged"),
        ("m.yaml", one_ap("x: 1, y: 2") + "\0" * 99, ": is damaged"),
        ("m.yaml", "access_points: " + "[" * 100, ":1: nested past the limit"),
        ("m.yaml", ALIAS_BOMB, r":\d+: more than the limit of \d+ values"),
        ("m.yaml", "access_points: &a [*a]", r":1: \*a stands for nothing"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_refused_by_name(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=re.escape(name) + cause):
        read_map(saved(tmp_path, text, name))


def test_endless_yaml_is_refused(tmp_path):
    (tmp_path / "map.yaml").symlink_to("/dev/zero")
    with pytest.raises(InputError, match="larger than the limit"):
        read_map(tmp_path / "map.yaml")


VALUES = st.sampled_from(
    ["null", "[]", "{}", "[[1]]", ".nan", "-1", "1e999", "true", "x", "9" * 400]
)


@given(st.lists(st.tuples(st.integers(0, 999), VALUES | st.text(max_size=4)), max_size=3))
def test_any_edit_gives_a_map_or_a_clear_error(edits):
    parts = re.split(r"(?<=: )(\[[^]]*\]|[^,}\n]+)", map_to_text(full_map()))
    for place, value in edits:
        parts[(2 * place + 1) % (len(parts) - 1)] = value
    try:
        ap_map = map_from_text("".join(parts))
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert map_from_text(map_to_text(ap_map)).access_points == ap_map.access_points


def test_a_failed_write_leaves_the_old_map_and_no_litter(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, os.strerror(28))

    write_map(tmp_path / "map.yaml", SURVEY)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(FtmError, match=r"map\.yaml: cannot be written: No space left"):
        write_map(tmp_path / "map.yaml", full_map())
    assert [read_map(path) for path in tmp_path.iterdir()] == [SURVEY]


def test_writing_keeps_a_link_and_the_permissions_of_its_target(tmp_path):
    target = saved(tmp_path, "", "site.yaml")
    target.chmod(0o600)
    (tmp_path / "map.yaml").symlink_to(target)
    write_map(tmp_path / "map.yaml", SURVEY)
    assert (read_map(target), target.stat().st_mode & 0o777) == (SURVEY, 0o600)


def test_the_manuals_two_surveys_are_the_same(tmp_path):
    page = (Path(__file__).parents[2] / "docs/files.md").read_text(encoding="utf-8")
    table, document = re.findall(r"```\w+\n((?:bssid,|access_points:).*?)```", page, re.DOTALL)
    survey = read_map(saved(tmp_path, table, "anchors.csv"))
    assert survey == map_from_text(document)
    assert [ap.survey is None for ap in survey.access_points] == [False, False, True, True]
