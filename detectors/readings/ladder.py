"""The signal on all longer time scales, in bounded memory: rungs of box means, each rung's boxes four times as wide.

The boxes lie on the clock, not on the samples, so a process gives the same ladder however often it is logged.
"""

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, seldom
from steadywatch.detectors.durations import DAY
from steadywatch.detectors.state.layout import Rung
from steadywatch.detectors.state.records import Ring
from steadywatch.detectors.tuning import BOXES, RUNGS

_WIDEST_SHIFT = 56  # so that a whole rung's time fits in 64 bits


@compiled
def width(rung: Rung) -> int:
    return 1 << rung.shift


@compiled
def kept(rung: Rung) -> int:
    return min(rung.closed, BOXES)


@compiled
def box_mean(rung: Rung, age: int) -> float:
    """Age 0 is the last box that closed."""
    return float(rung.means[(rung.closed - 1 - age) % BOXES])


@compiled
def is_too_short(ladder: Ring[Rung], window: int) -> bool:
    """With a window given the ladder only names cycles, so it ends with the rung that shows a week's."""
    widest = width(ladder[0]) << 2 * (len(ladder) - 1)
    return len(ladder) < RUNGS and ladder[0].shift > 0 and (window == 0 or widest < max(DAY // 2, window))


@compiled
def _clear(rung: Rung) -> None:
    rung.closed, rung.move, rung.cycle = 0, 0.0, 0.0


@seldom
def fit_rungs(ladder: Ring[Rung], period: int) -> None:
    """Start again if the sample rate has changed so much that the narrowest boxes no longer hold a few samples."""
    lowest = ladder[0]
    if lowest.shift and period <= width(lowest) <= tuning.PAUSE * period:
        return
    lowest.shift = 2
    while width(lowest) < 2 * period and lowest.shift + 2 * RUNGS < _WIDEST_SHIFT:
        lowest.shift += 2
    for step in range(len(ladder)):
        rung = ladder[step]
        _clear(rung)
        rung.count, rung.total, rung.wander = 0, 0.0, 0.0


@seldom
def _close_boxes(ladder: Ring[Rung], time: int) -> int:
    for step in range(len(ladder)):
        rung = ladder[step]
        rung.shift = ladder[0].shift + 2 * step
        passed, rung.box = (time >> rung.shift) - rung.box, time >> rung.shift
        if passed == 0:
            return step
        if rung.count == 0:
            continue
        mean = rung.total / rung.count
        rung.count, rung.total = 0, 0.0
        if step + 1 < len(ladder):
            ladder[step + 1].count += 1
            ladder[step + 1].total += mean
        if passed > tuning.SURVEY_BOXES:
            _clear(rung)
            continue
        for _ in range(passed):
            rung.means[rung.closed % BOXES] = mean
            rung.closed += 1
    return len(ladder)


@compiled
def climb(ladder: Ring[Rung], time: int, value: float) -> int:
    """Take a cleaned sample. Returns on how many rungs, from the lowest, a box has closed."""
    lowest = ladder[0]
    if lowest.shift == 0:  # a tag of format 1, until its sample period is next measured
        return 0
    closed = _close_boxes(ladder, time) if time >> lowest.shift != lowest.box else 0
    lowest.count += 1
    lowest.total += value
    return closed
