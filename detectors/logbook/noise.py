"""Whether a sensor is noisier than it used to be at the same reading. Most are noisier at full load than at rest."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.durations import DAY, HOUR
from steadywatch.detectors.units.spans import NEVER, Span

BATCH = 64  # readings
NOISIER, QUIET_AGAIN = 2.2, 1.6  # times the usual noise
IN_A_ROW, SHORTEST = 3, HOUR // 2  # batches, and their time, that begin a spell or end it
FEWEST_LEARNED = 5  # batches at a level, before it is compared with
MEMORY = 30 * DAY
SAME_LEVEL, SAME_RATE, MOST_LEVELS = 0.1, 1.5, 12


@dataclass(slots=True)
class NoiseHistory:
    """`levels` are [reading, length of a batch, usual noise, batches in it], the latest first.

    `since` and `until` span the spell or, while `loud` batches are too few, what may become one.
    """

    values: "array[float]" = field(default_factory=lambda: array("d"))
    begun: int = NEVER
    levels: list[list[float]] = field(default_factory=list)
    loud: int = 0
    quiet: int = 0
    since: int = NEVER
    until: int = NEVER

    @property
    def spell(self) -> Span | None:
        return [self.since, self.until] if self.loud >= IN_A_ROW and self.until - self.since >= SHORTEST else None

    def add(self, time: int, value: float) -> list[Span]:
        """Returns the spells that have ended."""
        if len(self.values) == BATCH - 1:
            return list(self.extend(np.array([time]), np.array([value])))
        self.begun = self.begun if self.values else time
        self.values.append(value)
        return []

    def extend(self, times: Times, values: Values) -> Iterator[Span]:
        if held := len(self.values):
            times, values = np.append(np.full(held, self.begun), times), np.append(self.values, values)
        full = len(values) // BATCH * BATCH
        self.values, self.begun = array("d", values[full:].tobytes()), int(times[full]) if full < len(times) else NEVER
        batches = values[:full].reshape(-1, BATCH)
        steps = np.diff(batches)
        bends = np.abs(np.diff(steps))  # a ramp has none
        bends.sort()
        noises = bends[:, BATCH // 2 - 1].copy()
        if (still := noises == 0).any():  # below its last digit, so that is the most it can be
            noises[still] = -np.where(bends[still] > 0, bends[still], np.inf).min(axis=1)
        smooth = np.count_nonzero(steps[:, 1:] * steps[:, :-1] < 0, axis=1) < BATCH // 4  # noise often reverses
        noises[smooth] = -np.abs(noises[smooth])
        columns = times[:full:BATCH], times[BATCH - 1 : full : BATCH], batches.mean(axis=1), noises
        for start, end, level, noise in zip(*(column.tolist() for column in columns), strict=True):
            if noise != -np.inf and (ended := self._judge(start, end, level, noise)):
                yield ended

    def _judge(self, start: int, end: int, reading: float, noise: float) -> Span | None:
        """A negative `noise` is only a bound."""
        level, spell = self._level(reading, end - start), self.loud and self.spell
        known = level[3] >= FEWEST_LEARNED
        if known and noise > (QUIET_AGAIN if spell else NOISIER) * level[2]:
            self.since, self.until, self.loud, self.quiet = self.since if self.loud else start, end, self.loud + 1, 0
            return None
        if level[3] < FEWEST_LEARNED or level[3] * level[1] < MEMORY:
            level[3] += 1
        level[2] += (abs(noise) - level[2]) / level[3]
        self.quiet += 1
        if spell and self.quiet < IN_A_ROW:
            return None
        self.loud = 0
        return spell or None

    def _level(self, reading: float, length: int) -> list[float]:
        for level in self.levels:
            near = abs(reading - level[0]) <= SAME_LEVEL * abs(level[0]) + 2 * level[2]
            if near and length / SAME_RATE <= level[1] <= length * SAME_RATE:
                if level is not self.levels[0]:
                    self.levels.remove(level)
                    self.levels.insert(0, level)
                return level
        if len(self.levels) == MOST_LEVELS:  # a ramp passes many, and must not push out those at which it stays
            self.levels.remove(min(self.levels[MOST_LEVELS // 2 :], key=lambda level: level[3]))
        self.levels.insert(0, [reading, length, 0.0, 0])
        return self.levels[0]
