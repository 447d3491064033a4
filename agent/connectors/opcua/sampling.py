"""From a subscription's messages to readings. A reading is what the server sent.

It sends only changes, and keep-alives that say that there were none. Over those a value is held, so that a set point is
steady. A noisy sensor that falls silent has stuck instead: its value is not held, and its tag goes stale.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from steadywatch.agent.connectors.opcua.values import Value
from steadywatch.agent.decoded import Reading
from steadywatch.detectors.durations import DAY, MINUTE, SECOND

DELAY = 30 * SECOND  # at most, between a server's look at a variable and its message
OVERTAKEN = 5 * MINUTE  # a clock that goes back further is believed, and restarts its tag
CHANGES = 16  # from which a variable is seen to be noisy
MISSED_POLLS = 10
FEWEST_HOLDS = 75  # longer than the shortest window, in which the engine finds a quickly polled sensor frozen


class NotificationMessage(NamedTuple):
    """`clock` is the server's time. If the message is `complete`, no other change had been seen by then."""

    clock: int
    changes: list[tuple[str, Value]]
    complete: bool = True


class Noisiness(NamedTuple):
    """What is kept of a noisy sensor across a restart: it has stuck after this long, and perhaps `at` a value."""

    stuck_after: int
    at: float | None = None


@dataclass(slots=True)
class MonitoredItem:
    """`last` is the time of its last reading or hold, or 0. Holds are `step` apart.

    lead: of the variable's own clock over the server's. A gateway passes on the times of many devices.
    """

    tag: str
    last: int
    step: int = SECOND
    value: Value | None = None  # the last that was given
    held_from: int | None = None  # it is known to hold from this time on
    lead: int = 0
    filled: int = 0  # the time of the last reading from the history, which may overlap the first messages
    live_from: int = 0  # of the first reading or hold from this subscription
    on_change: bool = False  # by the settings: then silence is no fault
    noisiness: Noisiness | None = None
    changed_at: int = 0
    _changes: deque[tuple[int, float]] = field(default_factory=lambda: deque(maxlen=CHANGES))

    def give(self, time: int, value: Value) -> Reading:
        if not (self.value and value.number == self.value.number):
            self._learn(time, value.number)
        self.last, self.value = time, value
        return self.tag, time, value.number

    def begin(self, value: Value, clock: int) -> Iterator[Reading]:
        """A subscription's first value, which may have been given before."""
        if self.noisiness and value.number == self.noisiness.at:
            self.value = value
        elif value.time and self.last < value.time < clock + DAY:
            yield self.give(value.time, value)
        elif not (self.is_filled(value) or (self.value and repr(value.number) == repr(self.value.number))):
            yield self.give(max(clock, self.last + 1), value)
        self.follow_clock(clock)
        self.changed_at = self.held_from or 0

    def change(self, value: Value, clock: int) -> Reading:
        """Where a time is that of the last value, or a hold has overtaken it, the server's `clock` stands in."""
        before = self.value or Value(math.nan, None, None)
        own = value.source_time if value.source_time != before.source_time else None
        stamp = value.server_time if value.server_time != before.server_time else None
        seen = stamp if stamp and abs(clock - stamp) < DELAY else clock
        times = (time for time in (own or stamp, seen) if time and time < clock + DAY)
        time = next((time for time in times if not 0 <= self.last - time < OVERTAKEN), None)
        self.held_from, self.lead = 0, self.lead if time is None else time - seen
        return self.give(time or self.last + 1, value)

    def is_filled(self, value: Value) -> bool:
        """Whether the history gave it. A new value that keeps its old time is another."""
        kept = self.value and value.source_time == self.value.source_time and value.number != self.value.number
        return bool(value.time and 0 <= self.filled - value.time < DELAY and not kept)

    def hold(self, until: int) -> Iterator[Reading]:
        """Up to a time on the variable's own clock. Exactly zero is what a sensor reads that is off."""
        if self.value is None or self.held_from is None:
            return
        number, noisy = self.value.number, self.noisiness and not self.on_change and self.noisiness
        if noisy and abs(number) > 0 and (number == noisy.at or until > self.changed_at + noisy.stuck_after):
            self.noisiness = noisy._replace(at=number)
            return
        for self.last in range(max(self.last + self.step, self.held_from), until + 1, self.step):  # noqa: B020
            yield self.tag, self.last, number

    def follow_clock(self, clock: int) -> None:
        """The server's clock has jumped, or may have: hold from its present, and not over the jump."""
        self.changed_at += max(clock + self.lead - self.last, 0) if self.last else 0
        self.held_from = clock + self.lead
        if self.last > self.held_from + DELAY:
            self.last = 0

    def _learn(self, time: int, number: float) -> None:
        """Noise changes at an even pace, by many sizes, and often turns. A dead band or a switch does not."""
        self.changed_at, self.noisiness = time, self.noisiness and Noisiness(self.noisiness.stuck_after)
        self._changes.append((time, number))
        if len(self._changes) == CHANGES:
            waits, steps = zip(*((t - s, y - x) for (s, x), (t, y) in pairwise(self._changes)), strict=True)
            turns = sum(one * other < 0 for one, other in pairwise(steps))
            even = max(waits) <= 4 * median_low(waits)
            if even and 4 * turns >= CHANGES and len({f"{abs(step):.3g}" for step in steps}) > 2:
                self.noisiness = Noisiness(max(MISSED_POLLS * max(waits), FEWEST_HOLDS * self.step))
            self._changes.clear()


class Sampler:
    """For one subscription.

    sampling: between the server's looks at each variable. Holds stay that far behind, as a change may be on its way.
    patience: messages are never further apart than this, unless the server's clock has jumped.
    """

    def __init__(self, items: Mapping[str, MonitoredItem], sampling: Mapping[str, int], patience: int) -> None:
        self._items, self._sampling, self._patience = items, sampling, patience
        self._clock = 0
        self._holds_from: dict[str, int] = {}  # of those that have had a value

    def changes(self, message: NotificationMessage) -> Iterator[Reading]:
        clock = message.clock
        if not 0 <= clock - self._clock <= self._patience:
            for tag in self._holds_from:
                self._items[tag].follow_clock(clock)
                self._holds_from[tag] = self._items[tag].filled = 0
        self._clock = clock
        for tag, value in message.changes:
            item = self._items[tag]
            if tag not in self._holds_from:
                readings = list(item.begin(value, clock))
                item.live_from = readings[0][1] if readings else clock
                yield from readings
                # If it is about to change, that will show how its clock stands.
                self._holds_from[tag] = clock + 5 * self._sampling.get(tag, 0) // 2
            elif not item.is_filled(value):
                yield item.change(value, clock)

    def holds(self, message: NotificationMessage) -> Iterator[Reading]:
        """Call it after `changes`."""
        for tag, since in self._holds_from.items() if message.complete else ():
            if message.clock >= since:
                item = self._items[tag]
                yield from item.hold(message.clock + item.lead - self._sampling.get(tag, item.step))
