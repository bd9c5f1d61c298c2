"""The forward pass of a network, on a block of events whose activations stay in the cache.

All parameters lie in one float32 vector, where each layer has its biases and then its weights.
A hidden layer's weights are (inputs, units) and its activations (events, units), both padded to
whole vectors. The output layer, which is narrow, has them as (units, inputs) and (units, events).
"""

from typing import NamedTuple

import numpy as np
from numba import float32, uint64

from mvatool.events import Array
from mvatool.kernels.jit import inner, kernel
from mvatool.kernels.matrices import LANES, aligned_zeros, dot_row, multiply, padded

ACTIVATIONS = ("linear", "sigmoid", "tanh", "relu", "silu")
LINEAR, SIGMOID, TANH, RELU, SILU = range(len(ACTIVATIONS))

BLOCK = 64
# Inputs are held within this, so that no sum overflows.
LARGEST_INPUT = 1e15

LAYER = np.dtype(
    [
        (name, np.int64)
        for name in ("inputs", "units", "input_width", "width", "activation", "biases", "weights")
    ]
)


class Signals(NamedTuple):
    """One thread's record of a forward pass."""

    values: Array  # [k] the inputs of layer k
    slopes: Array  # [k] the derivatives of their activation
    outputs: Array  # (outputs, BLOCK)

    @classmethod
    def of(cls, layers: Array) -> "Signals":
        # The extra lanes keep the tables from competing for the same cache sets.
        length = BLOCK * int(layers["input_width"].max()) + 5 * LANES
        tables = aligned_zeros(2 * len(layers), length).reshape(2, len(layers), length)
        return cls(tables[0], tables[1], aligned_zeros(layers["units"][-1], BLOCK))


def lay_out(sizes: tuple[int, ...], activations: tuple[str, ...]) -> tuple[Array, int]:
    """The LAYER records and the parameter vector's length, for (inputs, *hidden, outputs)."""
    layers, length = np.zeros(len(activations), LAYER), 0
    for k, activation in enumerate(activations):
        inputs, units, code = sizes[k], sizes[k + 1], ACTIVATIONS.index(activation)
        width = padded(units)
        layers[k] = inputs, units, padded(inputs), width, code, length, length + width
        length += width + padded(inputs) * (units if k == len(layers) - 1 else width)
    return layers, length


def unpack(layers: Array, parameters: Array) -> tuple[list[Array], list[Array]]:
    """Views of each layer's weights, as (units, inputs), and of its biases."""
    weights, biases = [], []
    for k, (inputs, units, input_width, width, _, bias_at, at) in enumerate(layers.tolist()):
        if k == len(layers) - 1:
            matrix = parameters[at : at + units * input_width].reshape(units, input_width)
        else:
            matrix = parameters[at : at + input_width * width].reshape(input_width, width).T
        weights.append(matrix[:units, :inputs])
        biases.append(parameters[bias_at : bias_at + units])
    return weights, biases


@inner(allocates=False, forceinline=True, fastmath={"contract"})
def _tanh(x: float) -> float:
    """A ratio of polynomials with a relative error of 2e-7, which is cheaper than exp."""
    one, square = float32(1), x * x
    square = square if square < float32(64) else float32(64)
    above = float32(2.955810847e-3) + square * float32(1.147514750e-5)
    above = one + square * (float32(1.293035769e-1) + square * above)
    below = float32(2.383579824e-2) + square * (
        float32(2.393153698e-4) + square * float32(2.473243418e-7)
    )
    ratio = x * above / (one + square * (float32(4.626361189e-1) + square * below))
    ratio = one if ratio > one else ratio
    result: float = -one if ratio < -one else ratio
    return result


@inner(allocates=False, fastmath={"contract"})
def _activate(activation: int, values: Array, slopes: Array, count: int) -> None:
    half, one = float32(0.5), float32(1)
    if activation == RELU:  # The product has applied it already.
        for i in range(uint64(count)):
            slopes[i] = float32(values[i] > 0)
    elif activation == SILU:
        for i in range(uint64(count)):
            gate = half + half * _tanh(half * values[i])
            value = values[i] * gate
            values[i], slopes[i] = value, value + gate * (one - value)
    else:  # sigmoid(z) = (1 + tanh(z / 2)) / 2
        scale = one if activation == TANH else half
        for i in range(uint64(count)):
            value = scale * _tanh(scale * values[i])
            values[i], slopes[i] = value + (one - scale), scale * scale - value * value


@inner(allocates=False, inline="always")
def hidden_layer(
    layers: Array, k: int, parameters: Array, signals: Signals, events: int, learning: bool
) -> None:
    """From `signals.values[k]` to the next. In scoring, the first are stored by variable."""
    layer, result = layers[k], signals.values[k + 1]
    steps = (0, layer.input_width, 1) if learning or k else (0, 1, BLOCK)
    biases, weights = parameters[layer.biases :], parameters[layer.weights :]
    shape, rectify = (events, layer.inputs, layer.width), layer.activation == RELU
    multiply(result, biases, signals.values[k], weights, shape, steps, rectify)
    if learning or not rectify:
        _activate(layer.activation, result, signals.slopes[k + 1], events * layer.width)


@inner(allocates=False)
def output_layer(layers: Array, parameters: Array, signals: Signals, events: int) -> None:
    """This layer is always linear."""
    layer, values = layers[len(layers) - 1], signals.values[len(layers) - 1]
    width = layer.input_width
    for unit in range(layer.units):
        weights, bias = parameters[layer.weights + unit * width :], parameters[layer.biases + unit]
        outputs = signals.outputs[unit]
        for i in range(uint64(events)):
            outputs[i] = bias + dot_row(values, i, weights, width)


@kernel(allocates=False)
def score(layers: Array, parameters: Array, x: Array, signals: Signals, result: Array) -> None:
    """The outputs of a network with at least one hidden layer, for x (variables, events)."""
    largest = float32(LARGEST_INPUT)
    for start in range(0, x.shape[1], BLOCK):
        events = min(BLOCK, x.shape[1] - start)
        for variable in range(len(x)):
            given, held = x[variable, start:], signals.values[0, variable * BLOCK :]
            for i in range(uint64(events)):
                value = largest if given[i] > largest else given[i]
                held[i] = -largest if value < -largest else value
        for k in range(len(layers) - 1):
            hidden_layer(layers, k, parameters, signals, events, False)
        output_layer(layers, parameters, signals, events)
        for unit in range(len(result)):
            outputs = result[unit, start:]
            for i in range(uint64(events)):
                outputs[i] = signals.outputs[unit, i]
