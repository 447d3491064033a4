"""The paper's two surrogates: a cellular automaton whose rule is a network, and a network for the diffusivity."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import ndimage, signal
from scipy.optimize import least_squares
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import MinMaxScaler

from steadywatch.hazard.compiled import Floats
from steadywatch.hazard.papers.maps.scheme import CELL, SHAPE, Flow, terms
from steadywatch.hazard.papers.maps.teacher import strain

Examples = tuple[Floats, Floats]
ROUNDS, ROUND_STEPS, PATIENCE = 10, 25, 2
SHADOWS = ((4, 1), (12, 2), (40, 3))  # cells: how far an obstacle is felt downwind, and sideways
FRINGE = 0.003  # of the peak
TRACE = 1e-9  # kg/m²: a cell with less in and round it is clean


class SigmoidNetwork:
    """One layer of sigmoid neurons on normalised data, trained by Levenberg-Marquardt with early stopping."""

    def __init__(self, neurons: int, train: Examples, stop: Examples) -> None:
        self._scaler, self._mean, self._spread = MinMaxScaler((-1, 1)).fit(train[0]), train[1].mean(), train[1].std()
        inputs, targets = self._scaler.transform(train[0]), (train[1] - self._mean) / self._spread
        self._net = MLPRegressor(
            hidden_layer_sizes=neurons, activation="logistic", solver="lbfgs", max_iter=20, random_state=0
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # this is only a start
            self._net.fit(inputs, targets)
        weights = np.concatenate([layer.ravel() for layer in self._layers()])

        def misses(weights: Floats) -> Floats:
            self._load(weights)
            return np.asarray(self._net.predict(inputs) - targets)

        def slopes(weights: Floats) -> Floats:
            first, last, biases, _ = self._load(weights)
            active = expit(inputs @ first + biases)
            back = active * (1 - active) * last.T
            by_first = (inputs[:, :, None] * back[:, None, :]).reshape(len(inputs), -1)
            return np.column_stack([by_first, active, back, np.ones(len(inputs))])

        tried: list[tuple[float, Floats]] = []
        while len(tried) < ROUNDS and (not tried or np.argmin([it[0] for it in tried]) >= len(tried) - PATIENCE):
            weights = least_squares(misses, weights, slopes, method="lm", x_scale=1.0, max_nfev=ROUND_STEPS).x
            self._load(weights)
            tried.append((self.error(stop), weights))
        self._load(min(tried, key=lambda it: it[0])[1])

    def _layers(self) -> list[Floats]:
        return [*self._net.coefs_, *self._net.intercepts_]

    def _load(self, weights: Floats) -> list[Floats]:
        layers = self._layers()
        for layer, values in zip(layers, np.split(weights, np.cumsum([it.size for it in layers])), strict=False):
            layer[:] = values.reshape(layer.shape)
        return layers

    def __call__(self, inputs: Floats) -> Floats:
        scaled = inputs * self._scaler.scale_ + self._scaler.min_
        return np.asarray(self._net.predict(scaled) * self._spread + self._mean)

    def error(self, examples: Examples) -> float:
        """The root mean square error, over the spread of the training targets."""
        return float(np.sqrt(np.mean((self(examples[0]) - examples[1]) ** 2)) / self._spread)


def sample(examples: Sequence[Examples], rows: int, random: np.random.Generator) -> Examples:
    inputs, targets = (np.concatenate(part) for part in zip(*examples, strict=True))
    chosen = random.permutation(len(targets))[:rows]
    return inputs[chosen], targets[chosen]


def _cells(flow: Flow, faces: list[Floats], field: Floats) -> tuple[Floats, Floats]:
    """Each cell's concentration and the equation's four terms, over the most in it or a neighbour; and that most."""
    inputs = np.stack([field, *(flow.step * term for term in terms(field, flow.speeds, faces))], axis=-1)
    scale = ndimage.maximum_filter(field, footprint=ndimage.generate_binary_structure(2, 1), axes=(-2, -1))
    return inputs / np.maximum(scale, TRACE)[..., None], scale * (scale > TRACE)


def automaton_examples(flow: Flow, maps: Floats) -> Examples:
    """Cells of the cloud itself, and most from the first steps, where the slopes are steep."""
    steps = np.unique(np.geomspace(1, len(maps) - 1, 40).astype(int))
    inputs, scale = _cells(flow, flow.on_faces(flow.diffusivity), maps[steps - 1])
    used = scale > FRINGE * scale.max(axis=(1, 2), keepdims=True)
    used[:, *flow.source] = False
    return inputs[used], maps[steps][used] / scale[used]


def automaton(network: SigmoidNetwork, flow: Flow, steps: int, *, balanced: bool = False) -> Floats:
    """CA-ANN. With `balanced`, each map is scaled to the mass that has not left by the plane's edges."""
    faces = flow.on_faces(flow.diffusivity)

    def advance(field: Floats) -> Floats:
        inputs, scale = _cells(flow, faces, field)
        new, used = np.zeros(SHAPE), scale > 0
        if used.any():
            new[used] = np.maximum(network(inputs[used]), 0) * scale[used]
            if balanced:  # between cells the terms cancel, so their sum is what crosses the edges
                new *= (inputs.sum(axis=-1) * scale).sum() / max(new.sum(), TRACE)
        return new

    return flow.maps(advance, steps)


def _surroundings(flow: Flow) -> Floats:
    """What each free cell knows: the obstacles round it, the wind, and the open air's diffusivity."""
    u, v = flow.speeds
    velocity = np.array([u[1:] + u[:-1], v[:, 1:] + v[:, :-1]]) / (2 * flow.wind)
    fields = [np.log(ndimage.distance_transform_edt(~flow.solid) + 1), velocity[0], np.sqrt(strain(velocity))]
    for length, width in SHADOWS:
        shadow = signal.lfilter([1 / length], [1, 1 / length - 1], flow.solid.astype(float), axis=0)
        fields.append(np.sqrt(ndimage.gaussian_filter(shadow, width)))
    fields.append(np.full(SHAPE, np.log(flow.ambient / (flow.wind * CELL))))
    return np.asarray(np.stack(fields, axis=-1)[~flow.solid])


def diffusivity_examples(flow: Flow) -> Examples:
    return _surroundings(flow), np.log(flow.diffusivity[~flow.solid] / flow.ambient)


def learned_diffusivity(network: SigmoidNetwork, flow: Flow) -> Floats:
    """ANN-ADE's one prediction. It has seen flows, and never a concentration."""
    diffusivity = np.zeros(SHAPE)
    diffusivity[~flow.solid] = flow.ambient * np.exp(network(_surroundings(flow)).clip(-2, 5))
    return diffusivity
