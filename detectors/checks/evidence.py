"""Whether the window's own readings bear out what a sentence would claim. No label depends on it."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled
from steadywatch.detectors.compiled.memory import Ring, at
from steadywatch.detectors.numerics import ranked
from steadywatch.detectors.readings.sensor import update_interval
from steadywatch.detectors.state.layout import Entry, Tag
from steadywatch.detectors.state.workspace import Workspace

MOST_READ = 128  # entries, so that a sample's cost doesn't grow with the window
_LAST_FEW, _LEAST_SHOWN = (3, 6), 0.4  # so many readings must show this share of a rate
_JITTER_READINGS, _MEDIAN_THIRD_DIFFERENCE = 15, 0.6745 * math.sqrt(20)  # of white noise, in deviations
_WIDEST_WANDER = 4.0  # jitters: what strays further from the window's line is no noise
_SAME_RATE, _OTHER_RATE, _SURE = 0.4, 3.0, 6.0  # a share, a factor, and standard errors
_SAME_JUMP, _SAME_HEIGHT = 1.5, 2.0  # factors


@compiled
def count_after(tag: Tag, entries: Ring[Entry], time: int) -> int:
    """How many of the window's entries are later."""
    low, high = tag.window.tail, tag.window.head
    while low < high:
        half = (low + high) // 2
        low, high = (low, half) if at(entries, half).time > time else (half + 1, high)
    return tag.window.head - low


@compiled
def newest_range(tag: Tag, entries: Ring[Entry], count: int) -> float:
    """Of the window's newest entries."""
    low = high = tag.window.previous
    for i in range(max(tag.window.head - count, tag.window.tail), tag.window.head):
        low, high = min(low, at(entries, i).value), max(high, at(entries, i).value)
    return high - low


@compiled
def jitter(tag: Tag, work: Workspace) -> float:
    """The noise of the last few readings, curves and kinks aside. The learned noise stays high after a wild stretch."""
    entries, scratch = work.entries, work.scratch[:]
    count = min(_JITTER_READINGS, tag.window.head - tag.window.tail - 3)
    if count < 1:
        return tag.noise.sigma
    for age in range(count):
        i = tag.window.head - 1 - age
        outer = at(entries, i).value - at(entries, i - 3).value
        scratch[age] = abs(outer - 3 * (at(entries, i - 1).value - at(entries, i - 2).value))
    return ranked(scratch, count, count // 2) / _MEDIAN_THIRD_DIFFERENCE


@compiled
def _has_other_slope(tag: Tag, work: Workspace, rate: float) -> bool:
    """Whether, of lines through ever more of the last readings, one plainly has another slope before any has this."""
    entries, fit, head, noise = work.entries, tag.fit, tag.window.head, min(jitter(tag, work), tag.noise.sigma)
    wander = math.sqrt(max(fit.xx - fit.slope * fit.tx, 0.0) / fit.count)
    noise = max(noise, wander) if wander < _WIDEST_WANDER * noise else noise
    newest, t, x, tt, tx = at(entries, head - 1), 0.0, 0.0, 0.0, 0.0
    for count in range(2, min(head - tag.window.tail, MOST_READ) + 1):
        entry = at(entries, head - count)
        age, rise = float(newest.time - entry.time), newest.value - entry.value
        t, x, tt, tx = t + age, x + rise, tt + age * age, tx + age * rise
        squares = max(tt - t * t / count, tuning.TINY)
        share = (tx - t * x / count) / squares / rate
        if abs(share - 1) < _SAME_RATE:
            return False
        doubt = (_SURE * noise + tag.sensor.finest) / math.sqrt(squares) / abs(rate)
        if abs(share - 1) > doubt and not 1 / _OTHER_RATE <= share <= _OTHER_RATE:
            return True
    return False


@compiled
def belies_rate(tag: Tag, work: Workspace, rate: float, deviation: float) -> bool:
    """Whether the readings go against this rate, or lie too still. After a wild stretch, the noise would hide that."""
    entries, head, against = work.entries, tag.window.head, 0
    for i in range(max(head - _LAST_FEW[-1], tag.window.tail) + 1, head):
        against += (at(entries, i).value - at(entries, i - 1).value) * rate < 0
    fresh = update_interval(tag.sensor) < 2 * tag.clock.period
    if against == _LAST_FEW[-1] - 1 or (fresh and _has_other_slope(tag, work, rate)):
        return True
    if tag.checks.calm:
        return abs(rate) * tag.clock.window > 2 * deviation and tag.fit.slope / rate < _LEAST_SHOWN
    for count in _LAST_FEW:
        if count <= head - tag.window.tail and fresh:
            due = abs(rate) * (at(entries, head - 1).time - at(entries, head - count).time)
            if newest_range(tag, entries, count) + tag.sensor.finest < _LEAST_SHOWN * due:
                return True
    return False


@compiled
def shows_step(tag: Tag, entries: Ring[Entry]) -> bool:
    """Whether the readings made the screen's last step, and are still there. It came from a forecast, maybe wild."""
    window, step = tag.window, tag.screen.step
    after = min(window.head - count_after(tag, entries, tag.screen.stepped_at - 1), window.head - 1)
    before = at(entries, max(after - tuning.LONGEST_SPIKE - 1, window.tail)).value
    jump, height = (at(entries, after).value - before) / step, (window.previous - before) / step
    return 1 / _SAME_JUMP < jump < _SAME_JUMP and 1 / _SAME_HEIGHT < height < _SAME_HEIGHT
