"""The range of a series over the window, at a constant cost a sample, by two stacks.

Each older entry holds the bounds of itself and all up to the split. The newer ones share one running pair.
"""

import math

from steadywatch.detectors.compiled import inlined
from steadywatch.detectors.compiled.memory import Ring, at
from steadywatch.detectors.state.layout import Entry, Extremes


@inlined
def _widened(entry: Entry, series: int, high: float, low: float) -> tuple[float, float]:
    return max(high, entry.value + entry.bounds[series][0]), min(low, entry.value + entry.bounds[series][1])


@inlined
def _bound(entry: Entry, series: int, high: float, low: float) -> None:
    entry.bounds[series][0], entry.bounds[series][1] = high - entry.value, low - entry.value


@inlined
def enter(extremes: Extremes, series: int, newest: Entry, high: float, low: float) -> None:
    _bound(newest, series, high, low)
    extremes.high, extremes.low = max(extremes.high, high), min(extremes.low, low)


@inlined
def leave(extremes: Extremes, series: int, entries: Ring[Entry], oldest: int, head: int) -> None:
    """Leave out the entries before `oldest`."""
    extremes.oldest = max(extremes.oldest, min(oldest, head))
    if extremes.oldest >= extremes.split:
        high, low = -math.inf, math.inf
        extremes.split, extremes.high, extremes.low = head, high, low
        for age in range(1, head - extremes.oldest + 1):
            high, low = _widened(at(entries, head - age), series, high, low)
            _bound(at(entries, head - age), series, high, low)


@inlined
def bounds(extremes: Extremes, series: int, entries: Ring[Entry]) -> tuple[float, float]:
    """The highest and the lowest."""
    if extremes.oldest == extremes.split:
        return extremes.high, extremes.low
    return _widened(at(entries, extremes.oldest), series, extremes.high, extremes.low)
