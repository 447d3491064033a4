"""ADWIN (Bifet and Gavaldà, 2007) on the logarithms of a tag's noise: has the sensor changed?

The history is so short that every cut is tried, with no buckets.
"""

import math

from steadywatch.detectors.blocks import Values
from steadywatch.detectors.compiled import compiled, seldom
from steadywatch.detectors.tuning import RECENT_SURVEYS

# The bound has a term made for values in [0, 1]. On this scale it is small, and the logarithms' variance decides.
SCALE = 100.0
CONFIDENCE = 0.05
SHORTEST = RECENT_SURVEYS - 2  # either side of a cut
GRACE = 10


@compiled
def _has_cut(values: Values) -> bool:
    count, total, squares, older = len(values), 0.0, 0.0, 0.0
    for i in range(count):
        total, squares = total + values[i], squares + values[i] ** 2
    variance, doubt = max(squares / count - (total / count) ** 2, 0.0), math.log(2 * math.log(count) / CONFIDENCE)
    for cut in range(1, count - SHORTEST + 1):
        older += values[cut - 1]
        if cut >= SHORTEST:
            weight = doubt * (1 / (cut - SHORTEST + 1) + 1 / (count - cut - SHORTEST + 1))
            if abs(older / cut - (total - older) / (count - cut)) > math.sqrt(2 * weight * variance) + 2 / 3 * weight:
                return True
    return False


@seldom
def has_changed(spreads: Values) -> bool:
    """Whether ADWIN, fed the spreads from first to last, would cut them anywhere. It overwrites them."""
    for i in range(len(spreads)):
        spreads[i] = SCALE * math.log(spreads[i])
        if i >= GRACE and _has_cut(spreads[: i + 1]):
            return True
    return False
