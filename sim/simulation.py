"""A seeded run of a plant: readings with their true states, for as long as they are asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND, format_duration
from steadywatch.detectors.plan import Plan
from steadywatch.sim.farm import scenarios as farm
from steadywatch.sim.logger import Logger
from steadywatch.sim.plant import Instrument, Mark, Scenario
from steadywatch.sim.process import BLOCK, blocks
from steadywatch.sim.reformer import scenarios as reformer
from steadywatch.sim.sensors import ALL_FAULTS, Faults
from steadywatch.sim.truth import Signal, join

SCENARIOS: Mapping[str, Scenario] = {**reformer.SCENARIOS, **farm.SCENARIOS}
START = 20_089 * DAY  # 2025-01-01
SAMPLE_PERIOD = MINUTE
SHORTEST_PERIOD, LONGEST_PERIOD = SECOND, 6 * HOUR

Chunk = dict[str, Signal]


class Trip(NamedTuple):
    """`recovered` is when the set points are back. The plant is steady some time later."""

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
    period: int = SAMPLE_PERIOD

    def __post_init__(self) -> None:
        if self.scenario not in SCENARIOS:
            raise ValueError(f"there is no scenario {self.scenario!r}; choose one of {', '.join(SCENARIOS)}")
        if self.seed < 0:
            raise ValueError(f"the seed must be zero or more, not {self.seed}")
        if not SHORTEST_PERIOD <= self.period <= LONGEST_PERIOD:
            limits = f"{format_duration(SHORTEST_PERIOD)} and {format_duration(LONGEST_PERIOD)}"
            raise ValueError(f"the sample period is {format_duration(self.period)}; it must lie between {limits}")
        if strangers := [fault.tag for fault in self.faults.meters if fault.tag not in self.tags]:
            raise ValueError(f"{self.scenario} has no meter {strangers[0]!r}; choose one of {', '.join(self.tags)}")

    @property
    def tags(self) -> Mapping[str, Instrument]:
        return SCENARIOS[self.scenario].plant.tags

    @property
    def duration(self) -> int:
        """The scenario's own length. After it, the scenario repeats or holds its last set points."""
        return SCENARIOS[self.scenario].duration

    def plan(self) -> Plan:
        """The settings that the true states are defined with, and the plant's units."""
        return SCENARIOS[self.scenario].plant.plan()

    def record(self, duration: int | None = None) -> Chunk:
        """Every tag's signal in one piece; by default, for the scenario's own length."""
        parts = list(self.chunks(self.duration if duration is None else duration))
        return {tag: join([part[tag] for part in parts]) for tag in self.tags}

    def chunks(self, duration: int | None = None, *, size: int = BLOCK, after: int | None = None) -> Iterator[Chunk]:
        """Consecutive time slices of at most `size` samples; without end if `duration` is None.

        `after` leaves out the readings up to and including that time. All tags of a chunk have the same times.
        """
        first = self.start if after is None else after + 1
        for number, tracks in enumerate(blocks(SCENARIOS[self.scenario], self.seed, self.faults.meters)):
            begins, ends = (self.start + at * BLOCK * MINUTE for at in (number, number + 1))
            if duration is not None:
                if max(first, begins) >= self.start + duration:
                    return
                ends = min(ends, self.start + duration)
            if first < ends:
                block = Logger(number, self.period, self.seed, self.faults).log(self.tags, tracks, self.start)
                low, high = next(iter(block.values())).times.searchsorted([first, ends])
                for at in range(low, high, size):
                    yield {tag: signal.select(slice(at, min(at + size, high))) for tag, signal in block.items()}

    def trips(self, duration: int | None = None, mark: Mark = "trip") -> list[Trip]:
        """The trips, or other upsets, that begin within `duration`; by default, the scenario's own length."""
        end = self.start + (self.duration if duration is None else duration)
        found, time, began = [], self.start, None
        for phase in SCENARIOS[self.scenario].phases(self.seed):
            if began is None and time + MINUTE >= end:
                break
            if phase.mark == mark:
                began = time + MINUTE  # the first minute that shows it
            elif phase.mark == "recovered" and began is not None:
                found.append(Trip(began, time))
                began = None
            time += phase.minutes * MINUTE
        return found


def recommended_plan() -> Plan:
    """That of the reformer."""
    return Simulation().plan()
