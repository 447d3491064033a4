"""For a tag that is settling: where it will come to rest, and when it will be called steady.

The recent course is fitted with a first-order approach, as far back as that explains it. Such a course obeys
y = c + b * age + rate * (the area under y up to that age), which is linear, so the fit needs no search. It is wrong
for a move that stops short or goes on anew, and it has nothing to say about a ramp or a swing.
"""

import math
from typing import NamedTuple

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import Values
from steadywatch.detectors.compiled import compiled
from steadywatch.detectors.compiled.memory import at
from steadywatch.detectors.durations import DAY
from steadywatch.detectors.noise.tolerance import given_tolerance, tolerance_at
from steadywatch.detectors.readings.clock import tick_of
from steadywatch.detectors.readings.ladder import RUNGS, SHIFTS, box_mean, closed
from steadywatch.detectors.state.layout import NEVER, Tag
from steadywatch.detectors.state.workspace import Workspace

MOST_POINTS = 160
FEWEST_POINTS = 5
AGE_PER_POINT = 8  # each point is a mean over this share of its age
REFITS = 24  # a window
MODEL_ERROR, TOLERANCE_ERROR = 0.006, 0.05  # of the distance from the newest point, and of the tolerance
MISFIT = 12.0  # variances: an older point that adds more belongs to an earlier move
STEEPEST = 1.2  # time constants between two points: what is quicker is a step
CERTAINTY = 3.0  # standard errors of the rate
SHORTEST_APPROACH = 1.1  # time constants
SHORTEST_REST = 0.12  # windows
KNEE_POINTS = 3  # of the move before a rest, that the fit can bend to
STEADY_RANGE, STEADY_NOISES = 1.9, 2.0  # the tolerances and deviations that a window may span on the way into steady
CLEAR_BANDS = 2.0
SWING_TURNS, SWING_SHARE = 2, 0.5
CALM_TIME_CONSTANTS = 1.5  # with no window given, the fitted verdict waits about so long
SETTLED_SHARE = 0.01  # ... for all but this much of the move
FITTED_WAIT = 0.82  # the fitted verdict calls an approach steady sooner than the exact rule does
LONGEST_WAIT = 112 * DAY


class RecentPoints(NamedTuple):
    """Points from the newest back. Ages are in windows, and values are less the newest."""

    ages: Values
    values: Values
    weights: Values


class Approach(NamedTuple):
    """The distance from `level` falls by `rate` of itself a window. `doubt` is the rate's standard error."""

    level: float
    rate: float
    doubt: float
    misfit: float


@compiled
def _add_point(tag: Tag, course: RecentPoints, count: int, age: float, value: float, samples: float) -> int:
    noise = tag.noise.sigma**2 * max(1 / samples, tag.noise.box**2)
    error = (MODEL_ERROR * value) ** 2 + (TOLERANCE_ERROR * tag.verdict.tolerance) ** 2
    course.ages[count], course.values[count] = age / tag.clock.window, value
    course.weights[count] = 1 / max(noise + error, tuning.TINY)
    return count + 1


