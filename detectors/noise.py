"""A tag's noise, learned from windows that only wander, and the tolerance that follows from it.

Differences between neighbours make real noise look far too small, as it is autocorrelated. So the noise is the median
spread of past windows that have no dominant trend, cross their trend several times, and don't oscillate.
"""

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import Record, Records, compiled, seldom
from steadywatch.detectors.events import STEADY
from steadywatch.detectors.numerics import clamp, ranked
from steadywatch.detectors.slope import critical_t
from steadywatch.detectors.spread import noise_range_factor
from steadywatch.detectors.survey import has_trend, is_rhythmic, take_survey
from steadywatch.detectors.tuning import NOISE_HISTORY
from steadywatch.detectors.window import fit_line, recount


@compiled
def _tolerance_is_given(options: Record) -> bool:
    return bool(options.tolerance > 0 or options.tolerance_share > 0)


@compiled
def tolerance_at(tag: Record, level: float) -> float:
    options, noise = tag.options, tag.noise
    if _tolerance_is_given(options):
        return float(options.tolerance + options.tolerance_share * abs(level))
    of_reading = tuning.TOLERANCE_OF_READING * abs(level)
    if noise.count and noise.usual < tuning.FINEST_INSTRUMENT * abs(level):
        of_reading = 0.0
    of_range = tuning.TOLERANCE_OF_RANGE * noise.span
    return float(max(tuning.TOLERANCE_NOISES * noise.sigma, of_reading, of_range))


@compiled
def rounding_noise(tag: Record) -> float:
    """A coarse sensor's toggle is noise, however seldom it comes."""
    quantum = tag.sensor.quantum
    if _tolerance_is_given(tag.options) and quantum > tuning.QUANTUM_TOLERANCES * tolerance_at(tag, tag.sensor.value):
        return 0.0
    return float(tuning.QUANTUM_NOISE * quantum)


@compiled
def _is_white(survey: Record) -> bool:
    return bool(survey.reversals >= tuning.WHITE_REVERSALS and survey.jitter > tuning.WHITE_JITTER * survey.spread)


