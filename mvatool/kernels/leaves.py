"""One event against a leaf of stored points, which every method that measures distances shares.

A leaf is (dimensions, LEAF) float32, so that its LEAF running results fit in the vector registers.
"""

from typing import Any

from numba import float32

from mvatool.events import Array
from mvatool.kernels.jit import Kernel, inner
from mvatool.kernels.vectors import bits, full, load, store, where

LEAF = 64

_inlined = inner(allocates=False, forceinline=True)


def _over_dimensions(step: Kernel) -> Any:
    """Each point's total starts at zero and becomes `step(total, point, event)` in each."""
    step = _inlined(step)

    def operation(result: Array, at: int, leaves: Array, leaf: int, event: Array) -> None:
        """Fill `result[at : at + LEAF]`."""
        total, position = full(float32(0), LEAF), leaf * len(event) * LEAF
        for value in event:
            total = step(total, load(leaves, position, LEAF), value)
            position += LEAF
        store(result, at, total)

    return _inlined(operation)


@_over_dimensions
def dot_products(total: Any, points: Any, value: float) -> Any:
    return total + points * value


@_over_dimensions
def squared_distances(total: Any, points: Any, value: float) -> Any:
    difference = full(value, LEAF) - points  # This way round, the load is part of the subtraction.
    return total + difference * difference


@_over_dimensions
def squared_box_distances(total: Any, points: Any, value: float) -> Any:
    difference = full(value, LEAF) - points
    square = difference * difference
    return where(square > total, square, total)


@_inlined
def at_most(array: Array, position: int, limit: float) -> Any:
    """A uint64 whose bit k says whether element `position + k` is at most `limit`."""
    return bits(load(array, position, LEAF) <= limit)
