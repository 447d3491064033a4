"""How far the level has ranged: lately, for some time, and for long. Gaps don't end it, and only time does."""

import math

import numpy as np

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.readings.ladder import SHIFTS, box_mean
from steadywatch.detectors.state.layout import Ladder, Span

_BLOCKS = np.array(tuning.SPAN_BLOCKS)
MEMORIES = len(_BLOCKS)
_RUNG = 2  # whose boxes are wide enough to have lost some of the noise


@inlined
def follow_span(span: Span, ladder: Ladder, ticks_before: int) -> None:
    if ladder.ticks >> SHIFTS[_RUNG] == ticks_before >> SHIFTS[_RUNG]:
        return
    level = box_mean(ladder, _RUNG, 0)
    for memory in range(MEMORIES):
        if span.boxes & (_BLOCKS[memory] - 1) == 0:
            span.highs[memory, 1], span.highs[memory, 0] = span.highs[memory, 0], -math.inf
            span.lows[memory, 1], span.lows[memory, 0] = span.lows[memory, 0], math.inf
        span.highs[memory, 0], span.lows[memory, 0] = (
            max(span.highs[memory, 0], level),
            min(span.lows[memory, 0], level),
        )
    span.boxes += 1


@compiled
def span_over(span: Span, memory: int, level: float) -> float:
    """With the present `level`."""
    high = max(span.highs[memory, 0], span.highs[memory, 1], level)
    return float(high - min(span.lows[memory, 0], span.lows[memory, 1], level))
