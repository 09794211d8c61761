"""Tracks as CSV and for evo."""

import csv
import math

import numpy as np
import pytest

from ftm_localization.errors import FtmError
from ftm_localization.formats.tables.track import write_track
from ftm_localization.model.pose import Pose, TrackingState

THIN = np.array([[4e-8, 1e-8, 0], [1e-8, 2.5, 0], [0, 0, 1]])


def pose(device="cart"):
    return Pose(1_750_000_000.25, device, 691_234.567891, -2.0, math.pi / 2, THIN, TrackingState.OK)


def test_a_track_keeps_its_precision_and_its_thinnest_ellipse(tmp_path):
    write_track(tmp_path / "track.csv", [pose("@cart")])
    header, row = csv.reader((tmp_path / "track.csv").read_text().splitlines())
    assert ",".join(header) == "time_s,device,x,y,yaw,cov_xx,cov_xy,cov_yy,state"
    assert ",".join(row) == "1750000000.25,'@cart,691234.567891,-2,1.570796,4e-08,1e-08,2.5,ok"


def test_a_tum_track_has_a_quaternion_and_only_one_device(tmp_path):
    write_track(tmp_path / "track.tum", [pose()])
    half = math.sqrt(0.5)
    expected = [1_750_000_000.25, 691_234.567891, -2, 0, 0, 0, half, half]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "track.tum"), expected, rtol=0, atol=1e-6)
    with pytest.raises(FtmError, match="holds one device"):
        write_track(tmp_path / "track.tum", [pose(), pose("phone")])
