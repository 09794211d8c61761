import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftm_localization.model.scan import Scan, blank_ranges
from ftm_localization.sources.clock import DeviceClock
from ftm_localization.sources.stamping import Stamper, host_time_s


def errors_s(clock, true_s, device_s, delay_s, reconnected=False):
    """How far off each line's time is, once it has been observed."""
    errors = []
    for true, sent, delay in zip(true_s, device_s, np.broadcast_to(delay_s, len(true_s))):
        clock.observe(sent, true + delay, reconnected and not errors)
        errors.append(sent + clock.offset_s - true)
    return np.abs(errors)


@pytest.mark.parametrize("drift", [-100e-6, 0.0, 100e-6])
def test_stamps_stay_within_milliseconds_through_jitter_and_hours_of_drift(drift):
    true_s = 1000 + np.arange(0, 4 * 3600, 0.5)
    delay_s = 0.002 + np.random.default_rng(0).exponential(0.08, len(true_s))
    error_s = errors_s(DeviceClock(), true_s, 77 + true_s * (1 + drift), delay_s)
    assert error_s[200:].max() < 0.03


def test_lines_held_up_for_most_of_a_minute_keep_their_times():
    true_s = np.arange(0, 120, 0.5)
    arrived_s = np.where((true_s > 30) & (true_s < 80), 80, true_s) + 0.01
    assert errors_s(DeviceClock(), true_s, true_s + 500, arrived_s - true_s).max() < 0.03


@pytest.mark.parametrize(("uptime_s", "reconnected"), [(20, False), (20, True), (900, True)])
def test_stamps_are_right_from_the_first_line_after_a_reboot(uptime_s, reconnected):
    clock, run_s = DeviceClock(), np.arange(0, 60, 0.5)
    errors_s(clock, run_s, run_s + 100, 0.01)
    assert errors_s(clock, run_s + 5000, run_s + uptime_s, 0.01, reconnected).max() < 0.02


def test_a_clock_that_was_paused_is_followed_again():
    clock, run_s = DeviceClock(), np.arange(0, 60, 0.5)
    errors_s(clock, run_s, run_s, 0.01)
    assert errors_s(clock, run_s + 500, run_s + 60, 0.01)[-20:].max() < 0.02


@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.floats(0, 100), st.booleans())))
def test_no_line_is_stamped_later_than_it_arrived(lines):
    clock, arrived_s = DeviceClock(), 0.0
    for sent_s, wait_s, reconnected in lines:
        arrived_s += wait_s
        clock.observe(sent_s, arrived_s, reconnected)
        assert -np.inf < sent_s + clock.offset_s <= arrived_s + 1e-6


def test_a_step_of_the_robots_time_moves_the_stamps_at_once():
    step_s = 0.0
    stamper = Stamper(lambda: time.time() + step_s)
    for step_s in (0.0, 1e6, -1e6):
        scan = Scan("pixel", host_time_s(), blank_ranges(0))
        (stamped,) = stamper.stamped([scan], host_time_s())
        assert stamped.stamp_s == pytest.approx(time.time() + step_s, abs=5)
