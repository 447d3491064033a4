"""The signal on every time scale, in bounded memory: rungs of eight boxes, each rung's wider than those below.

Time is counted in ticks. A box has the mean and the variance of its ticks, and a tick those of its samples; one without
a sample holds the value before it. So a process gives the same ladder however unevenly it is logged.
"""

import math

import numpy as np

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.numerics import clamp
from steadywatch.detectors.state.layout import NEVER, Ladder, Rung
from steadywatch.detectors.tuning import BOXES

SHIFTS = np.array(tuning.RUNG_SHIFTS)
RUNGS = len(SHIFTS)

_TINY_VARIANCE = tuning.TINY**2
_WILD = 4.0  # a log ratio. Neither a wild stretch nor a filter that decays to 1e-30 may set what is usual
_CENTRE, _SQUARES = (BOXES - 1) / 2, (BOXES**2 - 1) / 12  # the mean and the variance of a box's place


@compiled
def restart(ladder: Ladder) -> None:
    """After a gap. What is usual on each rung is kept."""
    ladder.ticks, ladder.end = 0, NEVER
    for step in range(RUNGS):
        ladder.rungs[step].summarised = 0


@inlined
def closed(ladder: Ladder, step: int) -> int:
    return int(ladder.ticks >> SHIFTS[step])


@inlined
def box_mean(ladder: Ladder, step: int, age: int) -> float:
    """Age 0 is the last box that closed."""
    return float(ladder.rungs[step].means[(closed(ladder, step) - 1 - age) & (BOXES - 1)])


@inlined
def _close_tick(ladder: Ladder) -> None:
    mean, variance = (ladder.mean, ladder.squares / ladder.count) if ladder.count > 1 else (ladder.newest, 0.0)
    ladder.count = 0
    ladder.ticks += 1
    for step in range(RUNGS):
        rung, box = ladder.rungs[step], (closed(ladder, step) - 1) & (BOXES - 1)
        rung.means[box], rung.variances[box] = mean, variance
        if step + 1 == RUNGS or ladder.ticks & ((1 << SHIFTS[step + 1]) - 1):
            return
        parts = 1 << (SHIFTS[step + 1] - SHIFTS[step])
        total, squares, share = 0.0, 0.0, 1 / parts
        for part in range(box + 1 - parts, box + 1):
            total += rung.means[part] - mean
            squares += (rung.means[part] - mean) ** 2 + rung.variances[part]
        mean, variance = mean + total * share, max(squares * share - (total * share) ** 2, 0.0)


@inlined
def pass_time(ladder: Ladder, tick: int, time: int) -> None:
    """Close the ticks that end by `time`. A silence counts for a window at most."""
    if ladder.end != NEVER:
        ladder.end = max(ladder.end, time - tuning.WINDOW_PERIODS * tick)
        while ladder.end <= time:
            _close_tick(ladder)
            ladder.end += tick


@compiled
def climb(ladder: Ladder, tick: int, time: int, value: float) -> None:
    """Take a cleaned sample."""
    if ladder.end == NEVER:  # with a sample a tick, each then lies in the middle of its own
        ladder.end, ladder.count = time + (tick + 1) // 2, 0
    pass_time(ladder, tick, time)
    ladder.count += 1
    if ladder.count == 1:
        ladder.mean, ladder.squares = value, 0.0
    else:
        miss = value - ladder.mean
        ladder.mean += miss / ladder.count
        ladder.squares += miss * (value - ladder.mean)
    ladder.newest = value


@inlined
def _log_deviation(variance: float) -> float:
    return math.log(variance + _TINY_VARIANCE) / 2


@compiled
def _summarise_rung(rung: Rung, boxes: int, x: np.ndarray) -> None:
    """Of the last eight of `boxes`. Fewer are stretched to eight."""
    summary, kept, origin = rung.summary, min(boxes, BOXES), rung.means[(boxes - 1) & (BOXES - 1)]
    mean = squares = slope = within = bends = path = jump = 0.0
    for i in range(BOXES):
        box = (boxes - kept + i * kept // BOXES) & (BOXES - 1)
        x[i] = rung.means[box] - origin
        mean, squares, slope = mean + x[i] / BOXES, squares + x[i] * x[i] / BOXES, slope + (i - _CENTRE) * x[i]
        within += rung.variances[box] / BOXES
    for i in range(1, BOXES):
        path, jump = path + abs(x[i] - x[i - 1]), max(jump, abs(x[i] - x[i - 1]))
        bends += (x[i] - 2 * x[i - 1] + x[i - 2]) ** 2 if i > 1 else 0.0
    variance, trend = within + max(squares - mean * mean, 0.0), slope / (BOXES * math.sqrt(_SQUARES))
    deviation = math.sqrt(variance + _TINY_VARIANCE)
    along = math.copysign(0.5 / deviation, trend)
    first, second, last = x[2] + x[3] - x[0] - x[1], x[4] + x[5] - x[2] - x[3], x[6] + x[7] - x[4] - x[5]
    summary.mean, summary.nearest, summary.deviation = origin + mean, origin + (x[6] + x[7]) / 2, deviation
    summary.spread, summary.within = _log_deviation(variance), _log_deviation(within)
    summary.roughness, summary.last_step = _log_deviation(bends / 36), _log_deviation(last * last / 4)
    summary.residual = _log_deviation(max(variance - trend * trend, 0.0))
    summary.trend, summary.ending = trend / deviation, last * along
    summary.evenness, summary.jump = min(first * along, second * along, last * along), jump / (path + tuning.TINY)
    # A rung learns what is usual by the box, however often it is asked. A constant teaches nothing.
    new = min(boxes + 1 - max(rung.summarised, 1), BOXES) if variance > 0 else 0
    if rung.learned == 0:
        summary.usual = summary.quietest = summary.spread
    rung.learned = min(rung.learned + new, tuning.USUAL_BOXES)
    if new:
        summary.usual += clamp(summary.spread - summary.usual, -_WILD, _WILD) * new / rung.learned
        pull = 0.25 if summary.spread < summary.quietest else 0.25 / tuning.USUAL_BOXES
        summary.quietest += max(summary.spread - summary.quietest, -_WILD / 2) * min(pull * new, 1.0)


@compiled
def summarise(ladder: Ladder, rungs: int, scratch: np.ndarray) -> None:
    """Bring the lowest summaries up to date. A rung that reaches no further back than the one below repeats it."""
    for step in range(rungs):
        rung, boxes = ladder.rungs[step], closed(ladder, step)
        if step and boxes << SHIFTS[step] <= BOXES << SHIFTS[step - 1]:
            usual, quietest = rung.summary.usual, rung.summary.quietest
            rung.summary = ladder.rungs[step - 1].summary
            if rung.learned:
                rung.summary.usual, rung.summary.quietest = usual, quietest
        elif boxes >= rung.summarised:
            if boxes == 0:
                rung.means[0], rung.variances[0] = ladder.newest, 0.0
            _summarise_rung(rung, max(boxes, 1), scratch)
            rung.summarised = boxes + 1
