"""The periods, states and KPIs that a replay finds in InfluxDB. With other settings they began at other times."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from steadywatch.agent.connectors.influx.http import InfluxHttp, quoted
from steadywatch.agent.connectors.influx.lines import MEASUREMENT, series_key, stored_name, tag_name
from steadywatch.agent.errors import UserError
from steadywatch.agent.payloads.values import read_time

_KINDS = ("state", "period", "unit", "unit_period", "event", "kpi", "balance", "reconciled")
_FIELDS = '"start", "end", "blocking", "mean", "state"'


class StoredPoint(NamedTuple):
    """It stands at `nanoseconds`, and tells of the time from `start` to `end`."""

    nanoseconds: int
    start: int
    end: int
    blocking: str = ""
    has_mean: bool = False
    is_unknown: bool = False  # of a state


class StoredSeries(NamedTuple):
    """`names` are its tag keys and their values."""

    kind: str
    names: dict[str, str]
    points: list[StoredPoint]

    @property
    def key(self) -> bytes:
        return series_key(self.kind, self.names).encode()


def read_earlier(http: InfluxHttp, first: int, last: int) -> list[StoredSeries]:
    """Also the unit periods that began earlier and are still going on: they say whose a unit's name is."""
    found: dict[bytes, StoredSeries] = {}
    for kind in _KINDS:
        within = f"time <= {last * 1000}" + ("" if kind == "unit_period" else f" AND time >= {first * 1000}")
        for chunk in http.series(f"SELECT {_FIELDS} FROM {MEASUREMENT}_{kind} WHERE {within} GROUP BY *"):
            series = StoredSeries(kind, {key: tag_name(name) for key, name in chunk.get("tags", {}).items()}, [])
            points = (point for point in _points(chunk["values"]) if point.end >= first)
            found.setdefault(series.key, series).points.extend(points)
    return [series for series in found.values() if series.points]


def _points(rows: list[list[object]]) -> Iterator[StoredPoint]:
    for time, start, end, blocking, mean, state in rows:
        nanoseconds = int(str(time))
        other = read_time(start or end) if start or end else nanoseconds // 1000
        earlier, later = sorted((nanoseconds // 1000, other))
        yield StoredPoint(nanoseconds, earlier, later, str(blocking or ""), mean is not None, state == "unknown")


def has_readings(http: InfluxHttp, tag: str, after: int, before: int) -> bool:
    within = f"{_whose({'tag': tag})} AND time > {after * 1000} AND time < {before * 1000}"
    return bool(http.rows(f'SELECT "live" FROM {MEASUREMENT} WHERE {within} LIMIT 1'))


def remove(http: InfluxHttp, choices: Iterable[tuple[StoredSeries, list[bool]]]) -> None:
    """Each series comes with a flag for each of its points. Raises UserError."""
    deletions = []
    for series, flags in choices:
        whose = f"FROM {MEASUREMENT}_{series.kind} WHERE {_whose(series.names)}"
        for chosen, run in groupby(zip(flags, series.points, strict=True), lambda pair: pair[0]):
            if chosen:
                times = [point.nanoseconds for _, point in run]
                deletions.append(f"DELETE {whose} AND time >= {times[0]} AND time <= {times[-1]}")
    if deletions and len(http.rows(f"SHOW RETENTION POLICIES ON {quoted(http.database)}")) > 1:
        raise UserError("deleting would reach into the database's other retention policies")
    for deletion in deletions:
        http.series(deletion)


def _whose(names: dict[str, str]) -> str:
    return " AND ".join(f"{quoted(key)} = " + quoted(stored_name(name), "'") for key, name in names.items())
