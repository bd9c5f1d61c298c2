"""Piecewise-linear functions."""

from numba import uint64

from mvatool.events import Array
from mvatool.kernels.intrinsics import count_bits
from mvatool.kernels.jit import kernel
from mvatool.kernels.vectors import bits, load

GROUP = 16


@kernel(allocates=False)
def interpolate(x: Array, coarse: Array, fine: Array, segments: Array, result: Array) -> None:
    """Evaluate the segment (start, value there, slope) that each x lies in.

    `fine` holds the segments' ends in groups of GROUP, and `coarse` the last of each group; both
    are padded with infinity, to whole groups and beyond the largest end.
    """
    for i in range(len(x)):
        value, group = x[i], 0
        for start in range(0, len(coarse), GROUP):
            group += count_bits(bits(load(coarse, start, GROUP) < value))
        k = uint64(GROUP * group + count_bits(bits(load(fine, GROUP * group, GROUP) < value)))
        result[i] = segments[k, 1] + segments[k, 2] * (value - segments[k, 0])
