"""What the labels mean."""

import numpy as np
import pytest

from steadywatch.detectors.durations import HOUR, MINUTE, SECOND
from tests.detectors.streams import judge, minutes, noisy

STEPS = np.arange(900)
SHAPES = {
    "ramp": STEPS / 59,
    "step": (STEPS // 40 % 2).astype(float),
    "slow swing": 0.5 * np.sin(2 * np.pi * STEPS / 60),
    "oscillation": 0.5 * np.sin(2 * np.pi * STEPS / 12),
    "every other sample": (STEPS % 2).astype(float),
    "every fourth sample": 0.5 * np.sin(np.pi * STEPS / 2),
}
BOTH = pytest.mark.parametrize("tolerance", [1, None])


@pytest.mark.parametrize("shape", SHAPES)
def test_a_range_of_one_tolerance_is_steady_and_of_four_is_not(shape):
    assert set(judge(100 + SHAPES[shape], tolerance=1).live[59:]) == {"steady"}
    assert "steady" not in judge(100 + 4 * SHAPES[shape], tolerance=1).live[90:]


def test_the_switch_lies_between_two_and_three_tolerances():
    ranges = np.r_[np.linspace(0, 4, 4000), np.linspace(4, 0, 4000)]
    live = judge(ranges / 2 * np.sin(2 * np.pi * np.arange(8000) / 40), tolerance=1).live
    leaves, enters = ranges[np.flatnonzero(live == "transient")[[0, -1]]]
    assert 1.9 < enters < leaves < 3


@pytest.mark.parametrize(("size", "state"), [(3, "steady"), (20, "transient")])
def test_in_the_soft_band_a_part_of_a_long_one_way_move_is_transient(size, state):
    ramp = (1.6 * (np.arange(1500) - 200) / 60).clip(0, size)
    assert set(judge(noisy(1500, 0.1) + ramp, tolerance=1).live[400:900]) == {state}


def test_a_relative_tolerance_follows_the_reading():
    ramp = np.arange(300) / 10
    assert set(judge(1000 + ramp, tolerance="0.75%").live[59:]) == {"steady"}
    assert set(judge(100 + ramp, tolerance="0.75%").live[59:]) == {"transient"}


@BOTH
def test_a_step_is_transient_for_one_window_and_ends_the_period(tolerance):
    result = judge(noisy(600) + 10 * (np.arange(600) >= 300), tolerance=tolerance, unit="bar")
    assert set(result.live[:59]) == {"unknown"}
    assert set(result.reason[:59]) == {"warming_up"}
    assert set(result.live[59:300]) == set(result.live[359:]) == {"steady"}
    assert list(result.live[300:359]) == ["outlier"] * 3 + ["transient"] * 56
    assert set(result.label) == {"steady"}
    assert [(p.start, p.end) for p in result.periods] == [(0, 299 * MINUTE), (300 * MINUTE, 599 * MINUTE)]
    assert [change.state for change in result.changes] == ["unknown", "steady", "transient", "steady"]
    assert result.changes[2].why.startswith("stepped up by")


def test_a_ramp_is_explained_in_the_tags_units():
    result = judge(20 + 4.2 / 60 * np.maximum(np.arange(400) - 200, 0), tolerance=0.3, unit="Nm³/h")
    assert [change.why for change in result.changes[1:]] == [
        "held at 20 Nm³/h for 1h; tolerance ±0.3",
        "rising 4.2 Nm³/h per hour; tolerance ±0.3",
    ]


@BOTH
@pytest.mark.parametrize("first", [0, 3, 30, 200])
@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_spike_of_up_to_three_samples_is_an_outlier_and_ends_nothing(first, length, tolerance):
    values = noisy(400)
    values[first : first + length] = 0
    result = judge(values, tolerance=tolerance)
    assert list(np.flatnonzero(result.label != "steady")) == list(range(first, first + length))
    assert set(result.label[first : first + length]) == {"outlier"}
    assert "transient" not in result.live
    assert len(result.periods) == 1


def test_four_samples_are_no_spike():
    values = noisy(400)
    values[200:204] += 20
    result = judge(values, tolerance=1)
    assert "outlier" not in result.label
    assert "steady" not in result.live[200:263]
    assert len(result.periods) == 2


def test_a_suspect_at_the_end_of_the_record_is_not_steady():
    values = noisy(200)
    values[-2:] += 20
    assert list(judge(values, tolerance=1).label[-3:]) == ["steady", "transient", "transient"]


def test_a_spike_on_a_constant_and_on_a_ramp():
    for values in (np.full(300, 50.0), 50 + 0.5 * np.arange(300.0)):
        values[200] += 15
        assert list(np.flatnonzero(judge(values).label == "outlier")) == [200]


@BOTH
def test_the_onset_of_a_fast_oscillation_is_not_taken_for_spikes(tolerance):
    values = noisy(600) + 15 * np.sin(2 * np.pi * np.arange(600) / 8) * (np.arange(600) >= 320)
    assert "steady" not in judge(values, tolerance=tolerance).live[325:]


@BOTH
def test_a_gap_restarts_the_window(tolerance):
    times = minutes(400) + 20 * MINUTE * (np.arange(400) >= 200)
    result = judge(noisy(400), times, tolerance=tolerance)
    assert set(zip(result.live[200:259], result.reason[200:259], strict=True)) == {("unknown", "gap")}
    assert set(result.live[259:]) == set(result.label) == {"steady"}
    assert [(p.start, p.end) for p in result.periods] == [(0, times[199]), (times[200], times[-1])]


def test_a_gap_does_not_make_a_steady_tag_transient():
    times = minutes(600) + HOUR * (np.arange(600) >= 300)
    stuck = np.r_[noisy(320), np.full(280, 100.2)]
    near_the_limit = 100 + np.linspace(0, 3, 600).clip(0, 1) * 0.97 * np.sin(2 * np.pi * np.arange(600) / 40)
    for values in (stuck, near_the_limit):
        assert "transient" not in judge(values, times, tolerance=1).live


def test_a_spike_right_after_a_gap_is_an_outlier():
    values = noisy(400)
    values[200] += 20
    assert judge(values, minutes(400) + HOUR * (np.arange(400) >= 200)).label[200] == "outlier"


def test_a_trip_is_not_called_an_outlier_for_more_than_three_samples():
    values = noisy(400, 0.05) * np.exp(-np.maximum(np.arange(400) - 199, 0) / 2)
    assert list(np.flatnonzero(judge(values, tolerance=0.1).live == "outlier")) == [200, 201, 202]


def test_a_coarse_sensors_first_toggles_are_no_outliers():
    assert set(judge(np.r_[57, 57, np.full(10, 57.1), 57, np.full(100, 57.1)]).label) == {"steady"}


def test_a_short_hole_is_no_gap_and_the_limit_can_be_set():
    times = minutes(400) + 10 * MINUTE * (np.arange(400) >= 200)
    assert "gap" not in judge(noisy(400), times).reason
    assert "gap" in judge(noisy(400), times, gap=5 * MINUTE).reason


def test_a_window_of_silence_is_a_gap_whatever_the_limit():
    times = minutes(400) + 2 * HOUR * (np.arange(400) >= 200)
    assert set(judge(noisy(400), times, gap=5 * HOUR).reason[200:259]) == {"gap"}


def test_less_than_a_window_is_never_steady():
    for count in (1, 5, 50):
        result = judge(noisy(count))
        assert set(zip(result.label, result.final_reason, strict=True)) == {("unknown", "warming_up")}
        assert not result.periods


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, -32768, -9999, 65535, 3.4028235e38, 201])
@pytest.mark.parametrize("row", [0, 200])
def test_a_bad_value_is_unknown_and_changes_nothing_else(bad, row):
    values = noisy(400)
    values[row] = bad
    result = judge(values, valid_range=(0, 200) if bad == 201 else (-np.inf, np.inf))
    assert (result.live[row], result.label[row], result.reason[row]) == ("unknown", "unknown", "bad_value")
    assert list(np.flatnonzero(np.isnan(result.samples["value"]))) == [row]
    assert set(np.delete(result.label, row)) == {"steady"}
    assert len(result.periods) == 1


