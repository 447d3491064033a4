"""A progress bar on standard error, for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

QUIET_FOR = 1.5  # seconds
WIDTH = 30
LOG_EVERY = 10.0  # seconds between lines, where standard error is no terminal

Progress = Callable[[str, int, int], None]  # what is being done, how much of it is done, and of how much


def no_progress(_stage: str, _done: int, _total: int) -> None:
    pass


@contextmanager
def progress_bar(stream: TextIO | None = None, clock: Callable[[], float] = time.monotonic) -> Iterator[Progress]:
    """In a terminal the bar redraws itself, and is wiped at the end. A log gets a line now and then."""
    out = stream or sys.stderr
    terminal = out.isatty()
    due = clock() + QUIET_FOR
    drawn = 0

    def show(stage: str, done: int, total: int) -> None:
        nonlocal due, drawn
        if clock() < due:
            return
        due = clock() + (0.1 if terminal else LOG_EVERY)
        share = min(1.0, done / total) if total else 0.0
        line = f"{stage:<20} [{'#' * round(share * WIDTH):-<{WIDTH}}] {share:4.0%}"
        out.write(f"\r{line:<{drawn}}" if terminal else f"{line}\n")
        out.flush()
        drawn = len(line) if terminal else 0

    try:
        yield show
    finally:
        if drawn:
            out.write(f"\r{'':<{drawn}}\r")
            out.flush()
