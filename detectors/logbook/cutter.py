"""Cuts a unit's time into events, given what the unit does from each moment on."""

from dataclasses import dataclass, field
from statistics import median
from typing import Literal

from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.events import EventFrame, EventKind
from steadywatch.detectors.logbook.orders import Orders
from steadywatch.detectors.units.spans import FOREVER, NEVER
from steadywatch.detectors.units.state import RESPONSE

FEWEST_FOR_USUAL, MOST_FOR_USUAL = 3, 200  # earlier events of a kind
LATE_REQUEST = 5 * MINUTE  # one that comes later after a move began is its result, not its cause

# `calm`: the unit runs and no tag moves, but this is no unit period. It goes to the event beside it.
Doing = Literal["steady", "off", "no_data", "moving", "calm"]


@dataclass(slots=True)
class Cutter:
    """The fields tell of the event that is going on.

    origin: the last of steady and off. No data in between doesn't change where the unit is coming from.
    planned: of a start-up, it is that of the stop before it.
    first: when the first mover showed it, 0 if it is in `running_when`, and its name.
    movers: since when each tag is moving. `moved` has the time that each has spent so.
    """

    unit: str
    doing: Doing | None = None
    start: int = NEVER
    calm_since: int | None = None
    origin: Doing | None = None
    planned: bool = False
    first: list[int | str] = field(default_factory=list)
    movers: dict[str, int] = field(default_factory=dict)
    moved: dict[str, int] = field(default_factory=dict)
    lengths: dict[str, list[int]] = field(default_factory=dict)
    orders: dict[str, Orders] = field(default_factory=dict)
    ended: list[EventFrame] = field(default_factory=list, init=False)

    def go(self, doing: Doing, time: int, sliver: int = 0) -> None:
        """After a gap, the request for a stop may be back a `sliver` later than the unit's own tags."""
        if doing == "calm" and self.doing != "off":
            if self.doing is None:
                self._begin("no_data", time)
            if self.doing != "moving" and self.calm_since is None:
                self.calm_since = time
            return
        since, self.calm_since = self.calm_since, None
        if doing == "off" and (since is not None or self.doing == "steady"):  # a drop straight to off
            self._begin("moving", time - 1 if since is None else since)
        if doing in ("steady", "off"):
            self._begin(doing, time, sliver)
        else:
            self._begin("no_data" if doing == "no_data" else "moving", time if since is None else since)

    def blame(self, tag: str, shown: int, is_gate: bool) -> None:
        """The tag has left steady, unseen if `shown` is NEVER. In one reading, one in `running_when` comes first."""
        candidate: list[int | str] = [shown, int(not is_gate), tag]
        self.first = min(self.first or candidate, candidate)

    def follow(self, tag: str, moving: bool, time: int) -> None:
        if moving:
            self.movers.setdefault(tag, time)
        elif (since := self.movers.pop(tag, None)) is not None and self.doing == "moving":
            self.moved[tag] = self.moved.get(tag, 0) + time - max(since, self.start)

    def ongoing(self, time: int, then: Doing | None = None) -> EventFrame:
        """The event up to `time`. A move that has yet to end counts as an upset or a start-up."""
        kind: EventKind = "no_data"
        if self.doing in ("steady", "off"):
            kind = "off" if self.doing == "off" else "steady"
        elif self.doing == "moving":
            kind = "start_up" if self.origin == "off" else "shutdown" if then == "off" else "upset"
        earlier = self.lengths.get(kind, [])
        usual = round(median(earlier)) if len(earlier) >= FEWEST_FOR_USUAL else 0
        frame = EventFrame(self.unit, kind, self.start, time, usual=usual, open=then is None)
        if self.doing != "moving":
            return frame._replace(planned=kind == "off" and self.planned)
        moved = dict(self.moved)
        for tag, since in self.movers.items():
            moved[tag] = moved.get(tag, 0) + time - max(since, self.start)
        moving = tuple(sorted((it for it in moved.items() if it[1] > 0), key=lambda it: (-it[1], it[0])))
        first = "" if kind == "start_up" or not self.first else str(self.first[2])
        return frame._replace(first_tag=first, planned=self._was_asked_for(kind, time), moving=moving)

    def forget_orders(self, time: int) -> None:
        since = self.start if self.doing == "moving" else min(time, self.calm_since or FOREVER)
        for orders in self.orders.values():
            orders.forget(since - RESPONSE)

    def _was_asked_for(self, kind: EventKind, end: int) -> bool:
        """An earlier request excuses no stop: it must still stand when the unit goes off."""
        if kind == "start_up" and self.planned:
            return True
        shown = int(self.first[0]) if self.first else self.start
        began = end if (kind, shown) == ("shutdown", NEVER) else max(self.start, shown)  # unseen: as late as can be
        asked = any(it.came(self.start - RESPONSE, min(began + LATE_REQUEST, end)) for it in self.orders.values())
        return asked and (kind != "shutdown" or self._stands(end))

    def _stands(self, time: int) -> bool:
        return any(orders.stands(time) for orders in self.orders.values())

    def _begin(self, doing: Doing, time: int, sliver: int = 0) -> None:
        if doing == self.doing:
            return
        frame = self.ongoing(time, doing)
        if self.doing and time > self.start:
            self.ended.append(frame)
            self.lengths[frame.kind] = [*self.lengths.get(frame.kind, [])[1 - MOST_FOR_USUAL :], time - self.start]
        if doing == "off":
            lag = sliver if self.doing == "no_data" else 0
            self.planned = frame.planned if frame.kind == "shutdown" else self._stands(time) or self._stands(time + lag)
        if self.doing == "moving":
            self.first = []
        self.doing, self.start, self.moved = doing, time, {}
        self.origin = doing if doing in ("steady", "off") else self.origin
