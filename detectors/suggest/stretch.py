"""The settings that make a chosen stretch steady."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import HOUR, format_duration
from steadywatch.detectors.events import STEADY, TRANSIENT
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.proposing import WINDOWS, rounded

FEWEST_READINGS = 10
LEAD_IN = 10  # windows before the stretch, from which the noise is learned


def make_steady(times: Times, values: Values, start: int, end: int, options: TagOptions) -> tuple[int, float]:
    """A window, and the narrowest tolerance with which `start` to `end` is one steady period; or a ValueError.

    The window of `options` stays if the stretch holds two of them. Otherwise it is about a third of the stretch.
    """
    inside = (times >= start) & (times <= end) & np.isfinite(values)
    if inside.sum() < FEWEST_READINGS and not (options.longest_silence and end > start and inside.any()):
        raise ValueError(f"the stretch has {inside.sum()} good readings: choose one with at least {FEWEST_READINGS}")
    window = options.window or end - start
    if 2 * window > end - start:
        window = int(WINDOWS[WINDOWS[1:].searchsorted((end - start) / 3, "right")])
    lead_in, seen = start - LEAD_IN * window - (options.longest_silence or 0), values[inside]

    def is_steady(tolerance: float, since: int = lead_in) -> bool:
        near = (times >= since) & (times <= end + 2 * window)
        detector = Detector(replace(options, window=window, tolerance=Tolerance(tolerance), foresee=False))
        blocks = detector.feed(times[near], values[near]), detector.finish()
        rows = np.concatenate([block.settled for block in blocks])
        rows = rows[(rows["time"] >= start) & (rows["time"] <= end)]
        steady = rows[rows["label"] == STEADY]
        gaps = np.count_nonzero(np.diff(steady["time"]) > detector.silence)
        whole = len(np.unique(steady["period"])) <= 1 + gaps and not (rows["label"] == TRANSIENT).any()
        return bool(whole and len(steady) > len(rows) / 2)

    widest = float(np.ptp(seen)) or abs(float(seen[0])) or 1.0
    if options.totaliser:
        widest *= 10 * HOUR / (end - start)
    ladder = sorted({rounded(size) for size in np.geomspace(widest / 1000, 2 * widest, 80)})
    found = bisect_left(ladder, True, key=is_steady)
    # A period may have begun long before, and creep out of its band within the stretch.
    while found < len(ladder) and not is_steady(ladder[found], int(times[0])):
        found += 1
    if found == len(ladder):
        raise ValueError(
            f"no tolerance makes this steady with a window of {format_duration(window)}: "
            "choose a longer stretch, without gaps, bad values or a frozen sensor"
        )
    return window, ladder[found]
