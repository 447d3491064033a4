"""A time range of an InfluxDB measurement, read page by page with InfluxQL."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from steadywatch.agent.connectors.influx.http import InfluxHttp, quoted
from steadywatch.agent.connectors.influx.lines import MEASUREMENT, tag_name
from steadywatch.agent.connectors.influx.settings import InfluxSettings
from steadywatch.agent.errors import UserError
from steadywatch.agent.files.history import History, HistoryBuilder
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.plan import matches, matches_any

PAGE = 200_000  # values
_LAST = 2**63 - 2
_TOO_LONG = re.compile("file limit|time range", re.IGNORECASE)  # InfluxDB 3 Core reads about three days at once
_SHORTEST_SLICE = 10 * MINUTE * 1000  # what one of InfluxDB 3's files holds, in nanoseconds
_Slice = tuple[int, int]


class _Series(NamedTuple):
    """`tags` maps each field that is wanted to its tag's name. `rows` is an estimate, for the progress bar."""

    keys: Mapping[str, str]
    tags: dict[str, str]
    rows: int


def read_influx(
    settings: InfluxSettings,
    start: int | None = None,
    end: int | None = None,
    measurement: str = MEASUREMENT,
    tags: Sequence[str] = (),
    progress: Callable[[int, int], None] = lambda _done, _total: None,
    page: int = PAGE,
    aliases: Mapping[str, str] | None = None,
) -> History:
    """The readings from `start` up to but not including `end`. `tags` holds names or globs; none means all.

    `progress` is told the rows read so far, and their total.
    """
    if start is not None and end is not None and start >= end:
        raise UserError("the time range is empty: its start must lie before its end")
    span = _nanoseconds(start, -_LAST), _nanoseconds(end, _LAST)
    builder = HistoryBuilder()
    try:
        with closing(InfluxHttp(settings)) as http:
            reader = _Reader(http, measurement, *span)
            fields, left_out = reader.fields()
            chosen = _choose(reader.series(fields), tags, aliases or {}, measurement)
            done, total = 0, sum(series.rows for series in chosen)
            for series in chosen:
                for rows in reader.copy(series, builder, page):
                    done += rows
                    progress(min(done, total), total)
        return builder.build(left_out=left_out)
    except BaseException:
        builder.close()
        raise


def _nanoseconds(time: int | None, otherwise: int) -> int:
    return otherwise if time is None else min(max(time * 1000, -_LAST), _LAST)


def _choose(
    found: list[_Series], patterns: Sequence[str], aliases: Mapping[str, str], measurement: str
) -> list[_Series]:
    names = [aliases.get(name, name) for series in found for name in series.tags.values()]
    if not names:
        raise UserError(f"the measurement {measurement!r} has no numbers in this time range: widen the range")
    for pattern in patterns:
        if not any(matches(name, pattern) for name in names):
            raise UserError(f"no tag matches {pattern!r} in this time range; there are {', '.join(names[:10])}")
    chosen = []
    for series in found:
        wanted = {field: it for field, it in series.tags.items() if matches_any(aliases.get(it, it), patterns or "*")}
        if wanted:
            chosen.append(series._replace(tags=wanted))
    return chosen


def _within(start: int, end: int) -> str:
    return f"time >= {start} AND time < {end}"


class _Reader:
    """In the agent's own measurement a bad reading has no `value`, so `live` tells that there was a reading."""

    def __init__(self, http: InfluxHttp, measurement: str, start: int, end: int) -> None:
        self._http, self._measurement, self._whole = http, measurement, (start, end)
        self._slices: list[_Slice] = []  # those that hold readings, each short enough for one query
        self._own = measurement == MEASUREMENT
        self._from = f"FROM {quoted(measurement)}"

    def fields(self) -> tuple[list[str], list[tuple[str, str]]]:
        """The fields that hold numbers, and those left out."""
        kinds = self._http.rows(f"SHOW FIELD KEYS {self._from}")
        if not kinds:
            known = ", ".join(row[0] for row in self._http.rows("SHOW MEASUREMENTS LIMIT 20")) or "none"
            raise UserError(f"the bucket has no measurement {self._measurement!r}; it has {known}")
        if self._own:
            return ["live"], []
        numbers = dict.fromkeys(field for field, kind in kinds if kind != "string")
        return list(numbers), [(field, "it holds text") for field, _ in kinds if field not in numbers]

    def series(self, fields: list[str]) -> list[_Series]:
        counts: dict[tuple[tuple[str, str], ...], Counter[str]] = defaultdict(Counter)
        for field, series in self._counted(fields, *self._whole):
            if count := series["values"][0][1]:
                keys = sorted((key, value or "") for key, value in series.get("tags", {}).items())
                counts[tuple(keys)][field] += count
        found = [self._named(dict(keys), its, keyed=False) for keys, its in counts.items()]
        names = [name for series in found for name in series.tags.values()]
        if len(set(names)) < len(names):
            return [self._named(dict(keys), its, keyed=True) for keys, its in counts.items()]
        return found

    def _counted(self, fields: list[str], start: int, end: int) -> list[tuple[str, dict[str, Any]]]:
        """Each field's count in each series. A range that the server finds too long is halved."""
        rest, ask = f"{self._from} WHERE {_within(start, end)} GROUP BY *", self._http.series
        try:
            found = [(f, series) for f in fields for series in ask(f"SELECT count({quoted(f)}::field) {rest}")]
        except UserError as error:
            if end - start <= _SHORTEST_SLICE or not _TOO_LONG.search(str(error)):
                raise
            middle = (start + end) // 2
            return self._counted(fields, start, middle) + self._counted(fields, middle, end)
        if found:
            self._slices.append((start, end))
        return found

    def _named(self, keys: dict[str, str], counts: dict[str, int], keyed: bool) -> _Series:
        """The series' tag values and the field, joined by slashes. `keyed` spells them out, where names would clash."""
        parts = [f"{key}={value}" if keyed else value for key, value in keys.items() if value]
        if self._own:
            tags = {"value": tag_name("/".join(parts)) or MEASUREMENT}
        else:
            tags = {field: "/".join([*parts, field]) for field in counts}
            if "value" in tags and not keyed:
                tags["value"] = "/".join(parts) or self._measurement
        return _Series(keys, tags, max(counts.values()))

    def copy(self, series: _Series, builder: HistoryBuilder, page: int) -> Iterator[int]:
        """Yields each page's number of rows. A page starts after the last one's time: OFFSET would scan them again."""
        columns = ", ".join(f"{quoted(field)}::field" for field in [*series.tags, *["unit", "live"] * self._own])
        same = "".join(f" AND {quoted(key)}::tag = " + quoted(value, "'") for key, value in series.keys.items())
        select = f"SELECT {columns} {self._from}"
        limit = max(1, page // (3 if self._own else len(series.tags)))
        for start, end in self._slices:
            while rows := self._http.rows(f"{select} WHERE {_within(start, end)}{same} LIMIT {limit}"):
                self._add(series, rows, builder)
                yield len(rows)
                if len(rows) < limit:
                    break
                start = rows[-1][0] + 1

    def _add(self, series: _Series, rows: list[list[Any]], builder: HistoryBuilder) -> None:
        written, *cells = zip(*rows, strict=True)
        times = np.array(written, np.int64) // 1000
        for name, column in zip(series.tags.values(), cells, strict=False):
            values = np.array(column, np.float64)
            if self._own:
                builder.add(name, times, values, next(filter(None, cells[1]), ""))
            else:
                builder.add(name, times[~np.isnan(values)], values[~np.isnan(values)])
