"""The learned tolerance, and the cases in which the published methods fail."""

import numpy as np
import pytest

from benchmarks import accuracy
from tests.detectors.streams import judge, noisy

STEPS = np.arange(3000)


@pytest.mark.parametrize("tolerance", [1, None])
@pytest.mark.parametrize(
    "values",
    [
        noisy(3000, correlation=0.8),
        noisy(3000)[STEPS // 5],
        np.interp(STEPS, STEPS[::5], noisy(600)),
        np.full(3000, 38.5),
        np.zeros(3000),
    ],
    ids=["autocorrelated", "held", "interpolated", "constant", "zero"],
)
def test_steady_signals_that_the_published_tests_reject(values, tolerance):
    assert (judge(values, tolerance=tolerance).live[90:] == "steady").mean() > 0.99


def test_a_slight_clean_drift_is_steady_within_a_tolerance_and_a_move_without_one():
    values = noisy(3000, 0.001) + 0.01 * STEPS / 60
    assert (judge(values, tolerance=1).live[90:] == "steady").mean() > 0.99
    assert "steady" not in judge(values).live[2500:]


@pytest.mark.parametrize(
    "values",
    [100 + 0.1 * STEPS, noisy(3000) + 0.08 * STEPS, 100 + 2.0 * (STEPS // 20)]
    + [noisy(3000) + 5 * np.sin(2 * np.pi * STEPS / period) for period in (8, 20, 40, 60, 90)],
)
def test_a_signal_that_has_only_ever_moved_does_not_learn_that_as_normal(values):
    assert "steady" not in judge(values).live


@pytest.mark.parametrize("period", [2, 3, 4, 12, 40])
def test_a_lasting_oscillation_stays_transient(period):
    values = noisy(3000) + 4 * np.sin(2 * np.pi * STEPS / period + 0.8) * (STEPS >= 600)
    assert "steady" not in judge(values).live[630:]


@pytest.mark.parametrize("tolerance", [1, None])
@pytest.mark.parametrize(
    "wave",
    [6 * (STEPS % 25 / 25), 5 * (STEPS // 15 % 2), 2.5 * np.sin(2 * np.pi * STEPS / 35)],
    ids=["sawtooth", "square", "small sine"],
)
def test_no_wave_is_learned_as_noise(wave, tolerance):
    assert "steady" not in judge(noisy(3000) + wave * (STEPS >= 600), tolerance=tolerance).live[660:]


def on_and_off(shortest, longest):
    return 20.0 * np.repeat(STEPS % 2, np.random.default_rng(0).integers(shortest, longest, 3000))[:3000]


@pytest.mark.parametrize("tolerance", [1, None])
@pytest.mark.parametrize(
    "values",
    [
        on_and_off(4, 10) + noisy(3000, 0.1, 0),
        on_and_off(5, 30) * noisy(3000, 0.005, 1),
        noisy(3000, 0.3) + 100 * (STEPS % 11.25 < 3.4),
        noisy(3000, 0.1) + 10 * (STEPS % 50) / 50,
        np.repeat(np.random.default_rng(0).uniform(20, 80, 250), 12),
    ],
    ids=["switching", "pump", "pulses", "fill and drain", "set point"],
)
def test_switching_is_no_noise_even_from_the_first_sample(values, tolerance):
    assert "steady" not in judge(values, tolerance=tolerance).live[:1200]


def test_a_start_from_zero_does_not_explain_any_amount_of_noise():
    since = np.maximum(STEPS[:1000] / 90 - 6, 0)
    values = 300 * np.exp(-since / 2) * np.sin(6 * np.pi * since) + np.interp(
        STEPS[:1000], STEPS[::6], noisy(500, 0.3, 0)
    )
    assert "steady" not in judge(values, window=90).live[545:]


def test_pulses_that_keep_coming_are_no_outliers():
    values = noisy(1200, 0.1) + 5 * (STEPS[:1200] >= 600) * (STEPS[:1200] % 10 < 3)
    assert set(judge(values, tolerance=0.3).label[640:]) == {"transient"}


@pytest.mark.parametrize(
    "wild", [np.repeat(noisy(60, 5), 5), 100 + 8 * np.sin(STEPS[:300] / 3.3)], ids=["loud", "oscillation"]
)
def test_a_flat_signal_recovers_from_a_wild_stretch(wild):
    result = judge(np.r_[np.full(230, 100.0), wild, np.full(300, 100.0), np.full(100, 103.0)])
    assert result.live[829] == "steady"
    assert "steady" not in result.live[830:889]


def test_slow_noise_does_not_chop_up_the_period():
    assert len(judge(noisy(10_000, 0.1, 20, correlation=0.95)).periods) < 5


def test_an_oscillation_that_grows_slowly_does_not_carry_the_noise_with_it():
    assert "steady" not in judge(noisy(3000) + STEPS / 500 * np.sin(2 * np.pi * STEPS / 20)).live[2000:]


def test_wide_wandering_is_no_noise_where_a_tolerance_is_given():
    assert (judge(np.cumsum(noisy(3000, 1.5, 0)), tolerance=1).live == "steady").mean() < 0.03


@pytest.mark.parametrize("correlation", [0, 0.8])
@pytest.mark.parametrize("factor", [4, 1 / 4])
def test_the_tolerance_follows_a_sensor_that_changes(factor, correlation):
    result = judge(100 + noisy(3000, 1, 0, correlation=correlation) * np.where(STEPS < 1500, 1, factor))
    assert result.samples["tolerance"][1400] == pytest.approx(2, rel=0.25)
    assert result.samples["tolerance"][2200] == pytest.approx(2 * factor, rel=0.3)
    assert (result.live[2200:] == "steady").mean() > 0.99


def test_a_small_move_is_seen_soon_after_a_sensor_gets_quieter():
    values = 100 + noisy(1800, 1, 0) * np.where(STEPS[:1800] < 1500, 1, 0.05) + np.maximum(STEPS[:1800] - 1600, 0) / 40
    assert "steady" not in judge(values).live[1650:]


@pytest.fixture(
    params=[np.full(10, -32000), np.full(300, 1e9), noisy(400, 500), noisy(400, 30, 0).cumsum(), noisy(400, level=1e6)],
    ids=["code", "stuck", "loud", "wandering", "other scale"],
)
def after_a_wild_stretch(request):
    values = noisy(2000) + 5 * (np.arange(2000) >= 1300)
    values[1000 - len(request.param) : 1000] = request.param
    return judge(values)


def test_one_wild_stretch_does_not_hide_a_later_step(after_a_wild_stretch):
    assert set(after_a_wild_stretch.live[1240:1300]) == {"steady"}
    assert "steady" not in after_a_wild_stretch.live[1302:1355]


def test_one_wild_stretch_does_not_widen_the_band(after_a_wild_stretch):
    assert after_a_wild_stretch.samples["tolerance"][1299] < 1.5


def test_spikes_are_found_again_soon_after_a_wild_stretch():
    values = noisy(700)
    values[300:400] *= noisy(100, 1e20)
    values[600] += 10
    assert judge(values).label[600] == "outlier"


def test_a_flow_that_is_off_keeps_a_tolerance():
    result = judge(np.r_[noisy(300, 0.02, 8), np.zeros(600), np.full(30, 0.01)])
    assert set(result.live[400:]) == {"steady"}


def test_an_arbitrary_zero_does_not_widen_the_tolerance():
    assert "steady" not in judge(noisy(600, level=1e9) + 10 * (np.arange(600) >= 300)).live[300:359]


def test_half_space_trees_find_the_spikes_too():
    values = noisy(900)
    values[[300, 500, 501, 700]] += [8, -20, -20, 5]
    result = judge(values, outlier_detector="half_space_trees")
    assert list(np.flatnonzero(result.label != "steady")) == [300, 500, 501, 700]
    assert result.samples["forest_score"][700] > np.median(result.samples["forest_score"][100:])


@pytest.mark.parametrize(
    "kind",
    [
        "White noise",
        "Noise correlated at 0.8",
        "Held for 5 samples",
        "Coarse: steps of one tolerance",
        "Noise 3 times smaller at low level",
        "Simulated plant, campaign",
    ],
)
def test_errors_on_simulated_signals(kind):
    cases = [case for seed in range(20, 25) for case in accuracy.KINDS[kind](seed)]
    given, learned = accuracy.mean_score(cases), accuracy.mean_score(cases, tolerance=None)
    assert max(given.live_error, given.final_error) < 0.003
    assert max(learned.live_error, learned.final_error) < 0.005
    assert given.outlier_error < 0.02
    assert learned.outlier_error < 0.03
