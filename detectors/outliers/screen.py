"""Keeps spikes out of the window.

A sample is suspect if it misses a short forecast by enough to matter, and the forest finds even a fraction of that
miss unusual for this tag. So a heavy tail passes, and a small spike in a bounded signal doesn't.
Suspects are held back. If the signal returns within three samples they were outliers; if not, they are let in.
"""

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.compiled.memory import Ring, at
from steadywatch.detectors.events import OUTLIER
from steadywatch.detectors.noise.tolerance import rounding_noise, smallest_spike
from steadywatch.detectors.numerics import clamp, middle
from steadywatch.detectors.outliers.forest import FARTHEST, FEWEST_POINTS, remember
from steadywatch.detectors.readings.clock import tick_of
from steadywatch.detectors.readings.ladder import climb
from steadywatch.detectors.readings.span import follow_span
from steadywatch.detectors.readings.swing import follow_swing
from steadywatch.detectors.readings.window import add
from steadywatch.detectors.state.layout import Forest, Row, Screen, Tag
from steadywatch.detectors.state.workspace import OUTLIER_NOTE, Workspace, new_note

_RECENT_ROWS = (1 << tuning.CROWD[-1][0]) - 1


@inlined
def _steps(screen: Screen, period: int, time: int) -> float:
    return clamp((time - screen.time) / period, 0.0, 2.0 * tuning.LONGEST_SPIKE)


@inlined
def _noise_now(tag: Tag) -> float:
    """The deviation of the misses: the noise, or more where the forecast has lately been poor or is a guess."""
    screen, noise, sensor = tag.screen, tag.noise, tag.sensor
    # Where values repeat, the noise comes in rare jumps, which the forest would find unusual.
    sigma = max(noise.sigma, rounding_noise(tag.options, sensor)) * (1 + noise.repeats)
    if noise.surveys:
        return max(sigma, screen.activity)
    # The smallest change so far may be the sensor's resolution.
    resolution = sensor.finest if sensor.finest <= tuning.SMALL_CHANGE * abs(screen.level) else 0.0
    return max(sigma, screen.activity * (1 + 2 * tuning.OPENING / (tag.queue.cursor + tuning.OPENING)), resolution / 2)


@inlined
def _smaller(one: float, other: float) -> float:
    return one if abs(one) < abs(other) else other


@inlined
def _feature(gates: float) -> int:
    return int(clamp(gates * (FARTHEST / tuning.FAR_GATES), -FARTHEST, FARTHEST))


@inlined
def measure(tag: Tag, time: int, value: float) -> None:
    """Set the gate, and the sample's two features, in gates."""
    screen = tag.screen
    if not screen.started:
        screen.level, screen.time, screen.started = value, time, True
    sigma, least = _noise_now(tag), max(smallest_spike(tag.options, tag.noise, screen.level), tuning.TINY)
    screen.gate, screen.plain_gate = (
        max(tuning.GATE_NOISES * sigma, least),
        max(tuning.PLAIN_GATE_NOISES * sigma, least),
    )
    miss = value - screen.level - screen.rate * _steps(screen, tag.clock.period, time)
    # Unless the signal is plainly on the move, near the last level or a steady window's mean is near enough too.
    miss = _smaller(miss, value - screen.level) if abs(screen.rate) < sigma else miss
    offset = value - tag.fit.mean if tag.checks.calm else miss
    screen.miss = _smaller(miss, offset)
    screen.residual, screen.offset = screen.miss / screen.gate, offset / screen.gate
    # A forest can't tell just beyond the usual from far beyond, so it is asked about a share of the miss.
    screen.asked[0] = _feature(tuning.ASKED_SHARE * screen.residual)
    screen.asked[1] = _feature(tuning.ASKED_SHARE * screen.offset)


@inlined
def is_suspect(screen: Screen, forest: Forest, by_forest: bool, steady: bool) -> bool:
    """A young forest may excuse a miss, but only a grown one, in a steady signal, sees below the plain gate."""
    grown = by_forest and steady and forest.seen >= tuning.TREE_SAMPLES
    unusual = screen.score > forest.unusual or not by_forest or forest.seen < FEWEST_POINTS
    over = abs(screen.miss) > (screen.gate if grown else screen.plain_gate)
    return over and (unusual or abs(screen.residual) > tuning.FAR_GATES)


