"""Twice a window, the window is surveyed, and the noise that holds until the next survey is set."""

from steadywatch.detectors import tuning
from steadywatch.detectors.checks.slope import critical_t
from steadywatch.detectors.checks.spread import noise_range_factor
from steadywatch.detectors.compiled import compiled
from steadywatch.detectors.compiled.memory import at
from steadywatch.detectors.noise.learner import learn
from steadywatch.detectors.noise.survey import take_survey
from steadywatch.detectors.noise.tolerance import given_tolerance, rounding_noise, tolerance_at
from steadywatch.detectors.readings.saturation import note_plateau
from steadywatch.detectors.readings.sensor import update_interval
from steadywatch.detectors.readings.span import span_over
from steadywatch.detectors.readings.window import recount
from steadywatch.detectors.state.layout import Tag
from steadywatch.detectors.state.workspace import Workspace


@compiled
def survey_window(tag: Tag, work: Workspace, time: int) -> None:
    """Surveys lie on the clock, wherever the record began."""
    noise, survey, window, clock, options = tag.noise, tag.survey, tag.window, tag.clock, tag.options
    count = min(window.head - window.tail, tuning.WINDOW_BINS)
    window.box_size = max(count // tuning.BOXES_PER_WINDOW, 1)
    recount(window, work.entries)
    # A value that an analyser holds, or a cycle's mean, counts once.
    updates = clock.window / max(options.cycle or (0 if options.window else update_interval(tag.sensor)), 1)
    x = work.scratch[: int(updates + 0.5) if tuning.FEWEST_PERIODS <= updates <= count / 2 else count]
    stride = count / len(x)
    for age in range(len(x)):
        x[len(x) - 1 - age] = at(work.entries, window.head - 1 - int(age * stride)).value
    take_survey(survey, x)
    survey.smooth = survey.smooth if stride < 2 else 1.0
    if noise.surveys == 0:  # the gate was a guess until now, and the forest's points are measured in gates
        tag.forest.seen = tag.forest.next_fit = 0
    learn(noise, survey, x, given_tolerance(options, survey.mean))
    if not noise.misses:
        note_plateau(tag)
    noise.sigma = max(noise.sigma, rounding_noise(options, tag.sensor))
    noise.span = span_over(tag.span, 1, survey.mean)
    noise.range_factor = noise_range_factor(max(count, clock.window // clock.period))
    noise.t_critical = critical_t(count, noise.correlation)
    spacing = max(clock.window // (4 if noise.count < tuning.NOISE_HISTORY else 2), 1)
    noise.next_survey = time - time % spacing + spacing
    # Left to fade, a wild stretch would keep the outlier gate open for hundreds of samples.
    calm = max(survey.spread, tolerance_at(options, noise, survey.mean))
    tag.screen.activity = min(tag.screen.activity, tuning.PLAIN_NOISES * calm)
