"""The signal on all longer time scales, in bounded memory: rungs of box means, each rung's boxes four times as wide.

The boxes lie on the clock, not on the samples, so a process gives the same ladder however often it is logged.
"""

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import Values
from steadywatch.detectors.compiled import compiled, seldom
from steadywatch.detectors.state.layout import Ladder
from steadywatch.detectors.tuning import BOXES, RUNGS

_WIDEST_SHIFT = 56  # so that a whole rung's time fits in 64 bits


@compiled
def width(ladder: Ladder, rung: int) -> int:
    return 1 << ladder.shift + 2 * rung


@compiled
def kept(ladder: Ladder, rung: int) -> int:
    return int(min(ladder.closed[rung], BOXES))


@compiled
def box_mean(ladder: Ladder, rung: int, age: int) -> float:
    """Age 0 is the last box that closed."""
    return float(ladder.means[rung][(ladder.closed[rung] - 1 - age) % BOXES])


@compiled
def copy_rung(ladder: Ladder, rung: int, count: int, into: Values) -> None:
    for i in range(count):
        into[i] = box_mean(ladder, rung, count - 1 - i)


@compiled
def _clear(ladder: Ladder, rung: int) -> None:
    ladder.closed[rung] = 0
    ladder.move[rung] = ladder.cycle[rung] = 0.0


@seldom
def fit_rungs(ladder: Ladder, period: int) -> None:
    """Start again if the sample rate has changed so much that the narrowest boxes no longer hold a few samples."""
    if ladder.shift and period <= width(ladder, 0) <= tuning.PAUSE * period:
        return
    ladder.shift = 2
    while width(ladder, 0) < 2 * period and ladder.shift + 2 * RUNGS < _WIDEST_SHIFT:
        ladder.shift += 2
    for rung in range(RUNGS):
        _clear(ladder, rung)
        ladder.count[rung], ladder.total[rung], ladder.wander[rung] = 0, 0.0, 0.0


@seldom
def _close_boxes(ladder: Ladder, time: int) -> int:
    for rung in range(RUNGS):
        box = time >> ladder.shift + 2 * rung
        passed, ladder.box[rung] = box - ladder.box[rung], box
        if passed == 0:
            return rung
        if ladder.count[rung] == 0:
            continue
        mean = ladder.total[rung] / ladder.count[rung]
        ladder.count[rung], ladder.total[rung] = 0, 0.0
        if rung + 1 < RUNGS:
            ladder.count[rung + 1] += 1
            ladder.total[rung + 1] += mean
        if passed > tuning.SURVEY_BOXES:
            _clear(ladder, rung)
            continue
        for _ in range(passed):
            ladder.means[rung][ladder.closed[rung] % BOXES] = mean
            ladder.closed[rung] += 1
    return RUNGS


@compiled
def climb(ladder: Ladder, time: int, value: float) -> int:
    """Take a cleaned sample. Returns on how many rungs, from the lowest, a box has closed."""
    if ladder.shift == 0:  # a tag of format 1, until its sample period is next measured
        return 0
    closed = _close_boxes(ladder, time) if time >> ladder.shift != ladder.box[0] else 0
    ladder.count[0] += 1
    ladder.total[0] += value
    return closed
