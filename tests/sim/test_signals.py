import math

import numpy as np
import pytest

from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.events import OUTLIER, STEADY, TRANSIENT
from steadywatch.sim import historian, scoring
from steadywatch.sim.dynamics import Lags
from steadywatch.sim.signals import MOVES, Recipe
from steadywatch.sim.truth import UNSCORED, true_states

SIGNAL = Recipe(spike_every=200).generate(1)


def codes(text):
    return np.array([".sto".index(letter) for letter in text], dtype=np.uint8)


def test_a_lag_matches_its_loop_across_calls():
    inputs = np.random.default_rng(0).uniform(0, 9, 300)
    expected, decay, lag = [2.0], math.exp(-1 / 7), Lags()
    for value in inputs:
        expected.append(decay * expected[-1] + (1 - decay) * value)
    halves = [lag("tank", half, 7, initial=2.0) for half in np.split(inputs, 2)]
    assert np.concatenate(halves) == pytest.approx(expected[1:])


@pytest.mark.parametrize("window", [5, 37, 64])
def test_true_states_follow_their_definition(window):
    clean = SIGNAL.clean[:2500].copy()
    clean[700:720] = np.nan
    spreads = [np.ptp(clean[row - window + 1 : row + 1]) if row >= window - 1 else np.nan for row in range(len(clean))]
    live = [STEADY if spread <= 1 else TRANSIENT if spread >= 4 else UNSCORED for spread in spreads]
    final = []
    for row in range(len(clean)):
        covering = {live[end] for end in range(row, min(row + window, len(clean))) if not np.isnan(spreads[end])}
        final.append(STEADY if STEADY in covering else TRANSIENT if covering == {TRANSIENT} else UNSCORED)
    assert [states.tolist() for states in true_states(clean, window, 1.0)] == [live, final]


@pytest.mark.parametrize("move", MOVES)
def test_each_move_gives_both_states_and_the_noise_asked_for(move):
    recipe = Recipe(moves=(move,), tolerance=0.3, noise=0.5, correlation=0.8)
    signal = recipe.generate(7)
    noise = signal.values - signal.clean
    assert set(signal.live[:90]) == {UNSCORED}
    assert min((signal.live == state).sum() for state in (STEADY, TRANSIENT)) > 300
    assert noise.std() == pytest.approx(0.15, rel=0.1)
    assert np.corrcoef(noise[1:], noise[:-1])[0, 1] == pytest.approx(0.8, abs=0.03)
    assert np.array_equal(signal.values, recipe.generate(7).values)


def test_outliers_are_exactly_the_spikes():
    spikes = np.abs(SIGNAL.values - SIGNAL.clean)[90:] > 3
    assert spikes.sum() > 10
    assert np.array_equal(spikes, SIGNAL.label[90:] == OUTLIER)


def test_held_and_interpolated_keep_the_scans_and_unscore_the_edges():
    signal = Recipe(moves=("step",)).generate(1)
    held, lines = historian.held(signal, 10), historian.interpolated(signal, 10)
    assert np.array_equal(held.values, np.repeat(signal.values[::10], 10))
    assert lines.values[5:-10:10] == pytest.approx((signal.values[:-10:10] + signal.values[10::10]) / 2)
    step = np.flatnonzero(np.diff(signal.clean))[0] + 1
    assert held.live[step - 10 : step + 10].tolist() == [STEADY] + [UNSCORED] * 18 + [TRANSIENT]
    assert (
        np.abs(historian.held(SIGNAL, 2).values - historian.held(SIGNAL._replace(values=SIGNAL.clean), 2).values)[
            90:
        ].max()
        < 3
    )


def test_a_dead_band_repeats_what_is_sent_on_change():
    repeated, sent = historian.dead_banded(SIGNAL, 1), historian.sent_on_change(SIGNAL, 1)
    assert np.abs(repeated.values - SIGNAL.values).max() <= 1
    assert np.abs(np.diff(sent.values)).min() > 1
    assert np.array_equal(sent.times[1:], SIGNAL.times[1:][np.diff(repeated.values) != 0])
    assert np.diff(historian.sent_on_change(SIGNAL, 2, 20 * MINUTE).times).max() == 20 * MINUTE


def test_resolution_and_noise_change_as_asked():
    signal = Recipe().generate(1)
    noise, coarse = signal.values - signal.clean, historian.coarse(signal, 0.5).values
    assert not (coarse % 0.5).any()
    assert np.abs(coarse - signal.values).max() <= 0.25
    assert historian.noise_change(signal, 4).values - signal.clean == pytest.approx(
        noise * np.repeat([1, 4], [3001, 2999])
    )
    factors = (historian.noise_by_level(signal, 5).values - signal.clean) / noise
    assert factors[[signal.clean.argmin(), signal.clean.argmax()]] == pytest.approx([0.2, 1])


def test_scores_on_a_small_example():
    truth = codes("..sssso.tttt")
    said = codes("tos.ssoossto")
    assert scoring.false_steady(truth, said) == 2 / 4
    assert scoring.Mistakes.of(truth, said).missed_steady == 1 / 4
    assert scoring.balanced_error(truth, said) == 3 / 8
    assert scoring.outlier_error(truth, said) == pytest.approx(1 / 3)
    assert scoring.chatter(truth, codes("tsstsso.sttt")) == 3
    assert scoring.balanced_error(codes("ssss"), codes("ssst")) == 1 / 4
    assert scoring.score(SIGNAL, SIGNAL.live, SIGNAL.label) == (0, 0, 0, 1)
