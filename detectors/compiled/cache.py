"""Compiled code on disk. numba's own files have no checksum: an empty one stops every start, and a flipped bit runs."""

import hashlib
import pickle
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


class CodeCache(FunctionCache):  # type: ignore[misc]
    """A file that is damaged, or was made from other source, counts as absent: the code is compiled again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _Files(stem, self._impl.locator.get_source_stamp())

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it can compile, scipy too: half a second that loading doesn't need."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next start's time
            super().save_overload(signature, code)


class _Files:
    """One for each signature and processor. It begins with the digest of its code and of what that was made from."""

    def __init__(self, stem: Path, source_stamp: object) -> None:
        self._stem, self._made_from = stem, (numba.__version__, source_stamp)

    def _path(self, key: tuple[object, ...]) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key[:2]).encode()).hexdigest()[:8]}.nbc")

    def _digest(self, key: tuple[object, ...], code: bytes) -> bytes:
        return hashlib.sha256(repr((self._made_from, key)).encode() + code).hexdigest().encode()

    def load(self, key: tuple[object, ...]) -> Any:
        try:
            digest, _, code = self._path(key).read_bytes().partition(b"\n")
        except OSError:
            return None
        return pickle.loads(code) if digest == self._digest(key, code) else None

    def save(self, key: tuple[object, ...], compiled: object) -> None:
        code, path = dumps(compiled), self._path(key)
        draft = path.with_suffix(f".{secrets.token_hex(4)}.new")
        try:
            draft.write_bytes(self._digest(key, code) + b"\n" + code)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
