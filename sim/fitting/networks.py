"""A network from examples, with scikit-learn, as plain arrays."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from steadywatch.detectors.state.records import Array
from steadywatch.sim.fitting.examples import Examples

UNITS = (55, 31)  # with its bias, a row of the last layer fills the lanes
EPOCHS, BATCH, CHUNK = 8, 512, 102_400  # the examples are held at half precision, and widened a chunk at a time
PENALTY, FIRST_RATE = 0.12, 3e-3
WHITENING, LEAST_VARIANCE = 0.3, 0.1  # the inputs are much alike; whitening them fully (0.5) would blow up their noise


def fit_network(examples: Examples, epochs: int = EPOCHS, seed: int = 0) -> list[Array]:
    """Its layers: a row for each unit, with its weights and then its bias."""
    random, count = np.random.default_rng(seed), len(examples.steady)
    centre, turn = _whitening(examples.inputs[random.integers(count, size=CHUNK)].astype(float))
    model = MLPClassifier(UNITS, alpha=PENALTY, batch_size=BATCH, max_iter=1, warm_start=True, random_state=seed)
    chunks = [rows for _ in range(epochs) for rows in np.array_split(random.permutation(count), count // CHUNK + 1)]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for done, rows in enumerate(chunks):
            model.set_params(learning_rate_init=FIRST_RATE * (1 - done / len(chunks)))
            model.fit((examples.inputs[rows] - centre) @ turn, examples.steady[rows])
            for weights in model.coefs_:  # those of an idle unit shrink until they slow the processor down
                weights[np.abs(weights) < 1e-9] = 0
    weights, biases = model.coefs_, model.intercepts_
    weights[0] = turn @ weights[0]
    biases[0] = biases[0] - centre @ weights[0]
    return [np.column_stack([w.T, b]).astype(np.float32) for w, b in zip(weights, biases, strict=True)]


def _whitening(inputs: Array) -> tuple[Array, Array]:
    """What to subtract from the inputs, and the matrix to multiply them by."""
    centre, scale = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1e-3)
    variances, axes = np.linalg.eigh(np.cov(((inputs - centre) / scale).T))
    turn = (axes * (variances + LEAST_VARIANCE) ** -WHITENING) @ axes.T / scale[:, None]
    return centre.astype(np.float32), turn.astype(np.float32)
