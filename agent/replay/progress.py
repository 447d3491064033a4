"""A progress bar on standard error, for work that turns out to be long."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

WIDTH = 30
# Seconds before the first line, and between lines.
IN_A_TERMINAL = 1.5, 0.1
IN_A_LOG = 3.0, 10.0

Progress = Callable[[str, int, int], None]  # what is being done, how much of it is done, and of how much (or 0)


def no_progress(_stage: str, _done: int, _total: int) -> None:
    pass


@contextmanager
def progress_bar(stream: TextIO | None = None) -> Iterator[Progress]:
    """In a terminal the bar redraws itself, and is wiped at the end. A log gets a line now and then.

    A thread draws it, so that it also appears during one long step.
    """
    out = stream or sys.stderr
    latest = ("Reading", 0, 0)
    ended = threading.Event()

    def tell(stage: str, done: int, total: int) -> None:
        nonlocal latest
        latest = stage, done, total

    thread = threading.Thread(target=_draw, args=(out, lambda: _line(*latest), ended), daemon=True)
    thread.start()
    try:
        yield tell
    finally:
        ended.set()
        thread.join()


def _line(stage: str, done: int, total: int) -> str:
    if not total:
        return stage
    share = min(1.0, done / total)
    return f"{stage:<20} [{'#' * round(share * WIDTH):-<{WIDTH}}] {share:4.0%}"


def _draw(out: TextIO, line: Callable[[], str], ended: threading.Event) -> None:
    terminal = out.isatty()
    pause, every = IN_A_TERMINAL if terminal else IN_A_LOG
    shown = ""
    while not ended.wait(pause):
        pause = every
        if (text := line()) != shown:
            print(f"\r{text:<{len(shown)}}" if terminal else f"{text}\n", end="", file=out, flush=True)
            shown = text
    if terminal and shown:
        print(f"\r{'':<{len(shown)}}\r", end="", file=out, flush=True)
