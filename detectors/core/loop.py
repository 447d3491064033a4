"""The compiled loop over one tag's readings. It stops whenever it needs Python, and goes on when called again."""

from typing import Any

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.compiled.memory import at, point_to
from steadywatch.detectors.core.finals import settle, settle_early
from steadywatch.detectors.core.samples import announce, write_sample
from steadywatch.detectors.core.steps import (
    enqueue,
    follow_signal,
    judge,
    open_tag,
    prepare,
    screen_row,
    set_scales,
    take_reading,
)
from steadywatch.detectors.events import DUPLICATE_TIME, GAP, NO_REASON, STEADY, WARMING_UP
from steadywatch.detectors.readings.derived import is_derived
from steadywatch.detectors.readings.window import expire
from steadywatch.detectors.state.layout import NEVER, Tag
from steadywatch.detectors.state.workspace import NOTES, Workspace
from steadywatch.detectors.verdict.live import withhold

# Why the loop stopped. A full ring is named by its place among the arguments of `run`.
DONE, WINDOW_FULL, QUEUE_FULL, RAWS_FULL, TRAIL_FULL, SETTLED_FULL, NOTES_WAIT, SCORE_WANTED = range(8)
# What it does next.
_RETUNE, _JUDGE, _HOLD, _FALL_SILENT, _OVERFLOW, _TAKE, _OPEN, _FINISH = range(8, 16)


@inlined
def _next_job(tag: Tag, work: Workspace, reading: bool, until: int) -> int:
    """`reading` says whether one is left, and `until` how far time has passed before it."""
    state, clock, pending = tag.queue, tag.clock, tag.queue.head - tag.queue.tail
    if work.call.notes > NOTES // 2:
        return NOTES_WAIT
    if work.call.settled + pending > work.settled.length:
        return SETTLED_FULL
    if is_derived(tag.options) and work.raws.length < work.queue.length:
        return RAWS_FULL
    if tag.retuned:
        return _RETUNE
    if state.opened and state.cursor < state.head:
        if tag.window.head - tag.window.tail + tuning.LONGEST_SPIKE + 1 > work.entries.length:
            return WINDOW_FULL
        return TRAIL_FULL if tag.derived.head - tag.derived.tail == work.trail.length else _JUDGE
    if pending == work.queue.length:
        return QUEUE_FULL if pending < tuning.MOST_PENDING else _OVERFLOW
    if clock.held_until != NEVER and min(clock.next_held, clock.held_until) <= until:
        return _HOLD if clock.next_held <= clock.held_until else _FALL_SILENT
    if reading:
        return _TAKE
    return (_FINISH if state.opened or not state.head else _OPEN) if work.call.finishing else DONE


@compiled
def _take_up_options(tag: Tag, work: Workspace) -> bool:
    """Returns whether there is a window to judge by them."""
    clock = tag.clock
    tag.retuned = False
    if not tag.queue.opened:
        return False
    clock.window, tag.checks.lenient_until, tag.verdict.asked_range = 0, NEVER, -1.0
    set_scales(tag)
    if clock.held_until != NEVER:
        clock.held_until = clock.latest + tag.options.longest_silence
    expire(tag.window, work.entries, clock.last_good - clock.window)
    return clock.start != NEVER


@inlined
def _take(tag: Tag, work: Workspace, sample: Any, time: int, value: float) -> bool:
    """The opening readings wait until there are enough for a forecast. Returns whether to announce that."""
    state = tag.queue
    take_reading(tag, work, time, value)
    work.call.position += 1
    if state.opened:
        return False
    row = at(work.queue, state.head - 1)
    write_sample(tag, work, sample, state.head - 1, False)
    if state.good >= tuning.OPENING or state.head >= tuning.WINDOW_PERIODS or tag.options.longest_silence:
        open_tag(tag, work)
    elif state.head == 1 or row.reason == NO_REASON:
        withhold(tag.verdict, row.reason or WARMING_UP)
        return True
    return False


def run(  # noqa: C901 - one function, as numba optimises a part again for every caller above it
    tags: Any,
    entries: Any,
    queue: Any,
    raws: Any,
    trail: Any,
    workspaces: Any,
    times: Times,
    values: Values,
    samples: Any,
    settled: Any,
) -> int:
    tag: Tag = tags[0]
    work: Workspace = workspaces[0]
    point_to(work.entries, entries)
    point_to(work.queue, queue)
    point_to(work.raws, raws)
    point_to(work.trail, trail)
    point_to(work.settled, settled)
    call, state, clock = work.call, tag.queue, tag.clock
    while True:
        reading = call.position < len(times)
        job = _next_job(tag, work, reading, times[call.position] - 1 if reading else call.through)
        if job == _JUDGE:
            row = at(work.queue, state.cursor)
            if not state.prepared and row.reason != DUPLICATE_TIME:
                settle(tag, work, row.time, follow_signal(tag, work.queue, row))
                state.prepared = prepare(tag, work)
                if state.prepared and tag.options.scored_outside:
                    return SCORE_WANTED
            if state.prepared:
                screen_row(tag, work)
                if not tag.screen.held:
                    judge(tag, work, row.time)
                    row.label = STEADY if tag.verdict.odds >= tuning.SURE_ODDS else row.label
                    row.rise = 0.0 if tag.checks.calm else row.rise
            # The opening's earlier rows have had their live labels already.
            if state.cursor == state.head - 1 and not call.finishing:
                announce(tag, work, row.time)
                if row.time == clock.latest:  # not the engine's own repeat
                    samples[call.position - 1] = tag.sample
                    write_sample(tag, work, samples[call.position - 1], state.cursor, state.prepared)
            state.prepared = False
            state.cursor += 1
        elif job == _TAKE:
            if _take(tag, work, samples[call.position], times[call.position], values[call.position]):
                announce(tag, work, clock.latest)
        elif job == _HOLD:  # a tag that is sent on change repeats its value, until it has been silent for too long
            enqueue(tag, work, clock.next_held, tag.sensor.accepted, NO_REASON, True)
            clock.next_held += clock.period
        elif job == _FALL_SILENT:
            settle(tag, work, clock.held_until, GAP)
            withhold(tag.verdict, GAP)
            announce(tag, work, clock.held_until)
            clock.held_until = NEVER
        elif job == _RETUNE:
            if _take_up_options(tag, work):
                judge(tag, work, clock.last_good)
                announce(tag, work, clock.last_good)
        elif job == _OVERFLOW:
            settle_early(tag, work)
        elif job == _OPEN:
            open_tag(tag, work)
        else:
            if job == _FINISH:
                settle(tag, work, clock.latest, GAP)
            return DONE if job == _FINISH else job
