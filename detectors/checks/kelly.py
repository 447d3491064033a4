"""Kelly and Hedengren's drift test (Journal of Process Control 23, 2013), on real timestamps.

The line through the window's first and last samples gives the drift, and the level at the window's start. The
window is steady if most samples lie near that level. It misses swings, which widen its own band, and a spike at
either end tilts its line: it is given cleaned samples.
"""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import inlined
from steadywatch.detectors.compiled.memory import Ring, at
from steadywatch.detectors.state.layout import Entry, Fit, Window


@inlined
def kelly_floor(tolerance: float, sigma: float, lenient: int) -> float:
    return math.sqrt((tuning.KELLY_LIMITS[lenient] * tolerance) ** 2 + (tuning.PLAIN_NOISES * sigma) ** 2)


@inlined
def kelly_share(window: Window, entries: Ring[Entry], fit: Fit, floor: float) -> float:
    """The share of samples within two residual deviations, or `floor` if that is more, of the starting level."""
    first, last = at(entries, window.tail), at(entries, window.head - 1)
    span = float(last.time - first.time)
    drift = (last.value - first.value) / span
    start = float(first.time - window.origin_time) - span / (fit.count - 1)
    level = fit.mean - drift * (fit.mean_t - start)
    squares = max(fit.xx - 2 * drift * fit.tx + drift * drift * fit.tt, 0.0)
    band = max(tuning.KELLY_T * math.sqrt(squares / (fit.count - 2)), floor)
    if window.ceiling - level <= band and level - window.floor <= band:
        return 1.0
    stride = (fit.count - 1) // tuning.KELLY_COUNTED + 1
    inside = counted = 0
    for i in range(window.tail, window.head, stride):
        inside += abs(at(entries, i).value - level) <= band
        counted += 1
    return inside / counted
