"""The per-event steps between one boosted tree and the next."""

from numba import float32, uint64

from mvatool.events import Array
from mvatool.kernels.elementary import exp32, sigmoid32
from mvatool.kernels.jit import kernel


@kernel(allocates=False)
def logistic_gradients(
    log_odds: Array, is_signal: Array, weight: Array, gradient: Array, hessian: Array
) -> None:
    for event in range(len(gradient)):
        i = uint64(event)
        p = sigmoid32(log_odds[i])
        gradient[i] = weight[i] * (p - is_signal[i])
        hessian[i] = weight[i] * max(p * (float32(1) - p), float32(1e-7))


@kernel(allocates=False)
def softmax_gradients(
    logits: Array,
    label: Array,
    weight: Array,
    gradient: Array,
    hessian: Array,
    start: int,
    stop: int,
) -> None:
    """For events `start` to `stop` of the (classes, events) tables."""
    classes = len(logits)
    # Friedman's K / (K - 1) allows for the steps that the other classes take at the same time.
    stiffness = float32(classes / (classes - 1))
    # The last class's rows hold the largest logit and the normalisation until its own turn comes.
    largest, total = gradient[classes - 1], hessian[classes - 1]
    for i in range(uint64(start), uint64(stop)):
        largest[i], total[i] = logits[0, i], 0
    for k in range(1, classes):
        for i in range(uint64(start), uint64(stop)):
            largest[i] = max(largest[i], logits[k, i])
    for k in range(classes):
        for i in range(uint64(start), uint64(stop)):
            total[i] += exp32(logits[k, i] - largest[i])
    for k in range(classes):
        for i in range(uint64(start), uint64(stop)):
            p = exp32(logits[k, i] - largest[i]) / total[i]
            gradient[k, i] = weight[i] * (p - float32(label[i] == k))
            hessian[k, i] = weight[i] * stiffness * max(p * (float32(1) - p), float32(1e-7))


@kernel(allocates=False)
def leaf_quantiles(
    order: Array, values: Array, leaf: Array, weight: Array, wanted: Array, quantiles: Array
) -> None:
    """Find each leaf's value with the `wanted` weight at or below it; `order` sorts the values."""
    for event in order:
        node = leaf[event]
        if wanted[node] > 0:
            wanted[node] -= weight[event]
            quantiles[node] = values[event]


@kernel(allocates=False)
def add_leaves(score: Array, leaf: Array, value: Array) -> None:
    for event in range(len(score)):
        score[uint64(event)] += value[leaf[uint64(event)]]
