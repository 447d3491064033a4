"""Final labels. A row is decided once every window that covers it has been judged, and then leaves the queue.

With no window given it stays longer, for hindsight: a slow move is found late, and a plateau is believed late.
"""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, seldom
from steadywatch.detectors.core.periods import close_period, follow_period
from steadywatch.detectors.events import (
    BAD_VALUE,
    DUPLICATE_TIME,
    FROZEN,
    NO_REASON,
    OUTLIER,
    STEADY,
    TRANSIENT,
    UNKNOWN,
)
from steadywatch.detectors.noise.tolerance import tolerance_of_mean
from steadywatch.detectors.numerics import at
from steadywatch.detectors.readings.derived import reading_at
from steadywatch.detectors.readings.window import clear
from steadywatch.detectors.state.layout import NEVER, Queue, Rings, Row, Tag, Verdict
from steadywatch.detectors.state.records import Ring


@compiled
def is_judged(row: Row) -> bool:
    return row.label != OUTLIER and row.reason not in (BAD_VALUE, DUPLICATE_TIME, FROZEN) and not math.isnan(row.judged)


@compiled
def _decide(verdict: Verdict, row: Row, window: int) -> None:
    """A row is decided before any later window is judged, so a window that ended at or after it covers it."""
    if row.label == OUTLIER:
        row.reason = NO_REASON
    elif is_judged(row) and row.time <= verdict.judged_until:
        row.label, row.reason = STEADY if row.time <= verdict.steady_until else TRANSIENT, NO_REASON
        row.rise = verdict.steady_level - row.judged if verdict.steady_until - row.time >= window // 2 else math.nan
        row.tolerance = verdict.steady_tolerance


@compiled
def _was_only_wander(tag: Tag, row: Row) -> bool:
    """Whether the row lies within slow noise that has been learned since, and the signal is back in its period."""
    band, mean = tuning.PLAIN_NOISES * tag.noise.wander, tag.period.mean
    back = tag.verdict.state == STEADY and abs(tag.verdict.level - mean) < band
    return tag.period.open and back and row.time <= tag.verdict.steady_until and abs(row.judged - mean) < band


@seldom
def settle_oldest(tag: Tag, rings: Rings) -> None:
    queue, row, final = tag.queue, at(rings.queue, tag.queue.tail), rings.settled[rings.call.settled]
    if queue.decided <= queue.tail:
        _decide(tag.verdict, row, tag.clock.window)
        queue.decided = queue.tail + 1
    if row.label == TRANSIENT and _was_only_wander(tag, row):
        row.label, row.rise, row.tolerance = STEADY, math.nan, tag.verdict.steady_tolerance
    counted = at(rings.raws, queue.tail).counted
    final.period = follow_period(tag, row, counted, rings)
    final.time, final.value, final.judged = row.time, reading_at(tag.options, rings, queue.tail), row.judged
    final.term = counted if tag.options.cycle and not tag.options.totaliser else row.judged
    final.label, final.reason, final.held = row.label, row.reason, row.held
    rings.call.settled += 1
    queue.tail += 1


@compiled
def _decide_until(tag: Tag, queue: Ring[Row], cutoff: int) -> None:
    """Decide the rows at or before `cutoff`, short of any suspect that the screen still holds."""
    state, end = tag.queue, tag.screen.rows[0] if tag.screen.held else tag.queue.cursor
    while state.decided < end and at(queue, state.decided).time <= cutoff:
        _decide(tag.verdict, at(queue, state.decided), tag.clock.window)
        state.decided += 1


@compiled
def _hindsight(tag: Tag) -> int:
    """How long a row waits, where no window is given."""
    clock = tag.clock
    usual = max(tuning.HINDSIGHT_WINDOWS * clock.window, min(tuning.HINDSIGHT, tuning.HINDSIGHT_ROWS * clock.period))
    if tag.verdict.state != TRANSIENT:
        return usual
    # Once a move is plain, what came before it needs no more thought.
    return max(2 * (clock.window + tag.move.hold), usual if tag.move.bands <= tuning.PAUSE_BANDS else 0)


