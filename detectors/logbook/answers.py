"""The questions of a weekly meeting, answered from the events and the spells."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from steadywatch.detectors.events import EventFrame, EventKind, Fault, Spell
from steadywatch.detectors.units.spans import FOREVER, NEVER
from steadywatch.detectors.units.stretches import merged, total

ADVICE: Mapping[Fault, str] = {
    "silent": "check its power and its link, and whether it was renamed",
    "bad_value": "check the sensor and its wiring, and its range",
    "frozen": "check the transmitter and the gateway, or whether it is at the top of its range",
    "flat": "check whether it is dead or isolated, or that stream was really shut",
    "spiking": "check for a loose terminal, and for interference",
    "noisier": "check its mounting and its shield, and for fouling, bubbles or vibration",
}


class UnitAnswers(NamedTuple):
    """`spent` is the time by kind of event. A share is None where there is no time to take it of.

    failed_start_ups: those that went back to off, and no stop was asked for. They are no trips.
    slowest_start_up: of those that were seen whole, from off to steady.
    moving: how long each tag was on the move outside steady and off, the longest first.
    """

    unit: str
    spent: Counter[EventKind]
    planned_off: int
    trips: list[EventFrame]
    start_ups: list[EventFrame]
    failed_start_ups: list[EventFrame]
    slowest_start_up: EventFrame | None
    moving: list[tuple[str, int]]

    @property
    def running(self) -> int:
        return self.spent.total() - self.spent["no_data"] - self.spent["off"]

    @property
    def due(self) -> int:
        """The time with data, less the planned time off."""
        return self.running + self.spent["off"] - self.planned_off

    @property
    def availability(self) -> float | None:
        return self.running / self.due if self.due else None

    @property
    def steady_share(self) -> float | None:
        return self.spent["steady"] / self.running if self.running else None

    @property
    def first_movers(self) -> list[tuple[str, int]]:
        """How many trips each tag began, the most first."""
        return Counter(trip.first_tag for trip in self.trips if trip.first_tag).most_common()


class SickSensor(NamedTuple):
    """`lost` counts a time with two faults once. `faults` has the time of each, the longest first."""

    tag: str
    lost: int
    spells: int
    faults: list[tuple[Fault, int]]

    @property
    def advice(self) -> str:
        return ADVICE[self.faults[0][0]]


class Happenings(NamedTuple):
    """`events` go by unit and `spells` by tag, and then by time. `sensors` begins with the one that lost most."""

    events: list[EventFrame]
    spells: list[Spell]
    units: dict[str, UnitAnswers]
    sensors: list[SickSensor]


def happenings(
    events: Iterable[EventFrame], spells: Iterable[Spell], start: int = NEVER, end: int = FOREVER
) -> Happenings:
    """Between two times. Rows that reach beyond them stay whole, but only their time within counts."""
    events = sorted((it for it in events if it.end > start and it.start < end), key=lambda it: (it.unit, it.start))
    spells = [it for it in spells if it.end > start and it.start < end]
    by_unit: dict[str, list[EventFrame]] = defaultdict(list)
    for event in events:
        by_unit[event.unit].append(event)
    units = {unit: unit_answers(unit, own, start, end) for unit, own in by_unit.items()}
    return Happenings(events, spells, units, rank_sensors(spells, start, end))


def unit_answers(unit: str, events: list[EventFrame], start: int = NEVER, end: int = FOREVER) -> UnitAnswers:
    """A trip or a start-up belongs to the time in which it began."""
    spent: Counter[EventKind] = Counter()
    moving: Counter[str] = Counter()
    planned_off = 0
    for event in events:
        spent[event.kind] += (length := min(event.end, end) - max(event.start, start))
        planned_off += length * (event.kind == "off" and event.planned)
        moving.update(dict(event.moving))
    trips = [event for event in events if event.is_trip and event.start >= start]
    start_ups = [event for event in events if event.kind == "start_up" and event.start >= start]
    before, after = {it.end: it.kind for it in events}, {it.start: it.kind for it in events}
    whole = (it for it in start_ups if (before.get(it.start), after.get(it.end)) == ("off", "steady"))
    slowest = max(whole, key=lambda it: it.end - it.start, default=None)
    stops = {it.start for it in events if it.kind == "off" and not it.planned}
    failed = [it for it in start_ups if it.end in stops]
    return UnitAnswers(unit, spent, planned_off, trips, start_ups, failed, slowest, moving.most_common())


def rank_sensors(spells: Iterable[Spell], start: int = NEVER, end: int = FOREVER) -> list[SickSensor]:
    by_tag: dict[str, list[Spell]] = defaultdict(list)
    for spell in spells:
        by_tag[spell.tag].append(spell._replace(start=max(spell.start, start), end=min(spell.end, end)))
    sensors = []
    for tag, own in by_tag.items():
        faults: Counter[Fault] = Counter()
        for spell in own:
            faults[spell.fault] += spell.end - spell.start
        sensors.append(SickSensor(tag, total(merged((it.start, it.end) for it in own)), len(own), faults.most_common()))
    return sorted(sensors, key=lambda sensor: (-sensor.lost, sensor.tag))
