"""How the per-sample code is compiled: many small parts, and an entry point that takes them all in.

A part takes and returns numbers, records and spans of them. It can't allocate or raise.
"""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

from numba import njit

from steadywatch.detectors.compiled.cache import CodeCache
from steadywatch.detectors.compiled.pipeline import OPTIONS, declare_part

Function = TypeVar("Function", bound=Callable[..., Any])

_files = {str(file) for file in Path(__file__).parent.glob("*.py")}


def compiled(function: Function, *, inline: bool = True) -> Function:
    """Mark a part of the loop."""
    _files.add(inspect.getfile(function))
    declare_part(function, inline)
    return function


def seldom(function: Function) -> Function:
    """Mark a part that runs rarely, or from several places, and so is not worth inlining."""
    return compiled(function, inline=False)


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls. It must give its arrays to `span` before a part can take them."""
    return cast(Function, njit(**OPTIONS)(function))


def cached(function: Function) -> Function:
    """An entry point whose machine code is kept on disk."""
    dispatcher: Any = entry_point(function)
    dispatcher._cache = CodeCache(function)
    return cast(Function, dispatcher)


def source_digest(*constants: ModuleType) -> int:
    """Stands for the files of the parts that an entry point's module has imported, and of the constants they use.

    numba notices a change only in an entry point's own file, or in its closure.
    """
    files = sorted({*_files, *map(inspect.getfile, constants)})
    return int.from_bytes(hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).digest()[:7])
