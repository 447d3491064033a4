"""What the plants' models are built from. They advance a minute a step, whatever the sample period."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from scipy.signal import lfilter

from steadywatch.detectors.blocks import Values


class Trajectory(NamedTuple):
    """Each tag's noise-free values; and, for those that cycle by design, the same without the cycle."""

    values: Mapping[str, Values]
    smooth: Mapping[str, Values]


class Model(Protocol):
    """Starts at rest with its first inputs, and keeps its state from one call to the next."""

    def advance(self, minutes: Values, inputs: Mapping[str, Values]) -> Trajectory:
        """The course over the next consecutive `minutes`."""


class Lags:
    """Named first-order lags, exact for inputs that hold between steps. Each goes on where its last call ended."""

    def __init__(self) -> None:
        self._last: dict[str, float] = {}

    def __call__(self, name: str, inputs: Values, minutes: float, *, initial: float | None = None) -> Values:
        before = self._last.get(name, inputs[0] if initial is None else initial)
        decay = math.exp(-1 / minutes)
        result: Values = before + lfilter([1 - decay], [1, -decay], inputs - before)
        self._last[name] = result[-1]
        return result

    def wander(self, name: str, white: Values, minutes: float) -> Values:
        """White noise turned into a slow wander of the same variance."""
        return self(name, white, minutes, initial=0.0) / math.sqrt(math.tanh(0.5 / minutes))
