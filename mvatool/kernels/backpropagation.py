"""The loss of a network and its gradient, and steps down that gradient."""

from typing import NamedTuple

import numpy as np
from numba import float32, uint32, uint64

from mvatool.events import Array
from mvatool.kernels.elementary import exp32
from mvatool.kernels.intrinsics import prefetch
from mvatool.kernels.jit import inner, kernel
from mvatool.kernels.matrices import LANES, aligned_zeros, copy_lanes, multiply, transpose
from mvatool.kernels.network import BLOCK, Signals, hidden_layer, output_layer
from mvatool.kernels.team import mix, wait_for_team

LOSSES = ("logistic", "softmax", "quadratic", "huber", "quantile")
LOGISTIC, SOFTMAX, QUADRATIC, HUBER, QUANTILE = range(len(LOSSES))

# The columns of `Problem.truth`. The push is a further slope of the loss, from outside.
WEIGHT, PUSH, TARGETS = range(3)

# What is done with a batch: only find its loss, or its gradient too, or also take a step.
EVALUATE, DIFFERENTIATE, SGD, ADAM = range(4)

MOMENTUM, MEMORY = 0.9, 0.999  # Adam's two decay rates
# Smaller numbers count as zero, since subnormal ones are very slow on some processors.
NEGLIGIBLE = 1e-18


class Problem(NamedTuple):
    layers: Array
    x: Array  # (events, padded inputs) float32
    truth: Array  # (events, TARGETS + outputs) float32
    loss: int
    shape: Array  # (outputs,) float32: Huber's threshold, or the quantile
    emphasis: Array  # (outputs,) float32: a factor on each output's gradient


class Workspace(NamedTuple):
    """One thread's scratch memory."""

    signals: Signals
    truth: Array  # (TARGETS + outputs, BLOCK)
    errors: Array  # [k] the loss's derivatives by the sums that feed layer k
    transposed: Array  # the parameters, with the hidden weights as (units, inputs)
    constants: Array  # a row of zeros, and a row of ones

    @classmethod
    def of(cls, layers: Array, length: int) -> "Workspace":
        signals = Signals.of(layers)
        constants = aligned_zeros(2, int(layers["input_width"].max()))
        constants[1] = 1
        truth = aligned_zeros(TARGETS + len(signals.outputs), BLOCK)
        errors = aligned_zeros(*signals.values.shape)
        return cls(signals, truth, errors, aligned_zeros(1, length)[0], constants)


class Descent(NamedTuple):
    """One thread's state. Its vectors are as long as the parameters."""

    rank: int
    work: Workspace
    losses: Array  # (outputs,) float64, summed over the events
    parameters: Array
    average: Array  # a running mean of the parameters
    penalty: Array  # the loss per event includes penalty * parameter^2 / 2
    direction: Array
    moments: Array  # Adam's two

    @classmethod
    def of(cls, layers: Array, length: int, rank: int = 0) -> "Descent":
        vectors, outputs = aligned_zeros(6, length), layers["units"][-1]
        # With room around them, so that no two threads write to one cache line.
        losses = np.zeros(outputs + 2 * LANES)[LANES:-LANES]
        parameters, average, penalty, direction = vectors[:4]
        work = Workspace.of(layers, length)
        return cls(rank, work, losses, parameters, average, penalty, direction, vectors[4:])


class Shared(NamedTuple):
    team: int
    # (2, shares, parameters): even and odd steps take turns, so that one wait a step is enough.
    gradients: Array
    arrivals: Array

    @classmethod
    def of(cls, length: int, shares: int = 1, team: int = 1) -> "Shared":
        gradients = aligned_zeros(2 * shares, length).reshape(2, shares, length)
        return cls(team, gradients, np.zeros(2 * LANES, np.int64)[LANES:])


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


@inner(allocates=False)
def _gather(problem: Problem, order: Array, events: int, work: Workspace) -> None:
    """Fetch the first events of `order`, and send for the next block."""
    width, columns = problem.x.shape[1], problem.truth.shape[1]
    for i in range(events):
        row, soon = order[i], order[min(i + BLOCK, len(order) - 1)]
        for j in range(0, width, LANES):
            copy_lanes(work.signals.values, i * width + j, problem.x, row * width + j)
            prefetch(problem.x, soon * width + j)
        prefetch(problem.truth, soon * columns)
    for column in range(uint64(columns)):
        for i in range(uint64(events)):
            work.truth[column, i] = problem.truth[uint64(order[i]), column]


