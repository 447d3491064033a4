"""The result tables, as polars frames. `replay` writes these, and `label_table` returns them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from steadywatch.detectors.alerts.standing import COLUMNS as ALERT_COLUMNS
from steadywatch.detectors.alerts.standing import Alert
from steadywatch.detectors.blocks import SAMPLE, Rows, join_rows
from steadywatch.detectors.columns import (
    MEAN_COLUMNS,
    POINT_FIRST,
    POINT_LAST,
    TIMES,
    Column,
    Row,
    columns,
    error_column,
    event_row,
    mean_rows,
    point_row,
    row,
    spell_row,
)
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import (
    LABELS,
    REASONS,
    UNKNOWN,
    Closure,
    EventFrame,
    Period,
    Sample,
    Spell,
    StateChange,
    TagMean,
    UnitChange,
    UnitPeriod,
)
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import UnitOptions
from steadywatch.detectors.units.points import number_points

VERDICT = np.dtype([("label", "u1"), ("reason", "u1")])  # what the labels table needs of a settled row
_TYPES = {int: pl.Int64, float: pl.Float64, bool: pl.Boolean, bool | None: pl.Boolean}


class Piece(NamedTuple):
    """Some readings of one tag: `samples` and `finals` row for row, and the changes of state that fall among them."""

    tag: str
    samples: Rows
    finals: Rows
    changes: Sequence[StateChange]


def pieces(tag: str, changes: Sequence[StateChange], parts: Iterable[tuple[Rows, Rows]]) -> Iterator[Piece]:
    """`parts` are the tag's samples and finals, in time order."""
    since, told = _since(changes), 0
    for samples, finals in parts:
        due = int(np.searchsorted(since, samples["time"][-1], side="right"))
        yield Piece(tag, samples, finals, changes[told:due])
        told = due


def _since(changes: Sequence[StateChange]) -> Any:
    return np.maximum.accumulate(np.array([change.since for change in changes], np.int64))


