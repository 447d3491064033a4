"""Each fast routine against a slow one written from the equations."""

import numpy as np
import pytest
from numba import njit
from scipy import stats
from sklearn.ensemble import IsolationForest

from steadywatch.detectors import numerics, tuning
from steadywatch.detectors.checks import slope
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import HOUR, MINUTE, SECOND
from steadywatch.detectors.outliers import forest
from steadywatch.detectors.state.layout import Forest
from tests.detectors.streams import judge, minutes, noisy

UNSCREENED = frozenset({"screen"})

forest_score = njit(lambda trees, miss, change: forest.forest_score(trees[0], miss, change))
grow = njit(lambda trees, scratch: forest.grow(trees[0], scratch))
ranked = njit(lambda values, count, rank: numerics.ranked(values, count, rank))


def uneven_walk(count, level=0.0, seed=0):
    random = np.random.default_rng(seed)
    times = 1_700_000_000 * SECOND + np.cumsum(random.integers(30 * SECOND, 90 * SECOND, count))
    return times, level + np.cumsum(random.standard_normal(count))


def windows(times, values, result, window=60 * MINUTE, every=1):
    judged = np.flatnonzero(result.live != "unknown")[::every]
    assert len(judged) > 20
    for i in judged:
        inside = slice(np.searchsorted(times, times[i] - window, "right"), i + 1)
        yield result.samples[i], (times[inside] - times[i]) / MINUTE, values[inside]


@pytest.mark.parametrize("level", [0.0, 1e9])
def test_slope_statistic_is_scipys(level):
    times, values = uneven_walk(500, level)
    for sample, t, x in windows(times, values, judge(values, times, without=UNSCREENED)):
        line = stats.linregress(t, x - level)
        assert sample["slope_t"] == pytest.approx(line.slope / line.stderr, rel=1e-6, abs=1e-6)
        assert sample["level"] == pytest.approx(x.mean(), rel=1e-12, abs=1e-9)


def test_a_window_of_5400_samples_is_not_binned():
    times, values = np.arange(9000) * SECOND, noisy(9000)
    result = judge(values, times, window=90, without=UNSCREENED)
    for sample, t, x in windows(times, values, result, 90 * MINUTE, every=100):
        line = stats.linregress(t, x)
        assert len(x) == 5400
        assert sample["slope_t"] == pytest.approx(line.slope / line.stderr, abs=1e-6)


def test_sums_are_exact_again_once_a_huge_value_has_left():
    values = noisy(400)
    values[100:110] = 1e30
    result = judge(values, without=UNSCREENED)
    for i in range(170, 400):
        line = stats.linregress(np.arange(60), values[i - 59 : i + 1])
        assert result.samples["slope_t"][i] == pytest.approx(line.slope / line.stderr, abs=1e-6)


def plain_kelly(x, floor=0.0):
    n, t = len(x), np.arange(1, len(x) + 1)
    m = (x[-1] - x[0]) / (n - 1)
    mu = (x.sum() - m * t.sum()) / n
    sigma = np.sqrt(((x - m * t - mu) ** 2).sum() / (n - 2))
    return np.mean(np.abs(x - mu) <= max(2 * sigma, floor))


@pytest.mark.parametrize("tolerance", [1e-9, 20])
def test_kelly_share_is_the_papers_with_the_tolerance_as_a_floor(tolerance):
    # Smooth and rising, so that no noise is learned and the floor is the tolerance's alone.
    i = np.arange(600)
    values = 2 * i + 60 * np.sin(i / 31.0)
    result = judge(values, window=90, tolerance=tolerance, without=UNSCREENED)
    ends = [end for end in range(89, 600) if result.live[end - 1] != "steady"]  # from steady, the floor is higher
    expected = [plain_kelly(values[end - 89 : end + 1], tolerance * tuning.KELLY_LIMITS[0]) for end in ends]
    assert result.samples["kelly_share"][ends] == pytest.approx(expected)
    assert len(set(expected)) > 10


