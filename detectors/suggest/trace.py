"""A tag's readings on an even grid, which is what the rest of the analysis looks at."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter, uniform_filter1d

from steadywatch.detectors.blocks import Times, Values

Mask = NDArray[np.bool_]

FEWEST_POINTS, MOST_POINTS = 40, 300_000
GAP_STEPS = 5
SPIKE_REACH = 7  # a median of so many removes up to three samples
SPIKE_NOISES = 3.0  # times the distance from that median that one sample in ten exceeds
FEWEST_TOGGLES = 12


class Trace(NamedTuple):
    """Values `step` apart, except across gaps, which are left out."""

    times: Times
    values: Values
    step: int

    def select(self, rows: Mask | slice) -> "Trace":
        return Trace(self.times[rows], self.values[rows], self.step)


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


def despiked(values: Values) -> Values:
    median = median_filter(values, SPIKE_REACH, mode="mirror")
    away = np.abs(values - median)
    return np.where(away > max(SPIKE_NOISES * float(np.quantile(away, 0.9)), 1.5 * resolution(values)), median, values)


def cycle_mean(trace: Trace, cycle: int) -> Trace:
    """Averaged twice, so that a pulse that is early or late leaves little mark. Cycles that a gap cuts are left out."""
    size = max(round(cycle / trace.step), 1)
    mean = uniform_filter1d(uniform_filter1d(trace.values, size), size)[size:-size]
    whole = trace.times[2 * size :] - trace.times[: -2 * size] == 2 * size * trace.step
    return Trace(trace.times[size:-size], mean, trace.step).select(whole)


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


def covered(starts: NDArray[np.int64], ends: NDArray[np.int64], size: int) -> Mask:
    """True from each start up to its end."""
    opened, closed = (np.bincount(np.clip(at, 0, size), minlength=size + 1) for at in (starts, ends))
    return np.cumsum(opened - closed)[:size] > 0
