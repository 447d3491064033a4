"""What lies on a process and is no move: noise of every colour, wander, ripple, creep and blips."""

from typing import NamedTuple

import numpy as np

from steadywatch.detectors.blocks import Values
from steadywatch.sim.fitting import moves
from steadywatch.sim.fitting.draws import Dice
from steadywatch.sim.fitting.story import Story


class DrawnNoise(NamedTuple):
    """`quick` averages out within a window, and `slow` doesn't. `deviation` is that of both, at each sample.

    `regular` is the part of them that is ripple or creep.
    """

    quick: Values
    slow: Values
    deviation: Values
    regular: Values
    plain: bool = False


def disturb(dice: Dice, story: Story, offset: float) -> DrawnNoise:
    """`offset` is the reading at the story's zero."""
    count, lengths = len(story.clean), [part.end - part.start for part in story.parts]
    if dice.chance(0.1 if story.plot == "calm" else 0.02):
        return _last_digit(dice, story)
    quick, slow, ripple = _steady_noise(dice, story, offset)
    deviation = np.full(count, np.hypot(quick.std(), slow.std()))
    if story.plot != "calm" and dice.chance(0.3):
        # Another regime has another noise: the plant is idle, or runs on another pump.
        other, levels = _steady_noise(dice, story, offset), story.clean[[part.start for part in story.parts]]
        which = np.abs(levels) < dice.uniform(0.02, 0.5) if dice.chance(0.5) else dice.random(len(lengths)) < 0.4
        there, share = np.repeat(which, lengths), dice.scale(0.02, 1)
        quick, slow = np.where(there, share * other[0], quick), np.where(there, share * other[1], slow)
        deviation[there] = share * np.hypot(other[0].std(), other[1].std())
    gain = _gain(dice, story, lengths)
    if dice.chance(0.42):
        quick += _blips(dice, story, float(np.median(deviation)))
    creep = _creep(dice, story)
    return DrawnNoise(gain * quick, gain * slow + creep, gain * deviation, gain * ripple + creep)


def plain_noise(dice: Dice, story: Story) -> DrawnNoise:
    """A good sensor on a well-kept rig, or a calculated value: with nothing to hide behind, a small move shows."""
    count, nothing = len(story.clean), np.zeros(len(story.clean))
    largest = 0.11 if story.plot == "cycling" else 0.03
    size = largest * dice.scale(0.1 if story.plot == "cycling" else 0.005, 1) * dice.chance(0.88)
    quick = dice.wander(count, dice.scale(0.7, 5)) if dice.chance(0.3) else dice.standard_normal(count)
    return DrawnNoise(size * quick, nothing, np.full(count, size), nothing, plain=True)


def _last_digit(dice: Dice, story: Story) -> DrawnNoise:
    """A coarse sensor that seldom changes by its one step, and a historian that draws a line to each change."""
    count, step = len(story.clean), dice.scale(2e-4, 5e-3 if story.plot == "calm" else 0.02)
    knots = np.arange(0, count + story.window * 2, dice.scale(2, story.window * 2))
    changes = dice.random(len(knots)) < dice.scale(0.03, 0.5)
    walk = (
        np.cumsum(changes) % 2
        if dice.chance(0.7)
        else np.cumsum(changes * dice.choice((-1, 1), len(knots))).clip(-1, 1)
    )
    slow, nothing = step * np.interp(np.arange(count), knots, walk), np.zeros(count)
    return DrawnNoise(nothing, slow, np.full(count, step / 2), nothing)


