"""A random process with what its user gives, and its true states."""

from typing import NamedTuple

import numpy as np

from steadywatch.detectors.durations import DAY, SECOND
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.tuning import LONGEST_BEAT, WINDOW_PERIODS
from steadywatch.sim.fitting import moves
from steadywatch.sim.fitting.arguable import unscore_the_arguable
from steadywatch.sim.fitting.delivery import add_faults, add_wild_stretch, delivered, logged, with_history
from steadywatch.sim.fitting.draws import Dice, lagged
from steadywatch.sim.fitting.noise import disturb, plain_noise
from steadywatch.sim.fitting.states import Told, mark_steps, true_states
from steadywatch.sim.fitting.story import Story, tell
from steadywatch.sim.signals import MOVES, Recipe
from steadywatch.sim.truth import TRANSIENT_RANGE, Signal

LONGEST = 400_000  # samples


class Case(NamedTuple):
    signal: Signal
    options: TagOptions


class RowSignal(NamedTuple):
    """A signal whose times are its rows. `window` and `hold` are in samples, and `noise` is a deviation."""

    signal: Signal
    told: Told
    window: int
    hold: float
    noise: float
    longest_period: int = DAY


def draw_case(seed: int) -> Case:
    dice = Dice(seed)
    # How long a tag has been watched says nothing about its time scale.
    slow = dice.chance(0.055)
    count = int(dice.scale(20_000, LONGEST) if dice.chance(0.25 if slow else 0.005) else dice.scale(400, 25_000))
    hold = dice.scale(2000, 40_000) if slow else dice.scale(30, 2500)
    draft = _by_the_window(dice, count) if dice.chance(0.12) else _by_the_plot(dice, hold, count)
    signal, told, window = draft[:3]
    add_faults(dice, signal, draft.noise, window)
    period = int(dice.scale(SECOND // 100, min(draft.longest_period, 300 * DAY // window)))
    signal = logged(dice, with_history(dice, signal, window, count), window, draft.hold, period)
    tolerance = Tolerance(told.tolerance) if told.tolerance else None
    return Case(signal, TagOptions(window * period if told.window else None, tolerance, foresee=False))


def _by_the_plot(dice: Dice, hold: float, count: int) -> RowSignal:
    """Its states are those that an engineer would mark on its plot."""
    story = tell(dice, hold, int(min(hold * dice.scale(2.5, 30), max(count, 3 * hold))))
    plain = dice.chance(0.4 if story.plot == "cycling" else 0.15)
    offset = _offset(dice, story)
    noise = plain_noise(dice, story) if plain else disturb(dice, story, offset)
    usual = float(np.median(noise.deviation))
    mode = dice.pick({"nothing": 6, "window": 7 if plain else 3.5, "tolerance": 2 if plain else 1})
    told = Told(mode == "window", usual * dice.scale(0.3, 40) if mode == "tolerance" else 0.0)
    coarseness = min(usual * dice.scale(0.5, 10), 0.12 * (offset if story.plot == "calm" else 1)) * dice.chance(0.3)
    values = offset + story.clean + noise.quick + noise.slow
    if offset == 0 and dice.chance(0.6):  # a meter's low-flow cut-off
        values[np.abs(story.clean) < 0.005] = 0
        values = lagged(values, dice.scale(0.3, 2)) if dice.chance(0.3) else values
    signal = Signal(np.arange(len(values)), values, story.clean, *true_states(story, noise, told, coarseness))
    signal = delivered(dice, signal, story.window, coarseness)
    unscore_the_arguable(signal, story, noise, offset)
    first = int(dice.uniform(0, 0.5) * story.parts[0].end) * dice.chance(0.5)
    signal = signal.select(slice(first, first + count))
    # Pulses on a slower timer have rests that count as plateaus.
    beats = any(part.shape is moves.pulses for part in story.parts)
    longest_period = moves.FEWEST_PULSES * LONGEST_BEAT // len(values) if beats else DAY
    return RowSignal(signal, told, story.window, hold, usual, longest_period)


def _by_the_window(dice: Dice, count: int) -> RowSignal:
    """Plain noise and a given window: its states are the exact rule's, with a tolerance of a few deviations."""
    window, smallest = int(dice.scale(15, 250)), dice.scale(4.5, 12)
    recipe = Recipe(
        moves=tuple(move for move in MOVES if dice.chance(0.6)) or ("ramp",),
        samples=max(min(window * 60, count), 12 * window),
        window=window,
        level=dice.scale(20, 5000),
        sizes=(smallest, smallest * dice.scale(1.3, 10)),
        plateaus=(1.2, dice.scale(3, 20)),
        noise=dice.scale(0.2, 0.55),
        correlation=dice.uniform(0, 0.9) * dice.chance(0.5),
    )
    signal = recipe.generate(int(dice.integers(1 << 32)))._replace(times=np.arange(recipe.samples))
    mark_steps(signal.label, signal.clean, np.True_, TRANSIENT_RANGE, window / WINDOW_PERIODS)
    signal = delivered(dice, signal, window, dice.uniform(0.2, 1.1) * dice.chance(0.2))
    for _ in range(dice.pick({0: 3, 2: 1})):
        add_wild_stretch(dice, signal, window)
    return RowSignal(signal, Told(window=True), window, 4 * window, recipe.noise)


def _offset(dice: Dice, story: Story) -> float:
    if story.plot == "calm":
        return 1.0
    # An irregular swing that is small beside the reading passes for noise, unless larger moves give a scale.
    if story.parts[0].shape in moves.LASTING and story.plot in ("moving", "cycling"):
        largest = 25 if story.parts[0].shape is moves.oscillation else 3
        return dice.scale(0.3, largest) * dice.chance(0.85)
    match dice.pick({"zero": 2.5, "small": 2.5, "large": 3.5, "huge": 0.2, "centred": 0.7}):
        case "zero":
            return 0.0
        case "small":
            return dice.scale(0.02, 1)
        case "large":
            return dice.scale(1, 60)
        case "huge":
            return dice.scale(60, 1e4)
    return -dice.random()
