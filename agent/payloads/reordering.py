"""Puts a Sparkplug node's messages back in order: a broker cluster or a bridge may let one overtake another."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from steadywatch.agent.payloads.births import ROUND

REORDER_SECONDS = 2.0
MOST_HELD = 64  # of one node: well under half a round, so that a number of the next round fills no gap

T = TypeVar("T")


class Numbered(NamedTuple):
    """A message's place among its node's. `before` is the number of the last one that was decoded, if any."""

    node: str
    kind: str
    seq: int
    time: int
    before: int | None


@dataclass(slots=True)
class _Line(Generic[T]):
    """`seq` and `time` are of the latest message that was let through. `held` also says when each one came."""

    seq: int | None
    time: int = 0
    held: list[tuple[Numbered, float, T]] = field(default_factory=list)

    def ahead(self, place: Numbered) -> int:
        """1 for the next message, and 0 or less for one that is behind."""
        origin = self.seq if self.seq is not None else self.held[0][0].seq if self.held else place.seq
        return (place.seq - origin + ROUND // 2) % ROUND - ROUND // 2

    def is_old(self, place: Numbered) -> bool:
        """It has come before, or too late, or its sender numbers nothing."""
        unnumbered = place.seq == 0 and not self.seq and not self.held
        return unnumbered or (self.seq is not None and self.ahead(place) <= 0 and 0 < place.time <= self.time)

    def is_reborn(self) -> bool:
        """Numbers that have gone back follow a birth, and only that can fill their gap."""
        return self.seq is not None and any(self.ahead(it) <= 0 and not self.is_old(it) for it, _, _ in self.held)

    def release(self, index: int) -> T:
        place, _, message = self.held.pop(index)
        if self.seq is None or not self.is_old(place):
            self.seq, self.time = place.seq, place.time
        return message

    def release_ready(self) -> Iterator[T]:
        while self.held and self.seq is not None:
            follows = 0 if self.is_reborn() else 1
            ready = (i for i, (it, _, _) in enumerate(self.held) if self.is_old(it) or self.ahead(it) == follows == 1)
            if (index := next(ready, None)) is None:
                return
            yield self.release(index)

    def skip_gap(self) -> Iterator[T]:
        """Give up on the messages that are missing before the first that is held."""
        first = 0 if self.is_reborn() else min(range(len(self.held)), key=lambda i: self.ahead(self.held[i][0]))
        yield self.release(first)
        yield from self.release_ready()


class Reorderer(Generic[T]):
    """Holds a message whose forerunner is missing, for `REORDER_SECONDS`. Only then does the gap count as a loss."""

    def __init__(self, most_nodes: int) -> None:
        self._most_nodes = most_nodes
        self._lines: dict[str, _Line[T]] = {}
        self._waiting: dict[str, _Line[T]] = {}

    @property
    def held(self) -> list[T]:
        return [message for line in self._waiting.values() for _, _, message in line.held]

    def put(self, message: T, place: Numbered, now: float) -> Iterator[T]:
        """Gives the messages whose turn it now is."""
        if place.node not in self._lines and len(self._lines) >= self._most_nodes:
            yield from self.overdue(now + REORDER_SECONDS)
            self._lines.clear()
        line = self._lines.setdefault(place.node, _Line(place.before))
        if place.kind in ("NBIRTH", "NDEATH"):  # what is held from before them belongs to the session that they end
            while any(place.kind == "NDEATH" or it.time < place.time for it, _, _ in line.held):
                yield from line.skip_gap()
            yield message
            if place.kind == "NBIRTH":
                line.seq, line.time = place.seq, place.time
        elif line.is_old(place):
            yield message
        else:
            line.held.append((place, now, message))
        yield from line.skip_gap() if len(line.held) > MOST_HELD else line.release_ready()
        if line.held:
            self._waiting[place.node] = line

    def overdue(self, now: float) -> Iterator[T]:
        for line in self._waiting.values():
            while line.held and now >= line.held[0][1] + REORDER_SECONDS:
                yield from line.skip_gap()
        self._waiting = {node: line for node, line in self._waiting.items() if line.held}
