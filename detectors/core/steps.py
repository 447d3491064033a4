"""What happens to one row: it joins the queue, time passes, it is screened, and its window is judged."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.checks.hybrid import judge_window, withhold
from steadywatch.detectors.checks.moves import begin_move, end_move, is_brief
from steadywatch.detectors.compiled import compiled, seldom
from steadywatch.detectors.core.finals import break_off, cover, find_knee, is_judged, mark_stuck, settle_due, take_back
from steadywatch.detectors.core.scales import survey_ladder, survey_window
from steadywatch.detectors.events import (
    BAD_VALUE,
    DUPLICATE_TIME,
    FROZEN,
    GAP,
    NO_REASON,
    STEADY,
    TRANSIENT,
    UNKNOWN,
    WARMING_UP,
)
from steadywatch.detectors.noise.tolerance import tolerance_at, tolerance_is_given
from steadywatch.detectors.numerics import at, ranked
from steadywatch.detectors.outliers.forest import quick_score, refit
from steadywatch.detectors.outliers.habit import follow_habit, is_habitual
from steadywatch.detectors.outliers.screen import is_suspect, learn_sample, measure, pass_through
from steadywatch.detectors.readings.clock import follow_rate, note_interval, window_is_full
from steadywatch.detectors.readings.derived import derive, is_derived
from steadywatch.detectors.readings.ladder import climb, fit_rungs
from steadywatch.detectors.readings.sensor import follow_sensor, is_bad, stuck_for, update_interval
from steadywatch.detectors.readings.window import expire, fit_line
from steadywatch.detectors.state.layout import NEVER, Rings, Row, Tag
from steadywatch.detectors.state.records import Ring

_DEVIATIONS_A_MEDIAN = 1.5  # of the distances from the median, for noise


@compiled
def enqueue(tag: Tag, rings: Rings, time: int, value: float, reason: int, held: bool) -> None:
    state = tag.queue
    row, raw = at(rings.queue, state.head), at(rings.raws, state.head)
    row.time, row.judged, row.rise, raw.value, raw.counted = time, value, math.nan, value, value
    row.label, row.reason, row.held, row.flat = UNKNOWN, reason, held, False
    state.head += 1
    state.good += reason == NO_REASON


@compiled
def take_reading(tag: Tag, rings: Rings, time: int, value: float) -> None:
    clock, bad = tag.clock, is_bad(tag.sensor, tag.options, value)
    reason = DUPLICATE_TIME if time == clock.latest else BAD_VALUE if bad else NO_REASON
    enqueue(tag, rings, time, math.nan if bad else value, reason, False)
    if reason == DUPLICATE_TIME:
        return
    if clock.latest != NEVER:
        note_interval(clock, time - clock.latest)
    clock.latest = time
    if not bad:
        tag.sensor.accepted = value
    if tag.options.longest_silence:
        if not tag.queue.opened:
            set_scales(tag, rings)
        clock.next_held = time - time % clock.period + clock.period
        clock.held_until = NEVER if bad else time + tag.options.longest_silence


@seldom
def set_scales(tag: Tag, rings: Rings) -> None:
    """A new window uses the readings that are there."""
    window = tag.clock.window
    follow_rate(tag.clock, tag.options, update_interval(tag.sensor))
    fit_rungs(rings.ladder, tag.clock.period)
    if window != tag.clock.window:
        tag.noise.next_survey = NEVER


@seldom
def open_tag(tag: Tag, rings: Rings) -> None:
    """Take the sample period, and a first forecast that no early spike can spoil, from the opening readings."""
    screen, scratch = tag.screen, rings.scratch
    tag.queue.opened = True
    set_scales(tag, rings)
    count = 0
    for i in range(tag.queue.tail, tag.queue.head):
        if is_judged(at(rings.queue, i)):
            scratch[count] = at(rings.queue, i).judged
            count += 1
    if count < tuning.OPENING or is_derived(tag.options):
        return
    screen.level = ranked(scratch, count, count // 2)
    for i in range(count):
        scratch[i] = abs(scratch[i] - screen.level)
        if scratch[i] > 0 and not scratch[i] >= tag.sensor.finest:
            tag.sensor.finest = scratch[i]
    screen.activity = _DEVIATIONS_A_MEDIAN * ranked(scratch, count, count // 2)
    screen.started = True


@compiled
def _follow_clock(tag: Tag, rings: Rings, row: Row) -> None:
    clock = tag.clock
    silent = clock.start != NEVER and row.time - clock.last_good > clock.gap
    if silent or (row.reason == BAD_VALUE and tag.options.longest_silence):
        break_off(tag, rings, GAP)
        tag.sensor.flat_since = tag.sensor.flat_since if tag.sensor.frozen else row.time
    if silent or (clock.intervals_seen % tuning.INTERVALS == 0 and tag.queue.cursor == tag.queue.head - 1):
        set_scales(tag, rings)


@compiled
def _follow_stuck(tag: Tag, rings: Rings, row: Row) -> None:
    sensor, value = tag.sensor, row.judged
    follow_sensor(sensor, tag.clock.window, tag.screen.plain_gate, row.time, value)
    stuck = stuck_for(sensor, tag.clock, row.time) >= tag.clock.window
    if stuck and not (sensor.frozen or sensor.flat):
        mark_stuck(tag.queue, rings.queue, sensor.flat_since, value == 0)
        if value != 0:
            break_off(tag, rings, WARMING_UP)
    sensor.frozen, sensor.flat = stuck and value != 0, stuck and value == 0
    row.reason, row.flat = FROZEN if sensor.frozen else tag.verdict.waiting, sensor.flat


@seldom
def _derive_row(tag: Tag, rings: Rings, row: Row) -> None:
    """The first mean or rate stands for the rows that made it."""
    derived = tag.derived
    awaited = derived.since != NEVER and math.isnan(derived.judged)
    derive(derived, rings.trail, tag.options, tag.clock, row.time, row.judged)
    first = tag.queue.decided if awaited and not math.isnan(derived.judged) else tag.queue.cursor
    at(rings.raws, tag.queue.cursor).counted = derived.total
    for i in range(first, tag.queue.cursor + 1):
        raw = at(rings.raws, i)
        at(rings.queue, i).judged = math.nan if math.isnan(raw.value) else derived.judged
        raw.counted = raw.counted if tag.options.totaliser else derived.mean


@compiled
def prepare(tag: Tag, rings: Rings) -> bool:
    """Let time pass up to the row at the cursor. Returns whether the row is one to screen and judge."""
    row, clock, verdict = at(rings.queue, tag.queue.cursor), tag.clock, tag.verdict
    if row.reason == DUPLICATE_TIME:
        return False
    _follow_clock(tag, rings, row)
    if row.reason != BAD_VALUE:
        _follow_stuck(tag, rings, row)
        clock.last_good = row.time
    settle_due(tag, rings, row.time)
    if row.reason in (BAD_VALUE, FROZEN):
        # One bad reading changes no state; as long as a gap of them does.
        if clock.start == NEVER:
            withhold(verdict, row.reason)
        return False
    if clock.start == NEVER:
        clock.start, tag.screen.time = row.time, row.time - clock.period
        tag.window.box_size = max(clock.window // max(clock.period, clock.bin) // tuning.BOXES_PER_WINDOW, 1)
        withhold(verdict, verdict.waiting)
    if is_derived(tag.options):
        _derive_row(tag, rings, row)
        if math.isnan(row.judged):
            clock.start = row.time
            return False
    # A window that has just grown holds the shorter one's finer bins too, which must stay bounded.
    crowded = tag.window.head - tag.window.tail > 2 * tuning.WINDOW_BINS
    expire(tag.window, rings.entries, at(rings.entries, tag.window.tail).time if crowded else row.time - clock.window)
    measure(tag, row.time, row.judged)
    return True


@compiled
def _is_excused(tag: Tag) -> bool:
    """What can be no spike: a mean or a rate, an analyser's new value, a habit, or a part of a known oscillation."""
    updated = tag.sensor.updated and update_interval(tag.sensor) > 0
    swinging = tag.verdict.cycle > 0 and abs(tag.screen.residual) <= tuning.FAR_GATES
    return is_derived(tag.options) or updated or is_habitual(tag.habit) or swinging or not tag.options.use_screen


