"""Histograms of gradient and hessian over binned variables, and the best cut that they offer.

An event's gradient and hessian are the high and low fixed-point halves of one int64. Filling is
then one addition, and sums are exact: they do not depend on order or on the number of threads.
"""

from typing import NamedTuple

import numpy as np
from numba import int32, uint32, uint64

from mvatool.events import Array
from mvatool.kernels.intrinsics import prefetch
from mvatool.kernels.jit import inner

# 256 bins, padded so that the histograms of different variables use different cache sets.
STRIDE = 264
# Rows are gathered this many at a time; then four histograms, which fit the fastest cache, are
# filled from them before the next four.
TILE = 1024
PREFETCH_DISTANCE = 32


class Criterion(NamedTuple):
    """What a cut must satisfy, in the fixed-point units of the hessian."""

    l2: float
    min_hessian: float


@inner(allocates=False, forceinline=True)
def unpack(packed: int) -> tuple[int, int]:
    return int32(packed >> 32), int32(packed)


@inner(allocates=False)
def fill(
    histogram: Array, words: Array, packed: Array, rows: Array, tile: Array, tile_packed: Array
) -> None:
    """Fill `histogram` from `rows`. Each of a row's `words` holds the bins of four variables."""
    groups = words.shape[1]
    for i in range(len(histogram)):
        histogram[uint64(i)] = 0
    for start in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - start)
        for k in range(count):
            ahead = rows[uint64(min(start + k + PREFETCH_DISTANCE, len(rows) - 1))]
            prefetch(words, ahead * groups)
            prefetch(words, ahead * groups + groups - 1)
            prefetch(packed, ahead)
            row = rows[uint64(start + k)]
            tile_packed[uint64(k)] = packed[row]
            for group in range(groups):
                tile[uint64(group * (TILE + 16) + k)] = words[row, uint64(group)]
        for group in range(groups):
            four, gathered = histogram[4 * group * STRIDE :], tile[group * (TILE + 16) :]
            for k in range(count):
                word, value = gathered[uint64(k)], tile_packed[uint64(k)]
                for byte in range(4):
                    four[uint64(byte * STRIDE + ((word >> uint32(8 * byte)) & uint32(255)))] += (
                        value
                    )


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
