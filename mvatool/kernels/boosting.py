"""The per-event steps between one boosted tree and the next."""

from numba import float32, uint64

from mvatool.events import Array
from mvatool.kernels.elementary import sigmoid32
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
def add_leaves(score: Array, leaf: Array, value: Array) -> None:
    for event in range(len(score)):
        score[uint64(event)] += value[leaf[uint64(event)]]
