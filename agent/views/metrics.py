"""Prometheus metrics. An event only updates a plain record; the series are built when they are scraped."""

import math
import time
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
from steadywatch.agent.ports import Gone
from steadywatch.agent.present import STALE, Present
from steadywatch.agent.times import UNSET
from steadywatch.agent.views.answers import Answers
from steadywatch.agent.views.families import Row, counter, gauge, health_metrics, rows_of, unit_metrics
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
from steadywatch.detectors.plan import UnitOptions
from steadywatch.detectors.upsets.course import Course
from steadywatch.detectors.upsets.starts import Start
from steadywatch.detectors.upsets.tracker import Upsets

METRICS_NOTES = "metrics/"
FORMAT = 1
LINES_AT_ONCE = 1_000
RECENT = 200  # readings
DEGREES = ("°", "deg")
FAULTS = ("bad_value", "frozen", "stale")


@dataclass(slots=True)
class _TagRecord:
    units: tuple[str, ...]
    state: str = "unknown"
    reason: str = ""
    value: float = math.nan
    readings: int = 0
    outliers: int = 0
    in_spike: bool = False
    spikes: tuple[int, ...] = ()  # the count of readings at each recent one

    def recent_spikes(self) -> list[int]:
        return [reading for reading in self.spikes if reading > self.readings - RECENT]


@dataclass(frozen=True, slots=True)
class _SavedUpsets:
    format: int
    units: dict[str, Course]
    starts: dict[str, Start] = field(default_factory=dict)


_SAVED = TypeAdapter(_SavedUpsets)


class Metrics(Collector):
    """One thread applies events while others render. `clock` gives seconds, and never steps back."""

    def __init__(
        self,
        health: Callable[[], Health],
        units: Mapping[str, UnitOptions] | None = None,
        clock: Callable[[], float] = time.monotonic,
        answers: Answers | None = None,
    ) -> None:
        self._health, self._clock, self._answers = health, clock, answers
        self._labels = dict.fromkeys(LABELS, 0)
        self._tags: dict[str, _TagRecord] = {}
        self.observers: Sequence[object] = ()  # those with metrics are scraped too
        self.unit_of: Callable[[str], str] = lambda _tag: ""  # the engineering unit
        self.plays_back: Callable[[str], bool] = lambda _tag: True  # else a time from the future counts as now
        self.present: Callable[[], Present] = Present  # asked at each scrape, whatever was last said
        self._upsets, self._present = Upsets(units or {}), Present()
        self._shown: dict[str, UnitState] = {}
        self._saved: dict[str, bytes | None] = {}
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(namespace="steadywatch", registry=self._registry)

    def follow(self, units: Mapping[str, UnitOptions]) -> None:
        """Take new settings."""
        self._upsets.follow(units)
        for name, tag in self._tags.items():
            tag.units = self._upsets.units_of(name)
        self._shown = {unit: state for unit, state in self._shown.items() if unit in units}

    def apply(self, events: Sequence[Event | Gone], present: Sequence[Event | Gone] | None = None) -> None:
        """Counts and durations follow what happened. The states follow `present`: those of it that are current."""
        now, ahead, upsets = self._clock(), time.time_ns() // 1000 + MINUTE, self._upsets
        for event in events:
            if isinstance(event, Sample):
                tag = self._tags.get(event.tag) or self._add(event.tag)
                tag.value = event.value
                tag.readings += 1
                if event.live == "outlier":
                    tag.in_spike = True
                if event.time > ahead > UNSET and not self.plays_back(event.tag):
                    event = event._replace(time=ahead - MINUTE)
                upsets.hear(event, now)
            elif type(event) is Final:
                self._labels[event.label] += 1
            elif type(event) is Outlier:
                self._count_outlier(event, self._tags.get(event.tag) or self._add(event.tag))
            elif type(event) is UnitChange:
                upsets.turn(event, now)
        for event in events if present is None else present:
            if type(event) is StateChange:
                tag = self._tags.get(event.tag) or self._add(event.tag)
                tag.state, tag.reason = event.state, event.reason
            elif type(event) is UnitChange:
                self._shown[event.unit] = event.state
            elif type(event) is Gone and event.kind == "tag":
                self._tags.pop(event.name, None)
                upsets.forget(event.name)

    def render(self) -> Iterator[bytes]:
        """In pieces, as 50,000 tags make 20 MB."""
        present = self._present = self.present()
        yield generate_latest(self._registry)
        lines = _tag_lines(self._tags.copy(), present)
        while piece := "".join(islice(lines, LINES_AT_ONCE)):
            yield piece.encode()

    def save(self) -> dict[str, bytes | None]:
        """The notes that have changed. With them, a restart neither clears a trip's alert nor raises it again."""
        notes: dict[str, bytes | None] = {}
        changed, self._upsets.changed = self._upsets.changed, set()
        for unit in changed:
            course, start = self._upsets.courses.get(unit), self._upsets.starts.get(unit)
            note = _SAVED.dump_json(_SavedUpsets(FORMAT, {unit: course}, {unit: start})) if course and start else None
            if note != self._saved.get(unit):
                notes[METRICS_NOTES + unit] = self._saved[unit] = note
        return notes

    def restore(self, key: str, note: bytes) -> None:
        """Raises ValueError. A note may hold several units; those that have left the settings are dropped."""
        found = _SAVED.validate_json(note)
        if found.format != FORMAT:
            raise ValueError(f"the units' upsets are saved in format {found.format}, and this version reads {FORMAT}")
        self._saved[key] = note
        self._upsets.changed |= {key, *found.units}
        for unit in found.units.keys() & self._upsets.starts.keys():
            self._upsets.resume(unit, found.units[unit], found.starts.get(unit) or Start(), self._clock())

    def collect(self) -> Iterator[Metric]:
        """All but the series that every tag has."""
        tags, present, upsets = self._tags.copy(), self._present, self._upsets
        shown = self._shown | {unit: change.state for unit, change in present.units.items()}
        yield from health_metrics(self._health())
        yield counter("samples", "Readings by final label.", "label", rows_of(self._labels))
        yield from _tag_troubles(tags, present)
        yield from unit_metrics(shown, present, list(upsets.at(self._clock(), shown)))
        windows = {unit: self._moving_window(members) / SECOND for unit, members in upsets.members.copy().items()}
        yield gauge("unit_window_seconds", "The longest window of its transient tags, or 0.", "unit", rows_of(windows))
        if self._answers:
            yield from self._answers.metrics(present)
        for observer in self.observers:
            yield from getattr(observer, "collect", tuple)()

    def _add(self, name: str) -> _TagRecord:
        tag = self._tags[name] = _TagRecord(self._upsets.units_of(name))
        return tag

    def _count_outlier(self, outlier: Outlier, tag: _TagRecord) -> None:
        tag.outliers += 1
        # The readings of one spike are confirmed together, so only the first finds this set.
        first, tag.in_spike, last = tag.in_spike, False, self._upsets.last(outlier.tag)
        # A bearing that crosses north jumps by nearly a full turn, which is no fault of the vane.
        turned = last and abs(outlier.value - last.level) > 180 and self.unit_of(outlier.tag) in DEGREES
        if first and not (self._upsets.excuses(outlier.tag) or turned):
            tag.spikes = (*tag.recent_spikes(), tag.readings)

    def _moving_window(self, names: Iterable[str]) -> int:
        moving = (name for name in names if (tag := self._tags.get(name)) and tag.state == "transient")
        return max((sample.window for sample in map(self._upsets.last, moving) if sample), default=0)