def test_a_dead_sensor_code_near_the_signal_is_a_reading():
    values = noisy(300, sigma=5, level=-9990)
    values[200] = -9999
    assert judge(values).label[200] == "steady"


def test_lasting_bad_values_make_the_state_unknown():
    values = noisy(500)
    values[200:300] = -32768
    result = judge(values)
    assert [(change.state, change.reason) for change in result.changes[1:]] == [
        ("steady", ""),
        ("unknown", "bad_value"),
        ("unknown", "gap"),
        ("steady", ""),
    ]
    assert len(result.periods) == 2


def test_a_repeated_time_keeps_its_row_and_value():
    times, values = np.sort(np.r_[minutes(300), 200 * MINUTE]), noisy(301)
    values[201] = 7
    result = judge(values, times)
    assert (result.label[201], result.reason[201], result.samples["value"][201]) == ("unknown", "duplicate_time", 7)
    assert set(np.delete(result.label, 201)) == {"steady"}


@BOTH
def test_a_noisy_tag_that_sticks_is_frozen_from_the_start_of_it(tolerance):
    values = noisy(800)
    values[300:500] = values[300]
    result = judge(values, tolerance=tolerance)
    assert set(result.reason[359:500]) == set(result.final_reason[300:500]) == {"frozen"}
    assert set(result.label[300:500]) == {"unknown"}
    assert [(p.start, p.end) for p in result.periods] == [(0, 299 * MINUTE), (500 * MINUTE, 799 * MINUTE)]


