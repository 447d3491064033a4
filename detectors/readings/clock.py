"""A tag's sample period, and the window and gap that follow from it."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.durations import LONGEST, SECOND
from steadywatch.detectors.numerics import ranked
from steadywatch.detectors.state.layout import Clock, Options

_LONGEST_PERIOD = LONGEST // 10  # so that many of them fit in 64 bits
_PAUSES = 3  # fewer long intervals among the last are gaps; this many are the tag's way


@inlined
def note_interval(clock: Clock, interval: int) -> None:
    clock.intervals[clock.intervals_seen % tuning.INTERVALS] = min(interval, _LONGEST_PERIOD)
    clock.intervals_seen += 1


@inlined
def _measure_period(clock: Clock) -> None:
    """The median interval; or, where readings come in bursts, the mean without the longest."""
    count = min(clock.intervals_seen, tuning.INTERVALS)
    if count == 0:
        clock.period = SECOND
        return
    total = longest = 0.0
    for i in range(count):
        total += clock.intervals[i]
        longest = max(longest, clock.intervals[i])
    usual = pause = longest
    if total != count * longest:
        usual = ranked(clock.intervals, count, (count - 1) // 2)
        pause = ranked(clock.intervals, count, max(count - _PAUSES, 0))
    clock.period = int((total - longest) / (count - 1) if pause > tuning.PAUSE * usual else usual)
    clock.unevenness = max(
        (pause if count == tuning.INTERVALS else longest) - usual, clock.unevenness * (1 - tuning.ALIKE)
    )


@inlined
def _two_figures(period: int) -> int:
    """Jitter in the timestamps must not give a window of 59.97 minutes. Whole seconds are kept as they are."""
    if period % SECOND == 0:
        return period
    step = 10.0 ** max(math.floor(math.log10(period)) - 1, 0.0)
    return int(math.floor(period / step + 0.5) * step)


@compiled
def follow_rate(clock: Clock, options: Options, update: int) -> None:
    """Set the window and the gap. `update` is how long the sensor holds each value, or 0."""
    if options.longest_silence:
        clock.window = options.window
        clock.period = clock.bin = max(options.window // tuning.WINDOW_PERIODS, 1)
        clock.gap = 2 * clock.period
        return
    _measure_period(clock)
    period = _two_figures(clock.period)
    shortest = max(tuning.WINDOW_PERIODS * period, tuning.WINDOW_UPDATES * update, tuning.WINDOW_CYCLES * options.cycle)
    wanted = max(options.window or shortest, tuning.FEWEST_PERIODS * period)
    slack = 1.0 if wanted == options.window else tuning.RATE_CHANGE
    clock.mismatches = 0 if clock.window / slack <= wanted <= clock.window * slack else clock.mismatches + 1
    if clock.window == 0 or clock.mismatches >= tuning.RATE_CHANGE_CHECKS:
        clock.window, clock.mismatches = wanted, 0
    clock.bin = -(-clock.window // tuning.WINDOW_BINS)
    by_chance = int(tuning.PAUSE * clock.unevenness)
    # A hole in a cycle may hide its pulse, unless a totaliser counted it.
    whole = min(clock.window, options.cycle) if options.cycle and not options.totaliser else clock.window
    usual = max(int(tuning.GAP_WINDOWS * whole), tuning.FEWEST_PERIODS * clock.period, by_chance)
    # A whole window of silence is always a gap, or the few samples after it would be judged alone.
    clock.gap = min(options.gap or usual, clock.window)


@inlined
def tick_of(clock: Clock) -> int:
    """The ladder's unit of time: one sample period, unless the window is given or the sensor is slower."""
    return max(clock.window // tuning.WINDOW_PERIODS, 1)


@inlined
def window_is_full(clock: Clock, time: int) -> bool:
    """Each sample stands for one period, so 60 samples a minute apart fill an hour."""
    return time - clock.start + min(clock.period, clock.window // tuning.FEWEST_PERIODS) >= clock.window
