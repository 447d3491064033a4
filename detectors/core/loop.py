"""The compiled loop over one tag's readings. It stops whenever it needs Python, and goes on when called again."""

import math
from collections.abc import Callable
from typing import Any

from steadywatch.detectors import blocks, durations, events, tuning
from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.checks.hybrid import withhold
from steadywatch.detectors.checks.movement import describe
from steadywatch.detectors.checks.moves import window_in_force
from steadywatch.detectors.checks.settling import foresee
from steadywatch.detectors.compiled import cached, compiled, seldom, source_digest
from steadywatch.detectors.compiled.memory import span
from steadywatch.detectors.core.finals import break_off, settle_oldest
from steadywatch.detectors.core.steps import enqueue, judge, open_tag, prepare, screen_row, set_scales, take_reading
from steadywatch.detectors.events import (
    COUNT,
    CYCLE,
    GAP,
    NO_MOVEMENT,
    NO_REASON,
    NOISE,
    OUTLIER,
    SPIKE,
    STEADY,
    TRANSIENT,
    UNKNOWN,
    WARMING_UP,
)
from steadywatch.detectors.numerics import at
from steadywatch.detectors.readings.derived import is_derived, reading_at
from steadywatch.detectors.readings.ladder import is_too_short
from steadywatch.detectors.readings.window import expire
from steadywatch.detectors.state import layout
from steadywatch.detectors.state.layout import (
    CHANGE_NOTE,
    NEVER,
    NOTES,
    Call,
    Entry,
    Note,
    Point,
    Raw,
    Rings,
    Row,
    Rung,
    Tag,
)
from steadywatch.detectors.state.notes import new_note
from steadywatch.detectors.state.records import Ring

# Why the loop stopped. A full ring is named by its place among the arguments of `run`.
DONE, WINDOW_FULL, QUEUE_FULL, RAWS_FULL, TRAIL_FULL, LADDER_FULL = range(6)
SETTLED_FULL, NOTES_WAIT, SCORE_WANTED, GO_ON = range(6, 10)


@compiled
def _blank(said: Any) -> None:
    said.live = said.kelly = said.slope = said.forest = said.spread = said.drift = UNKNOWN
    said.kelly_share = said.slope_t = said.forest_score = said.spread_range = said.drift_rate = said.level = math.nan
    said.movement, said.size, said.cycle = NO_MOVEMENT, math.nan, 0
    said.steady_in, said.settles_at = 0, math.nan


@compiled
def _say_state(tag: Tag, rings: Rings, time: int) -> None:
    """Complete `said` from the verdict."""
    said, verdict = tag.said, tag.verdict
    if verdict.state == UNKNOWN:
        _blank(said)
    said.time, said.value, said.live, said.reason = time, tag.sensor.value, verdict.state, verdict.reason
    said.level, said.tolerance = verdict.level, verdict.tolerance
    said.window = window_in_force(tag)
    said.movement, said.size, said.cycle = NO_MOVEMENT, math.nan, 0
    said.steady_in, said.settles_at = 0, math.nan
    if verdict.state == TRANSIENT:
        describe(tag, rings.entries, time)
        if tag.options.foresee:
            foresee(tag, rings, time)


@seldom
def _announce(tag: Tag, rings: Rings, time: int) -> None:
    """Leave a note if the state is not the one last announced, or a lasting cause of it has come to light."""
    verdict = tag.verdict
    _say_state(tag, rings, time)
    standing = verdict.state << 4 | verdict.reason << 1 | tag.sensor.flat
    lasting = int(tag.said.movement) in (CYCLE, COUNT, NOISE)
    if standing != verdict.announced or (lasting and not verdict.explained):
        verdict.announced, verdict.explained = standing, lasting
        note = new_note(rings, CHANGE_NOTE)
        note.sample, note.flat = tag.said, tag.sensor.flat


@compiled
def _write_unjudged(tag: Tag, sample: Any, row: Row, value: float) -> None:
    _blank(sample)
    sample.time, sample.value, sample.reason = row.time, value, row.reason or WARMING_UP
    sample.judged = math.nan if is_derived(tag.options) else value
    sample.tolerance, sample.window = tag.verdict.tolerance, tag.clock.window


@compiled
def _write_judged(tag: Tag, sample: Any, row: Row, value: float, suspect: bool) -> None:
    """A suspect isn't in the window, so the other checks' verdicts stand as they were."""
    state, screen = tag.verdict.state, tag.screen
    sample.value, sample.judged, sample.forest_score = value, row.judged, screen.score
    sample.forest = OUTLIER if suspect else UNKNOWN if state == UNKNOWN else STEADY
    if screen.held:
        sample.movement, sample.size = SPIKE, screen.miss
        if state == STEADY or (state == TRANSIENT and tag.queue.cursor > screen.unsettled_until):
            sample.live = OUTLIER


