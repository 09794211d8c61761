"""Units, frames and clocks that cannot be right are named, and sound input raises no alarm."""

from dataclasses import replace

import numpy as np
import pytest
from support.commands import ftm

from ftm_localization.diagnosis.findings import findings
from ftm_localization.evaluation import ap_errors
from ftm_localization.formats.maps.anchors import write_anchors
from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.formats.ranges.ranges_csv import write_ranges
from ftm_localization.formats.recording import read_recording
from ftm_localization.model.ap_map import ApMap, anchor
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.scan import Scan, blank_ranges
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

APS = np.array([0, 24, 25 + 14j, 1 + 13j, 10 + 1j, 15 + 12j])
TIMES_S = np.arange(0, 180, 0.5)


def place(stamp_s):
    return 12 + 10 * np.sin(stamp_s / 9) + 1j * (7 + 5 * np.sin(stamp_s / 5.5 + 1))


def recording(seed=0, odometry=place, walk=place, metres=1.0, start_s=0.0):
    rng, scans = np.random.default_rng(seed), []
    for stamp_s in start_s + TIMES_S:
        ranges = blank_ranges(len(APS))
        ranges["stamp_s"], ranges["bssid"] = stamp_s, range(1, len(APS) + 1)
        ranges["range_m"] = metres * (np.abs(walk(stamp_s) - APS) + rng.normal(0, 0.2, len(APS)))
        base = complex(odometry(stamp_s) * np.exp(2j) + 50)
        ranges[["odom_x", "odom_y", "odom_yaw"]] = pose = (base.real, base.imag, 0.0)
        scans.append(Scan("cart", stamp_s, ranges, odometry=pose))
    return scans


def survey(places=APS[:4]):
    return ApMap(tuple(anchor(bssid_text(n), p.real, p.imag) for n, p in enumerate(places, 1)))


def two_walks(seed):
    other = recording(seed + 1, walk=lambda t: place(300 - t), start_s=0.2)
    return sorted(recording(seed) + other, key=lambda scan: scan.stamp_s)


FAULTS = {
    "as if in feet": (recording, APS[:4] / 0.3048),
    "centimetres or pixels": (recording, APS[:3] * 20),
    "millimetres": (recording, APS[:4] * 1000),
    "degrees": (recording, 13.4 + 52.5j + APS[:4] / 1e5),
    "mirrored": (recording, APS[:4].conj()),
    "in different units": (lambda seed: recording(seed, metres=1 / 0.3048), APS[:4]),
    "does not move from 0 s": (lambda seed: recording(seed, lambda _: 0), APS[:4]),
    "does not move from 90 s": (lambda seed: recording(seed, lambda t: place(min(t, 90))), []),
    "2 s late": (lambda seed: recording(seed, lambda t: place(t - 2)), APS[:4]),
    "1.5 s early": (lambda seed: recording(seed, lambda t: place(t + 1.5)), []),
    "two walks": (two_walks, APS[:4]),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("words", FAULTS)
def test_each_fault_is_named_and_nothing_else(words, seed):
    record, places = FAULTS[words]
    (finding,) = findings(record(seed), survey(places))
    assert words in finding.message


@pytest.mark.parametrize(
    "places",
    [
        APS[:4],
        APS[:3] + np.array([0, 0, 300]),
        APS[:4] + np.array([0, 15j, 0, 0]),
        APS[[2, 1, 0, 3]],
        APS[:4] + 691_000 + 5_334_000j,
    ],
    ids=["sound", "a digit too many", "a typo", "two swapped", "UTM"],
)
def test_a_wrong_anchor_or_two_are_left_to_the_learner(places):
    assert findings(recording(), survey(places)) == []


@pytest.mark.parametrize("offset_m", [-27.0, 27.0])
def test_a_device_that_reads_far_off_raises_no_alarm(offset_m):
    scans = recording()
    for scan in scans:
        scan.ranges["range_m"] += offset_m
    assert findings(scans, survey()) == []


@pytest.mark.parametrize("shape", ["corridor", "L", "hall"])
def test_simulated_sites_with_walls_and_a_parked_robot_raise_no_alarm(shape):
    site = make_site(shape, aps=8, anchors=4, seed=1)
    parked = replace(robot("parked"), route=[tuple(site.waypoints[0])])
    assert findings(simulate(site, [robot(), Agent(), parked], 150).scans, site.anchors) == []


def test_real_recordings_raise_no_alarm(cases):
    folders = sorted(path.parent for path in cases.glob("*/aps.csv"))
    assert folders
    for folder in folders:
        odometry = next(folder.glob("odom.csv"), None)
        scans = read_recording([folder / "ranges.csv"], odometry=odometry)
        assert findings(scans, read_map(folder / "aps.csv")) == []


def test_a_mirrored_survey_of_real_corridors_is_found_by_a_second_fit(cases, tmp_path, capsys):
    case = cases / "intel_office1"
    aps = read_map(case / "anchors.csv").access_points
    write_anchors(
        tmp_path / "a.csv", [replace(ap, survey=(ap.survey[0], -ap.survey[1])) for ap in aps]
    )
    inputs = f"{case}/ranges.csv --odom {case}/odom.csv --anchors {tmp_path}/a.csv"
    assert ftm(f"learn {inputs} -o {tmp_path}/map.yaml") == 1
    assert "mirrored" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["learn --anchors", "replay --anchors", "locate --map"])
def test_a_command_stops_at_a_fatal_fault(tmp_path, capsys, command):
    write_ranges(tmp_path / "r.csv", recording())
    write_anchors(tmp_path / "a.csv", survey(APS[:4] / 0.3048).access_points)
    assert ftm(f"{command} {tmp_path}/a.csv {tmp_path}/r.csv -o {tmp_path}/out") == 1
    assert "as if in feet" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_checks_can_be_skipped(tmp_path):
    write_ranges(tmp_path / "r.csv", recording())
    write_anchors(tmp_path / "a.csv", survey(APS.conj()).access_points)
    line = f"locate {tmp_path}/r.csv --map {tmp_path}/a.csv -o {tmp_path}/track.csv"
    assert (ftm(line), ftm(f"{line} --trust-input")) == (1, 0)


def test_frozen_odometry_is_named_and_the_map_is_learned_without_it(tmp_path, capsys):
    write_ranges(tmp_path / "r.csv", recording(odometry=lambda _: 0))
    write_anchors(tmp_path / "a.csv", survey().access_points)
    assert ftm(f"learn {tmp_path}/r.csv --anchors {tmp_path}/a.csv -o {tmp_path}/m.yaml") == 0
    assert "does not move" in capsys.readouterr().err
    errors_m = ap_errors(read_map(tmp_path / "m.yaml"), survey(APS))
    assert len(errors_m) == 2 and max(errors_m.values()) < 0.5
