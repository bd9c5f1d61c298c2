"""Coordinate descent for the lasso (Friedman, Hastie and Tibshirani) on one-byte terms."""

import numpy as np
from numba import float32, uint64

from mvatool.events import Array
from mvatool.kernels.jit import inner, kernel

SUMS = {"reassoc", "contract"}


@inner(allocates=False, forceinline=True, fastmath=SUMS)
def _dot(term: Array, values: Array) -> float:
    total = float32(0)
    for i in range(len(values)):
        total += float32(term[uint64(i)]) * values[uint64(i)]
    return float(total)


@kernel(allocates=False, fastmath=SUMS)
def correlate(design: Array, values: Array, sums: Array) -> None:
    """`sums = design @ values`."""
    for k in range(len(design)):
        sums[k] = _dot(design[k], values)


@kernel(allocates=False, fastmath=SUMS)
def moments(design: Array, terms: Array, weight: Array, mean: Array, spread: Array) -> None:
    """For these terms: the mean under `weight`, and the weighted sum of squares about it."""
    total = 1e-30
    for value in weight:
        total += value
    for k in terms:
        term, centre, squares = design[k], float32(_dot(design[k], weight) / total), float32(0)
        for i in range(len(weight)):
            squares += (float32(term[uint64(i)]) - centre) ** 2 * weight[uint64(i)]
        mean[k], spread[k] = centre, squares


@kernel(allocates=False, fastmath=SUMS)
def sweep(
    design: Array,
    terms: Array,
    mean: Array,
    spread: Array,
    penalty: Array,
    coefficient: Array,
    gradient: Array,
    hessian: Array,
    score: Array,
) -> float:
    """Minimise the quadratic model of the loss along each centred term in turn.

    Updates `coefficient`, `gradient` (whose sum must be zero) and `score`, and returns about the
    loss that was saved.
    """
    saved = 0.0
    for k in terms:
        term = design[k]
        pull = coefficient[k] * spread[k] - _dot(term, gradient)
        best = np.sign(pull) * max(abs(pull) - penalty[k], 0.0) / (spread[k] + 1e-30)
        step, centre = float32(best - coefficient[k]), float32(mean[k])
        if step != 0:
            coefficient[k] = best
            saved += spread[k] * step * step / 2
            for i in range(len(gradient)):
                change = step * (float32(term[uint64(i)]) - centre)
                gradient[uint64(i)] += change * hessian[uint64(i)]
                score[uint64(i)] += change
    return saved
