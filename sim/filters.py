"""Recursions over arrays, by doubling: a few passes of numpy each, with nothing to compile."""

import math

import numpy as np

from steadywatch.detectors.blocks import Values


def recur(inputs: Values, decay: float, before: float = 0.0, combine: np.ufunc = np.add) -> Values:
    """y[k] = combine(inputs[k], decay * y[k - 1]), where y[-1] is `before`."""
    result = np.concatenate([[before], inputs])
    reach = 1
    while reach < len(result) and decay > 1e-30:
        result[reach:] = combine(result[reach:], decay * result[:-reach])
        reach, decay = 2 * reach, decay * decay
    return result[1:]


def lag(inputs: Values, time_constant: float, before: float) -> Values:
    """A first-order lag, exact for inputs that hold between samples. The time constant is in samples."""
    decay = math.exp(-1 / time_constant)
    return before + recur((1 - decay) * (inputs - before), decay)


def correlate(white: Values, correlation: float) -> Values:
    """Make white noise autocorrelated (first order), with the same variance."""
    return np.concatenate([white[:1], recur(white[1:] * math.sqrt(1 - correlation**2), correlation, white[0])])


def trailing(values: Values, window: int, combine: np.ufunc) -> Values:
    """The maximum or minimum of the `window` samples that end at each one; of fewer at the start."""
    result, covered = values.copy(), 1
    while covered < window:
        reach = min(covered, window - covered)
        result[reach:] = combine(result[reach:], result[:-reach])
        covered += reach
    return result
