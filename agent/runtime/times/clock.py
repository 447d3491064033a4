"""What the time guard knows of one tag's clock, and the readings that wait on it."""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pydantic import ConfigDict, TypeAdapter

from steadywatch.agent.decoded import RejectReason
from steadywatch.detectors.durations import MINUTE, SECOND

NEVER = -(2**62)
USUAL_STEPS = 4
SKIP = 1.5  # steps
MOST_GAPS = 8
SMALL_STEP_BACK = 5 * MINUTE  # waited out, unless the warm-up of a restart is shorter


class Held(NamedTuple):
    """`reason` is what it would be rejected for, and None once it has been counted."""

    time: int
    value: float
    reason: RejectReason | None


@dataclass(slots=True)
class Wait:
    """Readings that don't follow on from their tag's latest."""

    ahead: list[Held] = field(default_factory=list)  # later than it, by time
    behind: list[Held] = field(default_factory=list)  # earlier, as they came
    filling: list[Held] = field(default_factory=list)  # earlier, and in a gap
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
class Clock:
    """`step` is the longest of the recent intervals, and `interval` the last. `stamped`: it is timed on arrival."""

    latest: int = NEVER
    step: int = 0
    interval: int = 0
    arrived: int = 0
    stamped: bool = False
    gaps: tuple[tuple[int, int], ...] = ()
    wait: Wait | None = None
    skipped: tuple[int, int] = (0, 0)  # the last interval with room for a reading, which was too short for a gap
    first: int = NEVER  # unless that was before a restart, or the time before it is one of the gaps

    @property
    def reach(self) -> int:
        """A reading up to this much later than another follows on from it."""
        return max(USUAL_STEPS * self.step, SECOND)

    def adjoins(self, earlier: int, later: int) -> bool:
        return not self.step or later - earlier <= self.reach

    def is_next(self, time: int) -> bool:
        """Whether it falls on the next beat."""
        return abs(time - self.latest - self.interval) <= self.interval // 10

    def reset(self) -> None:
        self.latest, self.step, self.interval, self.stamped, self.gaps = NEVER, 0, 0, False, ()
        self.skipped = 0, 0

    def move(self, time: int, *, jump: bool) -> None:
        interval = time - self.latest
        if self.latest == NEVER:
            self.first = time
        elif jump:
            self.gaps = (*self.gaps[1 - MOST_GAPS :], (self.latest, time))
            self.step = min(interval, USUAL_STEPS * self.step or interval)
        else:
            if 0 < SKIP * self.step < interval:
                self.skipped = self.latest, time
            self.step, self.interval = max(interval, self.step * 19 // 20), interval
        self.latest = time

    def make_room_for(self, time: int, *, stored: bool) -> None:
        """For a buffer that no gap has announced: where a few readings were skipped or, if its sender says that it
        was `stored`, before the first reading or the latest of a held value."""
        start, end = (self.latest - self.interval, self.latest) if stored else self.skipped
        if stored and time < self.first:
            self.gaps, self.first = ((0, self.first), *self.gaps), NEVER
        elif start < time < end and all(end != known for _, known in self.gaps):
            self.gaps, self.skipped = (*self.gaps[1 - MOST_GAPS :], (start, end)), (0, 0)

    def fill(self, times: list[int]) -> None:
        """Of each gap, the two longest stretches stay open: a buffer may come oldest or newest first."""
        gaps = []
        for start, end in self.gaps:
            within = times[bisect_left(times, start) : bisect_left(times, end)]
            gaps += sorted(pairwise([start, *within, end]), key=lambda gap: gap[1] - gap[0])[-2:]
        self.gaps = tuple(sorted(gaps)[-MOST_GAPS:])

    def outline(self) -> object:
        """It changes whenever what is saved does, but for marks that a crash may lose."""
        return self.stamped, self.gaps, self.wait and (len(self.wait), len(self.wait.filling), self.wait.last)

    def save(self) -> bytes | None:
        """The rest comes back from the engine."""
        kept = self.stamped or self.gaps or self.wait
        return _CLOCK.dump_json([self], include={0: {"stamped", "gaps", "wait"}}) if kept else None

    @staticmethod
    def restore(saved: bytes) -> "Clock":
        """Raises ValueError."""
        if not saved.startswith(b"1"):
            (clock,) = _CLOCK.validate_json(saved)
            return clock
        stamped, _, _, held = _FORMAT_1.validate_json(saved[1:])
        return Clock(stamped=stamped, wait=Wait([Held(*held, "implausible_time")], last=held[0]) if held else None)


_CLOCK = TypeAdapter(list[Clock], config=ConfigDict(ser_json_inf_nan="constants"))
_FORMAT_1 = TypeAdapter(tuple[bool, int, int, tuple[int, float] | None])
