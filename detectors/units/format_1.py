"""A unit as format 1 stored it: JSON, with each object's fields by position. Never change these orders."""

import ast
import base64
import json
import struct
import zlib
from typing import Any

import numpy as np

from steadywatch.detectors.events import UnitChange
from steadywatch.detectors.plan import UnitOptions
from steadywatch.detectors.state import DamagedState
from steadywatch.detectors.units.backlog import Terms
from steadywatch.detectors.units.gate import Gate
from steadywatch.detectors.units.means import RunningMean
from steadywatch.detectors.units.members import Member
from steadywatch.detectors.units.periods import Overlap
from steadywatch.detectors.units.spans import NEVER, Spans
from steadywatch.detectors.units.state import LiveState

_HEADER = struct.Struct("<BI")  # the format, and the checksum of the rest
_FIELDS = {
    "Backlog": "times values held",
    "LiveState": "unit gate running gate_trusted required silent said",
    "Member": "required optional joined step left window silence latest settled heard sure good_time good_value "
    "warming periods running backlog mean",
    "Overlap": "unit min_period done countdown rounds members awaited waits holes",
    "RunningMean": "step readings terms width first last last_value origin sums weights",
    "Spans": "spans key decided",
}


def load(saved: bytes) -> tuple[UnitOptions, LiveState, Overlap]:
    body = saved[_HEADER.size :]
    if not body or _HEADER.unpack_from(saved)[1] != zlib.crc32(body):
        raise DamagedState("the state's checksum is wrong")
    written, old, overlap = json.loads(body, object_hook=_built)
    gate, reported = old["gate"], old["said"]
    live = LiveState(old["unit"], awaited=set(overlap.awaited), required=old["required"], silent=old["silent"])
    if reported:
        live.reported = UnitChange(reported[0], reported[1], reported[2], tuple(reported[3]), reported[4])
    if gate is not None:
        live.gates[gate], live.untrusted = old["running"], set() if old["gate_trusted"] else {gate}
        if gate in overlap.members:
            overlap.members[gate].gate.running = old["running"]
    return UnitOptions.of(_arguments(ast.parse(written, mode="eval").body)), live, overlap


def _arguments(node: ast.expr) -> Any:
    """The options were stored as their `repr`."""
    if isinstance(node, ast.Call):
        return {keyword.arg: _arguments(keyword.value) for keyword in node.keywords}
    return ast.literal_eval(node)


def _built(plain: dict[str, Any]) -> Any:
    if not isinstance(plain.get("\0"), list):
        return plain
    kind, content = plain["\0"]
    if kind == "set":
        return set(content)
    if kind in ("array", "ndarray"):
        code, text = content if kind == "array" else ("d", content)
        return np.frombuffer(base64.b64decode(text), code).copy()
    named = dict(zip(_FIELDS[kind].split(), content, strict=True))
    builders: dict[str, Any] = {"Member": _member, "Overlap": Overlap, "RunningMean": RunningMean, "Spans": Spans}
    return builders.get(kind, dict)(**named)


def _member(
    good_time: int, good_value: float, warming: bool, running: Spans | None, backlog: dict[str, Any], **same: Any
) -> Member:
    member = Member(**same)
    if running:
        member.gate = Gate(running, member.silence if member.step else 0, good_time, warming=warming)
    times, values, readings = backlog["times"], backlog["values"], 1 - backlog["held"]
    if member.optional and member.step and good_time != NEVER and not len(times):  # its value still holds
        times, values, readings = np.array([good_time]), np.array([good_value]), np.zeros(1)
    member.kept.add(Terms(times, values, readings, np.ones_like(times)))
    return member
