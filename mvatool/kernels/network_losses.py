"""The losses of a block of events, and their derivatives by a network's outputs."""

from typing import NamedTuple

import numpy as np
from numba import float32, uint64

from mvatool.events import Array
from mvatool.kernels.elementary import exp32
from mvatool.kernels.jit import inner

LOSSES = ("logistic", "softmax", "quadratic", "huber", "quantile")
LOGISTIC, SOFTMAX, QUADRATIC, HUBER, QUANTILE = range(len(LOSSES))

# The columns of `Problem.truth`. The push is a further slope of the loss, from outside.
WEIGHT, PUSH, TARGETS = range(3)


class Problem(NamedTuple):
    layers: Array
    x: Array  # (events, padded inputs) float32
    truth: Array  # (events, TARGETS + outputs) float32
    loss: int
    shape: Array  # (outputs,) float32: Huber's threshold, or the quantile
    emphasis: Array  # (outputs,) float32: a factor on each output's gradient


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
def judge(problem: Problem, outputs: Array, truth: Array, events: int, losses: Array) -> None:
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
