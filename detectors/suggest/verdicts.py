"""What the engine says of a whole record, at given moments."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.events import TRANSIENT, Period
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.suggest.trace import Mask


class StatesAt(NamedTuple):
    """`within` is the number of the period at each moment, or -1. `moving` is the final label, and `calm` the live one.

    `levels` are what was judged, and `window` is the engine's shortest.
    """

    periods: list[Period]
    within: NDArray[np.intp]
    moving: Mask
    calm: Mask
    levels: Values
    window: int

    @property
    def holding(self) -> Mask:
        return self.within >= 0


def verdicts(times: Times, values: Values, options: TagOptions, moments: Times) -> StatesAt:
    detector, periods, changes, parts = Detector(replace(options, foresee=False)), [], [], []
    for block in detector.judge_record(times, values):
        periods += block.periods
        changes += block.changes
        parts.append([block.settled[it].copy() for it in ("time", "label", "judged")])
    row_times, labels, levels = map(np.concatenate, zip(*parts, strict=True))
    rows = (row_times.searchsorted(moments, "right") - 1).clip(0)
    within = np.searchsorted([period.start for period in periods], moments, "right") - 1
    within[np.array([*(period.end for period in periods), 0])[within] < moments] = -1
    changed = np.searchsorted([change.since for change in changes], moments, "right")
    calm = np.array([False, *(change.state == "steady" for change in changes)])[changed]
    return StatesAt(periods, within, labels[rows] == TRANSIENT, calm, levels[rows], detector.window)
