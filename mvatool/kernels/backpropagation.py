"""The gradient of a network's loss, and steps down that gradient."""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, uint32, uint64

from mvatool.events import Array
from mvatool.kernels.intrinsics import prefetch
from mvatool.kernels.jit import inner, kernel
from mvatool.kernels.matrices import LANES, Product, multiply, transpose
from mvatool.kernels.network import BLOCK, RELU, Signals, hidden_layer, output_layer
from mvatool.kernels.network_losses import TARGETS, WEIGHT, Problem, judge
from mvatool.kernels.team import mix, wait_for_team
from mvatool.kernels.vectors import aligned_zeros, load, square_root, store, where

# What is done with a batch: only find its loss, or its gradient too, or also take a step.
EVALUATE, DIFFERENTIATE, SGD, ADAM = range(4)

MOMENTUM, MEMORY = 0.9, 0.999  # Adam's two decay rates
# Smaller numbers count as zero, since subnormal ones are very slow on some processors.
NEGLIGIBLE = 1e-18


class Workspace(NamedTuple):
    """One thread's scratch memory."""

    rank: int
    losses: Array  # (outputs,) float64, summed over the events
    signals: Signals
    derivatives: Array  # `signals.outputs` as one row, where `judge` leaves the loss's derivatives
    truth: Array  # (TARGETS + outputs, BLOCK)
    errors: Array  # [k] the loss's derivatives by the sums that feed layer k. Row 0 stays zero.
    transposed: Array  # [k] a hidden layer's weights as (units, inputs)

    @classmethod
    def of(cls, layers: Array, rank: int = 0) -> Workspace:
        signals, outputs = Signals.of(layers), layers["units"][-1]
        largest = (layers["input_width"] * layers["width"])[1:-1].max(initial=0)
        shapes = (TARGETS + outputs, BLOCK), signals.values.shape, (len(layers) - 1, largest)
        tables = (aligned_zeros(shape, np.float32) for shape in shapes)
        losses = aligned_zeros((outputs,), np.float64)
        return cls(rank, losses, signals, signals.outputs.ravel(), *tables)


class Descent(NamedTuple):
    """What a team of threads shares. Each vector is as long as the parameters."""

    team: int
    arrivals: Array
    gradients: Array  # one for each share of a batch
    parameters: Array
    average: Array  # a running mean of the parameters
    penalty: Array  # the loss per event includes penalty * parameter^2 / 2
    mean_slope: Array  # Adam's two moments
    mean_square: Array

    @classmethod
    def of(cls, length: int, shares: int = 1, team: int = 1) -> Descent:
        vectors = aligned_zeros((shares + 5, length), np.float32)
        return cls(team, aligned_zeros(1, np.int64), vectors[:shares], *vectors[shares:])


class Pace(NamedTuple):
    action: int
    batch: int
    weighted: bool = True  # false where the events were drawn in proportion to their weights
    mean_weight: float = 1.0
    rate: float = 0.0
    shrinkage: float = 0.0  # the share of every parameter that a step takes away
    averaging: float = 1.0  # each step's share in the running mean
    dropout: float = 0.0
    steps_done: int = 0
    seed: int = 0


@kernel(allocates=False)
def draw_by_weight(weight: Array, scale: float, seed: int, order: Array) -> int:
    """Put each event's number into `order` `scale * weight` times, give or take one, and shuffle.

    Returns how many were drawn, which only rounding can make fewer than `scale` asks for.
    """
    drawn, due = 0, mix(seed) / -(2**32)
    for event in range(len(weight)):
        due += scale * weight[event]
        while drawn < due and drawn < len(order):  # Fisher and Yates's shuffle, inside out
            other = mix(seed + 1 + drawn) * (drawn + 1) >> 32
            order[drawn] = order[other]
            order[other] = event
            drawn += 1
    return drawn


