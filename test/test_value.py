"""Records whose unknown fields are NaN."""

from ftm_localization.model.calibration import Device


def test_two_unknown_heights_are_equal_and_a_known_one_differs():
    one, other = (Device("phone", height_m=float("nan")) for _ in range(2))
    assert one == other and len({one, other}) == 1
    assert one != Device("phone", height_m=1.2) and one != Device("robot")
