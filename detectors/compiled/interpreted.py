"""The loop as plain Python, for a debugger: set NUMBA_DISABLE_JIT=1."""

from typing import Any

import numpy as np


class Fields:
    """A record, or an array of records or integers, as compiled code sees it: by attribute, and in 64 bits."""

    _memory: Any

    def __init__(self, memory: Any) -> None:
        object.__setattr__(self, "_memory", memory)

    def __getitem__(self, key: Any) -> Any:
        found = self._memory[key]
        if found.dtype.names or (found.ndim and found.dtype.kind in "iu"):
            return Fields(found)
        return np.int64(found) if isinstance(found, np.integer) else found

    def __setitem__(self, key: Any, value: Any) -> None:
        self._memory[key] = value._memory if isinstance(value, Fields) else value

    def __getattr__(self, name: str) -> Any:
        return self[name] if isinstance(self._memory, np.void) else getattr(self._memory, name)

    __setattr__ = __setitem__

    def __len__(self) -> int:
        return len(self._memory)


def interpret(function: Any, *arrays: Any) -> Any:
    with np.errstate(all="ignore"):
        return function(*(Fields(array) if array.dtype.names else array for array in arrays))
