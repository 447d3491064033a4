"""What a transient signal is doing at this moment, for the sentence that explains it. No label depends on it."""

import math
from typing import Any

from steadywatch.detectors import tuning
from steadywatch.detectors.checks.hybrid import undeclared_count
from steadywatch.detectors.checks.spread import SINE_RANGE, is_too_loud
from steadywatch.detectors.compiled import compiled, seldom
from steadywatch.detectors.durations import HOUR
from steadywatch.detectors.events import COUNT, CYCLE, NOISE, PAUSE, RANGE, STEP, TRANSIENT, TREND
from steadywatch.detectors.numerics import at
from steadywatch.detectors.state.layout import Entry, Tag, Window
from steadywatch.detectors.state.records import Ring

_NEWEST_SHARE = 0.5  # of the pace so far, which the newest readings must keep up
_MOST_IN_A_MEAN = 100


@seldom
def _box_mean(window: Window, entries: Ring[Entry], last: int) -> float:
    """Of a box of samples that ends at `last`; in a long one, of some that are evenly spaced."""
    count = min(window.box_size, last + 1 - window.tail)
    stride, newest, total = -(-count // _MOST_IN_A_MEAN), at(entries, last).value, 0.0
    for i in range(count // stride):
        total += at(entries, last - i * stride).value - newest
    return newest + total / (count // stride)


@compiled
def _present_rate(tag: Tag, entries: Ring[Entry]) -> float:
    """Per microsecond, from the shortest stretch that shows it; 0 if the signal has stopped or has no one direction."""
    window, screen, sigma = tag.window, tag.screen, tag.noise.sigma
    quick = screen.rate / tag.clock.period
    if abs(screen.rate) > sigma and abs(quick) * tag.clock.window > tag.verdict.tolerance:
        return quick
    reach = min(2 * window.box_size, window.head - 1 - window.tail)
    newer, older = at(entries, window.head - 1), at(entries, window.head - 1 - reach)
    level = _box_mean(window, entries, window.head - 1)
    change, span = level - _box_mean(window, entries, window.head - 1 - reach), newer.time - older.time
    doubt = tuning.PLAIN_NOISES * sigma * max(tag.noise.box, math.sqrt(1 / _MOST_IN_A_MEAN)) + tuning.TINY
    if abs(change) > doubt and screen.stepped_at < older.time - span // 2:
        ahead = math.copysign(1.0, change) * (screen.level - level)
        return float(change / span) if ahead + 2 * sigma > _NEWEST_SHARE * abs(change) / 4 else 0.0
    # Too slow for that stretch to show: the window may, or the ladder.
    slow = tag.fit.slope if tag.said.slope == TRANSIENT else tag.move.rate
    return float(slow) if abs(change - slow * span) < doubt and abs(slow * span) < 2 * doubt else 0.0


@compiled
def _say(said: Any, movement: int, size: float) -> None:
    said.movement, said.size = movement, size


@seldom
def describe(tag: Tag, entries: Ring[Entry], time: int) -> None:
    said, fit, move = tag.said, tag.fit, tag.move
    swing = max(said.spread_range, SINE_RANGE * math.sqrt(fit.xx / fit.count))
    in_window = said.kelly == TRANSIENT or said.slope == TRANSIENT or said.spread == TRANSIENT
    # A slow cycle with plateaus in it is a schedule.
    restless = move.cycle <= tuning.LONGEST_BEAT or time - move.ended > move.cycle
    said.cycle = tag.verdict.cycle if in_window and tag.verdict.cycle else move.cycle * restless
    count, rate = undeclared_count(tag, time), _present_rate(tag, entries)
    if count:
        _say(said, COUNT, HOUR * count)
    elif said.cycle:
        _say(said, CYCLE, swing if tag.verdict.cycle else move.swing)
    elif rate:
        _say(said, TREND, HOUR * rate)
    elif not in_window:
        _say(said, PAUSE, 0.0)
    elif time - tag.screen.stepped_at < tag.clock.window:
        _say(said, STEP, tag.screen.step)
    elif is_too_loud(fit, tag.verdict.tolerance, 0) and fit.xx < fit.count * (tuning.NOISE_JUMP * tag.noise.sigma) ** 2:
        _say(said, NOISE, math.sqrt(fit.xx / fit.count))
    else:
        _say(said, RANGE, swing)