@pytest.mark.parametrize("seed", range(5))
def test_a_freeze_is_found_in_rounded_slow_noise_and_after_long_ramps(seed):
    rounded = np.round(noisy(600, 0.1, 57, seed, correlation=0.7), 1)
    ramped = noisy(600, seed=seed) + 5 * np.cumsum(np.arange(600) // 50 % 4 > 0) * (np.arange(600) > 200)
    for values in (rounded, ramped):
        assert judge(np.r_[values, np.full(100, values[-1])]).reason[-1] == "frozen"


def test_drop_outs_do_not_hide_a_freeze():
    values = np.r_[noisy(400), np.full(400, 100.03)]
    values[450::50] = 0
    assert "steady" not in judge(values, tolerance=1).label[400:]


def test_a_dead_band_is_no_freeze():
    values = noisy(10_000, 0.1, seed=10)
    for i in range(1, len(values)):
        values[i] = values[i] if abs(values[i] - values[i - 1]) > 0.2 else values[i - 1]
    assert "frozen" not in judge(values, tolerance=0.3).reason


def test_a_tag_can_freeze_before_it_was_ever_steady():
    values = noisy(400) + 0.2 * np.arange(400)
    values[200:] = values[200]
    result = judge(values)
    assert "steady" not in {*result.live, *result.label}
    assert result.reason[-1] == "frozen"


def test_a_freeze_during_a_ramp_is_never_steady():
    values = noisy(800) + 0.2 * np.maximum(np.arange(800) - 300, 0)
    values[450:600] = values[450]
    result = judge(values, tolerance=1)
    assert "steady" not in {*result.live[340:], *result.label[340:]}


@pytest.mark.parametrize(
    "values",
    [
        np.r_[noisy(300), np.zeros(300)],
        np.r_[np.full(300, 50.0), np.full(300, 60.0)],
        np.round(np.r_[noisy(300, 0.15, 37.5), noisy(300, 0.1, 38)]),
    ],
    ids=["switched off", "set point", "coarse sensor"],
)
def test_one_value_can_be_steady(values):
    assert set(judge(values).live[365:]) == {"steady"}


def test_a_set_points_steps_are_never_learned_as_noise():
    result = judge(800 + 10.0 * (np.arange(2000) // 100 % 2))
    assert len(result.periods) == 20
    assert all(period.min == period.max for period in result.periods)


def test_slow_creep_starts_new_periods():
    result = judge(noisy(3000, 0.2) + np.arange(3000) / 200, tolerance=1)
    assert set(result.label) == {"steady"}
    assert len(result.periods) > 5
    assert all((period.end - period.start) / MINUTE / 200 <= 2.2 for period in result.periods)


def test_a_step_too_small_to_be_transient_still_ends_the_period():
    first, second = judge(noisy(1000, 0.05) + 1.6 * (np.arange(1000) >= 500), tolerance=1).periods
    assert first.max < 100.5
    assert second.start == 500 * MINUTE


@pytest.mark.parametrize("window", [None, 60])
def test_a_tag_that_has_only_read_zero_has_a_tolerance_of_zero(window):
    result = judge(np.zeros(200), window=window)
    assert set(result.samples["tolerance"][result.live == "steady"]) == {0}


def test_short_periods_can_be_left_out():
    values = noisy(600) + 10 * (np.arange(600) >= 100)
    assert [period.start for period in judge(values, min_period=2 * HOUR).periods] == [100 * MINUTE]


@pytest.mark.parametrize("period", [SECOND // 10, SECOND, 10 * MINUTE])
def test_the_default_window_is_sixty_sample_periods(period):
    jitter = np.random.default_rng(0).integers(0, period // 500, 200)
    assert judge(noisy(200), np.arange(200) * period + jitter, window=None).detector.window == 60 * period


def test_the_default_window_follows_a_lasting_change_of_rate():
    times = np.r_[np.arange(300) * SECOND, 300 * SECOND + minutes(400)]
    result = judge(noisy(700), times, window=None)
    assert result.detector.window == HOUR
    assert set(result.live[500:]) == {"steady"}


def test_a_window_shorter_than_five_samples_is_stretched():
    result = judge(np.full(50, 3.0), window=2)
    assert (result.detector.window, result.live[-1]) == (5 * MINUTE, "steady")


def test_a_stretched_window_returns_to_the_given_one():
    times = np.r_[13 * minutes(10), 117 * MINUTE + minutes(300)[1:]]
    assert judge(noisy(309), times).detector.window == HOUR


def test_fast_input_is_binned_and_each_sample_gets_its_label():
    values = noisy(120_000, 0.2) + 10 * (np.arange(120_000) >= 70_000)
    values[40_000] = 0
    result = judge(values, np.arange(120_000) * 2_000, window=1, tolerance=1)
    assert list(np.flatnonzero(result.label == "outlier")) == [40_000]
    assert "steady" not in result.live[70_000:99_990]
    assert (result.live[100_010:] == "steady").mean() > 0.999
    assert len(result.periods) == 2


@pytest.mark.parametrize(
    ("check", "values"),
    [
        ("spread", noisy(600) + 5 * np.sin(np.pi * np.arange(600) / 5) * (np.arange(600) > 300)),
        ("slope", 100 + np.cumsum(np.linspace(0, 3, 600)) / 60),
        ("kelly", 100 + 2.4 * (np.arange(600) >= 300)),
        ("screen", noisy(600) + 20 * (np.arange(600) % 200 > 197)),
    ],
)
def test_each_check_can_change_the_verdict(check, values):
    whole, without = (judge(values, tolerance=1, without=frozenset(checks)) for checks in ((), {check}))
    assert {"steady", "transient"} in [set(pair) for pair in zip(whole.live, without.live, strict=True)]


@pytest.mark.parametrize("rest", range(30, 58, 3))
@pytest.mark.parametrize("move", ["step", "ramp"])
def test_a_move_soon_after_a_larger_one_ends_steady_at_once(rest, move):
    after = np.full(40, 6.0) if move == "step" else 0.15 * np.arange(1, 41)
    values = noisy(300 + rest + 40, 0.02, 50) + np.r_[np.full(300, 10.0), np.zeros(rest), after]
    assert "steady" not in judge(values, window=None, tolerance=None).live[300 + rest + 4 : 300 + rest + 15]
