"""The fit, in small; and that the shipped weights belong to the engine's inputs."""

import numpy as np
import pytest

from steadywatch.detectors import Detector, tuning
from steadywatch.detectors.events import STEADY, TRANSIENT
from steadywatch.detectors.verdict import hindsight, live, network
from steadywatch.sim.fitting.cases import Case, draw_case
from steadywatch.sim.fitting.examples import collect, examples_of
from steadywatch.sim.fitting.networks import fit_network
from steadywatch.sim.truth import Signal
from tests.detectors.streams import minutes, noisy, options

UNSEEN = range(10**6, 10**6 + 150)


def odds(layers, inputs):
    for layer in layers:
        sums = inputs @ layer[:, :-1].T + layer[:, -1]
        inputs = sums.clip(0)
    return sums[:, 0]


@pytest.fixture(scope="module")
def unseen():
    return dict(zip(network.NETWORKS, examples_of(UNSEEN), strict=True))


def test_a_seed_gives_one_process_and_both_states_come():
    one, again = draw_case(7), draw_case(7)
    assert repr(one) == repr(again)
    assert {state for seed in range(10) for state in draw_case(seed).signal.label} >= {STEADY, TRANSIENT}


@pytest.mark.parametrize(("name", "inputs"), [("live", live.INPUTS), ("hindsight", hindsight.INPUTS)])
def test_the_shipped_weights_fit_the_engines_inputs_and_todays_processes(unseen, name, inputs):
    layers = [network.shipped()[f"{name}_{layer}"] for layer in range(network.LAYERS)]
    assert layers[0].shape[1] == inputs + 1
    assert np.mean((odds(layers, unseen[name].inputs) > 0) == unseen[name].steady) > 0.85, "run `make fit`"


def test_the_weights_are_small_plain_arrays():
    assert len(network.WEIGHTS.read_bytes()) < 1_000_000
    assert {layer.dtype for layer in network.shipped().values()} == {np.dtype("f4")}


def test_a_small_fit_is_right_on_most_of_other_processes(unseen):
    layers = fit_network(examples_of(range(300))[0])
    assert np.mean((odds(layers, unseen["live"].inputs) > 0) == unseen["live"].steady) > 0.75


def test_the_compiled_network_is_numpys():
    times, values = minutes(60), noisy(60) + np.arange(60) / 30
    asked, _ = collect(Case(Signal(times, values, values, None, None), options()), [times[-1:], times[:0]])
    samples = Detector(options()).feed(times, values).samples
    layers = [network.shipped()[f"live_{layer}"] for layer in range(network.LAYERS)]
    inputs = asked["inputs"][:, : live.INPUTS]
    expected = odds(layers, inputs)[0] + tuning.PRIOR_ODDS[1]
    assert samples["steady_chance"][-1] == pytest.approx(1 / (1 + np.exp(-expected)), rel=1e-3)
