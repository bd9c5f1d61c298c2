"""Turn float32 values into one-byte bin numbers, for growing and for scoring trees.

A table of edges has 256 increasing entries, padded with infinity, followed by every 16th of them.
Bin 0 holds the missing values; value x is in bin 1 + (the number of edges below x).
"""

from collections.abc import Sequence

import numpy as np
from numba import uint64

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
def bin_number(table: Array, value: float) -> int:
    start = 16 * count_below_16(table, 256, value)
    return int(start + count_below_16(table, start, value) + (value == value))


@kernel(allocates=False)
def bin_values(values: Array, table: Array, bins: Array) -> None:
    for i in range(len(values)):
        bins[uint64(i)] = bin_number(table, values[uint64(i)])
