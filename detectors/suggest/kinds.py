"""Signs that a tag counts, repeats its last result, or is sent only when it changes."""

import re

import numpy as np
from scipy.ndimage import binary_dilation

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.durations import HOUR
from steadywatch.detectors.suggest.trace import SPIKE_REACH, Mask, Trace, runs

_AMOUNT = re.compile(r"[ns]?m[3³]n?|[kmg]?wh|[kmg]j|k?g|t|l|h|gal|s?cf|ft[3³]", re.IGNORECASE)
_COUNTER = re.compile(r"total|count|cumul|z(ä|ae)hl|\bf?qi?\d", re.IGNORECASE)
FEWEST_RISES = 30
PARTS = 20
COUNTS_A_STEP = 40  # readings are pooled until a count more or less hardly shows


def is_counter(name: str, unit: str, values: Values) -> bool:
    """It goes one way, but for single jumps. A temperature can do that too, so unit, name or shape must agree."""
    values = values[~_dropped(values)]
    steps, counted = _steps(values)
    moves, rises = steps[steps != 0], steps[counted]
    slips = np.count_nonzero((steps < 0) & (steps > -0.5 * np.ptp(values)))
    falls = np.count_nonzero((moves[1:] < 0) & (moves[:-1] < 0))
    if np.count_nonzero(rises) < FEWEST_RISES or falls > 0.01 * len(moves) or slips > 0.1 * len(moves):
        return False
    if slips > 0.01 * len(moves) and _is_measured(rises):
        return False
    if unit:
        return bool(_AMOUNT.fullmatch(unit))
    return bool(_COUNTER.search(name)) or (_keeps_climbing(rises) and not _is_measured(rises))


def _dropped(counts: Values) -> Mask:
    """The zeros after which the count is back."""
    dropped = np.zeros(len(counts), bool)
    for start, end in runs(counts == 0):
        if start and end < len(counts):
            dropped[start:end] = 0.5 < abs(counts[end] / counts[start - 1]) < 2
    return dropped


def _steps(counts: Values) -> tuple[Values, Mask]:
    """The changes, positive in the usual direction; and which of them lie clear of any jump, and of its return."""
    changes = np.diff(counts)
    steps = changes if np.sign(changes).sum() >= 0 else -changes
    forward = steps[steps > 0]
    sudden = steps > 10 * (np.median(forward) if len(forward) else 0)
    jumps = (steps < 0) | (sudden & (2 * np.abs(counts[1:]) < np.abs(counts[:-1])))
    return steps, ~binary_dilation(jumps, iterations=SPIKE_REACH // 2)


def _is_measured(rises: Values) -> bool:
    """A sensor's noise is taken back by the next reading. A counter keeps all that it has counted, but for rounding."""
    rises = rises[SPIKE_REACH:-SPIKE_REACH].clip(*np.quantile(rises, [0.01, 0.99]))
    variance, taken_back = np.var(rises), -np.cov(rises[1:], rises[:-1])[0, 1]
    return bool(taken_back > max(0.35 * variance, _count(rises) ** 2 / 3, 1e-12 * rises.mean() ** 2))


def _count(rises: Values) -> float:
    """The least by which they differ."""
    sizes = np.unique(rises.round(6))
    return float(np.diff(sizes).min()) if len(sizes) > 1 else 0.0


def _keeps_climbing(rises: Values) -> bool:
    """A level that rises starts from rest, or slows down all the way."""
    parts = np.array([part.mean() for part in np.array_split(rises, PARTS)])
    climbing = parts > 0.1 * parts.mean()
    slowing = np.mean(np.diff(parts) < 0) > 0.8 and parts[-1] < 0.7 * parts[0]
    return bool(climbing.mean() >= 0.7 and climbing[:2].any() and climbing[-2:].any() and not slowing)


def rate(counts: Trace) -> tuple[Trace, float]:
    """A totaliser's rate per hour, unsigned, and what one count more in a step adds. A jump keeps the last rate."""
    (rises, counted), dropped = _steps(counts.values), _dropped(counts.values)
    known = counted & ~dropped[1:] & ~dropped[:-1] & (np.diff(counts.times) == counts.step)
    rises = rises[np.maximum.accumulate(np.where(known, np.arange(len(known)), known.argmax()))]
    count = _count(rises)
    pooled = int(np.clip(COUNTS_A_STEP * count / max(rises.mean(), np.finfo(float).tiny), 1, 1 + len(rises) // 200))
    rises, step = rises[: len(rises) // pooled * pooled].reshape(-1, pooled).sum(axis=1), pooled * counts.step
    return Trace(counts.times[pooled::pooled], rises * HOUR / step, step), count * HOUR / step


def longest_wait(times: Times, values: Values) -> int | None:
    """The longest silence of a tag that is sent on change; None for one that is sampled, with or without outages."""
    waits, changes = np.diff(times), np.abs(np.diff(values))
    if len(waits) < 8:
        return None
    long = waits > 5 * np.quantile(waits, 0.1)
    prompt = changes[~long]
    if np.mean(prompt == 0) > 0.05 or waits[long].sum() < 0.3 * waits.sum():
        return None
    uneven = np.mean(np.abs(np.diff(np.log(waits))) > np.log(2.5)) > 0.25
    # Noise makes many small changes, and a dead band lets none through.
    dead_band = long.sum() >= 5 and np.quantile(prompt, 0.1) > 0.4 * np.median(changes[long])
    if not (uneven or (dead_band and np.quantile(prompt, 0.1) > 0.3 * np.median(prompt))):
        return None
    # A heartbeat is a longest wait that keeps coming back; anything longer was an outage.
    longest = np.sort(waits[long])[::-1]
    beats = longest[:-4][longest[4:] > 0.99 * longest[:-4]]
    return int(beats[0] if len(beats) and np.mean(longest > 1.01 * beats[0]) < 0.03 else longest[0])