@inner(allocates=False, inline="always")
def _gather(problem: Problem, order: Array, events: int, work: Workspace) -> None:
    """Fetch the first events of `order`, and send for the next block."""
    x, values, truth = problem.x, work.signals.values, problem.truth
    width, columns, ahead = x.shape[1], truth.shape[1], BLOCK * (len(order) >= 2 * BLOCK)
    for j in range(0, width, LANES):
        for i in range(events):
            store(values, i * width + j, load(x, order[uint64(i)] * width + j, LANES))
            prefetch(x, order[uint64(i + ahead)] * width + j)
    for i in range(events):
        prefetch(truth, order[uint64(i + ahead)] * columns)
    for column in range(uint64(columns)):
        for i in range(uint64(events)):
            work.truth[column, i] = truth[order[i], column]


@inner(allocates=False)
def _drop_out(values: Array, slopes: Array, count: int, dropout: float, seed: int) -> None:
    threshold, boost = uint32(dropout * 2**32), float32(1 / (1 - dropout))
    for i in range(count):
        factor = boost if uint32(mix(seed + i)) >= threshold else float32(0)
        values[uint64(i)] *= factor
        slopes[uint64(i)] *= factor


@inner(allocates=False, inline="always")
def _through_outputs(
    layers: Array, parameters: Array, work: Workspace, events: int, gradient: Array
) -> None:
    """Add the last layer's gradient and find the errors before it."""
    last, derivatives = len(layers) - 1, work.derivatives
    layer = layers[last]
    units, inputs, width = layer.units, layer.inputs, layer.input_width
    total = gradient[layer.weights :]
    by_events = Product(units, events, inputs, width, width, BLOCK, 1, rectify=False, sparse=False)
    multiply(total, total, derivatives, work.signals.values[last], by_events)
    for unit in range(units):
        gradient[layer.biases + unit] += _sum(work.signals.outputs[unit], events)
        for padding in range(inputs, width):
            total[unit * width + padding] = 0
    if last:
        by_units = Product(events, units, inputs, width, 0, 1, BLOCK, rectify=False, sparse=False)
        weights = parameters[layer.weights :]
        multiply(work.errors[last], work.errors[0], derivatives, weights, by_units)


@inner(allocates=False, inline="always")
def _through_hidden(layer: Any, k: int, work: Workspace, events: int, gradient: Array) -> None:
    """The same for a hidden layer, from the errors of its outputs."""
    errors, slopes = work.errors[k + 1], work.signals.slopes[k + 1]
    inputs, units, below, width = layer.inputs, layer.units, layer.input_width, layer.width
    for j in range(0, units, LANES):
        bias = load(gradient, layer.biases + j, LANES)
        for i in range(events):
            error = load(errors, i * width + j, LANES) * load(slopes, i * width + j, LANES)
            store(errors, i * width + j, error)
            bias += error
        store(gradient, layer.biases + j, bias)
    total = gradient[layer.weights :]
    by_events = Product(inputs, events, units, width, width, 1, below, rectify=False, sparse=False)
    multiply(total, total, work.signals.values[k], errors, by_events)
    if k:
        sparse = layer.activation == RELU
        by_units = Product(events, units, inputs, below, 0, width, 1, rectify=False, sparse=sparse)
        multiply(work.errors[k], work.errors[0], errors, work.transposed[k], by_units)


@inner(allocates=False, fastmath={"reassoc"})
def _sum(values: Array, count: int) -> float:
    total = float32(0)
    for i in range(uint64(count)):
        total += values[i]
    return float(total)


