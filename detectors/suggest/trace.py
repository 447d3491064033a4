"""A tag's readings on an even grid, on which its kind is told."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.blocks import Times, Values

Mask = NDArray[np.bool_]

FEWEST_POINTS, MOST_POINTS = 40, 300_000
GAP_STEPS = 5
SPIKE_REACH = 7  # a median of so many removes up to three samples
FEWEST_TOGGLES = 12


class Trace(NamedTuple):
    """Values `step` apart, except across gaps, which are left out."""

    times: Times
    values: Values
    step: int


def even(times: Times, values: Values, longest_silence: int | None = None) -> Trace:
    """The mean of the readings at each point of the grid. Without one, a point holds the value before it."""
    intervals = np.diff(times)
    usual = int(np.quantile(intervals, 0.1 if longest_silence else 0.5))
    gap = longest_silence or GAP_STEPS * int(np.quantile(intervals, 0.9))
    covered = int(intervals[intervals <= gap].sum())
    step = usual * max(-(-covered // (usual * MOST_POINTS)), 1)
    points = (times - times[0] + usual // 2) // step
    firsts = np.flatnonzero(np.diff(points, prepend=-1))
    means = np.add.reduceat(values, firsts) / np.diff(firsts, append=len(values))
    lasts = np.diff(points[firsts], append=points[-1] + 1)
    lasts[(lasts - 1) * step > gap] = 1
    later = np.arange(lasts.sum()) - np.repeat(np.cumsum(lasts) - lasts, lasts)
    return Trace(times[0] + (np.repeat(points[firsts], lasts) + later) * step, np.repeat(means, lasts), step)


def resolution(values: Values) -> float:
    """The step by which a coarse or dead-banded sensor keeps going back and forth; 0 for a switch or a set point."""
    changes = np.diff(values)
    changes = changes[changes != 0]
    taken_back = np.abs(changes[1:][changes[1:] * changes[:-1] < 0])
    if len(taken_back) < FEWEST_TOGGLES:
        return 0.0
    step = float(np.quantile(taken_back, 0.1))
    return step if step <= max(0.05 * np.abs(values).max(), 0.1 * np.ptp(values)) else 0.0


def runs(mask: Mask) -> NDArray[np.int64]:
    """The start and the end, not included, of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