def _tag_troubles(tags: Mapping[str, _TagRecord], present: Present) -> Iterator[Metric]:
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
    overdue = (((name,), 1) for name, staleness in present.tags.items() if staleness == "overdue")
    yield gauge("tag_overdue", "1 while it has missed its last readings: its state is the last seen.", "tag", overdue)
    yield gauge("tag_recent_spikes", f"Separate spikes in the last {RECENT} readings, if any.", "tag unit", spikes)


def _tag_lines(tags: Mapping[str, _TagRecord], present: Present) -> Iterator[str]:
    """Written out: the client library would take 3 KB a tag, and ten times as long."""

    def head(name: str, kind: str, meaning: str) -> str:
        return f"# HELP steadywatch_{name} {meaning}\n# TYPE steadywatch_{name} {kind}\n"

    labels = [name.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"") for name in tags]
    choices = get_args(State)
    yield head("tag_state", "gauge", "1 for the tag's state, 0 for the others.")
    for label, (name, tag) in zip(labels, tags.items(), strict=True):
        current = "unknown" if present.tags.get(name) in STALE else tag.state
        for state in choices:
            yield f'steadywatch_tag_state{{state="{state}",tag="{label}"}} {state == current:d}.0\n'
    yield head("tag_value", "gauge", "The last reading; NaN if it was bad.")
    for label, tag in zip(labels, tags.values(), strict=True):
        yield f'steadywatch_tag_value{{tag="{label}"}} {floatToGoString(tag.value)}\n'  # type: ignore[no-untyped-call]
    yield head("tag_outliers_total", "counter", "Confirmed outliers.")
    for label, tag in zip(labels, tags.values(), strict=True):
        yield f'steadywatch_tag_outliers_total{{tag="{label}"}} {tag.outliers}.0\n'
