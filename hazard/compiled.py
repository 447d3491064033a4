"""How the inner loops are compiled."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile at the first call, and keep the machine code. numba notices changes to the caller's own file only."""
    dispatcher, source = njit(cache=True, nogil=True, error_model="numpy")(function), Path(inspect.getfile(function))
    # It reads an earlier version's files before it sees that they are outdated, and fails on a class that has gone.
    with suppress(OSError, AttributeError):  # with NUMBA_DISABLE_JIT there is no cache
        for file in Path(dispatcher.stats.cache_path).glob(f"{source.stem}.{function.__name__}-*.nb[ic]"):
            if file.stat().st_mtime < source.stat().st_mtime or not file.stat().st_size:
                file.unlink()
    return cast(Function, dispatcher)
