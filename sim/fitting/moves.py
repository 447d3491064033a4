"""The shapes of moves, over `count` samples. A change goes from 0 to 1, and an upset from 0 back to 0."""

from collections.abc import Callable

import numpy as np

from steadywatch.detectors.blocks import Values
from steadywatch.sim.fitting.draws import Dice, lagged

Shape = Callable[[Dice, int], Values]

FEWEST_PULSES = 10


def _progress(count: int) -> Values:
    return np.arange(1, count + 1) / count


def step(dice: Dice, _count: int) -> Values:
    return _progress(dice.pick({1: 3, 2: 1, 3: 1}))


def ramp(_dice: Dice, count: int) -> Values:
    return _progress(count)


def lag(dice: Dice, count: int) -> Values:
    rate = dice.uniform(3, 8)
    return np.asarray(np.expm1(-rate * _progress(count)) / np.expm1(-rate))


def two_lags(dice: Dice, count: int) -> Values:
    """Most of the way quickly, and then a long tail: a wall that soaks through."""
    slow, quick = dice.scale(0.03, 0.5), dice.scale(10, 100)
    first: Values = np.expm1(-quick * _progress(count)) / np.expm1(-quick)
    return slow * lag(dice, count) + (1 - slow) * first


def s_curve(dice: Dice, count: int) -> Values:
    u, rate = _progress(count), dice.uniform(5, 10)
    course = u * u * (3 - 2 * u) if dice.chance(0.5) else 1 - (1 + rate * u) * np.exp(-rate * u)
    return np.asarray(course / course[-1])


def bend(dice: Dice, count: int) -> Values:
    """A ramp that speeds up or slows down, and then stops short."""
    delay = dice.scale(0.01, 1)
    course = _progress(count) ** dice.scale(0.4, 3) if dice.chance(0.6) else np.log1p(_progress(count) / delay)
    return np.asarray(course / course[-1])


def ringing(dice: Dice, count: int) -> Values:
    u = _progress(count)
    rings = np.exp(-dice.uniform(3.5, 6) * u) * np.cos(2 * np.pi * dice.scale(0.7, 7) * u)
    share = dice.scale(0.15, 1) if dice.chance(0.5) else 1.0
    return np.asarray(1 - share * rings - (1 - share) * np.exp(-dice.scale(10, 50) * u))


def kick(dice: Dice, count: int) -> Values:
    """It overshoots, or starts the wrong way, and then creeps in."""
    u = _progress(count)
    quick = np.exp(-dice.scale(12, 80) * u)
    return np.asarray(1 - quick + dice.sign() * dice.scale(0.1, 2) * (np.exp(-5 * u) - quick) * (1 - u))


def stairs(dice: Dice, count: int) -> Values:
    """A ramp by hand: uneven stages, with pauses too short to be holds."""
    stages = int(dice.integers(3, 25))
    heights = np.cumsum(dice.exponential(size=stages) + 0.3)
    course = (heights / heights[-1])[np.minimum((_progress(count) * stages).astype(int), stages - 1)]
    return lagged(np.r_[0, course], max(count / stages * dice.scale(0.05, 1), 0.1))[1:]


def hump(dice: Dice, count: int) -> Values:
    return np.asarray(np.abs(np.sin(np.pi * _progress(count) ** dice.scale(0.4, 2))) ** dice.scale(0.8, 2))


def recovery(dice: Dice, count: int) -> Values:
    """Away and back, each in a shape of its own."""
    away = max(int(count * dice.scale(0.02, 0.9)), 1)
    out, back = (dice.pick({ramp: 1, lag: 2, s_curve: 1, bend: 1}) for _ in range(2))
    return np.concatenate([out(dice, away), 1 - back(dice, max(count - away, 1))])


def oscillation(dice: Dice, count: int) -> Values:
    period = max(count / dice.scale(1.5, 150), dice.scale(2.1, 12))
    period = dice.scale(2, 5) if dice.chance(0.12) else period
    course = dice.wave(count, period) / 2 + (0.5 if dice.chance(0.3) else 0.0)
    return course * (1 - dice.uniform(0, 0.6) * dice.chance(0.4) * _progress(count))


def turmoil(dice: Dice, count: int) -> Values:
    memory = max(count / dice.scale(4, 80), 2.5)
    course = dice.wander(count, memory, int(dice.integers(1, 4)))
    return np.asarray(course / np.ptp(np.r_[0, course]) * np.sin(np.pi * _progress(count) * 0.999) ** 0.25)


def switching(dice: Dice, count: int) -> Values:
    """A pump that cuts in and out, or a set point that hops."""
    dwell = max(min(count / dice.scale(8, 200), 20), 1)
    spell = np.cumsum(dice.random(count) < 1 / dwell) if dice.chance(0.7) else np.arange(count) // int(dwell)
    levels = dice.random(spell[-1] + 1)
    return np.asarray(((levels < dice.uniform(0.25, 0.75)) * 1.0 if dice.chance(0.6) else levels)[spell])


def pulses(dice: Dice, count: int) -> Values:
    """A feed or a purge, on a timer."""
    period = max(count / dice.scale(FEWEST_PULSES, 60), 8)
    starts = np.arange(0, count, period)
    starts = (starts + period * dice.uniform(0, 0.1) * dice.random(len(starts))).astype(int)
    length = max(period * dice.scale(0.02, 0.25), 1)
    age = np.arange(count) - starts[np.maximum(starts.searchsorted(np.arange(count), "right") - 1, 0)]
    course = ((age >= 0) & (age < length)) * 1.0
    course = lagged(np.r_[0, course], dice.scale(0.2, 3) * length)[1:] if dice.chance(0.4) else course
    return np.asarray(course / max(course.max(), 0.01))


CHANGES: dict[Shape, float] = {
    step: 2.5,
    ramp: 2,
    lag: 2.5,
    two_lags: 1,
    s_curve: 1.5,
    bend: 1,
    ringing: 1,
    kick: 0.7,
    stairs: 0.4,
}
UPSETS: dict[Shape, float] = {hump: 2, recovery: 3, oscillation: 2, turmoil: 2, switching: 0.6, pulses: 0.3}
LASTING = oscillation, turmoil, switching, pulses
