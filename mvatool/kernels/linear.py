"""Matrix products whose result for an event does not depend on the events around it."""

from numba import uint64

from mvatool.events import Array
from mvatool.kernels.jit import inner, kernel

# So many events of so many inputs stay in the fastest cache while every output uses them.
BLOCK, INPUTS = 128, 20


@kernel(allocates=False)
def affine(matrix: Array, offset: Array, x: Array, result: Array) -> None:
    """result = matrix @ x + offset. BLAS would round differently at the edge of each chunk.

    An input whose factor is zero plays no part, even if it is missing.
    """
    for start in range(0, x.shape[1], BLOCK):
        events = min(BLOCK, x.shape[1] - start)
        for output in range(len(matrix)):
            total = result[output, start:]
            for i in range(events):
                total[uint64(i)] = offset[output]
        for first in range(0, len(x), INPUTS):
            for output in range(len(matrix)):
                factors = matrix[output, first : first + INPUTS]
                _add_rows(factors, x[first:], start, result[output, start : start + events])


@inner(allocates=False, forceinline=True)
def _add_rows(factors: Array, x: Array, start: int, total: Array) -> None:
    k = 0
    while k < len(factors):
        # Four at a time spare loads and stores, and add in the same order.
        if k + 3 < len(factors) and factors[k] * factors[k + 1] * factors[k + 2] * factors[k + 3]:
            a, b, c, d = x[k, start:], x[k + 1, start:], x[k + 2, start:], x[k + 3, start:]
            fa, fb, fc, fd = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
            for i in range(len(total)):
                at = uint64(i)
                total[at] = total[at] + fa * a[at] + fb * b[at] + fc * c[at] + fd * d[at]
            k += 4
        else:
            factor, values = factors[k], x[k, start:]
            for i in range(len(total) if factor else 0):
                total[uint64(i)] += factor * values[uint64(i)]
            k += 1
