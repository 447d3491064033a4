"""A unit's live state: which tags block it, whether it runs, and whether the plant asked for what it does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.events import Reason, State, StateChange, UnitChange, UnitState
from steadywatch.detectors.plan import Condition
from steadywatch.detectors.units.spans import NEVER

RESPONSE = 15 * MINUTE  # a move that begins this soon after a request is its answer
_UNTRUSTED: tuple[Reason, ...] = ("bad_value", "frozen", "stale")


@dataclass(slots=True)
class Requests:
    """What the tags in `planned_when` say: their last good values, and those that ask now."""

    values: dict[str, float] = field(default_factory=dict)
    asking: set[str] = field(default_factory=set)
    until: int = NEVER  # a move that begins up to here was asked for

    def hear(self, tag: str, conditions: Sequence[Condition], value: float, time: int) -> None:
        moved = abs(value - self.values.get(tag, value)) > 0 and any(each.changes for each in conditions)
        holds = any(each.holds(value) for each in conditions if not each.changes)
        if moved or holds or tag in self.asking:
            self.until = time + RESPONSE
        (self.asking.add if holds else self.asking.discard)(tag)
        if not math.isnan(value):
            self.values[tag] = value


@dataclass(slots=True)
class LiveState:
    """`gates` says for each `running_when` tag whether it lets the unit run, or None while it has no good reading.

    `awaited` are the names and globs that no tag has met.
    """

    unit: str
    gates: dict[str, bool | None] = field(default_factory=dict)
    awaited: set[str] = field(default_factory=set)
    untrusted: set[str] = field(default_factory=set)  # of the gates
    required: dict[str, State] = field(default_factory=dict)
    silent: set[str] = field(default_factory=set)
    requests: Requests = field(default_factory=Requests)
    reported: UnitChange | None = None

    def follow(self, tag: str, change: StateChange | None) -> None:
        if tag in self.required:
            self.required[tag] = change.state if change else "unknown"
        if tag in self.gates:
            (self.untrusted.add if change and change.reason in _UNTRUSTED else self.untrusted.discard)(tag)

    def forget(self, tag: str) -> None:
        self.required.pop(tag, None)
        self.silent.discard(tag)
        self.requests.asking.discard(tag)
        if tag in self.gates:
            self.gates[tag] = None

    def report(self, time: int) -> list[UnitChange]:
        """Say the state if anything about it is new."""
        before, self.reported = self.reported, self.at(time)
        if self.reported.state == "off" and not self.reported.planned:
            self.requests.until = NEVER
        return [] if self.reported is before else [self.reported]

    def at(self, time: int) -> UnitChange:
        """The state now, which is the one last said unless something has changed."""
        state, blocking = self._judge()
        before, planned = self.reported, self._is_planned(state, time)
        if before and (before.state, before.blocking, before.planned) == (state, blocking, planned):
            return before
        since = before.since if before and before.state == state else time
        return UnitChange(self.unit, state, since, blocking, time, planned)

    def _judge(self) -> tuple[UnitState, tuple[str, ...]]:
        doubted = self.untrusted | self.silent
        unsure = {tag for tag, running in self.gates.items() if running is None or tag in doubted}
        if not all(running for tag, running in self.gates.items() if tag not in unsure):
            return "off", ()
        unsteady = {tag for tag, state in self.required.items() if state != "steady" or tag in self.silent}
        blocking = tuple(sorted(unsteady | self.awaited | unsure))
        # One moving tag settles the matter, whatever is unknown about the others.
        if not unsure and any(self.required[tag] == "transient" for tag in unsteady - self.silent):
            return "transient", blocking
        return "unknown" if blocking or not self.required else "steady", blocking

    def _is_planned(self, state: UnitState, time: int) -> bool:
        if state == "steady":
            return False
        if self.requests.asking - self.silent:
            return True
        if state == "off" and self.reported and self.reported.state != "off":
            return False  # an earlier request excuses no stop: this is a trip
        return time <= self.requests.until or (self.reported is not None and self.reported.planned)
