"""How a long run tells where it is, and times its parts."""

import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Progress = Callable[[str, int, int], None]  # the stage, how much of it is done, and of how much
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def timed(work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> tuple[Result, float]:
    """The result, and the seconds of processor time that it took."""
    start = time.process_time()
    return work(*args, **kwargs), time.process_time() - start
