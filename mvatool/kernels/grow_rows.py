"""The steps of growing a tree that go row by row, each member of the team over its own rows."""

import numpy as np
from numba import float32, int32, int64, uint64

from mvatool.events import Array
from mvatool.kernels.grow_space import PASSENGERS, ROW_BLOCK, SAMPLED, Private, Shared
from mvatool.kernels.jit import inner
from mvatool.kernels.team import mix, wait_for_team

# The absolute gradients, and the hessians, are scaled to this sum, so no sum can overflow 31 bits.
FIXED_POINT_SUM = 2.0**30


@inner(allocates=False, fastmath={"reassoc"})
def fixed_point_scales(
    shared: Shared, rank: int, gradient: Array, hessian: Array
) -> tuple[float, float]:
    sums, team = shared.block_sums, len(shared.splits)
    for block in range(rank, len(sums), team):
        g = h = float32(0)
        for row in range(block * ROW_BLOCK, min((block + 1) * ROW_BLOCK, len(gradient))):
            g += abs(gradient[uint64(row)])
            h += hessian[uint64(row)]
        sums[block, 0], sums[block, 1] = g, h
    wait_for_team(shared.arrivals, team)
    g_total = h_total = 1e-25
    for block in range(len(sums)):
        g_total += sums[block, 0]
        h_total += sums[block, 1]
    return FIXED_POINT_SUM / g_total, FIXED_POINT_SUM / h_total


@inner(allocates=False)
def draw_rows(
    shared: Shared,
    own: Private,
    gradient: Array,
    hessian: Array,
    g_scale: float,
    h_scale: float,
    fraction: float,
    seed: int,
) -> tuple[int, int]:
    """Pack this member's gradients and sort its rows into sampled ones and passengers."""
    packed, sampled_rows, passenger_rows = shared.packed, own.rows[SAMPLED], own.rows[PASSENGERS]
    sampled = passengers = 0
    for start in range(own.rank * ROW_BLOCK, len(shared.leaf), len(shared.splits) * ROW_BLOCK):
        stop = min(start + ROW_BLOCK, len(shared.leaf))
        fitted = max(start, min(stop, len(gradient)))
        weightless = 0
        for row in range(start, fitted):
            # Rounding at random keeps the sum right even where weights are below one unit.
            dither = float32(int32(mix(seed + row) & 0xFFFF)) * float32(2.0**-16)
            g = int32(np.floor(gradient[uint64(row)] * float32(g_scale) + dither))
            h = int32(hessian[uint64(row)] * float32(h_scale) + dither)
            packed[uint64(row)] = (int64(g) << 32) + h
            weightless += (g | h) == 0
        if fraction == 1 and not weightless:
            for k in range(fitted - start):
                sampled_rows[uint64(sampled + k)] = start + k
            sampled += fitted - start
        else:
            for row in range(start, fitted):
                drawn = mix(seed + row) >> 16 < int(fraction * 2**16)
                drawn &= packed[uint64(row)] != 0
                sampled_rows[uint64(sampled)] = passenger_rows[uint64(passengers)] = row
                sampled += drawn
                passengers += not drawn
        for k in range(stop - fitted):
            passenger_rows[uint64(passengers + k)] = fitted + k
        passengers += stop - fitted
    return sampled, passengers


@inner(allocates=False, forceinline=True)
def _goes_right(bin_number: int, cut: int, missing_right: bool) -> bool:
    # Subtracting one wraps the missing values' bin 0 round to the top.
    return ((bin_number - missing_right) & 255) > cut - missing_right


@inner(allocates=False)
def partition(rows: Array, column: Array, cut: int, missing_right: bool, spare: Array) -> int:
    """Put the rows that go left first, keeping their order, and count them."""
    lefts = rights = 0
    for k in range(len(rows)):
        row = rows[uint64(k)]
        right = _goes_right(column[row], cut, missing_right)
        rows[uint64(lefts)] = spare[uint64(rights)] = row
        lefts += 1 - right
        rights += right
    for k in range(rights):
        rows[uint64(lefts + k)] = spare[uint64(k)]
    return lefts


@inner(allocates=False)
def assign_leaves(
    rows: Array, column: Array, cut: int, missing_right: bool, left: int, leaf: Array
) -> None:
    for k in range(len(rows)):
        row = rows[uint64(k)]
        leaf[row] = left + _goes_right(column[row], cut, missing_right)
