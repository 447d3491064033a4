"""What a Sparkplug node has declared, and whether that still holds.

A message that was missed may have been a birth, which can give any alias another name. A node numbers its messages
from 0 to 255 and round again, and a birth starts from 0. So aliases outlast a gap only if the numbers have gone
forward, by enough to account for the silence.
"""

from dataclasses import dataclass, field

from steadywatch.detectors.durations import MINUTE

ROUND = 256


@dataclass(slots=True)
class Birth:
    """`session` is the node's bdSeq, which ties a death to the birth that it ends. `earlier` holds those before it.

    `dated`: the agent has been away since, or has missed a message.
    """

    names: dict[int, str] = field(default_factory=dict)
    types: dict[str, int] = field(default_factory=dict)
    session: int | None = None
    earlier: list[int] = field(default_factory=list)
    dated: bool = False

    def ends_with(self, death: int | None) -> bool:
        """Another session's will counts only if it may be that of a birth which we missed."""
        if death is None or self.session in (None, death):
            return True
        return self.dated and death not in self.earlier

    @property
    def size(self) -> int:
        return 1 + max(len(self.names), len(self.types))


@dataclass(slots=True)
class Node:
    """`seq` and `time` are its latest message's, and `pause` is the longest between two that followed on.

    births: by device, where "" is the node itself.
    in_doubt: the devices whose aliases don't count, and whether their tags have been made stale for it.
    awaited: the missed numbers. If they were only overtaken, the doubt ends when they come.
    """

    seq: int | None = None
    time: int = 0
    pause: int = 0
    in_doubt: dict[str, bool] = field(default_factory=dict)
    births: dict[str, Birth] = field(default_factory=dict)
    awaited: list[int] = field(default_factory=list)
    away: bool = False  # whether the agent has been, since the latest message

    def follow(self, seq: int, time: int, hears_all: bool) -> int:
        """Returns how many messages were lost before this one, at the least."""
        last = (seq - 1) % ROUND if self.seq is None else self.seq
        skipped = [(last + step) % ROUND for step in range(1, (seq - last - 1) % ROUND + 1)]
        if skipped and time and 0 <= self.time - time < MINUTE:  # it has come before, or was overtaken
            if self.awaited == [seq]:
                self.in_doubt = {}
            self.awaited = [number for number in self.awaited if number != seq]
            return 0
        counts = hears_all and bool(seq or last)  # some senders number nothing
        pause = time - self.time if self.time else 0
        if not (self.away or (skipped and counts)):
            self.pause = max(self.pause, pause)
        elif 0 in skipped or pause > max((len(skipped) + 2) * self.pause, MINUTE):
            self.doubt(skipped)
        else:
            self.interrupt()
        self.seq, self.time, self.away = seq, time, False
        return min(len(skipped), seq or ROUND) if counts else 0  # a new birth counts from 0

    def doubt(self, missed: list[int]) -> None:
        self.awaited = [] if self.in_doubt else missed
        self.in_doubt = dict.fromkeys(self.births, False) | self.in_doubt
        for birth in self.births.values():
            birth.dated = True

    def interrupt(self) -> None:
        self.away = True
        for birth in self.births.values():
            birth.dated = True
