"""Keeps every tag's clock, saves it, and bounds what waits. `lane.py` has the rule."""

import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from steadywatch.agent.decoded import Decoded, Rejected
from steadywatch.agent.limits import Limits
from steadywatch.agent.runtime.times.clock import NEVER, SKIP, Clock
from steadywatch.agent.runtime.times.lane import Lane, Taker
from steadywatch.agent.runtime.times.stamps import stamp
from steadywatch.agent.times import YEAR
from steadywatch.detectors.durations import SECOND

EARLIEST_TODAY = 56 * YEAR  # the wall clock, too, may not have been set
HORIZON = 10 * YEAR
LAST_TIME = 2**63 // 1000  # InfluxDB's nanoseconds end in 2262
PATIENCE = 3 * SECOND  # for more readings
MOST_HELD = 200_000  # of all tags


def check_time(tag: str, time: int | None, told: Decoded, today: int) -> None:
    """Raises `Rejected` for a time that nothing could bear out."""
    if time is None and told.resent == "retained":
        raise Rejected("retained", f"{tag}: a retained message without a time may be of any age")
    if time is not None and not 0 <= time < min(LAST_TIME, max(today, EARLIEST_TODAY) + HORIZON):
        raise Rejected("implausible_time", f"{tag}: the time is before 1970 or years ahead: check the sender's clock")


class TimeGuard:
    """`now` is the wall clock."""

    def __init__(self, limits: Limits, taker: Taker) -> None:
        self.limits, self._taker = limits, taker
        self.waiting: dict[str, Clock] = {}  # the longest first
        self._clocks: dict[str, Clock] = {}
        self._changed: set[str] = set()
        self._held = 0

    def judge(self, decoded: Decoded, now: int) -> None:
        readings = decoded.readings
        if len(readings) > 1:
            readings = sorted(readings, key=lambda reading: reading[1] or now)  # some senders list the newest first
        for tag, time, value in readings:
            clock = self._clocks.get(tag)
            if clock and time and clock.wait is None and not clock.stamped:
                interval = time - clock.latest
                if 0 < interval <= SKIP * clock.step and time < LAST_TIME:  # the usual case, written out
                    clock.step = max(interval, clock.step * 19 // 20)
                    clock.latest, clock.interval, clock.arrived = time, interval, now
                    self._taker.take(tag, time, value, False)
                    continue
            try:
                self._admit(sys.intern(tag), clock or self._meet(tag, Clock()), time, value, decoded, now)
            except Rejected as rejected:
                self._taker.reject(*rejected.rejection)

    def release(self, now: int, ready: Iterable[str], *, for_good: bool = False) -> None:
        """End the waits that have lasted. Nothing more is on its way for the `ready` tags, as far as can be seen."""
        for tag in list(ready):
            if (clock := self.waiting.get(tag)) and (wait := clock.wait):
                wait.since = min(wait.since or now, now)
                if for_good or now - wait.since >= PATIENCE:
                    with self._lane(tag, clock, now) as lane:
                        lane.settle(math.inf if for_good else now - wait.since)

    def forget(self, tag: str) -> None:
        if clock := self.waiting.pop(tag, None):
            self._held -= len(clock.wait or ())
        if self._clocks.pop(tag, None):
            self._changed.add(tag)

    def save(self) -> dict[str, bytes | None]:
        """What has changed since the last call."""
        changed, self._changed = self._changed, set()
        return {tag: self._clocks[tag].save() if tag in self._clocks else None for tag in changed}

    def restore(self, tag: str, saved: bytes) -> None:
        """Raises ValueError."""
        clock = self._clocks[tag] = self._meet(tag, Clock.restore(saved))
        if wait := clock.wait:
            wait.since, self.waiting[tag] = 0, clock
            self._held += len(wait)

    def _meet(self, tag: str, clock: Clock) -> Clock:
        latest, period, *_ = self._taker.pace(tag)
        clock.latest, clock.step, clock.interval = NEVER if latest is None else latest, period, period
        return clock

    def _admit(self, tag: str, clock: Clock, time: int | None, value: float, told: Decoded, now: int) -> None:
        check_time(tag, time, told, max(now, clock.latest))
        when = stamp(tag, clock, value, now, self.limits.clock_ahead) if time is None else time
        with self._lane(tag, clock, now) as lane:
            lane.place(when, value, time is None, told)
        while self._held > MOST_HELD or len(self.waiting) > self.limits.tags:
            self.release(now, [next(iter(self.waiting))], for_good=True)

    @contextmanager
    def _lane(self, tag: str, clock: Clock, now: int) -> Iterator[Lane]:
        before, held = clock.outline(), len(clock.wait or ())
        self._clocks[tag] = clock
        lane = Lane(tag, clock, now, now + self.limits.clock_ahead, self._taker)
        yield lane
        clock.wait = lane.wait or None
        self._held += len(lane.wait) - held
        if clock.wait:
            self.waiting[tag] = clock
        else:
            self.waiting.pop(tag, None)
        if clock.outline() != before:
            self._changed.add(tag)
        if not clock.wait and self._taker.pace(tag).latest is None:  # nothing of it was taken
            self.forget(tag)
