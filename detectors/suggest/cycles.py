"""Whether a signal repeats all through its record, as a pulsed feed, a mixer or a thermostat does."""

import numpy as np

from steadywatch.detectors.blocks import Values
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, format_duration, parse_duration
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.proposing import WINDOWS
from steadywatch.detectors.suggest.trace import Trace
from steadywatch.detectors.suggest.verdicts import verdicts

PIECE = 384  # points: each piece of the record is tested by itself, so that a move spoils only its own
MOST_PIECES = 64
FEWEST_CYCLES = 6  # in a piece
PRESENCE = 0.7  # the share of pieces that must show it; a loop that swings for a while is an upset
LONGEST_STROKE = HOUR  # what stays on for longer runs to a schedule, and its stops are no cycle
LIKENESS, CONTRAST = 0.35, 0.5  # the correlation after one cycle, and its rise from the lowest before that


def find_cycle(trace: Trace, smallest: float) -> int | None:
    """The shortest cycle, in microseconds, whose deviation is over `smallest`."""
    values, step = trace.values, trace.step
    while len(values) >= 8 * FEWEST_CYCLES:
        if lag := _repeats_after(values, smallest):
            cycle = _tidy(lag * step)
            return None if cycle > 2 * LONGEST_STROKE and _runs_to_a_schedule(trace) else cycle
        values, step = values[: len(values) // 3 * 3].reshape(-1, 3).mean(axis=1), 3 * step
    return None


def _runs_to_a_schedule(trace: Trace) -> bool:
    periods = verdicts(trace.times, trace.values, TagOptions(), trace.times[:1]).periods
    middle = np.quantile(trace.values, [0.02, 0.98]).mean()
    runs = (it.end - it.start for it in periods if it.mean > middle and it.end - it.start > LONGEST_STROKE)
    return sum(runs) > 0.15 * len(trace.values) * trace.step


def _tidy(cycle: float) -> int:
    """Timers are set to round figures."""
    round_ones = np.concatenate([WINDOWS, np.arange(1, 60) * MINUTE * 5])
    nearest = int(round_ones[np.abs(round_ones - cycle).argmin()])
    if abs(nearest - cycle) < (0.05 if nearest == DAY else 0.015) * cycle:
        return nearest
    return parse_duration(format_duration(cycle))


def _repeats_after(values: Values, smallest: float) -> float | None:
    size = min(PIECE, len(values))
    starts = np.linspace(0, len(values) - size, min(2 * len(values) // size - 1, MOST_PIECES)).astype(int)
    pieces = values[starts[:, None] + np.arange(size)]
    pieces = _detrended(pieces[np.ptp(pieces, axis=1) > 0])
    rounding = 1e-12 * np.abs(values).max()  # what a straight line leaves of itself can repeat
    # A fast cycle may rest while its unit is off, but it must be there for a good part of the record.
    if len(pieces) < 0.3 * len(starts) or np.median(pieces.std(axis=1)) <= max(smallest, rounding):
        return None
    products = np.fft.irfft(np.abs(np.fft.rfft(pieces, 2 * size)) ** 2)[:, : size // 2] / (size - np.arange(size // 2))
    correlations = products / np.maximum(products[:, :1], np.finfo(float).tiny)
    usual = np.median(correlations, axis=0)
    lags = np.arange(1, size // FEWEST_CYCLES + 1)
    peaks = lags[(usual[lags] > usual[lags - 1]) & (usual[lags] >= usual[lags + 1]) & (usual[lags] >= LIKENESS)]
    peaks = peaks[usual[peaks] - np.minimum.accumulate(usual)[peaks] > CONTRAST]
    if not len(peaks):
        return None
    lag = int(peaks[usual[peaks] > 0.75 * usual[peaks].max()][0])
    rise = correlations[:, lag] - correlations[:, :lag].min(axis=1)
    second = 2 * lag - 1 + int(usual[2 * lag - 1 : 2 * lag + 2].argmax())
    if np.mean(rise > CONTRAST / 2) < PRESENCE or usual[second] < LIKENESS:
        return None
    return _top(usual, lag)


def _detrended(pieces: Values) -> Values:
    """Each row less its line. scipy.signal has this, but takes a second to load."""
    steps = np.arange(pieces.shape[1]) - (pieces.shape[1] - 1) / 2
    centred = pieces - pieces.mean(axis=1, keepdims=True)
    return np.asarray(centred - np.outer(centred @ steps / (steps @ steps), steps))


def _top(curve: Values, at: int) -> float:
    """Where the parabola through a peak and its neighbours is highest."""
    before, peak, after = curve[at - 1 : at + 2]
    return float(at + (after - before) / (2 * max(2 * peak - before - after, np.finfo(float).eps)))
