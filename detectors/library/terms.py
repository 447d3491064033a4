"""Between an engineer's terms (datetimes, "90min", "0.75%") and the engine's (microseconds, options)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from numbers import Real
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np

from steadywatch.detectors import options
from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.durations import SECOND, parse_duration
from steadywatch.detectors.options import TERMS, TagOptions, Tolerance

Duration = str | timedelta | np.timedelta64 | int

_MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_SECONDS = 1e11  # the year 5138; epoch milliseconds since 1973 lie above it

Terms = Mapping[str, Any]  # the fields of `TagOptions`, where a duration may be text, and a tolerance "0.75%"


@dataclass(frozen=True, slots=True)
class TimeKind:
    """The kind of time that the caller gave, so that results come back in the same kind."""

    kind: Literal["datetime", "elapsed", "seconds", "position"]
    zone: tzinfo | None = None

    def tell(self, time: int) -> Any:
        if self.kind == "datetime":
            since = _MICROSECOND * time
            return (_UTC_EPOCH + since).astimezone(self.zone) if self.zone else _EPOCH + since
        return self.span(time)

    def span(self, duration: int) -> Any:
        if self.kind == "position":
            return duration // SECOND
        return duration / SECOND if self.kind == "seconds" else _MICROSECOND * duration


def tag_options(terms: Terms, *, positions: bool = False) -> TagOptions:
    """With `positions`, the values have no times, and durations are numbers of samples."""
    if strangers := terms.keys() - TERMS.keys():
        raise TypeError(f"there is no option {min(strangers)!r}; the options are {', '.join(TERMS)}")
    given = {name: value for name, value in terms.items() if value is not None}
    for name, value in given.items():
        if TERMS[name] == options.Duration:
            given[name] = duration(name, value, positions=positions)
        elif TERMS[name] == Tolerance:
            given[name] = Tolerance.parse(value)
        elif TERMS[name] == options.Range:
            lowest, highest = value
            given[name] = (float(lowest), float(highest))
    return TagOptions(**given)


def duration(name: str, given: Any, *, positions: bool = False) -> int:
    bare = isinstance(given, Real) and not isinstance(given, np.timedelta64)
    if positions and not bare:
        raise ValueError(f"{name}={given!r} needs times: pass times, or every='1min', or give it in samples")
    if bare and not positions:
        raise ValueError(f"{name}={given!r} needs a unit, such as '{given}s' or '{given}min'")
    if isinstance(given, str):
        return parse_duration(given)
    length = round(given * SECOND) if bare else int(np.timedelta64(given, "us").astype(np.int64))
    if length <= 0:
        raise ValueError(f"{name}={given!r} must be more than zero")
    return length


def read_time(time: Any) -> tuple[int, tzinfo | str | None]:
    """One time in microseconds, and its zone, or "seconds" or "elapsed"."""
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    if time is None or time != time:
        raise ValueError("a reading has no time: leave it out")
    if isinstance(time, datetime):
        zone = time.tzinfo
        return (time - (_UTC_EPOCH if zone else _EPOCH)) // _MICROSECOND, zone
    if isinstance(time, timedelta | np.timedelta64):
        return int(np.timedelta64(time, "us").astype(np.int64)), "elapsed"
    if isinstance(time, Real):
        _check_seconds(abs(float(time)))
        return round(float(time) * SECOND), "seconds"
    return int(np.datetime64(time, "us").astype(np.int64)), None


def clock_of(mark: tzinfo | str | None) -> TimeKind:
    if isinstance(mark, str):
        return TimeKind("seconds" if mark == "seconds" else "elapsed")
    return TimeKind("datetime", mark)


def same_kind(mark: tzinfo | str | None, other: tzinfo | str | None) -> bool:
    return mark == other or (isinstance(mark, tzinfo) and isinstance(other, tzinfo))


def read_times(times: Any) -> tuple[Times, TimeKind]:
    """A numpy, pandas or polars column, or a list."""
    zone = getattr(getattr(times, "dtype", None), "tz", None)
    if zone is not None:  # pandas, which would give an object a row
        times = times.to_numpy("datetime64[us]")
    elif name := getattr(getattr(times, "dtype", None), "time_zone", None):  # polars
        zone = ZoneInfo(name)
    array = np.asarray(times)
    if array.ndim != 1:
        raise ValueError(f"the times must be one column, not of shape {array.shape}")
    if array.dtype.kind in "Mm":
        if np.isnat(array).any():
            raise ValueError(f"row {np.isnat(array).argmax()} has no time: leave it out")
        clock = TimeKind("datetime", zone) if array.dtype.kind == "M" else TimeKind("elapsed")
        return array.astype(f"{array.dtype.kind}8[us]", copy=False).view(np.int64), clock
    if array.dtype.kind in "iuf":
        seconds = array.astype(np.float64)
        _check_seconds(float(np.abs(seconds).max(initial=0)))
        return np.rint(seconds * SECOND).astype(np.int64), TimeKind("seconds")
    read = [read_time(time) for time in array.tolist()]
    if not all(same_kind(mark, read[0][1]) for _, mark in read):
        raise ValueError("the times are of different kinds, or only some have a time zone: make them alike")
    return np.array([time for time, _ in read], np.int64), clock_of(read[0][1] if read else None)


def read_values(values: Any) -> Values:
    """None, NA and masked entries become NaN."""
    if getattr(getattr(values, "dtype", None), "kind", "") in ("M", "m"):
        raise ValueError("these values are times: pass the values first, then the times")
    if hasattr(values, "iloc"):
        values = values.to_numpy(np.float64, na_value=math.nan)
    elif isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), math.nan)
    array = np.asarray(values, np.float64)
    if array.ndim != 1:
        raise ValueError(f"the values must be one column, not of shape {array.shape}: use label_table for a table")
    return np.ascontiguousarray(array)


def _check_seconds(largest: float) -> None:
    if not largest < _MOST_SECONDS:
        raise ValueError(f"a number as a time means seconds, which {largest:g} can't be: convert it to a datetime")
