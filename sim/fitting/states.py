"""The true states of a random process, as an engineer would mark them on its plot. What is arguable is not scored."""

from typing import NamedTuple

import numpy as np

from steadywatch.detectors.blocks import Values
from steadywatch.detectors.events import STEADY, TRANSIENT
from steadywatch.detectors.tuning import SHORTEST_TICKS, WINDOW_PERIODS
from steadywatch.sim.fitting import moves
from steadywatch.sim.fitting.noise import DrawnNoise
from steadywatch.sim.fitting.story import Episode, Story
from steadywatch.sim.truth import UNSCORED, Codes, Mask, local_range

CLEAR_SHARE, CLEAR_NOISES = 0.04, 4.5  # a move of less is not scored
STEP_TICKS, STEP_MARGIN = 3, 5  # a step is transient this far to either side, so that a whole cell shows it


class Told(NamedTuple):
    """What the user gives: the story's window, a tolerance, or neither."""

    window: bool = False
    tolerance: float = 0.0


def true_states(story: Story, noise: DrawnNoise, told: Told, coarseness: float) -> tuple[Codes, Codes]:
    """Live and final. `coarseness` is the sensor's step."""
    clean, window, tolerance = story.clean, story.window, told.tolerance
    live, final = np.full((2, len(clean)), UNSCORED, np.uint8)
    sigma = np.hypot(noise.deviation, coarseness / 3)
    clear = np.maximum(5 * tolerance or CLEAR_SHARE, CLEAR_NOISES * sigma)
    calm_since, steps = 0, np.zeros(len(clean), bool)
    for part in story.parts:
        kind, start, end, _ = part
        if kind == "move":
            steps[max(start - window, 0) : end + window] |= part.shape in moves.CHANGES
            calm_since = _mark_move(
                story, part, float(clear[start:end].mean()), tolerance, sigma, noise.plain, live, final
            )
        elif kind == "vague":
            calm_since = end
        elif tolerance and noise.deviation[start:end].mean() > 2.3 * tolerance:
            live[start:end] = final[start:end] = TRANSIENT
        elif not tolerance or _keeps_within(noise, part, tolerance):
            wait = window if told.window else max(min(window, (end - calm_since) * 2 // 3), SHORTEST_TICKS)
            if start == 0 or end - calm_since > max(1.15 * wait, 0.5 * window):
                final[calm_since:end], live[calm_since + wait * (start > 0) : end] = STEADY, STEADY
            elif told.window and end - calm_since < 0.7 * window and end < len(clean):
                final[start:end] = TRANSIENT
    tick = window / WINDOW_PERIODS if told.window else 1.0
    marked = _near(final == TRANSIENT, window) | steps
    mark_steps(final, clean, marked, 0.8 * clear, tick)
    # A move that still lies in the window is no steady state. With none given, that is at least a few samples.
    reach = window if told.window else max(min(window // 4, WINDOW_PERIODS), SHORTEST_TICKS // 2)
    live[marked & (local_range(clean, reach, (reach - 1) // 2) > 1.3 * clear)] = TRANSIENT
    return live, final


def mark_steps(final: Codes, clean: Values, where: Mask | np.bool_, height: Values | float, tick: float) -> None:
    sharp = where & (local_range(clean, max(int(3 * tick), 2) + 1) > height)
    final[_near(sharp, STEP_MARGIN * tick) & (final == STEADY)] = UNSCORED
    final[_near(sharp, STEP_TICKS * tick)] = TRANSIENT


def _near(marks: Mask, reach: float) -> Mask:
    return marks | (local_range(marks.astype(float), 2 * int(reach) + 1) > 0)


def _keeps_within(noise: DrawnNoise, hold: Episode, tolerance: float) -> bool:
    rows = slice(hold.start, hold.end)
    return bool(noise.deviation[rows].mean() < 0.8 * tolerance and np.ptp(noise.slow[rows]) < 1.5 * tolerance)


def _mark_move(
    story: Story, move: Episode, clear: float, tolerance: float, sigma: Values, plain: bool, live: Codes, final: Codes
) -> int:
    """Returns where its tail has died away."""
    _, start, end, shape = move
    course = story.clean[start:end]
    before, after = story.clean[max(start - 1, 0)], story.clean[min(end, len(story.clean) - 1)]
    size, noise = np.ptp(np.r_[before, course]), float(sigma[start:end].mean())
    if size < tolerance:
        live[start:end] = final[start:end] = STEADY
        return start
    gone, left = np.abs(course - before), np.abs(course - after)
    # A move must be a good share of the span and well out of the noise; or, if small, quick and far out of it.
    large = size > (
        clear
        if tolerance
        else max(0.3 if shape in moves.LASTING else 0.15, (9 if shape in moves.UPSETS and not plain else 6) * noise)
    )
    quickest = local_range(np.r_[before, course], story.window).max()
    if large or (shape not in moves.LASTING and quickest > max(clear, 10 * noise)):
        margin, size = max(2 * noise, 1.5 * tolerance), size / 4 if plain else size
        first, last = (
            _first(gone > max(0.05 * size, margin)),
            len(course) - _first(left[::-1] > max(0.1 * size, margin)),
        )
        seen = max(
            _first(gone > max(0.08 * size, 3.5 * noise, 2.5 * tolerance)),
            first + min(story.window // 4, len(course) // 4),
        )
        if shape is moves.pulses:  # one pulse is an upset: only their return makes the rests transient
            first = seen = len(course) * 2 // 5
        # Where a move all but pauses for long, it is arguable.
        brisk = local_range(course, len(course) // 4 + 2) > 0.06 * size
        final[start + first : start + last][brisk[first:last]] = TRANSIENT
        live[start + seen : start + last][brisk[seen:last]] = TRANSIENT
    settled = max(0.4 * noise, tolerance / 2 or min(0.005 if plain else 0.015, 0.03 * size))
    return end - (_first(left[::-1] > settled) if shape in moves.CHANGES or shape is moves.recovery else 0)


def _first(marks: Mask) -> int:
    return int(marks.argmax()) if marks.any() else len(marks)
