"""A process before any noise: holds, moves, and stretches that are neither. Its span is 1, or 0 if it never moves."""

from typing import Literal, NamedTuple

import numpy as np

from steadywatch.detectors.blocks import Values
from steadywatch.sim.fitting import moves
from steadywatch.sim.fitting.draws import Dice

Kind = Literal["hold", "move", "vague"]
Plot = Literal["rig", "plant", "restless", "calm", "moving", "cycling"]

# rig: from level to level. plant: one working level, with upsets and stops. restless: natural, seldom calm.
PLOTS: dict[Plot, float] = {"rig": 4.2, "plant": 2.2, "restless": 1.6, "calm": 1.6, "moving": 0.85, "cycling": 1.4}


class Episode(NamedTuple):
    kind: Kind
    start: int
    end: int
    shape: moves.Shape | None = None


class Story(NamedTuple):
    """`window` is how long it must hold for an engineer to call it steady, and `hold` how long it usually does."""

    plot: Plot
    clean: Values
    parts: list[Episode]
    hold: float
    window: int


def _cycling(dice: Dice, hold: float, count: int, window: int) -> Story:
    """It never rests, from its first sample on or after one hold."""
    shape = dice.pick({moves.oscillation: 4, moves.pulses: 1.5, moves.switching: 2})
    start, course = int(hold) * dice.chance(0.4), shape(dice, count)
    parts = [Episode("hold", 0, start)] * (start > 0) + [Episode("move", start, start + count, shape)]
    return Story("cycling", np.r_[np.zeros(start), course / (np.ptp(course) or 1)], parts, hold, window)


def tell(dice: Dice, hold: float, count: int) -> Story:
    """About `count` samples."""
    plot, window = dice.pick(PLOTS), int(max(hold * dice.scale(0.08, 0.5), dice.uniform(8, 16)))
    if plot == "calm":
        return Story(plot, np.zeros(count), [Episode("hold", 0, count)], hold, window)
    if plot == "cycling":
        return _cycling(dice, hold, count, window)
    pace = dice.scale(0.3, 4) if plot == "restless" else dice.scale(0.03, 2)
    # Each process has its habits.
    changes, upsets = (
        {shape: w * dice.gamma(0.4) + 1e-9 for shape, w in it.items()} for it in (moves.CHANGES, moves.UPSETS)
    )
    upset_share = {"rig": 0.3 * dice.random() ** 2, "plant": dice.uniform(0.4, 1), "restless": 0.35, "moving": 0.4}[
        plot
    ]
    vague_share = dice.uniform(0.2, 0.6) if plot == "restless" else dice.uniform(0, 0.3) * dice.chance(0.4)
    climbing, stops, smallest = dice.chance(0.15), dice.uniform(0, 0.4) * dice.chance(0.5), dice.scale(0.06, 0.6)
    parts: list[Episode] = []
    courses, home, variety = [], dice.uniform(0.3, 1), dice.uniform(0.3, 1.2)
    level = home if plot == "plant" else 0.0 if dice.chance(0.4) else dice.random()
    kind: Kind = "hold" if plot != "moving" and dice.chance(0.75) else "move"
    while (start := parts[-1].end if parts else 0) < count:
        shape = None
        if kind == "hold":
            course = np.full(
                int(max(min(hold * dice.lognormal(0, variety), count), window * dice.uniform(0.3, 2.5))), level
            )
        elif kind == "vague":
            length = int(hold * dice.scale(0.3, 3))
            course = level + dice.scale(0.05, 0.35) * moves.turmoil(dice, length)
        else:
            length = int(
                count / dice.scale(0.7, 5)
                if plot == "moving"
                else np.clip(hold * pace * dice.lognormal(0, 0.7), 6, count)
            )
            size = dice.scale(smallest, 1) * (1 if climbing else dice.sign())
            if upset := dice.chance(upset_share):
                shape = dice.pick(upsets)
                lasting = shape in moves.LASTING
                length = max(length, int(hold * dice.scale(0.5, 4)), 30) if lasting else length
                size = np.copysign(max(abs(size), dice.uniform(0.3, 1)), size) if lasting else size
            else:
                shape = dice.pick(changes)
                if plot == "plant" and level != home and dice.chance(0.8):
                    size = home - level
                elif level and not climbing:
                    size = -level if dice.chance(stops) else -size if not 0 <= level + size <= 1.2 else size
            course = shape(dice, length)
            if upset and plot != "plant" and dice.chance(0.4):
                course = course + dice.uniform(-0.7, 0.7) * moves.ramp(dice, len(course))
            if len(course) > 20 and dice.chance(0.8 if plot == "restless" else 0.25):
                course = course + dice.scale(0.03, 0.5) * moves.turmoil(dice, len(course))
            course = level + size * course
            level = 0.0 if size == -level and not upset else level + (0 if upset else size)
            level = course[-1] if abs(course[-1] - level) > 0.02 and not (upset and plot == "plant") else level
        courses.append(course)
        parts.append(Episode(kind, start, start + len(course), shape))
        again = plot == "moving" or (kind == "move" and dice.chance(0.4 if plot == "restless" else 0.12))
        kind = (
            "move"
            if again
            else "vague"
            if kind != "vague" and dice.chance(vague_share)
            else "move"
            if kind == "hold"
            else "hold"
        )
    clean = np.concatenate(courses)
    return Story(plot, clean / (np.ptp(clean) or 1), parts, hold, window)
