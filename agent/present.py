"""What is current, as the runtime's `Freshness` tells it to the outputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from steadywatch.detectors.events import UnitChange

# "overdue": it has missed its last readings, and its state is only the last one seen. With the others it is stale:
# "silent": no readings arrive. "old": they do, but were made long ago. "undated": nothing tells how old they are.
Staleness = Literal["", "overdue", "silent", "old", "undated"]
STALE = ("silent", "old", "undated")


@dataclass(frozen=True, slots=True)
class Present:
    """`tags` has those that are not current. `overdue` has, by unit, the overdue tags that its state rests on."""

    tags: Mapping[str, Staleness] = field(default_factory=dict)
    units: Mapping[str, UnitChange] = field(default_factory=dict)
    overdue: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    ages: Mapping[str, float] = field(default_factory=dict)  # of the last readings of `tags`, in seconds

    def is_steady(self, unit: str) -> bool:
        return unit in self.units and self.units[unit].state == "steady" and not self.overdue.get(unit)
