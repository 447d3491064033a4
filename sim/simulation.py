"""A seeded run of the plant: readings with their true states, for as long as they are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from steadywatch.detectors.blocks import Values
from steadywatch.detectors.durations import DAY
from steadywatch.sim.filters import correlate
from steadywatch.sim.plant import Plant
from steadywatch.sim.scenarios import SCENARIOS
from steadywatch.sim.sensors import ALL_FAULTS, GAP_EVERY, MARGIN, Faults, measure, stretch
from steadywatch.sim.tags import SAMPLE_PERIOD, TAGS
from steadywatch.sim.truth import WARM_UP, Signal, join, overlay, true_states

START = 20_089 * DAY  # 2025-01-01
BLOCK = 4096  # samples. All is computed in these, whatever chunks are asked for, so chunk size changes no reading
_GAPS, _NOISE, _FAULTS = range(3)

Chunk = dict[str, Signal]


class Trip(NamedTuple):
    """`recovered` is when the set points are back. The plant is steady about three hours later."""

    time: int
    recovered: int


@dataclass(frozen=True, slots=True)
class Simulation:
    """The same fields give the same readings. `start` is the time of the first, and changes no value.

    >>> record = Simulation("trip", seed=1).record()
    >>> len(record["plant/reformer/syngas"].values) <= 16 * 60
    True
    """

    scenario: str = "campaign"
    seed: int = 0
    faults: Faults = ALL_FAULTS
    start: int = START

    def __post_init__(self) -> None:
        if self.scenario not in SCENARIOS:
            raise ValueError(f"there is no scenario {self.scenario!r}; choose one of {', '.join(SCENARIOS)}")
        if self.seed < 0:
            raise ValueError(f"the seed must be zero or more, not {self.seed}")

    @property
    def duration(self) -> int:
        """The scenario's own length. After it, the scenario repeats or holds its last set points."""
        return SCENARIOS[self.scenario].duration

    def record(self, duration: int | None = None) -> Chunk:
        """Every tag's signal in one piece; by default, for the scenario's own length."""
        parts = list(self.chunks(self.duration if duration is None else duration))
        return {tag: join([part[tag] for part in parts]) for tag in TAGS}

    def chunks(self, duration: int | None = None, *, size: int = BLOCK, after: int | None = None) -> Iterator[Chunk]:
        """Consecutive time slices of at most `size` samples; without end if `duration` is None.

        `after` leaves out the readings up to and including that time. All tags of a chunk have the same times.
        """
        first = 0 if after is None else max(0, (after - self.start) // SAMPLE_PERIOD + 1)
        for number, clean in enumerate(self._with_margins()):
            low, high = max(first, number * BLOCK), (number + 1) * BLOCK
            if duration is not None:
                last = -(-duration // SAMPLE_PERIOD)
                if low >= last:
                    return
                high = min(high, last)
            if low < high:
                block = self._observe(number, clean)
                yield from (self._cut(block, at, min(at + size, high)) for at in range(low, high, size))

    def trips(self, duration: int | None = None) -> list[Trip]:
        """The trips that begin within `duration`; by default, the scenario's own length."""
        end = self.start + (self.duration if duration is None else duration)
        found, time, tripped = [], self.start, None
        for phase in SCENARIOS[self.scenario].phases(self.seed):
            if tripped is None and time + SAMPLE_PERIOD >= end:
                break
            if phase.mark == "trip":
                tripped = time + SAMPLE_PERIOD  # the first sample that shows it
            elif phase.mark == "recovered" and tripped is not None:
                found.append(Trip(tripped, time))
                tripped = None
            time += phase.minutes * SAMPLE_PERIOD
        return found

    def _cut(self, block: Chunk, low: int, high: int) -> Chunk:
        times = next(iter(block.values())).times
        rows = slice(*np.searchsorted(times, [self.start + low * SAMPLE_PERIOD, self.start + high * SAMPLE_PERIOD]))
        return {tag: signal.select(rows) for tag, signal in block.items()}

    def _clean(self) -> Iterator[dict[str, Values]]:
        scenario, plant = SCENARIOS[self.scenario], Plant()
        phases = iter(scenario.phases(self.seed))
        corners = [(0, scenario.initial)]
        for number in count():
            minutes = np.arange(number * BLOCK, (number + 1) * BLOCK, dtype=np.float64)
            while corners[-1][0] <= minutes[-1]:
                (time, inputs), phase = corners[-1], next(phases)
                corners.append((time + phase.minutes, {**inputs, **phase.targets}))
            times = [time for time, _ in corners]
            set_points = {name: np.interp(minutes, times, [at[name] for _, at in corners]) for name in scenario.initial}
            yield plant.advance(minutes, set_points)
            del corners[:-2]

    def _with_margins(self) -> Iterator[dict[str, Values]]:
        """A sample's true states depend on a window to either side of it."""
        blocks = self._clean()
        before, current = {tag: np.full(MARGIN, np.nan) for tag in TAGS}, next(blocks)
        for following in blocks:
            yield {tag: np.concatenate([before[tag][-MARGIN:], current[tag], following[tag][:MARGIN]]) for tag in TAGS}
            before, current = current, following

    def _observe(self, number: int, padded: dict[str, Values]) -> Chunk:
        inner, rows = slice(MARGIN, -MARGIN), np.arange(number * BLOCK, (number + 1) * BLOCK, dtype=np.int64)
        times = self.start + rows * SAMPLE_PERIOD
        missing = stretch(BLOCK, GAP_EVERY, 30, 90, self._random(_GAPS, 0, number)) & self.faults.gaps
        block = {}
        for index, (name, tag) in enumerate(TAGS.items()):
            clean, seen, window = padded[name][inner], padded[name].copy(), tag.window // SAMPLE_PERIOD
            white = [self._random(_NOISE, index, at).standard_normal(BLOCK) for at in (number, number + 1)]
            noise = correlate(np.concatenate([white[0][-MARGIN:], white[1]]), tag.correlation)[MARGIN:]
            values, outliers, frozen = measure(tag, clean, noise, self.faults, self._random(_FAULTS, index, number))
            seen[inner][frozen | missing] = np.nan
            states = true_states(seen, window, tag.tolerance)
            live, label = (overlay(codes[inner], outliers, rows < WARM_UP * window) for codes in states)
            block[name] = Signal(times, values, clean, live, label).select(~missing)
        return block

    def _random(self, purpose: int, tag: int, block: int) -> np.random.Generator:
        return np.random.default_rng([purpose, tag, block, self.seed])
