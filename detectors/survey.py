"""What one window looks like once its trend is taken out: is it noise, and of what kind?"""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import Record, Records, compiled, seldom
from steadywatch.detectors.numerics import at, clamp, middle

# The mean absolute second difference of white noise, in deviations.
_WHITE_BEND = math.sqrt(12 / math.pi)


@compiled
def _trend(tag: Record, time: int) -> float:
    return float(tag.fit.mean + tag.fit.slope * (float(time - tag.window.origin_time) - tag.fit.mean_t))


@compiled
def _residual(tag: Record, entries: Records, i: int) -> float:
    entry = at(entries, i)
    return float(entry.value - _trend(tag, entry.time))


@compiled
def _variance(fit: Record) -> float:
    return float(max((fit.xx - fit.slope * fit.tx) / fit.count, tuning.TINY**2))


@seldom
def autocorrelation(tag: Record, entries: Records, lag: int) -> float:
    window = tag.window
    product = squares = 0.0
    for i in range(window.tail + lag, window.head):
        now, before = _residual(tag, entries, i), _residual(tag, entries, i - lag)
        product += now * before
        squares += (now * now + before * before) / 2
    return product / max(squares, tuning.TINY**2)


@compiled
def _count_crossings(tag: Record, entries: Records, band: float) -> None:
    """How often the signal goes from well above its trend to well below, or back."""
    side = crossings = first = last = 0
    for i in range(tag.window.tail, tag.window.head):
        residual = _residual(tag, entries, i)
        now = int(residual > band) - int(residual < -band)
        crossed = now * side < 0
        crossings += crossed
        last = i if crossed else last
        first = last if crossings == 1 else first
        side = now if now else side
    tag.survey.crossings = crossings
    tag.survey.half_cycle = (last - first) / max(crossings - 1, 1)


@seldom
def _mean_bend(tag: Record, entries: Records, cap: float) -> float:
    total = 0.0
    for i in range(tag.window.tail + 2, tag.window.head):
        total += min(abs(at(entries, i).value - 2 * at(entries, i - 1).value + at(entries, i - 2).value), cap)
    return float(total / (tag.fit.count - 2))


@compiled
def _reversals(tag: Record, entries: Records) -> float:
    direction = reversals = 0
    for i in range(tag.window.tail + 1, tag.window.head):
        change = at(entries, i).value - at(entries, i - 1).value
        now = int(change > 0) - int(change < 0)
        reversals += now * direction < 0
        direction = now if now else direction
    return float(reversals / (tag.fit.count - 2))


@compiled
def _measure_smoothed(tag: Record, entries: Records) -> None:
    """The noise that is left after each of the spread check's two filters, as a share of the whole."""
    window = tag.window
    size = min(window.box_size, tag.fit.count)
    smooth = box = total = before = previous = 0.0
    for i in range(window.tail, window.head):
        now = _residual(tag, entries, i)
        smooth += middle(before, previous, now) ** 2
        before, previous = previous, now
        total += now
        if i - size >= window.tail:
            total -= _residual(tag, entries, i - size)
            box += (total / size) ** 2
    variance = _variance(tag.fit)
    tag.survey.smooth = clamp(math.sqrt(smooth / (tag.fit.count - 2) / variance), 0.5, 1.0)
    # The trend took two of the window's eight boxes' degrees of freedom.
    tag.survey.box = clamp(math.sqrt(box / max(tag.fit.count - size, 1) / (0.75 * variance)), size**-0.5, 1.0)


@seldom
def take_survey(tag: Record, entries: Records) -> None:
    survey, fit = tag.survey, tag.fit
    _count_crossings(tag, entries, tuning.CROSSING_BAND * math.sqrt(_variance(fit)))
    _measure_smoothed(tag, entries)
    survey.reversals = _reversals(tag, entries)
    survey.correlation = clamp(autocorrelation(tag, entries, 1), 0.0, 0.9999)
    survey.spread = math.sqrt(fit.xx / (fit.count - 1))
    # Capped twice, so that a step or two can't pass for noise.
    bend = _mean_bend(tag, entries, math.inf)
    bend = _mean_bend(tag, entries, 4 * bend)
    survey.jitter = _mean_bend(tag, entries, 4 * bend) / _WHITE_BEND


@seldom
def is_rhythmic(tag: Record, entries: Records) -> bool:
    """An oscillation mirrors itself after half a cycle and repeats after a whole one; noise doesn't."""
    half = tag.survey.half_cycle
    mirrored = -autocorrelation(tag, entries, max(int(half + 0.5), 1))
    if tag.survey.crossings < 6:
        return mirrored > tuning.SHORT_RHYTHM
    cycle = max(int(2 * half), 2)
    repeated = max(autocorrelation(tag, entries, cycle), autocorrelation(tag, entries, cycle + 1))
    return max(mirrored, repeated) > tuning.RHYTHM
