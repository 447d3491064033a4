"""The sliding window of cleaned samples: running sums for a line, and running extremes, at a constant cost a sample."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, seldom
from steadywatch.detectors.numerics import at, middle
from steadywatch.detectors.state.layout import BOX_HIGH, HIGH, NEVER, Entry, Fit, Window
from steadywatch.detectors.state.records import Ring

# Sums that have shrunk to this share of their peak have lost too many digits.
_CANCELLATION = 1e-7


@seldom
def clear(window: Window) -> None:
    window.tail = window.head
    window.seen = 0
    window.last_bin = NEVER
    window.box_size = max(window.box_size, 1)
    window.t = window.x = window.tt = window.tx = window.xx = window.peak = window.box_sum = 0.0
    window.high, window.low = -math.inf, math.inf
    for series in range(4):
        window.first_leader[series] = window.end_leader[series]


@compiled
def _count_in(window: Window, entry: Entry, sign: float) -> None:
    t, x = float(entry.time - window.origin_time), entry.value - window.origin
    window.t += sign * t
    window.x += sign * x
    window.tt += sign * t * t
    window.tx += sign * t * x
    window.xx += sign * x * x


@seldom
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


@compiled
def _leader(window: Window, entries: Ring[Entry], series: int, place: int) -> int:
    """The counter of the entry at this place in a series' queue of candidates."""
    return window.head - (window.head - int(at(entries, place).leaders[series]) & 0xFFFF)


@compiled
def _height(entry: Entry, series: int) -> float:
    """Lows are turned over, so that every extreme is a maximum."""
    if series < BOX_HIGH:
        return entry.high if series == HIGH else -entry.low
    return entry.box if series == BOX_HIGH else -entry.box


@compiled
def _enter_leader(window: Window, entries: Ring[Entry], series: int) -> None:
    """An older candidate that is no larger can never be the maximum again."""
    height = _height(at(entries, window.head), series)
    first, end = window.first_leader[series], window.end_leader[series]
    while end > first and _height(at(entries, _leader(window, entries, series, end - 1)), series) <= height:
        end -= 1
    at(entries, end).leaders[series] = window.head
    window.end_leader[series] = end + 1


@compiled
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
    entry.high, entry.low = window.high, window.low
    entry.box = window.origin + window.box_sum / min(count + 1, window.box_size)
    for series in range(4):
        _enter_leader(window, entries, series)
    window.ceiling, window.floor = max(window.ceiling, value), min(window.floor, value)
    window.high, window.low = -math.inf, math.inf
    window.head += 1


@seldom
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


@compiled
def expire(window: Window, entries: Ring[Entry], cutoff: int) -> None:
    """Drop the samples at or before `cutoff`, and the extremes that lean on them."""
    while window.tail < window.head and at(entries, window.tail).time <= cutoff:
        oldest = at(entries, window.tail)
        _count_in(window, oldest, -1.0)
        if window.head - window.tail <= window.box_size:
            window.box_sum -= oldest.value - window.origin
        window.tail += 1
    for series in range(4):
        reach = 1 if series < BOX_HIGH else window.box_size - 1
        first = window.first_leader[series]
        while first < window.end_leader[series] and _leader(window, entries, series, first) - reach < window.tail:
            first += 1
        window.first_leader[series] = first


@compiled
def extreme(window: Window, entries: Ring[Entry], series: int) -> float:
    first = window.first_leader[series]
    if first == window.end_leader[series]:
        return -math.inf
    return _height(at(entries, _leader(window, entries, series, first)), series)


@compiled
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
