"""A unit's events, periods, KPIs and balances as InfluxDB points."""

from collections.abc import Iterator
from typing import Any

from steadywatch.agent.times import iso
from steadywatch.detectors.columns import event_row, mean_rows, row
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import EventFrame, Interim, Period, UnitPeriod


def span(period: Period | UnitPeriod) -> dict[str, Any]:
    return {"end": iso(period.end), "duration_seconds": (period.end - period.start) / SECOND}


def event_fields(event: EventFrame) -> dict[str, Any]:
    """Grafana wants an annotation's end in milliseconds. An empty `first_tag` overwrites any earlier one."""
    fields = {name: cell for name, cell in event_row(event, iso).items() if name not in ("unit_name", "start")}
    return fields | {"first_tag": event.first_tag, "end_ms": event.end // 1000}


def unit_points(event: UnitPeriod | Interim) -> Iterator[tuple[str, dict[str, str], int, dict[str, Any]]]:
    """Each one's kind, tag keys, time and fields. Answers stand at the end of the time that they cover."""
    period = event.period if isinstance(event, Interim) else event
    unit, since = {"unit": period.unit}, {"start": iso(period.start), "open": period is not event}
    for fields in mean_rows(period):
        names = {"tag": fields.pop("tag"), "unit": fields.pop("unit_name")}
        del fields["start"], fields["end"]
        if period is event:
            yield "unit_period", names, period.start, span(period) | fields
        if fields.get("reconciled") is not None:
            yield "reconciled", names, period.end, since | fields
    for fields in map(row, period.kpis):
        yield "kpi", unit | {"kpi": fields.pop("name")}, period.end, since | fields
    if period.closure:
        yield "balance", unit, period.end, since | row(period.closure)
