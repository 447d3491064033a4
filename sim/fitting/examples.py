"""The engine's own inputs for random processes, each with its true state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.blocks import Rows, Times
from steadywatch.detectors.core.bench import bench
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.events import STEADY, TRANSIENT
from steadywatch.detectors.state.workspace import Example
from steadywatch.detectors.verdict import hindsight, live
from steadywatch.detectors.verdict.network import NETWORKS
from steadywatch.sim.fitting.cases import Case, draw_case
from steadywatch.sim.truth import Codes, Mask

EXAMPLES_A_STATE = 30  # of each process, so that each weighs the same, and both states too


class Examples(NamedTuple):
    inputs: NDArray[np.float16]
    steady: Mask


def joined(parts: Sequence[Examples]) -> Examples:
    return Examples(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def examples_of(seeds: range) -> list[Examples]:
    """For each of the networks."""
    return [joined(parts) for parts in zip(*map(_examples_of_one, seeds), strict=True)]


def _examples_of_one(seed: int) -> list[Examples]:
    case, random = draw_case(seed), np.random.default_rng(seed)
    times, truths, found = case.signal.times, (case.signal.live, case.signal.label), []
    collected = collect(case, [times[_choose(states, random)] for states in truths])
    for states, examples, width in zip(truths, collected, (live.INPUTS, hindsight.INPUTS), strict=True):
        first, last = (states[times.searchsorted(examples[edge])] for edge in ("start", "end"))
        steady = (first == STEADY) & (last == STEADY)
        scored = steady | (first == TRANSIENT) | (last == TRANSIENT)
        found.append(Examples(examples["inputs"][scored, :width].astype(np.float16), steady[scored]))
    return found


def _choose(states: Codes, random: np.random.Generator) -> NDArray[np.int64]:
    """A short stretch counts for more than its length, as each step and each plateau matters. So does the start
    of a record, where least is known.
    """
    edges = np.flatnonzero(np.diff(states, prepend=255, append=255))
    weights = np.repeat(np.diff(edges) ** -0.3, np.diff(edges)) * (np.arange(len(states)) + 100.0) ** -0.3
    chosen = [np.zeros(0, np.int64)]
    for state in (STEADY, TRANSIENT):
        if len(rows := np.flatnonzero(states == state)):
            count, limits = min(EXAMPLES_A_STATE, len(rows) // 3 + 1), np.cumsum(weights[rows])
            chosen.append(rows[limits.searchsorted((np.arange(count) + random.random()) / count * limits[-1])])
    return np.sort(np.concatenate(chosen))


def collect(case: Case, wanted: Sequence[Times]) -> list[Rows]:
    """For each network, an `Example` from when it is first asked at or after each of its `wanted` times.

    Meanwhile the networks don't answer, so the weights that are installed don't matter.
    """
    networks = [bench.workspace[0][name] for name in NETWORKS]
    rooms = [np.zeros(1 << len(some).bit_length(), Example.dtype) for some in wanted]
    try:
        for network, room, some in zip(networks, rooms, wanted, strict=True):
            room["end"] = np.iinfo(np.int64).max
            room["end"][: len(some)] = some
            network["examples"]["address"], network["examples"]["length"] = room.ctypes.data, len(room)
            network["collected"] = 0
        detector = Detector(case.options)
        detector.feed(case.signal.times, case.signal.values)
        detector.finish()
    finally:
        for network in networks:
            network["examples"]["length"] = 0
    return [room[: network["collected"]] for network, room in zip(networks, rooms, strict=True)]
