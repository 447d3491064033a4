"""A tag's noise, learned from stretches that only wander. Movement that passed for noise would make the tag blind.

Differences between neighbours make real noise look far too small, as it is autocorrelated. So the noise is the median
spread of past windows that have no dominant trend, cross their trend several times, and neither switch nor oscillate.
Noise too slow to show in one window is found by the same survey on the ladder's rungs.

Throughout, `x` holds the survey's residuals, and `given` is the tolerance, or 0 where it is learned.
"""

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import Values
from steadywatch.detectors.compiled import compiled, seldom
from steadywatch.detectors.noise.adwin import has_changed
from steadywatch.detectors.noise.survey import is_rhythmic
from steadywatch.detectors.numerics import clamp, ranked
from steadywatch.detectors.state.layout import Noise, Survey
from steadywatch.detectors.tuning import NOISE_HISTORY


@compiled
def _is_white(survey: Survey) -> bool:
    return survey.reversals >= tuning.WHITE_REVERSALS and survey.jitter > tuning.WHITE_JITTER * survey.spread


@compiled
def _switches(survey: Survey, given: float) -> bool:
    """Movement in a few jumps, or between two levels, is the process: a pump, a valve, a set point.

    Noise looks so only where a historian or a coarse sensor repeats values, and then it is small.
    """
    if survey.jumpiness < tuning.JUMPY and survey.two_levels < tuning.TWO_LEVELS:
        return False
    small = tuning.DEVIATION_LIMITS[0] * given or tuning.SMALL_CHANGE * abs(survey.mean)
    return survey.repeats < tuning.HELD_REPEATS or survey.spread > small


@compiled
def _is_rough(survey: Survey, x: Values, given: float) -> bool:
    """Whether the sample-to-sample changes are noise, whatever the signal does beneath them."""
    return survey.reversals >= tuning.WHITE_REVERSALS and not _switches(survey, given) and not is_rhythmic(survey, x)


