"""What the networks see. A size is the logarithm of its ratio to one `unit`, and a shape is a share or a count. So
neither the tag's engineering unit nor its sample rate matters.

Each function writes into `work.inputs` from the place `k` on, and returns the next free place. After any change here,
or to what it reads, run `make fit`.
"""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.checks.spread import edge
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.noise.tolerance import given_tolerance
from steadywatch.detectors.numerics import clamp
from steadywatch.detectors.readings.clock import tick_of
from steadywatch.detectors.readings.span import span_over
from steadywatch.detectors.readings.swing import cycle_of
from steadywatch.detectors.state.layout import Summary, Tag
from steadywatch.detectors.state.workspace import Workspace

TAG_INPUTS, RUNG_INPUTS = 33, 13

_SMALLEST, _LARGEST = -6.0, 10.0
_ROUNDING = 1e-9  # of the level
_LONGEST_COUNT = 1 << 15
_ORDINARY_SCORE = 0.45


@inlined
def _ratio(log_size: float, unit: float) -> float:
    return clamp(log_size - unit, _SMALLEST, _LARGEST)


@compiled
def size(value: float, unit: float) -> float:
    return _ratio(math.log(abs(value) + tuning.TINY), unit)


@compiled
def count(number: float) -> float:
    return math.log(1 + clamp(number, 0.0, float(_LONGEST_COUNT)))


@compiled
def unit_of(tag: Tag, summary: Summary) -> float:
    """The logarithm of a stretch's deviation, or of what a constant's could be and not show."""
    finest = tuning.QUANTUM_NOISE * tag.sensor.finest if tag.sensor.finest > 0 else 0.0
    return math.log(max(summary.deviation, finest, _ROUNDING * abs(summary.mean), tuning.TINY))


@compiled
def put_rung(work: Workspace, k: int, summary: Summary, below: Summary, level: float, unit: float) -> int:
    x, spread = work.inputs, _ratio(summary.spread, unit)
    x[k] = spread
    x[k + 1] = max(summary.within - summary.spread, _SMALLEST)
    x[k + 2] = max(summary.roughness - summary.spread, _SMALLEST)
    x[k + 3] = max(summary.residual - summary.spread, _SMALLEST)
    x[k + 4] = max(summary.last_step - summary.spread, _SMALLEST)
    x[k + 5] = _ratio(summary.usual, unit)
    x[k + 6] = _ratio(summary.quietest, unit)
    x[k + 7] = abs(summary.trend)
    x[k + 8] = summary.trend * below.trend
    x[k + 9] = summary.ending
    x[k + 10] = summary.evenness
    x[k + 11] = summary.jump
    x[k + 12] = min(abs(level - summary.mean) / summary.deviation, tuning.PLAIN_NOISES)
    return k + RUNG_INPUTS


@compiled
def put_tag(work: Workspace, tag: Tag, time: int, level: float, unit: float) -> int:
    """What is known beside the ladder: the settings, the history, the checks, the noise's shape and any cycle."""
    x, options, sample, fit, survey, swing = work.inputs, tag.options, tag.sample, tag.fit, tag.survey, tag.swing
    given, tick, cycle = given_tolerance(options, level), tick_of(tag.clock), cycle_of(swing, time)
    setting = (
        1.0 if options.window > 0 else 0.0,
        1.0 if given > 0 else 0.0,
        size(given, unit) if given else 0.0,
        count(tag.clock.window / tag.clock.period),
        count(float(tag.ladder.ticks)),
        count(float(tag.span.boxes)),
        size(level, unit),
        size(span_over(tag.span, 0, level), unit),
        size(span_over(tag.span, 1, level), unit),
        size(span_over(tag.span, 2, level), unit),
    )
    checks = (
        sample.kelly_share if options.use_kelly else 1.0,
        count(abs(sample.slope_t)) if options.use_slope else 0.0,
        tag.screen.score if options.use_forest else _ORDINARY_SCORE,
        1.0 if tag.checks.calm else 0.0,
        count(min((time - tag.checks.changed_at) / tick, tag.ladder.ticks)) * (1 if tag.checks.calm else -1),
        size(sample.spread_range, unit),
        size(math.sqrt(fit.xx / fit.count), unit),
        size(edge(tag.window, fit.mean), unit),
        size(tag.screen.step, unit),
        count((time - tag.screen.stepped_at) / tick),
    )
    noise = (
        size(tag.noise.sigma, unit),
        tag.noise.count / tuning.NOISE_HISTORY,
        size(survey.jitter, unit),
        size(tag.sensor.quantum, unit),
        tag.noise.repeats,
        survey.reversals,
        min(survey.jumpiness, tuning.PLAIN_NOISES),
        survey.two_levels,
        survey.correlation,
    )
    cycles = (
        count(float(swing.even)) if cycle else 0.0,
        count(cycle / tick),
        1.0 if 0 < cycle <= tuning.LONGEST_BEAT else 0.0,
        size(swing.height, unit),
    )
    inputs = setting + checks + noise + cycles
    for k in range(len(inputs)):
        x[k] = 0.0 if math.isnan(inputs[k]) else inputs[k]  # a window with too few readings has no checks
    return TAG_INPUTS
