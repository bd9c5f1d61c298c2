"""Feed-forward networks, alone or as a sample from a posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from mvatool.events import Array
from mvatool.kernels.network import ACTIVATIONS, Signals, lay_out, score, unpack
from mvatool.kernels.vectors import aligned_zeros, flat_table
from mvatool.model.combinations import Chain
from mvatool.model.linear import Affine, sum_of_rows
from mvatool.model.links import LINKS
from mvatool.model.predictor import Predictor, require, require_array
from mvatool.threads import blocks

SCORES_AT_ONCE = 25_600  # A posterior's networks times events, to stay in the cache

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
    def _packed(self) -> _Packed | None:
        return _Packed.of([self])

    def predict(self, x: Array) -> Array:
        if self._packed:
            result: Array = self._packed.predict(x)[:, 0]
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


class _Packed(NamedTuple):
    """Networks of one shape, laid out for the kernel."""

    layers: Array
    parameters: Array  # (networks, length)

    @classmethod
    def of(cls, networks: Sequence[Predictor]) -> _Packed | None:
        """None unless they are all alike, and like those that are trained here."""
        plain = [n for n in networks if isinstance(n, Network) and n.weights[0].dtype == np.float32]
        kinds = {(n.weights[0].shape[1], *map(len, n.biases), n.activations) for n in plain}
        if len(plain) < len(networks) or len(kinds) > 1:
            return None
        first = plain[0]
        *hidden, last = first.activations
        if not (hidden and set(hidden) <= set(ACTIVATIONS[1:]) and last == "linear"):
            return None
        sizes = first.weights[0].shape[1], *map(len, first.biases)
        layers, length = lay_out(sizes, first.activations)
        parameters = aligned_zeros((len(plain), length), np.float32)
        for network, own in zip(plain, parameters, strict=True):
            places = chain(*unpack(layers, own))
            for place, values in zip(places, network.weights + network.biases, strict=True):
                place[:] = values
        return cls(layers, parameters)

    def predict(self, x: Array) -> Array:
        """(outputs, networks, events)."""
        signals = Signals.of(self.layers)
        result = np.empty((len(signals.outputs), len(self.parameters), x.shape[1]), np.float32)
        with np.errstate(over="ignore"):
            table = flat_table(x)
        score(self.layers, self.parameters, *table, signals, result)
        return result


@dataclass(frozen=True, eq=False)
class Posterior(Predictor):
    """Networks drawn from a posterior. Their scores, after the link, are averaged.

    The outputs are that mean, taken back through the link, and then each score's spread.
    """

    networks: tuple[Predictor, ...]
    link: Literal["identity", "logistic", "softmax"]
    reading: tuple[Predictor, ...] = ()  # the steps between each network and the link

    @cached_property
    def _packed(self) -> _Packed | None:
        return _Packed.of(self.networks)

    def members(self, x: Array) -> Array:
        """The first score of each single network, (networks, events)."""
        first: Array = self.scores(x)[0]
        return first

    def scores(self, x: Array) -> Array:
        """(scores, networks, events). Two classes have a probability each."""
        if self._packed:
            raw = self._packed.predict(x)
        else:
            raw = np.stack([network.predict(x) for network in self.networks], axis=1)
        read = Chain(self.reading).predict(raw.reshape(len(raw), -1).astype(float))
        if self.link == "logistic":  # The complement keeps the mean's log-odds exact near D = 1.
            read = np.vstack([read, -read])
        return LINKS[self.link](read).reshape(len(read), *raw.shape[1:])

    def predict(self, x: Array) -> Array:
        pieces = blocks(x.shape[1], -(-SCORES_AT_ONCE // len(self.networks))) or [slice(0)]
        return np.hstack([self._summary(self.scores(x[:, piece])) for piece in pieces])

    def _summary(self, scores: Array) -> Array:
        def average(values: Array) -> Array:
            return np.array([sum_of_rows(table) / len(self.networks) for table in values])

        mean = average(scores)
        if self.link == "logistic":
            deviations, mean = scores[:1] - mean[0], np.log(mean[:1] / mean[1:])
        else:
            deviations = scores - mean[:, None]
            mean = np.log(mean) if self.link == "softmax" else mean
        return np.vstack([mean, np.sqrt(average(deviations**2))])

    def outputs(self, inputs: int) -> int:
        require(self.link in ("identity", "logistic", "softmax"), "the link is unknown")
        widths = {network.outputs(inputs) for network in self.networks}
        require(len(widths) == 1, "the networks give different outputs")
        width = Chain(self.reading).outputs(widths.pop())
        require(self.link != "logistic" or width == 1, "log-odds are one output")
        return 2 * width
