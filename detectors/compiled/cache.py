"""The entry point's machine code, in numba's cache.

numba checks neither its files nor the source of the parts: an empty file would stop every start, a flipped bit would
run, and so would outdated code. So a seal lies beside the files, and those that it doesn't fit are deleted.
"""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from numba import config, njit

from steadywatch.detectors.compiled.interpreted import interpret

_compile = partial(njit, nogil=True, error_model="numpy")


def digest(files: Iterable[Path | str]) -> bytes:
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in sorted(files))).hexdigest().encode()


def load(function: Callable[..., Any], example: tuple[Any, ...], source: bytes) -> Callable[..., Any]:
    """Compile the function for arguments like `example`, unless code from the same `source` is on disk."""
    if config.DISABLE_JIT:
        return partial(interpret, function)
    try:
        loop = _compile(function, cache=True)
        folder, name = Path(loop.stats.cache_path), f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        seal, files = folder / f"{name}.seal", partial(folder.glob, f"{name}-*.nb[ic]")
        if not (seal.is_file() and seal.read_bytes() == source + digest(files())):
            for file in files():
                file.unlink(missing_ok=True)
    except (OSError, RuntimeError):  # numba finds no folder that it can write to, or a damaged file has to stay
        loop = _compile(function)
        loop(*example)
    else:
        with suppress(OSError):  # a full disk costs only the next start's time
            loop(*example)
            if loop.stats.cache_misses:
                seal.write_bytes(source + digest(files()))
    return loop  # type: ignore[no-any-return]
