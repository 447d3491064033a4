"""What a stretch of values looks like once its trend is taken out: is it noise, and of what kind?

The survey leaves the residuals in place of the values.
"""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import Values
from steadywatch.detectors.compiled import compiled, summing
from steadywatch.detectors.numerics import clamp, middle
from steadywatch.detectors.state.layout import Survey

# The mean absolute second difference of white noise, in deviations.
_WHITE_BEND = math.sqrt(12 / math.pi)
_MOST_LAGS = 64


@compiled
def _measure_changes(survey: Survey, x: Values) -> None:
    """Jumpiness is the changes' root mean square over their mean size: 1.25 for noise, more where a few are large."""
    direction = reversals = repeats = 0
    sizes = squares = 0.0
    for i in range(1, len(x)):
        change = x[i] - x[i - 1]
        now = int(change > 0) - int(change < 0)
        reversals += now * direction < 0
        repeats += now == 0
        direction = now if now else direction
        sizes += abs(change)
        squares += change * change
    survey.reversals, survey.repeats = reversals / (len(x) - 2), repeats / (len(x) - 1)
    survey.jumpiness = math.sqrt(squares * (len(x) - 1)) / max(sizes, tuning.TINY)


@compiled
def _add_line(x: Values, slope: float) -> None:
    for i in range(len(x)):
        x[i] += slope * (i - (len(x) - 1) / 2)


@compiled
def _take_out_trend(survey: Survey, x: Values) -> None:
    """`two_levels` is the bimodality coefficient: 1 for any switching between two values, 1/3 for noise."""
    n, first = len(x), x[0]
    centre, total = (n - 1) / 2, 0.0
    for i in range(n):
        total += x[i] - first
    survey.mean = first + total / n
    tx = xx = xxx = xxxx = 0.0
    for i in range(n):
        x[i] -= survey.mean
        tx += (i - centre) * x[i]
        xx += x[i] * x[i]
        xxx += x[i] * x[i] * x[i]
        xxxx += x[i] * x[i] * x[i] * x[i]
    survey.slope = 12 * tx / (n * (n * n - 1.0))
    _add_line(x, -survey.slope)
    survey.spread = math.sqrt(xx / (n - 1))
    survey.residual = math.sqrt(max((xx - survey.slope * tx) / n, tuning.TINY**2))
    survey.trending = survey.slope * tx > tuning.TREND_SHARE * xx
    survey.two_levels = (xxx * xxx / xx + xx * xx / n) / xxxx if xxxx > 0 else 0.0


@compiled
def _count_crossings(survey: Survey, x: Values) -> None:
    """How often the signal goes from well above its trend to well below, or back."""
    band = tuning.CROSSING_BAND * survey.residual
    side = crossings = first = last = 0
    for i in range(len(x)):
        now = int(x[i] > band) - int(x[i] < -band)
        crossed = now * side < 0
        crossings += crossed
        last = i if crossed else last
        first = last if crossings == 1 else first
        side = now if now else side
    survey.crossings, survey.half_cycle = crossings, (last - first) / max(crossings - 1, 1)


@compiled
def _measure_smoothed(survey: Survey, x: Values) -> None:
    """The noise that is left after each of the spread check's two filters, as a share of the whole."""
    size = max(len(x) // tuning.BOXES_PER_WINDOW, 1)
    smooth = box = total = before = previous = 0.0
    for i in range(len(x)):
        smooth += middle(before, previous, x[i]) ** 2
        before, previous = previous, x[i]
        total += x[i]
        if i >= size:
            total -= x[i - size]
            box += total * total
    survey.smooth = clamp(math.sqrt(smooth / (len(x) - 2)) / survey.residual, 0.5, 1.0)
    # The trend took two of the boxes' degrees of freedom.
    free = (len(x) - size) * (1 - 2 / tuning.BOXES_PER_WINDOW)
    survey.box = clamp(math.sqrt(box / free) / (size * survey.residual), 1 / math.sqrt(size), 1.0)


@compiled
def _measure_jitter(survey: Survey, x: Values) -> None:
    """Roughness, which a ramp or a swing hardly changes."""
    total = 0.0
    for i in range(2, len(x)):
        total += abs(x[i] - 2 * x[i - 1] + x[i - 2])
    survey.jitter = total / (len(x) - 2) / _WHITE_BEND


@summing
def _correlation(one: Values, other: Values) -> float:
    product = squares = 0.0
    for i in range(len(other)):
        product += one[i] * other[i]
        squares += one[i] * one[i] + other[i] * other[i]
    return 2 * product / max(squares, tuning.TINY**2)


@compiled
def take_survey(survey: Survey, x: Values) -> None:
    _measure_changes(survey, x)
    _take_out_trend(survey, x)
    _count_crossings(survey, x)
    _measure_smoothed(survey, x)
    _measure_jitter(survey, x)
    survey.correlation = clamp(_correlation(x[1:], x[:-1]), 0.0, 1 - 1 / len(x))


@compiled
def is_rhythmic(survey: Survey, x: Values) -> bool:
    """An oscillation mirrors itself after half a cycle, or repeats after a whole one; noise does neither."""
    # A line fitted to two cycles is tilted by them, so only a dominant trend stays out. `x` is not read after this.
    if not survey.trending:
        _add_line(x, survey.slope)
    limit = tuning.RHYTHM[int(survey.crossings > tuning.MANY_CROSSINGS)]
    longest = min(len(x) // 2, int(4 * survey.half_cycle) + 2)
    lowest = 1.0
    for lag in range(1, longest + 1, longest // _MOST_LAGS + 1):
        correlation = _correlation(x[lag:], x[:-lag])
        lowest = min(lowest, correlation)
        if correlation < -limit or (correlation > limit and lowest < 0):
            return True
    return False
