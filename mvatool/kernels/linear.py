"""Matrix products whose result for an event does not depend on the events around it."""

from numba import uint64

from mvatool.events import Array
from mvatool.kernels.jit import kernel

BLOCK = 128


@kernel(allocates=False)
def affine(matrix: Array, offset: Array, x: Array, result: Array) -> None:
    """result = matrix @ x + offset. BLAS would round differently at the edge of each chunk."""
    for start in range(0, x.shape[1], BLOCK):
        events = min(BLOCK, x.shape[1] - start)
        for output in range(len(matrix)):
            total = result[output, start:]
            for i in range(events):
                total[uint64(i)] = offset[output]
            for variable in range(len(x)):
                factor, values = matrix[output, variable], x[variable, start:]
                if factor != 0:
                    for i in range(events):
                        total[uint64(i)] += factor * values[uint64(i)]
