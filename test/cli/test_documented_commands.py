"""The examples in the docs run as written, and give a good map and track."""

import re
from pathlib import Path

import pytest
from support.commands import ftm

from ftm_localization import api

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_commands_page_runs_in_order(capsys):
    printed = {}
    for line in blocks("commands.md", "bash"):
        assert ftm(line.removeprefix("ftm ")) == 0
        printed[line.split()[1]] = capsys.readouterr().out
    assert re.search(r"02:00:00:00:00:\w\w +located +-?\d", printed["learn"])
    assert "APs: 4 anchor" in printed["replay"]
    ap_error_m, pose_error_m = map(float, re.findall(r"mean ([\d.]+) m", printed["evaluate"]))
    assert max(ap_error_m, pose_error_m) < 1.5
    assert "Errors against the truth" in Path("site/report.html").read_text()


def test_the_api_page_runs_in_order_and_names_the_whole_api():
    assert ftm("simulate --duration 90 -o site") == 0
    names = {}
    for code in blocks("python-api.md", "python"):
        exec(code, names)
    assert len(names["poses"]) > 0.9 * len(names["scans"])
    assert names["learner"].map.revision > 0
    page = (DOCS / "python-api.md").read_text()
    assert [name for name in api.__all__ if not re.search(rf"\b{name}\b", page)] == []
