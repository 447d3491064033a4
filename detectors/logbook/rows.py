"""The rows of a block at which something changes, and the gaps between readings."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from steadywatch.detectors.blocks import Rows
from steadywatch.detectors.events import GAP, NO_REASON
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.tuning import GAP_WINDOWS
from steadywatch.detectors.units.spans import FEW, Flags


def turning(rows: Rows, turns: Callable[[Rows], Flags]) -> Iterable[tuple[int, Any]]:
    """As `notable`, but each row comes with the number left out just before it."""
    if len(rows) <= FEW:
        return [(0, row) for row in rows.tolist()]
    marks = np.concatenate([[True], turns(rows), [True]])
    places = np.flatnonzero(marks[1:] | marks[:-1])
    return zip((np.diff(places, prepend=-1) - 1).tolist(), rows.take(places).tolist(), strict=True)


def is_gap(pause: int, reason: int, before: int, window: int, options: TagOptions) -> bool:
    """Whether a pause between two live readings, which have these reasons, was a gap.

    The detector says `gap` for as long as it warms up again, and meanwhile only a whole window is surely another.
    """
    if reason == NO_REASON:
        return False
    if options.longest_silence:
        return pause > options.longest_silence
    shortest = options.gap or GAP_WINDOWS * min(window, options.cycle or window)
    return 0 < window < pause or (reason == GAP != before and pause > shortest)


def may_be_gaps(samples: Rows, options: TagOptions) -> Flags:
    """For each pair of neighbours. The reading after a gap always has a reason, so only those are looked at."""
    reasons, times = samples["reason"].copy(), samples["time"]
    marks, later = reasons[1:] != reasons[:-1], np.flatnonzero(reasons[1:] != NO_REASON) + 1
    marks[later - 1] |= times[later] - times[later - 1] > (options.longest_silence or samples["window"][later])
    return np.asarray(marks)
