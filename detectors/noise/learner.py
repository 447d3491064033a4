"""A tag's noise, for the checks and the outlier gate: the median spread of the latest windows that only wander.

Differences between neighbours would make real noise look far too small, as it is autocorrelated. Movement that passed
for noise would make the checks blind. The memory is short, so that they soon forget where the record began.

Throughout, `x` holds the survey's residuals, and `given` is the tolerance, or 0 where none is given.
"""

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import Values
from steadywatch.detectors.compiled import compiled
from steadywatch.detectors.noise.survey import is_rhythmic
from steadywatch.detectors.numerics import clamp, ranked
from steadywatch.detectors.state.layout import Noise, Survey
from steadywatch.detectors.tuning import NOISE_HISTORY


@compiled
def _is_process(survey: Survey, x: Values, given: float) -> bool:
    """Movement with a rhythm, in a few jumps, or between two levels is the process: a loop, a pump, a set point.

    Noise looks so only where a historian or a coarse sensor repeats values, and then it is small.
    """
    small = tuning.DEVIATION_LIMITS[0] * given or tuning.SMALL_CHANGE * abs(survey.mean)
    jumps = survey.jumpiness >= tuning.JUMPY or survey.two_levels >= tuning.TWO_LEVELS
    return (jumps and (survey.repeats < tuning.HELD_REPEATS or survey.spread > small)) or is_rhythmic(survey, x)


@compiled
def _remember(noise: Noise, survey: Survey) -> None:
    noise.total = noise.total if noise.count else 0
    noise.recent[noise.total % NOISE_HISTORY] = survey.spread
    noise.total += 1
    noise.count, noise.misses = min(noise.total, NOISE_HISTORY), 0
    noise.usual = ranked(noise.recent[:], noise.count, (noise.count - 1) // 2)
    noise.jitter += (survey.jitter / survey.spread - noise.jitter) / noise.count
    noise.crossings += (survey.crossings - noise.crossings) / noise.count
    noise.smooth += (survey.smooth - noise.smooth) / noise.count
    noise.box += (survey.box - noise.box) / noise.count
    noise.correlation += (survey.correlation - noise.correlation) / noise.count


@compiled
def learn(noise: Noise, survey: Survey, x: Values, given: float) -> None:
    """Set the noise from the window's survey."""
    slight = survey.spread < tuning.SLOW_NOISE_TOLERANCES * given and survey.reversals > 0
    process = not slight and _is_process(survey, x, given)
    crosses = survey.crossings >= min(tuning.FEWEST_CROSSINGS, max(len(x) // 4, 2))
    if survey.spread > tuning.TINY and not (process or survey.trending) and (crosses or slight):
        _remember(noise, survey)
    else:
        noise.misses += 1
        noise.count = noise.count if noise.misses <= NOISE_HISTORY else 0
    noise.surveys += 1
    noise.repeats += (survey.repeats - noise.repeats) / min(noise.surveys, NOISE_HISTORY)
    if noise.count == 0:  # then only roughness counts: a signal that has only ramped learns nothing
        noise.sigma = survey.jitter if survey.reversals >= tuning.WHITE_REVERSALS and not process else 0.0
    elif given:  # slow noise can't be told from movement, and for movement the user has set the limit
        fast = noise.jitter * clamp((noise.crossings / tuning.MANY_CROSSINGS) ** 2, 1.0, tuning.MOST_JITTERS)
        noise.sigma = min(noise.usual, max(noise.usual * fast, tuning.SLOW_NOISE_TOLERANCES * given))
    else:
        noise.sigma = noise.usual
