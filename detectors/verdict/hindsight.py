"""Final labels under the fitted verdict, from what came before a row and what came after.

Rows are reviewed in cells of a few ticks. A second ladder follows the signal up to the cell, and a third is built
backwards, from the newest row to the cell. The network weighs both, and the labels are the cheapest path (Viterbi)
through its odds, on which every change has a price. Last, each edge of a plateau is found to the row.
"""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled
from steadywatch.detectors.compiled.memory import Ring, at
from steadywatch.detectors.events import STEADY, TRANSIENT
from steadywatch.detectors.noise.tolerance import given_tolerance
from steadywatch.detectors.numerics import clamp
from steadywatch.detectors.readings.clock import tick_of
from steadywatch.detectors.readings.ladder import RUNGS, climb, pass_time, restart, summarise
from steadywatch.detectors.readings.rows import is_judged
from steadywatch.detectors.readings.sensor import counting_rate, is_set
from steadywatch.detectors.state.layout import NEVER, Row, Tag
from steadywatch.detectors.state.workspace import Cell, Workspace
from steadywatch.detectors.tuning import AHEAD_RUNGS, BEHIND_RUNGS, SWITCH_COST, WINDOW_RUNG
from steadywatch.detectors.verdict.inputs import RUNG_INPUTS, TAG_INPUTS, count, put_rung, put_tag, size, unit_of
from steadywatch.detectors.verdict.network import is_wanted, log_odds

INPUTS = TAG_INPUTS + 6 + AHEAD_RUNGS * (3 + RUNG_INPUTS) + RUNGS * RUNG_INPUTS
_NEARLY_ALL = 0.7
_WIDEST_RATIO = 6.0  # a logarithm. In the unit of a side that is quieter still, all else would be off the scale


@compiled
def _rows_until(queue: Ring[Row], row: int, end: int, time: int) -> int:
    while row < end and at(queue, row).time < time:
        row += 1
    return row