@compiled
def settle_due(tag: Tag, rings: Rings, time: int) -> None:
    _decide_until(tag, rings.queue, time - tag.clock.window - tag.options.cycle // 2)
    cutoff = time if tag.options.window else time - _hindsight(tag)
    while tag.queue.tail < tag.queue.decided and at(rings.queue, tag.queue.tail).time <= cutoff:
        settle_oldest(tag, rings)


@seldom
def find_knee(state: Queue, queue: Ring[Row], since: int) -> int:
    """When a move began: the knee of the best fit of a level and then a slope, to the rows after `since`."""
    newest = at(queue, state.cursor)
    first, count, mean = state.cursor + 1, 0, 0.0
    while first > state.tail and at(queue, first - 1).time > since:
        first -= 1
        if is_judged(at(queue, first)):
            count += 1
            mean += (at(queue, first).judged - mean) / count
    knee, best, n = newest.time, 0.0, 0
    t = tt = x = tx = 0.0  # sums over the rows after the knee, with time counted back from the newest
    for i in range(state.cursor, first - 1, -1):
        row = at(queue, i)
        if is_judged(row):
            age = float(newest.time - row.time)
            u, uu, ux = n * age - t, n * age * age - 2 * age * t + tt, age * x - tx
            if n and ux * ux > best * (uu - u * u / count):
                knee, best = row.time, ux * ux / (uu - u * u / count)
            n, t, tt = n + 1, t + age, tt + age * age
            x, tx = x + row.judged - mean, tx + age * (row.judged - mean)
    return knee


@seldom
def take_back(verdict: Verdict, state: Queue, queue: Ring[Row], since: int) -> None:
    verdict.steady_until = min(verdict.steady_until, since)
    for i in range(state.decided - 1, state.tail - 1, -1):
        row = at(queue, i)
        if row.time <= since:
            break
        row.label = TRANSIENT if row.label == STEADY else row.label


@seldom
def _extend_back(verdict: Verdict, state: Queue, queue: Ring[Row], of_mean: float) -> None:
    """The signal has held long enough: so it was steady for as far back as it lay, on the whole, within the band.

    A running mean, with its own tolerance `of_mean`, finds the end of a move that the noise hides in single rows.
    """
    first, gain, best, mean = state.decided, 0.0, 0.0, 0.0
    for i in range(state.cursor, state.tail - 1, -1):
        row = at(queue, i)
        if is_judged(row):
            off = row.judged - verdict.level
            mean += (off - mean) / tuning.MEMORY
            gain += min(tuning.BACK_TOLERANCES * verdict.tolerance - abs(off), of_mean - abs(mean))
            if gain > best:
                first, best = i, gain
            # To lose more than a spike's worth is to have met a move.
            if gain < best - tuning.LONGEST_SPIKE * tuning.PLAIN_MOVE * verdict.tolerance:
                break
    for i in range(first, state.decided):
        row = at(queue, i)
        if row.label == TRANSIENT:
            row.label, row.rise, row.tolerance = STEADY, verdict.level - row.judged, verdict.tolerance


@seldom
def _decide_strays(tag: Tag, rings: Rings) -> None:
    """Rows before the window's oldest bin went unchecked: a quick move there must not count as covered."""
    verdict, oldest = tag.verdict, at(rings.entries, tag.window.tail).time
    band, cutoff = verdict.tolerance + tuning.PLAIN_NOISES * tag.noise.sigma, NEVER
    for i in range(tag.queue.decided, tag.queue.cursor):
        row = at(rings.queue, i)
        if row.time >= oldest:
            break
        if is_judged(row) and abs(row.judged - verdict.level) > band:
            cutoff = row.time
    _decide_until(tag, rings.queue, cutoff)


@compiled
def cover(tag: Tag, rings: Rings, entering: bool) -> None:
    """The window just judged is steady, and so are the rows in it. A cycle's median knows nothing of its last half."""
    verdict = tag.verdict
    if entering:
        _decide_strays(tag, rings)
        if not tag.options.window:
            of_mean = tolerance_of_mean(tag.options, tag.noise, verdict.level, tag.noise.box)
            _extend_back(verdict, tag.queue, rings.queue, of_mean)
    verdict.steady_until = verdict.judged_until - tag.options.cycle // 2
    verdict.steady_level, verdict.steady_tolerance = verdict.level, verdict.tolerance


@seldom
def mark_stuck(state: Queue, queue: Ring[Row], since: int, flat: bool) -> None:
    """The readings since the sensor stuck only looked steady; or, at zero, are those of a tag that is off or dead."""
    for i in range(state.tail, state.cursor):
        row = at(queue, i)
        if row.time >= since and is_judged(row):
            row.flat = flat
            if not flat:
                row.label, row.reason = UNKNOWN, FROZEN


@seldom
def break_off(tag: Tag, rings: Rings, reason: int) -> None:
    """Settle everything from the windows seen so far, and start a new window. What was learned is kept."""
    verdict = tag.verdict
    if verdict.state == STEADY:
        verdict.steady_until = verdict.judged_until
    if tag.screen.held and verdict.judged_until != NEVER:
        # Nothing shows that the signal came back, so the suspects count as movement.
        verdict.judged_until = tag.clock.last_good
    tag.screen.held, tag.screen.rate = 0, 0.0
    while tag.queue.tail < tag.queue.cursor:
        settle_oldest(tag, rings)
    close_period(tag, rings)
    clear(tag.window)
    tag.clock.start = tag.derived.since = verdict.judged_until = verdict.steady_until = NEVER
    verdict.waiting = reason
