"""A tag's mean over a unit period, and its standard error, in constant memory."""

import math
from dataclasses import dataclass, field

import numpy as np

from steadywatch.detectors.blocks import Values
from steadywatch.detectors.units.backlog import Terms

FEWEST_ROWS = 5  # for any error at all
FEWEST_FOR_MEMORY = 30  # fewer rows can't show how correlated they are, and so count as one
BATCHES = 128  # at most; when they are full, neighbours are merged
# A short period shows little of a slow wander, which shifts its mean all the same. So what its slowest waves have
# beyond a share of the noise counts several times: WANDER_GAIN times in SHORT rows or fewer, and less in more.
SLOW_WAVES, NOISE_SHARE, WANDER_GAIN, SHORT = 3, 0.78, 6, 90


@dataclass(slots=True)
class RunningMean:
    """Sums over batches of `width` rows. They are added row by row, so the size of a block changes no bit.

    With a `step`, a row weighs as much as the time until the next one, but no more than that step. Sums count from
    `origin`, for precision.
    """

    step: int = 0
    readings: int = 0
    terms: int = 0
    width: int = 1
    first: int | None = None
    last: int = 0
    last_value: float = 0.0
    last_merged: int = 1
    origin: float = 0.0
    sums: Values = field(default_factory=lambda: np.zeros(BATCHES))
    weights: Values = field(default_factory=lambda: np.zeros(BATCHES))

    def add(self, terms: Terms) -> None:
        """Add one row or more."""
        times, values, readings, weights = terms
        if self.first is None:
            self.first, self.origin = int(times[0]), float(values[0])
        elif self.step:
            times, values = np.append(self.last, times), np.append(self.last_value, values)
            weights = np.append(self.last_merged, weights)
        self.readings += int(readings.sum())
        self.last, self.last_value, self.last_merged = int(times[-1]), float(values[-1]), int(weights[-1])
        if self.step:
            weights = np.minimum(np.diff(times), np.int64(self.step) * weights[:-1])
        with np.errstate(all="ignore"):
            self._deposit((values[: len(weights)] - self.origin) * weights, weights.astype(np.float64))

    def result(self) -> tuple[float, float]:
        """The mean and its standard error, which is NaN for too few rows."""
        used = -(-self.terms // self.width)
        if not used:
            return self.origin, math.nan
        sums, weights = self.sums[:used], self.weights[:used]
        with np.errstate(all="ignore"):
            shift = sums.sum() / weights.sum()
            residuals = sums - shift * weights
            error = error_of_sum(residuals, self.terms) / weights.sum() if used >= FEWEST_ROWS else math.nan
            return float(self.origin + shift), float(error)

    def _deposit(self, amounts: Values, weights: Values) -> None:
        while len(amounts):
            if self.terms == BATCHES * self.width:
                self.sums, self.weights, self.width = _merged(self.sums), _merged(self.weights), 2 * self.width
            count = min(len(amounts), BATCHES * self.width - self.terms)
            batch = np.arange(self.terms, self.terms + count) // self.width
            np.add.at(self.sums, batch, amounts[:count])
            np.add.at(self.weights, batch, weights[:count])
            self.terms += count
            amounts, weights = amounts[count:], weights[count:]


def _merged(batches: Values) -> Values:
    return np.append(batches[0::2] + batches[1::2], np.zeros(BATCHES // 2))


def error_of_sum(residuals: Values, rows: int) -> float:
    """The standard deviation of the sum of a correlated series, given less its mean, in batches of `rows` in all.

    It is the largest of three estimates. The first-order model sees long memory in a short series; the sum of the
    correlations sees slow wander under fast noise, which that model misses; the slowest waves see it in a short series.
    """
    scale = float(np.abs(residuals).max())
    if not 0 < scale < math.inf:
        return scale
    count = len(residuals)
    products = np.correlate(residuals / scale, residuals / scale, "full")[count - 1 :]
    correlations = products / products[0]
    wander = count if count < FEWEST_FOR_MEMORY else min(_wander(residuals / scale, rows), count)
    inflation = max(_first_order(correlations), _summed(correlations), wander)
    return scale * math.sqrt(products[0] * inflation)


def _wander(residuals: Values, rows: int) -> float:
    """How much the variance is inflated, by the power in the slowest cosines. White noise has the same in all."""
    count = len(residuals)
    waves = np.arange(1, count)
    powers = np.abs(np.fft.rfft(np.r_[residuals, residuals[::-1]])[1:count]) ** 2
    slow = np.average(powers, weights=(1 + (waves / SLOW_WAVES) ** 2) ** -1.5) / powers.mean()
    return 1 + WANDER_GAIN * math.sqrt(min(SHORT / rows, 1)) * max(float(slow) - NOISE_SHARE, 0)


def _first_order(correlations: Values) -> float:
    """How much an AR(1) model inflates the variance, with the small-sample biases of its two estimates removed."""
    count = len(correlations)
    memory = correlations[1] + (1 + 4 * correlations[1]) / count
    memory = min(max(memory, 0.0), 1 - 1 / count)
    lags = np.arange(1, count)
    factor = 1 + 2 * float(np.sum((1 - lags / count) * memory**lags))
    return factor / (1 - factor / count)


def _summed(correlations: Values) -> float:
    """The same from the correlations themselves, summed in pairs while those stay positive (Geyer's rule)."""
    count = len(correlations)
    usable = max(2, count // 4 * 2)
    pairs = correlations[0:usable:2] + correlations[1:usable:2]
    pairs = np.minimum.accumulate(pairs)
    pairs = pairs[pairs > 0]
    # Taking out the mean lowers every correlation a little; the divisor gives that back.
    return (2 * float(pairs.sum()) - 1) / max(1 - 2 * len(pairs) / count, 0.5) ** 2
