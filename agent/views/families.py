"""Metric families by their short names, and those about the units and the agent itself."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from steadywatch import __version__
from steadywatch.agent.health import Health
from steadywatch.agent.present import Present
from steadywatch.detectors.alerts.kinds import KINDS
from steadywatch.detectors.alerts.standing import Alert
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import UnitState
from steadywatch.detectors.upsets.tracker import UnitNow

Row = tuple[tuple[str, ...], float]


def rows_of(values: Mapping[Any, float]) -> list[Row]:
    return [((key,), value) for key, value in list(values.items())]


def _family(
    kind: type[GaugeMetricFamily | CounterMetricFamily], name: str, meaning: str, labels: str, rows: Iterable[Row]
) -> Metric:
    family = kind(f"steadywatch_{name}", meaning, labels=labels.split())
    for values, number in rows:
        family.add_metric(values, number)
    return family


gauge, counter = partial(_family, GaugeMetricFamily), partial(_family, CounterMetricFamily)


def alert_metric(standing: Iterable[Alert], cleared: Iterable[Alert]) -> Metric:
    """A cleared alert is 0 for a while, so that a rule can tell that from a missed scrape."""
    values = {
        (it.alert, it.unit, it.tag, it.detail): stands for stands, each in enumerate((cleared, standing)) for it in each
    }
    family = gauge("alert", "1 while an alert stands.", "", [])
    for (name, unit, tag, detail), value in values.items():
        labels = {"alert": name, "severity": KINDS[name].severity, "unit": unit, "tag": tag}
        family.add_sample(family.name, labels | ({KINDS[name].label: detail} if detail else {}), value)
    return family


def unit_metrics(shown: Mapping[str, UnitState], present: Present, units: Sequence[UnitNow]) -> Iterator[Metric]:
    states = (((unit, state), state == current) for unit, current in shown.items() for state in get_args(UnitState))
    yield gauge("unit_state", "1 for the unit's state, 0 for the others.", "unit state", states)
    overdue = (((unit,), bool(present.overdue.get(unit))) for unit in shown)
    yield gauge("unit_overdue", "1 while a tag that it needs is overdue: its state is the last seen.", "unit", overdue)
    for name, meaning in ("planned", "1 while it does what was asked of it."), ("tripped", "1 after a trip."):
        yield gauge(f"unit_{name}", meaning, "unit", (((it.unit,), getattr(it.course, name)) for it in units))
    for name, meaning, durations in (
        ("held", "How long it has been steady, or had been before its upset.", [it.course.held for it in units]),
        ("upset", "Time since it lost its steady state, or 0.", [it.course.upset(it.now) for it in units]),
        ("transient", "Transient time since it was last steady or off.", [it.course.unsettled for it in units]),
        ("start_overdue", "How long it has stood off since it was asked to run.", [it.overdue for it in units]),
    ):
        rows = (((it.unit,), duration / SECOND) for it, duration in zip(units, durations, strict=True))
        yield gauge(f"unit_{name}_seconds", meaning, "unit", rows)
    began = (((it.unit, it.first), it.course.lost_at / SECOND) for it in units if it.course.lost_at is not None)
    yield gauge("unit_upset_start_time_seconds", "When the upset began, and the first tag to move.", "unit tag", began)


def health_metrics(health: Health) -> Iterator[Metric]:
    yield gauge("build_info", "The agent's version.", "version", [((__version__,), 1)])
    for kind, name, meaning, number in (
        (gauge, "healthy", "1 while the pipeline works, as /healthz says.", not health.problem),
        (gauge, "source_connected", "1 while the source of readings is connected.", health.source_connected),
        (gauge, "uptime_seconds", "Time since the agent started.", health.uptime_seconds),
        (gauge, "idle_seconds", "Time since the last accepted reading, or since the start.", health.idle_seconds),
        (gauge, "lag_seconds", "Time since the agent last had nothing left to read.", health.lag_seconds),
        (gauge, "state_bytes", "Size of the state and the outbox on disk.", health.state_bytes),
        (gauge, "tags_behind", "Tags that get only old readings, and so are stale.", health.behind),
        (gauge, "settings_refused", "1 while the last reload has failed.", bool(health.reloads.problem)),
        (gauge, "settings_need_restart", "Changed keys that have no effect yet.", len(health.reloads.need_restart)),
        (counter, "readings", "Accepted readings.", health.readings),
        (counter, "disk_errors", "Failed writes to the state folder.", health.disk_errors),
        (counter, "states_set_aside", "Damaged saved states that were set aside.", health.states_set_aside),
    ):
        yield kind(name, meaning, "", [((), number)])
    yield counter("rejected", "Rejected messages and readings.", "reason", rows_of(health.rejected))
    reloads = {"ok": health.reloads.done, "failed": health.reloads.failed}
    yield counter("reloads", "Reloads of the settings.", "result", rows_of(reloads))
    losses = health.losses.items()
    yield counter("lost", "Readings or results lost for good.", "cause", (((c,), loss.total) for c, loss in losses))
    yield gauge("last_loss_time_seconds", "When that last happened.", "cause", (((c,), x.last) for c, x in losses))
    for kind, name, meaning, field in (
        (gauge, "sink_connected", "1 while the sink is connected.", "connected"),
        (gauge, "outbox_depth", "Results that wait for the sink.", "waiting"),
        (gauge, "outbox_oldest_seconds", "Age of the oldest result that waits.", "oldest_waiting_seconds"),
        (counter, "sink_delivered", "Results that the sink accepted.", "delivered"),
        (counter, "sink_refused", "Results that the sink refused, and that were set aside.", "refused"),
        (counter, "sink_lost", "Results dropped because the outbox was at its bound.", "lost"),
    ):
        yield kind(name, meaning, "sink", [((sink,), getattr(state, field)) for sink, state in health.sinks.items()])