@compiled
def _judge_next(tag: Tag, rings: Rings, samples: Ring[Any]) -> int:
    state, row = tag.queue, at(rings.queue, tag.queue.cursor)
    if tag.window.head - tag.window.tail + tuning.LONGEST_SPIKE + 1 > len(rings.entries):
        return WINDOW_FULL
    if tag.derived.head - tag.derived.tail == len(rings.trail):
        return TRAIL_FULL
    if not state.prepared:
        state.prepared = prepare(tag, rings)
        if state.prepared and tag.options.scored_outside:
            return SCORE_WANTED
    suspect = state.prepared and screen_row(tag, rings)
    if state.prepared and not tag.screen.held:
        judge(tag, rings, row.time)
    # The opening's earlier rows have had their live labels already.
    if state.cursor == state.head - 1 and not rings.call.finishing:
        _announce(tag, rings, row.time)
        value = reading_at(tag.options, rings, state.cursor)
        if not row.held and state.prepared:
            samples[rings.call.position - 1] = tag.said
            _write_judged(tag, samples[rings.call.position - 1], row, value, suspect)
        elif not row.held:
            _write_unjudged(tag, samples[rings.call.position - 1], row, value)
    state.prepared = False
    state.cursor += 1
    return GO_ON


@seldom
def _hold_value(tag: Tag, rings: Rings) -> None:
    """A tag that is sent on change repeats its value, until it has been silent for too long."""
    clock = tag.clock
    if clock.next_held <= clock.held_until:
        enqueue(tag, rings, clock.next_held, tag.sensor.accepted, NO_REASON, True)
        clock.next_held += clock.period
    else:
        break_off(tag, rings, GAP)
        withhold(tag.verdict, GAP)
        _announce(tag, rings, clock.held_until)
        clock.held_until = NEVER


@seldom
def _take_up_options(tag: Tag, rings: Rings) -> None:
    """Judge the readings that are held by the new options."""
    clock = tag.clock
    tag.retuned = False
    if not tag.queue.opened:
        return
    clock.window, tag.verdict.lenient_until, tag.noise.wander = 0, NEVER, 0.0
    tag.move.rate, tag.move.hold = 0.0, 0
    set_scales(tag, rings)
    if clock.held_until != NEVER:
        clock.held_until = clock.latest + tag.options.longest_silence
    if clock.start != NEVER:
        expire(tag.window, rings.entries, clock.last_good - clock.window)
        tag.queue.cursor -= 1
        judge(tag, rings, clock.last_good)
        tag.queue.cursor += 1
        _announce(tag, rings, clock.last_good)


@compiled
def _take_next(tag: Tag, rings: Rings, samples: Ring[Any], time: int, value: float) -> None:
    state = tag.queue
    take_reading(tag, rings, time, value)
    rings.call.position += 1
    if state.opened:
        return
    row = at(rings.queue, state.head - 1)
    _write_unjudged(tag, samples[rings.call.position - 1], row, row.judged)
    if state.good >= tuning.OPENING or state.head >= tuning.WINDOW_PERIODS or tag.options.longest_silence:
        open_tag(tag, rings)
    elif state.head == 1 or row.reason == NO_REASON:
        withhold(tag.verdict, row.reason or WARMING_UP)
        _announce(tag, rings, time)


@compiled
def _make_room(tag: Tag, rings: Rings) -> int:
    pending = tag.queue.head - tag.queue.tail
    if rings.call.notes > NOTES // 2:
        return NOTES_WAIT
    if rings.call.settled + pending > len(rings.settled):
        return SETTLED_FULL
    if is_too_short(rings.ladder, tag.options.window):
        return LADDER_FULL
    if is_derived(tag.options) and len(rings.raws) < len(rings.queue):
        return RAWS_FULL
    if pending == len(rings.queue) and tag.queue.cursor == tag.queue.head:
        if pending < tuning.MOST_PENDING:
            return QUEUE_FULL
        if tag.screen.held and tag.screen.rows[0] == tag.queue.tail:
            break_off(tag, rings, GAP)
        else:
            settle_oldest(tag, rings)
    return GO_ON


@compiled
def _go_on(tag: Tag, rings: Rings, times: Times, values: Values, samples: Ring[Any]) -> int:
    """Do the next thing that is due."""
    call, clock = rings.call, tag.clock
    reading = call.position < len(times)
    until = times[call.position] - 1 if reading else call.through
    if tag.retuned:
        _take_up_options(tag, rings)
    elif tag.queue.opened and tag.queue.cursor < tag.queue.head:
        return _judge_next(tag, rings, samples)
    elif clock.held_until != NEVER and min(clock.next_held, clock.held_until) <= until:
        _hold_value(tag, rings)
    elif reading:
        _take_next(tag, rings, samples, times[call.position], values[call.position])
    elif call.finishing and not tag.queue.opened and tag.queue.head:
        open_tag(tag, rings)
    else:
        if call.finishing:
            break_off(tag, rings, GAP)
        return DONE
    return GO_ON


def _entry_point(digest: int) -> Callable[..., int]:
    @cached
    def run(
        state: Ring[Tag],
        entries: Ring[Entry],
        queue: Ring[Row],
        raws: Ring[Raw],
        trail: Ring[Point],
        ladder: Ring[Rung],
        call: Ring[Call],
        times: Times,
        values: Values,
        samples: Ring[Any],
        settled: Ring[Any],
        notes: Ring[Note],
        scratch: Values,
    ) -> int:
        tag = span(state)[0]
        rings = Rings(
            span(entries),
            span(queue),
            span(raws),
            span(trail),
            span(ladder),
            span(call)[0],
            span(settled),
            span(notes),
            span(scratch),
        )
        status = GO_ON if digest >= 0 else DONE
        while status == GO_ON:
            status = _make_room(tag, rings)
            if status == GO_ON:
                status = _go_on(tag, rings, span(times), span(values), span(samples))
        return status

    return run


run = _entry_point(source_digest(blocks, durations, events, layout, tuning))
