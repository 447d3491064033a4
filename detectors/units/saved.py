"""A unit's state as bytes, by the names of its classes and fields. A new field needs only a default."""

from array import array
from collections.abc import Callable
from dataclasses import asdict, fields, is_dataclass
from typing import Any

import numpy as np

from steadywatch.detectors.events import UnitChange
from steadywatch.detectors.logbook.cutter import Cutter
from steadywatch.detectors.logbook.orders import Orders
from steadywatch.detectors.logbook.timeline import Timeline
from steadywatch.detectors.logbook.track import Track
from steadywatch.detectors.plan import UnitOptions
from steadywatch.detectors.state import DamagedState
from steadywatch.detectors.state.codec import decode, encode
from steadywatch.detectors.units import format_1
from steadywatch.detectors.units.backlog import Backlog
from steadywatch.detectors.units.gate import Gate
from steadywatch.detectors.units.means import RunningMean
from steadywatch.detectors.units.members import Member
from steadywatch.detectors.units.periods import Overlap
from steadywatch.detectors.units.soundness import Coverage, FaultLog
from steadywatch.detectors.units.spans import Spans
from steadywatch.detectors.units.state import LiveState, Requests

_KIND = "\0"  # the key that marks a built object; no tag has this name
_BUILDERS: dict[str, Callable[..., Any]] = {
    **{
        kind.__name__: kind
        for kind in (Backlog, Coverage, FaultLog, Gate, Member, Overlap, Requests, RunningMean, Spans)
    },
    **{kind.__name__: kind for kind in (Cutter, Orders, Timeline, Track)},
    "LiveState": lambda said=None, **rest: LiveState(**{"reported": said} | rest),  # its name in format 2
    "UnitChange": lambda blocking, **rest: UnitChange(blocking=tuple(blocking), **rest),
    "set": lambda items: set(items),
    "ndarray": lambda numbers: numbers,
    "array": lambda numbers: array({"f8": "d", "i8": "q", "i4": "i"}[numbers.dtype.str[1:]], numbers.tobytes()),
}


def dump(options: UnitOptions, live: LiveState, overlap: Overlap, timeline: Timeline) -> bytes:
    arrays: dict[str, Any] = {}

    def plain(thing: Any) -> Any:
        if isinstance(thing, dict):
            return {key: plain(value) for key, value in thing.items()}
        content: dict[str, Any]
        if isinstance(thing, array | np.ndarray):
            arrays[key := str(len(arrays))] = np.array(thing)
            content = {"numbers": {_KIND: key}}
        elif is_dataclass(thing):
            content = {field.name: plain(getattr(thing, field.name)) for field in fields(thing) if field.init}
        elif isinstance(thing, set | UnitChange):
            content = {"items": sorted(thing)} if isinstance(thing, set) else thing._asdict()
        else:
            return thing
        return {_KIND: type(thing).__name__, **content}

    for member in overlap.members.values():
        member.sift()
    parts = {"live": live, "overlap": overlap, "timeline": timeline}
    return encode({"options": asdict(options), **plain(parts)}, arrays)


def load(saved: bytes) -> tuple[UnitOptions, LiveState, Overlap, Timeline | None]:
    """The arguments of `dump`; earlier formats have no timeline. Raises `DamagedState` or `NewerState`."""
    if saved[:1] == b"\x01":
        return *format_1.load(saved), None
    facts, arrays = decode(saved)
    if "overlap" not in facts:
        raise DamagedState("this is not a unit's saved state")

    def built(plain: Any) -> Any:
        if not isinstance(plain, dict):
            return plain
        kind, content = plain.get(_KIND), {key: built(value) for key, value in plain.items() if key != _KIND}
        return content if kind is None else arrays[kind] if kind in arrays else _BUILDERS[kind](**content)

    return UnitOptions.of(facts["options"]), built(facts["live"]), built(facts["overlap"]), built(facts.get("timeline"))
