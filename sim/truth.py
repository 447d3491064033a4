"""The true state of each sample, from the noise-free signal."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.events import OUTLIER, STEADY, TRANSIENT, UNKNOWN
from steadywatch.sim.filters import trailing

Codes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

UNSCORED = UNKNOWN  # either answer is right: in the soft boundary, the warm-up or a sensor fault
TRANSIENT_RANGE = 4.0  # tolerances
WARM_UP = 1.5  # windows


class Signal(NamedTuple):
    """One tag's readings, the noise-free signal under them, and their true labels as positions in `LABELS`."""

    times: Times
    values: Values
    clean: Values
    live: Codes
    label: Codes

    def select(self, rows: Mask | slice) -> "Signal":
        return Signal(self.times[rows], self.values[rows], self.clean[rows], self.live[rows], self.label[rows])


def join(parts: list[Signal]) -> Signal:
    return Signal(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def true_states(clean: Values, window: int, tolerance: float) -> tuple[Codes, Codes]:
    """Live and final states of evenly spaced samples. `window` is in samples; NaN marks one that wasn't measured.

    A window is steady where its range is at most one tolerance, and transient where it is at least four. The live
    state is that of the window that ends at the sample. The final one is steady if any window that covers the sample
    is, and transient if all are.
    """
    spread = trailing(clean, window, np.maximum) - trailing(clean, window, np.minimum)
    spread[: window - 1] = np.nan
    narrowest = trailing(spread[::-1], window, np.fmin)[::-1]
    return _classify(spread, tolerance), _classify(narrowest, tolerance)


def _classify(spread: Values, tolerance: float) -> Codes:
    clear = [spread <= tolerance, spread >= TRANSIENT_RANGE * tolerance]
    return np.select(clear, [STEADY, TRANSIENT], UNSCORED).astype(np.uint8)


def overlay(states: Codes, outliers: Mask, warming_up: Mask) -> Codes:
    return np.select([warming_up, outliers], [np.uint8(UNSCORED), np.uint8(OUTLIER)], states).astype(np.uint8)
