"""Exact arithmetic on whole numbers, so that event numbers above 2^53 stay distinct.

It is done in int64 or uint64 where the result fits, and otherwise with Python's integers, so the
result never depends on what else is in the chunk.
"""

import operator
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np

from mvatool.events import Array

ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
LARGEST = 2**1023  # near where a double overflows


def bounds(data: Array) -> tuple[int, int]:
    return (int(data.min()), int(data.max())) if data.size else (0, 0)


def type_for(numbers: Iterable[int]) -> type:
    low, *_, high = sorted([0, 0, *numbers])
    if low > -(2**63) and high < 2**63:
        return np.int64
    return np.uint64 if low == 0 and high < 2**64 else object


def in_one_type(*arrays: Array) -> list[Array]:
    dtype = type_for(bound for data in arrays for bound in bounds(data))
    return [data.astype(dtype, copy=False) for data in arrays]


def arithmetic(op: str, a: Array, b: Array) -> tuple[Array, Array | None]:
    """The sum, difference or product, and where it overflows even a double."""
    calculate, ends = ARITHMETIC[op], (bounds(a), bounds(b))
    dtype = type_for([*ends[0], *ends[1], *(calculate(x, y) for x, y in product(*ends))])
    a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
    result: Array = np.asarray(calculate(a, b), dtype)
    if dtype is not object:
        return result, None
    overflow = np.asarray(abs(result) > LARGEST)
    return in_one_type(np.where(overflow, 0, result))[0], overflow


def divided(a: Array, b: Array) -> tuple[Array, Array]:
    """The quotient and remainder as in C, rounding towards zero. Arbitrary where `b` is 0."""
    a, b = in_one_type(a, b)
    b = np.where(b == 0, np.ones((), b.dtype), b)
    quotient = np.asarray(abs(a) // abs(b), a.dtype)
    if np.any(negative := (a < 0) != (b < 0)):
        quotient = np.where(negative, np.asarray(-quotient, a.dtype), quotient)
    return quotient, np.asarray(a - quotient * b, a.dtype)


def truncated(data: Array) -> tuple[Array, Array | None]:
    """Numbers without their fractions, and where a 64-bit integer cannot hold them."""
    if data.dtype.kind != "f":
        return data, None
    fits = np.abs(data) < np.float64(2**63)
    return np.where(fits, data, 0).astype(np.int64), np.asarray(~fits)


def bits(data: Array) -> Array:
    """The lowest 64 bits, in two's complement."""
    if data.dtype == object:
        return np.asarray(data & (2**64 - 1), np.uint64)
    return data.astype(np.uint64, copy=False)
