"""The one time that the loop is compiled: the first use after an installation."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

NOTICE = "Compiling the detectors. Only the first start does this: about a minute"


class _Listener(event.Listener):  # type: ignore[misc]
    """numba starts a compilation, and others within it, only when its cache has nothing."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self._say, self._depth = say, 0

    def on_start(self, _event: object) -> None:
        self._depth += 1
        if self._depth == 1:
            self._say(NOTICE)

    def on_end(self, _event: object) -> None:
        self._depth -= 1


def when_compiling(say: Callable[[str], object]) -> AbstractContextManager[Any]:
    """Within it, `say` is given the notice if, and only if, the loop has to be compiled."""
    listening: AbstractContextManager[Any] = event.install_listener("numba:compile", _Listener(say))
    return listening
