"""A whole record cut into holds and moves, on every time scale. What is neither is left unmarked."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.blocks import Values
from steadywatch.detectors.suggest.trace import Mask, covered, resolution, runs

MOVE_OF_SPAN, MOVE_NOISES = 0.1, 4.0  # a move that the settings must catch
SHIFT_OF_SPAN, SHIFT_NOISES = 0.02, 6.0  # a change of level that ends a hold
SLIGHT_OF_READING, SLIGHT_NOISES = 0.02, 10.0  # a change that is below both is neither
BOXES = 6
EVENNESS = 0.4  # in a move, each step from box to box is at least this share of their mean
LEVEL_SHARE = 0.25  # in a level stretch, its quarters' means explain at most this share of the variance
ROUGHNESSES = 8.0  # wander this much larger than the change from sample to sample is movement, unless it is ...
WANDER_OF_READING = 0.003  # ... this small
SHORTEST_HOLD, LONGEST_TURN = 12, 60  # points


class Segments(NamedTuple):
    """`holds` has a start and an end for each. `noise` is a deviation, slow wander included.

    `moving` is 0 outside moves. Within one it is a weight, by which a large move counts for more than a long creep.
    """

    holds: NDArray[np.int64]
    moving: Values
    noise: float
    span: float


class Noise(NamedTuple):
    """Deviations: in all, and from one sample to the next."""

    total: float
    rough: float

    def in_mean_of(self, width: int) -> float:
        return math.sqrt(self.total**2 - self.rough**2 * (1 - 1 / width))


class Means:
    """The mean of any stretch, at once."""

    def __init__(self, values: Values) -> None:
        self.size, self._sums = len(values), np.concatenate([[0], np.cumsum(values - values[0])])

    def at(self, starts: NDArray[np.int64], width: int) -> Values:
        """Less the record's first value."""
        return np.asarray((self._sums[starts + width] - self._sums[starts]) / width)

    def boxes(self, starts: NDArray[np.int64], width: int, count: int) -> Values:
        """For each start, a row with the means of `count` boxes."""
        sums: Values = self._sums[starts[:, None] + width * np.arange(count + 1)]
        return np.diff(sums) / width

    def scales(self, count: int, ratio: float = 1.5) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """Each width of which `count` boxes fit in the record, with starts that overlap well."""
        width = 1
        while count * width <= self.size:
            yield width, np.arange(0, self.size - count * width + 1, max(width // 2, 1))
            width = max(round(width * ratio), width + 1)


def segment(values: Values, update: int = 1) -> Segments:
    """`update` is the number of points for which a value is repeated."""
    running = values[values != 0] if np.count_nonzero(values) > SHORTEST_HOLD else values
    span = float(np.ptp(np.quantile(running, [0.005, 0.995]))) or float(np.ptp(values))
    noise, means = _noise(values, update), Means(values)
    slight = min(SLIGHT_OF_READING * abs(float(np.median(running))), SLIGHT_NOISES * noise.total)
    move, shift = max(MOVE_OF_SPAN * span, slight), max(SHIFT_OF_SPAN * span, slight / 3)
    moving = _moves(means, move, shift, noise)
    unsettled = _shifts(means, moving, shift, noise, update)
    for start, end in runs(unsettled):
        if end - start < SHORTEST_HOLD and _is_blip(values, start, end, max(move, 2 * MOVE_NOISES * noise.total)):
            unsettled[start:end] = moving[start:end] = False
    unsettled = _with_pauses(unsettled)
    for start, end in runs(unsettled):
        if np.ptp(values[start:end]) > max(move, 2 * MOVE_NOISES * noise.total) and end - start > BOXES:
            moving[start + 1 : end - 1] = True
    weights = np.zeros(len(values))
    for start, end in runs(moving):
        weights[start:end] = np.ptp(values[max(start - 1, 0) : end + 1]) / np.sqrt(end - start)
    return Segments(_holds(unsettled), weights, noise.total, span)


def _is_blip(values: Values, start: int, end: int, move: float) -> bool:
    """It is smaller than a move, and the signal is soon back where it was."""
    before, after = values[max(start - SHORTEST_HOLD, 0) : start + 1], values[end - 1 : end + SHORTEST_HOLD]
    size = np.ptp(values[max(start - 1, 0) : end + 1])
    return bool(size < move and abs(before.mean() - after.mean()) < size / 2)


def _holds(unsettled: Mask) -> NDArray[np.int64]:
    """What lies between changes, unless it is too brief beside them to tell from a turn."""
    holds = runs(~unsettled)
    between = np.concatenate([holds[:1, 0], holds[1:, 0] - holds[:-1, 1], len(unsettled) - holds[-1:, 1]])
    beside = np.minimum(between[1:], between[:-1])
    return np.asarray(holds[holds[:, 1] - holds[:, 0] >= np.maximum(beside / 3, SHORTEST_HOLD)])


def median_length(stretches: NDArray[np.int64]) -> int:
    """Half of the time in these stretches is in ones at least this long."""
    lengths = np.sort(np.diff(stretches)[:, 0])
    return int(lengths[np.searchsorted(np.cumsum(lengths), lengths.sum() / 2)]) if len(lengths) else 0


def _with_pauses(unsettled: Mask) -> Mask:
    """The turn of a swing is no hold: it is short beside the real ones, and beside the moves on either side."""
    starts, ends = runs(unsettled).T
    lengths, pauses = ends - starts, starts[1:] - ends[:-1]
    beside = np.maximum((lengths[1:] + lengths[:-1]) / 2, LONGEST_TURN)
    short = pauses < np.minimum(beside, median_length(runs(~unsettled)) / 6)
    return unsettled | covered(ends[:-1][short], starts[1:][short], len(unsettled))


def _noise(points: Values, update: int) -> Noise:
    """The deviation within level stretches, at the longest scale up to which the record keeps having them."""
    values = points[::update]
    roughness = float(np.quantile(np.abs(np.diff(values, 2)), 0.8)) / 3.14 if len(values) > 2 else 0.0
    most = max(ROUGHNESSES * roughness, WANDER_OF_READING * abs(float(np.median(values))))
    noise, found, width = roughness, False, 4
    while 4 * width <= min(max(len(values) // 6, 64), len(values)):
        starts = np.linspace(0, len(values) - 4 * width, min(len(values) // width, 1 + 200_000 // width)).astype(int)
        quarters = values[starts[:, None] + np.arange(4 * width)].reshape(-1, 4, width)
        variance = quarters.var(axis=(1, 2))
        level = quarters.mean(axis=2).var(axis=1) <= LEVEL_SHARE * variance
        deviation = float(np.sqrt(np.median(variance[level]))) if level.mean() >= 0.25 else np.inf
        if deviation <= (min(1.5 * noise, most) if found else most):
            noise, found = deviation, True
        elif found:
            break
        width *= 2
    return Noise(max(noise, roughness, 0.5 * resolution(points)), roughness if update == 1 else 0.0)


def _moves(means: Means, size: float, shift: float, noise: Noise) -> Mask:
    """Where the signal keeps going one way, at some scale, until it has gone `size`."""
    moving = np.zeros(means.size, dtype=bool)
    for width, starts in means.scales(BOXES):
        chance = MOVE_NOISES * noise.in_mean_of(width) * (1 + width**-0.5)
        gone = means.at(starts + (BOXES - 1) * width, width) - means.at(starts, width)
        starts = starts[np.abs(gone) > max(size, 2 * noise.total, chance)]
        steps = np.diff(means.boxes(starts, width, BOXES))
        mean = steps.mean(axis=1)
        starts = starts[(steps * mean[:, None]).min(axis=1) >= EVENNESS * mean**2]
        if width >= 8:
            starts = starts[~_is_staircase(means, starts, width, shift, noise)]
        moving |= covered(starts + 3 * width // 2, starts + (2 * BOXES - 3) * width // 2, means.size)
    return moving


def _is_staircase(means: Means, starts: NDArray[np.int64], width: int, shift: float, noise: Noise) -> Mask:
    """From afar, a series of holds looks like a ramp. From closer, it mostly rests, or gets on by jumps."""
    near, nearer = (np.diff(means.boxes(starts, it, BOXES * width // it)) for it in (width // 4, -(-width // 16)))
    pace = near.mean(axis=1)
    slower = np.quantile(near * np.sign(pace)[:, None], 0.35, axis=1) + noise.in_mean_of(width // 4) / 2
    rests = slower < EVENNESS * np.abs(pace)
    usual = np.abs(nearer.mean(axis=1))
    jumps = np.where(np.abs(nearer) > np.maximum(3 * usual[:, None], max(shift, 4 * noise.total)), nearer, 0)
    return np.asarray(rests | (np.abs(jumps.mean(axis=1)) > 0.5 * usual))


def _shifts(means: Means, moving: Mask, size: float, noise: Noise, update: int) -> Mask:
    """`moving`, and wherever else the level changes. Each change is marked at the finest scale that shows it."""
    marked = moving.copy()
    for width, starts in means.scales(2, ratio=2):
        change = np.abs(means.at(starts + width, width) - means.at(starts, width))
        usual = 1.5 * float(np.median(change))
        left = min(noise.total / max(width / update, 1) ** 0.25, noise.in_mean_of(width))  # repeats average nothing out
        limit = max(size, 1.5 * noise.total, SHIFT_NOISES * left, 5 * usual)
        first, last = runs(change > limit).T
        begins, ends = starts[first] + width // 2, starts[last - 1] + width + width // 2 + 1
        before = np.concatenate([[0], np.cumsum(marked)])
        new = before[np.minimum(ends + width // 2, means.size)] == before[starts[first]]
        marked |= covered(begins[new], ends[new], means.size) if width > 1 else covered(begins, ends, means.size)
    return marked
