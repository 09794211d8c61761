"""Ranges that jump about are taken as delayed, and smooth ones as direct."""

import math

import numpy as np
import pytest

from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.scatter import NEAR_S
from ftm_localization.model.screening import Reading
from ftm_localization.tracking.roughness import UNGRADED, Roughness
from ftm_localization.tracking.site import Site


def reading(stamp_s, range_m):
    return Reading(stamp_s, 1, range_m, math.nan, math.nan, None, None)


def direct_share(grade):
    return Site(ApMap()).components(15.0, grade)[1][0].share


@pytest.mark.parametrize("noise_m", [0.3, 0.8])
def test_only_the_ap_that_is_rougher_than_the_devices_others_is_doubted(noise_m):
    rng, roughness = np.random.default_rng(0), Roughness()
    stamps_s = np.cumsum(rng.uniform(0.2, 2.0, 100))
    grades = [
        [
            roughness.grade(view, reading(stamp_s, 2.0 * stamp_s + rng.normal(0, factor * noise_m)))
            for view, factor in enumerate((1, 1, 4))
        ]
        for stamp_s in stamps_s
    ]
    smooth, _, rough = np.median(grades[30:], axis=0).astype(int)
    assert direct_share(smooth) > direct_share(UNGRADED) > 5 * direct_share(rough)


def test_an_ap_is_ungraded_at_first_and_after_a_gap():
    roughness = Roughness()
    stamps_s = [0, 1, 1, 2, 3, 4, 5, 6 + NEAR_S]
    graded = [roughness.grade(1, reading(s, 9.0)) != UNGRADED for s in stamps_s]
    assert graded == [False] * 6 + [True, False]