@compiled
def _gather(tag: Tag, work: Workspace, course: RecentPoints) -> int:
    """The window's samples, and then the ladder's boxes, back to a window before the tag was last steady."""
    window, entries, newest = tag.window, work.entries, at(work.entries, tag.window.head - 1)
    count, end = 0, window.head
    while end > window.tail:
        first = max(end - 1 - (window.head - end) // AGE_PER_POINT, window.tail)
        ages = values = 0.0
        for i in range(first, end):
            ages, values = ages + (newest.time - at(entries, i).time), values + (at(entries, i).value - newest.value)
        count, end = _add_point(tag, course, count, ages / (end - first), values / (end - first), end - first), first
    reached, oldest = at(entries, window.tail).time, max(tag.clock.start, tag.verdict.steady_until - tag.clock.window)
    ladder, tick = tag.ladder, tick_of(tag.clock)
    for step in range(RUNGS):
        wide, boxes = tick << SHIFTS[step], closed(ladder, step)
        for age in range(min(boxes, tuning.BOXES)):
            start = ladder.end - (ladder.ticks + 1) * tick + (boxes - 1 - age) * wide
            if oldest <= start <= reached - wide // 2 and count < MOST_POINTS:
                value, reached = box_mean(ladder, step, age) - newest.value, start
                count = _add_point(tag, course, count, newest.time - start - wide / 2, value, wide / tag.clock.period)
    return count


@compiled
def _fit(course: RecentPoints, count: int) -> Approach:
    """Weighted least squares over the newest `count` points: a is the age, s the area and y the value."""
    total = mean_a = mean_s = mean_y = aa = a_s = ss = ay = sy = yy = area = 0.0
    for i in range(count):
        age, value, weight = course.ages[i], course.values[i], course.weights[i]
        area += (age - course.ages[i - 1]) * (value + course.values[i - 1]) / 2 if i else 0.0
        a, s, y, gain = age - mean_a, area - mean_s, value - mean_y, weight / (total + weight)
        mean_a, mean_s, mean_y, share = mean_a + gain * a, mean_s + gain * s, mean_y + gain * y, total * gain
        aa, a_s, ss = aa + share * a * a, a_s + share * a * s, ss + share * s * s
        ay, sy, yy = ay + share * a * y, sy + share * s * y, yy + share * y * y
        total += weight
    bend = max(ss - a_s * a_s / aa, tuning.TINY)
    rate = (sy - a_s * ay / aa) / bend
    slope = (ay - rate * a_s) / aa
    misfit = max(yy - slope * ay - rate * sy, 0.0)
    doubt = math.sqrt(max(misfit / (count - 3), 1.0) / bend)
    return Approach(-slope / rate, rate, doubt, misfit)


@compiled
def _longest_fit(course: RecentPoints, known: int) -> tuple[Approach, int]:
    best, count = _fit(course, FEWEST_POINTS - 1), FEWEST_POINTS - 1
    while count < known:
        longer = _fit(course, count + 1)
        jump = (course.values[count] - course.values[count - 1]) ** 2 * course.weights[count - 1]
        step = jump > MISFIT**2 and longer.rate * (course.ages[count] - course.ages[count - 1]) > STEEPEST
        limit = MISFIT * max(best.misfit / (count - 3), 1.0) * (1 + FEWEST_POINTS / (count - 3))
        # Noise gives one poor point now and then. Beyond the start of a move, the next is poorer still.
        poor = longer.misfit - best.misfit > limit
        if step or (poor and (count + 1 == known or _fit(course, count + 2).misfit - best.misfit > 3 * limit)):
            break
        best, count = longer, count + 1
    return best, count


@compiled
def _swings(course: RecentPoints, known: int, size: float) -> bool:
    """Whether the course has turned back by `size` several times."""
    turns, direction, high, low = 0, 0, 0.0, 0.0
    for i in range(known):
        value = course.values[i]
        high, low = max(high, value), min(low, value)
        now = 1 if value - low > size and direction <= 0 else -1 if high - value > size and direction >= 0 else 0
        if now:
            turns, direction, high, low = turns + (direction != 0), now, value, value
    return turns >= SWING_TURNS


@compiled
def _until_gone(course: RecentPoints, first: int, known: int, level: float, band: float) -> float:
    """Windows until the older points that lie outside the band around `level` have left the window."""
    for i in range(first, known):
        if abs(course.values[i] - level) > band:
            return 1 - float(course.ages[i] + course.ages[i - 1]) / 2
    return 0.0


@compiled
def _band(tag: Tag, level: float, travel: float) -> float:
    """The range that a window may have. A learned tolerance will have grown with the move."""
    tolerance = tolerance_at(tag.options, tag.noise, level)
    if not (tag.options.window or given_tolerance(tag.options, level)):
        tolerance = max(tolerance, SETTLED_SHARE * travel)
    return math.hypot(STEADY_RANGE * tolerance, STEADY_NOISES * tag.noise.sigma)


@compiled
def _until_slow(tag: Tag, course: RecentPoints, count: int, approach: Approach, band: float) -> float:
    """Windows until the approach spans only `band` in a window, from the newest point that is clear of noise."""
    clear = 0
    while clear < count - 1 and abs(course.values[clear] - approach.level) < CLEAR_BANDS * band:
        clear += 1
    reach = approach.rate
    if not tag.options.window:
        reach = max(reach, CALM_TIME_CONSTANTS)
    span = abs(course.values[clear] - approach.level) * -math.expm1(-reach)
    return (math.log(span / band) + reach) / approach.rate - float(course.ages[clear])


@compiled
def _mean(course: RecentPoints, count: int) -> float:
    total = weights = 0.0
    for i in range(count):
        total, weights = total + course.weights[i] * course.values[i], weights + course.weights[i]
    return total / weights


@compiled
def _estimate(tag: Tag, work: Workspace) -> tuple[float, float]:
    """The windows to wait, or 0 where that can't be said; and the level."""
    scratch, newest = work.scratch, at(work.entries, tag.window.head - 1).value
    course = RecentPoints(scratch[:MOST_POINTS], scratch[MOST_POINTS : 2 * MOST_POINTS], scratch[2 * MOST_POINTS :])
    known = _gather(tag, work, course)
    if known < FEWEST_POINTS:
        return 0.0, math.nan
    approach, count = _longest_fit(course, known)
    length, start, band = course.ages[count - 1], course.values[count - 1], _band(tag, newest, 0.0)
    if count < FEWEST_POINTS or _swings(course, known, max(SWING_SHARE * abs(start), 2 * band)):
        return 0.0, math.nan
    if approach.rate > max(CERTAINTY * approach.doubt, SHORTEST_APPROACH / length) and abs(start) > band / 2:
        band = _band(tag, newest + approach.level, abs(start - approach.level))
        wait = max(_until_slow(tag, course, count, approach, band), _until_gone(course, count, known, start, band))
        exact = tag.options.window > 0 and given_tolerance(tag.options, newest) > 0
        return max(wait * (1.0 if exact else FITTED_WAIT), 1 / REFITS), newest + approach.level
    if not tag.options.window:  # nothing says how long a rest must last
        return 0.0, math.nan
    for resting in range(count, max(count - KNEE_POINTS, FEWEST_POINTS) - 1, -1):
        level = _mean(course, resting)
        if course.ages[resting - 1] > SHORTEST_REST and abs(course.values[resting - 1] - level) < band / 2:
            return _until_gone(course, resting, known, level, band), newest + level
    return 0.0, math.nan


@compiled
def _is_on_course(tag: Tag, time: int, value: float) -> bool:
    """Whether the signal has gone on towards the level of an estimate that is still running, and not past it."""
    outlook, band = tag.outlook, _band(tag, value, 0.0)
    running = outlook.steady_at > time and tag.verdict.steady_until < outlook.next_fit - tag.clock.window // REFITS
    return running and min(outlook.value, outlook.level) - band <= value <= max(outlook.value, outlook.level) + band


@compiled
def foresee(tag: Tag, work: Workspace, time: int) -> None:
    """Put the estimate for a transient sample into `sample`. It counts down until a fit or the signal belies it."""
    outlook, sample, window = tag.outlook, tag.sample, tag.clock.window
    if time >= outlook.next_fit:
        (wait, level), value = _estimate(tag, work), tag.window.previous
        if 0 < wait * window < max(tuning.INTERVALS * window, LONGEST_WAIT):
            outlook.steady_at, outlook.level = time + int(wait * window), level
        elif not _is_on_course(tag, time, value):
            outlook.steady_at = NEVER
        outlook.next_fit, outlook.value = time + window // REFITS, value
    if outlook.steady_at > time and not sample.cycle:
        sample.steady_in, sample.settles_at = outlook.steady_at - time, outlook.level
