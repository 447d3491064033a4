"""All that one tag's record shows, before any window or tolerance is chosen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.events import BAD_VALUE
from steadywatch.detectors.options import LONGEST_WINDOW, TagOptions, Tolerance
from steadywatch.detectors.proposing import WINDOWS, rounded_window
from steadywatch.detectors.suggest import kinds
from steadywatch.detectors.suggest.cycles import find_cycle
from steadywatch.detectors.suggest.trace import FEWEST_POINTS, even, resolution
from steadywatch.detectors.suggest.verdicts import StatesAt, verdicts
from steadywatch.detectors.tuning import DEAD_CODES, LARGEST_VALUE, SHORTEST_TICKS, TINY, WINDOW_PERIODS

FEWEST_READINGS = 10
SHORTEST_CYCLES = 2  # in a window
_CODES = np.sort(DEAD_CODES)
_CODE_REACH = 1e-5 * np.abs(_CODES)  # more than the engine allows for rounding


class Unusable(ValueError):
    """No settings follow from these readings, and the message says why."""


@dataclass(frozen=True, slots=True)
class Study:
    """`kind` has the options that say what the tag is. `fitted` is its verdict with those alone, at `moments`.

    Those lie `step` apart, but for gaps.
    """

    times: Times
    values: Values
    kind: dict[str, Any]
    moments: Times
    step: int
    fitted: StatesAt

    @property
    def hold(self) -> float:
        """How long its shorter holds last."""
        return self._usual([period.end - period.start for period in self.fitted.periods], 0.2)

    @property
    def noise(self) -> float:
        """The deviation in a hold, wander included."""
        return self._usual([period.std for period in self.fitted.periods], 0.5)

    @property
    def band(self) -> float:
        """The tolerance that most of its holds keep to."""
        finest = np.finfo(np.float32).eps * np.nanmax(np.abs(self.fitted.levels))
        return max(self._usual([period.tolerance for period in self.fitted.periods], 0.8), float(finest), TINY)

    @property
    def shortest(self) -> int:
        """For a window."""
        by_sampling = self.fitted.window * SHORTEST_TICKS // WINDOW_PERIODS
        return max(by_sampling, SHORTEST_CYCLES * int(self.kind.get("cycle", 0)))

    def _usual(self, figures: list[float], share: float) -> float:
        """A quantile of a figure of each period, by their lengths."""
        lengths = [period.end - period.start for period in self.fitted.periods]
        return float(np.quantile(figures, share, weights=lengths, method="inverted_cdf")) if lengths else 0.0


def good_readings(times: Times, values: Values) -> tuple[Times, Values]:
    """Those that the engine would judge."""
    good = np.diff(times, prepend=times[:1] - 1) > 0
    good &= np.abs(values) < LARGEST_VALUE
    times, values = times[good], values[good]
    # Whether a dead sensor's code is a reading depends on the good one before it, so the engine hears only those.
    near = (_CODES - _CODE_REACH).searchsorted(values) > (_CODES + _CODE_REACH).searchsorted(values)
    asked, good = near | np.roll(near, -1), np.ones(len(values), bool)
    blocks = Detector(TagOptions(LONGEST_WINDOW, Tolerance(1), foresee=False)).judge_record(times[asked], values[asked])
    good[asked] = np.concatenate([block.samples["reason"] != BAD_VALUE for block in blocks])
    return times[good], values[good]


def study(name: str, unit: str, times: Times, values: Values) -> Study:
    """From good readings."""
    if not len(values):
        raise Unusable("It is dead: it has no good reading.")
    if len(values) < FEWEST_READINGS:
        raise Unusable(f"It has too few good readings to go by: {len(values)}.")
    if not np.ptp(values):
        raise Unusable(f"It is constant at {values[0]:.10g}: a set point, idle or dead.")
    kind: dict[str, Any] = {}
    if wait := kinds.longest_wait(times, values):
        kind["longest_silence"] = int(WINDOWS[WINDOWS[:-1].searchsorted(1.5 * wait)])
    trace, count = even(times, values, kind.get("longest_silence")), 0.0
    if kinds.is_counter(name, unit, values):
        kind["totaliser"] = True
        trace, count = kinds.rate(trace)
    if len(trace.values) < FEWEST_POINTS:
        raise Unusable(f"It has too few good readings to go by: {len(values)}.")
    if cycle := find_cycle(trace, 0.6 * (count or resolution(trace.values))):
        kind["cycle"] = cycle
    # A tag that is sent on change has no sample period for the engine to go by.
    window = rounded_window(max(WINDOW_PERIODS * trace.step, wait / WINDOW_PERIODS)) if wait else None
    fitted = verdicts(times, values, TagOptions(window, **kind), trace.times)
    return Study(times, values, kind, trace.times, trace.step, fitted)
