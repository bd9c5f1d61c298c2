"""Sequential minimal optimisation of a support vector machine's dual."""

import numpy as np
from numba import float32, uint64

from mvatool.events import Array
from mvatool.kernels.jit import inner, kernel

LEAST_CURVATURE = np.float32(1e-6)


@kernel(allocates=False)
def optimise_pairs(
    matrix: Array,
    beta: Array,
    lower: Array,
    upper: Array,
    residual: Array,
    tolerance: float,
    steps: int,
    scratch: Array,
) -> None:
    """Raise y . beta - beta . matrix . beta / 2, within the bounds and keeping the sum of beta.

    `residual` is the gradient. Each step raises the coefficient with the largest one, and lowers
    the coefficient that then gains most, until no pair's residuals differ by `tolerance`.
    """
    size = len(beta)
    diagonal, may_rise, may_fall, merit = scratch[0], scratch[1], scratch[2], scratch[3]
    for j in range(size):
        diagonal[j], may_rise[j], may_fall[j] = matrix[j, j], beta[j] < upper[j], beta[j] > lower[j]
    floor = residual[0]
    for j in range(size):
        floor = min(floor, residual[j])
    for _ in range(steps):
        for j in range(size):
            merit[uint64(j)] = may_rise[uint64(j)] * max(residual[uint64(j)] - floor, float32(0))
        up = _largest(merit)
        row, top, own = matrix[up], residual[up], diagonal[up]
        for j in range(size):
            at = uint64(j)
            excess = top - residual[at]
            curvature = max(own + diagonal[at] - float32(2) * row[at], LEAST_CURVATURE)
            gain = may_fall[at] * excess * excess / curvature
            merit[at] = gain if excess > float32(tolerance) else float32(0)
        down = _largest(merit)
        if merit[down] == 0 or not may_rise[up]:
            return
        curvature = max(own + diagonal[down] - float32(2) * row[down], LEAST_CURVATURE)
        headroom, legroom = upper[up] - beta[up], beta[down] - lower[down]
        step = min(np.float64((top - residual[down]) / curvature), min(headroom, legroom))
        beta[up] = upper[up] if step == headroom else beta[up] + step
        beta[down] = lower[down] if step == legroom else beta[down] - step
        for j in (up, down):
            may_rise[j], may_fall[j] = beta[j] < upper[j], beta[j] > lower[j]
        other = matrix[down]
        for j in range(size):
            residual[uint64(j)] -= float32(step) * (row[uint64(j)] - other[uint64(j)])


@inner(allocates=False)
def _largest(values: Array) -> int:
    """The position of the largest of some floats that are not negative, through their bits."""
    bits = values.view(np.int32)
    top, position = np.int32(0), np.int32(0)
    for j in range(len(bits)):
        top = max(top, bits[uint64(j)])
    for j in range(len(bits)):
        position = max(position, np.int32(j) if bits[uint64(j)] == top else np.int32(0))
    return int(position)