@compiled
def _wanders(noise: Noise, survey: Survey, x: Values, given: float) -> bool:
    if survey.spread < tuning.SLOW_NOISE_TOLERANCES * given and survey.reversals > 0 and not survey.trending:
        return True
    crosses = survey.crossings >= min(tuning.FEWEST_CROSSINGS, max(len(x) // 4, 2))
    if survey.spread < tuning.TINY or survey.trending or not crosses or _switches(survey, given):
        return False
    # What is no wider than the noise so far, or at first too small to matter, may well have a rhythm.
    excused = tuning.NOISE_CREEP * noise.usual if noise.count else tuning.TOLERANCE_OF_READING[1] * abs(survey.mean)
    return (survey.spread < excused and not given) or not is_rhythmic(survey, x)


@compiled
def _add_to_history(noise: Noise, survey: Survey, memory: int, scratch: Values) -> None:
    noise.spreads[noise.total % NOISE_HISTORY] = survey.spread
    noise.total += 1
    noise.count = min(noise.count + 1, memory)
    for i in range(noise.count):
        scratch[i] = noise.spreads[(noise.total - noise.count + i) % NOISE_HISTORY]
    noise.usual = ranked(scratch, noise.count, (noise.count - 1) // 2)
    weight = 1.0 / min(noise.count, tuning.MEMORY)
    if noise.usual / tuning.NOISE_JUMP < survey.spread < noise.usual * tuning.NOISE_JUMP:
        noise.usual_level += weight * (abs(survey.mean) - noise.usual_level)
    noise.jitter += weight * (survey.jitter / survey.spread - noise.jitter)
    noise.crossings += weight * (survey.crossings - noise.crossings)
    noise.smooth += weight * (survey.smooth - noise.smooth)
    noise.box += weight * (survey.box - noise.box)
    noise.correlation += weight * (survey.correlation - noise.correlation)
    if _looks_changed(noise) and has_changed(scratch[: noise.count]):
        noise.count = tuning.RECENT_SURVEYS


@compiled
def _looks_changed(noise: Noise) -> bool:
    """Whether the latest windows differ enough from the rest to be worth asking ADWIN."""
    if noise.count < 2 * tuning.RECENT_SURVEYS:
        return False
    louder = quieter = 0
    for i in range(noise.total - tuning.RECENT_SURVEYS, noise.total):
        louder += noise.spreads[i % NOISE_HISTORY] > noise.usual * tuning.NOISE_JUMP
        quieter += noise.spreads[i % NOISE_HISTORY] < noise.usual / tuning.NOISE_JUMP
    return max(louder, quieter) >= tuning.RECENT_SURVEYS - 1


@compiled
def _present_scale(noise: Noise, survey: Survey, x: Values, wanders: bool, given: float) -> float:
    """How the noise now compares with the usual, judged by roughness.

    Quieter is believed at once, as that is the safe side. Louder is believed as far as a higher level explains it, or
    once it has been plain white noise in two surveys.
    """
    ratio = survey.jitter / max(noise.jitter * noise.usual, tuning.TINY)
    if ratio < 1 / tuning.NOISE_JUMP and survey.reversals >= tuning.WHITE_REVERSALS:
        return min(max(ratio, survey.spread / noise.usual if wanders else 0.0), 1.0)
    if noise.louder > 1:
        return max(min(ratio, survey.spread / noise.usual), 1.0)
    by_chance = ratio < tuning.NOISE_CREEP + tuning.JITTER_ERROR / len(x) ** 0.5
    # From a level near zero any ratio is explained, so the result must also be a plausible share of the reading.
    if by_chance or ratio * noise.usual > tuning.ROUGH_OF_READING * abs(survey.mean) or not _is_rough(survey, x, given):
        return 1.0
    return clamp(abs(survey.mean) / max(noise.usual_level, tuning.TINY), 1.0, ratio)


@compiled
def _present_noise(noise: Noise, survey: Survey, x: Values, wanders: bool, given: float) -> float:
    if noise.count == 0:
        # Until a window has been pure noise, only roughness counts: a signal that has only ramped learns nothing.
        return survey.jitter if _is_rough(survey, x, given) else 0.0
    sigma = noise.usual * _present_scale(noise, survey, x, wanders, given)
    if given:
        # Slow noise can't be told from movement, and for movement the user has set the limit.
        fast = noise.jitter * clamp((noise.crossings / tuning.MANY_CROSSINGS) ** 2, 1.0, tuning.MOST_JITTERS)
        return min(sigma, max(sigma * fast, tuning.SLOW_NOISE_TOLERANCES * given))
    # Slow noise shows only part of its spread in the windows that have no trend. Noise that is held hides nothing.
    unseen = tuning.UNSEEN_WANDER / max(noise.crossings, tuning.FEWEST_CROSSINGS) ** 2
    return sigma * (1 + (unseen + tuning.UNSEEN_DRIFT * noise.drifting * noise.correlation**2) * (1 - noise.repeats))


@seldom
def learn(noise: Noise, survey: Survey, x: Values, given: float, sufficed: float, scratch: Values) -> None:
    """Set the noise from the window's survey. `sufficed` is the tolerance of the last steady window, or 0.

    Under a given tolerance the memory is short, so that the labels soon forget where the record began.
    """
    wanders = not noise.swinging and _wanders(noise, survey, x, given)
    noise.count *= not noise.swinging
    # Wandering that is far wider than before, and isn't plain white noise, is more likely the process: it must last.
    wider = survey.spread > tuning.WIDER_RATIO * (noise.usual or sufficed) > 0
    noise.wider = int(clamp(noise.wider + (wanders if wider else -int(wanders)), 0, tuning.RECENT_SURVEYS))
    if not wider:
        noise.drifting += (survey.trending - noise.drifting) / tuning.MEMORY
    noise.flat = noise.flat + 1 if survey.spread < tuning.TINY else 0
    if wanders and (not wider or _is_white(survey) or noise.wider == tuning.RECENT_SURVEYS):
        _add_to_history(noise, survey, tuning.RECENT_SURVEYS if given else NOISE_HISTORY, scratch)
        noise.misses = 0
    elif given:
        noise.misses += 1
        noise.count = noise.count if noise.misses <= tuning.RECENT_SURVEYS else 0
    elif noise.flat >= tuning.RECENT_SURVEYS and noise.usual > tuning.TOLERANCE_OF_READING[1] * abs(survey.mean):
        noise.count = 0  # a wild stretch must not stand for want of anything better
    noise.usual *= noise.count > 0
    rougher = survey.jitter > tuning.NOISE_JUMP * noise.jitter * noise.usual
    noise.louder = noise.louder + 1 if rougher and wanders and _is_white(survey) else 0
    noise.surveys += 1
    noise.repeats += (survey.repeats - noise.repeats) / min(noise.surveys, tuning.RECENT_SURVEYS)
    noise.sigma = _present_noise(noise, survey, x, wanders, given)


@seldom
def slow_noise(noise: Noise, survey: Survey, x: Values, known: float) -> float:
    """What a rung's survey makes of the slow noise `known` there.

    On a long enough scale a plant's own moves look like wandering, but they are large, and have pauses between them.
    """
    most = max(tuning.WANDER_OF_READING * max(abs(survey.mean), noise.span), tuning.NOISE_JUMP * noise.sigma)
    most = min(most, 2 * tuning.FLOOR_NOISES[1] * noise.sigma or most)
    restless = survey.jumpiness < tuning.NOISE_JUMP and survey.crossings >= tuning.MANY_CROSSINGS
    if restless and not survey.trending and survey.spread < most and not is_rhythmic(survey, x):
        return max(survey.spread, (known + survey.spread) / 2)
    return min(known * tuning.WANDER_FADE, tuning.WIDER_RATIO * survey.spread)
