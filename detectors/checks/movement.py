"""What a transient signal is doing at this moment, for the sentence that explains it. No label depends on it."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.checks.spread import is_too_loud
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.compiled.memory import Ring, at
from steadywatch.detectors.durations import HOUR
from steadywatch.detectors.events import COUNT, CYCLE, NOISE, PAUSE, RANGE, STEP, TREND
from steadywatch.detectors.noise.tolerance import given_tolerance
from steadywatch.detectors.readings.clock import tick_of
from steadywatch.detectors.readings.ladder import RUNGS, SHIFTS, box_mean, closed
from steadywatch.detectors.readings.sensor import counting_rate, update_interval
from steadywatch.detectors.readings.swing import cycle_of
from steadywatch.detectors.state.layout import Entry, Tag

_SAMPLE_SCALES = 3  # halves of 1, 2 and 4 samples, before the ladder's of 4 boxes
_HALF = tuning.BOXES // 2
_LEAST_NOISE = 0.02  # tolerances
_CONFIDENCE = 2.5  # standard errors
_CLEAR, _PRECISE = 1.5, 6.0  # half widths of the interval: a rate that can be told, and one that needs no more data
_LAST_FEW, _LEAST_SHOWN = (3, 6), 0.4  # so many readings must show this share of a rate
_LARGEST_STEP = 1.2  # ranges of the window
_LONGEST_LEG = 1.5  # heights of a cycle: a signal that goes further has left it


@inlined
def is_at_last_step(tag: Tag, level: float) -> bool:
    """Whether the level is nearer to where the last step led than to where it began."""
    return abs(level - tag.screen.stepped_to) < abs(tag.screen.step) / 2


@compiled
def _change(tag: Tag, entries: Ring[Entry], scale: int) -> tuple[float, float]:
    """From one stretch's mean to the next's, the newest; and the time between them, or 0 if there is none."""
    change, head, step = 0.0, tag.window.head, scale - _SAMPLE_SCALES
    if step < 0:
        half = 1 << scale
        if 2 * half > head - tag.window.tail:
            return 0.0, 0.0
        for i in range(head - half, head):
            change += at(entries, i).value - at(entries, i - half).value
        return change / half, float(at(entries, head - 1).time - at(entries, head - 1 - half).time)
    if closed(tag.ladder, step) < tuning.BOXES:
        return 0.0, 0.0
    for age in range(_HALF):
        change += box_mean(tag.ladder, step, age) - box_mean(tag.ladder, step, age + _HALF)
    return change / _HALF, float(tick_of(tag.clock) * _HALF << SHIFTS[step])


@compiled
def _present_rate(tag: Tag, entries: Ring[Entry]) -> float:
    """Per microsecond; 0 if the signal has stopped or has no one direction.

    Ever longer stretches give ever narrower intervals for the rate, until one no longer meets all before it: that one
    reaches back to when the signal did something else (Goldenshluger and Nemirovski's intersection of intervals).
    """
    sigma = max(tag.noise.sigma, _LEAST_NOISE * tag.checks.tolerance)
    low, high, found = -math.inf, math.inf, 0.0
    # In a calm window the short stretches show only noise, and each is one more chance to stop too early.
    for scale in range(_SAMPLE_SCALES + tuning.WINDOW_RUNG if tag.checks.calm else 0, _SAMPLE_SCALES + RUNGS):
        change, time = _change(tag, entries, scale)
        if time:
            slow = tag.noise.box * min(math.sqrt(tag.clock.window / time), 1.0)
            doubt = _CONFIDENCE * sigma * max(math.sqrt(2 * tag.clock.period / time), slow)
            if not low <= change / time <= high:
                break
            low, high = max(low, (change - doubt) / time), min(high, (change + doubt) / time)
            found = change / time if abs(change) > _CLEAR * doubt else 0.0
            if abs(change) > _PRECISE * doubt:
                break
    return found


@compiled
def _range(tag: Tag, entries: Ring[Entry], count: int) -> float:
    """Of the window's newest entries."""
    low, high = math.inf, -math.inf
    for i in range(tag.window.head - count, tag.window.head):
        low, high = min(low, at(entries, i).value), max(high, at(entries, i).value)
    return high - low


@compiled
def _is_belied(tag: Tag, entries: Ring[Entry], rate: float, deviation: float) -> bool:
    """Whether the readings go against this rate, or lie too still. After a wild stretch, the noise would hide that."""
    head, against = tag.window.head, 0
    for i in range(max(head - _LAST_FEW[-1], tag.window.tail) + 1, head):
        against += (at(entries, i).value - at(entries, i - 1).value) * rate < 0
    if against == _LAST_FEW[-1] - 1:
        return True
    if tag.checks.calm:
        return abs(rate) * tag.clock.window > 2 * deviation and tag.fit.slope / rate < _LEAST_SHOWN
    for count in _LAST_FEW:
        if count <= head - tag.window.tail and update_interval(tag.sensor) < 2 * tag.clock.period:
            due = abs(rate) * (at(entries, head - 1).time - at(entries, head - count).time)
            if _range(tag, entries, count) + tag.sensor.finest < _LEAST_SHOWN * due:
                return True
    return False


@inlined
def _present_cycle(tag: Tag, time: int) -> int:
    swing, cycle = tag.swing, cycle_of(tag.swing, time)
    if abs(swing.extreme - swing.start) > _LONGEST_LEG * swing.height or time - swing.turned_at > cycle:
        return 0
    # A slow cycle with plateaus in it is a schedule.
    return cycle if cycle <= tuning.LONGEST_BEAT or time - tag.verdict.steady_until > cycle else 0


@compiled
def describe(tag: Tag, entries: Ring[Entry], time: int) -> None:
    sample, screen, window, tolerance = tag.sample, tag.screen, tag.clock.window, tag.checks.tolerance
    deviation, newest = math.sqrt(tag.fit.xx / tag.fit.count), tag.window.previous
    sample.cycle = _present_cycle(tag, time)
    count = counting_rate(tag, time)
    stepped = time - screen.stepped_at < window and is_at_last_step(tag, newest)
    # A step is measured from a forecast, which may have been wild.
    stepped = stepped and tolerance < abs(screen.step) < _LARGEST_STEP * sample.spread_range
    rate = 0.0 if count or sample.cycle else _present_rate(tag, entries)
    rate = 0.0 if rate and _is_belied(tag, entries, rate, deviation) else rate
    drift = abs(rate) * (time - screen.stepped_at if rate * screen.step >= 0 else window) if stepped else math.inf
    if count:
        sample.movement, sample.size = COUNT, HOUR * count
    elif sample.cycle:
        sample.movement, sample.size = CYCLE, tag.swing.height
    elif drift < abs(screen.step) / 2:
        sample.movement, sample.size = STEP, screen.step
    elif rate:
        sample.movement, sample.size = TREND, HOUR * rate
    elif tag.checks.calm:
        sample.movement, sample.size = PAUSE, 0.0
    elif (
        given_tolerance(tag.options, newest)
        and is_too_loud(tag.fit, tolerance, 0)
        and deviation < 1.5 * tag.noise.sigma
    ):
        sample.movement, sample.size = NOISE, deviation
    elif sample.spread_range > 2 * deviation:
        sample.movement, sample.size = RANGE, sample.spread_range
    else:  # the move lies in single readings, which the spread check smooths away
        sample.movement, sample.size = RANGE, _range(tag, entries, tag.window.head - tag.window.tail)