@compiled
def _cut_cells(tag: Tag, work: Workspace, end: int, cutoff: int) -> int:
    """Of the undecided rows before `end`, each cell beginning by `cutoff`. Returns how many.

    A cell is wider where the live verdict was sure of steady, as far as it stayed so for a while after.
    """
    cells, row, sure, tick = 0, tag.queue.decided, tag.queue.decided, tick_of(tag.clock)
    while row < end and cells < tuning.MOST_CELLS and at(work.queue, row).time <= cutoff:
        start, sure = at(work.queue, row).time - tick // 2, max(sure, row)
        beyond = start + (tuning.WIDE_TICKS + tuning.SURE_TICKS) * tick
        while sure < end and at(work.queue, sure).label == STEADY and at(work.queue, sure).time < beyond:
            sure += 1
        ticks = (min(at(work.queue, min(sure, end - 1)).time, beyond) - start) // tick - tuning.SURE_TICKS
        weight = 1 if sure == row or is_wanted(work.hindsight, beyond) else max(ticks // tuning.CELL_TICKS, 1)
        row = _rows_until(work.queue, row, end, start + weight * tuning.CELL_TICKS * tick)
        work.cells[cells].end, work.cells[cells].weight = row, weight
        cells += 1
    return cells


@compiled
def _look_ahead(tag: Tag, work: Workspace, end: int, cells: int) -> None:
    """Climb a ladder backwards in time, and give each cell its summaries."""
    ladder, tick = work.ahead, tick_of(tag.clock)
    restart(ladder)
    ladder.newest, calm, calm_from, calm_until = tag.screen.level, False, -NEVER, -NEVER
    rows = sure = 0
    for step in range(AHEAD_RUNGS):
        ladder.rungs[step].learned = 0
    for number in range(cells - 1, -1, -1):
        cell = work.cells[number]
        for i in range(end - 1, cell.end - 1, -1):
            row = at(work.queue, i)
            if is_judged(row):
                climb(ladder, tick, -row.time, row.judged)
                if row.rise == 0:
                    calm_from, calm_until = row.time, calm_until if calm else row.time
                calm, rows, sure = row.rise == 0, rows + 1, sure + int(row.label == STEADY)
        end = cell.end
        pass_time(ladder, tick, -at(work.queue, end - 1).time)
        summarise(ladder, AHEAD_RUNGS, work.scratch[:])
        cell.ticks_ahead, cell.calm_from, cell.calm_until = ladder.ticks, calm_from, calm_until
        cell.sure_share = sure / max(rows, 1)
        for step in range(AHEAD_RUNGS):
            cell.ahead[step] = ladder.rungs[step].summary


@compiled
def _weigh_cell(tag: Tag, work: Workspace, cell: Cell, high: float, low: float) -> float:
    """The log odds that the cell, whose rows range from `low` to `high`, is steady."""
    behind, present, x, level = tag.delayed.rungs, tag.ladder.rungs, work.inputs, (high + low) / 2
    one, other = unit_of(tag, behind[WINDOW_RUNG].summary), unit_of(tag, cell.ahead[WINDOW_RUNG])
    unit = max(min(one, other), max(one, other) - _WIDEST_RATIO)
    k = put_tag(work, tag, tag.clock.last_good, level, unit)
    x[k], x[k + 1], x[k + 2] = size(high - low, unit), count(float(tag.delayed.ticks)), count(float(cell.ticks_ahead))
    first, last = at(work.queue, tag.queue.decided).time, at(work.queue, cell.end - 1).time
    x[k + 3] = 1.0 if cell.calm_from - first < tag.clock.window else 0.0
    x[k + 4] = count(min((cell.calm_from - last) / tick_of(tag.clock), cell.ticks_ahead))
    x[k + 5] = count((cell.calm_until - cell.calm_from) / tick_of(tag.clock))
    k += 6
    for step in range(AHEAD_RUNGS):
        before, after = behind[step].summary, cell.ahead[step]
        x[k], x[k + 1] = size(after.nearest - before.nearest, unit), size(after.mean - before.mean, unit)
        x[k + 2] = before.trend * after.trend
        k = put_rung(work, k + 3, after, cell.ahead[max(step - 1, 0)], level, unit)
    for step in range(RUNGS):
        rungs = behind if step < BEHIND_RUNGS else present
        k = put_rung(work, k, rungs[step].summary, rungs[max(step - 1, 0)].summary, level, unit)
    odds, given = log_odds(work.hindsight, work, first, last), given_tolerance(tag.options, level)
    odds += tuning.PRIOR_ODDS[int(tag.options.window > 0)]
    # Where the live network stayed sure through nearly all that followed, it is a second opinion.
    odds += tuning.SURE_ODDS * max(cell.sure_share - _NEARLY_ALL, 0.0) / (1 - _NEARLY_ALL)
    odds = max(odds, tuning.SURE_ODDS) if high == low and is_set(tag, last) else odds
    quieter = min(behind[tuning.SHORTEST_RUNG].summary.deviation, cell.ahead[tuning.SHORTEST_RUNG].deviation)
    too_loud = quieter > tuning.DEVIATION_LIMITS[1] * given > 0
    return -math.inf if too_loud or counting_rate(tag, tag.clock.last_good) else odds


@compiled
def _relabel(queue: Ring[Row], first: int, end: int, label: int) -> None:
    for i in range(first, end):
        if is_judged(at(queue, i)):
            at(queue, i).label = label


@compiled
def _turn(tag: Tag, queue: Ring[Row]) -> None:
    """The path has changed at `since`. The plateau reaches on from there while its rows stay within its band.

    That is not far at the foot of a slow move, but up to a window where it ends in a step.
    """
    path, state, reach = tag.path, tag.queue, tuning.EDGE_TICKS * tick_of(tag.clock)
    path.steady, edge = not path.steady, max(path.since, state.tail)
    _relabel(queue, edge, state.decided, STEADY if path.steady else TRANSIENT)
    time, way, strays = at(queue, edge).time, -1 if path.steady else 1, 0
    inside = last = edge if path.steady else edge - 1
    for i in range(inside + way, state.tail - 1 if path.steady else state.decided, way):
        row = at(queue, i)
        if is_judged(row):
            off, far = abs(row.judged - path.level), abs(row.time - time)
            strays = strays + 1 if off > path.band else 0
            if row.label == STEADY or strays > 1 or off > 2 * path.band or far > tag.clock.window:
                last = inside if off > 2 * path.band else last
                break
            if not strays:
                inside, last = i, i if far <= reach else last
    _relabel(queue, min(last, edge), max(last + 1, edge), STEADY)
    smallest_step = max(path.band / 2, tuning.EDGE_TOLERANCES * tag.checks.tolerance)
    if path.steady and abs(path.level - path.left_level) > smallest_step:
        at(queue, last).rise = math.inf
    path.left_level = path.level


@compiled
def _review_cell(tag: Tag, work: Workspace, cell: Cell) -> None:
    path, first, tick = tag.path, tag.queue.decided, tick_of(tag.clock)
    high, low, after = -math.inf, math.inf, cell.ahead[WINDOW_RUNG]
    for i in range(first, cell.end):
        row = at(work.queue, i)
        if is_judged(row):
            high, low, row.label = max(high, row.judged), min(low, row.judged), STEADY if path.steady else TRANSIENT
            row.rise = after.mean - row.judged if after.deviation <= tag.checks.tolerance else math.nan
    if high >= low:
        if tag.delayed.end == NEVER:
            tag.delayed.newest = (high + low) / 2
        pass_time(tag.delayed, tick, at(work.queue, first).time)
        summarise(tag.delayed, BEHIND_RUNGS, work.scratch[:])
        if abs(path.lead) >= SWITCH_COST or path.since == first:
            side = tag.delayed.rungs[tuning.SHORTEST_RUNG].summary if path.steady else cell.ahead[tuning.SHORTEST_RUNG]
            path.since, path.level = first, side.mean
            path.band = max(tuning.EDGE_DEVIATIONS * side.deviation, tuning.EDGE_TOLERANCES * tag.checks.tolerance)
        odds = clamp(_weigh_cell(tag, work, cell, high, low), -tuning.MOST_ODDS, tuning.MOST_ODDS)
        path.lead = clamp(path.lead + cell.weight * odds, -SWITCH_COST, SWITCH_COST)
    for i in range(first, cell.end):
        row = at(work.queue, i)
        if is_judged(row):
            climb(tag.delayed, tick, row.time, row.judged)
    tag.queue.decided = cell.end


@compiled
def review(tag: Tag, work: Workspace, end: int, cutoff: int, closing: bool) -> None:
    """Label the undecided rows up to about `cutoff`, in view of all before `end`. With `closing`, no more will come."""
    path = tag.path
    summarise(tag.ladder, RUNGS, work.scratch[:])
    while tag.queue.decided < end and at(work.queue, tag.queue.decided).time <= cutoff:
        cells = _cut_cells(tag, work, end, cutoff)
        _look_ahead(tag, work, end, cells)
        for number in range(cells):
            _review_cell(tag, work, work.cells[number])
            # A turn is paid for when the lead reaches the other limit. At the end, the better side wins.
            limit = 0.0 if closing and tag.queue.decided == end else SWITCH_COST
            if (-path.lead if path.steady else path.lead) >= limit:
                _turn(tag, work.queue)
