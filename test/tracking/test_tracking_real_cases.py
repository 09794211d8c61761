"""Tracking on real recordings, on maps of surveyed APs and with no calibration."""

import numpy as np
import pytest
from support.tracking import Track

from benchmarks.cases import Case
from ftm_localization.formats.tables.pose_csv import read_poses
from ftm_localization.pipeline import locate


def located(folder, odometry):
    """The track of the case's first device, from where it has moved enough to have a heading."""
    case = Case(folder)
    device, truth = next(iter(read_poses(folder / "truth.csv").items()))
    poses = locate([scan for scan in case.scans(odometry) if scan.device == device], case.truth)
    away_m = np.hypot(*(truth.pose[:, :2] - truth.pose[0, :2]).T)
    return Track(poses, truth).between(truth.stamp_s[np.argmax(away_m > 3)])


@pytest.mark.parametrize(
    ("runs", "odometry", "bar_m"), [((1, 2, 4, 6), False, 0.9), ((1, 4), True, 0.5)]
)
def test_intels_office(cases, runs, odometry, bar_m):
    tracks = [located(cases / f"intel_office{run}", odometry) for run in runs]
    assert np.mean([track.error_m.mean() for track in tracks]) < bar_m
    assert 0.85 < np.mean([track.inside_95 for track in tracks]) < 0.995


@pytest.mark.parametrize(
    ("name", "odometry", "bar_m"),
    [("plaza2", True, 0.5), ("paper_site", False, 0.6), ("yu_mall", False, 0.9)],
)
def test_the_same_defaults_serve_a_field_an_open_floor_and_a_phone(cases, name, odometry, bar_m):
    track = located(cases / name, odometry)
    assert track.error_m.mean() < bar_m
    assert track.inside_95 > 0.75
