"""Keeps the time until steady in the retained states, which are said again when it has changed much."""

import math
from dataclasses import dataclass
from typing import Any

from steadywatch.agent.times import iso
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import Sample, StateChange, UnitChange

CHANGE = 1 / 3  # of the time that was left
PAUSE = 1 / 3  # windows between two messages
ON_ITS_WAY = 2.0  # tolerances from the level


@dataclass(slots=True)
class _Outlook:
    """A transient tag's, as last told. `steady_at` is 0 while there is no estimate."""

    state: StateChange
    time: int = 0
    steady_at: int = 0
    level: float | None = None
    on_its_way: bool = False  # one that is at rest at once, as after a step, is not worth a message


class Outlooks:
    def __init__(self) -> None:
        self._tags: dict[str, _Outlook] = {}
        self._units: dict[str, UnitChange] = {}

    def note(self, state: StateChange | UnitChange) -> dict[str, Any]:
        """A state is being said: the fields to add to it."""
        if isinstance(state, StateChange):
            if state.state != "transient":
                self.forget("tag", state.tag)
                return _fields([]) | {"settles_at": None}
            told = self._tags.setdefault(state.tag, _Outlook(state))
            told.state = state
            return _fields([told]) | {"settles_at": told.level}
        if state.state != "transient":
            self.forget("unit", state.unit)
            return _fields([])
        self._units[state.unit] = state
        return _fields([self._tags.get(tag) for tag in state.blocking])

    def hear(self, sample: Sample) -> list[StateChange | UnitChange]:
        """The states that this sample has outdated."""
        told = self._tags.get(sample.tag)
        if told is None or not _outdates(sample, told):
            return []
        units = [unit for unit in self._units.values() if sample.tag in unit.blocking]
        before = [self.note(unit)["steady_at"] for unit in units]
        told.on_its_way |= abs(sample.settles_at - sample.judged) > ON_ITS_WAY * sample.tolerance
        told.time, told.steady_at = sample.time, sample.steady_in and sample.time + sample.steady_in
        told.level = sample.settles_at if sample.steady_in else None
        changed = [unit for unit, was in zip(units, before, strict=True) if was != self.note(unit)["steady_at"]]
        return [told.state, *changed] if told.on_its_way else []

    def forget(self, kind: str, name: str) -> None:
        (self._tags if kind == "tag" else self._units).pop(name, None)


def _outdates(sample: Sample, told: _Outlook) -> bool:
    if not told.steady_at:
        return sample.steady_in > 0
    left = told.steady_at - sample.time
    pause = PAUSE * sample.window
    close = math.isclose(sample.steady_in, left, rel_tol=CHANGE, abs_tol=pause / 2)
    return not close and sample.live == "transient" and sample.time - told.time >= pause


def _fields(outlooks: list[_Outlook | None]) -> dict[str, Any]:
    """A unit is steady when the last of its tags is. The seconds count from the newest reading behind them."""
    known = [outlook for outlook in outlooks if outlook and outlook.steady_at]
    if not known or len(known) < len(outlooks):
        return {"steady_in_seconds": None, "steady_at": None}
    now, steady_at = max(it.time for it in known), max(it.steady_at for it in known)
    return {"steady_in_seconds": round((steady_at - now) / SECOND, 1), "steady_at": iso(steady_at // SECOND * SECOND)}
