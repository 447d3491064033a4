"""The fitted networks: two hidden layers of rectified units each, and one output, the log odds of steady."""

import math
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from steadywatch.detectors.compiled import compiled, inlined, summing
from steadywatch.detectors.compiled.memory import at
from steadywatch.detectors.state.records import Array
from steadywatch.detectors.state.workspace import Network, Workspace

NETWORKS = ("live", "hindsight")
LAYERS = 3
_UNITS, _LANES = 4, 32  # a layer is filled up with zeros to multiples, which leave no slow remainder
WEIGHTS = files(__package__) / "weights.npz"


@cache
def shipped() -> dict[str, Array]:
    """For each network and layer, such as `live_0`: a row for each unit, with its weights and then its bias."""
    with WEIGHTS.open("rb") as file:
        return dict(np.load(file))


def install(work: Any, weights: dict[str, Array]) -> None:
    for name in NETWORKS:
        layers = [weights[f"{name}_{layer}"] for layer in range(LAYERS)]
        flat = np.concatenate(
            [np.pad(it, ((0, -len(it) % _UNITS), (0, -it.shape[1] % _LANES))).ravel() for it in layers]
        )
        work[name]["widths"] = layers[0].shape[1] - 1, *map(len, layers)
        work[name]["weights"][: len(flat)] = flat


@summing
def _four_dots(weights: Array, row: Array) -> tuple[Any, Any, Any, Any]:
    """Of four units at once, which read each input only once."""
    second, third, fourth = weights[len(row) :], weights[2 * len(row) :], weights[3 * len(row) :]
    a = b = c = d = np.float32(0)
    for i in range(len(row)):
        a, b, c, d = a + weights[i] * row[i], b + second[i] * row[i], c + third[i] * row[i], d + fourth[i] * row[i]
    return a, b, c, d


@inlined
def is_wanted(network: Network, time: int) -> bool:
    """Whether the fit waits for an example by this time."""
    return network.examples.length > 0 and at(network.examples, network.collected).end <= time


@compiled
def log_odds(network: Network, work: Workspace, first: int, last: int) -> float:
    """From `work.inputs`, which describe the rows between the two times."""
    if network.examples.length:
        example = at(network.examples, network.collected)
        if is_wanted(network, last):
            example.start, example.end = first, last
            for i in range(len(work.inputs)):
                example.inputs[i] = work.inputs[i]
            network.collected += 1
        return math.inf  # which is the least work
    inputs, outputs, start, total = work.inputs[:], work.hidden[:], 0, 0.0
    for layer in range(LAYERS):
        inputs[network.widths[layer]] = 1
        row = inputs[: (network.widths[layer] // _LANES + 1) * _LANES]
        for unit in range(0, network.widths[layer + 1], _UNITS):
            totals = _four_dots(network.weights[start:], row)
            for each in range(_UNITS):
                outputs[unit + each] = max(totals[each], 0.0)
            total, start = totals[0], start + _UNITS * len(row)
        inputs, outputs = outputs, inputs
    return float(total)
