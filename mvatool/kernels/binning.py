"""Turn float32 values into one-byte bin numbers, for growing and for scoring trees.

A table of edges has 256 increasing entries, padded with infinity, followed by every 16th of them.
Bin 0 holds the missing values; value x is in bin 1 + (the number of edges below x).
"""

from collections.abc import Sequence

import numpy as np
from numba import int32, uint64

from mvatool.events import Array
from mvatool.kernels.intrinsics import count_below_16
from mvatool.kernels.jit import inner, kernel

MAX_EDGES = 254


def edge_tables(edges: Sequence[Array]) -> Array:
    """One table for each increasing list of at most `MAX_EDGES` edges."""
    tables = np.full((len(edges), 256 + 16), np.inf, np.float32)
    for table, values in zip(tables, edges, strict=True):
        table[: len(values)] = values
    tables[:, 256:] = tables[:, 15:256:16]
    return tables


@inner(allocates=False, forceinline=True)
def bin_block(values: Array, count: int, table: Array, bins: Array, shift: int) -> None:
    """Bin numbers plus `shift`. The 16th edges narrow it down for many values at once."""
    for i in range(count):
        group = int32(0)
        for k in range(15):
            group = int32(group + (table[256 + k] < values[uint64(i)]))
        bins[uint64(i)] = group
    for i in range(count):
        start, value = 16 * bins[uint64(i)], values[uint64(i)]
        bins[uint64(i)] = start + count_below_16(table, start, value)
    for i in range(count):
        bins[uint64(i)] += shift + (values[uint64(i)] == values[uint64(i)])


@kernel(allocates=False)
def bin_values(values: Array, table: Array, bins: Array) -> None:
    for start in range(0, len(values), 1024):
        bin_block(values[start:], min(1024, len(values) - start), table, bins[start:], 0)
