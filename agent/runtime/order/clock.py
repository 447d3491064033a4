"""What is known of one tag's clock, and the readings that wait on it."""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pydantic import ConfigDict, TypeAdapter

from steadywatch.agent.decoded import RejectReason
from steadywatch.detectors.durations import MINUTE, SECOND

NEVER = -(2**62)
USUAL_STEPS = 4
SKIP = 1.5  # beats: a longer interval has room for another reading
MOST_GAPS, MOST_SKIPS = 8, 4
SMALL_STEP_BACK = 5 * MINUTE  # waited out, unless the warm-up of a restart is shorter


class Waiting(NamedTuple):
    """`reason` is what it would be rejected for, and None once it has been counted."""

    time: int
    value: float
    reason: RejectReason | None
    held: bool = False  # as in `Decoded`


@dataclass(slots=True)
class Wait:
    """Readings that don't follow on from their tag's latest."""

    ahead: list[Waiting] = field(default_factory=list)  # later than it, by time
    behind: list[Waiting] = field(default_factory=list)  # earlier, as they came
    filling: list[Waiting] = field(default_factory=list)  # earlier, and to be backfilled together
    last: int = NEVER  # the time of the reading that came last: where the sender is
    untimed: bool = False  # whether that one was stamped on arrival
    queued: bool = False  # whether any had waited at the peer
    since: int = 0  # by the wall clock: when the wait began, or more began to arrive
    earlier_at: int = 0  # likewise: when the last earlier reading came
    run: tuple[int, int, int] | None = None  # of earlier readings, with no other between: first time, arrival, count

    def hear(self, time: int, untimed: bool, queued: bool) -> None:
        self.last, self.untimed, self.queued = time, untimed, self.queued or queued

    def __len__(self) -> int:
        return len(self.ahead) + len(self.behind) + len(self.filling)


@dataclass(slots=True)
class TagClock:
    latest: int = NEVER  # the watermark: the time of the last reading that was taken
    interval: int = 0  # the last that was no gap
    step: int = 0  # the longest of the recent ones
    beat: int = 0  # `interval` while the sender is regular, else `step`
    arrived: int = 0
    stamped: bool = False  # whether it is timed on arrival
    gaps: tuple[tuple[int, int], ...] = ()
    wait: Wait | None = None
    first: int = NEVER  # unless that was before a restart, or the time before it is one of the gaps

    @property
    def reach(self) -> int:
        """Readings up to this far apart belong to one run."""
        return max(USUAL_STEPS * self.step, SECOND)

    def adjoins(self, earlier: int, later: int) -> bool:
        return not self.step or later - earlier <= self.reach

    def is_next(self, time: int) -> bool:
        return abs(time - self.latest - self.interval) <= self.interval // 10

    def skips(self, time: int) -> bool:
        return time - self.latest > (SKIP * self.beat or SECOND)

    def move(self, time: int, after_gap: bool = False) -> None:
        interval = time - self.latest
        if self.latest == NEVER:
            self.first = time
        elif after_gap:
            self.step = max(min(interval, USUAL_STEPS * self.step or interval), self.step)
            if not self.beat or (self.gaps and self.gaps[-1][1] == self.latest):  # two in a row are a slower pace
                self.beat = self.step
            self._keep([*self.gaps, (self.latest, time)])
        else:
            self.step = max(interval, self.step * 19 // 20)
            self.beat, self.interval = interval if self.is_next(time) else self.step, interval
        self.latest = time

    def make_room_for(self, time: int) -> None:
        """A reading from the sender's store may lie before the first, or before the latest of a held value."""
        if time < self.first:
            self.gaps, self.first = ((0, self.first), *self.gaps), NEVER
        elif 0 < self.latest - time < self.interval and all(end != self.latest for _, end in self.gaps):
            self._keep([*self.gaps, (self.latest - self.interval, self.latest)])

    def fill(self, times: list[int]) -> None:
        """Of each gap, the two longest stretches stay open: a buffer may come oldest or newest first."""
        gaps = []
        for start, end in self.gaps:
            within = times[bisect_left(times, start) : bisect_left(times, end)]
            gaps += sorted(pairwise([start, *within, end]), key=lambda gap: gap[1] - gap[0])[-2:]
        self._keep(sorted(gaps))

    def _keep(self, gaps: list[tuple[int, int]]) -> None:
        """The newest. A few skipped readings don't take the place of an outage."""
        short = [gap for gap in gaps if gap[1] - gap[0] <= USUAL_STEPS * self.interval]
        self.gaps = tuple(sorted(short[-MOST_SKIPS:] + [gap for gap in gaps if gap not in short][-MOST_GAPS:]))

    def outline(self) -> object:
        """It changes whenever what is saved does, but for marks that a crash may lose."""
        return self.stamped, self.gaps, self.wait and (len(self.wait), len(self.wait.filling), self.wait.last)

    def save(self) -> bytes | None:
        """The rest comes back from the engine."""
        kept = self.stamped or self.gaps or self.wait
        return _CLOCK.dump_json([self], include={0: {"stamped", "gaps", "wait"}}) if kept else None

    @staticmethod
    def restore(saved: bytes) -> "TagClock":
        """Raises ValueError."""
        if not saved.startswith(b"1"):
            (clock,) = _CLOCK.validate_json(saved)
            return clock
        stamped, _, _, reading = _FORMAT_1.validate_json(saved[1:])
        return TagClock(
            stamped=stamped, wait=Wait([Waiting(*reading, "implausible_time")], last=reading[0]) if reading else None
        )


_CLOCK = TypeAdapter(list[TagClock], config=ConfigDict(ser_json_inf_nan="constants"))
_FORMAT_1 = TypeAdapter(tuple[bool, int, int, tuple[int, float] | None])