@inner(allocates=False, inline="always")
def _one_share(
    problem: Problem,
    parameters: Array,
    work: Workspace,
    pace: Pace,
    order: Array,
    own: slice,
    gradient: Array,
) -> None:
    """Add the losses of the events `order[own]` to the workspace's, and find their gradient."""
    layers, signals, last = problem.layers, work.signals, len(problem.layers) - 1
    for i in range(uint64(len(gradient))):
        gradient[i] = 0
    for start in range(own.start, own.stop, BLOCK):
        events = min(BLOCK, own.stop - start)
        _gather(problem, order[start:], events, work)
        if not pace.weighted:
            for i in range(uint64(events)):
                work.truth[WEIGHT, i] = 1
        for k in range(last):
            hidden_layer(layers, k, parameters, signals, events, True)
            if pace.dropout:
                size, seed = events * layers[k].width, mix(mix(pace.seed + start) + k)
                _drop_out(signals.values[k + 1], signals.slopes[k + 1], size, pace.dropout, seed)
        output_layer(layers[last], parameters, signals.values[last], signals.outputs, events)
        judge(problem, signals.outputs, work.truth, events, work.losses)
        if pace.action != EVALUATE:
            _through_outputs(layers, parameters, work, events, gradient)
            for k in range(last - 1, -1, -1):
                _through_hidden(layers[k], k, work, events, gradient)


@inner(allocates=False, forceinline=True)
def _flushed(vector: Any) -> Any:
    return where(vector * vector < NEGLIGIBLE**2, 0, vector)


@inner(allocates=False)
def _step(descent: Descent, pace: Pace, step: int, events: int, rank: int) -> None:
    """Update this thread's part of the parameters from gradients that cover `events` events."""
    length, rate, averaging = (
        len(descent.parameters),
        pace.rate,
        max(pace.averaging, 4 / (step + 3)),
    )
    if pace.action == ADAM:
        rate *= np.sqrt(1 - MEMORY ** float(step)) / (1 - MOMENTUM ** float(step))
    vectors, per_event = length // LANES, 1 / (events * pace.mean_weight)
    for vector in range(vectors * rank // descent.team, vectors * (rank + 1) // descent.team):
        i = vector * LANES
        parameters, average = load(descent.parameters, i, LANES), load(descent.average, i, LANES)
        direction = load(descent.penalty, i, LANES) * parameters
        for share in range(len(descent.gradients)):
            direction += load(descent.gradients, share * length + i, LANES) * per_event
        if pace.action == ADAM:  # Kingma and Ba's algorithm 1
            mean, square = load(descent.mean_slope, i, LANES), load(descent.mean_square, i, LANES)
            mean += (direction - mean) * (1 - MOMENTUM)
            square += (direction * direction - square) * (1 - MEMORY)
            square = where(square < NEGLIGIBLE, NEGLIGIBLE, square)
            store(descent.mean_slope, i, _flushed(mean))
            store(descent.mean_square, i, square)
            direction = mean / square_root(square)
        moved = parameters * (1 - pace.shrinkage) - direction * rate
        store(descent.parameters, i, _flushed(moved))
        store(descent.average, i, _flushed(average + (moved - average) * averaging))


@kernel(allocates=False)
def descend(problem: Problem, descent: Descent, work: Workspace, pace: Pace, order: Array) -> None:
    """A step for each batch of `order`. Each thread of a team calls this with its own `work`.

    A batch is cut into the same shares for any team, so the result does not depend on its size.
    """
    layers, parameters, shares = problem.layers, descent.parameters, len(descent.gradients)
    for step, start in enumerate(range(0, len(order), pace.batch), pace.steps_done + 1):
        for k in range(1, len(layers) - 1):
            layer = layers[k]
            weights, shape = parameters[layer.weights :], (layer.inputs, layer.units)
            transpose(work.transposed[k], layer.input_width, weights, layer.width, shape)
        events = min(pace.batch, len(order) - start)
        for share in range(work.rank, shares, descent.team):
            own = slice(start + events * share // shares, start + events * (share + 1) // shares)
            _one_share(problem, parameters, work, pace, order, own, descent.gradients[share])
        if pace.action >= SGD:
            wait_for_team(descent.arrivals, descent.team)
            _step(descent, pace, step, events, work.rank)
            wait_for_team(descent.arrivals, descent.team)
