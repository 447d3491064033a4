"""`steadywatch demo`."""

import math
import os
import signal
from typing import Annotated

import typer

from steadywatch.agent.errors import UserError, as_user_error

FASTEST = 60_000


def demo(
    duration: Annotated[
        str | None, typer.Option(metavar="D", help="Stop after this much real time, such as 30s. Default: at Ctrl-C.")
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="The status page's address. Default: 127.0.0.1:8642, or a free port."),
    ] = None,
    speed: Annotated[float, typer.Option(metavar="X", help="How many times faster than real time it runs.")] = 600,
) -> None:
    """Watch a simulated biogas plant, sped up.

    It shows in the terminal and on the status page, and needs no server.
    """
    if not 1 <= speed <= FASTEST:
        raise UserError(f"--speed is {speed:g}; give a number from 1 to {FASTEST}")
    # While the code loads there is nothing to tidy away, and the compiler would swallow an exception.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))

    from steadywatch.agent.fields import split_address
    from steadywatch.detectors.durations import SECOND, parse_duration

    with as_user_error("--duration"):
        seconds = math.inf if duration is None else parse_duration(duration) / SECOND
    with as_user_error(f"--listen is {listen!r}"):
        if listen is not None:
            split_address(listen)

    from steadywatch.agent.demo.play import play

    play(seconds, listen, speed)