@compiled
def _wanders(tag: Record, entries: Records) -> bool:
    """Whether the window has the shape of noise."""
    survey, noise, fit = tag.survey, tag.noise, tag.fit
    if survey.spread < tuning.TINY or has_trend(fit):
        return False
    noise.quietest = min(noise.quietest * tuning.QUIETEST_FADE, survey.spread)
    if survey.crossings < min(tuning.FEWEST_CROSSINGS, max(fit.count // 4, 2)):
        return False
    if survey.spread < tuning.NOISE_JUMP * noise.usual:
        # Or an oscillation that grows slowly would carry the noise up with it.
        return bool(survey.spread < tuning.NOISE_CREEP * noise.usual) or not is_rhythmic(tag, entries)
    hum = survey.crossings >= 2 * tuning.HUM_CYCLES and noise.count == 0 and not _tolerance_is_given(tag.options)
    if not hum and is_rhythmic(tag, entries):
        # The test misses a noisy oscillation now and then, so one finding stands for the next few surveys.
        noise.rhythm_until = noise.surveys + tuning.RHYTHM_SURVEYS
    return bool(noise.surveys >= noise.rhythm_until)


@compiled
def _survey_quarters(noise: Record) -> int:
    """Quarters of a window between surveys: fewer while little is known."""
    return 1 if noise.count < tuning.YOUNG_HISTORY else 2


@compiled
def _is_believed(tag: Record) -> bool:
    """Wandering that is far wider than before, and isn't plain white noise, is more likely the process."""
    survey, noise = tag.survey, tag.noise
    if noise.count == 0:
        return survey.spread < tuning.QUIETEST_RATIO * noise.quietest or _is_white(survey)
    # A noisier sensor is rougher too. For anything else that is wider, a given tolerance sets the limit.
    smoother = survey.jitter < tuning.SMOOTHER * noise.jitter * survey.spread
    if smoother and survey.spread > tuning.NOISE_JUMP * noise.usual and _tolerance_is_given(tag.options):
        return False
    if survey.spread < tuning.WIDER_RATIO * noise.usual or _is_white(survey):
        noise.wider = max(noise.wider - _survey_quarters(noise), 0)
        return True
    noise.wider = min(noise.wider + _survey_quarters(noise), tuning.WIDER_QUARTERS)
    return bool(noise.wider == tuning.WIDER_QUARTERS)


@compiled
def _add_to_history(noise: Record, survey: Record, level: float) -> None:
    slot = noise.total % NOISE_HISTORY
    noise.spreads[slot], noise.levels[slot] = survey.spread, abs(level)
    noise.total += 1
    noise.evidence += survey.crossings
    noise.count = min(noise.count + 1, NOISE_HISTORY)
    # A tolerance that is far too wide hides real moves: that can't wait for ADWIN.
    noise.narrower = noise.narrower + 1 if survey.spread < noise.usual / tuning.QUIETEST_RATIO else 0
    if noise.narrower >= tuning.NARROWER_SURVEYS:
        noise.count = noise.narrower


@compiled
def _blend_shape(noise: Record, survey: Record) -> None:
    weight = 1.0 / min(noise.count, tuning.SHAPE_MEMORY)
    noise.jitter += weight * (survey.jitter / survey.spread - noise.jitter)
    noise.crossings += weight * (survey.crossings - noise.crossings)
    noise.smooth += weight * (survey.smooth - noise.smooth)
    noise.box += weight * (survey.box - noise.box)
    noise.correlation += weight * (survey.correlation - noise.correlation)


@seldom
def _recent_median(tag: Record, count: int) -> float:
    for i in range(count):
        tag.scratch[i] = tag.noise.spreads[(tag.noise.total - 1 - i) % NOISE_HISTORY]
    return ranked(tag.scratch, count, (count - 1) // 2)


@seldom
def estimate_usual(tag: Record) -> None:
    """The median of the history, and the level at which the noise was about that size."""
    noise = tag.noise
    noise.usual = _recent_median(tag, noise.count)
    total, alike = 0.0, 0
    for i in range(noise.total - noise.count, noise.total):
        near = noise.usual / 1.25 <= noise.spreads[i % NOISE_HISTORY] <= noise.usual * 1.25
        total += near * noise.levels[i % NOISE_HISTORY]
        alike += near
    noise.usual_level = total / alike


@compiled
def _looks_changed(tag: Record) -> bool:
    """Whether the latest windows differ enough from the rest to be worth asking ADWIN, which lives in Python."""
    noise = tag.noise
    if noise.count < 2 * tuning.CHANGE_SURVEYS:
        return False
    louder = quieter = 0
    for i in range(noise.total - tuning.CHANGE_SURVEYS, noise.total):
        louder += noise.spreads[i % NOISE_HISTORY] > noise.usual * tuning.NOISE_JUMP
        quieter += noise.spreads[i % NOISE_HISTORY] < noise.usual / tuning.NOISE_JUMP
    return max(louder, quieter) >= tuning.CHANGE_SURVEYS - 1


@compiled
def _present_scale(tag: Record, entries: Records, wanders: bool) -> float:
    """How the noise now compares with the usual, judged by roughness, which a ramp or a swing hardly changes.

    Quieter is believed at once, as that is the safe side. Louder is believed as far as a higher level explains it, or
    once it has been plain white noise for a while.
    """
    noise, survey = tag.noise, tag.survey
    ratio = survey.jitter / max(noise.jitter * noise.usual, tuning.TINY)
    white = survey.reversals >= tuning.WHITE_REVERSALS
    if ratio < 1 / tuning.NOISE_JUMP and white and wanders:
        return float(max(ratio, survey.spread / noise.usual) if survey.spread < noise.usual else 1.0)
    noise.louder = noise.louder + 1 if ratio > tuning.NOISE_JUMP and wanders and _is_white(survey) else 0
    if noise.louder >= tuning.LOUDER_SURVEYS:
        return float(max(min(ratio, survey.spread / noise.usual), 1.0))
    if ratio > 1.1 + tuning.JITTER_ERROR / tag.fit.count**0.5 and (
        wanders or (white and not is_rhythmic(tag, entries))
    ):
        return clamp(abs(tag.fit.mean) / max(noise.usual_level, tuning.TINY), 1.0, ratio)
    return 1.0


@compiled
def _follow_range(noise: Record, level: float, steady: bool) -> None:
    """The span of the steady levels and the present one. It fades, and is dropped where it dwarfs reading and noise."""
    noise.range_high += tuning.RANGE_FADE * (level - noise.range_high)
    noise.range_low += tuning.RANGE_FADE * (level - noise.range_low)
    high, low = max(noise.range_high, level), min(noise.range_low, level)
    plausible = max(tuning.WILD_RANGE_NOISES * noise.sigma, tuning.WILD_RANGE_OF_READING * abs(level))
    dropped = noise.surveys == 0 or tuning.TOLERANCE_OF_RANGE * (high - low) > plausible
    if dropped:
        high = low = level
    if steady or dropped:
        noise.range_high, noise.range_low = high, low
    noise.span = high - low


@compiled
def _present_noise(tag: Record, entries: Records, wanders: bool) -> float:
    noise, survey = tag.noise, tag.survey
    if noise.evidence < tuning.EVIDENCE_CROSSINGS:
        # Until windows have been pure noise, only roughness counts: a signal that has only ramped learns nothing.
        rough = survey.reversals >= tuning.WHITE_REVERSALS and not is_rhythmic(tag, entries)
        return float(survey.jitter if rough else 0.0)
    sigma = noise.usual * (1 + tuning.YOUNG_MARGIN / noise.count) * _present_scale(tag, entries, wanders)
    crossings = max(noise.crossings, tuning.FEWEST_CROSSINGS)
    if not _tolerance_is_given(tag.options):
        # Noise that crosses its mean only a few times a window shows only part of its spread in one.
        return float(sigma * (1 + tuning.UNSEEN_WANDER / crossings**2))
    # Such slow noise can't be told from movement, and for movement the user has set the limit.
    fast_share = noise.jitter * max((crossings / tuning.SLOW_CROSSINGS) ** 2, 1.0)
    return float(min(sigma, max(sigma * fast_share, tuning.SLOW_NOISE_TOLERANCES * tolerance_at(tag, tag.fit.mean))))


@seldom
def learn(tag: Record, entries: Records, time: int) -> None:
    """Survey the window, and set the noise that holds until the next survey."""
    noise, survey, window = tag.noise, tag.survey, tag.window
    window.box_size = max((window.head - window.tail) // tuning.BOXES_PER_WINDOW, 1)
    recount(window, entries)
    fit_line(window, entries, tag.fit)
    take_survey(tag, entries)
    wanders = _wanders(tag, entries)
    if wanders and _is_believed(tag):
        _add_to_history(noise, survey, tag.fit.mean)
        estimate_usual(tag)
        _blend_shape(noise, survey)
        noise.suspect_change = _looks_changed(tag)
    noise.sigma = max(_present_noise(tag, entries, wanders), rounding_noise(tag))
    _follow_range(noise, tag.fit.mean, tag.verdict.state == STEADY)
    noise.range_factor = noise_range_factor(max(tag.fit.count, tag.clock.window // tag.clock.period))
    noise.t_critical = critical_t(tag.fit.count, noise.correlation)
    noise.surveys += 1
    noise.next_survey = time + tag.clock.window // 4 * _survey_quarters(noise)
