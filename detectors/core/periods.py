"""Steady periods, built from the rows as they get their final labels."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import NO_PERIOD
from steadywatch.detectors.checks.moves import window_in_force
from steadywatch.detectors.compiled import compiled, seldom
from steadywatch.detectors.events import FROZEN, OUTLIER, STEADY, TRANSIENT
from steadywatch.detectors.noise.tolerance import tolerance_is_given
from steadywatch.detectors.state.layout import PERIOD_NOTE, Fit, Noise, OpenPeriod, Options, Rings, Row, Tag
from steadywatch.detectors.state.notes import new_note


@seldom
def close_period(tag: Tag, rings: Rings) -> None:
    period = tag.period
    if period.open and period.end > period.start and period.end - period.start >= tag.options.min_period:
        kept_promise = period.xx <= (period.weight - 1) * (tuning.DEVIATION_LIMITS[1] * period.tolerance) ** 2
        if kept_promise or not tolerance_is_given(tag.options):
            new_note(rings, PERIOD_NOTE).period = period
    period.open = False


@compiled
def _open(period: OpenPeriod, row: Row, counted: float, window: int) -> None:
    period.open, period.flat, period.window = True, row.flat, window
    period.start = period.end = row.time
    period.samples = period.outliers = period.trailing = 0
    period.weight = period.mean_t = period.tt = period.tx = period.xx = 0.0
    period.mean = period.min = period.max = period.last = row.judged
    period.counted = period.first_total = counted


@compiled
def _weigh_in(period: OpenPeriod, time: int, value: float, weight: float) -> None:
    """West's update of the mean and the centred sums."""
    period.weight += weight
    share = weight / period.weight
    t, x = float(time - period.start) - period.mean_t, value - period.mean
    period.mean_t += share * t
    period.mean += share * x
    weight *= 1 - share
    period.tt += weight * t * t
    period.tx += weight * t * x
    period.xx += weight * x * x


@compiled
def _extend(period: OpenPeriod, options: Options, row: Row, counted: float) -> None:
    if not options.longest_silence:
        _weigh_in(period, row.time, row.judged, 1.0)
    elif row.time > period.end:
        _weigh_in(period, (period.end + row.time) // 2, period.last, float(row.time - period.end))
    if options.totaliser:
        period.counted = counted
    elif options.cycle and row.time > period.end:
        period.counted += (counted - period.counted) * (row.time - period.end) / (row.time - period.start)
    period.end, period.last, period.tolerance = row.time, row.judged, row.tolerance
    period.min, period.max = min(period.min, row.judged), max(period.max, row.judged)
    period.samples += not row.held
    period.outliers += period.trailing
    period.trailing = 0


@compiled
def _wander_of_mean(noise: Noise, fit: Fit, given: bool) -> float:
    """How far noise alone may take a window's mean. A learned tolerance is too narrow for slow noise."""
    present = math.sqrt(max(fit.xx - fit.slope * fit.tx, 0.0) / max(fit.count, 1))
    slowness = noise.box / 2 if given else max(noise.correlation**2, noise.box / 2)
    return tuning.PLAIN_NOISES * max(min(noise.sigma, tuning.WIDER_RATIO * present) * slowness, noise.wander)


@compiled
def _has_left(tag: Tag, row: Row) -> bool:
    """Whether both the signal here and the window ahead have left the band around the period's mean.

    The window ahead must be steady, or the foot of every ramp would become a period of its own.
    """
    period, ahead = tag.period, row.judged + row.rise - tag.period.mean
    away = abs(ahead)
    if not away > row.tolerance:
        return False
    band = math.sqrt(row.tolerance**2 + _wander_of_mean(tag.noise, tag.fit, tolerance_is_given(tag.options)) ** 2)
    side = math.copysign(1.0, ahead)
    here = side * (row.judged - period.mean)
    # A young period's mean is too uncertain to tell creep by, but not a step.
    young = row.time - period.start < tag.clock.window // 2
    return here > max(band, away / 2) and away > (2 * band if young else band)


@compiled
def follow_period(tag: Tag, row: Row, counted: float, rings: Rings) -> int:
    """Take a settled row, and return the start of its period. Outliers and bad readings neither end nor extend one."""
    period = tag.period
    if row.label == STEADY:
        if not period.open or period.flat != row.flat or _has_left(tag, row):
            # The last moments of a run-down to zero are no period of their own.
            period.open = period.open and not (row.flat and row.time - period.start < tag.clock.window // 2)
            close_period(tag, rings)
            _open(period, row, counted, window_in_force(tag))
        _extend(period, tag.options, row, counted)
    elif row.label == OUTLIER:
        period.trailing += not row.held
    elif period.open and (row.label == TRANSIENT or row.reason == FROZEN):
        close_period(tag, rings)
    return period.start if period.open else NO_PERIOD
