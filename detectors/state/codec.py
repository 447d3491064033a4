"""State as bytes: a header, a line of JSON, and arrays. The JSON names every field, so layouts are free to change."""

import io
import json
import struct
import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from steadywatch.detectors.state import FORMAT, DamagedState, NewerState
from steadywatch.detectors.state.records import Array

# Magic, format and the checksum of the rest.
_HEADER = struct.Struct("<4sII")
_MAGIC = b"SWTG"


class Unpacked(NamedTuple):
    facts: dict[str, Any]
    arrays: dict[str, Array]


def encode(facts: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    """`facts` is whatever JSON can hold. Arrays are flat, and may be of records."""
    index = [(name, _describe(array.dtype), len(array)) for name, array in arrays.items()]
    line = json.dumps({"facts": facts, "arrays": index}, separators=(",", ":")).encode()
    body = b"".join((line, b"\n", *(np.ascontiguousarray(array).view("u1").data for array in arrays.values())))
    return _HEADER.pack(_MAGIC, FORMAT, zlib.crc32(body)) + body


def decode(saved: bytes) -> Unpacked:
    """The arguments of `encode`. Raises `DamagedState` or `NewerState`."""
    _, body = unwrap(saved)
    head = json.loads(body.readline())
    if "arrays" not in head:
        raise DamagedState("the state's format number is wrong")
    return Unpacked(head["facts"], {name: read(body, _dtype(layout), count) for name, layout, count in head["arrays"]})


def unwrap(saved: bytes) -> tuple[int, io.BytesIO]:
    """The format, and the body once its checksum has held."""
    if len(saved) < _HEADER.size or not saved.startswith(_MAGIC):
        raise DamagedState("this is not a saved state")
    _, version, checksum = _HEADER.unpack_from(saved)
    body = saved[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise DamagedState("the state's checksum is wrong")
    if version > FORMAT:
        raise NewerState(f"the state has format {version}, and this version reads up to {FORMAT}: upgrade")
    return version, io.BytesIO(body)


def read(body: io.BytesIO, dtype: np.dtype[Any], count: int) -> Array:
    data = bytearray(body.read(dtype.itemsize * count))
    if len(data) != dtype.itemsize * count:
        raise DamagedState("the state is too short")
    return np.frombuffer(data, dtype)


@lru_cache(maxsize=64)
def _describe(dtype: np.dtype[Any]) -> str:
    return json.dumps(dtype_to_descr(dtype), separators=(",", ":"))


@lru_cache(maxsize=64)
def _dtype(described: str) -> np.dtype[Any]:
    dtype: np.dtype[Any] = descr_to_dtype(json.loads(described))
    return dtype
