"""Prometheus metrics. An event only updates a plain record; the series are built when they are scraped."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from pydantic import TypeAdapter

from steadywatch.agent.health import Health
from steadywatch.agent.times import UNSET, YEAR
from steadywatch.agent.views.families import Row, UnitNow, counter, gauge, health_metrics, rows_of, unit_metrics
from steadywatch.agent.views.starts import Start
from steadywatch.agent.views.upsets import Course, is_sharp
from steadywatch.detectors.durations import MINUTE, SECOND
from steadywatch.detectors.events import (
    LABELS,
    Event,
    Final,
    Outlier,
    Sample,
    State,
    StateChange,
    UnitChange,
    UnitState,
)
from steadywatch.detectors.plan import Plan, UnitOptions
from steadywatch.detectors.units.members import is_needed

METRICS_NOTES = "metrics/"
FORMAT = 1
LINES_AT_ONCE = 1_000
RECENT = 200  # readings
DEGREES = ("°", "deg")
FAULTS = ("bad_value", "frozen", "stale")


@dataclass(slots=True)
class _Tag:
    units: tuple[str, ...]
    state: str = "unknown"
    reason: str = ""
    value: float = math.nan
    time: int = 0
    arrived: float = 0.0
    readings: int = 0
    outliers: int = 0
    in_spike: bool = False
    sample: Sample | None = None
    spikes: tuple[int, ...] = ()  # the count of readings at each recent one

    def recent_spikes(self) -> list[int]:
        return [reading for reading in self.spikes if reading > self.readings - RECENT]


@dataclass(frozen=True, slots=True)
class _Saved:
    format: int
    units: dict[str, Course]
    starts: dict[str, Start] = field(default_factory=dict)


_SAVED = TypeAdapter(_Saved)


class Metrics(Collector):
    """One thread applies events while others render. `clock` gives seconds, and never steps back."""

    def __init__(
        self,
        health: Callable[[], Health],
        units: Mapping[str, UnitOptions] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._health, self._clock = health, clock
        self._labels = dict.fromkeys(LABELS, 0)
        self._tags: dict[str, _Tag] = {}
        self.observers: Sequence[object] = ()  # those with metrics are scraped too
        self.unit_of: Callable[[str], str] = lambda _tag: ""  # the engineering unit
        self.plays_back: Callable[[str], bool] = lambda _tag: True  # else a time from the future counts as now
        self.lapsed: Callable[[], Iterable[str]] = tuple  # tags with no recent reading, whatever was last said
        self._shown: dict[str, UnitState] = {}
        self._courses: dict[str, Course] = {}
        self._changed: dict[str, tuple[int, float]] = {}  # each unit's last change: its time, and when it arrived
        self._restored: dict[str, Course] = {}
        self._starts: dict[str, Start] = {}
        self._unsaved: set[str] = set()
        self._saved: dict[str, bytes | None] = {}
        self.follow(units or {})
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(namespace="steadywatch", registry=self._registry)

    def follow(self, units: Mapping[str, UnitOptions]) -> None:
        """Take new settings."""
        self._options, self._plan = units, Plan(units=units)
        self._switches = {tag for unit in units.values() for tag in unit.switches}
        self._starts = {unit: self._starts.get(unit) or Start() for unit in units}
        for name, start in self._starts.items():
            start.asking = [tag for tag in start.asking if tag in units[name].switches]
            start.fallen = {tag: since for tag, since in start.fallen.items() if tag in units[name].switches}
        self._unsaved |= self._courses.keys() - units.keys()
        self._members: dict[str, list[_Tag]] = defaultdict(list)
        for name, tag in self._tags.items():
            self._enrol(name, tag)
        self._courses = {unit: course for unit, course in self._courses.items() if unit in units}
        self._shown = {unit: state for unit, state in self._shown.items() if unit in units}

    def apply(self, events: Sequence[Event], present: Sequence[Event] | None = None) -> None:
        """Counts and durations follow what happened. The states follow `present`: those of it that are current."""
        now, ahead = self._clock(), time.time_ns() // 1000 + MINUTE
        for event in events:
            if type(event) is Sample:
                tag = self._tags.get(event.tag) or self._add(event.tag)
                changed, tag.sample = abs(event.value - tag.value) > 0, event
                tag.value, tag.time, tag.arrived = event.value, event.time, now
                if event.time > ahead > UNSET and not self.plays_back(event.tag):
                    tag.time = ahead - MINUTE
                tag.readings += 1
                if event.live == "outlier":
                    tag.in_spike = True
                if tag.units and (event.live == "transient" or event.tag in self._switches):
                    self._tell_units(event if event.time == tag.time else event._replace(time=tag.time), tag, changed)
            elif type(event) is Final:
                self._labels[event.label] += 1
            elif type(event) is Outlier:
                self._count_outlier(event, self._tags.get(event.tag) or self._add(event.tag))
            elif type(event) is UnitChange:
                self._follow_unit(event, now)
        for event in events if present is None else present:
            if type(event) is StateChange:
                tag = self._tags.get(event.tag) or self._add(event.tag)
                tag.state, tag.reason = event.state, event.reason
            elif type(event) is UnitChange:
                self._shown[event.unit] = event.state

    def _follow_unit(self, change: UnitChange, now: float) -> None:
        """A change has the time of one tag's reading. If that tag's clock has jumped, the unit's own time counts."""
        course = self._courses.get(change.unit)
        clock = self._unit_time(change.unit, now) if course and course.state != change.state else None
        if course and clock and not max(course.since, clock - YEAR) <= change.since <= clock + MINUTE:
            change = change._replace(since=clock, time=clock)
        self._changed[change.unit] = (change.time, now)
        course = course or Course("unknown", change.since)
        self._courses[change.unit] = course.after(change, self._is_sharp, self._runs(change.unit))
        if start := self._starts.get(change.unit):
            start.turn(course, self._courses[change.unit])
        self._unsaved.add(change.unit)

    def _runs(self, unit: str) -> bool:
        """By the last readings of its `running_when` tags. Its state doesn't tell while that is unknown."""
        gates = self._options[unit].running if unit in self._options else ()
        return all((tag := self._tags.get(it.tag)) and tag.sample and it.holds(tag.sample.judged) for it in gates)

    def _unit_time(self, unit: str, now: float) -> int | None:
        """That of its latest reading. It runs on from there if readings stop."""
        time, arrived = max(
            ((tag.time, tag.arrived) for tag in self._members.get(unit, ()) if tag.readings), default=(None, 0)
        )
        return None if time is None else time + round((now - arrived) * SECOND)

    def forget(self, tag: str) -> None:
        if gone := self._tags.pop(tag, None):
            for unit in gone.units:
                self._members[unit] = [other for other in self._members[unit] if other is not gone]

    def render(self) -> Iterator[bytes]:
        """In pieces, as 50,000 tags make 20 MB."""
        yield generate_latest(self._registry)
        lines = _tag_lines(self._tags.copy(), set(self.lapsed()))
        while piece := "".join(islice(lines, LINES_AT_ONCE)):
            yield piece.encode()

    def save(self) -> dict[str, bytes | None]:
        """The notes that have changed. With them, a restart neither clears a trip's alert nor raises it again."""
        notes: dict[str, bytes | None] = {}
        for unit in self._unsaved:
            course, start = self._courses.get(unit), self._starts.get(unit)
            note = _SAVED.dump_json(_Saved(FORMAT, {unit: course}, {unit: start})) if course and start else None
            if note != self._saved.get(unit):
                notes[METRICS_NOTES + unit] = self._saved[unit] = note
        self._unsaved = set()
        return notes

    def restore(self, key: str, note: bytes) -> None:
        """Raises ValueError. A note may hold several units; those that have left the settings are dropped."""
        found = _SAVED.validate_json(note)
        if found.format != FORMAT:
            raise ValueError(f"the units' upsets are saved in format {found.format}, and this version reads {FORMAT}")
        self._saved[key] = note
        self._unsaved |= {key, *found.units}
        for unit in found.units.keys() & self._options.keys():
            self._courses[unit] = self._restored[unit] = found.units[unit]
            self._changed[unit] = found.units[unit].since, self._clock()
            self._starts[unit] = found.starts.get(unit) or Start()

    def collect(self) -> Iterator[Metric]:
        """All but the series that every tag has."""
        tags, shown = self._tags.copy(), self._shown.copy()
        for name in self.lapsed() if shown else ():
            for unit in tags[name].units if name in tags else ():
                if shown.get(unit) == "steady" and (options := self._options.get(unit)) and is_needed(name, options):
                    shown[unit] = "unknown"
        yield from health_metrics(self._health())
        yield counter("samples", "Readings by final label.", "label", rows_of(self._labels))
        yield from _tag_troubles(tags)
        yield from unit_metrics(shown, list(self._courses_now(shown)))
        windows = {unit: _moving_window(members) / SECOND for unit, members in self._members.copy().items()}
        yield gauge("unit_window_seconds", "The longest window of its transient tags, or 0.", "unit", rows_of(windows))
        for observer in self.observers:
            yield from getattr(observer, "collect", tuple)()

    def _add(self, name: str) -> _Tag:
        tag = self._tags[name] = _Tag(())
        self._enrol(name, tag)
        return tag

    def _enrol(self, name: str, tag: _Tag) -> None:
        tag.units = tuple(self._plan.units_of(name))
        for unit in tag.units:
            self._members[unit].append(tag)

    def _is_sharp(self, name: str) -> bool:
        tag = self._tags.get(name)
        return bool(tag and tag.sample and is_sharp(tag.sample))

    def _tell_units(self, sample: Sample, tag: _Tag, changed: bool) -> None:
        for unit in tag.units:
            if course := self._courses.get(unit):
                self._courses[unit] = course.hearing(sample) if sample.live == "transient" else course
                if sample.tag in self._switches:
                    self._starts[unit].hear(self._options[unit], course, sample, changed)
                if sample.tag in self._switches or self._courses[unit] is not course:
                    self._unsaved.add(unit)

    def _count_outlier(self, outlier: Outlier, tag: _Tag) -> None:
        tag.outliers += 1
        # The readings of one spike are confirmed together, so only the first finds this set.
        first, tag.in_spike = tag.in_spike, False
        courses = [self._courses.get(unit) for unit in tag.units]
        excused = courses and all(c and (c.state == "off" or c.lost_at is not None) for c in courses)
        # A bearing that crosses north jumps by nearly a full turn, which is no fault of the vane.
        turned = tag.sample and abs(outlier.value - tag.sample.level) > 180 and self.unit_of(outlier.tag) in DEGREES
        if first and not (excused or turned):
            tag.spikes = (*tag.recent_spikes(), tag.readings)

    def _courses_now(self, shown: Mapping[str, UnitState]) -> Iterator[UnitNow]:
        """A unit is left out while its state isn't current, and a restored one until it has a reading.

        Else an old upset would ring now, or one that lasts would seem to start anew.
        """
        now, options, starts = self._clock(), self._options, self._starts
        for unit, course in self._courses.copy().items():
            when = self._unit_time(unit, now)
            if when is None and course is not self._restored.get(unit):
                when = self._changed[unit][0] + round((now - self._changed[unit][1]) * SECOND)
            if when is not None and shown.get(unit) == course.state:
                start, gates = starts.get(unit) or Start(), options[unit].running if unit in options else ()
                first = course.first_tag or (gates[0].tag if gates else "")
                yield UnitNow(unit, start.marked(course.at(when), when), when, first, start.overdue(course, when))


