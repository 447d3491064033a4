"""Between an engineer's terms (datetimes, "90min", "0.75%") and the engine's (microseconds, options)."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from numbers import Real
from typing import Any, Literal, TypedDict
from zoneinfo import ZoneInfo

import numpy as np

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.durations import SECOND, parse_duration
from steadywatch.detectors.options import OutlierDetector, TagOptions, Tolerance

Duration = str | timedelta | np.timedelta64 | int

_MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_SECONDS = 1e11  # the year 5138; epoch milliseconds since 1973 lie above it
_DURATIONS = ("window", "gap", "longest_silence", "min_period")


class Terms(TypedDict, total=False):
    """What steady means for a tag. See `TagOptions`; durations may be text here, and the tolerance "0.75%"."""

    window: Duration | None
    tolerance: str | float | None
    gap: Duration | None
    longest_silence: Duration | None
    min_period: Duration | None
    valid_range: tuple[float, float]
    outlier_detector: OutlierDetector
    unit: str


@dataclass(frozen=True, slots=True)
class Clock:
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
    if strangers := terms.keys() - Terms.__annotations__.keys():
        raise TypeError(f"there is no option {min(strangers)!r}; the options are {', '.join(Terms.__annotations__)}")
    given: dict[str, Any] = {name: value for name, value in terms.items() if value is not None}
    for name in given.keys() & _DURATIONS:
        given[name] = duration(name, given[name], positions=positions)
    if "tolerance" in given:
        given["tolerance"] = Tolerance.parse(given["tolerance"])
    if "valid_range" in given:
        lowest, highest = given["valid_range"]
        given["valid_range"] = (float(lowest), float(highest))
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


def clock_of(mark: tzinfo | str | None) -> Clock:
    if isinstance(mark, str):
        return Clock("seconds" if mark == "seconds" else "elapsed")
    return Clock("datetime", mark)


def same_kind(mark: tzinfo | str | None, other: tzinfo | str | None) -> bool:
    return mark == other or (isinstance(mark, tzinfo) and isinstance(other, tzinfo))


def read_times(times: Any) -> tuple[Times, Clock]:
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
        clock = Clock("datetime", zone) if array.dtype.kind == "M" else Clock("elapsed")
        return array.astype(f"{array.dtype.kind}8[us]", copy=False).view(np.int64), clock
    if array.dtype.kind in "iuf":
        seconds = array.astype(np.float64)
        _check_seconds(float(np.abs(seconds).max(initial=0)))
        return np.rint(seconds * SECOND).astype(np.int64), Clock("seconds")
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