@inlined
def learn_sample(screen: Screen, forest: Forest, seen: int) -> None:
    """The forest learns the last and the farthest of every few samples, so that it knows the tails.

    Far spikes are left out, as they would hide the next ones.
    """
    near = abs(screen.residual) < tuning.FAR_GATES
    first, second = (_feature(screen.residual), _feature(screen.offset)) if near else (0, 0)
    if abs(first) + abs(second) > abs(screen.farthest[0]) + abs(screen.farthest[1]):
        screen.farthest[0], screen.farthest[1] = first, second
    if seen % tuning.FOREST_BLOCK == 0:
        remember(forest, first, second)
        remember(forest, screen.farthest[0], screen.farthest[1])
        screen.farthest[0] = screen.farthest[1] = 0
    # A burst counts once; spikes that keep coming widen the gate until they count as the signal.
    if screen.held == 0:
        weight = 1 / min(seen + tuning.OPENING, tuning.MEMORY)
        screen.activity += weight * (min(abs(screen.miss), screen.plain_gate) - screen.activity)


@inlined
def _restart_tracking(screen: Screen, queue: Ring[Row], time: int, value: float) -> None:
    """The signal has moved: follow the held samples, by medians, as one of them may still be a spike."""
    a, b, c = at(queue, screen.rows[0]).judged, at(queue, screen.rows[1]).judged, at(queue, screen.rows[2]).judged
    rate = middle(b - a, c - b, value - c)
    level = middle(b + 2 * rate, c + rate, value)
    if abs(rate) < tuning.ALIKE * abs(level - screen.level):
        screen.step, screen.stepped_to, screen.stepped_at, rate = level - screen.level, level, time, 0.0
    screen.activity = max(screen.activity, middle(abs(b - a - rate), abs(c - b - rate), abs(value - c - rate)) / 2)
    screen.level, screen.rate, screen.time = level, rate, time


@inlined
def _track(screen: Screen, period: int, time: int, value: float) -> None:
    steps = _steps(screen, period, time)
    forecast = screen.level + screen.rate * steps
    screen.level, screen.time = forecast + tuning.LEVEL_GAIN * (value - forecast), time
    rate_gain = tuning.LEVEL_GAIN**2 / (2 - tuning.LEVEL_GAIN)  # Benedict and Bordner's
    screen.rate += rate_gain * (value - forecast) / max(steps, 1.0)


@inlined
def _is_crowded(recent: int) -> bool:
    """`recent` has a bit for each of the last rows, set where it was held."""
    for rows, most in tuning.CROWD:
        held = 0
        for row in range(rows):
            held += recent >> row & 1
        if held >= most:
            return True
    return False


@compiled
def _admit(tag: Tag, work: Workspace, row: Row) -> None:
    """Give a cleaned sample to all that follows the signal."""
    add(tag.window, work.entries, row.time, row.judged, tag.clock.bin)
    tag.saturation.highest = max(tag.saturation.highest, row.judged)
    ticks = tag.ladder.ticks
    climb(tag.ladder, tick_of(tag.clock), row.time, row.judged)
    follow_span(tag.span, tag.ladder, ticks)
    follow_swing(tag.swing, tuning.SPREAD_LIMITS[1] * tag.checks.tolerance, tag.clock.period, row.time, row.judged)


@compiled
def _resolve(tag: Tag, work: Workspace, time: int, value: float) -> None:
    """With a sample on either side of the suspects, tell spikes from movement."""
    screen = tag.screen
    before = screen.level
    moved = min(abs(value - before), abs(value - before - screen.rate * _steps(screen, tag.clock.period, time)))
    crowded = _is_crowded(screen.recent)
    for i in range(screen.held):
        row = at(work.queue, screen.rows[i])
        size = abs(row.judged - before - (value - before) * (row.time - screen.time) / max(time - screen.time, 1))
        spike = size > screen.gate and size > tuning.RETURN_RATIO * moved
        if spike and crowded:
            screen.activity = max(screen.activity, size / 2)
        if spike and not crowded:
            row.label = OUTLIER
            if size < tuning.FAR_GATES * screen.gate:  # if these keep coming, the forest should soon know
                tag.forest.next_fit = min(tag.forest.next_fit, tag.forest.seen + FEWEST_POINTS // 2)
            if not row.held:
                sample = new_note(work, OUTLIER_NOTE).sample
                sample.time, sample.value = row.time, row.judged
        else:
            _admit(tag, work, row)


@inlined
def pass_through(tag: Tag, work: Workspace, suspect: bool) -> None:
    """Hold the sample at the cursor back, or let it into the window."""
    screen, row = tag.screen, at(work.queue, tag.queue.cursor)
    if suspect and screen.held < tuning.LONGEST_SPIKE:
        screen.rows[screen.held] = tag.queue.cursor
        screen.held += 1
        screen.recent = (screen.recent << 1 | 1) & _RECENT_ROWS
        return
    if screen.held:
        _resolve(tag, work, row.time, row.judged)
        screen.held = 0
    screen.recent = screen.recent << 1 & _RECENT_ROWS
    if suspect:
        _restart_tracking(screen, work.queue, row.time, row.judged)
        screen.unsettled_until = tag.queue.cursor + tuning.OPENING
    else:
        _track(screen, tag.clock.period, row.time, row.judged)
    _admit(tag, work, row)
