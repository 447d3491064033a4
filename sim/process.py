"""A scenario played through its plant's model, minute by minute, before any noise."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from steadywatch.detectors.blocks import Values
from steadywatch.sim.plant import Scenario
from steadywatch.sim.sensors import MARGIN, MeterFault

BLOCK = 4096  # All is computed in blocks of these many minutes, so the size of the chunks asked for changes no reading


class ProcessPath(NamedTuple):
    """One tag: its true value, what its meter would show without noise, and what its true states are judged on."""

    clean: Values
    shown: Values
    judged: Values


def blocks(scenario: Scenario, seed: int, meters: Sequence[MeterFault]) -> Iterator[dict[str, ProcessPath]]:
    """Each block with `MARGIN` minutes to either side, as a sample's true states depend on a window each way."""
    bare = _bare_blocks(scenario, seed, meters)
    current = next(bare)
    before = {tag: np.full_like(rows, np.nan) for tag, rows in current.items()}
    for following in bare:
        yield {
            tag: ProcessPath(*np.hstack([before[tag][:, -MARGIN:], rows, following[tag][:, :MARGIN]]))
            for tag, rows in current.items()
        }
        before, current = current, following


def _bare_blocks(scenario: Scenario, seed: int, meters: Sequence[MeterFault]) -> Iterator[dict[str, Values]]:
    tags, model = scenario.plant.tags, scenario.plant.model(seed)
    counts = {name: tag.counts_from for name, tag in tags.items() if tag.counts_from is not None}
    for minutes, inputs in _inputs(scenario, seed):
        course, block = model.advance(minutes, inputs), {}
        for name, tag in tags.items():
            gain = np.prod([fault.gain(minutes) for fault in meters if fault.tag == name], axis=0)
            clean = course.values[name]
            shown, judged = gain * clean, gain * course.smooth.get(name, clean)
            if name in counts:
                shown = counts[name] + np.cumsum(shown) / 60
                counts[name] = shown[-1]
            elif tag.wraps:
                judged %= tag.wraps
            block[name] = np.array([clean, shown, judged])
        yield block


def _inputs(scenario: Scenario, seed: int) -> Iterator[tuple[Values, Mapping[str, Values]]]:
    phases, corners = iter(scenario.phases(seed)), [(0, scenario.initial)]
    for number in count():
        minutes = np.arange(number * BLOCK, (number + 1) * BLOCK, dtype=np.float64)
        while corners[-1][0] <= minutes[-1]:
            (time, inputs), phase = corners[-1], next(phases)
            corners.append((time + phase.minutes, {**inputs, **phase.targets}))
        times = [time for time, _ in corners]
        yield minutes, {name: np.interp(minutes, times, [at[name] for _, at in corners]) for name in scenario.initial}
        del corners[:-2]
