"""The simulated plant's readings, paced by the clock."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from steadywatch.agent.times import wall_clock
from steadywatch.detectors.durations import DAY, SECOND
from steadywatch.sim import SAMPLE_PERIOD, Simulation

ENDLESS_HEAD_START = 365 * DAY


class SimulatedReading(NamedTuple):
    tag: str
    time: int
    value: float


def start_in_the_past(speed: float, duration: int | None) -> int:
    """The latest start from which a run at this speed doesn't overtake the clock; a year ago for an endless one."""
    head_start = 0
    if speed > 1:
        head_start = ENDLESS_HEAD_START if duration is None else math.ceil(duration * (1 - 1 / speed))
    return (wall_clock() - head_start) // SAMPLE_PERIOD * SAMPLE_PERIOD


def paced(
    simulation: Simulation,
    speed: float = math.inf,
    duration: int | None = None,
    *,
    after: int | None = None,
    stop: threading.Event | None = None,
    behind_clock: bool = False,
    idle: Callable[[], object] = lambda: None,
) -> Iterator[list[SimulatedReading]]:
    """Yield all tags' readings of one instant, each instant when it is due: `speed` times faster than real time.

    duration: counted from the simulation's start; None is without end.
    after: resume with the first readings later than this, as an unbroken run would give them.
    stop: ends the run at once, also in the middle of a wait.
    behind_clock: slow down to real time rather than give a reading from the future.
    idle: called before a wait, and every second of it.
    """
    if not speed > 0:
        raise ValueError(f"the speed must be above zero, not {speed}")
    stop = stop or threading.Event()
    origin: tuple[int, float] | None = None
    for readings in _instants(simulation, duration, after):
        instant = readings[0].time
        origin = origin or (instant, time.monotonic())
        due = origin[1] + (instant - origin[0]) / SECOND / speed
        if behind_clock:
            due = max(due, time.monotonic() + (instant - wall_clock()) / SECOND)
        while time.monotonic() < due and not stop.is_set():
            idle()
            stop.wait(min(max(due - time.monotonic(), 0), 1))
        if stop.is_set():
            return
        yield readings


def _instants(simulation: Simulation, duration: int | None, after: int | None) -> Iterator[list[SimulatedReading]]:
    for chunk in simulation.chunks(duration, after=after):
        times = next(iter(chunk.values())).times.tolist()
        for instant, *values in zip(times, *(signal.values.tolist() for signal in chunk.values()), strict=True):
            yield [SimulatedReading(tag, instant, value) for tag, value in zip(chunk, values, strict=True)]
