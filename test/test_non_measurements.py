"""A reading that stands for "no answer" is no range, and a real one that looks like it still is."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from ftm_localization.formats.recording import read_recording
from ftm_localization.model.scan import Scan, blank_ranges
from ftm_localization.model.screening import RangeScreen, Rejection

APS = np.array([0, 20, 20 + 12j, 12j, 9 + 1j])
TIMES_S = np.arange(0, 200, 0.5)
WALK = 10 + 8 * np.sin(TIMES_S / 9) + 1j * (6 + 5 * np.sin(TIMES_S / 6))
NO_RANGE = (Rejection.FILLER, Rejection.FROZEN)


def measured(path, seed, noise_m=0.3, step_m=0.001):
    noise = np.random.default_rng(seed).normal(0, noise_m, (len(path), len(APS)))
    return np.round((np.abs(path[:, None] - APS) + noise) / step_m) * step_m


def passed(range_m, path=None, **columns):
    """Which ranges, (time, AP), pass the screen, and what it counted."""
    screen, kept = RangeScreen(), np.zeros(range_m.shape, bool)
    for row, values in enumerate(range_m):
        ranges = blank_ranges(len(values))
        ranges["stamp_s"], ranges["bssid"], ranges["range_m"] = row / 2, range(len(values)), values
        if path is not None:
            ranges["odom_x"], ranges["odom_y"], ranges["odom_yaw"] = (
                path[row].real,
                path[row].imag,
                0,
            )
        for name, column in columns.items():
            ranges[name] = column[row]
        kept[row, [r.bssid for r in screen.readings(Scan("d", row / 2, ranges))]] = True
    return kept, Counter(reason for _, reason in screen.rejected.elements())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("filler_m", [0.0, -0.001, 100.0, 42.0, 150.0])
@pytest.mark.parametrize("when", ["out of reach", "at random"])
def test_a_fixed_value_for_no_answer_is_dropped_and_counted(when, filler_m, seed):
    range_m = measured(WALK, seed)
    unanswered = np.random.default_rng(seed).random(range_m.shape) < 0.5
    unanswered = range_m > 13 if when == "out of reach" else unanswered
    kept, counts = passed(np.where(unanswered, filler_m, range_m))
    assert kept[unanswered].mean() < 0.04
    assert kept[~unanswered].mean() > 0.995
    assert counts.total() == np.sum(~kept)


@pytest.mark.parametrize("path", [None, WALK], ids=["a phone", "a robot"])
@pytest.mark.parametrize(("aps", "most_leaked"), [([1, 2], 12), (slice(None), 21)])
def test_a_frozen_value_is_dropped_until_the_link_is_back(path, aps, most_leaked):
    range_m = measured(WALK, 0)
    range_m[100:300, aps] = range_m[100, aps]
    kept, counts = passed(range_m, path)
    assert kept[100:300, aps].sum(axis=0).max() <= most_leaked
    assert kept[:100].all() and kept[300:].all()
    assert counts[Rejection.FROZEN] == np.sum(~kept)


@pytest.mark.parametrize(
    ("noise_m", "step_m"), [(0.05, 0.15), (0.3, 0.15), (0.2, 1.0), (0.02, 0.01)]
)
@pytest.mark.parametrize("walk", [0, 200])
def test_a_parked_device_with_a_coarse_radio_keeps_its_ranges(noise_m, step_m, walk):
    path = np.r_[WALK[:walk], np.full(600, WALK[walk])]
    assert passed(measured(path, 1, noise_m, step_m))[0].mean() > 0.98


def test_ranges_at_and_below_zero_are_kept_beside_an_ap():
    range_m = np.array([3.1, 2.2, 1.4, 0.6, 0.0, -0.4, -0.001, -1.0, 0.0, 0.7, 1.5])
    assert passed(range_m[:, None])[0].all()


def test_no_successful_exchange_is_a_failure_from_a_source_that_counts_them():
    range_m = np.array([[4.0], [4.2], [0.5], [4.1]])
    kept, counts = passed(range_m, attempted=[8] * 4, successful=[7, 7, 0, 7])
    assert (kept.ravel().tolist(), counts) == ([True, True, False, True], {Rejection.FAILED: 1})
    assert passed(range_m, attempted=[8] * 4)[0].all()


def test_real_recordings_lose_next_to_nothing(cases):
    paths = sorted(cases.glob("*/ranges.csv"))
    assert paths
    for path in paths:
        screens = defaultdict(RangeScreen)
        kept = sum(len(screens[scan.device].readings(scan)) for scan in read_recording([path]))
        reasons = [why for screen in screens.values() for _, why in screen.rejected.elements()]
        assert sum(why in NO_RANGE for why in reasons) < 0.002 * kept