class Frames(NamedTuple):
    """What isn't known, or is empty text, is null."""

    options: Callable[[str], TagOptions]
    zone: str | None

    def labels(self, parts: Sequence[Piece]) -> pl.DataFrame:
        samples = join_rows([part.samples for part in parts] or [np.empty(0, SAMPLE)])
        finals = join_rows([part.finals for part in parts] or [np.empty(0, VERDICT)])
        owners = np.repeat(np.arange(len(parts), dtype=np.uint32), [len(part.samples) for part in parts])
        live = {it.name: _array(it, samples[it.field]) for it in columns(Sample) if it.field != "tag"}
        table = {
            "time": live.pop("time").cast(pl.Datetime("us", self.zone)),
            "tag": pl.Series([part.tag for part in parts], dtype=pl.String).gather(owners),
            "value": live.pop("value"),
            "unit": pl.Series([self.options(part.tag).unit or None for part in parts], dtype=pl.String).gather(owners),
            "label": _words(LABELS, finals["label"]),
            "live": live.pop("live"),
            "reason": _words(REASONS, np.where(finals["label"] == UNKNOWN, finals["reason"], samples["reason"])),
        }
        live["live_reason"] = live.pop("reason")
        return pl.DataFrame(table | live | {"why": _sentences(parts, len(samples))})

    def periods(self, periods: Sequence[Period], off: "OffTimes") -> pl.DataFrame:
        rows = (row(period) | {"unit_off_share": off.share(period)} for period in periods)
        frame = self._with_units(self._frame(rows, _schema(Period) | {"unit_off_share": pl.Float64}))
        share = pl.col("unit_off_share")
        return frame.select(pl.exclude("unit_off_share"), (share > 0.5).alias("unit_off"), share)

    def changes(self, changes: Iterable[StateChange]) -> pl.DataFrame:
        return self._frame(map(row, changes), dict.fromkeys(("tag", "since")) | _schema(StateChange))

    def unit_states(self, changes: Iterable[UnitChange]) -> pl.DataFrame:
        rows = (row(change) | {"blocking": ", ".join(change.blocking)} for change in changes)
        return self._frame(rows, dict.fromkeys(("unit_name", "time")) | _schema(UnitChange))

    def alerts(self, alerts: Iterable[Alert]) -> pl.DataFrame:
        return self._frame((alert.row() for alert in alerts), dict.fromkeys(ALERT_COLUMNS, pl.String))

    def unit_periods(self, periods: Iterable[UnitPeriod], units: Iterable[UnitOptions]) -> pl.DataFrame:
        balanced = any(unit.balances for unit in units)
        means = {name: kind for name, kind in _schema(TagMean).items() if balanced or name in MEAN_COLUMNS}
        span = {name: kind for name, kind in _schema(UnitPeriod).items() if name in POINT_FIRST}
        return self._with_units(self._frame((it for period in periods for it in mean_rows(period)), span | means))

    def operating_points(
        self, periods: Sequence[UnitPeriod], named: Mapping[str, UnitOptions], of_tags: Iterable[Period]
    ) -> pl.DataFrame:
        """Several units share the table, each with empty cells in the others' columns."""
        numbers, units = number_points(periods, named, of_tags), named.values()
        rows = [point_row(period) | {"point": number} for period, number in zip(periods, numbers, strict=True)]
        kpis = [name for unit in units for name in unit.kpis]
        kpis += list(map(error_column, kpis))
        tags = sorted({name for each in rows for name in each}.difference(POINT_FIRST, POINT_LAST, kpis))
        schema = dict.fromkeys([*POINT_FIRST, *tags, *kpis], pl.Float64) | {"unit_name": pl.String}
        verdict = _schema(Closure) if any(unit.balances for unit in units) else {"why": pl.String} if kpis else {}
        return self._frame(rows, schema | verdict | {"point": pl.Int64}, times=("start", "end"))

    def events(self, events: Iterable[EventFrame]) -> pl.DataFrame:
        schema: dict[str, Any] = dict.fromkeys(event_row(EventFrame("", "steady", 0, 0)), pl.String)
        kinds = {"hours": pl.Float64, "planned": pl.Boolean, "usual_hours": pl.Float64, "trip": pl.Boolean}
        return self._frame(map(event_row, events), schema | kinds)

    def sensors(self, spells: Iterable[Spell]) -> pl.DataFrame:
        return self._frame(map(spell_row, spells), _schema(Spell) | {"hours": pl.Float64})

    def _frame(self, rows: Iterable[Row], schema: Mapping[str, Any], times: Iterable[str] = TIMES) -> pl.DataFrame:
        listed, timed = list(rows), schema.keys() & set(times)
        cells = {name: [None if (cell := each.get(name)) == "" else cell for each in listed] for name in schema}
        kinds = {**schema, **dict.fromkeys(timed, pl.Datetime("us", self.zone))}
        return pl.DataFrame([pl.Series(name, cells[name], kinds[name]) for name in schema])

    def _with_units(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Those of the means, and so of a totaliser's rate."""
        units = {tag: self.options(tag).judged_unit or None for tag in frame["tag"].unique()}
        return frame.with_columns(pl.Series("unit", [units[tag] for tag in frame["tag"]], pl.String))


class OffTimes:
    """When the units that have a `running_when` were off."""

    def __init__(self, units: Mapping[str, UnitOptions], changes: Iterable[UnitChange]) -> None:
        by_unit: dict[str, list[UnitChange]] = {name: [] for name, unit in units.items() if unit.running}
        for change in changes:
            by_unit.get(change.unit, []).append(change)
        self._units = [(units[name], _time_off(each)) for name, each in by_unit.items() if each]
        self._of_tag: dict[str, list[tuple[Any, Any]]] = {}

    def share(self, period: Period) -> float | None:
        """Of the period's time. For a tag in several such units, it is that of the one that ran most."""
        if period.tag not in self._of_tag:
            self._of_tag[period.tag] = [curve for unit, curve in self._units if unit.follows(period.tag)]
        ends = [period.start, max(period.end, period.start + 1)]
        lengths = (float(np.diff(np.interp(ends, *curve))[0]) for curve in self._of_tag[period.tag])
        return min((round(length / (ends[1] - ends[0]), 4) for length in lengths), default=None)


def _time_off(changes: Sequence[UnitChange]) -> tuple[Any, Any]:
    """The times of the changes, and how long the unit had been off by each."""
    times = np.array([*(change.time for change in changes), 2**62], np.float64)
    return times, np.append(0, np.cumsum(np.diff(times) * [change.state == "off" for change in changes]))


def _schema(event: type) -> dict[str, Any]:
    return {it.name: pl.Float64 if it.is_duration else _TYPES.get(it.kind, pl.String) for it in columns(event)}


def _array(column: Column, values: Any) -> pl.Series:
    if column.words:
        return _words(column.words, values)
    if column.is_duration:
        values = np.where(values > 0, values / SECOND, np.nan)
    return pl.Series(np.ascontiguousarray(values), nan_to_null=True)


def _words(words: Sequence[str], codes: Any) -> pl.Series:
    named = pl.Series([word or None for word in words], dtype=pl.Enum(list(filter(None, words))))
    return named.gather(np.ascontiguousarray(codes))


def _sentences(parts: Sequence[Piece], count: int) -> pl.Series:
    """A change is told at the first reading from its time on. Of two before one reading, the later counts."""
    sentences: list[str | None] = [None]
    told = np.zeros(count, np.uint32)
    for part, first in zip(parts, accumulate((len(part.samples) for part in parts), initial=0), strict=False):
        positions = np.searchsorted(part.samples["time"], _since(part.changes)).tolist()
        for position, change in zip(positions, part.changes, strict=True):
            told[first + position] = len(sentences)
            sentences.append(change.why)
    return pl.Series(sentences, dtype=pl.String).gather(told)
