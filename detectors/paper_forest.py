"""scikit-learn's `IsolationForest` for one column: its trees and its random draws, so its scores, but sooner.

`IsolationForest` hands every tree the whole record, and then walks every value through every tree. Here a tree gets
only its subsample. And on one column a forest is a step function, in which each value is looked up once.
"""

from collections.abc import Iterator
from math import ceil, log2
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor
from sklearn.utils.random import sample_without_replacement

from steadywatch.detectors.blocks import Values

SUBSAMPLE = 256
_SEEDS = np.iinfo(np.int32).max
# Liu, Ting and Zhou's c(n): the mean depth that a tree of n values would have.
_SIZES = np.arange(3.0, SUBSAMPLE + 1)
_MEAN_DEPTH = np.r_[0, 0, 1, 2 * (np.log(_SIZES - 1) + np.euler_gamma) - 2 * (_SIZES - 1) / _SIZES]


def score_samples(values: Values, trees: int, state: int) -> Values:
    """Of a forest that is fitted to these values, two or more. Lower is more unusual."""
    column, size = values.astype(np.float32), min(SUBSAMPLE, len(values))
    with config_context(skip_parameter_validation=True):
        forest = [_steps(tree) for tree in _grow(column, size, trees, state)]
    cuts = np.unique(np.concatenate([own for own, _ in forest]))
    depths = np.zeros(len(cuts) + 1)
    for own, lengths in forest:
        ends = np.concatenate(([-1], cuts.searchsorted(own), [len(cuts)]))
        depths += lengths.repeat(ends[1:] - ends[:-1])
    scores: Values = -(2 ** -(depths / (trees * _MEAN_DEPTH[size])))
    return scores[cuts.searchsorted(column)]


def _grow(column: NDArray[np.float32], size: int, trees: int, state: int) -> Iterator[Any]:
    random = np.random.RandomState(state)  # seeding it again is far quicker than making another
    tree = ExtraTreeRegressor(max_features=1, max_depth=ceil(log2(size)), random_state=random)
    targets = np.random.default_rng(0).random(size)  # they decide nothing, so long as no two sides share a mean
    for seed in random.randint(_SEEDS, size=trees).tolist():
        random.seed(seed)
        rows = _subsample(len(column), size, random)
        random.seed(seed)
        random.seed(random.randint(_SEEDS))
        yield tree.fit(column[rows, None], targets, check_input=False).tree_


def _subsample(count: int, size: int, random: np.random.RandomState) -> NDArray[np.intp]:
    """From a long record, scikit-learn draws row by row and skips repeats. Drawn at once, they are the same rows."""
    if count <= 100 * size:
        return np.asarray(sample_without_replacement(count, size, random_state=random))
    return np.fromiter(dict.fromkeys(random.randint(count, size=size + size // 4).tolist()), np.intp, size)


def _steps(tree: Any) -> tuple[Values, Values]:
    """Its cuts, and the path length between them. The nodes are stored depth first, so the leaves lie in order."""
    leaves = tree.children_left == tree.children_right
    lengths = tree.compute_node_depths()[leaves] + _MEAN_DEPTH[tree.n_node_samples[leaves]] - 1
    return np.sort(tree.threshold[~leaves]), lengths
