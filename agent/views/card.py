"""What the status page knows of one tag, and how that is stored."""

import json
import marshal
import sys
import time
from collections.abc import Callable, Iterable
from statistics import median_low
from typing import Any, Generic, Self, TypeVar

from steadywatch.agent.views.trend import Packed, Trend
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import Outlier, Period, Sample, State, StateChange

MISSED_READINGS = 3
SHORTEST_SILENCE_SECONDS = 10.0
SHORTEST_PAUSE_SECONDS = 1.0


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

    `heard` is when the last reading arrived, by the monotonic clock. `step` is the time from the reading before it,
    and `pauses` are the last waits for a delivery, which are longer for a sender that batches its readings.
    `behind` means that readings arrive, but too old to make its state current.
    """

    __slots__ = (
        *("_outliers", "_periods", "_states", "behind", "change", "heard", "name", "needed_by", "pauses", "restored"),
        *("sample", "step", "trend"),
    )
    outliers, periods = _Rows("_outliers", Outlier._make), _Rows("_periods", Period._make)
    states = _Rows[tuple[int, State]]("_states", tuple)

    def __init__(self, name: str) -> None:
        self.name = name
        self.needed_by: tuple[str, ...] | None = None
        self.change: StateChange | None = None
        self.sample: Sample | None = None
        self.trend = Trend()
        self.heard = 0.0
        self.step = 0
        self.pauses: tuple[float, ...] = ()
        self.restored = self.behind = False

    def hear(self, sample: Sample, now: float, capacity: int) -> None:
        missed = False
        if last := self.sample:
            # After a crash, what came since the card was last stored is not in the trend.
            missed = self.restored and sample.time - last.time > MISSED_READINGS * self.step
            if now - self.heard > SHORTEST_PAUSE_SECONDS and not self.restored:
                self.pauses = (now - self.heard, *self.pauses[:3])
            self.step, self.restored = sample.time - last.time, False
        self.sample, self.heard = sample, now
        self.behind = self.change is not None and self.change.reason == "stale"
        self.trend.add(sample, capacity, after_gap=missed)

    def turn(self, change: StateChange, most: int) -> None:
        """The engine may go back and say a stretch again, which replaces what it said before."""
        earlier = (state for state in self.states[-most:] if state[0] < change.since)
        self.change, self.states = change, (*earlier, (change.since, change.state))
        self.behind = False

    def forget_from(self, time: int) -> None:
        """The tag's clock was set back to `time`."""
        self.sample = None
        self.trend.forget_from(time)
        self.periods = (period for period in self.periods if period.end < time)
        self.outliers = (outlier for outlier in self.outliers if outlier.time < time)

    def own_time(self, now: float) -> int | None:
        """What its sender's clock shows."""
        return self.sample.time + round((now - self.heard) * SECOND) if self.sample else None

    def is_overdue(self, now: float) -> bool:
        """It has missed several of its usual readings. One outage doesn't make long pauses usual."""
        if now - self.heard <= SHORTEST_SILENCE_SECONDS or not self.step:
            return False
        pause = median_low(self.pauses) if len(self.pauses) > 1 else 0.0
        return now - self.heard > MISSED_READINGS * max(self.step / SECOND, pause)

    def dump(self, now: float) -> bytes:
        """A line of JSON, with events by their fields' names, and then the trend."""

        def stored(event: Sample | Outlier | Period) -> dict[str, Any]:
            return dict(zip(event._fields[1:], event[1:], strict=True))

        fields = {
            "sample": self.sample and stored(self.sample),
            "outliers": list(map(stored, self.outliers)),
            "periods": list(map(stored, self.periods)),
            "states": self.states,
            "heard": time.time() - (now - self.heard),
            "step": self.step,
            "pauses": self.pauses,
        }
        return json.dumps(fields).encode() + b"\n" + self.trend.packed().dump()

    @classmethod
    def load(cls, name: str, dumped: bytes, now: float) -> Self:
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
        card.heard = now - max(0.0, time.time() - fields["heard"])
        card.step, card.pauses = fields["step"], tuple(fields["pauses"])
        card.trend, card.restored = Trend(Packed.load(trend)), True
        return card