@inner(allocates=False)
def _drop_out(values: Array, slopes: Array, count: int, dropout: float, seed: int) -> None:
    threshold, boost = uint32(dropout * 2**32), float32(1 / (1 - dropout))
    for i in range(count):
        factor = boost if uint32(mix(seed + i)) >= threshold else float32(0)
        values[uint64(i)] *= factor
        slopes[uint64(i)] *= factor


@inner(allocates=False, fastmath={"contract", "reassoc"})
def _logistic_loss(outputs: Array, target: Array, weight: Array, events: int) -> float:
    zero, one, total = float32(0), float32(1), float32(0)
    for i in range(uint64(events)):
        z = outputs[i]
        odds = exp32(max(-abs(z), float32(-30)))
        # log(1 + odds) = 2 atanh(s), by its series.
        s = odds / (float32(2) + odds)
        series = float32(0)
        for power in (13, 11, 9, 7, 5, 3, 1):
            series = series * (s * s) + float32(2 / power)
        total += weight[i] * (s * series + (z if z > zero else zero) - z * target[i])
        outputs[i] = (one if z > zero else odds) / (one + odds) - target[i]
    return float(total)


@inner(allocates=False)
def _softmax_loss(outputs: Array, truth: Array, events: int) -> float:
    total = 0.0
    for i in range(events):
        largest, norm, own = outputs[0, i], float32(0), float32(0)
        for k in range(1, len(outputs)):
            largest = max(largest, outputs[k, i])
        for k in range(len(outputs)):
            own += truth[TARGETS + k, i] * (outputs[k, i] - largest)
            outputs[k, i] = exp32(max(outputs[k, i] - largest, float32(-30)))
            norm += outputs[k, i]
        for k in range(len(outputs)):
            outputs[k, i] = outputs[k, i] / norm - truth[TARGETS + k, i]
        total += truth[WEIGHT, i] * (np.log(norm) - own)
    return float(total)


@inner(allocates=False, fastmath={"contract", "reassoc"})
def _residual_loss(
    loss: int, shape: float, outputs: Array, target: Array, weight: Array, events: int
) -> float:
    total = float32(0)
    for i in range(uint64(events)):
        residual = outputs[i] - target[i]
        if loss == QUANTILE:
            slope = float32(residual > 0) - shape
            total += weight[i] * slope * residual
        else:
            slope = min(max(residual, -shape), shape) if loss == HUBER else residual
            total += weight[i] * slope * (residual - slope / float32(2))
        outputs[i] = slope
    return float(total)


@inner(allocates=False, inline="always")
def _judge(problem: Problem, outputs: Array, truth: Array, events: int, losses: Array) -> None:
    """Add to the losses, and replace the outputs by the derivatives of the weighted loss."""
    weight, push = truth[WEIGHT], truth[PUSH]
    if problem.loss == SOFTMAX:
        losses[0] += _softmax_loss(outputs, truth, events)
    for k in range(len(outputs)):
        own, target, emphasis = outputs[k], truth[TARGETS + k], problem.emphasis[k]
        if problem.loss == LOGISTIC:
            losses[k] += _logistic_loss(own, target, weight, events)
        elif problem.loss != SOFTMAX:
            losses[k] += _residual_loss(problem.loss, problem.shape[k], own, target, weight, events)
        for i in range(uint64(events)):
            own[i] = weight[i] * (emphasis * own[i] + push[i])


@inner(allocates=False)
def _backward(
    layers: Array, parameters: Array, work: Workspace, events: int, gradient: Array
) -> None:
    """Add the block's gradient, given the derivatives in `work.signals.outputs`."""
    values, slopes, derivatives = work.signals.values, work.signals.slopes, work.signals.outputs
    zeros, ones, last = work.constants[0], work.constants[1], len(layers) - 1
    units, width, at = layers[last].units, layers[last].input_width, layers[last].weights
    total, flat = gradient[at:], derivatives[0]
    multiply(total, total, flat, values[last], (units, events, width), (width, BLOCK, 1), False)
    for unit in range(units):
        gradient[layers[last].biases + unit] += _sum(derivatives[unit], events)
        for padding in range(layers[last].inputs, width):
            total[unit * width + padding] = 0
    if last:
        errors = work.errors[last]
        multiply(errors, zeros, flat, parameters[at:], (events, units, width), (0, 1, BLOCK), False)
    for k in range(last - 1, -1, -1):
        layer, errors, slope = layers[k], work.errors[k + 1], slopes[k + 1]
        width, below = layer.width, layer.input_width
        for i in range(uint64(events * width)):
            errors[i] *= slope[i]
        total = gradient[layer.biases :]
        multiply(total, total, ones, errors, (1, events, width), (0, 0, 0), False)
        total = gradient[layer.weights :]
        multiply(
            total, total, values[k], errors, (layer.inputs, events, width), (width, 1, below), False
        )
        if k:
            weights, shape = work.transposed[layer.weights :], (events, layer.units, below)
            multiply(work.errors[k], zeros, errors, weights, shape, (0, width, 1), False)


