"""Turn float32 values into one-byte bin numbers, for growing and for scoring trees.

Bin 0 holds the missing values; value x is in bin 1 + (the number of edges below x). A table has
256 increasing edges, padded with infinity, in 32 groups of 8. Then comes a search tree over the
groups' last edges, whose level k has 2**k entries and starts at SEARCH_TREE + 2**k.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import int32, uint8, uint64

from mvatool.events import Array
from mvatool.kernels.intrinsics import count_bits
from mvatool.kernels.jit import inner, kernel
from mvatool.kernels.vectors import aligned_zeros, bits, convert, load, look_up, store, where

MAX_EDGES = 254
SEARCH_TREE = 256
BLOCK = 256


class Block(NamedTuple):
    """Working space for up to BLOCK values."""

    values: Array
    group_start: Array
    bins: Array  # output


def make_block() -> Block:
    return Block(*(aligned_zeros(BLOCK, dtype) for dtype in (np.float32, np.int32, np.uint8)))


def edge_tables(edges: Sequence[Array]) -> Array:
    """One table for each increasing list of at most `MAX_EDGES` edges."""
    tables = aligned_zeros((len(edges), SEARCH_TREE + 32), np.float32)
    tables[:] = np.inf
    for table, values in zip(tables, edges, strict=True):
        table[: len(values)] = values
    for width in (1, 2, 4, 8, 16):
        middles = tables[:, 128 // width - 1 : 256 : 256 // width]
        tables[:, SEARCH_TREE + width : SEARCH_TREE + 2 * width] = middles
    return tables


@inner(allocates=False, forceinline=True)
def bin_block(values: Array, count: int, table: Array, block: Block) -> None:
    """Bin the first `count` values into `block.bins`, and rubbish up to a multiple of 32."""
    for i in range(count):
        block.values[uint64(i)] = values[uint64(i)]
    for i in range(0, count, 8):
        x = load(block.values, i, 8)
        group = convert(x > table[SEARCH_TREE + 1], int32)
        for width in (2, 4, 8):
            middle = look_up(load(table, SEARCH_TREE + width, 8), group)
            group = group * 2 + convert(middle < x, int32)
        lower = look_up(load(table, SEARCH_TREE + 16, 8), group & 7)
        upper = look_up(load(table, SEARCH_TREE + 24, 8), group & 7)
        group = group * 2 + convert(where(group > 7, upper, lower) < x, int32)
        store(block.group_start, i, group * 8)
    for i in range(count):
        start, value = block.group_start[uint64(i)], block.values[uint64(i)]
        block.bins[uint64(i)] = start + count_bits(bits(load(table, start, 8) < value))
    for i in range(0, count, 32):
        values_32 = load(block.values, i, 32)
        store(block.bins, i, load(block.bins, i, 32) + convert(values_32 == values_32, uint8))


@kernel(allocates=False)
def bin_values(values: Array, table: Array, block: Block, bins: Array) -> None:
    for start in range(0, len(values), BLOCK):
        count = min(BLOCK, len(values) - start)
        bin_block(values[start:], count, table, block)
        for i in range(count):
            bins[uint64(start + i)] = block.bins[uint64(i)]
