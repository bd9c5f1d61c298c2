"""Feed-forward networks, alone or as a sample from a posterior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from mvatool.events import Array
from mvatool.kernels.network import ACTIVATIONS, Signals, lay_out, score, unpack
from mvatool.kernels.vectors import aligned_zeros, flat_table
from mvatool.model.linear import Affine
from mvatool.model.links import LINKS, logistic
from mvatool.model.predictor import Predictor, require, require_array

Activation = Literal["linear", "sigmoid", "tanh", "relu", "silu", "radial"]

_IN_DOUBLE_PRECISION: dict[Activation, Callable[[Array], Array]] = {
    "linear": lambda z: z,
    "sigmoid": lambda z: (1 + np.tanh(z / 2)) / 2,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "silu": lambda z: z * (1 + np.tanh(z / 2)) / 2,
    "radial": lambda z: np.exp(-z * z / 2),
}


@dataclass(frozen=True, eq=False)
class Network(Predictor):
    """Each layer turns x into activation(weights @ x + biases).

    Trained networks have float32 weights and a fast kernel. Any others are evaluated in float64,
    which repeats the results of the tools that they come from.
    """

    weights: tuple[Array, ...]  # (units, inputs) for each layer
    biases: tuple[Array, ...]  # (units,) for each layer
    activations: tuple[Activation, ...]

    @cached_property
    def _packed(self) -> tuple[Array, Array]:
        sizes = self.weights[0].shape[1], *map(len, self.biases)
        layers, length = lay_out(sizes, self.activations)
        parameters = aligned_zeros(length, np.float32)
        weights, biases = unpack(layers, parameters)
        for place, values in zip(weights + biases, self.weights + self.biases, strict=True):
            place[:] = values
        return layers, parameters

    def predict(self, x: Array) -> Array:
        *hidden, last = self.activations
        as_trained = hidden and set(hidden) <= set(ACTIVATIONS[1:]) and last == "linear"
        if as_trained and self.weights[0].dtype == np.float32:
            layers, parameters = self._packed
            result = np.empty((len(self.biases[-1]), x.shape[1]), np.float32)
            with np.errstate(over="ignore"):
                table = flat_table(x)
            score(layers, parameters, *table, Signals.of(layers), result)
            return result
        for weights, biases, name in zip(self.weights, self.biases, self.activations, strict=True):
            x = _IN_DOUBLE_PRECISION[name](Affine(weights, biases).predict(x))
        return x

    def outputs(self, inputs: int) -> int:
        layers = len(self.weights)
        require(0 < layers == len(self.biases) == len(self.activations), "a layer is incomplete")
        require(set(self.activations) <= set(_IN_DOUBLE_PRECISION), "an activation is unknown")
        precision = np.float32 if self.weights[0].dtype == np.float32 else np.float64
        for weights, biases in zip(self.weights, self.biases, strict=True):
            require_array(biases, precision, (None,), "biases")
            require_array(weights, precision, (len(biases), inputs), "weights")
            require(weights.size, "a layer is empty")
            inputs = len(biases)
        return inputs


def _single(x: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.require(x, np.float32, ["C", "W"])


@dataclass(frozen=True, eq=False)
class Posterior(Predictor):
    """Networks drawn from a posterior. Their scores, after the link, are averaged.

    The outputs are that mean, taken back through the link, and then each score's spread.
    """

    networks: tuple[Predictor, ...]
    link: Literal["identity", "logistic", "softmax"]

    def members(self, x: Array) -> Array:
        """The first score of each single network, (networks, events)."""
        return np.array([self.scores(network, x)[0] for network in self.networks])

    def scores(self, network: Predictor, x: Array) -> Array:
        """One network's; for two classes, the probability of each."""
        raw = network.predict(x).astype(float)
        # With its complement, so that the mean's log-odds stay exact near D = 1.
        return (
            logistic(np.vstack([raw, -raw])) if self.link == "logistic" else LINKS[self.link](raw)
        )

    def predict(self, x: Array) -> Array:
        x = _single(x)
        mean = self.scores(self.networks[0], x)
        squares = np.zeros_like(mean)
        for count, network in enumerate(self.networks[1:], 2):  # Welford's running variance
            step = self.scores(network, x) - mean
            mean += step / count
            squares += step * step * (1 - 1 / count)
        spread = np.sqrt(squares / len(self.networks))
        if self.link == "logistic":
            return np.vstack([np.log(mean[0] / mean[1]), spread[0]])
        return np.vstack([np.log(mean) if self.link == "softmax" else mean, spread])

    def outputs(self, inputs: int) -> int:
        require(self.link in ("identity", "logistic", "softmax"), "the link is unknown")
        widths = {network.outputs(inputs) for network in self.networks}
        require(len(widths) == 1, "the networks give different outputs")
        require(self.link != "logistic" or widths == {1}, "log-odds are one output")
        return 2 * widths.pop()
