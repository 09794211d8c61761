"""Errors are measured in the truth's frame, and only where there is truth."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.commands import ftm

from ftm_localization.evaluation import Comparison, ap_errors, track_errors
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus, anchor
from ftm_localization.model.pose import PoseSeries

TRUTH = ApMap((anchor("a", 0, 0), anchor("b", 10, 0), anchor("c", 0, 5)))
WALK = PoseSeries(np.array([0.0, 10.0]), np.array([[0.0, 0, 0], [10, 0, 0]]))


def learned(*places):
    return ApMap(tuple(AccessPoint(b, ApStatus.LOCATED, place) for b, place in zip("abc", places)))


def test_anchors_are_not_counted_and_unplaced_aps_are():
    ap_map = ApMap((anchor("a", 0, 0), *learned(None, (13, 4), None).access_points[1:]))
    comparison = Comparison.of(ap_map, {}, TRUTH, {})
    assert comparison.ap_error_m == {"b": 5}
    assert "does not place: 1" in comparison.lines()[-1]


def test_alignment_turns_and_shifts_map_and_track_alike():
    turned = learned((100, 0), (100, 10), (95, 0))
    track = PoseSeries(np.array([5.0]), np.array([[100.0, 5, 0]]))
    comparison = Comparison.of(turned, {"x": track}, TRUTH, {"x": WALK}, align=True)
    assert max(*comparison.ap_error_m.values(), *comparison.pose_error_m) < 1e-9
    assert comparison.in_map_frame()[0].by_bssid["b"].position == pytest.approx((100, 10))


def test_alignment_hides_neither_a_mirror_image_nor_a_wrong_scale():
    for wrong in (learned((0, 0), (10, 0), (0, -5)), learned((0, 0), (20, 0), (0, 10))):
        assert max(ap_errors(wrong, TRUTH, align=True).values()) > 3


def test_poses_outside_the_true_track_or_of_other_devices_are_left_out():
    track = PoseSeries(np.array([5.0, 20.0]), np.array([[5.0, 2, 0], [0, 0, 0]]))
    assert track_errors({"x": track, "y": track}, {"x": WALK}).tolist() == [2]


def test_ellipses_and_headings_are_judged_in_the_aligned_frame():
    """The map is turned left by a right angle, so the track's ellipses lie along the true walk."""
    turned = learned((100, 0), (100, 10), (95, 0))
    poses = np.array([[100, 4, np.pi / 2 + 0.1], [98, 5, np.pi / 2 - 0.3]])
    track = PoseSeries(np.array([2.0, 5.0]), poses, np.array([[0.01, 0, 1]] * 2))
    figures = Comparison.of(turned, {"x": track}, TRUTH, {"x": WALK}, align=True).pose_figures()
    assert figures["error_m"]["max"] == pytest.approx(2)
    assert figures["inside_95"] == 0.5
    assert figures["heading_error_deg"]["mean"] == pytest.approx(np.degrees(0.2))


def test_a_true_heading_is_interpolated_the_short_way_round():
    truth = PoseSeries(np.array([0.0, 2.0]), np.array([[0, 0, 3.1], [0, 0, -3.1]]))
    track = PoseSeries(np.array([1.0]), np.array([[0, 0, -np.pi]]))
    figures = Comparison.of(ApMap(), {"x": track}, ApMap(), {"x": truth}).pose_figures()
    assert figures["heading_error_deg"]["max"] == pytest.approx(0, abs=1e-6)


def test_json_holds_the_figures_and_null_for_what_the_files_lack(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("truth.csv").write_text("time_s,x,y\n0,0,0\n10,10,0\n")
    Path("track.csv").write_text("time_s,x,y,cov_xx,cov_xy,cov_yy\n2,2,1,1,0,1\n6,6,3,1,0,1\n")
    assert ftm("evaluate --track track.csv --true-track truth.csv --json") == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["aps"] is None
    assert figures["poses"] == {
        "count": 2,
        "error_m": {"mean": 2, "median": 2, "p95": pytest.approx(2.9), "max": 3},
        "inside_95": 0.5,
        "heading_error_deg": None,
    }
