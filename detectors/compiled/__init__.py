"""How the per-sample code is compiled: many small parts, and one entry point that takes them all in.

A part takes and returns numbers, records, and arrays that lie in records. It neither allocates nor raises.
"""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

source_files: set[str] = set()  # of the parts


def compiled(function: Function, *, inline: bool = False, **options: object) -> Function:
    """Mark a part of the loop."""
    source_files.add(inspect.getfile(function))
    return cast(Function, register_jitable(error_model="numpy", forceinline=inline, **options)(function))


def inlined(function: Function) -> Function:
    """Mark a part that runs for every sample. Inlining saves the call, but takes longer to compile."""
    return compiled(function, inline=True)


def summing(function: Function) -> Function:
    """Mark a part whose sums may be taken in any order, and so several terms at once."""
    return compiled(function, fastmath={"reassoc", "contract"})
