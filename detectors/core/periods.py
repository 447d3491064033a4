"""Steady periods, built from the rows as they get their final labels."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import NO_PERIOD
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.events import FROZEN, OUTLIER, STEADY, TRANSIENT
from steadywatch.detectors.noise.tolerance import given_tolerance, tolerance_floor
from steadywatch.detectors.state.layout import OpenPeriod, Options, Row, Tag
from steadywatch.detectors.state.workspace import PERIOD_NOTE, Workspace, new_note


@compiled
def close_period(tag: Tag, work: Workspace) -> None:
    period = tag.period
    if period.open and period.end > period.start and period.end - period.start >= tag.options.min_period:
        kept_promise = period.xx <= (period.weight - 1) * (tuning.DEVIATION_LIMITS[1] * period.tolerance) ** 2
        if kept_promise or not given_tolerance(tag.options, period.mean):
            new_note(work, PERIOD_NOTE).period = period
    period.open = False


@inlined
def _open(period: OpenPeriod, row: Row, counted: float) -> None:
    period.open, period.flat = True, row.flat
    period.start = period.end = row.time
    period.samples = period.outliers = period.trailing = 0
    period.weight = period.mean_t = period.tt = period.tx = period.xx = 0.0
    period.mean = period.min = period.max = period.last = row.judged
    period.counted = period.first_total = counted


@inlined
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


@inlined
def _extend(period: OpenPeriod, options: Options, row: Row, counted: float) -> None:
    if not options.longest_silence:
        _weigh_in(period, row.time, row.judged, 1.0)
    elif row.time > period.end:
        _weigh_in(period, (period.end + row.time) // 2, period.last, float(row.time - period.end))
    if options.totaliser:
        period.counted = counted
    elif options.cycle and row.time > period.end:
        period.counted += (counted - period.counted) * (row.time - period.end) / (row.time - period.start)
    period.end, period.last = row.time, row.judged
    period.min, period.max = min(period.min, row.judged), max(period.max, row.judged)
    period.samples += not row.held
    period.outliers += period.trailing
    period.trailing = 0


@inlined
def _has_left(tag: Tag, row: Row) -> bool:
    """Whether there was a step, or both the signal here and the window ahead have left the period's band.

    The window ahead must be steady, or the foot of every ramp would become a period of its own.
    """
    period, fit, ahead = tag.period, tag.fit, row.judged + row.rise - tag.period.mean
    away = abs(ahead)
    if not period.tolerance < away < math.inf:
        return away == math.inf
    if given_tolerance(tag.options, period.mean):
        # Noise alone takes a window's mean some way.
        present = math.sqrt(max(fit.xx - fit.slope * fit.tx, 0.0) / max(fit.count, 1))
        wander = tuning.PLAIN_NOISES * min(tag.noise.sigma, tuning.WIDER_RATIO * present) * tag.noise.box / 2
        band = math.sqrt(period.tolerance**2 + wander**2)
    else:
        tolerance = max(period.tolerance, tag.checks.tolerance)
        band = max(tuning.CREEP_TOLERANCES * tolerance, tuning.CREEP_OF_SPAN * tag.noise.span)
    here = math.copysign(1.0, ahead) * (row.judged - period.mean)
    # A young period's mean is too uncertain to tell creep by, but not a step.
    young = row.time - period.start < tag.clock.window // 2
    return here > max(band, away / 2) and away > (2 * band if young else band)


@inlined
def follow_period(tag: Tag, row: Row, counted: float, work: Workspace) -> int:
    """Take a settled row, and return the start of its period. Outliers and bad readings neither end nor extend one."""
    period = tag.period
    if row.label == STEADY:
        if not period.open or period.flat != row.flat or _has_left(tag, row):
            # The last moments of a run-down to zero are no period of their own.
            period.open = period.open and not (row.flat and row.time - period.start < tag.clock.window // 2)
            close_period(tag, work)
            _open(period, row, counted)
        _extend(period, tag.options, row, counted)
        own = tuning.TOLERANCE_NOISES * math.sqrt(period.xx / max(period.weight, 1.0))
        period.tolerance = given_tolerance(tag.options, period.mean) or max(
            own, tolerance_floor(tag.noise, period.mean)
        )
        period.window = tag.clock.window if tag.options.window else min(tag.clock.window, period.end - period.start)
    elif row.label == OUTLIER:
        period.trailing += not row.held
    elif period.open and (row.label == TRANSIENT or row.reason == FROZEN):
        close_period(tag, work)
    return period.start if period.open else NO_PERIOD
