"""What a sensor, a historian and a logger do to a process on its way. Lengths are in samples."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.events import STEADY
from steadywatch.detectors.tuning import TINY
from steadywatch.sim.fitting.draws import Dice, lagged
from steadywatch.sim.truth import UNSCORED, Mask, Signal, join, local_range


def delivered(dice: Dice, signal: Signal, window: int, coarseness: float) -> Signal:
    """Through a filter, a converter and a historian. The edges that those smear aren't scored."""
    values, clean = signal.values, signal.clean
    every, rows = 0, np.arange(len(values))
    way = dice.pick(
        {"plain": 7.1, "filtered": 0.6, "averaged": 0.5, "held": 1.1, "interpolated": 0.7, "compressed": 0.8}
    )
    if way not in ("plain", "compressed"):
        every = int(dice.scale(2, max(window / 4, 2.1)))
    if way == "filtered":
        values = lagged(values, every / 4)
    if way == "averaged":  # as the engine does for a totaliser's rate or a cycle's mean
        every = max(int(window * dice.uniform(0.1, 0.3)), 2)
        values = uniform_filter1d(values, every, mode="nearest")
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
        bends = (
            np.abs(np.diff(lagged(clean, 1), 2, prepend=clean[0], append=clean[-1])) ** 0.5
            / dice.scale(0.02, 0.1)
            / max(np.ptp(clean), 1) ** 0.5
        )
        passed = np.cumsum(
            bends + dice.exponential(1 / dice.scale(5, 3 * window), len(rows)) * (dice.random(len(rows)) < 0.05) * 20
        )
        knots = np.flatnonzero(np.diff(np.floor(passed), prepend=-1))
        values = np.interp(rows, knots, lagged(values, 3)[knots] if dice.chance(0.5) else values[knots])
    for states in (signal.live, signal.label):
        states[local_range(states.astype(float), 2 * every + 1) > 0] = UNSCORED
    return signal._replace(values=values)


def add_faults(dice: Dice, signal: Signal, noise: float, window: int) -> None:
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
        add_wild_stretch(dice, signal, window)


def add_wild_stretch(dice: Dice, signal: Signal, window: int) -> None:
    start, length = int(dice.integers(len(signal.values))), int(dice.scale(4, window * (5 if dice.chance(0.3) else 1)))
    size = dice.sign() * np.ptp(signal.values) * dice.scale(1, 100 if dice.chance(0.6) else 1e7) * dice.chance(0.6)
    values = signal.values[start : start + length]
    values[:] = np.clip(size, -1e12, 1e12) * (1 + dice.scale(1e-4, 5) * dice.standard_normal(len(values)))
    signal.label[max(start - 9, 0) : start + length + 9] = UNSCORED
    signal.live[start : start + length + window] = UNSCORED


def with_history(dice: Dice, signal: Signal, window: int, count: int) -> Signal:
    """The same story again, for about `count` samples in all: as separate runs, or one straight after the other."""
    length = len(signal.times)
    runs, pause = max(round(count / length), 1), int(dice.scale(window + 60, 1e4)) * dice.chance(0.5)
    if runs > 1 and not pause:
        signal.live[: 2 * window] = signal.label[:20] = signal.label[-20:] = UNSCORED
    times = (np.arange(length) + (length + pause) * np.arange(runs)[:, None]).ravel()
    return join([signal] * runs)._replace(times=times)


def _by_exception(dice: Dice, values: Values, window: int) -> Mask:
    """A historian keeps a reading that has left its band, and one now and then."""
    band = np.abs(np.diff(values)).mean() * dice.scale(1, 10) + TINY
    longest = int(dice.scale(2, window / 4))
    left = np.diff(np.floor(values / band), prepend=np.nan) != 0
    return np.asarray(left | (np.arange(len(values)) % longest == 0))


def _at_two_rates(dice: Dice, count: int, window: int) -> Mask:
    """Someone has changed the logger's interval."""
    slow = dice.wander(count, count / dice.scale(1, 10), 3) > 0
    return np.asarray(~slow | (np.arange(count) % int(dice.scale(2, window / 4)) == 0))


def logged(dice: Dice, signal: Signal, window: int, hold: float, period: int) -> Signal:
    """With its times: even, jittery or thinned out, and with gaps."""
    rows, count = signal.times, len(signal.times)
    kept, pauses = np.ones(count, bool), np.zeros(count)
    if dice.chance(0.25):
        starts = dice.integers(0, count, 1 + int(count / hold / dice.scale(1, 20)))
        starts = (
            np.flatnonzero(np.diff(signal.label == STEADY, prepend=False) & (dice.random(count) < 0.5))
            if dice.chance(0.3)
            else starts
        )
        pauses[starts] = dice.scale(window + 60, 1e4)
        for start in starts:
            kept[start : start + int(hold * dice.random() * dice.chance(0.6))] = False
    if dice.chance(0.12) and window > 25:
        kept &= dice.random(count) < dice.uniform(0.6, 1) * np.exp(dice.uniform(0, 0.6) * dice.wander(count, 3 * hold))
    elif dice.chance(0.1) and window > 25:
        kept &= _by_exception(dice, signal.values, window) if dice.chance(0.6) else _at_two_rates(dice, count, window)
    kept[:20] = True
    jitter = dice.uniform(-0.5, 0.5, count) * dice.scale(0.01, 0.9) * dice.chance(0.3)
    times: Times = ((rows + np.cumsum(pauses) + jitter) * period).astype(np.int64)
    return signal._replace(times=times).select(kept)
