"""The columns of every result, for files, data frames, MQTT and InfluxDB alike. They follow from the events' fields."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, get_args

from steadywatch.detectors.durations import HOUR, SECOND
from steadywatch.detectors.events import Closure, EventFrame, Spell, TagMean, UnitPeriod

Row = dict[str, Any]

TIMES = frozenset({"time", "start", "end", "since"})
_DURATIONS = frozenset({"window", "cycle", "steady_in"})
MEAN_COLUMNS = TagMean._fields[:4]  # the rest are there only with balances
POINT_FIRST = ("unit_name", "start", "end", "hours")  # of an operating point; then come its tags and KPIs
POINT_LAST = (*Closure._fields, "open", "point")


class Column(NamedTuple):
    """`kind` is the field's type. An array holds one of `words` as its position there."""

    name: str
    field: str
    kind: Any
    words: tuple[str, ...]

    @property
    def is_duration(self) -> bool:
        """The field is in microseconds and 0 while unknown; the column is in seconds."""
        return self.field in _DURATIONS


@cache
def columns(event: type) -> tuple[Column, ...]:
    """In a table, `unit` is the engineering unit, so a group of tags is a `unit_name`."""
    names = {"unit": "unit_name"} | {field: f"{field}_seconds" for field in _DURATIONS}
    return tuple(
        Column(names.get(field, field), field, kind, tuple(word for word in get_args(kind) if isinstance(word, str)))
        for field, kind in event.__annotations__.items()
    )


def row(event: tuple[Any, ...], time: Callable[[int], Any] = int) -> Row:
    """A flat event by column, with None for a number that isn't known. `time` writes a time.

    >>> row(TagMean("FT1", 3, 2.5, math.nan))["std_error"] is None
    True
    """
    return {column.name: _cell(column, value, time) for column, value in zip(columns(type(event)), event, strict=True)}


def _cell(column: Column, value: Any, time: Callable[[int], Any]) -> Any:
    if column.field in TIMES:
        return time(value)
    if column.is_duration:
        return value / SECOND or None
    return _known(value) if isinstance(value, float) else value


def _known(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _span(period: UnitPeriod, time: Callable[[int], Any]) -> Row:
    return {"unit_name": period.unit, "start": time(period.start), "end": time(period.end)}


def mean_rows(period: UnitPeriod, time: Callable[[int], Any] = int) -> list[Row]:
    """Those of `--unit-periods`."""
    rows = (row(mean) for mean in period.means)
    return [_span(period, time) | (each if period.closure else {it: each[it] for it in MEAN_COLUMNS}) for each in rows]


def event_row(event: EventFrame, time: Callable[[int], Any] = int) -> Row:
    """That of `--events`."""
    span = {"start": time(event.start), "end": time(event.end), "hours": (event.end - event.start) / HOUR}
    rest = {"first_tag": event.first_tag or None, "planned": event.planned, "usual_hours": event.usual / HOUR or None}
    return {"unit_name": event.unit, "kind": event.kind, **span, **rest, "trip": event.is_trip}


def spell_row(spell: Spell, time: Callable[[int], Any] = int) -> Row:
    """That of `--sensors`."""
    return row(spell, time) | {"hours": (spell.end - spell.start) / HOUR}


def error_column(kpi: str) -> str:
    return f"{kpi}_std_error"


def point_row(period: UnitPeriod, time: Callable[[int], Any] = int) -> Row:
    """That of `--operating-points`. A tag whose name another column has gets " (tag)" after it.

    Where there is a `why` to explain it, an unsound tag has no value but a reconciled one.
    """
    kpis = {kpi.name: _known(kpi.value) for kpi in period.kpis}
    kpis |= {error_column(kpi.name): _known(kpi.std_error) for kpi in period.kpis}
    taken, explained = {*POINT_FIRST, *POINT_LAST, *kpis}, bool(period.closure or period.kpis)
    unsound = {it.tag: it.reason for it in period.unsound if explained}
    values = {mean.tag: _known(mean.reconciled if mean.tag in unsound else mean.best) for mean in period.means}
    tags = {f"{tag} (tag)" if tag in taken else tag: value for tag, value in values.items()}
    point = _span(period, time) | {"hours": (period.end - period.start) / HOUR} | tags | kpis
    if explained:
        verdict = row(period.closure) if period.closure else {}
        reasons = [verdict.get("why"), *(f"{kpi.name}: {kpi.reason}" for kpi in period.kpis if kpi.reason)]
        why = "; ".join(filter(None, reasons))
        point |= verdict | {"why": "; ".join(filter(None, [why, *(it for it in unsound.values() if it not in why)]))}
    return point
