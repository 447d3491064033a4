"""Keeps every tag's clock, saves it, and bounds what waits. `rule.py` has the rule."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator

from steadywatch.agent.decoded import Decoded, Rejected, Rejection
from steadywatch.agent.limits import Limits
from steadywatch.agent.runtime.order.clock import NEVER, SKIP, TagClock
from steadywatch.agent.runtime.order.rule import Rule, sample_period
from steadywatch.agent.runtime.order.stamps import stamp
from steadywatch.agent.runtime.steps import Step, Take
from steadywatch.agent.times import YEAR
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import SECOND

CLOCK_NOTES = "decoder/clock/"
EARLIEST_TODAY = 56 * YEAR  # the wall clock, too, may not have been set
HORIZON = 10 * YEAR
LAST_TIME = 2**63 // 1000  # InfluxDB's nanoseconds end in 2262
PATIENCE = 3 * SECOND  # for more readings; after a few skipped ones, one beat at most, or the tag would go stale
MOST_WAITING = 200_000  # of all tags

# Control characters and non-characters: a broker hangs up on a topic that holds one.
_PLANE_ENDS = "".join(chr(plane << 16 | end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
_UNPUBLISHABLE = re.compile(rf"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_PLANE_ENDS}]")


def check_reading(tag: str, time: int | None, told: Decoded, limits: Limits, today: int) -> None:
    """Raises `Rejected` for a name that no tag may have, or a time that nothing could bear out."""
    if not 0 < len(tag) <= limits.tag_length or _UNPUBLISHABLE.search(tag):
        cure = f"a tag's name is 1 to {limits.tag_length} printable characters (limits.tag_length)"
        raise Rejected("bad_tag", f"{tag[:60]!r}: {cure}")
    if time is None and told.resent == "retained":
        raise Rejected("retained", f"{tag}: a retained message without a time may be of any age")
    if time is not None and not 0 <= time < min(LAST_TIME, max(today, EARLIEST_TODAY) + HORIZON):
        raise Rejected("implausible_time", f"{tag}: the time is before 1970 or years ahead: check the sender's clock")


class Orderer:
    """`now` is the wall clock. It only reads a tag's `detector` and its `latest` time."""

    def __init__(
        self, limits: Limits, detector: Callable[[str], Detector | None], latest: Callable[[str], int | None]
    ) -> None:
        self.limits, self._detector, self._latest = limits, detector, latest
        self.waiting: dict[str, TagClock] = {}  # the longest first
        self._clocks: dict[str, TagClock] = {}
        self._unsaved: set[str] = set()
        self._count = 0

    def judge(self, decoded: Decoded, now: int) -> Iterator[Step]:
        readings = decoded.readings
        if len(readings) > 1:
            readings = sorted(readings, key=lambda reading: reading[1] or now)  # some senders list the newest first
        for tag, time, value in readings:
            clock = self._clocks.get(tag)
            if clock and time and clock.wait is None and not clock.stamped:  # noqa: SIM102 - the usual case, written out
                if 0 < time - clock.latest <= SKIP * clock.beat and time < LAST_TIME:
                    clock.move(time)
                    clock.arrived = now
                    yield Take(tag, time, value, False, decoded.queued, decoded.held)
                    continue
            tag, clock = sys.intern(tag), clock or self._resume(tag, TagClock())
            try:
                check_reading(tag, time, decoded, self.limits, max(now, clock.latest))
                when = stamp(tag, clock, value, now, self.limits.clock_ahead) if time is None else time
            except Rejected as rejected:
                yield rejected.rejection
                continue
            reading = when, value, decoded.held, time is None
            yield from self._apply(tag, clock, now, decoded.queued, Rule.place, *reading, decoded)
            while self._count > MOST_WAITING or len(self.waiting) > self.limits.tags:
                yield from self.release(now, [next(iter(self.waiting))], for_good=True)

    def release(self, now: int, ready: Iterable[str], *, for_good: bool = False) -> Iterator[Step]:
        """End the waits that have lasted. Nothing more is on its way for the `ready` tags, as far as can be seen."""
        for tag in list(ready):
            if (clock := self.waiting.get(tag)) and (wait := clock.wait):
                wait.since = min(wait.since or now, now)
                near = wait.ahead and not wait.untimed and wait.ahead[0].time - clock.latest <= clock.reach
                brief = bool(near and clock.arrived and not (wait.behind or wait.queued))
                quiet = math.inf if for_good else now - wait.since
                if quiet >= (min(clock.beat, PATIENCE) if brief else PATIENCE):
                    yield from self._apply(tag, clock, now, not brief, Rule.settle, quiet)

    def _apply(
        self, tag: str, clock: TagClock, now: int, waited: bool, part: Callable[..., None], *arguments: object
    ) -> list[Step]:
        before, held = clock.outline(), len(clock.wait or ())
        rule = Rule(tag, clock, self._detector(tag), now, now + self.limits.clock_ahead, waited)
        part(rule, *arguments)
        clock = self._clocks[tag] = rule.clock
        clock.wait = rule.wait or None
        self._count += len(rule.wait) - held
        if clock.wait:
            self.waiting[tag] = clock
        else:
            self.waiting.pop(tag, None)
        if clock.outline() != before:
            self._unsaved.add(tag)
        if not clock.wait and clock.latest == NEVER:  # nothing of it was taken
            self.forget(tag)
        return rule.steps

    def forget(self, tag: str) -> list[Step]:
        """Only a newcomer that has to give way can still have readings that wait."""
        count = len(clock.wait or ()) if (clock := self.waiting.pop(tag, None)) else 0
        self._count -= count
        if self._clocks.pop(tag, None):
            self._unsaved.add(tag)
        return [Rejection("too_many_tags", f"{tag} has given way to another name: raise limits.tags")] * count

    def save(self) -> dict[str, bytes | None]:
        """The notes that have changed."""
        changed, self._unsaved = self._unsaved, set()
        return {CLOCK_NOTES + tag: self._clocks[tag].save() if tag in self._clocks else None for tag in changed}

    def restore(self, tag: str, saved: bytes) -> None:
        """Raises ValueError."""
        clock = self._clocks[tag] = self._resume(tag, TagClock.restore(saved))
        if wait := clock.wait:
            wait.since, self.waiting[tag] = 0, clock
            self._count += len(wait)

    def _resume(self, tag: str, clock: TagClock) -> TagClock:
        clock.latest = NEVER if (latest := self._latest(tag)) is None else latest
        clock.step = clock.interval = clock.beat = sample_period(self._detector(tag))
        return clock
