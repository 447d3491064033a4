"""Isolation Forest (Liu, Ting and Zhou, 2008), grown and scored inside the compiled loop.

Random cuts isolate an unusual point in few steps. It sees how far each sample misses the forecast and the level, in
units of the noise; never the level itself, or a rare plateau would look like an outlier. Beyond all that it has seen,
it scores near and far alike.

A tree is a complete binary tree in arrays: node n has the children 2n and 2n + 1. Below a leaf the cut lies above
every point, so every walk takes DEPTH steps and none branches. Points, cuts and path lengths are a byte each,
and a cut is odd where it is on the second feature.
"""

import math

import numpy as np

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import Values
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.state.layout import NEAR_CELLS, Forest
from steadywatch.detectors.tuning import DEPTH, FOREST_HISTORY, TREE_SAMPLES, TREES

FARTHEST = 120  # a point's features lie within this, either way
DITHER = 4  # ... and move by up to this when drawn, so that even a constant gives something to cut
NO_CUT = 127
FEWEST_POINTS = TREE_SAMPLES // 2  # before it is trusted
STEPS_A_LEVEL = 16  # of a path's length

_LEAVES = 1 << DEPTH
_MODULUS = (1 << 31) - 1

# The mean depth that a tree of n points would add below a leaf.
_SIZES = np.arange(3, TREE_SAMPLES + 1)
_UNBUILT_DEPTH = np.r_[0.0, 0.0, 1.0, 2 * (np.log(_SIZES - 1) + np.euler_gamma) - 2 * (_SIZES - 1) / _SIZES]
_UNBUILT_LENGTH = np.rint(STEPS_A_LEVEL * _UNBUILT_DEPTH).astype(np.uint8)
_USUAL_LENGTHS = TREES * STEPS_A_LEVEL * float(_UNBUILT_DEPTH[TREE_SAMPLES])
_SCORES = 0.5 ** (np.arange(TREES * 256) / _USUAL_LENGTHS)


@inlined
def _uniform(forest: Forest) -> float:
    """Park and Miller's generator: its whole state is one saved number."""
    product = forest.random * 48271
    folded = (product & _MODULUS) + (product >> 31)  # the remainder, without a division
    forest.random = folded - _MODULUS if folded >= _MODULUS else folded
    return forest.random * (1 / _MODULUS)


@inlined
def _draw(forest: Forest, points: Values) -> None:
    known = min(max(forest.seen, 1), FOREST_HISTORY)
    for i in range(TREE_SAMPLES):
        row = int(_uniform(forest) * known)
        for feature in range(2):
            points[2 * i + feature] = forest.points[row][feature] + DITHER * (2 * _uniform(forest) - 1)


@inlined
def _cut(forest: Forest, tree: int, node: int, points: Values, start: int, end: int) -> int:
    """Cut the node's points at random, and return where those on the right begin."""
    feature = int(2 * _uniform(forest))
    low, high = math.inf, -math.inf
    for i in range(start, end):
        low, high = min(low, points[2 * i + feature]), max(high, points[2 * i + feature])
    cut = low + _uniform(forest) * (high - low)
    forest.cut[tree][node] = 2 * math.floor(cut / 2) + feature
    border = start
    for i in range(start, end):
        left = points[2 * i + feature] <= cut
        points[2 * i], points[2 * border] = points[2 * border], points[2 * i]
        points[2 * i + 1], points[2 * border + 1] = points[2 * border + 1], points[2 * i + 1]
        border += left
    return border


@compiled
def grow(forest: Forest, scratch: Values) -> None:
    """Grow every tree anew, level by level."""
    points, starts = scratch[: 2 * TREE_SAMPLES], scratch[2 * TREE_SAMPLES :]
    for tree in range(TREES):
        if tree == 0 or forest.seen > FEWEST_POINTS:  # until then, one sample is all there is
            _draw(forest, points)
        length = forest.length[tree]
        for leaf in range(_LEAVES):
            length[leaf] = 0
        # A node's points lie between the starts of its first leaf and of the leaf after its last.
        starts[0], starts[_LEAVES] = 0, TREE_SAMPLES
        for depth in range(DEPTH):
            width = _LEAVES >> depth
            for first in range(0, _LEAVES, width):
                node = (_LEAVES + first) // width
                start, end = int(starts[first]), int(starts[first + width])
                if end - start > 1:
                    starts[first + width // 2] = _cut(forest, tree, node, points, start, end)
                    length[first] = length[first + width // 2] = STEPS_A_LEVEL * (depth + 1)
                else:
                    forest.cut[tree][node] = NO_CUT
                    starts[first + width // 2] = end
        for leaf in range(_LEAVES):
            length[leaf] += _UNBUILT_LENGTH[int(starts[leaf + 1] - starts[leaf])]


@compiled
def _total_length(forest: Forest, first: int, second: int) -> int:
    total = 0
    for tree in range(TREES):
        node = 1
        for _ in range(DEPTH):
            cut = forest.cut[tree][node]
            node = 2 * node + ((second if cut & 1 else first) > cut)
        total += forest.length[tree][node - _LEAVES]
    return total


@inlined
def _score(total_length: int) -> float:
    return float(_SCORES[total_length])


@inlined
def forest_score(forest: Forest, first: int, second: int) -> float:
    """Near 1 for a point that is easily isolated, 0.5 or less for an ordinary one."""
    return _score(_total_length(forest, first, second))


@inlined
def quick_score(forest: Forest, first: int, second: int) -> float:
    """Nearly all points lie near the middle, where each cell as wide as the dither is scored only once."""
    middle = NEAR_CELLS // 2
    row, column = (first + DITHER // 2) // DITHER + middle, (second + DITHER // 2) // DITHER + middle
    if not (0 <= row < NEAR_CELLS and 0 <= column < NEAR_CELLS):
        return forest_score(forest, first, second)
    if forest.near_lengths[row][column] == 0:
        forest.near_lengths[row][column] = _total_length(forest, (row - middle) * DITHER, (column - middle) * DITHER)
    return _score(forest.near_lengths[row][column])


@inlined
def remember(forest: Forest, first: int, second: int) -> None:
    row = forest.seen % FOREST_HISTORY
    forest.points[row][0], forest.points[row][1] = first, second
    forest.seen += 1


@compiled
def refit(forest: Forest, scratch: Values) -> None:
    """Grow the trees, and set the score that is unusual among the points that they came from."""
    grow(forest, scratch)
    for row in range(NEAR_CELLS):
        for column in range(NEAR_CELLS):
            forest.near_lengths[row][column] = 0
    known, total, squares = min(max(forest.seen, 1), FOREST_HISTORY), 0.0, 0.0
    for row in range(known):
        score = forest_score(forest, int(forest.points[row][0]), int(forest.points[row][1]))
        total, squares = total + score / known, squares + score * score / known
    forest.unusual = total + tuning.UNUSUAL_DEVIATIONS * math.sqrt(max(squares - total * total, 0.0))
    forest.next_fit = forest.seen + min(max(forest.seen, FEWEST_POINTS), 4 * FOREST_HISTORY)
