"""What the wall clock does to a silent tag: it holds its value, goes stale, and is retired. No label depends on it."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from steadywatch.agent.decoded import Reading
from steadywatch.agent.settings import Settings
from steadywatch.agent.state.journal import Journal
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import MINUTE, SECOND

SOONEST_STALE = 3 * SECOND  # the network's own pauses are no silence
STALE_WHILE_LEARNING = 10 * MINUTE  # until the tag's sample period is known
ADVANCES_A_WINDOW = 60
BACKLOG_WAIT = MINUTE  # for more of a gateway's old readings
RETIREMENT_WAIT = 10 * MINUTE


class Hearing(NamedTuple):
    """`listening` is how long a source has been connected or, if negative, how long it has not.

    `settled`: as far as can be seen, no readings are on their way from it.
    """

    settled: bool
    listening: int


class Lapse(NamedTuple):
    """What silence does to a tag at `time`, by the tag's own clock. `overdue` is stale, unless a backlog comes yet."""

    kind: Literal["advance", "overdue", "stale", "retire"]
    tag: str
    time: int


@dataclass(slots=True)
class _Watch:
    """One silence of one tag. Durations count from its last reading."""

    heard: float
    stale_after: int | None
    advanced: int = 0
    stale: bool = False


class Silence:
    """Silence counts from a reading's arrival, by the monotonic clock, and its age from its own time."""

    def __init__(self, journal: Journal, settings: Settings, plays_back: Callable[[str], bool]) -> None:
        self._journal, self._plays_back = journal, plays_back
        self._watches: dict[str, _Watch] = {}
        self.follow(settings)
        for state in journal.engine.states():
            if getattr(state, "reason", "") == "stale":
                self._watch(state[0]).stale = True

    def follow(self, settings: Settings) -> None:
        self._settings, self.skew = settings, settings.limits.clock_ahead
        for tag, watch in self._watches.items():
            watch.stale_after = settings.stale_after(tag)

    def _watch(self, tag: str) -> _Watch:
        watch, heard = self._watches.get(tag), self._journal.heard[tag]
        if watch is None:
            watch = self._watches[tag] = _Watch(heard, self._settings.stale_after(tag))
        elif watch.heard != heard:
            watch.heard, watch.advanced, watch.stale = heard, 0, False
        return watch

    def plays_back(self, tag: str) -> bool:
        """Whether its readings count as made when they arrive."""
        return self._settings.agent.playback or self._plays_back(tag)

    def is_stale(self, tag: str) -> bool:
        return self._watch(tag).stale

    def old_since(self, tag: str, when: int, wall: int) -> int | None:
        """When a reading of this time ceased to be recent, if it has. Its sender's clock may be a little behind."""
        if tag not in self._journal.heard or self.plays_back(tag):
            return None
        until = when + _limit(self._watch(tag), self._journal.engine.detectors[tag])
        return until if until + self.skew < wall else None

    def death(self, tag: str, now: float) -> Lapse:
        """The sender has said that it is gone, so its value no longer holds."""
        watch = self._watch(tag)
        watch.stale = True
        return Lapse(
            "stale", tag, (self._journal.engine.detectors[tag].latest or 0) + round((now - watch.heard) * SECOND)
        )

    def gap(self, tag: str, until: int) -> Iterator[Lapse]:
        """Had it been heard live, the tag would have gone stale in this silence."""
        watch, detector = self._watch(tag), self._journal.engine.detectors[tag]
        if not watch.stale and (since := (detector.latest or 0) + _limit(watch, detector)) < until:
            yield Lapse("stale", tag, since)

    def forget(self, tag: str) -> None:
        self._watches.pop(tag, None)

    def needs(self, held: Reading) -> bool:
        """Whether a value that still holds must be read again."""
        tag, when, _ = held
        if (detector := self._journal.engine.detectors.get(tag)) is None:
            return True
        return when - (detector.latest or 0) > (
            0 if self.is_stale(tag) else (detector.options.longest_silence or 0) // 2
        )

    def lapsed(self) -> Iterator[str]:
        """The tags with no recent reading. For any thread: a pipeline that has stalled marks none as stale."""
        now, oldest = time.monotonic(), time.time_ns() // 1000 - self.skew
        for tag, watch in self._watches.copy().items():
            if detector := self._journal.engine.detectors.get(tag):
                limit, silent = _limit(watch, detector), (now - self._journal.heard.get(tag, now)) * SECOND
                if silent > limit or ((detector.latest or 0) + limit < oldest and not self.plays_back(tag)):
                    yield tag

    def lapses(self, now: float, wall: int, hearing: Callable[[str], Hearing]) -> Iterator[Lapse]:
        detectors, retire_after = self._journal.engine.detectors, self._settings.limits.retire_after
        for tag, heard in list(self._journal.heard.items()):
            watch, detector, (settled, listening) = self._watch(tag), detectors[tag], hearing(tag)
            silent, latest, holds = (
                round((now - heard) * SECOND),
                detector.latest or 0,
                detector.options.longest_silence,
            )
            if watch.stale:
                if silent > retire_after and settled and listening >= min(retire_after, RETIREMENT_WAIT):
                    yield Lapse("retire", tag, 0)
                continue
            if not holds and watch.stale_after is None and silent <= SOONEST_STALE and wall - latest <= self.skew:
                continue
            limit = _limit(watch, detector)
            if holds and listening < 0:
                # Silence means "no change" only while a change would be heard.
                limit = min(limit, max(silent + listening, 0) + max(detector.window // 4, SOONEST_STALE))
            if silent > limit or self.old_since(tag, latest, wall):
                watch.stale = bool(settled or (holds and silent > limit)) and silent > min(limit, BACKLOG_WAIT)
                yield Lapse("stale" if watch.stale else "overdue", tag, latest + limit)
            elif holds and settled and listening > 0:
                held = min(silent, holds)
                if held - watch.advanced >= detector.window // ADVANCES_A_WINDOW:
                    watch.advanced = held
                    yield Lapse("advance", tag, latest + held)


def _limit(watch: _Watch, detector: Detector) -> int:
    return watch.stale_after or max(detector.silence or STALE_WHILE_LEARNING, SOONEST_STALE)
