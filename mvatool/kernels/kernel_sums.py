"""Sums of a kernel function over all stored points, a cache-sized tile of them at a time.

An event's sum is the same sequence of operations whichever events come with it.
"""

import numpy as np
from numba import float32, uint64

from mvatool.events import Array
from mvatool.kernels.elementary import exp32
from mvatool.kernels.jit import inner, kernel
from mvatool.kernels.leaves import LEAF, dot_products, squared_distances

TILE_LEAVES = 8
TILE = TILE_LEAVES * LEAF
# Smaller terms than exp(this) are raised to it: products with them would be slow subnormal numbers.
LEAST_EXPONENT = np.float32(-50)


@kernel(allocates=False)
def parzen_sums(
    leaves: Array,
    shapes: Array,
    values: Array,
    events: Array,
    tile: Array,
    sums: Array,
    shift: Array,
) -> None:
    """Add values * exp(log height - falloff * distance^2 - shift) to `sums`.

    The rows of `shapes` are the falloff, the log height, and the log height at distance zero.
    `shift` rises to each event's largest exponent, so that nothing underflows far from the points.
    """
    for first in range(0, len(leaves), TILE_LEAVES):
        start, size = first * LEAF, min(TILE_LEAVES, len(leaves) - first) * LEAF
        falloff, height, own_height = shapes[0, start:], shapes[1, start:], shapes[2, start:]
        for e in range(len(events)):
            for leaf in range(size // LEAF):
                squared_distances(tile, leaf * LEAF, leaves, first + leaf, events[e])
            # The exponents are never positive, and for their negatives floats sort as their bits.
            least, bits = np.float32(-shift[e]).view(np.int32), tile.view(np.int32)
            for j in range(size):
                at = uint64(j)
                apart, same = falloff[at] * tile[at] - height[at], -own_height[at]
                tile[at] = abs(same if tile[at] == 0 else apart)
            for j in range(size):
                least = min(least, bits[uint64(j)])
            top = -np.int32(least).view(np.float32)
            for j in range(size):
                tile[uint64(j)] = exp32(max(-tile[uint64(j)] - top, LEAST_EXPONENT))
            rescale = np.exp(np.float64(shift[e]) - top) if top > shift[e] else 1.0
            for row in range(len(values)):
                sums[e, row] = sums[e, row] * rescale + _dot(tile, values[row, start:], size)
            shift[e] = top


@kernel(allocates=False)
def similarity_sums(
    leaves: Array, values: Array, degree: int, events: Array, tile: Array, sums: Array
) -> None:
    """Add values * similarity to `sums`."""
    for first in range(0, len(leaves), TILE_LEAVES):
        some = leaves[first : first + TILE_LEAVES]
        for e in range(len(events)):
            _similarities(some, degree, events[e], tile)
            for row in range(len(values)):
                sums[e, row] += _dot(tile, values[row, first * LEAF :], len(some) * LEAF)


@kernel(allocates=False)
def similarity_matrix(leaves: Array, degree: int, events: Array, matrix: Array) -> None:
    for e in range(len(events)):
        _similarities(leaves, degree, events[e], matrix[e])


@inner(allocates=False)
def _similarities(leaves: Array, degree: int, event: Array, result: Array) -> None:
    """(1 + point . event)^degree, or for degree 0, exp(-distance^2)."""
    size = len(leaves) * LEAF
    if degree == 0:
        for leaf in range(len(leaves)):
            squared_distances(result, leaf * LEAF, leaves, leaf, event)
        for j in range(size):
            result[uint64(j)] = exp32(max(-result[uint64(j)], LEAST_EXPONENT))
        return
    for leaf in range(len(leaves)):
        dot_products(result, leaf * LEAF, leaves, leaf, event)
    # Held where the power, and sums of such powers, stay finite.
    limit = float32(1e24 ** (1 / degree))
    for j in range(size):
        base = min(max(float32(1) + result[uint64(j)], -limit), limit)
        # By the bits of the degree, since a loop here would not vectorise.
        square = base * base
        power = (base if degree & 1 else float32(1)) * (square if degree & 2 else float32(1))
        result[uint64(j)] = power * (square * square if degree & 4 else float32(1))


@inner(allocates=False, fastmath={"reassoc", "contract"})
def _dot(left: Array, right: Array, size: int) -> float:
    total = float32(0)
    for j in range(size):
        total += left[uint64(j)] * right[uint64(j)]
    return total  # type: ignore[no-any-return]
