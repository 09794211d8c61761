"""The long runs of the upkeep, at a small size."""

from benchmarks.cases import Case
from benchmarks.soak_upkeep import real_moves, real_surveys, real_typos_among_few, simulated_move
from benchmarks.soak_upkeep_day import periods
from ftm_localization.learning.settings import LearnerSettings


def misses(outcomes):
    outcomes = list(outcomes)
    assert outcomes
    return [outcome for outcome in outcomes if not outcome.holds]


def test_a_move_on_a_real_recording_is_followed(cases):
    assert not misses(real_moves(Case(cases / "intel_office1"), 1))


def test_wrong_surveys_on_a_real_recording_are_named(cases):
    assert not misses(real_surveys(Case(cases / "yu_office2022"), 1))


def test_a_typo_among_four_anchors_misplaces_no_ap(cases):
    assert not misses(real_typos_among_few(Case(cases / "yu_office2022"), 1))


def test_a_move_of_five_metres_is_flagged_within_a_minute():
    assert not misses([simulated_move(0)])


def test_a_quiet_site_raises_no_alarm_and_the_state_stays_flat():
    first, *later = periods(
        3, chunks=1, settings=LearnerSettings(ranges_per_ap=400, solve_period=30)
    )
    assert not any(period.alarms for period in (first, *later))
    assert later[-1].state_bytes < 1.1 * first.state_bytes and later[-1].error_m < 0.6
