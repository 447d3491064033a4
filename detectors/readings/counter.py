"""What a totaliser gained with each reading, whichever way it counts.

A jump is a change against its direction, or a sudden one most of the way to zero. A wrap-around is undone exactly.
Across any other jump the rate so far stands in, and that is corrected if the count comes back or goes on the new way.
Zeros after a jump are passed over, until the next count shows whether they were a reset or a drop-out.
"""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.durations import HOUR
from steadywatch.detectors.events import GAP, NO_REASON, WARMING_UP
from steadywatch.detectors.state.layout import NEVER, Clock, Derived, Tag


@inlined
def is_dropped(count: Derived, clock: Clock, time: int) -> bool:
    """It fell to zero while it ran, and not so long ago that it has to count as stopped."""
    return (
        count.dropped_at != NEVER and count.pace != 0 and time - count.dropped_at < tuning.ZERO_WINDOWS * clock.window
    )


@inlined
def is_overdue(tag: Tag, time: int) -> bool:
    """A counter that was reset would have counted by now."""
    count, clock, waited = tag.derived, tag.clock, time - tag.derived.dropped_at
    late = (
        waited > max(clock.gap, tuning.RATE_WINDOWS * clock.window) and abs(count.pace) * waited > 2 * tag.sensor.finest
    )
    return is_dropped(count, clock, time) and (late or waited > clock.window)


@inlined
def _is_sudden(count: Derived, change: float, interval: int) -> bool:
    return abs(change) > 2 * (abs(count.pace) * interval + count.largest_miss)


@inlined
def _stand_in(tag: Tag, interval: int) -> float:
    """A coarse counter most likely didn't count."""
    expected = tag.derived.pace * max(interval, 0)
    return expected if 2 * abs(expected) > tag.sensor.finest else 0.0


@compiled
def _unwrapped(count: Derived, change: float, expected: float, readings: float) -> float:
    """The change without a register's whole range, in any decimal scale, if that leaves a usual gain. Else NaN."""
    size, slack = abs(change - expected), 2 * count.largest_miss * math.sqrt(max(readings, 1.0))
    if size > tuning.WRAP_MISSES * slack > 0:
        for register in tuning.REGISTERS:
            whole = register * 10.0 ** math.floor(math.log10(size / register) + 0.5)
            gain = change + math.copysign(whole, count.heading)
            if abs(gain - expected) <= slack and gain * count.heading >= 0:
                return gain
    return math.nan


@inlined
def _learn(tag: Tag, gain: float, interval: int) -> None:
    """Standing still fades nothing, so that the next start or pulse is no surprise."""
    count, finest = tag.derived, tag.sensor.finest
    expected = count.pace * interval
    miss = abs(gain - expected) if count.heading else 0.0
    if gain:
        count.heading += gain - count.heading / tuning.TURN_MEMORY
        count.largest_miss -= count.largest_miss / tuning.MEMORY
        count.gains += 1
        count.backward = 0
    count.largest_miss = max(count.largest_miss, miss)
    beyond_rounding = min(miss - finest, max(tuning.JUMP_MISSES * count.noise, abs(expected))) if miss > finest else 0.0
    count.noise += (beyond_rounding - count.noise) / tuning.MEMORY
    count.pace = gain / interval


@inlined
def _bridge(tag: Tag, time: int, change: float, backward: bool) -> float:
    """The gain across a jump. More backward ones in a row than a spike has are the new direction, as of a net meter."""
    count, interval = tag.derived, time - tag.derived.time
    count.fall, count.fell_at = count.fall if count.backward else 0.0, time
    count.backward += backward
    if count.backward <= tuning.LONGEST_SPIKE:
        gain = _stand_in(tag, interval)
        count.fall += gain - change
        return gain
    gain, count.fall, count.backward = change - count.fall, 0.0, 0
    count.heading, count.pace = change, change / interval
    return gain


@inlined
def _is_back(count: Derived, time: int, change: float, window: int) -> bool:
    """Whether a dip has ended. A slow counter's count that comes when it is due shows no such thing."""
    interval, waited, size = time - count.time, time - count.counted_at, abs(change)
    due = (
        waited > tuning.ON_TIME * interval and size / tuning.ON_TIME < abs(count.pace) * waited < tuning.ON_TIME * size
    )
    surplus = change - count.pace * interval
    return count.fall != 0 and surplus / count.fall > 0.5 and time - count.fell_at <= window and not due


@inlined
def _gain(tag: Tag, time: int, value: float, unbroken: bool) -> float:
    count = tag.derived
    change, interval = value - count.value, time - count.time
    expected, dropped_at = count.pace * interval, count.dropped_at
    backward = change * count.heading < 0 and abs(change - expected) > tuning.JUMP_MISSES * count.noise
    jump = backward or (2 * abs(value) < abs(count.value) and _is_sudden(count, change, interval))
    gain = _unwrapped(count, change, expected, interval / tag.clock.period) if jump and unbroken else math.nan
    count.dropped_at = NEVER
    if not math.isnan(gain):
        _learn(tag, gain, interval)
        return gain
    if value == 0 and change and (jump or not unbroken):
        count.dropped_at = count.zero_at = time
        return 0.0
    if dropped_at != NEVER and not _is_sudden(count, value, time - count.zero_at):
        return _stand_in(tag, dropped_at - count.time) + value
    if not unbroken:
        count.fall, count.backward = 0.0, 0
        return 0.0
    if _is_back(count, time, change, tag.clock.window):
        gain, count.fall, count.backward = change - count.fall, 0.0, 0
        return gain
    if jump:
        return _bridge(tag, time, change, backward)
    _learn(tag, change, interval)
    return change


@compiled
def follow_counter(tag: Tag, time: int, value: float, after_gap: bool) -> int:
    """Take a good reading, and set `gain`. Returns any reason to break off before it."""
    count, clock, dropped_at = tag.derived, tag.clock, tag.derived.dropped_at
    lost = dropped_at != NEVER and count.pace != 0 and time - dropped_at > clock.window
    if dropped_at != NEVER and value == 0:
        count.gain, count.zero_at = 0.0, time
        return GAP if lost and is_dropped(count, clock, time) else NO_REASON
    if dropped_at == NEVER and count.since != NEVER and not (tag.options.cycle or math.isnan(count.mean)):
        count.pace = count.mean / HOUR
    count.heading = count.heading or count.pace * clock.period
    reason = GAP if lost and _is_sudden(count, value, time - count.zero_at) else NO_REASON
    # Only the second change can show that the first was a jump.
    if count.gains == 1 and abs(count.heading) > tuning.WRAP_MISSES * abs(value - count.value) > 0:
        count.gains, count.heading, count.pace, count.largest_miss, count.noise, reason = (
            0,
            0.0,
            0.0,
            0.0,
            0.0,
            WARMING_UP,
        )
    blind = not count.heading and math.isnan(count.mean)  # there is no rate yet to stand in for a jump
    reason = WARMING_UP if blind and dropped_at != NEVER else reason
    count.gain = _gain(tag, time, value, not (after_gap or reason or count.since == NEVER))
    count.counted_at = time if count.gain else count.counted_at
    count.value = value if count.dropped_at == NEVER else count.value
    if blind and count.fall:
        count.fall, reason = 0.0, WARMING_UP
    return reason
