"""What happens to one row: it joins the queue, time passes, it is screened, and its window is judged."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import HELD
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.compiled.memory import Ring, at
from steadywatch.detectors.core.finals import cover, mark_stuck
from steadywatch.detectors.events import (
    BAD_VALUE,
    DUPLICATE_TIME,
    FROZEN,
    GAP,
    NO_REASON,
    STEADY,
    UNKNOWN,
    WARMING_UP,
)
from steadywatch.detectors.noise.schedule import survey_window
from steadywatch.detectors.noise.tolerance import given_tolerance, tolerance_at
from steadywatch.detectors.numerics import ranked
from steadywatch.detectors.outliers.forest import quick_score, refit
from steadywatch.detectors.outliers.habit import follow_habit, is_habitual
from steadywatch.detectors.outliers.screen import is_suspect, learn_sample, measure, pass_through
from steadywatch.detectors.readings.clock import follow_rate, note_interval, window_is_full
from steadywatch.detectors.readings.counter import follow_counter, is_dropped, is_overdue
from steadywatch.detectors.readings.derived import derive, is_derived
from steadywatch.detectors.readings.rows import is_judged
from steadywatch.detectors.readings.saturation import follow_quiet, saturated_for
from steadywatch.detectors.readings.sensor import follow_sensor, is_bad, stuck_for, update_interval
from steadywatch.detectors.readings.swing import cycle_of
from steadywatch.detectors.readings.window import expire, fit_line
from steadywatch.detectors.state.layout import NEVER, Row, Tag
from steadywatch.detectors.state.workspace import SILENCE_NOTE, Workspace, new_note
from steadywatch.detectors.verdict.exact import check_window
from steadywatch.detectors.verdict.live import give_verdict, withhold

_DEVIATIONS_A_MEDIAN = 1.5  # of the distances from the median, for noise


@inlined
def enqueue(tag: Tag, work: Workspace, time: int, value: float, reason: int, held: bool) -> None:
    state = tag.queue
    row, raw = at(work.queue, state.head), at(work.raws, state.head)
    row.time, row.judged, row.rise, raw.value, raw.counted = time, value, math.nan, value, value
    row.label, row.reason, row.held, row.flat = UNKNOWN, reason, held, False
    state.head += 1
    state.good += reason == NO_REASON


@inlined
def take_reading(tag: Tag, work: Workspace, time: int, value: float) -> None:
    held = value == HELD
    value = tag.sensor.given = tag.sensor.given if held else value
    clock, bad = tag.clock, is_bad(tag.sensor, tag.options, value)
    reason = DUPLICATE_TIME if time == clock.latest else BAD_VALUE if bad else NO_REASON
    enqueue(tag, work, time, math.nan if bad else value, reason, held)
    if reason == DUPLICATE_TIME:
        return
    if clock.latest != NEVER:
        note_interval(clock, time - clock.latest)
        if 0 < (tag.options.longest_silence or clock.gap) < time - clock.latest:
            new_note(work, SILENCE_NOTE).sample.time = clock.latest + (tag.options.longest_silence or clock.gap)
    clock.latest = time
    if not bad:
        tag.sensor.accepted = value
    if tag.options.longest_silence:
        if not tag.queue.opened:
            set_scales(tag)
        clock.next_held = time - time % clock.period + clock.period
        clock.held_until = NEVER if bad else time + tag.options.longest_silence


@compiled
def set_scales(tag: Tag) -> None:
    """A new window uses the readings that are there."""
    window = tag.clock.window
    follow_rate(tag.clock, tag.options, update_interval(tag.sensor))
    if window != tag.clock.window:
        tag.noise.next_survey = NEVER


@compiled
def open_tag(tag: Tag, work: Workspace) -> None:
    """Take the sample period, and a first forecast that no early spike can spoil, from the opening readings."""
    screen, scratch = tag.screen, work.scratch[:]
    tag.queue.opened = True
    set_scales(tag)
    count = 0
    for i in range(tag.queue.tail, tag.queue.head):
        if is_judged(at(work.queue, i)):
            scratch[count] = at(work.queue, i).judged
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


@inlined
def follow_signal(tag: Tag, queue: Ring[Row], row: Row) -> int:
    """Let time pass up to the row, and follow its sensor. Returns any reason to break off before it."""
    clock, sensor = tag.clock, tag.sensor
    silent = clock.start != NEVER and row.time - clock.last_good > clock.gap
    reason = GAP if silent or (row.reason == BAD_VALUE and tag.options.longest_silence) else NO_REASON
    if reason and not sensor.frozen:
        sensor.flat_since = tag.saturation.since = row.time
    if silent or (clock.intervals_seen % tuning.INTERVALS == 0 and tag.queue.cursor == tag.queue.head - 1):
        set_scales(tag)
    if row.reason == BAD_VALUE:
        return reason
    follow_sensor(sensor, clock.window, tag.screen.plain_gate, row.time, row.judged)
    follow_quiet(tag, row.time, row.judged)
    stuck, saturated = stuck_for(sensor, clock, row.time) >= clock.window, saturated_for(tag, row.time) >= clock.window
    frozen, flat = saturated or (stuck and row.judged != 0), stuck and row.judged == 0
    if (frozen or flat) and not (sensor.frozen or sensor.flat):
        since = tag.saturation.since if saturated else sensor.flat_since
        mark_stuck(tag.queue, queue, since, FROZEN if frozen else NO_REASON)
        reason = WARMING_UP if frozen else reason
    sensor.frozen, sensor.flat = frozen, flat
    return _follow_count(tag, queue, row, reason) if tag.options.totaliser else reason


@compiled
def _follow_count(tag: Tag, queue: Ring[Row], row: Row, reason: int) -> int:
    """Zeros that last are missing readings, and in the end those of a counter that is off or dead."""
    count, verdict = tag.derived, tag.verdict
    own_reason = follow_counter(tag, row.time, row.judged, reason != NO_REASON)
    if is_overdue(tag, row.time):
        if verdict.state != UNKNOWN:
            mark_stuck(tag.queue, queue, count.dropped_at, GAP)
        verdict.waiting = GAP
        withhold(verdict, GAP)
    elif count.dropped_at != NEVER and count.pace and not is_dropped(count, tag.clock, row.time):
        tag.sensor.flat = True
    return reason or own_reason


@compiled
def _derive_row(tag: Tag, work: Workspace, row: Row) -> None:
    """The first mean or rate stands for the rows that made it, and the last rate for those of a short drop-out."""
    derived = tag.derived
    if is_dropped(derived, tag.clock, row.time):
        row.judged = math.nan if derived.since == NEVER or is_overdue(tag, row.time) else derived.judged
        at(work.raws, tag.queue.cursor).counted = derived.total + derived.pace * (row.time - derived.time)
        return
    awaited = derived.since != NEVER and math.isnan(derived.judged)
    derive(derived, work.trail, tag.options, tag.clock, row.time, row.judged)
    first = tag.queue.decided if awaited and not math.isnan(derived.judged) else tag.queue.cursor
    at(work.raws, tag.queue.cursor).counted = derived.total
    for i in range(first, tag.queue.cursor + 1):
        raw = at(work.raws, i)
        uncounted = math.isnan(raw.value) or at(work.queue, i).time < derived.since
        at(work.queue, i).judged = math.nan if uncounted else derived.judged
        raw.counted = raw.counted if tag.options.totaliser else derived.mean


@inlined
def prepare(tag: Tag, work: Workspace) -> bool:
    """Returns whether the row at the cursor is one to screen and judge."""
    row, clock, verdict = at(work.queue, tag.queue.cursor), tag.clock, tag.verdict
    if row.reason != BAD_VALUE:
        row.reason, row.flat, clock.last_good = (
            FROZEN if tag.sensor.frozen else verdict.waiting,
            tag.sensor.flat,
            row.time,
        )
    if row.reason == BAD_VALUE or tag.sensor.frozen:
        # One bad reading changes no state; as long as a gap of them does.
        if clock.start == NEVER:
            withhold(verdict, row.reason)
        return False
    if clock.start == NEVER:
        clock.start, tag.screen.time = row.time, row.time - clock.period
        tag.window.box_size = max(clock.window // max(clock.period, clock.bin) // tuning.BOXES_PER_WINDOW, 1)
        withhold(verdict, verdict.waiting)
    if is_derived(tag.options):
        _derive_row(tag, work, row)
        if math.isnan(row.judged):
            clock.start = row.time
            return False
    # A window that has just grown holds the shorter one's finer bins too, which must stay bounded.
    crowded = tag.window.head - tag.window.tail > 2 * tuning.WINDOW_BINS
    expire(tag.window, work.entries, at(work.entries, tag.window.tail).time if crowded else row.time - clock.window)
    measure(tag, row.time, row.judged)
    return True


@inlined
def _is_excused(tag: Tag, time: int) -> bool:
    """What can be no spike: a mean or a rate, an analyser's new value, a habit, or a part of a known oscillation."""
    updated = tag.sensor.updated and update_interval(tag.sensor) > 0
    swinging = not tag.checks.calm and cycle_of(tag.swing, time) > 0 and abs(tag.screen.residual) <= tuning.FAR_GATES
    return is_derived(tag.options) or updated or is_habitual(tag.habit) or swinging or not tag.options.use_screen


