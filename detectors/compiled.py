"""How the per-sample code is compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

# A numpy record, or an array of them, with the fields that layout.py gives it.
Record = Any
Records = Any

Function = TypeVar("Function", bound=Callable[..., Any])

# Nothing in the loop allocates, so reference counting (`_nrt`) is left out: it would cost more than the mathematics.
_OPTIONS = {"error_model": "numpy", "nogil": True, "_nrt": False, "no_cfunc_wrapper": True}
# Parts get no entry from Python, which saves compile time. Calling one from Python crashes: tests wrap it in `njit`.
_PART = {**_OPTIONS, "no_cpython_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile a part of the loop."""
    return cast(Function, njit(forceinline=True, **_PART)(function))


def seldom(function: Function) -> Function:
    """Compile a part that runs rarely, or from several places, and so is not worth inlining."""
    return cast(Function, njit(**_PART)(function))


def cached(function: Function) -> Function:
    """Compile an entry point, with all that it calls, and keep the machine code on disk."""
    return cast(Function, njit(cache=True, **_OPTIONS)(function))


def source_digest() -> int:
    """numba notices a change only in an entry point's own file, or in its closure: this stands for the other files."""
    texts = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    parts = (text for text in texts if b"detectors.compiled import" in text or b"\nTINY = " in text)
    return int.from_bytes(hashlib.sha256(b"".join(parts)).digest()[:7])
