"""A random process as a plant would deliver it, with what its user gives and its true states."""

from typing import NamedTuple

import numpy as np

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.durations import DAY, SECOND
from steadywatch.detectors.events import STEADY, TRANSIENT
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.sim.fitting.draws import Dice, lagged
from steadywatch.sim.fitting.moves import LASTING, oscillation
from steadywatch.sim.fitting.noise import disturb
from steadywatch.sim.fitting.states import Told, true_states
from steadywatch.sim.fitting.story import Story, tell
from steadywatch.sim.truth import UNSCORED, Signal, local_range

LONGEST = 400_000  # samples


class Case(NamedTuple):
    signal: Signal
    options: TagOptions


def draw_case(seed: int) -> Case:
    dice = Dice(seed)
    # How long a tag has been watched says nothing about its time scale.
    slow = dice.chance(0.03)
    hold, count = dice.scale(2000, 40_000) if slow else dice.scale(30, 2500), int(dice.scale(400, 30_000))
    count = int(dice.scale(20_000, LONGEST)) if dice.chance(0.3 if slow else 0.005) else count
    story = tell(dice, hold, int(min(hold * dice.scale(2.5, 30), max(count, 3 * hold))))
    offset = _offset(dice, story)
    noise = disturb(dice, story, offset)
    usual = float(np.median(noise.deviation))
    mode = dice.pick({"nothing": 5.5, "window": 3.5, "tolerance": 1})
    told = Told(mode == "window", usual * dice.scale(0.3, 40) if mode == "tolerance" else 0.0)
    coarseness = min(usual * dice.scale(0.5, 10), 0.12 * (offset if story.plot == "calm" else 1)) * dice.chance(0.3)
    values = offset + story.clean + noise.quick + noise.slow
    if offset == 0 and dice.chance(0.6):  # a meter's low-flow cut-off
        values[np.abs(story.clean) < 0.005] = 0
    values, delay = _delivered(dice, values, story.clean, story.window, coarseness)
    signal = Signal(np.arange(len(values)), values, story.clean, *true_states(story, noise, told, coarseness))
    for states in (signal.live, signal.label):
        states[_smeared(states, delay)] = UNSCORED
    first = int(dice.uniform(0, 0.5) * story.parts[0].end) * dice.chance(0.5)
    signal = signal.select(slice(first, first + count))
    if dice.chance(0.01):
        signal = _counter(dice, signal)
    _add_faults(dice, signal, usual, story.window)
    period = int(dice.scale(SECOND // 100, min(DAY, 300 * DAY // story.window)))
    signal = _logged(dice, _with_history(dice, signal, story, count), story, period)
    return Case(
        signal,
        TagOptions(
            story.window * period if told.window else None,
            Tolerance(told.tolerance) if told.tolerance else None,
            foresee=False,
        ),
    )


def _offset(dice: Dice, story: Story) -> float:
    if story.plot == "calm":
        return 1.0
    kinds = {"zero": 2.5, "small": 2.5, "large": 3.5, "huge": 0.2, "centred": 0.7}
    # An irregular swing that is small beside the reading passes for noise, unless larger moves give a scale.
    if story.parts[0].shape in LASTING and story.plot == "moving":
        return dice.scale(0.3, 40 if story.parts[0].shape is oscillation else 5)
    match dice.pick(kinds):
        case "zero":
            return 0.0
        case "small":
            return dice.scale(0.02, 1)
        case "large":
            return dice.scale(1, 60)
        case "huge":
            return dice.scale(60, 1e4)
    return -dice.random()


def _delivered(dice: Dice, values: Values, clean: Values, window: int, coarseness: float) -> tuple[Values, int]:
    """Through a filter, a converter and a historian. Returns also by how many samples that smears an edge."""
    every, rows = 0, np.arange(len(values))
    way = dice.pick({"plain": 7.4, "filtered": 0.6, "held": 1.1, "interpolated": 0.7, "compressed": 0.5})
    if way not in ("plain", "compressed"):
        every = int(dice.scale(2, max(window / 4, 2.1)))
    if way == "filtered":
        values = lagged(values, every / 4)
    if coarseness and dice.chance(0.25):  # a dead band: it reports on leaving a cell, but not the cell's middle
        cells = np.floor(values / coarseness / 2)
        values = values[np.maximum.accumulate(np.where(np.diff(cells, prepend=np.nan) != 0, rows, 0))]
    elif coarseness:
        shift = dice.random() * bool(values.all())
        values = np.round(values / coarseness + shift) * coarseness
    if way == "held":
        values = values[rows // every * every]
    elif way == "interpolated":
        values = np.interp(rows, rows[::every], values[::every])
    elif way == "compressed":  # straight lines between the few points that a swinging door lets through
        bends = np.abs(np.diff(lagged(clean, 1), 2, prepend=clean[0], append=clean[-1])) ** 0.5 / dice.scale(0.02, 0.1)
        passed = np.cumsum(
            bends + dice.exponential(1 / dice.scale(5, 3 * window), len(rows)) * (dice.random(len(rows)) < 0.05) * 20
        )
        knots = np.flatnonzero(np.diff(np.floor(passed), prepend=-1))
        values = np.interp(rows, knots, lagged(values, 3)[knots] if dice.chance(0.5) else values[knots])
    return values, every


def _smeared(states: np.ndarray, delay: int) -> np.ndarray:
    return local_range(states.astype(np.int8), 2 * delay + 1) > 0


def _counter(dice: Dice, signal: Signal) -> Signal:
    """A totaliser that nobody declared."""
    rates = np.abs(signal.values) / max(np.abs(signal.values).mean(), 1e-9) + 0.3
    values = np.floor(dice.scale(1, 1e7) + np.cumsum(rates) * dice.scale(0.03, 300))
    states = np.where(values > values[0] + 12, TRANSIENT, UNSCORED).astype(np.uint8)
    return signal._replace(values=values, live=states, label=states.copy())


def _add_faults(dice: Dice, signal: Signal, noise: float, window: int) -> None:
    """Spikes and drop-outs, which leave the state as it is; and a wild stretch, which isn't scored."""
    values, count = signal.values, len(signal.values)
    if dice.chance(0.3):
        drop_outs = dice.chance(0.3)
        for start in dice.integers(0, count, 1 + int(min(count / dice.scale(80, 3000), 100))):
            rows = slice(start, start + dice.pick({1: 4, 2: 1, 3: 1}))
            values[rows] = 0 if drop_outs else values[rows] + dice.sign() * noise * dice.scale(4, 60)
    if dice.chance(0.1):  # the sensor is out, and its last value or zero is logged
        start = int(dice.integers(count)) * dice.chance(0.7)
        rows = slice(start, start + int(count * dice.scale(0.03, 0.5)))
        values[rows] = values[start] * dice.chance(0.8)
        signal.live[rows.start : rows.stop + window] = signal.label[max(start - 9, 0) : rows.stop + 9] = UNSCORED
    for _ in range(dice.pick({0: 9.2, 1: 0.5, 3: 0.3})):
        start, length = int(dice.integers(count)), int(dice.scale(4, window))
        wild = (
            0.0 if dice.chance(0.4) else dice.sign() * np.ptp(values) * dice.scale(1, 30 if dice.chance(0.6) else 1e7)
        )
        values[start : start + length] = wild * (
            1 + dice.scale(1e-4, 1) * dice.standard_normal(len(values[start : start + length]))
        )
        signal.label[max(start - 9, 0) : start + length + 9] = UNSCORED
        signal.live[start : start + length + window] = UNSCORED


def _with_history(dice: Dice, signal: Signal, story: Story, count: int) -> Signal:
    """The same story again, for about `count` samples in all: as separate runs, or one straight after the other."""
    length = len(signal.times)
    runs, pause = max(round(count / length), 1), int(dice.scale(story.window + 60, 1e4)) * dice.chance(0.5)
    if runs > 1 and not pause:
        signal.live[: 2 * story.window] = signal.label[:20] = signal.label[-20:] = UNSCORED
    times = (np.arange(length) + (length + pause) * np.arange(runs)[:, None]).ravel()
    return Signal(times, *(np.tile(column, runs) for column in signal[1:]))


def _logged(dice: Dice, signal: Signal, story: Story, period: int) -> Signal:
    """With its times: even, jittery or thinned out, and with gaps."""
    rows, count = signal.times, len(signal.times)
    kept, pauses = np.ones(count, bool), np.zeros(count)
    if dice.chance(0.25):
        starts = dice.integers(0, count, 1 + int(count / story.hold / dice.scale(1, 20)))
        starts = (
            np.flatnonzero(np.diff(signal.label == STEADY, prepend=False) & (dice.random(count) < 0.5))
            if dice.chance(0.3)
            else starts
        )
        pauses[starts] = dice.scale(story.window + 60, 1e4)
        for start in starts:
            kept[start : start + int(story.hold * dice.random() * dice.chance(0.6))] = False
    if dice.chance(0.12) and story.window > 25:
        kept &= dice.random(count) < dice.uniform(0.6, 1) * np.exp(
            dice.uniform(0, 0.6) * dice.wander(count, 3 * story.hold)
        )
    kept[:20] = True
    jitter = dice.uniform(-0.5, 0.5, count) * dice.scale(0.01, 0.9) * dice.chance(0.3)
    times: Times = ((rows + np.cumsum(pauses) + jitter) * period).astype(np.int64)
    return signal._replace(times=times).select(kept)
