"""What the status page knows of one tag, and how that is stored."""

import json
import marshal
import sys
from collections.abc import Callable, Iterable
from typing import Any, Generic, Self, TypeVar

from steadywatch.agent.views.history import Packed, RecentTrend
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import Outlier, Period, Sample, State, StateChange

_Row = TypeVar("_Row", bound=tuple[Any, ...])


class _Rows(Generic[_Row]):
    """A card's field of rows that are seldom read. As bytes, they take a third of the memory."""

    def __init__(self, slot: str, make: Callable[[Any], _Row]) -> None:
        self._slot, self._make = slot, make

    def __get__(self, card: "TagCard", _kind: object) -> tuple[_Row, ...]:
        packed = getattr(card, self._slot, None)
        return tuple(map(self._make, marshal.loads(packed))) if packed else ()

    def __set__(self, card: "TagCard", rows: Iterable[_Row]) -> None:
        setattr(card, self._slot, marshal.dumps(list(map(tuple, rows))))


class TagCard:
    """Each field but `trend` is replaced whole, so any thread may read it.

    `heard` is when the last reading arrived, by the monotonic clock.
    """

    __slots__ = ("_outliers", "_periods", "_states", "change", "heard", "name", "sample", "trend")
    outliers, periods = _Rows("_outliers", Outlier._make), _Rows("_periods", Period._make)
    states = _Rows[tuple[int, State]]("_states", tuple)

    def __init__(self, name: str) -> None:
        self.name = name
        self.change: StateChange | None = None
        self.sample: Sample | None = None
        self.trend = RecentTrend()
        self.heard = 0.0

    def turn(self, change: StateChange, most: int) -> None:
        """The engine may go back and say a stretch again, which replaces what it said before."""
        earlier = (state for state in self.states[-most:] if state[0] < change.since)
        self.change, self.states = change, (*earlier, (change.since, change.state))

    def forget_from(self, time: int) -> None:
        """The tag's clock was set back to `time`."""
        self.sample = None
        self.trend.forget_from(time)
        self.periods = (period for period in self.periods if period.end < time)
        self.outliers = (outlier for outlier in self.outliers if outlier.time < time)

    def own_time(self, now: float) -> int | None:
        """What its sender's clock shows."""
        return self.sample.time + round((now - self.heard) * SECOND) if self.sample else None

    def dump(self) -> bytes:
        """A line of JSON, with events by their fields' names, and then the trend."""

        def stored(event: Sample | Outlier | Period) -> dict[str, Any]:
            return dict(zip(event._fields[1:], event[1:], strict=True))

        fields = {
            "sample": self.sample and stored(self.sample),
            "outliers": list(map(stored, self.outliers)),
            "periods": list(map(stored, self.periods)),
            "states": self.states,
        }
        return json.dumps(fields).encode() + b"\n" + self.trend.packed().dump()

    @classmethod
    def load(cls, name: str, dumped: bytes) -> Self:
        """Raises ValueError, TypeError or KeyError for what `dump` didn't write."""
        line, _, trend = dumped.partition(b"\n")
        fields, card = json.loads(line), cls(name)

        def event(kind: Any, stored: dict[str, Any]) -> Any:
            known = (field for field in kind._fields if field in stored)
            return kind(name, **{it: sys.intern(stored[it]) if type(stored[it]) is str else stored[it] for it in known})

        card.sample = fields["sample"] and event(Sample, fields["sample"])
        card.outliers = (event(Outlier, outlier) for outlier in fields["outliers"])
        card.periods = (event(Period, period) for period in fields["periods"])
        card.states = ((since, state) for since, state in fields["states"])
        card.trend = RecentTrend(Packed.load(trend))
        return card
