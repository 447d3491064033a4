"""A tag's sample period, and the window and gap that follow from it."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import Record, compiled, seldom
from steadywatch.detectors.durations import DAY, SECOND
from steadywatch.detectors.numerics import ranked

_LONGEST_PERIOD = 3660 * DAY


@compiled
def note_interval(clock: Record, interval: int) -> None:
    clock.intervals[clock.intervals_seen % tuning.INTERVALS] = min(interval, _LONGEST_PERIOD)
    clock.intervals_seen += 1


@seldom
def _usual_interval(clock: Record) -> float:
    """The median; or, where readings come in bursts, the mean without the longest interval."""
    count = min(clock.intervals_seen, tuning.INTERVALS)
    if count == 0:
        return float(SECOND)
    median = ranked(clock.intervals, count, (count - 1) // 2)
    total = longest = 0.0
    pauses = 0
    for i in range(count):
        total += clock.intervals[i]
        longest = max(longest, clock.intervals[i])
        pauses += clock.intervals[i] > 20 * median
    return float((total - longest) / (count - 1)) if pauses >= 3 else median


@compiled
def _two_figures(period: float) -> int:
    """Jitter in the timestamps must not give a window of 59.97 minutes. Whole seconds are kept as they are."""
    if period % SECOND == 0:
        return int(period)
    step = 10.0 ** max(math.floor(math.log10(period)) - 1, 0)
    return int(math.floor(period / step + 0.5) * step)


@seldom
def follow_rate(clock: Record, options: Record) -> bool:
    """Measure the sample period again. Returns whether the window has changed."""
    if options.longest_silence:
        clock.window = options.window
        clock.period = clock.bin = max(options.window // tuning.HELD_PER_WINDOW, 1)
        clock.gap = 2 * clock.period
        return False
    clock.period = int(_usual_interval(clock))
    period = _two_figures(float(clock.period))
    wanted = max(options.window or tuning.DEFAULT_WINDOW_PERIODS * period, tuning.FEWEST_WINDOW_PERIODS * period)
    slack = 1.25 if options.window else 2.5
    fits = clock.window / slack <= wanted <= clock.window * slack
    clock.mismatches = 0 if fits else clock.mismatches + 1
    changed = bool(clock.window == 0 or clock.mismatches >= tuning.RATE_CHANGE_CHECKS)
    if changed:
        clock.window, clock.mismatches = wanted, 0
        clock.bin = -(-wanted // tuning.WINDOW_BINS)
    clock.gap = options.gap or max(int(tuning.GAP_WINDOWS * clock.window), tuning.GAP_PERIODS * clock.period)
    return changed


@compiled
def window_is_full(clock: Record, time: int) -> bool:
    """Each sample stands for one period, so 60 samples a minute apart fill an hour."""
    return bool(time - clock.start + min(clock.period, clock.window // tuning.FEWEST_WINDOW_PERIODS) >= clock.window)
