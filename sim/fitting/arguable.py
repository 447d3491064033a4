"""Until a larger move has given a scale, only the reading itself says whether a swing or a drift is large.

Between plainly small and plainly large, no state is scored: such examples would only contradict each other.
"""

import numpy as np

from steadywatch.detectors.blocks import Values
from steadywatch.sim.fitting import moves
from steadywatch.sim.fitting.noise import DrawnNoise
from steadywatch.sim.fitting.story import Episode, Story
from steadywatch.sim.truth import UNSCORED, Signal


def unscore_the_arguable(signal: Signal, story: Story, noise: DrawnNoise, offset: float) -> None:
    """`offset` is the reading at the story's zero."""
    seen = np.maximum.accumulate(story.clean) - np.minimum.accumulate(story.clean)
    for part in story.parts:
        rows = slice(part.start, part.end)
        if part.kind == "hold":
            arguable = _looks_restless(signal.values[rows], noise.regular[rows], seen[part.start])
        else:
            course = offset + story.clean[rows]
            arguable = seen[part.start] < np.ptp(course) < _smallest_move(part, course, noise) * abs(course.mean())
        if arguable:
            signal.live[rows] = signal.label[rows] = UNSCORED


def _looks_restless(values: Values, regular: Values, span_seen: float) -> bool:
    """Whether only the moves that are yet to come would make a hold's ripple, creep or smooth wander look small."""
    level, deviation = abs(values.mean()), values.std()
    if span_seen >= 5 * deviation:
        return False
    roughness, rhythmic = np.diff(values).std() / deviation, regular.std() > 0.8 * deviation
    smooth = roughness < 0.55 or np.mean(np.diff(values) == 0) > 0.7
    idle = level < 2 * deviation and roughness > 0.4 and not rhythmic
    largest = 0.008 + 0.025 * roughness if rhythmic else 0.025 if smooth else 1
    return bool(not idle and deviation > largest * level)


def _smallest_move(part: Episode, course: Values, noise: DrawnNoise) -> float:
    """That is plainly no ripple or creep, as a share of the reading. The quicker a swing, the more it is like noise."""
    if part.shape is moves.pulses:
        return 0.5
    if part.shape in moves.LASTING:
        return 0.03 if part.start else 0.04 + 0.1 * float(np.diff(course).std() / (course.std() or 1))
    return 0.0 if noise.plain or len(course) < 20 else 0.002
