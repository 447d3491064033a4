"""A signal's turns, as a zigzag finds them, and whether they come evenly: then it cycles."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.state.layout import NEVER, Swing


@compiled
def _turn(swing: Swing, period: int, time: int, value: float) -> None:
    swing.height, swing.start, swing.extreme = abs(swing.extreme - swing.start), swing.extreme, value
    swing.direction, swing.turned_at = -swing.direction, time
    if swing.direction > 0:
        length = time - swing.rose_at if swing.rose_at != NEVER else 0
        even = abs(length - swing.length) <= tuning.CYCLE_JITTER * swing.length + period
        swing.even = min(swing.even + 1, tuning.MEMORY) if even else 0
        swing.length += (length - swing.length) // (swing.even + 1)
        swing.rose_at = time


@inlined
def follow_swing(swing: Swing, smallest: float, period: int, time: int, value: float) -> None:
    """A turn takes back half of the last leg, or less as that recedes; and at least `smallest`."""
    if math.isnan(swing.start):
        swing.start = swing.extreme = value
    back = swing.direction * (swing.extreme - value)
    if back < 0:
        swing.extreme = value
    elif back > smallest:
        fresh = min(2.0 * max(swing.length, tuning.WINDOW_PERIODS * period) / (time - swing.turned_at + 1), 1.0)
        if back > fresh * max(swing.height, abs(swing.extreme - swing.start)) / 2:
            _turn(swing, period, time, value)


@inlined
def cycle_of(swing: Swing, time: int) -> int:
    """The length of the cycle that the signal is in, or 0."""
    due = swing.rose_at + (1 + tuning.CYCLE_JITTER) * swing.length
    return swing.length if swing.even >= tuning.FEWEST_CYCLES and time <= due else 0
