import math

import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import IsolationForest

from steadywatch.detectors import paper


@pytest.fixture(scope="module")
def values():
    path = np.interp(np.arange(500), [0, 150, 220, 400, 499], [10, 10, 16, 16, 15])
    return path + np.random.default_rng(3).normal(0, 0.2, 500)


def plain_share(x, critical=2):
    n, t = len(x), range(1, len(x) + 1)
    m = (x[-1] - x[0]) / (n - 1)
    mu = (sum(x) - m * sum(t)) / n
    sigma = math.sqrt(sum((xi - m * ti - mu) ** 2 for xi, ti in zip(x, t, strict=True)) / (n - 2))
    return sum(abs(xi - mu) <= critical * sigma for xi in x) / n


def plain_blocks(values, block, critical=2):
    parts = [values[first : first + block] for first in range(0, len(values), block)]
    return [len(part) >= 3 and plain_share(part, critical) >= 0.85 for part in parts for _ in part]


def test_kelly_share_follows_the_equations(values):
    blocks = values.reshape(-1, 25)
    assert paper.kelly_share(blocks).tolist() == [plain_share(block) for block in blocks]


@pytest.mark.parametrize("block", [3, 83, 90, 500, 600])
def test_kelly_judges_fixed_blocks(values, block):
    steady, live = paper.kelly_hedengren(values, block)
    assert steady.tolist() == plain_blocks(values, block)
    ends = [(row + 1) // block * block for row in range(len(values))]
    assert live.tolist() == [end > 0 and bool(steady[end - 1]) for end in ends]


def test_several_signals_are_tested_at_sidaks_level(values):
    signals = [values, values[::-1], np.roll(values, 45)]
    critical = stats.t.ppf(1 - (1 - 0.95 ** (1 / 3)) / 2, 18)
    expected = np.all([plain_blocks(signal, 20, critical) for signal in signals], axis=0)
    assert 0 < expected.sum() < len(values)
    assert np.array_equal(paper.kelly_hedengren_together(signals, 3, 20), expected)


@pytest.mark.parametrize("size", paper.SLOPE_WINDOWS)
def test_slope_test_matches_linregress(values, size, monkeypatch):
    monkeypatch.setattr(paper, "WINDOWS_AT_ONCE", 100)
    fits = [stats.linregress(np.arange(size), values[at : at + size]) for at in range(len(values) - size + 1)]
    assert paper.slope_statistic(values, size) == pytest.approx([fit.slope / fit.stderr for fit in fits])
    for alpha in paper.SLOPE_ALPHAS:
        passes = [fit.pvalue >= alpha for fit in fits]
        steady, live = next(paper.slope_tests(values, size, [alpha]))
        assert live.tolist() == [False] * (size - 1) + passes
        assert steady.tolist() == [any(passes[max(row - size + 1, 0) : row + 1]) for row in range(len(values))]


@pytest.mark.parametrize(("on", "trees", "state", "contaminations"), [paper.FORESTS[at] for at in (0, 1, 3)])
def test_forest_matches_scikit_learns_own_prediction(values, on, trees, state, contaminations):
    column = {"raw": values, "normalised": stats.zscore(values), "rate": np.r_[0, np.diff(values)]}[on][:, None]
    share = contaminations[-1]
    expected = IsolationForest(n_estimators=trees, contamination=share, random_state=state).fit_predict(column) == 1
    steady = paper.inliers(paper.forest_scores(values, on, trees, state), share).steady
    assert np.array_equal(steady, expected)
    assert steady.sum() == pytest.approx((1 - share) * len(values), abs=2)


@pytest.mark.parametrize("count", [3, 200, 25_600, 25_601, 60_000])
@pytest.mark.parametrize("decimals", [0, 6])
def test_forest_scores_are_scikit_learns(count, decimals):
    values = np.random.default_rng(count).normal(size=count).round(decimals)
    expected = IsolationForest(n_estimators=10, random_state=500).fit(values[:, None]).score_samples(values[:, None])
    assert paper.forest_scores(values, "raw", 10, 500) == pytest.approx(expected, rel=1e-12)


def test_a_constant_is_steady_and_a_perfect_ramp_is_not():
    for method in (paper.kelly_hedengren, lambda values: next(paper.slope_tests(values, 50, [0.01]))):
        assert method(np.full(180, 0.1)).steady.all()
        assert not method(np.arange(180.0)).steady.any()


@pytest.mark.filterwarnings("error")
def test_every_setting_takes_a_short_record_of_extreme_values():
    trials = list(paper.trials(np.array([1e308, -1e308, 0.0, 5e-324])))
    assert len({(trial.method, trial.setting) for trial in trials}) == 1 + 8 + 12
    assert {len(trial.verdicts.steady) for trial in trials} == {4}
