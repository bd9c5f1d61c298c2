"""Sorting millions of numbers. NumPy's plain `sort` is vectorised, and several times as fast as its
`argsort` and `unique`, so these are built on it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def sorted_with_order(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The values in increasing order, and their stable `argsort`."""
    # Integers that sort as the values do (-0 + 0 is 0), with the position as their last bits.
    order = np.add(values, 0, dtype=float).view(np.int64)
    order ^= (order >> 63) & (2**63 - 1)
    position_bits = 2 ** len(values).bit_length() - 1
    order &= ~position_bits
    order |= np.arange(len(values))
    order.sort()
    order &= position_bits
    # Only values that differ in those last bits can be out of place, which a merge sort soon mends.
    values = values[order]
    if np.all(values[1:] >= values[:-1]):
        return values, order
    mended = np.argsort(values, kind="stable")
    values = values[mended]
    return values, order[mended]


def distinct(keys: NDArray[Any]) -> NDArray[Any]:
    """`np.unique` of whole numbers."""
    keys = np.sort(keys)
    is_new = is_first(keys)
    return keys if is_new.all() else keys[is_new]


def is_first(ordered: NDArray[Any]) -> NDArray[np.bool_]:
    """Which of these sorted values differ from the one before."""
    return np.append(np.ones(min(1, len(ordered)), bool), ordered[1:] != ordered[:-1])


def distinct_columns(table: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """`np.unique(table, axis=1, return_inverse=True)`."""
    number = np.zeros(table.shape[1], np.intp)
    for row in table:
        values = np.unique(row)
        number = number * len(values) + np.searchsorted(values, row)
        number = np.searchsorted(distinct(number), number)
    columns = np.empty((len(table), number.max(initial=-1) + 1), table.dtype)
    columns[:, number] = table
    return columns, number
