"""Prometheus metrics. An event only updates a plain record; the series are built when they are scraped."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from steadywatch.agent.alerts.alerter import Alerter
from steadywatch.agent.health import Health
from steadywatch.agent.ports import Gone
from steadywatch.agent.present import STALE, Present
from steadywatch.agent.views.answers import Answers
from steadywatch.agent.views.families import Row, alert_metric, counter, gauge, health_metrics, rows_of, unit_metrics
from steadywatch.detectors.alerts.sensors import NAMES as FAULTS
from steadywatch.detectors.alerts.spikes import recent
from steadywatch.detectors.durations import SECOND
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
from steadywatch.detectors.logbook.watch import RECENT

LINES_AT_ONCE = 1_000


@dataclass(slots=True)
class _TagRecord:
    state: str = "unknown"
    reason: str = ""
    value: float = math.nan
    outliers: int = 0


class Metrics(Collector):
    """One thread applies events while others render."""

    def __init__(self, health: Callable[[], Health], alerter: Alerter, answers: Answers | None = None) -> None:
        self._health, self.alerter, self._answers = health, alerter, answers
        self._labels = dict.fromkeys(LABELS, 0)
        self._tags: dict[str, _TagRecord] = {}
        self.observers: Sequence[object] = ()  # those with metrics are scraped too
        self.present: Callable[[], Present] = Present  # asked at each scrape, whatever was last said
        self._present = Present()
        self._shown: dict[str, UnitState] = {}
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(namespace="steadywatch", registry=self._registry)

    def apply(self, events: Sequence[Event | Gone], present: Sequence[Event | Gone] | None = None) -> None:
        """Counts follow what happened. The states follow `present`: those of it that are current."""
        for event in events:
            if isinstance(event, Sample):
                (self._tags.get(event.tag) or self._tag(event.tag)).value = event.value
            elif type(event) is Final:
                self._labels[event.label] += 1
            elif type(event) is Outlier:
                self._tag(event.tag).outliers += 1
        for event in events if present is None else present:
            if type(event) is StateChange:
                tag = self._tag(event.tag)
                tag.state, tag.reason = event.state, event.reason
            elif type(event) is UnitChange:
                self._shown[event.unit] = event.state
            elif type(event) is Gone:
                (self._tags if event.kind == "tag" else self._shown).pop(event.name, None)

    def render(self) -> Iterator[bytes]:
        """In pieces, as 50,000 tags make 20 MB."""
        present = self._present = self.present()
        yield generate_latest(self._registry)
        lines = _tag_lines(self._tags.copy(), present)
        while piece := "".join(islice(lines, LINES_AT_ONCE)):
            yield piece.encode()

    def collect(self) -> Iterator[Metric]:
        """All but the series that every tag has."""
        alerter, present, upsets = self.alerter, self._present, self.alerter.plant.upsets
        shown = self._shown | {unit: change.state for unit, change in present.units.items()}
        yield from health_metrics(self._health())
        yield alert_metric(list(alerter.standing.alerts.values()), list(alerter.cleared))
        yield counter("samples", "Readings by final label.", "label", rows_of(self._labels))
        yield from self._tag_troubles(self._tags.copy(), present)
        yield from unit_metrics(shown, present, list(upsets.at(alerter.now(), shown)))
        windows = {unit: upsets.moving_window(unit) / SECOND for unit in list(upsets.members)}
        yield gauge("unit_window_seconds", "The longest window of its transient tags, or 0.", "unit", rows_of(windows))
        if self._answers:
            yield from self._answers.metrics(present)
        for observer in self.observers:
            yield from getattr(observer, "collect", tuple)()

    def _tag(self, name: str) -> _TagRecord:
        return self._tags.get(name) or self._tags.setdefault(name, _TagRecord())

    def _tag_troubles(self, tags: Mapping[str, _TagRecord], present: Present) -> Iterator[Metric]:
        plant = self.alerter.plant

        def units(tag: str) -> Sequence[str]:
            return plant.upsets.plan.units_of(tag) or [""]

        failed = ((name, tag.reason) for name, tag in tags.items() if tag.reason in FAULTS)
        faults: list[Row] = [((name, unit, reason), 1) for name, reason in failed for unit in units(name)]
        spikes: list[Row] = []
        for name, found in plant.spikes.spikes.copy().items():
            if (last := plant.upsets.last(name)) and (count := len(recent(found, last.time))):
                spikes += [((name, unit), count) for unit in units(name)]
        overdue = (((name,), 1) for name, staleness in present.tags.items() if staleness == "overdue")
        yield gauge("tags", "Tags being watched.", "", [((), len(tags))])
        yield gauge("tag_fault", "1 while a fault of its sensor keeps the tag unknown.", "tag unit reason", faults)
        yield gauge("tag_overdue", "1 while it has missed readings: its state is the last seen.", "tag", overdue)
        yield gauge("tag_recent_spikes", f"Separate spikes in {RECENT} sample periods, if any.", "tag unit", spikes)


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