@compiled
def screen_row(tag: Tag, rings: Rings) -> bool:
    """Score the prepared row, and let it into the window unless it is suspect. Returns whether it is."""
    row, screen = at(rings.queue, tag.queue.cursor), tag.screen
    follow_habit(tag.habit, screen.miss, screen.plain_gate, tag.clock.window, row.time)
    if not tag.options.scored_outside:
        if tag.forest.seen >= tag.forest.next_fit:
            refit(tag.forest, rings.scratch)
        screen.score = quick_score(tag.forest, screen.asked[0], screen.asked[1])
    steady = tag.verdict.state == STEADY
    suspect = is_suspect(screen, tag.forest, tag.options.use_forest, steady) and not _is_excused(tag)
    learn_sample(screen, tag.forest, tag.queue.cursor)
    rungs = 0 if pass_through(tag, rings, suspect) else climb(rings.ladder, row.time, row.judged)
    if rungs:
        survey_ladder(tag, rings, rungs, row.time)
    return suspect


@compiled
def _start_of_move(tag: Tag, queue: Ring[Row], time: int) -> int:
    window = tag.clock.window
    if is_habitual(tag.habit):
        return time - (tuning.HABIT + 2) * tag.habit.interval
    if time - tag.screen.stepped_at < window:
        return time
    return find_knee(tag.queue, queue, time - int(tuning.KNEE_REACH * (tag.move.reach if tag.move.rate else window)))


@seldom
def judge(tag: Tag, rings: Rings, time: int) -> None:
    """Judge the window that ends at `time`, and draw what follows for the rows that wait."""
    window, verdict, move = tag.window, tag.verdict, tag.move
    full = verdict.judged_until != NEVER or window_is_full(tag.clock, time)
    if not full or window.head - window.tail < tuning.FEWEST_JUDGED:
        withhold(verdict, verdict.waiting)
        known = tag.noise.surveys > 0 or tolerance_is_given(tag.options)
        verdict.tolerance = tolerance_at(tag.options, tag.noise, tag.screen.level) if known else math.nan
        return
    if time >= tag.noise.next_survey:
        survey_window(tag, rings, time)
    fit_line(window, rings.entries, tag.fit)
    before = verdict.state
    judge_window(tag, rings.entries, time)
    if verdict.state == STEADY:
        if before != STEADY:
            end_move(move, rings.ladder, time)
        cover(tag, rings, before != STEADY)
    elif verdict.state == TRANSIENT and before == STEADY and not tag.options.window:
        start, held_since = _start_of_move(tag, rings.queue, time), move.ended - max(move.hold, tag.clock.window)
        if is_brief(start - held_since, held_since - move.since):
            start = min(start, held_since)
        else:
            begin_move(move, start)
        take_back(verdict, tag.queue, rings.queue, start)
