"""A unit's live state: which tags block it, and whether it runs."""

from collections.abc import Collection
from dataclasses import dataclass, field

from steadywatch.detectors.events import Reason, State, StateChange, UnitChange, UnitState

_UNTRUSTED: tuple[Reason, ...] = ("bad_value", "frozen", "stale")


@dataclass(slots=True)
class LiveState:
    """`gate` is the `running_when` tag, if any; `running` is None until it has had a good reading."""

    unit: str
    gate: str | None
    running: bool | None = None
    gate_trusted: bool = True
    required: dict[str, State] = field(default_factory=dict)
    silent: set[str] = field(default_factory=set)
    said: UnitChange | None = None

    def follow(self, tag: str, change: StateChange | None) -> None:
        if tag in self.required:
            self.required[tag] = change.state if change else "unknown"
        if tag == self.gate:
            self.gate_trusted = change is None or change.reason not in _UNTRUSTED

    def forget(self, tag: str) -> None:
        self.required.pop(tag, None)
        self.silent.discard(tag)
        if tag == self.gate:
            self.running = None

    def report(self, time: int, awaited: Collection[str]) -> list[UnitChange]:
        """Say the state if it, or what blocks it, is new. `awaited` are names and globs that no tag has met."""
        state, blocking = self._judge(awaited)
        before = self.said
        if before and (before.state, before.blocking) == (state, blocking):
            return []
        since = before.since if before and before.state == state else time
        self.said = UnitChange(self.unit, state, since, blocking, time)
        return [self.said]

    def _judge(self, awaited: Collection[str]) -> tuple[UnitState, tuple[str, ...]]:
        blocking = {tag for tag, state in self.required.items() if state != "steady" or tag in self.silent}
        blocking.update(awaited)
        if self.gate is not None:
            if self.running is None or not self.gate_trusted or self.gate in self.silent:
                return "unknown", tuple(sorted(blocking | {self.gate}))
            if not self.running:
                return "off", ()
        # One moving tag settles the matter, whatever is unknown about the others.
        if any(self.required.get(tag) == "transient" for tag in blocking - self.silent):
            return "transient", tuple(sorted(blocking))
        return "unknown" if blocking or not self.required else "steady", tuple(sorted(blocking))
