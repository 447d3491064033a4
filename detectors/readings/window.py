"""The sliding window of cleaned samples: running sums for a line, and running extremes, at a constant cost a sample."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.compiled.memory import Ring, at
from steadywatch.detectors.numerics import middle
from steadywatch.detectors.readings.extremes import enter, leave
from steadywatch.detectors.state.layout import BOXED, NEVER, SMOOTH, Entry, Fit, Window

# Sums that have shrunk to this share of their peak have lost too many digits.
_CANCELLATION = 1e-7


@compiled
def clear(window: Window) -> None:
    window.tail = window.head
    window.seen = 0
    window.last_bin = NEVER
    window.box_size = max(window.box_size, 1)
    window.t = window.x = window.tt = window.tx = window.xx = window.peak = window.box_sum = 0.0
    window.high, window.low = -math.inf, math.inf


@inlined
def _count_in(window: Window, entry: Entry, sign: float) -> None:
    t, x = float(entry.time - window.origin_time), entry.value - window.origin
    window.t += sign * t
    window.x += sign * x
    window.tt += sign * t * t
    window.tx += sign * t * x
    window.xx += sign * x * x


@compiled
def recount(window: Window, entries: Ring[Entry]) -> None:
    """Sum again around the latest sample, so that rounding errors never build up."""
    latest = at(entries, window.head - 1)
    window.origin_time, window.origin = latest.time, latest.value
    window.t = window.x = window.tt = window.tx = window.xx = window.box_sum = 0.0
    window.ceiling = window.floor = latest.value
    for i in range(window.tail, window.head):
        entry = at(entries, i)
        _count_in(window, entry, 1.0)
        window.ceiling, window.floor = max(window.ceiling, entry.value), min(window.floor, entry.value)
    for i in range(max(window.tail, window.head - window.box_size), window.head):
        window.box_sum += at(entries, i).value - window.origin
    window.peak = window.xx


@inlined
def _append(window: Window, entries: Ring[Entry], time: int, value: float) -> None:
    count = window.head - window.tail
    if count == 0:
        window.origin_time, window.origin = time, value
        window.t = window.x = window.tt = window.tx = window.xx = window.box_sum = 0.0
    entry = at(entries, window.head)
    entry.time, entry.value = time, value
    _count_in(window, entry, 1.0)
    window.peak = max(window.peak, window.xx)
    window.box_sum += value - window.origin
    if count >= window.box_size:
        window.box_sum -= at(entries, window.head - window.box_size).value - window.origin
    box = window.origin + window.box_sum / min(count + 1, window.box_size)
    enter(window.smooth, SMOOTH, entry, window.high, window.low)
    enter(window.boxed, BOXED, entry, box, box)
    window.ceiling, window.floor = max(window.ceiling, value), min(window.floor, value)
    window.high, window.low = -math.inf, math.inf
    window.head += 1


@compiled
def add(window: Window, entries: Ring[Entry], time: int, value: float, bin_width: int) -> None:
    """Take a cleaned sample. A bin keeps its first sample, and the extremes of the median of three over them all."""
    if window.seen >= 2:
        smooth = middle(window.before_previous, window.previous, value)
        window.high, window.low = max(window.high, smooth), min(window.low, smooth)
    window.before_previous, window.previous = window.previous, value
    window.seen += 1
    if time >= window.last_bin + bin_width:
        window.last_bin = time - time % bin_width
        _append(window, entries, time, value)


@inlined
def expire(window: Window, entries: Ring[Entry], cutoff: int) -> None:
    """Drop the samples at or before `cutoff`, and the extremes that lean on them."""
    while window.tail < window.head and at(entries, window.tail).time <= cutoff:
        oldest = at(entries, window.tail)
        _count_in(window, oldest, -1.0)
        if window.head - window.tail <= window.box_size:
            window.box_sum -= oldest.value - window.origin
        window.tail += 1
    leave(window.smooth, SMOOTH, entries, window.tail + 1, window.head)
    leave(window.boxed, BOXED, entries, window.tail + window.box_size - 1, window.head)


@inlined
def fit_line(window: Window, entries: Ring[Entry], fit: Fit) -> None:
    """Least squares from the sums. `tt`, `tx` and `xx` come out centred, and `mean_t` counts from the origin."""
    count = window.head - window.tail
    share = 1.0 / count
    if window.xx - window.x * window.x * share < _CANCELLATION * window.peak:
        recount(window, entries)
    fit.count = count
    fit.mean_t, fit.mean = window.t * share, window.origin + window.x * share
    fit.tt = max(window.tt - window.t * window.t * share, tuning.TINY)
    fit.tx = window.tx - window.t * window.x * share
    fit.xx = max(window.xx - window.x * window.x * share, 0.0)
    fit.slope = fit.tx / fit.tt
