"""What is judged in place of the reading: the mean over a cycle, or a totaliser's rate per hour.

Both are the slope of a running total, of which the trail keeps the last stretch.
"""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.compiled.memory import Ring, at
from steadywatch.detectors.durations import HOUR
from steadywatch.detectors.numerics import ranked
from steadywatch.detectors.state.layout import NEVER, Clock, Derived, Options, Point
from steadywatch.detectors.state.workspace import Workspace


@inlined
def is_derived(options: Options) -> bool:
    return options.cycle > 0 or options.totaliser


@inlined
def reading_at(options: Options, work: Workspace, row: int) -> float:
    return at(work.raws, row).value if is_derived(options) else at(work.queue, row).judged


@inlined
def _slope(older: Point, newer: Point) -> float:
    return (newer.total - older.total) / (newer.time - older.time)


@inlined
def _leave_point(derived: Derived, trail: Ring[Point], span: int) -> None:
    point = at(trail, derived.head)
    point.time, point.total = derived.time, derived.total
    derived.head += 1
    while derived.tail < derived.head - 1 and at(trail, derived.tail + 1).time <= derived.time - span:
        derived.tail += 1


@inlined
def _follow_rate(derived: Derived, trail: Ring[Point], span: int) -> None:
    """From count to count, so that coarse counts add no noise. One that is overdue is not waited for."""
    first, last = at(trail, derived.tail), at(trail, derived.head - 1)
    waited, spacing = derived.time - last.time, (last.time - first.time) / max(derived.head - 1 - derived.tail, 1)
    due = derived.total != last.total or waited >= min(2 * spacing or span, span)
    if due and waited >= span // tuning.WINDOW_BINS:
        _leave_point(derived, trail, span)
        if derived.time - derived.since >= span:
            derived.mean = HOUR * _slope(at(trail, derived.tail), at(trail, derived.head - 1))
    derived.judged = derived.mean


@inlined
def _follow_cycle(derived: Derived, trail: Ring[Point], cycle: int, per: int) -> None:
    """A pulse that comes early or late is in the mean twice, or not at all, for a moment: so the median is judged."""
    if derived.time - at(trail, derived.head - 1).time < cycle // tuning.WINDOW_BINS:
        return
    _leave_point(derived, trail, cycle)
    if derived.time - derived.since < cycle:
        return
    first = at(trail, derived.tail)
    before = first.total + _slope(first, at(trail, derived.tail + 1)) * (derived.time - cycle - first.time)
    derived.mean = per * (derived.total - before) / cycle
    derived.next_slot = derived.next_slot if derived.slots else derived.time
    if derived.next_slot <= derived.time:
        for _ in range(min(1 + (derived.time - derived.next_slot) * tuning.CYCLE_SLOTS // cycle, tuning.CYCLE_SLOTS)):
            derived.means[derived.slots % tuning.CYCLE_SLOTS] = derived.mean
            derived.slots += 1
            derived.next_slot = max(derived.next_slot, derived.time - cycle) + cycle // tuning.CYCLE_SLOTS
        count = min(derived.slots, tuning.CYCLE_SLOTS)
        derived.judged = ranked(derived.means, count, count // 2)


@compiled
def derive(derived: Derived, trail: Ring[Point], options: Options, clock: Clock, time: int, value: float) -> None:
    """Take a good reading, of a totaliser by its `gain`. `judged` is NaN until the trail is long enough."""
    span = options.cycle or int(tuning.RATE_WINDOWS * clock.window)
    gain = derived.gain if options.totaliser else derived.value * (time - derived.time)
    derived.time, derived.value = time, derived.value if options.totaliser else value
    if derived.since == NEVER:
        derived.since, derived.tail = time, derived.head
        derived.total, derived.slots, derived.mean, derived.judged = 0.0, 0, math.nan, math.nan
        _leave_point(derived, trail, span)
        return
    derived.total += gain
    if options.cycle:
        _follow_cycle(derived, trail, span, HOUR if options.totaliser else 1)
    else:
        _follow_rate(derived, trail, span)
