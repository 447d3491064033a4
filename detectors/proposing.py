"""The figures and names that an engineer would write, for the settings that `suggest` and `init` propose."""

import math
from collections.abc import Container
from itertools import count

import numpy as np

from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND

STOPPED = 0.1  # of a load's running level
WINDOWS = np.array(
    [
        round(number * size)
        for size, numbers in (
            (SECOND, (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30, 45)),
            (MINUTE, (1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 45, 60, 90)),
            (HOUR, (2, 3, 4, 6, 8, 12, 18, 24, 36)),
            (DAY, (2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 180, 366)),
        )
        for number in numbers
    ]
)
TOLERANCES = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)


def rounded_window(duration: float) -> int:
    return int(WINDOWS[np.abs(np.log(WINDOWS / max(duration, 1))).argmin()])


def rounded(tolerance: float) -> float:
    """
    >>> rounded(0.0287), rounded(1130)
    (0.03, 1200.0)
    """
    decade = 10.0 ** math.floor(math.log10(tolerance))
    return float(f"{decade * min(TOLERANCES, key=lambda it: abs(math.log(it * decade / tolerance))):.2g}")


def unused_name(name: str, taken: Container[str]) -> str:
    """
    >>> unused_name("chp", []), unused_name("chp", ["chp", "chp_2"])
    ('chp', 'chp_3')
    """
    names = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(it for it in names if it not in taken)