def _steady_noise(dice: Dice, story: Story, offset: float) -> tuple[Values, Values, Values]:
    """The quick, the slow, and the ripple among the quick."""
    count, window = len(story.clean), story.window
    # The largest deviation that an engineer passes as noise, if it is white, has a rhythm, or is slow.
    white, rhythmic, slowest = 0.09, 0.045, 0.025
    if story.plot == "calm":
        white, rhythmic, slowest = 0.25 * offset, 0.025 * offset, 0.01 * offset
    size = white * dice.scale({"restless": 0.08, "plant": 0.02}.get(story.plot, 0.004), 1)
    size *= dice.scale(0.005, 1) if story.plot == "calm" and dice.chance(0.4) else 1
    quick, slow, ripple = dice.scatter(count) * size, np.zeros(count), np.zeros(count)
    colour = dice.pick({"white": 1 if story.plot == "restless" else 2, "coloured": 4, "pink": 4})
    if colour == "coloured":
        memory = dice.scale(0.7, max(window / 2, 2))
        wander = min(size, white / max(memory / 4, 1) ** 0.3) * dice.wander(count, memory, int(dice.integers(1, 4)))
        quick = dice.scale(0.01, 1) * quick + wander
    if colour == "pink":
        memories = np.geomspace(dice.scale(0.7, max(window / 4, 1)), dice.scale(window / 2, story.hold), 4)
        shares = memories ** dice.uniform(-0.4, 0.5) * dice.lognormal(0, 0.4, 4)
        quick, order = dice.scale(0.01, 0.7) * quick, int(dice.integers(1, 3))
        for memory, share in zip(memories, size * shares / np.linalg.norm(shares), strict=True):
            (quick if memory < window / 4 else slow)[:] += min(share, slowest) * dice.wander(count, memory, order)
    elif dice.chance(0.55):
        memory = dice.scale(window / 4, max(story.hold, window))
        slow += min(size * dice.scale(0.1, 3), slowest * dice.scale(0.3, 1)) * dice.wander(
            count, memory, int(dice.integers(1, 3))
        )
    if dice.chance(0.45 if story.plot == "calm" else 0.28):
        period = dice.scale(2, window) if dice.chance(0.65) else dice.scale(window, max(story.hold / 2, window))
        strength = 1 + dice.uniform(0, 0.5) * dice.chance(0.5) * dice.wander(count, 3 * period)
        rhythmic /= np.clip(period / 15, 0.6, None) ** 0.75 if story.plot == "calm" else 1
        ripple = min(size * dice.scale(0.5, 20), rhythmic) * 1.4 * strength * dice.wave(count, period)
    return quick + ripple, slow, ripple


def _gain(dice: Dice, story: Story, lengths: list[int]) -> Values:
    """Noise grows with the level, differs from hold to hold, or comes and goes."""
    if dice.chance(0.03):  # a set point, or a calculated value
        return np.zeros(len(story.clean))
    gain = np.ones(len(story.clean))
    if story.plot != "calm" and dice.chance(0.35):
        gain = np.minimum(dice.scale(0.01, 0.6) + np.abs(story.clean), 1.2)
    if dice.chance(0.3):
        gain *= np.repeat(np.minimum(dice.lognormal(-0.2, dice.uniform(0.2, 1), len(lengths)), 1.8), lengths)
    if dice.chance(0.3):
        gain *= np.exp(dice.uniform(0.1, 0.5) * dice.wander(len(gain), story.hold * dice.scale(0.1, 3)) - 0.1)
    return gain


def _creep(dice: Dice, story: Story) -> Values:
    """A hold drifts, or is trimmed, by a per cent or so of the span."""
    rates, size = np.zeros(len(story.clean)), dice.scale(0.002, 0.018) * dice.chance(0.55)
    size *= dice.scale(0.01, 0.25) if story.plot == "calm" else 1
    for kind, start, end, _ in story.parts:
        if kind == "hold" and size:
            course = dice.pick({moves.ramp: 3, moves.lag: 3, moves.step: 1})(dice, end - start)
            first = int(dice.integers(start, end)) if len(course) <= 3 else start
            steps = np.diff(course, prepend=0)[: end - first]
            rates[first : first + len(steps)] = size * np.clip(dice.normal(), -1.8, 1.8) * steps
    return np.cumsum(rates)


def _blips(dice: Dice, story: Story, deviation: float) -> Values:
    """Brief excursions, a few times the noise or a small share of the span, that end no plateau.

    They come at random, or on a timer: a probe cleans itself, or a filter is washed.
    """
    count, way = len(story.clean), dice.sign() * dice.chance(0.6)
    blips, longest = np.zeros(count), max(story.window / 4, 5)
    size = min(deviation * dice.scale(2, 15), 0.3 if story.plot == "calm" else 0.22)
    if dice.chance(0.35):
        starts = np.arange(0, count, max(story.window * dice.scale(0.4, 3), count / 150, 12)).astype(int)
        longest = min(longest, count / len(starts) / 3)
    else:
        starts = dice.integers(0, count, min(1 + int(count / story.window / dice.scale(0.7, 20)), 300))
    for start in starts:
        course = moves.recovery(dice, int(dice.scale(2, longest)) + 1)[: count - start]
        blips[start : start + len(course)] += (way or dice.sign()) * size * dice.scale(0.3, 1) * course
    return blips
