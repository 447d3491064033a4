"""Random numbers and courses that the processes are made of."""

import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from scipy.signal import lfilter

from steadywatch.detectors.blocks import Values

Item = TypeVar("Item")


class Dice(np.random.Generator):
    def __init__(self, seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def chance(self, share: float) -> bool:
        return self.random() < share

    def sign(self) -> int:
        return 1 if self.chance(0.5) else -1

    def scale(self, low: float, high: float) -> float:
        """Evenly spread on a logarithmic axis."""
        return float(low * (max(high, low) / low) ** self.random())

    def pick(self, weights: Mapping[Item, float]) -> Item:
        limits = np.cumsum(list(weights.values()))
        return list(weights)[int(limits.searchsorted(self.random() * limits[-1]))]

    def scatter(self, count: int) -> Values:
        """Noise of deviation about 1 with little or no memory."""
        match self.pick({"normal": 5.5, "tailed": 2.3, "skewed": 1, "counted": 0.6, "toggling": 0.6}):
            case "tailed":
                return self.standard_t(self.uniform(2.5, 6), count) / 1.4
            case "skewed":
                return self.sign() * (self.exponential(size=count) - 1)
            case "counted":  # what one sample lacks, the next has
                return np.diff(self.uniform(0, 2.4, count + 1))
            case "toggling":
                return np.sign(self.wander(count, self.scale(0.5, 5)) + self.uniform(-1, 1)) / 5
        return self.standard_normal(count)

    def wander(self, count: int, memory: float, order: int = 1) -> Values:
        """Noise of deviation 1 that forgets in about `memory` samples, and is smoother the higher its order."""
        step = max(int(memory / 16), 1) if order > 1 or memory > 400 else 1
        keep, lead = math.exp(-step * order / memory), int(4 * memory / step) + 1
        knots = self.standard_normal(count // step + 2 + lead)
        impulse = np.eye(1, lead + 1)[0]
        for _ in range(order):
            knots, impulse = (lfilter([1], [1, -keep], each) for each in (knots, impulse))
        knots = knots[lead:] / np.linalg.norm(impulse)
        return np.asarray(knots[:count] if step == 1 else np.interp(np.arange(count) / step, range(len(knots)), knots))

    def wave(self, count: int, period: float) -> Values:
        """Between -1 and 1: a sine, a sawtooth, a square wave or a charge and discharge, more or less regular."""
        unevenness = self.uniform(0, 0.35) * self.chance(0.6)
        phase = (np.cumsum(1 + unevenness * self.wander(count, 2 * period)) / period + self.random()) % 1
        duty = self.uniform(0.1, 0.9)
        saw = np.where(phase < duty, phase / duty, (1 - phase) / (1 - duty))
        match self.pick({"sine": 5, "saw": 2, "square": 1, "charge": 1.5}):
            case "sine":
                return np.asarray(np.sin(2 * np.pi * phase))
            case "saw":
                return np.asarray(2 * saw - 1)
            case "square":
                return np.where(phase < duty, 1.0, -1.0)
        return np.asarray(2 * np.where(phase < duty, 1 - (1 - saw) ** 3, saw**3) - 1)


def lagged(values: Values, lag: float) -> Values:
    """Through a first-order lag of so many samples."""
    keep = math.exp(-1 / lag)
    return np.asarray(values[0] + lfilter([1 - keep], [1, -keep], values - values[0]))
