"""All that one tag's record shows, before any window or tolerance is chosen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.events import BAD_VALUE
from steadywatch.detectors.options import LONGEST_WINDOW, TagOptions
from steadywatch.detectors.suggest import kinds
from steadywatch.detectors.suggest.cycles import find_cycle
from steadywatch.detectors.suggest.limits import WINDOWS, Limits, measure
from steadywatch.detectors.suggest.segments import Segments, segment
from steadywatch.detectors.suggest.trace import FEWEST_POINTS, Trace, cycle_mean, despiked, even, resolution

FEWEST_READINGS = 10
SHORTEST_POINTS, SHORTEST_UPDATES, SHORTEST_CYCLES = 10, 3, 2  # in a window
USUAL_POINTS, USUAL_UPDATES, USUAL_CYCLES, USUAL_WINDOW = 90, 10, 4, 30 * MINUTE


class Unusable(ValueError):
    """No settings follow from these readings, and the message says why."""


@dataclass(frozen=True, slots=True)
class Study:
    """`kind` has the options that say what the tag is, and `trace` is what is judged: a rate, or a cycle's mean."""

    times: Times
    values: Values
    kind: dict[str, Any]
    trace: Trace
    segments: Segments
    limits: Limits


def good_readings(times: Times, values: Values) -> tuple[Times, Values]:
    """Those that the engine would judge."""
    reasons = Detector(TagOptions(window=LONGEST_WINDOW)).feed(times, values).samples["reason"]
    good = (reasons != BAD_VALUE) & (np.diff(times, prepend=times[:1] - 1) > 0) & np.isfinite(values)
    return times[good], values[good]


def study(name: str, unit: str, times: Times, values: Values) -> Study:
    """From good readings."""
    if not len(values):
        raise Unusable("It is dead: it has no good reading.")
    if len(values) < FEWEST_READINGS:
        raise Unusable(f"It has too few good readings to go by: {len(values)}.")
    if not np.ptp(values):
        raise Unusable(f"It is constant at {values[0]:.10g}: a set point, idle or dead.")
    kind: dict[str, Any] = {}
    if wait := kinds.longest_wait(times, values):
        kind["longest_silence"] = int(WINDOWS[WINDOWS[:-1].searchsorted(1.5 * wait)])
    trace, count = even(times, values, kind.get("longest_silence")), 0.0
    if kinds.counts_up(name, unit, values):
        kind["totaliser"] = True
        trace, count = kinds.rate(trace)
    if len(trace.values) < FEWEST_POINTS:
        raise Unusable(f"It has too few good readings to go by: {len(values)}.")
    update = kinds.update_interval(trace) if not kind else trace.step
    shortest = max(SHORTEST_POINTS * trace.step, SHORTEST_UPDATES * update)
    usual = max(USUAL_POINTS * trace.step, USUAL_UPDATES * update, USUAL_WINDOW)
    if cycle := find_cycle(trace, 0.6 * (count or resolution(trace.values))):
        kind["cycle"], trace = cycle, cycle_mean(trace, cycle)
        shortest, usual = max(shortest, SHORTEST_CYCLES * cycle), max(usual, USUAL_CYCLES * cycle)
        update = max(cycle // 2, trace.step)
    elif np.ptp(smooth := despiked(trace.values)):
        trace = trace._replace(values=smooth)
    segments = segment(trace.values, update // trace.step)
    shortest = int(np.clip(shortest, WINDOWS[0], WINDOWS[-1]))
    held, counted = update > trace.step and not cycle, "totaliser" in kind and not cycle
    return Study(
        times, values, kind, trace, segments, measure(trace, segments, shortest, usual, held=held, counted=counted)
    )
