"""The package installed away from the checkout, by pip and by colcon."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ftm_localization.formats.maps.map_file import read_map

ROOT = Path(__file__).parents[2]
COLCON = [sys.executable, "-m", "colcon"]
WHERE = "import ftm_localization as f; print(f.__file__)"


@pytest.fixture
def source(tmp_path):
    """A copy of the checkout in a workspace, so that builds leave nothing in the real one."""
    built = shutil.ignore_patterns(".*", "build", "install", "log", "out", "*.egg-info")
    return shutil.copytree(ROOT, tmp_path / "src" / "clone", symlinks=True, ignore=built)


def output(command, folder, status=0, **environment):
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def test_a_wheel_simulates_records_writes_bags_and_learns_without_ros(source, tmp_path):
    site = tmp_path / "site"
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    output([sys.executable, "-m", "pip", *install, source], tmp_path)
    shutil.rmtree(source)
    for missing in ("rclpy", "ftm_msgs", "torch"):
        (site / f"{missing}.py").write_text(f"raise ModuleNotFoundError(name={missing!r})")
    assert str(site) in output([sys.executable, "-c", WHERE], tmp_path, PYTHONPATH=str(site))
    for arguments in (
        "simulate --aps 6 --duration 60 -o walk",
        "convert walk/ranges.csv -o walk.mcap",
        "learn walk.mcap --anchors walk/anchors.csv -o map.yaml",
        "report walk.mcap --map map.yaml -o report.html",
    ):
        output([site / "bin" / "ftm", *arguments.split()], tmp_path, PYTHONPATH=str(site))
    record = [site / "bin" / "ftm", "record", "--port", "0", "-o", tmp_path / "live.mcap"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    with subprocess.Popen(record, env=environment, stderr=subprocess.PIPE, text=True) as recorder:
        try:
            port = re.search(r"127.0.0.1:(\d+)", recorder.stderr.readline())[1]
            send = ["send", "walk/ranges.csv", "--port", port, "--rate", "0"]
            output([site / "bin" / "ftm", *send], tmp_path, PYTHONPATH=str(site))
        finally:
            recorder.send_signal(signal.SIGINT)
        complaints = recorder.stderr.read()
    assert recorder.returncode == 0, complaints
    learn = "learn live.mcap --anchors walk/anchors.csv -o live.yaml"
    output([site / "bin" / "ftm", *learn.split()], tmp_path, PYTHONPATH=str(site))
    live, filed = (read_map(tmp_path / name).access_points for name in ("live.yaml", "map.yaml"))
    assert np.allclose([ap.position for ap in live], [ap.position for ap in filed], atol=1.0)
    assert "status: anchor" in (tmp_path / "map.yaml").read_text()
    for line in ("ranging_driver", "ap_learner", "ekf_localizer", "ftm demo"):
        command = f"{site}/bin/{line}".split()
        refusal = output(command, tmp_path, status=2, PYTHONPATH=str(site))
        assert "needs ROS 2" in refusal and len(refusal.splitlines()) == 1


def test_colcon_finds_both_packages_and_not_the_venvs_tf2_msgs(source, tmp_path):
    (tmp_path / "src" / "ftm_msgs").symlink_to(source / "ftm_msgs")
    for folder in (source, tmp_path):
        listed = output([*COLCON, "list", "--topological-order", "--names-only"], folder)
        assert listed.split() == ["ftm_msgs", "ftm_localization"]


@pytest.mark.parametrize("options", [[], ["--symlink-install"]], ids=["copied", "linked"])
def test_colcon_installs_nodes_launch_files_and_config(graph, source, tmp_path, options):
    """The messages are those of the environment: building them again takes too long."""
    output([*COLCON, "build", *options], tmp_path)
    prefix = tmp_path / "install" / "ftm_localization"
    for folder in ("launch", "config"):
        installed = prefix / "share" / "ftm_localization" / folder
        assert {p.name for p in installed.iterdir()} == {p.name for p in (ROOT / folder).iterdir()}
    sourced = ["sh", "-c", f'cd {tmp_path} && . install/local_setup.sh && exec "$@"', "-"]
    assert str(tmp_path) in output([*sourced, sys.executable, "-c", WHERE], tmp_path)
    programs = prefix / "lib" / "ftm_localization"
    assert {p.name for p in programs.iterdir()} >= {"ftm", "ap_learner", "ekf_localizer"}
    driver = graph.run([*sourced, programs / "ranging_driver", "--ros-args", "-p", "port:=0"], "d")
    graph.until(lambda: "Listening for phones" in driver.output)
    assert driver.stop() == 0
