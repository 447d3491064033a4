"""A broker whose queue is full drops what comes next, and tells nobody. It shows as a gap at the end of the backlog."""

from collections.abc import Iterable
from dataclasses import dataclass

from steadywatch.agent.ports import Host
from steadywatch.detectors.durations import HOUR, SECOND

SHORTEST_QUEUE = 100  # no broker's limit is lower, so a gap after fewer messages is the sender's
DEFAULT_QUEUE = 1_000  # Mosquitto's. Readings without a time show no gap, but a backlog of just this length
GAP = 5  # times the longest step within the backlog
PAUSE = SECOND // 20
QUEUE_CURE = "with Mosquitto, set max_queued_messages 0 and persistence true"


@dataclass(slots=True)
class _Queued:
    latest: int
    step: int = 0


class BacklogWatch:
    """For one connection. It is `done` once most of the backlog's tags have had a reading that didn't wait."""

    def __init__(self, host: Host, connected_at: int) -> None:
        self.done = False
        self._host, self._connected_at = host, connected_at
        self._messages, self._last_at, self._ended = 0, connected_at, False
        self._paused_at_default = False
        self._tags: dict[str, _Queued] = {}
        self._missing: list[int] = []  # for each tag that is live again, how many readings it lacks

    def see(self, readings: Iterable[tuple[str, int | None, float]], queued: bool, now: int) -> None:
        paused, self._last_at = now - self._last_at > PAUSE, now
        self._paused_at_default |= paused and self._messages == DEFAULT_QUEUE
        timed = sorted((tag, time) for tag, time, _ in readings if time is not None)
        if paused and self._messages >= SHORTEST_QUEUE and any(self._lacks(*reading) for reading in timed):
            self._ended = True  # sooner than the source can know
        queued = queued and not self._ended
        self._messages += queued
        for tag, time in timed:
            if queued and time < self._connected_at - 2 * SECOND:
                self._extend(tag, time)
            elif tag in self._tags:
                self._missing.append(self._lacks(tag, time))
                del self._tags[tag]
        if self._missing and len(self._missing) >= len(self._tags):
            self._judge()
        elif not queued and (self._messages < SHORTEST_QUEUE or not self._tags or now > self._connected_at + HOUR):
            self.done = True
            if not self._tags and self._paused_at_default and self._messages < 1.1 * DEFAULT_QUEUE:
                what = f"the backlog ends after {DEFAULT_QUEUE:,} messages, so the broker's queue was likely full"
                self._host.store.losses.report("broker_queue", f"{what}: {QUEUE_CURE}")

    def _lacks(self, tag: str, time: int) -> int:
        """How many readings are missing before this one."""
        queued = self._tags.get(tag)
        steps = (time - queued.latest) // queued.step if queued and queued.step else 0
        return steps - 1 if steps > GAP else 0

    def _extend(self, tag: str, time: int) -> None:
        if queued := self._tags.get(tag):
            queued.latest, queued.step = max(time, queued.latest), max(time - queued.latest, queued.step)
        elif len(self._tags) < self._host.limits.tags:
            latest = self._host.latest(tag)
            if latest is None or not self._host.options(tag).longest_silence:
                self._tags[tag] = _Queued(time, max(time - (latest or time), 0))

    def _judge(self) -> None:
        self.done = True
        gaps = list(filter(None, self._missing))
        if self._messages >= SHORTEST_QUEUE and 2 * len(gaps) > len(self._missing):
            lost = sum(gaps) * (len(self._missing) + len(self._tags)) // len(self._missing)
            what = (
                f"the backlog ends in a gap after {self._messages:,} messages, so the broker's queue was full and "
                f"about {lost:,} readings are missing: {QUEUE_CURE}"
            )
            self._host.store.losses.report("broker_queue", what, lost)
