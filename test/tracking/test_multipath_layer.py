"""The multipath layer: what it learns, how it is stored, and what it does for a tracker."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.tracking import HALL, PHONE, follow, map_of, tracker_for

from benchmarks.bench_tracking import layer_learner
from ftm_localization.errors import InputError
from ftm_localization.formats.maps.multipath import (
    layer_from_message,
    layer_from_yaml,
    layer_to_message,
    layer_to_yaml,
)
from ftm_localization.learning.multipath import UNCHECKED_PASS, learn_multipath
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.multipath import MAX_ENTRIES
from ftm_localization.simulation.events import RefillRacks
from ftm_localization.simulation.run import simulate

AP = 0x02_00_00_00_00_01
MAP = map_of(HALL)


def passes(residuals_of, origin=(0.0, 0.0), period_s=100.0):
    """Walks along 20 m of the x axis, each with its residual as a function of x."""
    x = np.linspace(0, 20, 81)
    position = np.tile(np.c_[x, 0 * x], (len(residuals_of), 1)) + origin
    residual_m = np.concatenate([of(x) + 0 * x for of in residuals_of])
    stamp_s = np.concatenate([k * period_s + x for k in range(len(residuals_of))])
    bssid, distance_m = np.full(len(stamp_s), AP, np.uint64), np.full(len(stamp_s), 10.0)
    return learn_multipath(bssid, position, residual_m, stamp_s, distance_m, ErrorModel())


def shadow(x):
    return 6.0 * (x > 10)


def as_message(_, **fields):
    return SimpleNamespace(**fields)


@pytest.mark.parametrize("origin", [(0.0, 0.0), (-691_000.0, 5_334_000.0)])
def test_it_learns_a_shadow_and_knows_nothing_elsewhere(origin):
    layer, (x, y) = passes([shadow] * 3, origin), origin
    lit, edge, dark = (layer.at(AP, x + along_m, y) for along_m in (4, 10, 16))
    assert (lit.mean_m, dark.mean_m) == pytest.approx((0, 6))
    assert edge.variance_m2 > 5 * dark.variance_m2 > 5 * lit.variance_m2
    assert layer.at(AP, x + 4, y + 2).support < lit.support
    assert layer.at(AP, x + 4, y + 5) is None
    assert layer.at(AP + 1, x + 4, y) is None


def test_garbage_is_not_multipath():
    spiked = passes([shadow, lambda _: 90.0, lambda _: np.nan, lambda _: -35.0])
    assert np.array_equal(spiked.excess_m, passes([shadow]).excess_m)
    assert layer_from_yaml(layer_to_yaml(passes([lambda _: 90.0]))).at(AP, 0, 0) is None


def test_an_hour_in_one_spot_is_one_visit():
    def support(count):
        ones, stamp_s = np.ones(count), np.arange(count, dtype=float)
        columns = np.full(count, AP), np.zeros((count, 2)), ones, stamp_s, ones
        return learn_multipath(*columns, ErrorModel()).at(AP, 0, 0).support

    assert support(3600) == pytest.approx(support(1), rel=0.02)


@pytest.mark.parametrize(("period_s", "new_passes"), [(100.0, 8), (7 * 86_400.0, 1)])
def test_it_follows_a_building_that_changes(period_s, new_passes):
    layer = passes([shadow] * 50 + [lambda _: 1.0] * new_passes, period_s=period_s)
    assert layer.at(AP, 16, 0).mean_m == pytest.approx(1.0, abs=0.6)


def test_a_campus_is_cut_to_a_message_of_430_kb_keeping_the_cells_near_each_ap():
    rng = np.random.default_rng(0)
    ap, away = rng.integers(0, 300, 100_000), rng.uniform(-25, 25, (100_000, 2))
    position, distance_m = np.c_[ap % 20, ap // 20] * 11.0 + away, np.hypot(*away.T)
    stamp_s = 10.0 * np.arange(len(ap))
    layer = learn_multipath(AP + ap, position, 0 * stamp_s, stamp_s, distance_m, ErrorModel())
    fields = vars(layer_to_message(layer, "id", as_message)).values()
    assert len(layer.bssid) == MAX_ENTRIES
    assert sum(np.asarray(field).nbytes for field in fields) < 430_000
    near, far = (
        np.mean([bool(layer.at(AP + k, k % 20 * 11.0 + x, k // 20 * 11.0)) for k in range(300)])
        for x in (0, 22)
    )
    assert near > 0.95 > 0.05 > far


@pytest.mark.parametrize(
    "round_trip",
    [
        lambda layer: layer_from_yaml(yaml.safe_load(yaml.safe_dump(layer_to_yaml(layer)))),
        lambda layer: layer_from_message(layer_to_message(layer, "id", as_message)),
    ],
)
def test_it_survives_a_file_and_a_message(round_trip):
    layer = passes([shadow, lambda x: 0.3 * x - 2], origin=(-691_000.0, 5_334_000.0))
    back = round_trip(layer)
    assert np.array_equal(back.bssid, layer.bssid)
    assert np.array_equal(back.cell, layer.cell)
    for name, step in (("excess_m", 0.005), ("spread_m", 0.05), ("support", 0.002)):
        assert np.allclose(getattr(back, name), getattr(layer, name), atol=step)


STORED = layer_to_yaml(passes([shadow]))
anything = st.none() | st.floats() | st.integers() | st.text() | st.lists(st.integers(), max_size=2)


@given(st.sampled_from(list(STORED)), anything)
def test_a_damaged_layer_is_refused_or_usable(key, value):
    try:
        layer = layer_from_yaml(STORED | {key: value})
    except InputError as error:
        assert "multipath layer" in str(error)
    else:
        assert np.isfinite(layer.at(AP, 4, 0) or 0).all()


@pytest.mark.parametrize("data", [[], "text", {}, STORED | {"support": "AAAA"}])
def test_a_layer_of_the_wrong_shape_is_refused(data):
    with pytest.raises(InputError, match="multipath layer"):
        layer_from_yaml(data)


@pytest.fixture(scope="module")
def layer():
    return layer_learner(HALL, simulate(HALL, [PHONE], 1200, seed=5), PHONE)()


def walks(layer, events=()):
    run = simulate(HALL, [PHONE], 120, events=events)
    return [follow(tracker_for(PHONE, replace(MAP, multipath=m)), run) for m in (layer, None)]


def test_a_layer_from_one_tour_makes_another_more_accurate(layer):
    layered, plain = walks(layer)
    assert layered.error_m.mean() < 0.85 * plain.error_m.mean()
    assert layered.inside_95 > 0.9


def test_where_it_has_no_data_it_changes_nothing(layer):
    layered, plain = walks(replace(layer, cell=layer.cell + 500))
    assert np.array_equal(layered.position, plain.position)


def test_a_layer_that_is_out_of_date_does_little_harm(layer):
    layered, plain = walks(layer, [RefillRacks(0)])
    assert layered.error_m.mean() < 1.2 * plain.error_m.mean()
    assert layered.inside_95 > 0.85


@pytest.mark.parametrize("passes", [1, 4])
def test_the_layer_records_how_unsure_its_track_was_over_all_passes(passes):
    along_m = np.tile(np.arange(0, 20, 0.2), passes)
    stamp_s = along_m + np.repeat(200.0 * np.arange(passes), 100)
    position, zeros = np.c_[along_m, np.full_like(along_m, 0.5)], np.zeros_like(along_m)
    bssid = np.ones(len(along_m), np.uint64)
    learned = learn_multipath(bssid, position, zeros, stamp_s, zeros + 9, ErrorModel(), 0.8)
    assert learned.track_at(1, 10 + 0.5j)[1] == pytest.approx(
        0.8 / np.sqrt(passes - UNCHECKED_PASS)
    )


def test_a_pose_is_no_surer_than_the_track_that_its_layer_was_learned_along(layer):
    unsure = replace(layer, track_sigma_m=np.full(len(layer.bssid), 1.5))
    (narrow, _), (wide, _) = walks(layer), walks(unsure)
    assert np.array_equal(narrow.position, wide.position)
    assert np.median(narrow.sigma_m) < 1.0 < 1.5 < np.median(wide.sigma_m)
