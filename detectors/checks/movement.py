"""What a moving signal is doing at this moment, for the sentence that explains it. No label depends on it."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.checks.evidence import MOST_READ, belies_rate, count_after, jitter, newest_range, shows_step
from steadywatch.detectors.checks.spread import is_too_loud
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.compiled.memory import Ring, at
from steadywatch.detectors.durations import HOUR
from steadywatch.detectors.events import COUNT, CYCLE, NOISE, PAUSE, RANGE, STEP, TREND
from steadywatch.detectors.noise.tolerance import given_tolerance
from steadywatch.detectors.readings.clock import tick_of
from steadywatch.detectors.readings.ladder import RUNGS, SHIFTS, box_mean, closed
from steadywatch.detectors.readings.sensor import counting_rate
from steadywatch.detectors.readings.span import MEMORIES, span_over
from steadywatch.detectors.readings.swing import cycle_of
from steadywatch.detectors.state.layout import Entry, Tag
from steadywatch.detectors.state.workspace import Workspace

_SAMPLE_SCALES = 3  # halves of 1, 2 and 4 samples, before the ladder's of 4 boxes
_HALF = tuning.BOXES // 2
_LEAST_NOISE = 0.02  # tolerances
_CONFIDENCE = 2.5  # standard errors
_CLEAR, _PRECISE = 1.5, 6.0  # half widths of the interval: a rate that can be told, and one that needs no more data
_LARGEST_STEP = 1.2  # ranges of the window
_LONGEST_LEG = 1.5  # heights of a cycle: a signal that goes further has left it
_CYCLES_READ, _WIDEST_CYCLE, _NOISE_RANGE = 1.5, 1.75, 5.0  # so many cycles span at most these heights and jitters
_WIDEST_PAUSE, _HOLD_READ = 4.0, 4  # tolerances; and the newest readings of a hold, which must lie within them
_LITTLE = 0.25  # of the span
_LEAST_JITTER = 0.25  # of a deviation that is put down to noise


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


@inlined
def _present_cycle(tag: Tag, work: Workspace, time: int) -> int:
    swing, cycle = tag.swing, cycle_of(tag.swing, time)
    if not cycle or abs(swing.extreme - swing.start) > _LONGEST_LEG * swing.height or time - swing.turned_at > cycle:
        return 0
    count = count_after(tag, work.entries, time - int(_CYCLES_READ * cycle))
    seen = newest_range(tag, work.entries, min(count, MOST_READ))
    beyond = seen - _WIDEST_CYCLE * swing.height
    if beyond > 0 and beyond > _NOISE_RANGE * min(jitter(tag, work), tag.noise.sigma):
        return 0
    if cycle <= tag.clock.window and count <= MOST_READ and _WIDEST_CYCLE * seen < swing.height:
        return 0
    # A slow cycle with plateaus in it is a schedule.
    return cycle if cycle <= tuning.LONGEST_BEAT or time - tag.verdict.steady_until > cycle else 0


@inlined
def _moved_little(tag: Tag, work: Workspace) -> bool:
    """A wild stretch widens the learned tolerance, so the move must also be small beside the span, or be noise."""
    seen, newest = newest_range(tag, work.entries, MOST_READ), tag.window.previous
    if seen > _WIDEST_PAUSE * tag.checks.tolerance:
        return False
    if given_tolerance(tag.options, newest) or seen <= _LITTLE * span_over(tag.span, MEMORIES - 1, newest):
        return True
    return seen <= _NOISE_RANGE * jitter(tag, work) + tag.sensor.finest


@compiled
def describe(tag: Tag, work: Workspace, time: int) -> None:
    sample, screen, window, tolerance = tag.sample, tag.screen, tag.clock.window, tag.checks.tolerance
    entries, deviation, newest = work.entries, math.sqrt(tag.fit.xx / tag.fit.count), tag.window.previous
    sample.cycle = _present_cycle(tag, work, time)
    count = counting_rate(tag, time)
    stepped = time - screen.stepped_at < window and is_at_last_step(tag, newest)
    stepped = stepped and tolerance < abs(screen.step) < _LARGEST_STEP * sample.spread_range
    stepped = stepped and shows_step(tag, entries)
    rate = 0.0 if count or sample.cycle else _present_rate(tag, entries)
    rate = 0.0 if rate and belies_rate(tag, work, rate, deviation) else rate
    drift = abs(rate) * (time - screen.stepped_at if rate * screen.step >= 0 else window) if stepped else math.inf
    if count:
        sample.movement, sample.size = COUNT, HOUR * count
    elif sample.cycle:
        sample.movement, sample.size = CYCLE, tag.swing.height
    elif drift < abs(screen.step) / 2:
        sample.movement, sample.size = STEP, screen.step
    elif rate:
        sample.movement, sample.size = TREND, HOUR * rate
    elif tag.checks.calm and _moved_little(tag, work):
        sample.movement, sample.size = PAUSE, 0.0
    elif (
        given_tolerance(tag.options, newest)
        and is_too_loud(tag.fit, tolerance, 0)
        and deviation < 1.5 * tag.noise.sigma
        and jitter(tag, work) > _LEAST_JITTER * deviation
    ):
        sample.movement, sample.size = NOISE, deviation
    else:  # the spread check smooths single readings away, and the move may lie in those alone
        read = MOST_READ if sample.spread_range > 2 * deviation else tag.fit.count
        sample.movement, sample.size = RANGE, max(sample.spread_range, newest_range(tag, entries, int(read)))


@inlined
def question_hold(tag: Tag, entries: Ring[Entry], time: int) -> None:
    """The fitted verdict is asked only now and then. A signal that has since left its level hasn't held there."""
    sample = tag.sample
    if tag.checks.calm or not sample.tolerance:
        return
    left = abs(tag.screen.level - sample.level) > tuning.SPREAD_LIMITS[0] * sample.tolerance
    if left or newest_range(tag, entries, _HOLD_READ) > _WIDEST_PAUSE * sample.tolerance:
        count = count_after(tag, entries, time - sample.window)
        sample.movement, sample.size = RANGE, newest_range(tag, entries, count)
