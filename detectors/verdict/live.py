"""The live label: the exact rule's, or the fitted network's."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.checks.movement import is_at_last_step
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.events import NO_REASON, STEADY, TRANSIENT, UNKNOWN
from steadywatch.detectors.noise.tolerance import given_tolerance
from steadywatch.detectors.readings.clock import tick_of
from steadywatch.detectors.readings.ladder import RUNGS, summarise
from steadywatch.detectors.readings.saturation import saturated_for
from steadywatch.detectors.readings.sensor import counting_rate, is_set, stuck_for
from steadywatch.detectors.state.layout import NEVER, Tag, Verdict
from steadywatch.detectors.state.workspace import Workspace
from steadywatch.detectors.verdict.exact import is_exact
from steadywatch.detectors.verdict.inputs import RUNG_INPUTS, TAG_INPUTS, put_rung, put_tag, unit_of
from steadywatch.detectors.verdict.network import is_wanted, log_odds

INPUTS = TAG_INPUTS + RUNGS * RUNG_INPUTS


@inlined
def withhold(verdict: Verdict, reason: int) -> None:
    verdict.state, verdict.reason, verdict.level, verdict.odds = UNKNOWN, reason, math.nan, math.nan


@compiled
def _ask(tag: Tag, work: Workspace, time: int) -> None:
    rungs, verdict = tag.ladder.rungs, tag.verdict
    summarise(tag.ladder, RUNGS, work.scratch[:])
    level, unit = rungs[0].summary.nearest, unit_of(tag, rungs[tuning.WINDOW_RUNG].summary)
    k = put_tag(work, tag, time, level, unit)
    for step in range(RUNGS):
        k = put_rung(work, k, rungs[step].summary, rungs[max(step - 1, 0)].summary, level, unit)
    verdict.odds = log_odds(work.live, work, time, time) + tuning.PRIOR_ODDS[int(tag.options.window > 0)]
    verdict.asked_tick, verdict.asked_range = tag.ladder.ticks, tag.sample.spread_range


@inlined
def _is_due(tag: Tag) -> bool:
    """The network is asked every few ticks, less often while it is sure, and at once if the window's range jumps."""
    verdict, spread = tag.verdict, tag.sample.spread_range
    wait = tuning.SURE_TICKS if abs(verdict.odds) >= tuning.SURE_ODDS else tuning.CELL_TICKS
    jumped = spread > tuning.RANGE_JUMP * verdict.asked_range or tuning.RANGE_JUMP * spread < verdict.asked_range
    return jumped or tag.ladder.ticks - verdict.asked_tick >= wait or math.isnan(verdict.odds)


@compiled
def _step_in_given_window(tag: Tag, time: int) -> bool:
    """One that ended the steady state; or one that has lasted, and is plain beside a reading that is far from zero."""
    screen, step = tag.screen, abs(tag.screen.step)
    plain = 2 * step < abs(screen.stepped_to) < step / tuning.PLAIN_STEP
    lasted = is_at_last_step(tag, tag.window.previous)
    return time - screen.stepped_at < tag.options.window and (tag.verdict.state == TRANSIENT or (plain and lasted))


@inlined
def _fitted_state(tag: Tag, work: Workspace, time: int, full: bool, strayed: bool) -> int:
    """Also sets the band. With no window given, a hold counts before it fills one: then that of its newest part."""
    verdict, given = tag.verdict, given_tolerance(tag.options, tag.fit.mean)
    if strayed or _is_due(tag) or is_wanted(work.live, time):
        _ask(tag, work, time)
    deviation, calm = math.sqrt(tag.fit.xx / tag.fit.count), tag.checks.calm
    shortest = tuning.SHORTEST_TICKS * tick_of(tag.clock)
    held = time - verdict.steady_since + shortest if verdict.state == STEADY else 0
    level, window = verdict.level, verdict.window
    if not (tag.options.window or calm or held >= window):
        newest = tag.ladder.rungs[tuning.SHORTEST_RUNG].summary
        level, deviation, window = newest.mean, newest.deviation, shortest
        calm = deviation <= given and abs(tag.screen.level - level) <= tuning.SPREAD_LIMITS[0] * given
    if is_set(tag, time):
        verdict.odds = max(verdict.odds, tuning.SURE_ODDS)
    # What the user gives is a promise, and a count is no level.
    if (not calm and (given or _step_in_given_window(tag, time))) or counting_rate(tag, time):
        verdict.odds = min(verdict.odds, -tuning.SURE_ODDS)
    if verdict.odds > (tuning.LEAVE_ODDS if verdict.state == STEADY else tuning.ENTER_ODDS):
        verdict.level, verdict.window = level, window
        verdict.tolerance = given or max(verdict.tolerance, tuning.TOLERANCE_NOISES * deviation)
        return STEADY
    return TRANSIENT if full or verdict.state != UNKNOWN or verdict.odds < -tuning.SURE_ODDS else UNKNOWN


@inlined
def give_verdict(tag: Tag, work: Workspace, time: int, full: bool) -> None:
    """After the checks. `full` says whether a whole window has passed since the start or a gap."""
    verdict = tag.verdict
    # An earlier move may still fill the window's range, which then doesn't jump.
    strayed = verdict.state == STEADY and abs(tag.window.previous - verdict.level) > tuning.STRAYED * verdict.tolerance
    verdict.level, verdict.tolerance, verdict.window = tag.fit.mean, tag.checks.tolerance, tag.clock.window
    if is_exact(tag.options):
        state, verdict.odds = STEADY if tag.checks.calm else TRANSIENT, math.nan
    else:
        state = _fitted_state(tag, work, time, full, strayed)
    if verdict.tolerance < tuning.PLAIN_NOISES * tuning.TINY:  # which only stood in for zero
        verdict.tolerance = 0.0
    if state == STEADY and verdict.state != STEADY:
        verdict.steady_since = time
        # A sensor that stuck during a ramp must not pass for a plateau while it waits to be called frozen.
        if (tag.sensor.value != 0 and stuck_for(tag.sensor, tag.clock, time)) or saturated_for(tag, time):
            state, verdict.odds = verdict.state, min(verdict.odds, -tuning.SURE_ODDS)
    verdict.state, verdict.reason = state, verdict.waiting if state == UNKNOWN else NO_REASON
    verdict.judged_until = NEVER if state == UNKNOWN else time