def test_spread_is_the_range_of_the_median_of_three():
    times, values = uneven_walk(500)
    result = judge(values, times, without=UNSCREENED)
    smooth = np.r_[np.nan, np.median([values[:-2], values[1:-1], values[2:]], axis=0)]
    for i in np.flatnonzero(result.live != "unknown"):
        inside = smooth[np.searchsorted(times, times[i] - HOUR, "right") : i]
        assert result.samples["spread_range"][i] == pytest.approx(np.nanmax(inside) - np.nanmin(inside))


def test_period_statistics_are_numpys_without_the_outliers():
    values = noisy(400, level=1e6) + np.arange(400) * 0.001
    values[[150, 250, 251]] += 30
    (period,) = judge(values, tolerance=1).periods
    kept = np.delete(np.arange(400), [150, 250, 251])
    x = values[kept]
    assert period[1:5] == (0, 399 * MINUTE, 397, 3)
    assert period[5:10] == pytest.approx((x.mean(), x.std(ddof=1), x.min(), x.max(), 60 * np.polyfit(kept, x, 1)[0]))


@pytest.mark.parametrize("freedom", [4, 10, 58, 5000])
def test_students_t(freedom):
    assert slope.student_t(freedom) == pytest.approx(stats.t.ppf(0.995, freedom), rel=0.02 if freedom < 10 else 0.001)


def test_ranked_is_the_sorted_value():
    values = np.random.default_rng(0).integers(0, 9, 40).astype(float)
    assert [ranked(values, 30, rank) for rank in range(30)] == sorted(values[:30])


def unbuilt_depth(size):
    return [0, 0, 1][size] if size < 3 else 2 * (np.log(size - 1) + np.euler_gamma) - 2 * (size - 1) / size


def copy_tree(tree, into, number, source=0, node=1, depth=0, stopped=None):
    """scikit-learn's tree in the layout of ours, where a walk goes left from a leaf to the bottom."""
    is_leaf = tree.children_left[source] < 0
    stopped = depth if is_leaf and stopped is None else stopped
    if depth == tuning.DEPTH:
        length = stopped + unbuilt_depth(tree.n_node_samples[source])
        into["length"][number, node - 2**depth] = round(forest.STEPS_A_LEVEL * length)
    elif is_leaf:
        into["cut"][number, node] = forest.NO_CUT
        copy_tree(tree, into, number, source, 2 * node, depth + 1, stopped)
    else:
        into["cut"][number, node] = tree.threshold[source] // 2 * 2 + tree.feature[source]
        copy_tree(tree, into, number, tree.children_left[source], 2 * node, depth + 1)
        copy_tree(tree, into, number, tree.children_right[source], 2 * node + 1, depth + 1)


def test_forest_scores_are_scikit_learns_on_the_same_trees():
    random = np.random.default_rng(0)
    model = IsolationForest(n_estimators=tuning.TREES, max_samples=tuning.TREE_SAMPLES, random_state=0)
    model.fit(20 * random.standard_normal((500, 2)))
    ours = Forest.first.copy()
    for number, estimator in enumerate(model.estimators_):
        copy_tree(estimator.tree_, ours[0], number)
    points = 2 * random.integers(-45, 45, (300, 2))
    assert [forest_score(ours, *point) for point in points] == pytest.approx(-model.score_samples(points), 0.003)


def test_grown_trees_rank_points_as_scikit_learns_do():
    random = np.random.default_rng(1)
    trees = Forest.first.copy()
    history = np.rint(25 * random.standard_normal((tuning.FOREST_HISTORY, 2)))
    trees["points"], trees["seen"] = history, len(history)
    model = IsolationForest(n_estimators=300, max_samples=tuning.TREE_SAMPLES, random_state=0).fit(history)
    points = (40 * random.standard_normal((300, 2))).clip(-120, 120).astype(int)
    scores = []
    for _ in range(300 // tuning.TREES):  # as many trees as theirs, or chance would hide a bias
        grow(trees, np.zeros(500))
        scores.append([forest_score(trees, *point) for point in points])
    ours, theirs = np.mean(scores, axis=0), -model.score_samples(points)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.985
    assert abs(ours.mean() - theirs.mean()) < 0.01


def test_the_forest_learns_from_the_past_only():
    values, other = noisy(6000), noisy(6000)
    other[5000:] *= 3
    first, second = (Detector().feed(minutes(6000), x).samples["forest_score"][:5000] for x in (values, other))
    np.testing.assert_array_equal(first, second)
