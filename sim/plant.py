"""What a simulated plant consists of: instruments, a model, and scenarios made of phases."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, cycle, repeat
from typing import Literal, NamedTuple

from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.plan import Plan, UnitOptions
from steadywatch.sim.dynamics import Model


@dataclass(frozen=True, slots=True)
class Instrument:
    """One instrument, with the window and tolerance that its true states are defined with.

    error: three deviations of its noise, as a share of the reading.
    correlation: that of its noise, a sample apart.
    band: the tolerance, where that isn't the error at full load.
    cut_off: it shows zero for very small readings, as flow meters do.
    sound: it has no spikes, drop-outs or freezes. Nor has one that cycles or is held.
    cycle: it repeats by design.
    pulsed: a reading is the mean until the next one, so that a slow logger misses no pulse.
    held: it measures only this often, and repeats its result in between.
    counts_from: it is a totaliser, and starts with this count. `nominal` and `band` are rates per hour.
    wraps: it starts again from zero here.
    """

    unit: str
    nominal: float
    error: float
    correlation: float
    decimals: int
    window: int
    band: float | None = None
    cut_off: bool = False
    sound: bool = False
    cycle: int | None = None
    pulsed: bool = False
    held: int | None = None
    counts_from: float | None = None
    wraps: float | None = None

    @property
    def tolerance(self) -> float:
        return self.band or float(f"{self.error * self.nominal:.2g}")

    @property
    def options(self) -> TagOptions:
        counts = self.counts_from is not None
        return TagOptions(self.window, Tolerance(self.tolerance), unit=self.unit, cycle=self.cycle, totaliser=counts)


class Plant(NamedTuple):
    tags: Mapping[str, Instrument]
    units: Mapping[str, UnitOptions]
    model: Callable[[int], Model]  # from a seed

    def plan(self) -> Plan:
        """The settings that the true states are defined with, and the plant's units."""
        return Plan(lambda tag: self.tags[tag].options if tag in self.tags else TagOptions(), self.units)


Mark = Literal["", "trip", "heater_failure", "recovered"]


class Phase(NamedTuple):
    """The inputs named in `targets` move there in a straight line; the others hold."""

    minutes: int
    targets: Mapping[str, float]
    mark: Mark = ""  # an upset as it begins; "recovered" once the plant is back at its set points


class Scenario(NamedTuple):
    """What the operator does to the plant, and what happens to it, as phases that follow each other without end."""

    plant: Plant
    duration: int
    initial: Mapping[str, float]
    phases: Callable[[int], Iterable[Phase]]  # from a seed


def move(minutes: int, **targets: float) -> Phase:
    return Phase(minutes, targets)


def hold(minutes: int) -> Phase:
    return Phase(minutes, {})


def once(*phases: Phase) -> Callable[[int], Iterable[Phase]]:
    return lambda _seed: chain(phases, repeat(hold(1440)))


def repeated(*phases: Phase) -> Callable[[int], Iterable[Phase]]:
    return lambda _seed: cycle(phases)
