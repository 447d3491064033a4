"""Values and times as senders write them."""

import math
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from steadywatch.agent.decoded import Rejected
from steadywatch.detectors.durations import DAY

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_TICKS_AT_EPOCH = 116_444_736 * 10**9  # Windows and OPC UA count 100 ns from 1601
_ROUND_UP = frozenset("56789")
_WORDS = {"on": 1.0, "true": 1.0, "off": 0.0, "false": 0.0}
_WORDS |= dict.fromkeys(("unavailable", "unknown", "null", "none", "bad", "n/a"), math.nan)


def read_value(given: object) -> float | None:
    """NaN is a bad reading, and None is no value at all.

    >>> [read_value(given) for given in (7, "38.5", "ON", "unavailable", 1e999, "pump 2")]
    [7.0, 38.5, 1.0, nan, nan, None]
    """
    if given is None:
        return math.nan
    if not isinstance(given, float | int | str) or (isinstance(given, str) and "_" in given):
        return None
    try:
        value = float(given.strip("[]") if isinstance(given, str) else given)  # Teltonika writes "[235]"
    except OverflowError:
        return math.nan
    except ValueError:
        return _WORDS.get(str(given).strip().lower())
    return value if math.isfinite(value) else math.nan


def read_time(given: object, unit: str | None = None, place: Callable[[datetime], int] | None = None) -> int:
    """ISO 8601, or an epoch time whose size tells its unit. A time with no offset is UTC, unless `place` reads it.

    >>> {read_time(given) for given in ("2024-01-01T01:00:00.5+01:00", 1704067200.5, 1704067200500)}
    {1704067200500000}
    """
    try:
        if type(given) is str:
            if given[4:5] == "-" or "T" in given:
                moment = datetime.fromisoformat(given)
                if given[26:27] in _ROUND_UP and given[20:26].isdigit():
                    moment += _MICROSECOND  # Python drops a seventh decimal; replay rounds it
                if moment.tzinfo:
                    return (moment - _EPOCH) // _MICROSECOND
                return place(moment) if place else (moment.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
            given = int(given) if given.isdigit() else float(given)
        if type(given) is int or type(given) is float:
            return _from_epoch(given, unit)
    except (ValueError, OverflowError):
        pass
    raise Rejected("bad_time", "the time is neither ISO 8601 nor an epoch number: set time to another key, or to false")


def is_time(given: object) -> bool:
    """Whether it is a date with a time of day, or a number as large as epoch times have been since 2001."""
    try:
        return (type(given) is not str or len(given) > 10 or given.isdigit()) and read_time(given) >= 10**15
    except Rejected:
        return False


def place_in_zone(moment: datetime, zone: ZoneInfo, arrived: int, latest: int | None) -> int:
    """In the repeated autumn hour, a reading that follows on is of the first pass; else its arrival or order tells."""
    first, second = ((moment.replace(tzinfo=zone, fold=fold) - _EPOCH) // _MICROSECOND for fold in (0, 1))
    if second <= first or (latest is not None and 0 < first - latest < (second - first) / 2):
        return first
    if abs(first - arrived) < DAY:
        # Nothing arrives before it is measured, but the two clocks may differ a little.
        if arrived - first <= (second - first) * 0.9:
            return first
        if latest is None or abs(second - arrived) < (second - first) * 0.1:
            return second
    return second if latest is not None and first < latest else first


def _from_epoch(number: float, unit: str | None) -> int:
    if unit:
        per_second = _PER_SECOND[unit]
    elif _TICKS_AT_EPOCH < number < 2 * _TICKS_AT_EPOCH:  # as nanoseconds, that would be the 1970s
        return int(number - _TICKS_AT_EPOCH) // 10
    else:
        per_second = 1 if number < 1e11 else 10**3 if number < 1e14 else 10**6 if number < 1e17 else 10**9
    if type(number) is int:
        return number * 10**6 // per_second
    return round(number * (10**6 / per_second))
