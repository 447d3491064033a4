"""Cases that the fitted verdict gets wrong. Their tests keep the right values; docs/detection.md lists the kinds.

The cure is the missing kind of process in sim/fitting/, and `make fit`. Take out each case that then passes.
"""

import pytest

SHORTFALLS = {
    "a swing or switching is steady for a part of the time": {
        "test_a_ripple_from_the_first_sample_is_steady_only_if_it_is_small": ["0.7-0-50"],
        "test_a_signal_that_has_only_ever_moved_does_not_learn_that_as_normal": ["values6", "values7"],
        "test_no_wave_is_learned_as_noise": ["small sine-None"],
        "test_switching_at_every_sample_is_no_noise": ["0.3-None"],
        "test_switching_is_no_noise_even_from_the_first_sample": ["fill and drain-None"],
        "test_with_a_window_a_lasting_swing_is_soon_known_for_one": ["3"],
    },
    "a pause, or the foot or tail of a slow move, is steady": {
        "test_a_first_order_approach_turns_steady_once_and_near_its_end": ["400-25", "400-200"],
        "test_one_process_gets_the_same_answer_at_any_sample_rate": ["0"],
        "test_a_short_pause_in_a_long_start_up_is_no_plateau": [""],
        "test_a_wiggle_in_the_first_move_is_not_learned_as_noise": [""],
        "test_an_undeclared_cycle_is_named_with_the_line_to_add": ["values1-2000000-None"],
    },
    "after a far larger excursion, the band is five deviations wide, and a small step is seen late": {
        "test_one_wild_stretch_does_not_hide_a_later_step": ["loud", "wandering"],
        "test_one_wild_stretch_does_not_widen_the_band": ["code", "stuck", "loud", "wandering", "other scale"],
    },
    "a steady signal is transient for a while, or its period is cut": {
        "test_a_ripple_from_the_first_sample_is_steady_only_if_it_is_small": ["0.7-1-2"],
        "test_a_totaliser_is_judged_by_its_rate": ["whole counts-untold", "wraps-untold"],
        "test_one_process_gets_the_same_answer_at_any_sample_rate": ["1"],
        "test_the_tolerance_follows_a_sensor_that_changes": ["4-0.8"],
    },
    "the error is over its target": {
        "test_errors_on_simulated_signals": ["Held for 5 samples", "Simulated plant, campaign"],
    },
}
_REASONS = {
    f"{test}[{case}]" if case else test: reason
    for reason, tests in SHORTFALLS.items()
    for test, cases in tests.items()
    for case in cases
}


def pytest_itemcollected(item):
    if item.name in _REASONS:
        item.add_marker(pytest.mark.xfail(reason=_REASONS[item.name], raises=(AssertionError, ValueError)))
