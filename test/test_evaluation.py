"""Errors are measured in the truth's frame, and only where there is truth."""

import numpy as np
import pytest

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
    assert comparison.alignment.inverse()(np.array([10, 0])) == pytest.approx((100, 10))


def test_alignment_hides_neither_a_mirror_image_nor_a_wrong_scale():
    for wrong in (learned((0, 0), (10, 0), (0, -5)), learned((0, 0), (20, 0), (0, 10))):
        assert max(ap_errors(wrong, TRUTH, align=True).values()) > 3


def test_poses_outside_the_true_track_or_of_other_devices_are_left_out():
    track = PoseSeries(np.array([5.0, 20.0]), np.array([[5.0, 2, 0], [0, 0, 0]]))
    assert track_errors({"x": track, "y": track}, {"x": WALK}).tolist() == [2]