def _tag_troubles(tags: Mapping[str, _Tag]) -> Iterator[Metric]:
    faults: list[Row] = []
    spikes: list[Row] = []
    for name, tag in tags.items():
        reason, recent = tag.reason, len(tag.spikes and tag.recent_spikes())
        for unit in tag.units or ("",):
            if reason in FAULTS:
                faults.append(((name, unit, reason), 1))
            if recent:
                spikes.append(((name, unit), recent))
    yield gauge("tags", "Tags being watched.", "", [((), len(tags))])
    yield gauge("tag_fault", "1 while a fault of its sensor keeps the tag unknown.", "tag unit reason", faults)
    yield gauge("tag_recent_spikes", f"Separate spikes in the last {RECENT} readings, if any.", "tag unit", spikes)


def _tag_lines(tags: Mapping[str, _Tag], lapsed: set[str]) -> Iterator[str]:
    """Written out: the client library would take 3 KB a tag, and ten times as long."""

    def head(name: str, kind: str, meaning: str) -> str:
        return f"# HELP steadywatch_{name} {meaning}\n# TYPE steadywatch_{name} {kind}\n"

    labels = [name.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"") for name in tags]
    choices = get_args(State)
    yield head("tag_state", "gauge", "1 for the tag's state, 0 for the others.")
    for label, (name, tag) in zip(labels, tags.items(), strict=True):
        current = "unknown" if name in lapsed else tag.state
        for state in choices:
            yield f'steadywatch_tag_state{{state="{state}",tag="{label}"}} {state == current:d}.0\n'
    yield head("tag_value", "gauge", "The last reading; NaN if it was bad.")
    for label, tag in zip(labels, tags.values(), strict=True):
        yield f'steadywatch_tag_value{{tag="{label}"}} {floatToGoString(tag.value)}\n'  # type: ignore[no-untyped-call]
    yield head("tag_outliers_total", "counter", "Confirmed outliers.")
    for label, tag in zip(labels, tags.values(), strict=True):
        yield f'steadywatch_tag_outliers_total{{tag="{label}"}} {tag.outliers}.0\n'


def _moving_window(tags: Iterable[_Tag]) -> int:
    return max((tag.sample.window for tag in tags if tag.sample and tag.state == "transient"), default=0)
