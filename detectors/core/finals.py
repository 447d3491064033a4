"""Final labels. A row is decided, waits a little longer, and then leaves the queue for its period.

Under the exact rule it is steady if any window that covers it is. Under the fitted verdict, hindsight decides.
"""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.compiled.memory import Ring, at
from steadywatch.detectors.core.periods import close_period, follow_period
from steadywatch.detectors.events import FROZEN, GAP, NO_REASON, STEADY, TRANSIENT, UNKNOWN
from steadywatch.detectors.readings.derived import reading_at
from steadywatch.detectors.readings.ladder import restart
from steadywatch.detectors.readings.rows import is_judged
from steadywatch.detectors.readings.window import clear
from steadywatch.detectors.state.layout import NEVER, Queue, Row, Tag
from steadywatch.detectors.state.workspace import Workspace
from steadywatch.detectors.verdict.exact import is_exact
from steadywatch.detectors.verdict.hindsight import review

FOREVER = -NEVER


@inlined
def _first_suspect(tag: Tag) -> int:
    """Or the cursor, where the screen holds none."""
    return int(tag.screen.rows[0]) if tag.screen.held else tag.queue.cursor


@compiled
def _decide_by_cover(tag: Tag, queue: Ring[Row], end: int, cutoff: int) -> None:
    """A row is decided before any later window is judged, so a window that ended at or after it covers it."""
    state, verdict = tag.queue, tag.verdict
    while state.decided < end and at(queue, state.decided).time <= cutoff:
        row = at(queue, state.decided)
        if is_judged(row) and row.time <= verdict.judged_until:
            row.label = STEADY if row.time <= verdict.steady_until else TRANSIENT
            ahead = verdict.steady_until - row.time >= tag.clock.window // 2
            row.rise = verdict.steady_level - row.judged if ahead else math.nan
        state.decided += 1


@inlined
def _settle_oldest(tag: Tag, work: Workspace) -> None:
    queue = tag.queue
    row, final, counted = (
        at(work.queue, queue.tail),
        at(work.settled, work.call.settled),
        at(work.raws, queue.tail).counted,
    )
    final.period = follow_period(tag, row, counted, work)
    final.time, final.value, final.judged = row.time, reading_at(tag.options, work, queue.tail), row.judged
    final.term = counted if tag.options.cycle and not tag.options.totaliser else row.judged
    final.label, final.reason, final.held = row.label, row.reason if row.label == UNKNOWN else NO_REASON, row.held
    work.call.settled += 1
    queue.tail += 1


@compiled
def _start_anew(tag: Tag, work: Workspace, reason: int) -> None:
    """What was learned is kept."""
    close_period(tag, work)
    clear(tag.window)
    restart(tag.ladder)
    restart(tag.delayed)
    verdict, path = tag.verdict, tag.path
    tag.clock.start = tag.derived.since = verdict.judged_until = verdict.steady_until = NEVER
    tag.screen.held, tag.screen.rate, tag.checks.calm, tag.checks.direction, verdict.waiting = 0, 0.0, False, 0, reason
    path.steady, path.lead, path.since = False, 0.0, tag.queue.cursor


@compiled
def settle(tag: Tag, work: Workspace, time: int, break_reason: int) -> None:
    """Settle the rows that are due at `time`. With a reason to break off, settle all from what has been seen."""
    state, verdict, window, end = tag.queue, tag.verdict, tag.clock.window, _first_suspect(tag)
    if break_reason:
        time = FOREVER
        verdict.steady_until = verdict.judged_until if verdict.state == STEADY else verdict.steady_until
    due = time - window - tag.options.cycle // 2
    if not is_exact(tag.options) and verdict.judged_until != NEVER:
        least, most, delay = tuning.HINDSIGHT[int(tag.options.window > 0)]
        due = time - int(delay * window)
        if state.decided < end and at(work.queue, state.decided).time <= time - int(most * window):
            review(tag, work, end, time - int(least * window), break_reason > 0)
    if break_reason and tag.screen.held and verdict.judged_until != NEVER:
        # Nothing shows that the signal came back, so the suspects count as movement.
        verdict.judged_until = tag.clock.last_good
    _decide_by_cover(tag, work.queue, state.cursor if break_reason else end, due)
    while state.tail < state.decided and at(work.queue, state.tail).time <= due:
        _settle_oldest(tag, work)
    if break_reason:
        _start_anew(tag, work, break_reason)


@compiled
def settle_early(tag: Tag, work: Workspace) -> None:
    """The queue is at its limit: settle its oldest quarter as if that were due. Held back by a suspect, break off."""
    state, last = tag.queue, at(work.queue, tag.queue.tail + tuning.MOST_PENDING // 4).time
    delay = tag.clock.window + tag.options.cycle // 2
    if not is_exact(tag.options) and tag.verdict.judged_until != NEVER:
        delay = int(tuning.HINDSIGHT[int(tag.options.window > 0)][2] * tag.clock.window)
    settle(tag, work, last + delay, GAP if _first_suspect(tag) == state.tail else NO_REASON)


@compiled
def _decide_strays(tag: Tag, work: Workspace) -> None:
    """Rows before the window's oldest bin went unchecked: a quick move there must not count as covered."""
    verdict, oldest = tag.verdict, at(work.entries, tag.window.tail).time
    band, cutoff = verdict.tolerance + tuning.PLAIN_NOISES * tag.noise.sigma, NEVER
    for i in range(tag.queue.decided, tag.queue.cursor):
        row = at(work.queue, i)
        if row.time >= oldest:
            break
        if is_judged(row) and abs(row.judged - verdict.level) > band:
            cutoff = row.time
    _decide_by_cover(tag, work.queue, _first_suspect(tag), cutoff)


@inlined
def cover(tag: Tag, work: Workspace) -> None:
    """The window just judged is steady, and so are the rows in it. A cycle's median knows nothing of its last half."""
    verdict = tag.verdict
    if verdict.steady_since == verdict.judged_until and is_exact(tag.options):
        _decide_strays(tag, work)
    verdict.steady_until, verdict.steady_level = verdict.judged_until - tag.options.cycle // 2, verdict.level


@compiled
def mark_stuck(state: Queue, queue: Ring[Row], since: int, reason: int) -> None:
    """The readings since the sensor stuck only looked steady. With no reason, it lay at zero, and is off or dead."""
    for i in range(state.tail, state.cursor):
        row = at(queue, i)
        if row.time >= since and is_judged(row):
            row.flat = not reason
            if reason:
                row.label, row.reason, row.judged = UNKNOWN, reason, row.judged if reason == FROZEN else math.nan
