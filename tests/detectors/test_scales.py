"""With no window given, the engine judges on every time scale."""

import numpy as np
import pytest

from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND
from steadywatch.detectors.events import STEADY, TRANSIENT
from steadywatch.sim.processes import Process
from tests.detectors.streams import judge, noisy, steady_share


def untold(values, period=SECOND, **more):
    return judge(values, np.arange(len(values)) * period, window=None, **more)


@pytest.mark.parametrize("seed", range(3))
def test_one_process_gets_the_same_answer_at_any_sample_rate(seed):
    edges = []
    for period in (SECOND, 10 * SECOND, MINUTE):
        signal = Process(period=period, moves=3).generate(seed)
        result = judge(signal.values, signal.times, window=None)
        assert steady_share(result.label[signal.label == TRANSIENT]) < 0.02
        assert steady_share(result.label[signal.label == STEADY]) > 0.97
        edges.append([(p.start, p.end) for p in result.periods])
    assert [len(some) for some in edges] == [4, 4, 4]
    assert np.ptp(edges, axis=0).max() < 40 * MINUTE


@pytest.mark.parametrize(("period", "per_hour", "sigma"), [(SECOND, 60, 2), (MINUTE, -0.05, 0.03), (HOUR, 0.02, 0.03)])
def test_a_ramp_that_is_lost_in_the_noise_of_one_window_is_never_steady(period, per_hour, sigma):
    count = 20_000 if period == SECOND else 5000
    ramp = per_hour * period / HOUR * np.maximum(np.arange(count + 3000) - 3000, 0)
    result = untold(noisy(count + 3000, sigma, 40) + ramp, period)
    assert steady_share(result.live[100:3000]) > 0.99
    assert steady_share(result.live[3000 + count // 5 :]) == 0
    assert steady_share(result.label[3000 + count // 20 :]) == 0
    assert result.detector.why.startswith("rising" if per_hour > 0 else "falling")


@pytest.mark.parametrize(("period", "cycle"), [(SECOND, 20 * MINUTE), (10 * SECOND, 3 * HOUR), (MINUTE, DAY)])
def test_the_crest_of_a_slow_swing_is_no_plateau(period, cycle):
    phase = np.arange(8 * cycle // period) * period / cycle
    result = untold(noisy(len(phase), 0.3) + 30 * np.sin(2 * np.pi * phase), period)
    assert steady_share(result.label[phase > 1]) < 0.03


@pytest.mark.parametrize("seed", range(4))
def test_a_plateau_that_wanders_by_one_per_cent_is_one_period(seed):
    level = np.interp(np.arange(9000), [2700, 3000, 5700, 6000], [100, 150, 150, 75])
    wander = noisy(9000, 0.004, 1, seed, correlation=0.98)
    result = untold(level * wander + noisy(9000, 0.05, 0, seed + 9), 10 * SECOND)
    assert len([period for period in result.periods if period.start > 3000 * 10 * SECOND - HOUR]) == 2


@pytest.mark.parametrize("hold", [10, 30, 180])
def test_a_held_analyser_counts_once_an_update(hold):
    updates = noisy(300, 0.15, 52) + np.interp(np.arange(300), [140, 160], [0, 6])
    result = untold(np.repeat(updates, hold), 30 * MINUTE // hold)
    assert result.detector.window == 8 * HOUR
    assert steady_share(result.live[144 * hold : 160 * hold]) == 0
    assert steady_share(result.live[40 * hold : 140 * hold]) > 0.97
    assert steady_share(result.live[190 * hold :]) > 0.97


@pytest.mark.parametrize("window", [None, 60])
@pytest.mark.parametrize(("rate", "step"), [(6.3, 0.1), (0.2, 1), (0.03, 1)])
def test_a_totaliser_is_never_a_steady_level(rate, step, window):
    count = np.floor((4e6 + np.cumsum(rate * noisy(8000, 0.1, 1))) / step) * step
    result = judge(count, window=window)
    assert steady_share(result.live[int(14 * step / rate) :]) == 0
    assert result.changes[-1].why.endswith("set totaliser = true to judge its rate")


@pytest.mark.parametrize("size", [25, 200])
@pytest.mark.parametrize("lag", [100, 200, 400])
def test_a_first_order_approach_turns_steady_once_and_near_its_end(lag, size):
    values = noisy(500 + 10 * lag, 0.05, 500) - size * np.exp(-np.maximum(np.arange(-500, 10 * lag), 0) / lag)
    *_, leaves, returns = changes = untold(values).changes
    assert (len(changes), leaves.state, returns.state) == (4, "transient", "steady")
    assert 4 < (returns.since / SECOND - 500) / lag < 6.5


def test_a_wiggle_in_the_first_move_is_not_learned_as_noise():
    path = np.interp(np.arange(900), [300, 400, 415, 430, 445, 460, 700], [100, 60, 66, 57, 64, 58, 20])
    assert "steady" not in untold(path).label[310:690]


def test_a_short_pause_in_a_long_start_up_is_no_plateau():
    path = np.interp(np.arange(6000), [1000, 2500, 2640, 3000, 3150, 4000], [20, 500, 500, 600, 600, 850])
    assert "steady" not in untold(path + noisy(6000, 0.5, 0)).label[1100:3900]


def test_a_step_on_a_large_offset_ends_the_period():
    assert len(untold(noisy(500, 0.05, 20_000) + 3 * (np.arange(500) >= 250), MINUTE).periods) == 2


def test_a_fast_swing_from_the_first_sample_is_no_noise():
    swing = noisy(900, 0.05, 20) + 3 * np.sin(2 * np.pi * np.arange(900) / 3.7)
    assert "steady" not in untold(swing).live


@pytest.mark.parametrize(
    ("amplitude", "steady", "period"),
    [
        *((0.1, 1, period) for period in (5, 12, 25, 50, 100)),
        *((0.7, 1, period) for period in (2, 5)),
        *((0.7, 0, period) for period in (25, 50, 100)),
        *((4, 0, period) for period in (5, 12, 25, 50, 100)),
    ],
)
def test_a_ripple_from_the_first_sample_is_steady_only_if_it_is_small(amplitude, steady, period):
    digester = noisy(3000, 0.02, 38) + amplitude * np.sin(2 * np.pi * np.arange(3000) / period + 1)
    assert steady_share(untold(digester).label) == pytest.approx(steady, abs=0.02)


def test_a_random_walk_is_seldom_steady():
    shares = [steady_share(untold(np.cumsum(noisy(6000, 1, 0, seed))).label) for seed in range(6)]
    assert np.mean(shares) < 0.5


@pytest.mark.parametrize("seed", range(10))
def test_random_sample_times_are_no_gaps(seed):
    times = np.cumsum(np.random.default_rng(seed).exponential(MINUTE, 3000)).astype(np.int64)
    assert len(judge(noisy(3000), times, window=None).periods) == 1


def test_a_given_tolerance_holds_on_every_scale():
    result = untold(noisy(20_000, 0.1) + np.arange(20_000) / 1000, tolerance=1)
    assert steady_share(result.label[5000:]) == 0


@pytest.mark.parametrize("period", [SECOND // 100, SECOND, 15 * SECOND, MINUTE, DAY])
def test_the_final_label_comes_after_480_readings(period):
    assert untold(noisy(3000), period).pending == pytest.approx(480, abs=1)


@pytest.mark.parametrize("window", [None, 60])
def test_the_chance_goes_with_the_live_label_and_is_empty_under_the_exact_rule(window):
    values = noisy(900) + np.interp(np.arange(900), [400, 600], [0, 60])
    chance = judge(values, window=window).samples["steady_chance"]
    assert np.isnan(chance[:15]).all()
    assert chance[440:600].max() < 0.1 < 0.9 < np.median(chance[100:400])
    assert np.isnan(judge(values, tolerance=1).samples["steady_chance"]).all()


def test_with_a_window_alone_a_slow_one_way_move_is_no_chain_of_periods():
    result = judge(noisy(12_000, 0.1) + np.arange(12_000).clip(3000) / 500)
    assert steady_share(result.live[5000:]) == steady_share(result.label[5000:]) == 0
    assert len(result.periods) <= 2


def test_daily_readings_are_steady_within_three_weeks():
    assert steady_share(untold(noisy(200, 0.2, 38), DAY).live[21:]) > 0.99


def test_last_weeks_run_does_not_hide_todays_holds():
    run = np.repeat([40.0, 70, 55], 360) + noisy(1080, 0.3, 0)
    times = np.r_[np.arange(1080), np.arange(1080) + 7 * 8640] * 10 * SECOND
    periods = judge(np.r_[run, run], times, window=None).periods
    assert [round(period.mean) for period in periods] == [40, 70, 55] * 2


@pytest.mark.parametrize("period", [3, 4, 12, 40, 60, 90])
def test_with_a_window_a_lasting_swing_is_soon_known_for_one(period):
    swing = noisy(3000) + 5 * np.sin(2 * np.pi * np.arange(3000) / period + 0.8)
    assert steady_share(judge(swing).live[900:]) < 0.02


def test_a_staircase_whose_readings_alternate_has_a_period_for_each_stair():
    levels = [1200, 1700, 2200, 2800, 3300]
    result = untold(np.repeat(levels, 200) + 30 * (-1) ** np.arange(1000) + noisy(1000, 5, 0))
    assert [period.mean for period in result.periods] == pytest.approx(levels, rel=0.002)
    assert steady_share(result.live[np.arange(1000) % 200 >= 80]) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_a_window_with_too_few_readings_does_not_freeze_the_final_label(seed):
    intervals = np.random.default_rng(seed).integers(1, 6, 900)
    intervals[300:302] = 40
    times = np.cumsum(intervals) * MINUTE
    result = judge(noisy(900) + np.interp(np.arange(900), [500, 700], [0, 200]), times, gap=HOUR)
    assert "unknown" in result.live[300:304]
    assert steady_share(result.label[320:490]) > 0.95
    assert "steady" not in result.label[510:690]
