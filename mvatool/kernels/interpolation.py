"""Piecewise-linear functions."""

from numba import uint64

from mvatool.events import Array
from mvatool.kernels.intrinsics import count_bits
from mvatool.kernels.jit import kernel
from mvatool.kernels.vectors import bits, load

GROUP = 16


@kernel(allocates=False)
def interpolate(
    x: Array, coarse: Array, fine: Array, segments: Array, starts: Array, result: Array
) -> None:
    """Evaluate the segment (start, value there, slope) that each x lies in.

    Row k of `x` has the parts of the three tables from `starts[k]` to `starts[k + 1]`. There `fine`
    holds the segments' ends in groups of GROUP, and `coarse` the last of each group; both are
    padded with infinity, to whole groups and beyond the largest end.
    """
    for row in range(len(x)):
        first, last = starts[row, 0], starts[row + 1, 0]
        ends, own = fine[starts[row, 1] :], segments[starts[row, 2] :]
        for i in range(x.shape[1]):
            value, group = x[row, i], 0
            for start in range(first, last, GROUP):
                group += count_bits(bits(load(coarse, start, GROUP) < value))
            k = uint64(GROUP * group + count_bits(bits(load(ends, GROUP * group, GROUP) < value)))
            result[row, i] = own[k, 1] + own[k, 2] * (value - own[k, 0])
