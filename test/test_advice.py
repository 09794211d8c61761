"""A map says in plain words what needs attention, and where to go."""

import pytest

from ftm_localization.model.advice import advice, ellipse, next_stop
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus, anchor
from ftm_localization.model.calibration import Device

ANCHORS = (anchor("02:00:00:00:00:01", 0, 0), anchor("02:00:00:00:00:02", 0, 20))
SURE, LOOSE_IN_X = (0.1, 0.0, 0.1), (9.0, 0.0, 0.1)


def ap(status=ApStatus.LOCATED, position=(30.0, 10.0), covariance=SURE, **fields):
    return AccessPoint(
        "02:00:00:00:00:03", status, position, None, covariance, last_heard_s=1.0, **fields
    )


def test_a_settled_map_needs_nothing():
    ap_map = ApMap((*ANCHORS, ap()), (Device("phone"),))
    assert advice(ap_map) == []
    assert next_stop(ap_map) is None


@pytest.mark.parametrize(
    ("troubled", "words"),
    [
        (ap(ApStatus.SUSPECT, survey=(3.0, 10.0)), "at (3.0, 10.0) contradicts"),
        (ap(ApStatus.AMBIGUOUS, alternative=(30.0, -10.0)), "(30.0, 10.0) or (30.0, -10.0)"),
        (ap(ApStatus.MOVED, None, None, previous=(1.0, 2.0)), "moved from (1.0, 2.0)"),
        (ap(ApStatus.PENDING, None, None), "cannot be placed yet"),
        (ap(ApStatus.PENDING, None, None, mobile=True), "hotspot"),
        (ap(vanished=True), "no longer heard"),
        (ap(covariance=LOOSE_IN_X), "±3.0 m"),
        (ap(offset_m=13.0), "+13.0 m"),
    ],
)
def test_each_trouble_is_named_with_its_ap(troubled, words):
    (note,) = advice(ApMap((*ANCHORS, troubled)))
    assert words in note
    assert troubled.bssid in note


def test_a_site_that_places_nothing_is_not_blamed_on_each_ap():
    unplaced = ap(ApStatus.PENDING, None, None)
    assert advice(ApMap((unplaced,), warnings=("No frame.",))) == ["No frame."]


def test_the_site_and_its_devices_come_before_the_aps():
    ap_map = ApMap((ap(vanished=True),), (Device("odd", trusted=False),), warnings=("Site.",))
    site, device, _ = advice(ap_map)
    assert site == "Site."
    assert "odd" in device


def test_a_loose_ap_is_viewed_along_its_long_axis_from_indoors():
    hint = next_stop(ApMap((*ANCHORS, ap(covariance=LOOSE_IN_X))))
    assert hint.position == pytest.approx((26, 10))


def test_an_ambiguous_ap_comes_before_a_looser_one():
    ambiguous = AccessPoint("02:00:00:00:00:04", ApStatus.AMBIGUOUS, (5.0, 5.0), None, SURE)
    assert next_stop(ApMap((ap(covariance=LOOSE_IN_X), ambiguous))).ap == ambiguous


def test_an_ellipse_follows_the_correlation():
    assert ellipse((2.5, 1.5, 2.5)) == pytest.approx((2, 1, 0.785398))