@inlined
def screen_row(tag: Tag, work: Workspace) -> None:
    """Score the prepared row, and let it into the window unless it is suspect."""
    row, screen = at(work.queue, tag.queue.cursor), tag.screen
    follow_habit(tag.habit, screen.miss, screen.plain_gate, tag.clock.window, row.time)
    if not tag.options.scored_outside:
        if tag.forest.seen >= tag.forest.next_fit:
            refit(tag.forest, work.scratch[:])
        screen.score = quick_score(tag.forest, screen.asked[0], screen.asked[1])
    screen.suspect = is_suspect(screen, tag.forest, tag.options.use_forest, tag.checks.calm) and not _is_excused(
        tag, row.time
    )
    learn_sample(screen, tag.forest, tag.queue.cursor)
    pass_through(tag, work, screen.suspect)


@inlined
def judge(tag: Tag, work: Workspace, time: int) -> None:
    """Judge the window that ends at `time`. With none given, the fitted verdict may be sure before it is full."""
    window, verdict, options = tag.window, tag.verdict, tag.options
    full = window_is_full(tag.clock, time)
    early = not options.window and tag.ladder.ticks >= tuning.SHORTEST_TICKS
    if not (full or early or verdict.judged_until != NEVER) or window.head - window.tail < tuning.FEWEST_JUDGED:
        withhold(verdict, verdict.waiting)
        known = tag.noise.surveys > 0 or given_tolerance(options, tag.screen.level) > 0
        verdict.tolerance = tolerance_at(options, tag.noise, tag.screen.level) if known else math.nan
        return
    if time >= tag.noise.next_survey:
        survey_window(tag, work, time)
    fit_line(window, work.entries, tag.fit)
    was_calm = tag.checks.calm
    check_window(tag, work.entries, time)
    tag.checks.changed_at = tag.checks.changed_at if tag.checks.calm == was_calm else time
    give_verdict(tag, work, time, full)
    if verdict.state == STEADY:
        cover(tag, work)
