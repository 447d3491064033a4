"""All that a tag remembers, and how it is stored and read back."""

from typing import Any, NamedTuple

from steadywatch.detectors.blocks import Rows
from steadywatch.detectors.events import StateChange
from steadywatch.detectors.state import codec
from steadywatch.detectors.state.layout import NEVER, Entry, Point, Raw, Row, Tag
from steadywatch.detectors.state.migrations import tag_contents
from steadywatch.detectors.state.records import Record, in_layout, repeated

# In the order in which the loop takes them, with lengths that suit most tags: growing leaves holes in the memory.
_ARRAYS: dict[str, tuple[type[Record], int]] = {
    "tag": (Tag, 1),
    "entries": (Entry, 128),
    "queue": (Row, 128),
    "raws": (Raw, 1),
    "trail": (Point, 2),
}


class Snapshot(NamedTuple):
    arrays: list[Rows]
    state: StateChange | None

    def copy(self) -> "Snapshot":
        return Snapshot([repeated(rows) for rows in self.arrays], self.state)


class Saved(NamedTuple):
    """`earlier` is the state at the last reading, kept while time has passed without one up to `advanced_to`."""

    now: Snapshot
    earlier: Snapshot | None = None
    advanced_to: int = NEVER
    stale_since: int | None = None
    watch: dict[str, Any] | None = None


def fresh(*, window_given: bool = True) -> Snapshot:
    """A window that is learned holds 60 readings."""
    lengths = {} if window_given else {"entries": 64}
    return Snapshot([repeated(record.first, lengths.get(name, it)) for name, (record, it) in _ARRAYS.items()], None)


def dump(saved: Saved) -> bytes:
    facts: dict[str, Any] = {"advanced_to": saved.advanced_to, "stale_since": saved.stale_since, "watch": saved.watch}
    arrays: dict[str, Rows] = {}
    for prefix, snapshot in (("", saved.now), ("earlier_", saved.earlier)):
        if snapshot:
            facts[f"{prefix}state"] = snapshot.state and snapshot.state._asdict()
            arrays |= {prefix + name: rows for name, rows in zip(_ARRAYS, snapshot.arrays, strict=True)}
    return codec.encode(facts, arrays)


def load(saved: bytes) -> Saved:
    contents = tag_contents(saved)
    earlier = _snapshot(contents, "earlier_") if "earlier_tag" in contents.arrays else None
    facts = contents.facts
    return Saved(_snapshot(contents, ""), earlier, facts["advanced_to"], facts.get("stale_since"), facts.get("watch"))


def _snapshot(contents: codec.Unpacked, prefix: str) -> Snapshot:
    arrays = [
        in_layout(contents.arrays[prefix + name], record)
        if prefix + name in contents.arrays
        else repeated(record.first, length)
        for name, (record, length) in _ARRAYS.items()
    ]
    state = contents.facts[f"{prefix}state"]
    return Snapshot(arrays, state and StateChange(**state))
