"""Histograms of gradient and hessian over binned variables, and the best cut that they offer.

An event's gradient and hessian are the high and low fixed-point halves of one int64. Filling is
then one addition, and sums are exact: they do not depend on order or on the number of threads.
"""

from typing import NamedTuple

import numpy as np
from numba import int32, uint64

from mvatool.events import Array
from mvatool.kernels.intrinsics import prefetch
from mvatool.kernels.jit import inner

# 256 bins, padded so that the histograms of different variables use different cache sets.
STRIDE = 264
# Rows are taken this many at a time, and swept for a few variables after another: so the rows and
# the histograms in use both stay in the fastest cache.
TILE = 256


class Criterion(NamedTuple):
    """What a cut must satisfy, in the fixed-point units of the hessian."""

    l2: float
    min_hessian: float


@inner(allocates=False, forceinline=True)
def unpack(packed: int) -> tuple[int, int]:
    return int32(packed >> 32), int32(packed)


@inner(allocates=False)
def fill(histogram: Array, by_row: Array, packed: Array, rows: Array) -> None:
    """Fill `histogram` from these `rows` of the bins (rows, variables) and of `packed`."""
    for i in range(len(histogram)):
        histogram[uint64(i)] = 0
    for start in range(0, len(rows), TILE):
        done = _sweep(histogram, by_row, packed, rows[start:], 0, 8)
        done = _sweep(histogram, by_row, packed, rows[start:], done, 4)
        done = _sweep(histogram, by_row, packed, rows[start:], done, 2)
        _sweep(histogram, by_row, packed, rows[start:], done, 1)


@inner(allocates=False, forceinline=True)
def _sweep(
    histogram: Array, by_row: Array, packed: Array, rows: Array, first: int, width: int
) -> int:
    """Add a tile, `width` variables at a time from `first` on. Returns the first one left over."""
    variables = by_row.shape[1]
    while first + width <= variables:
        some = histogram[first * STRIDE :]
        for k in range(min(TILE, len(rows))):
            if k + TILE < len(rows):
                ahead = rows[uint64(k + TILE)]
                prefetch(by_row, ahead * variables + first)
                prefetch(packed, ahead)
            row = rows[uint64(k)]
            value = packed[row]
            for step in range(width):
                some[uint64(step * STRIDE + by_row[row, uint64(first + step)])] += value
        first += width
    return first


@inner(allocates=False)
def best_cut(
    left: Array, total: int, shift: int, criterion: Criterion, scores: Array, to_beat: float
) -> tuple[float, int]:
    """The best score above `to_beat` and its position, or -1, for left sides `left[k] + shift`.

    The score is G_L^2 / (H_L + l2) + G_R^2 / (H_R + l2): twice the loss that Newton steps save.
    """
    l2, min_hessian = criterion
    beaten = 0
    for k in range(len(left)):
        g_left, h_left = unpack(left[uint64(k)] + shift)
        g_right, h_right = unpack(total - left[uint64(k)] - shift)
        a, b = np.float64(g_left), np.float64(g_right)
        p, q = np.float64(h_left) + l2, np.float64(h_right) + l2
        score = (a * a * q + b * b * p) / (p * q)
        scores[uint64(k)] = score if np.float64(int32(min(h_left, h_right))) >= min_hessian else 0.0
        beaten += scores[uint64(k)] > to_beat
    position = -1
    if beaten:
        for k in range(len(left)):
            if scores[uint64(k)] > to_beat:
                to_beat, position = scores[uint64(k)], k
    return to_beat, position
