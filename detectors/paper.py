"""The three methods of Salano, Manenti and Vallerio (2025), as published: the baseline for the hybrid.

They take finite values in time order, count in samples, and know no tolerance, gap or outlier.
Chemical Engineering Transactions 119, 415-420, doi 10.3303/CET25119070.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from steadywatch.detectors.blocks import Values

Mask = NDArray[np.bool_]
ForestInput = Literal["raw", "normalised", "rate"]

BLOCK = 90
T_CRITICAL = 2.0
STEADY_SHARE = 0.85
JOINT_ALPHA = 0.05
SLOPE_WINDOWS = (10, 50)
SLOPE_ALPHAS = (0.01, 0.1, 0.5, 0.8)
CONTAMINATIONS = (0.1, 0.2, 0.4, 0.5)
# Input, trees, random state, contaminations
FORESTS: tuple[tuple[ForestInput, int, int, tuple[float, ...]], ...] = (
    ("raw", 100, 42, CONTAMINATIONS),
    ("rate", 100, 42, CONTAMINATIONS),
    ("normalised", 300, 42, (0.07,)),
    ("normalised", 300, 500, (0.2,)),
    ("rate", 300, 42, (0.07,)),
    ("rate", 300, 500, (0.2,)),
)
LARGEST = 1e30  # scikit-learn's trees hold 32-bit floats
WINDOWS_AT_ONCE = 1 << 11


class Verdicts(NamedTuple):
    """Which samples a method calls steady. `live` is what it could say at the time, if anything."""

    steady: Mask
    live: Mask | None


class SensitivityRow(NamedTuple):
    """One row of the paper's sensitivity table. `shown` marks the settings that get a plot."""

    method: str
    setting: str
    verdicts: Verdicts
    shown: bool


def kelly_share(blocks: Values, t_critical: float = T_CRITICAL) -> Values:
    """Kelly and Hedengren's P for each row: the share of samples within `t_critical` deviations of the intercept."""
    size = blocks.shape[1]
    steps = np.arange(1, size + 1)
    values = blocks - blocks[:, :1]  # changes no result, and makes a constant exactly zero
    drift = values[:, -1:] / (size - 1)
    intercept = (values.sum(axis=1, keepdims=True) - drift * steps.sum()) / size
    deviation = np.sqrt(((values - drift * steps - intercept) ** 2).sum(axis=1, keepdims=True) / (size - 2))
    share: Values = (np.abs(values - intercept) <= t_critical * deviation).mean(axis=1)
    return share


def kelly_hedengren(values: Values, block: int = BLOCK, t_critical: float = T_CRITICAL) -> Verdicts:
    """One verdict for each fixed block. A last, shorter block is judged if it has three samples.

    >>> int(kelly_hedengren(np.concatenate([np.full(90, 5.0), np.arange(90.0)])).steady.sum())
    90
    """
    if block < 3:
        raise ValueError(f"a block needs at least 3 samples, not {block}")
    count = len(values)
    whole = count // block * block
    steady, live = np.zeros(count, dtype=bool), np.zeros(count, dtype=bool)
    if whole:
        steady[:whole] = np.repeat(kelly_share(values[:whole].reshape(-1, block), t_critical) >= STEADY_SHARE, block)
        live[block - 1 :] = steady[: count - block + 1]  # the latest whole block's verdict
    if count - whole >= 3:
        steady[whole:] = kelly_share(values[None, whole:], t_critical)[0] >= STEADY_SHARE
    return Verdicts(steady, live)


def kelly_hedengren_together(signals: Iterable[Values], count: int, block: int = BLOCK) -> Mask:
    """Where all `count` signals are steady, each tested at Šidák's level. For one signal, t is about the paper's 2."""
    critical = _student(1 - (1 - JOINT_ALPHA) ** (1 / count), block - 2)
    return reduce(np.logical_and, (kelly_hedengren(values, block, critical).steady for values in signals))


def slope_statistic(values: Values, size: int) -> Values:
    """The least-squares slope over its standard error, for each whole window. A constant gives 0."""
    steps = np.arange(size) - (size - 1) / 2
    spread = steps @ steps
    statistic = np.zeros(max(len(values) - size + 1, 0))
    for first in range(0, len(statistic), WINDOWS_AT_ONCE):
        windows = sliding_window_view(values, size)[first : first + WINDOWS_AT_ONCE]
        rises = windows - windows[:, :1]
        slope = rises @ steps / spread
        squares = np.einsum("ij,ij->i", rises, rises) - (rises @ np.ones(size)) ** 2 / size - slope**2 * spread
        error = np.sqrt(squares.clip(0) / (size - 2) / spread)
        with np.errstate(divide="ignore"):
            np.divide(slope, error, out=statistic[first : first + len(slope)], where=slope != 0)
    return statistic


def slope_tests(values: Values, size: int, alphas: Iterable[float]) -> Iterator[Verdicts]:
    """For each alpha: a sample is steady if any window that covers it shows no significant slope."""
    statistic = np.abs(slope_statistic(values, size))
    for alpha in alphas:
        live = np.zeros(len(values), dtype=bool)
        live[size - 1 :] = statistic <= _student(alpha, size - 2)
        passed = np.concatenate([[0], np.cumsum(live), np.full(size - 1, live.sum())])
        yield Verdicts(passed[size:] > passed[:-size], live)


def forest_scores(values: Values, on: ForestInput = "raw", trees: int = 100, state: int = 42) -> Values:
    """scikit-learn's scores from a forest fitted to the whole record. Lower is more unusual."""
    from steadywatch.detectors.paper_forest import score_samples

    if on == "normalised":
        values = (values - values.mean()) / (values.std() or 1)
    elif on == "rate":
        values = np.diff(values, prepend=values[0])
    return score_samples(values, trees, state)


def inliers(scores: Values, contamination: float) -> Verdicts:
    """What `IsolationForest(contamination=...).predict` gives, without a new fit for each contamination."""
    return Verdicts(scores >= np.percentile(scores, 100 * contamination), None)


def trials(values: Values, block: int = BLOCK) -> Iterator[SensitivityRow]:
    """Every setting that the paper tries."""
    values = np.clip(values, -LARGEST, LARGEST)
    yield SensitivityRow(
        "Kelly-Hedengren", f"blocks of {block}, t={T_CRITICAL:g}", kelly_hedengren(values, block), True
    )
    for size in SLOPE_WINDOWS:
        for alpha, verdicts in zip(SLOPE_ALPHAS, slope_tests(values, size, SLOPE_ALPHAS), strict=True):
            yield SensitivityRow("Slope t-test", f"n={size}, alpha={alpha}", verdicts, (size, alpha) == (50, 0.01))
    for on, trees, state, contaminations in FORESTS:
        scores = forest_scores(values, on, trees, state)
        for share in contaminations:
            setting = f"{on}, c={share}" + (f", {trees} trees, state {state}" if trees != 100 else "")
            yield SensitivityRow("Isolation Forest", setting, inliers(scores, share), share == CONTAMINATIONS[0])


def _student(alpha: float, freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - alpha / 2))