@inner(allocates=False, fastmath={"reassoc"})
def _sum(values: Array, count: int) -> float:
    total = float32(0)
    for i in range(uint64(count)):
        total += values[i]
    return float(total)


@inner(allocates=False, inline="always")
def _one_share(
    problem: Problem, state: Descent, pace: Pace, order: Array, own: slice, gradient: Array
) -> None:
    """Add the losses of the events `order[own]` to the state's, and find their gradient."""
    layers, parameters, work, signals = (
        problem.layers,
        state.parameters,
        state.work,
        state.work.signals,
    )
    for i in range(uint64(len(gradient))):
        gradient[i] = 0
    for k in range(1, len(layers) - 1):
        at = layers[k].weights
        transpose(work.transposed[at:], parameters[at:], layers[k].input_width, layers[k].width)
    for start in range(own.start, own.stop, BLOCK):
        events = min(BLOCK, own.stop - start)
        _gather(problem, order[start:], events, work)
        if not pace.weighted:
            for i in range(uint64(events)):
                work.truth[WEIGHT, i] = 1
        for k in range(len(layers) - 1):
            hidden_layer(layers, k, parameters, signals, events, True)
            if pace.dropout:
                size, seed = events * layers[k].width, mix(mix(pace.seed + start) + k)
                _drop_out(signals.values[k + 1], signals.slopes[k + 1], size, pace.dropout, seed)
        output_layer(layers, parameters, signals, events)
        _judge(problem, signals.outputs, work.truth, events, state.losses)
        if pace.action != EVALUATE:
            _backward(layers, parameters, work, events, gradient)


@inner(allocates=False, fastmath={"contract"})
def _step(state: Descent, pace: Pace, step: int, events: int, gradients: Array) -> None:
    """Update the parameters from the shares' gradients, which cover `events` events."""
    parameters, average, penalty = state.parameters, state.average, state.penalty
    direction, first, second = state.direction, state.moments[0], state.moments[1]
    count, zero, tiny = uint64(len(parameters)), float32(0), float32(NEGLIGIBLE)
    per_event, rate = float32(1 / (events * pace.mean_weight)), float32(pace.rate)
    for i in range(count):
        direction[i] = penalty[i] * parameters[i]
    for share in range(len(gradients)):
        gradient = gradients[share]
        for i in range(count):
            direction[i] += per_event * gradient[i]
    if pace.action == ADAM:  # Kingma and Ba's algorithm 1
        unbiased = np.sqrt(1 - MEMORY ** float(step)) / (1 - MOMENTUM ** float(step))
        rate = float32(pace.rate * unbiased)
        for i in range(count):
            mean = first[i] + float32(1 - MOMENTUM) * (direction[i] - first[i])
            square = second[i] + float32(1 - MEMORY) * (direction[i] * direction[i] - second[i])
            square = tiny if square < tiny else square
            first[i], second[i] = zero if abs(mean) < tiny else mean, square
            direction[i] = mean / np.sqrt(square)
    kept, averaging = float32(1 - pace.shrinkage), float32(max(pace.averaging, 4 / (step + 3)))
    for i in range(count):
        moved = kept * parameters[i] - rate * direction[i]
        mean = average[i] + averaging * (moved - average[i])
        parameters[i] = zero if abs(moved) < tiny else moved
        average[i] = zero if abs(mean) < tiny else mean


@kernel(allocates=False)
def descend(problem: Problem, state: Descent, pace: Pace, order: Array, shared: Shared) -> None:
    """A step for each batch of `order`. Each thread of a team calls this with its own `state`.

    A batch is cut into the same shares for any team, so the result does not depend on its size.
    Every thread takes every step, which is quicker than passing the parameters between cores.
    """
    shares, step = shared.gradients.shape[1], pace.steps_done
    for start in range(0, len(order), pace.batch):
        events, gradients = min(pace.batch, len(order) - start), shared.gradients[step % 2]
        for share in range(state.rank, shares, shared.team):
            first, end = start + events * share // shares, start + events * (share + 1) // shares
            _one_share(problem, state, pace, order, slice(first, end), gradients[share])
        if pace.action >= SGD:
            wait_for_team(shared.arrivals, shared.team)
            step += 1
            _step(state, pace, step, events, gradients)
