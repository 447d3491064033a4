"""One variable as a sampled signal. The server sends its changes; while none comes, the value is repeated.

A repeated value is judged as any other: a set point is steady, and a noisy sensor that sticks is frozen.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from steadywatch.agent.connectors.opcua.values import Value
from steadywatch.agent.decoded import Reading
from steadywatch.detectors.durations import DAY, MINUTE, SECOND

DELAY = 30 * SECOND  # at most, between a server's look at a variable and its message
OVERTAKEN = 5 * MINUTE  # a clock that goes back further is believed, and restarts its tag


class Notification(NamedTuple):
    """`clock` is the server's time. If the message is `complete`, no other change had been seen by then."""

    clock: int
    changes: list[tuple[str, Value]]
    complete: bool = True


@dataclass(slots=True)
class MonitoredItem:
    """`last` is the time of the last reading that was given, or 0. Repeats are `step` apart.

    held: the value, while it is known to hold.
    held_from: it is known to hold from this time on.
    lead: of the variable's own clock over the server's. A gateway passes on the times of many devices.
    """

    tag: str
    last: int
    step: int = SECOND
    held: float | None = None
    held_from: int = 0
    lead: int = 0
    source_time: int | None = None  # of the last value
    repeats_from: int | None = None  # None until this subscription has given a value
    filled: int = 0  # `last` when it began: the history may overlap its first messages

    def resume(self, value: Value, since: int) -> Iterator[Reading]:
        """Take a value that may have been given before. It is known to hold from `since` on."""
        self.held, self.held_from, self.source_time = value.number, since, value.source_time
        if value.time and value.time > self.last:
            yield self._give(value.time)

    def change(self, value: Value, clock: int) -> Reading:
        """`clock` is the server's time. If a repeat has overtaken the source's time, the server's stands in."""
        own = value.source_time if value.source_time != self.source_time else None  # a new status may keep the old one
        seen = value.server_time if value.server_time and abs(clock - value.server_time) < DELAY else clock
        times = (time for time in (own or value.server_time, seen) if time and time < clock + DAY)
        time = next((time for time in times if not 0 <= self.last - time < OVERTAKEN), self.last + 1)
        self.held, self.held_from, self.lead, self.source_time = value.number, 0, time - seen, value.source_time
        return self._give(time)

    def hold(self, until: int) -> Iterator[Reading]:
        """The repeats up to a time on the variable's own clock."""
        if self.held is not None:
            for time in range(max(self.last + self.step, self.held_from), until + 1, self.step):
                yield self._give(time)

    def follow_clock(self, clock: int) -> None:
        """The server's clock has jumped, or may have: repeat from its present, and not over the jump."""
        self.held_from = clock + self.lead
        if self.last > self.held_from + DELAY:
            self.last = 0

    def _give(self, time: int) -> Reading:
        self.last = time
        return self.tag, time, math.nan if self.held is None else self.held


class Sampler:
    """Turns one subscription's messages into readings.

    interval: between the server's looks at a variable. Repeats stay that far behind, as a change may be on its way.
    patience: messages are never further apart than this, unless the server's clock has jumped.
    """

    def __init__(self, points: Mapping[str, MonitoredItem], interval: int, patience: int) -> None:
        self._points, self._interval, self._patience = points, interval, patience
        self._clock = 0
        for point in points.values():
            point.repeats_from, point.filled = None, point.last

    def changes(self, message: Notification) -> Iterator[Reading]:
        clock = message.clock
        if not 0 <= clock - self._clock <= self._patience:
            for point in self._points.values():
                if point.repeats_from is not None:
                    point.follow_clock(clock)
                    point.repeats_from = point.filled = 0
        self._clock = clock
        for tag, value in message.changes:
            point = self._points[tag]
            if point.repeats_from is None:
                yield from point.resume(value, clock)
                point.follow_clock(clock)
                # If it is about to change, that will show how its clock stands.
                point.repeats_from = clock + 5 * self._interval // 2
            elif value.source_time == point.source_time or not (value.time and 0 <= point.filled - value.time < DELAY):
                yield point.change(value, clock)

    def repeats(self, message: Notification) -> Iterator[Reading]:
        """Call it after `changes`."""
        for point in self._points.values() if message.complete else ():
            if point.repeats_from is not None and message.clock >= point.repeats_from:
                yield from point.hold(message.clock + point.lead - self._interval)
