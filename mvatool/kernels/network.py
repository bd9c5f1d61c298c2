"""The forward pass of a network, on a block of events whose activations stay in the cache.

All parameters lie in one float32 vector, where each layer has its biases and then its weights.
A hidden layer's weights are (inputs, units) and its activations (events, units), both padded to
whole vectors. The output layer, which is narrow, has them as (units, inputs) and (units, events).
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, uint64

from mvatool.events import Array
from mvatool.kernels.intrinsics import prefetch
from mvatool.kernels.jit import inner, kernel
from mvatool.kernels.matrices import LANES, TERMS, Product, multiply, row_length
from mvatool.kernels.vectors import aligned_zeros, full, load, store, sum_of_lanes, where

ACTIVATIONS = ("linear", "sigmoid", "tanh", "relu", "silu")
LINEAR, SIGMOID, TANH, RELU, SILU = range(len(ACTIVATIONS))

BLOCK = 64
# Activations take several registers at a time, since each step of a tanh waits for the last.
TOGETHER = 32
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
    def of(cls, layers: Array) -> Signals:
        # The extra lanes take what vectors read or write past the end, and stagger the tables.
        length = (BLOCK + 1) * int(layers["input_width"].max()) + TERMS + LANES
        values, slopes = aligned_zeros((2, len(layers), length), np.float32)
        return cls(values, slopes, aligned_zeros((layers["units"][-1], BLOCK), np.float32))


def lay_out(sizes: tuple[int, ...], activations: tuple[str, ...]) -> tuple[Array, int]:
    """The LAYER records and the parameter vector's length, for (inputs, *hidden, outputs)."""
    layers, length = np.zeros(len(activations), LAYER), 0
    for k, activation in enumerate(activations):
        inputs, units, code = sizes[k], sizes[k + 1], ACTIVATIONS.index(activation)
        input_width, width = row_length(inputs), row_length(units)
        layers[k] = inputs, units, input_width, width, code, length, length + width
        # Hidden weights come in whole eights of rows, for `transpose`.
        weights = units * input_width if k == len(layers) - 1 else -(-inputs // 8) * 8 * width
        length += width + weights
    return layers, length


def unpack(layers: Array, parameters: Array) -> tuple[list[Array], list[Array]]:
    """Views of each layer's weights, as (units, inputs), and of its biases."""
    weights, biases = [], []
    for k, (inputs, units, input_width, width, _, bias_at, at) in enumerate(layers.tolist()):
        if k == len(layers) - 1:
            matrix = parameters[at : at + units * input_width].reshape(units, input_width)
        else:
            matrix = parameters[at : at + inputs * width].reshape(inputs, width).T
        weights.append(matrix[:units, :inputs])
        biases.append(parameters[bias_at : bias_at + units])
    return weights, biases


@inner(allocates=False, forceinline=True)
def _tanh(x: Any) -> Any:
    """A ratio of polynomials with a relative error of 2e-7, which is cheaper than exp."""
    square = x * x
    square = where(square > 64, 64, square)
    above = ((square * 1.147514750e-5 + 2.955810847e-3) * square + 1.293035769e-1) * square + 1
    below = (square * 2.473243418e-7 + 2.393153698e-4) * square + 2.383579824e-2
    return _held_within(x * above / ((below * square + 4.626361189e-1) * square + 1), 1)


@inner(allocates=False, forceinline=True)
def _held_within(x: Any, limit: float) -> Any:
    x = where(x > limit, limit, x)
    return where(x < -limit, -limit, x)


@inner(allocates=False)
def _activate(activation: int, values: Array, slopes: Array, count: int) -> None:
    one = full(float32(1), TOGETHER)
    for i in range(0, count, TOGETHER):
        z = load(values, i, TOGETHER)
        if activation == RELU:  # The product has applied it already.
            store(slopes, i, where(z > 0, 1, z))
            continue
        if activation == TANH:
            value = _tanh(z)
            slope = one - value * value
        else:
            gate = _tanh(z * 0.5) * 0.5 + 0.5
            value = gate * z if activation == SILU else gate
            slope = value + gate * (one - value) if activation == SILU else gate * (one - gate)
        store(values, i, value)
        store(slopes, i, slope)


@inner(allocates=False, inline="always")
def hidden_layer(
    layers: Array, k: int, parameters: Array, signals: Signals, events: int, learning: bool
) -> None:
    """From `signals.values[k]` to the next. In scoring, the first are stored by variable."""
    layer, result = layers[k], signals.values[k + 1]
    steps = (layer.input_width, 1) if learning or k else (1, BLOCK)
    rectify, sparse = layer.activation == RELU, k > 0 and layers[k - 1].activation == RELU
    product = Product(
        events, layer.inputs, layer.units, layer.width, 0, steps[0], steps[1], rectify, sparse
    )
    biases, weights = parameters[layer.biases :], parameters[layer.weights :]
    multiply(result, biases, signals.values[k], weights, product)
    if learning or not rectify:
        _activate(layer.activation, result, signals.slopes[k + 1], events * layer.width)


@inner(allocates=False, forceinline=True)
def output_layer(layer: Any, parameters: Array, values: Array, outputs: Array, events: int) -> None:
    """This layer is always linear."""
    inputs, width = layer.inputs, layer.input_width
    for unit in range(layer.units):
        weights, bias = layer.weights + unit * width, parameters[layer.biases + unit]
        for i in range(events):
            total, j = load(values, i * width, LANES) * load(parameters, weights, LANES), LANES
            while j < inputs:
                total += load(values, i * width + j, LANES) * load(parameters, weights + j, LANES)
                j += LANES
            outputs[uint64(unit), uint64(i)] = bias + sum_of_lanes(total)


@kernel(allocates=False)
def score(
    layers: Array, parameters: Array, x: Array, stride: int, signals: Signals, result: Array
) -> None:
    """Fill `result` (outputs, networks, events) for several rows of `parameters`.

    The networks need a hidden layer. Variable v starts at `x[v * stride]`.
    """
    held, last = signals.values[0], len(layers) - 1
    for start in range(0, result.shape[2], BLOCK):
        events = min(BLOCK, result.shape[2] - start)
        for variable in range(layers[0].inputs):
            given, to = variable * stride + start, variable * BLOCK
            for i in range(0, events - LANES + 1, LANES):
                store(held, to + i, _held_within(load(x, given + i, LANES), LARGEST_INPUT))
                prefetch(x, given + i + BLOCK)
            for i in range(events - events % LANES, events):
                store(held, to + i, _held_within(load(x, given + i, 1), LARGEST_INPUT))
        for network in range(len(parameters)):
            own = parameters[network]
            for k in range(last):
                hidden_layer(layers, k, own, signals, events, False)
            output_layer(layers[last], own, signals.values[last], signals.outputs, events)
            for unit in range(len(result)):
                outputs = result[unit, network, start:]
                for i in range(uint64(events)):
                    outputs[i] = signals.outputs[unit, i]
