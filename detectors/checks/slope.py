"""The slope t-test in a sliding window (Dalheim and Steen, 2020).

Plain, it rejects any drift, however small, and takes autocorrelated noise for drift. So the verdict asks whether the
drift significantly exceeds the tolerance, allowing for autocorrelation. It is blind to symmetric swings.
"""

import math
from statistics import NormalDist

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import inlined
from steadywatch.detectors.state.layout import Fit, Noise

_Z = NormalDist().inv_cdf(0.995)
_FIRST = (_Z**3 + _Z) / 4
_SECOND = (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96
_THIRD = (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384


@inlined
def slope_error(fit: Fit) -> float:
    """The standard error of the least-squares slope, were the residuals independent."""
    return math.sqrt(max(fit.xx - fit.slope * fit.tx, 0.0) / ((fit.count - 2) * fit.tt))


@inlined
def student_t(freedom: int) -> float:
    """Student's t at alpha = 0.01, two-sided, by the Cornish-Fisher series: within 2 % from 4 degrees of freedom."""
    return _Z + (_FIRST + (_SECOND + _THIRD / freedom) / freedom) / freedom


@inlined
def critical_t(count: int, correlation: float) -> float:
    """The t that a slope must exceed, where noise with this lag-one correlation leaves fewer independent samples."""
    inflation = min((1 + correlation) / (1 - correlation), count / 3)
    return student_t(max(count - 2, 1)) * math.sqrt(max(inflation, 1.0))


@inlined
def slope_is_steep(fit: Fit, noise: Noise, window: int, tolerance: float, limit: float) -> bool:
    """The drift over a window must reach `limit` tolerances, and pass the tolerance by more than chance could.

    One window shows only part of a strong autocorrelation, so such noise has to pass a wider mark by that much.
    """
    doubt = noise.t_critical * slope_error(fit) * window
    mark = min(tuning.SLOPE_NULL + tuning.SLOPE_NULL_CORRELATED * noise.correlation, max(limit, tuning.SLOPE_NULL))
    return abs(fit.slope) * window > max(limit * tolerance, mark * tolerance + doubt)
