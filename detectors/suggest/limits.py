"""The window and tolerance that keep a record's holds steady and its moves transient."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from steadywatch.detectors.blocks import Values
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND
from steadywatch.detectors.suggest.segments import Means, Segments, median_length
from steadywatch.detectors.suggest.trace import Mask, Trace, covered
from steadywatch.detectors.tuning import SLOW_NOISE_TOLERANCES

WINDOWS = np.array(
    [
        round(count * size)
        for size, counts in (
            (SECOND, (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30, 45)),
            (MINUTE, (1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 45, 60, 90)),
            (HOUR, (2, 3, 4, 6, 8, 12, 18, 24, 36)),
            (DAY, (2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 180, 366)),
        )
        for count in counts
    ]
)
TOLERANCES = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)

HOLD_RANGE, MOVE_RANGE = 2.0, 2.5  # the tolerances that a window may span and be steady, and must span not to be
TOLERANCE_OF_SPAN, TOLERANCE_OF_READING = 0.002, 0.0005
ENOUGH, AMPLE = 1.3, 4.0  # more room than this between holds and moves is worth no longer a window
SETTLING = 0.15  # the first part of a hold may still be the tail of a move
LONGEST_WAIT = 2 * DAY
EASY_SHARE, MOST_SHARE = 0.2, 0.35  # of the usual hold, for the window


class Limits(NamedTuple):
    """For each of `WINDOWS`: the `least` tolerance that the holds need, and the `most` that the moves allow.

    `hold` is how long the shorter holds last, and `shortest` and `usual` are windows that suit the sampling. `noise`
    is what the engine will see in what it judges.
    """

    least: Values
    most: Values
    hold: float
    shortest: int
    usual: int
    noise: float

    @property
    def longest(self) -> float:
        """A tag is unknown for a window after every gap, and transient for one after every move."""
        return min(MOST_SHARE * self.hold, max(LONGEST_WAIT, 2 * self.usual))


def settled(segments: Segments, window: int, settling: float = SETTLING) -> Mask:
    """The points at which a whole window of this many points lies in a hold."""
    starts, ends = segments.holds.T
    begins, ends = starts + (settling * (ends - starts)).astype(int) + window, ends - (ends - starts) // 30
    return covered(begins[begins < ends], ends[begins < ends], len(segments.moving))


def measure(trace: Trace, segments: Segments, shortest: int, usual: int, *, held: bool, counted: bool) -> Limits:
    """`held` values have slow noise, of which the engine allows only a share of the tolerance.

    It takes a `counted` rate over a part of the window, which leaves little of the noise from count to count.
    """
    least, most = np.full((2, len(WINDOWS)), np.inf)
    hold = usual_hold(segments) * trace.step
    means, seen = Means(trace.values), 0.0 if counted else segments.noise
    floor = max(_finest_tolerance(trace, segments), seen / SLOW_NOISE_TOLERANCES if held else seen)
    longest = max(3 * shortest, len(trace.values) * trace.step / 3)
    noise = wander = 0.0
    for at in np.flatnonzero((shortest <= WINDOWS) & (longest >= WINDOWS)):
        points = min(max(round(WINDOWS[at] / trace.step), 2), len(trace.values))
        ends, ranges = _ranges(means, points)
        in_holds, weights = ranges[settled(segments, points)[ends]], segments.moving[ends]
        noise, wander = np.quantile(in_holds, [0.3, 0.97]) if len(in_holds) else (noise, wander)
        least[at] = max(floor, wander / HOLD_RANGE)
        if weights.any():
            slowest = np.quantile(ranges[weights > 0], 0.15, weights=weights[weights > 0], method="inverted_cdf")
            most[at] = max(slowest - noise, 0.05 * least[at]) / MOVE_RANGE
    return Limits(least, most, hold, shortest, usual, seen)


def _finest_tolerance(trace: Trace, segments: Segments) -> float:
    """Only a record in which nothing happens is measured by its reading, as the zero may be arbitrary."""
    calm = len(segments.holds) == 1 and not segments.moving.any()
    of_reading = (TOLERANCE_OF_READING if calm else 1e-12) * (float(np.abs(trace.values).mean()) or 1.0)
    return max(TOLERANCE_OF_SPAN * segments.span, of_reading)


def usual_hold(segments: Segments) -> float:
    """In points: between the mean, which fragments pull down, and the median. With no holds, a share of the record."""
    lengths = np.diff(segments.holds)[:, 0]
    if lengths.sum() < 0.15 * len(segments.moving):
        return len(segments.moving) / 3
    median = median_length(segments.holds)
    return math.sqrt(median * lengths[lengths > median / 12].mean())


def _ranges(means: Means, points: int) -> tuple[np.ndarray, Values]:
    """Where windows end, and the range within each of a mean over an eighth of it."""
    width = max(points // 8, 1)
    stride = max(width // 3, 1)
    starts = np.arange(0, means.size - width + 1, stride)
    smooth, count = means.at(starts, width), (points - width) // stride + 1
    high, low = (pick(smooth, count, origin=(count - 1) // 2) for pick in (maximum_filter1d, minimum_filter1d))
    return starts[count - 1 :] + width - 1, (high - low)[count - 1 :] * points / max(points - width, 1)


def choose(limits: Limits) -> tuple[int, float]:
    """The window with ample room that is nearest the usual one; a long one must earn the holds that it wastes."""
    possible = np.flatnonzero(np.isfinite(limits.least))
    possible = possible[WINDOWS[possible] <= max(limits.longest, WINDOWS[possible[0]])]
    windows, least, most = WINDOWS[possible], limits.least[possible], limits.most[possible]
    easy = EASY_SHARE * limits.hold
    room = np.minimum(most / least, AMPLE)
    merit = 0.8 * np.log(np.minimum(room, ENOUGH)) + 0.2 * np.log(room) - 0.5 * np.log(np.maximum(windows / easy, 1))
    merit -= 0.15 * np.log(np.maximum(min(limits.usual, easy) / windows, 1)) + 0.01 * np.log(windows)
    best = int(merit.argmax())
    return int(windows[best]), rounded(least[best] * max(room[best], 1) ** 0.25)


def rounded(tolerance: float) -> float:
    """To a figure that an engineer would write.

    >>> rounded(0.0287), rounded(1130)
    (0.03, 1200.0)
    """
    decade = 10.0 ** math.floor(math.log10(tolerance))
    return float(f"{decade * min(TOLERANCES, key=lambda it: abs(math.log(it * decade / tolerance))):.2g}")
