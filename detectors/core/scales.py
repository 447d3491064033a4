"""The work that is done now and then: surveying the window and the ladder's rungs, and acting on what they show."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import Values
from steadywatch.detectors.checks.drift import find_drift, measure_drift
from steadywatch.detectors.checks.slope import critical_t
from steadywatch.detectors.checks.spread import SINE_RANGE, noise_range_factor
from steadywatch.detectors.compiled import compiled, seldom
from steadywatch.detectors.events import STEADY
from steadywatch.detectors.noise.learner import learn, slow_noise
from steadywatch.detectors.noise.survey import cycle_length, is_rhythmic, take_survey
from steadywatch.detectors.noise.tolerance import (
    follow_span,
    rounding_noise,
    tolerance_at,
    tolerance_is_given,
    tolerance_of_mean,
)
from steadywatch.detectors.numerics import at
from steadywatch.detectors.readings.ladder import box_mean, kept, width
from steadywatch.detectors.readings.sensor import update_interval
from steadywatch.detectors.readings.window import recount
from steadywatch.detectors.state.layout import Rings, Rung, Tag
from steadywatch.detectors.state.records import Ring

SCRATCH = tuning.WINDOW_BINS + tuning.NOISE_HISTORY


@seldom
def survey_window(tag: Tag, rings: Rings, time: int) -> None:
    """Set the noise that holds until the next survey. Surveys lie on the clock, wherever the record began."""
    noise, survey, window, clock, options = tag.noise, tag.survey, tag.window, tag.clock, tag.options
    count = min(window.head - window.tail, tuning.WINDOW_BINS)
    window.box_size = max(count // tuning.BOXES_PER_WINDOW, 1)
    recount(window, rings.entries)
    # A value that an analyser holds, or a cycle's mean, counts once.
    updates = clock.window / max(options.cycle or (0 if options.window else update_interval(tag.sensor)), 1)
    x = rings.scratch[: int(updates + 0.5) if tuning.FEWEST_PERIODS <= updates <= count / 2 else count]
    stride = count / len(x)
    for age in range(len(x)):
        x[len(x) - 1 - age] = at(rings.entries, window.head - 1 - int(age * stride)).value
    take_survey(survey, x)
    survey.smooth = survey.smooth if stride < 2 else 1.0
    swings = SINE_RANGE * survey.residual > tuning.SPREAD_LIMITS[1] * tag.verdict.tolerance
    tag.verdict.cycle = int(cycle_length(survey, x) * clock.window / len(x)) if swings else 0
    if noise.surveys == 0:  # the gate was a guess until now, and the forest's points are measured in gates
        tag.forest.seen = tag.forest.next_fit = 0

    spacing = max(clock.window // (4 if noise.count < tuning.RECENT_SURVEYS else 2), 1)
    memory = clock.window if options.window else max(clock.window, tuning.HINDSIGHT)
    follow_span(noise, survey.mean, tag.verdict.state == STEADY, spacing / memory / tuning.SPAN_MEMORY)
    given = max(tolerance_at(options, noise, survey.mean), tuning.TINY) if tolerance_is_given(options) else 0.0
    noise.swinging = time < noise.swinging_until and not given
    learn(noise, survey, x, given, 0.0 if given else tag.verdict.steady_tolerance, rings.scratch[count:])
    noise.sigma = max(noise.sigma, rounding_noise(options, noise, tag.sensor))
    noise.range_factor = noise_range_factor(max(count, clock.window // clock.period))
    noise.t_critical = critical_t(count, noise.correlation)
    noise.next_survey = time - time % spacing + spacing
    # Left to fade, a wild stretch would keep the outlier gate open for hundreds of samples.
    calm = max(survey.spread, tolerance_at(options, noise, survey.mean))
    tag.screen.activity = min(tag.screen.activity, tuning.PLAIN_NOISES * calm)


@compiled
def _note_cycle(ladder: Ring[Rung], step: int, x: Values, cycle: float, time: int) -> None:
    """Wide boxes beat against a quicker cycle: a small swing is no cycle of its own while a lower rung has one."""
    rung, high, low = ladder[step], -math.inf, math.inf
    for i in range(len(x)):
        high, low = max(high, x[i]), min(low, x[i])
    for lower in range(step):
        if time - ladder[lower].cycled_at < len(x) * width(rung) and ladder[lower].swing > 1.5 * (high - low):
            return
    rung.cycle, rung.swing, rung.cycled_at = cycle * width(rung), high - low, time


@compiled
def _survey_rung(tag: Tag, rings: Rings, step: int, time: int) -> None:
    ladder, rung, survey, noise = rings.ladder, rings.ladder[step], tag.survey, tag.noise
    x = rings.scratch[: kept(rung)]
    for age in range(len(x)):
        x[len(x) - 1 - age] = box_mean(rung, age)
    take_survey(survey, x)
    cycle = cycle_length(survey, x)
    if cycle:
        _note_cycle(ladder, step, x, cycle, time)
        # One window can't tell a swing of about its own length from noise. Many even cycles can.
        mistaken = noise.count == 0 or noise.usual / 2 < survey.residual < 2 * noise.usual
        wide = survey.residual > tuning.TOLERANCE_OF_READING[1] * abs(survey.mean)
        if mistaken and wide and len(x) > tuning.MANY_CROSSINGS * cycle and is_rhythmic(survey, x):
            noise.swinging_until = time + len(x) * width(rung) // 2
    if not (tag.options.window or tolerance_is_given(tag.options)) and len(x) * width(rung) > tag.clock.window:
        rung.wander = slow_noise(noise, survey, x, rung.wander)
        noise.wander = 0.0
        for each in range(len(ladder)):
            noise.wander = max(noise.wander, ladder[each].wander)


@seldom
def survey_ladder(tag: Tag, rings: Rings, rungs: int, time: int) -> None:
    """A box has closed on each of the lowest `rungs`. With a window given, they only serve to name a cycle."""
    ladder, verdict = rings.ladder, tag.verdict
    if tag.options.window and verdict.state == STEADY and time - tag.move.ended > 2 * tag.clock.window:
        return
    longest = max(tuning.LONGEST_SCALE, 2 * tuning.HINDSIGHT_WINDOWS * tag.clock.window)
    if verdict.state == STEADY:  # a new drift lies largely within the present hold
        longest = min(longest, 3 * (time - tag.move.ended + max(tag.move.hold, tag.clock.window)))
    for step in range(rungs):
        rung = ladder[step]
        if not tag.options.window:
            measure_drift(rung, tag.clock.window, longest)
        if rung.closed % tuning.SURVEY_BOXES == 0 and rung.closed > 2 * tuning.SURVEY_BOXES:
            _survey_rung(tag, rings, step, time)
    tolerance = tolerance_of_mean(tag.options, tag.noise, tag.screen.level, tag.noise.box)
    limit = tuning.SPREAD_LIMITS[int(verdict.state == STEADY)] * tolerance
    find_drift(ladder, tag.move, limit, verdict.tolerance, time, time - verdict.restless_at)
