"""A given tolerance is a promise; dead sensors; and what the forest decides."""

import numpy as np
import pytest
from scipy.signal import lfilter

from steadywatch.detectors.durations import MINUTE
from tests.detectors.streams import judge, minutes, noisy, options

STEPS = np.arange(3000)


@pytest.mark.parametrize("tolerance", ["5%", 1, None])
@pytest.mark.parametrize("duty", [0.3, 0.5])
def test_switching_at_every_sample_is_no_noise(duty, tolerance):
    pump = np.where(np.random.default_rng(0).random(3000) < duty, 900.0, 6.0) + noisy(3000, 2, 0)
    assert "steady" not in judge(pump, tolerance=tolerance).label


@pytest.mark.parametrize("sigma", [1.5, 1.8, 2, 2.2, 5])
def test_no_period_deviates_by_over_two_tolerances(sigma):
    assert all(period.std <= 2 for period in judge(noisy(3000, sigma) + STEPS / 300, tolerance=1).periods)


def test_the_sentence_says_where_the_noise_alone_is_too_large():
    result = judge(noisy(600, 5), tolerance=1)
    assert result.changes[-1].why.startswith("the noise alone")


@pytest.mark.parametrize("ripple", [0, 1.5, 2, 2.3, 2.6, 3])
@pytest.mark.parametrize(("sigma", "correlation"), [(0.15, 0), (0.6, 0.9), (1.4, 0)])
def test_an_export_that_starts_later_soon_agrees(ripple, sigma, correlation):
    pulses = lfilter([1], [1, -0.7], STEPS % 12 == 0)
    values = noisy(3000, sigma, correlation=correlation) + ripple * pulses * (STEPS > 300) + 9 * (STEPS // 700 % 2)
    whole, part = judge(values, tolerance=1), judge(values[1013:], minutes(3000)[1013:], tolerance=1)
    assert (whole.label[1313:] == part.label[300:]).mean() >= 0.99
    assert (whole.live[1313:] == part.live[300:]).mean() >= 0.99


@pytest.mark.parametrize("code", [3276.7, -3276.8, 327.67, 6553.5, float(np.float32(655.35))])
def test_a_scaled_dead_code_is_a_bad_value(code):
    assert set(judge(np.full(100, code)).reason) == {"bad_value"}
    assert set(judge(np.r_[noisy(100), np.full(100, code)]).reason[100:]) == {"bad_value"}


@pytest.mark.parametrize("window", [None, 60])
def test_a_noisy_tag_at_exactly_zero_is_flat(window):
    result = judge(np.r_[noisy(300), np.zeros(300), noisy(300)], window=window)
    assert [(period.flat, period.mean == 0) for period in result.periods] == [
        (False, False),
        (True, True),
        (False, False),
    ]
    (flat,) = [change for change in result.changes if change.flat and change.state == "steady"]
    assert "off or dead" in flat.why
    assert not result.detector.state.flat


def test_a_set_point_at_zero_is_not_flat():
    assert not any(period.flat for period in judge(np.repeat([50.0, 0, 50], 300)).periods)


@pytest.mark.parametrize(("every", "length"), [(60, 3), (60, 1), (120, 2), (30, 1)])
def test_a_habitual_pulse_is_no_outlier(every, length):
    pulse = STEPS % every < length
    feed = np.where(pulse, noisy(3000, 0.5, 20), 0)
    assert "outlier" not in judge(feed, window=None).label[6 * every :]


def test_drop_outs_at_odd_times_are_no_habit():
    values = noisy(20_000)
    drops = np.cumsum(np.random.default_rng(0).integers(20, 400, 80))
    values[drops] = 0
    assert set(judge(values).label[drops]) == {"outlier"}


def test_a_heavy_tail_gives_fewer_outliers_than_a_gate_would():
    values = 100 + np.random.default_rng(0).standard_t(3, 20_000)
    with_forest, gate = ((judge(values, without=frozenset(off)).label == "outlier").sum() for off in ((), {"forest"}))
    assert with_forest < 0.75 * gate


def test_a_small_spike_in_a_bounded_signal_is_an_outlier():
    values = 5 + np.random.default_rng(0).uniform(-0.1, 0.1, 6000)
    spikes = np.arange(500, 6000, 397)
    values[spikes] = 5 + 0.28 * (-1) ** np.arange(len(spikes))
    with_forest, gate = (
        np.flatnonzero(judge(values, without=frozenset(off)).label == "outlier") for off in ((), {"forest"})
    )
    assert set(with_forest) <= set(spikes)
    assert len(with_forest) >= 0.8 * len(spikes) > 2 * len(gate)


def test_a_new_tolerance_judges_the_readings_that_are_held_at_once():
    detector = judge(100 + STEPS[:200] / 20, tolerance=1, finish=False).detector
    assert detector.state.state == "transient"
    (change,) = detector.retune(options(tolerance=3))
    assert (change.state, change.since, change.tolerance) == ("steady", 199 * MINUTE, 3)
