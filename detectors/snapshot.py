"""A tag's state as bytes: a header, a line of JSON that lists the contents, and the arrays as they lie in memory."""

import io
import json
import struct
import zlib
from typing import NamedTuple

import numpy as np

from steadywatch.detectors.blocks import FINAL, Rows
from steadywatch.detectors.events import StateChange
from steadywatch.detectors.layout import ENTRY, TAG

FORMAT = 1

# Magic, format and the checksum of the rest.
_HEADER = struct.Struct("<4sII")
_MAGIC = b"SWTG"


class DamagedState(ValueError):
    """The bytes are not a state that this version can read."""


class OptionsChanged(ValueError):
    """The state was saved under options that would have given other labels."""


def _copy(rows: Rows) -> Rows:
    """As bytes: numpy copies records field by field, many times slower."""
    return rows.view("u1").copy().view(rows.dtype)


class Snapshot(NamedTuple):
    tag: Rows
    entries: Rows
    queue: Rows
    state: StateChange | None

    def copy(self) -> "Snapshot":
        return Snapshot(_copy(self.tag), _copy(self.entries), _copy(self.queue), self.state)


def dump(now: Snapshot, before_advance: Snapshot | None, advanced_to: int) -> bytes:
    snapshots = [now, before_advance] if before_advance else [now]
    parts = [{"entries": len(part.entries), "queue": len(part.queue), "state": part.state} for part in snapshots]
    contents = json.dumps({"parts": parts, "advanced_to": advanced_to}).encode()
    body = b"\n".join((contents, b"".join(rows.view("u1").data for part in snapshots for rows in part[:3])))
    return _HEADER.pack(_MAGIC, FORMAT, zlib.crc32(body)) + body


def load(saved: bytes) -> tuple[Snapshot, Snapshot | None, int]:
    """The arguments of `dump`."""
    if len(saved) < _HEADER.size or not saved.startswith(_MAGIC):
        raise DamagedState("this is not a tag's saved state")
    _, version, checksum = _HEADER.unpack_from(saved)
    if version != FORMAT:
        raise DamagedState(f"the state has format {version}, and this version reads format {FORMAT}")
    body = io.BytesIO(saved[_HEADER.size :])
    if zlib.crc32(body.getbuffer()) != checksum:
        raise DamagedState("the state's checksum is wrong")
    contents = json.loads(body.readline())

    def rows(dtype: np.dtype[np.void], count: int) -> Rows:
        data = bytearray(body.read(dtype.itemsize * count))
        if len(data) != dtype.itemsize * count:
            raise DamagedState("the state is too short")
        return np.frombuffer(data, dtype)

    now, *earlier = (
        Snapshot(
            rows(TAG, 1),
            rows(ENTRY, part["entries"]),
            rows(FINAL, part["queue"]),
            part["state"] and StateChange(*part["state"]),
        )
        for part in contents["parts"]
    )
    if body.read(1):
        raise DamagedState("the state is too long")
    return now, earlier[0] if earlier else None, contents["advanced_to"]
