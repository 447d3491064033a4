"""The spread check: how far the signal moved within the window, in whatever shape.

It looks at three scales. A median of three keeps the edge of a step exact; a mean over an eighth of the window finds
a small move in much noise; and the variance finds oscillation so fast that both would smooth it away.
"""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import inlined
from steadywatch.detectors.compiled.memory import Ring
from steadywatch.detectors.readings.extremes import bounds
from steadywatch.detectors.state.layout import BOXED, SMOOTH, Entry, Fit, Noise, Window

SINE_RANGE = 2 * math.sqrt(2)  # in standard deviations
# A sliding mean has more chances of an extreme than it has boxes.
_BOX_RANGE = 2 * math.sqrt(2 * math.log(2.5 * tuning.BOXES_PER_WINDOW))


@inlined
def smooth_range(window: Window, entries: Ring[Entry]) -> float:
    high, low = bounds(window.smooth, SMOOTH, entries)
    return max(max(high, window.high) - min(low, window.low), 0.0)


@inlined
def noise_range_factor(count: int) -> float:
    """The classic bound on the range of `count` samples of noise, in deviations. Their mean range is 1.1 less."""
    return 2 * math.sqrt(2 * math.log(max(count, tuning.BOXES_PER_WINDOW)))


@inlined
def _exceeds(size: float, limit: float, noise_range: float) -> bool:
    return size * size > limit * limit + noise_range * noise_range


@inlined
def edge(window: Window, mean: float) -> float:
    """How far the newest sample is from the mean, if the one before it already leaned that way. Filters would lag."""
    newest, before = window.previous - mean, window.before_previous - mean
    return abs(newest) if before * newest > tuning.EDGE_LEAN * newest * newest else 0.0


@inlined
def is_too_loud(fit: Fit, tolerance: float, lenient: int) -> bool:
    """However much of it is noise: a tolerance is a promise."""
    return fit.xx > (fit.count - 1) * (tuning.DEVIATION_LIMITS[lenient] * tolerance) ** 2


@inlined
def spread_is_wide(
    window: Window, entries: Ring[Entry], fit: Fit, noise: Noise, tolerance: float, lenient: int
) -> bool:
    """Whether any scale moved by more than its limit and the noise, added in quadrature, can explain."""
    limit, margin = tuning.SPREAD_LIMITS[lenient] * tolerance, tuning.NOISE_RANGE_MARGINS[lenient]
    noise_range = (noise.range_factor + margin) * noise.sigma * noise.smooth
    box_high, box_low = bounds(window.boxed, BOXED, entries)
    box_noise = (_BOX_RANGE + margin) * noise.sigma * noise.box
    swing = SINE_RANGE * math.sqrt(fit.xx / fit.count)
    return (
        _exceeds(smooth_range(window, entries), limit, noise_range)
        or _exceeds(edge(window, fit.mean), limit, tuning.PLAIN_NOISES * noise.sigma)
        or _exceeds(max(box_high - box_low, 0.0), limit, box_noise)
        or _exceeds(swing, limit, SINE_RANGE * tuning.SWING_NOISES * noise.sigma)
        or is_too_loud(fit, tolerance, lenient)
    )
