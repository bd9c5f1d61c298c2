"""Products of small float32 matrices, in tiles that stay in the vector registers.

Unlike with BLAS, every element is summed in one fixed order, whichever row it lies in, and
nothing is packed first. Matrices are flat arrays whose rows are a multiple of LANES long.
"""

from functools import cache
from typing import Any, NamedTuple

from numba import float32, uint64

from mvatool.events import Array
from mvatool.kernels.jit import Kernel, inner
from mvatool.kernels.vectors import REGISTER, bits, full, interleave, load, lowest_bit, store, where

LANES = 16
# Six rows of a tile nearly fill the registers, of which AVX-512 has 32 and AVX2 has 16.
TILE = 64 if REGISTER == 16 else LANES
# A sparse product sums a strip of one row at a time, over as many terms as a word has bits.
STRIP, NARROW_STRIP, TERMS = 8 * REGISTER, 64, 64


def row_length(columns: int) -> int:
    """Whole vectors, and one more where the rows would otherwise fight over a few cache sets."""
    vectors = -(-columns // LANES)
    return LANES * (vectors + (vectors % 8 == 0))


class Product(NamedTuple):
    """result[i, j] = start[i, j] + the sum over k of a[i, k] * b[k, j]."""

    rows: int
    depth: int  # the range of k
    columns: int  # rounded up to whole vectors
    row: int  # the distance between the rows of `result`, and of `b`
    start_row: int  # 0 repeats one row
    a_row: int
    a_column: int
    rectify: bool  # negative results become zero
    sparse: bool  # `a` is stored by row, and has so many zeros that skipping them pays


@inner(allocates=False)
def multiply(result: Array, start: Array, a: Array, b: Array, product: Product) -> None:
    """`start` may be `result` itself."""
    j, end = 0, product.columns + LANES - 1
    while product.sparse and j + STRIP <= end:
        _wide_strips(result, start, a, b, product, j)
        j += STRIP
    if product.sparse and j + NARROW_STRIP <= end:
        _narrow_strips(result, start, a, b, product, j)
        j += NARROW_STRIP
    while j + TILE <= end:
        _wide_tiles(result, start, a, b, product, j)
        j += TILE
    while j + LANES <= end:
        _narrow_tiles(result, start, a, b, product, j)
        j += LANES


@cache
def _tiles(lanes: int) -> Kernel:
    def tiles(result: Array, start: Array, a: Array, b: Array, product: Product, j: int) -> None:
        """This many columns from j on, six rows at a time. The last row may be done again."""
        last = product.rows - 1

        def begun(i: int) -> Any:
            return load(start, min(i, last) * product.start_row + j, lanes)

        def left(i: int, k: int) -> Any:
            return a[uint64(min(i, last) * product.a_row + k * product.a_column)]

        def finish(i: int, total: Any) -> None:
            store(result, min(i, last) * product.row + j, total)

        for i in range(0, product.rows, 6):
            t0, t1, t2 = begun(i), begun(i + 1), begun(i + 2)
            t3, t4, t5 = begun(i + 3), begun(i + 4), begun(i + 5)
            for k in range(product.depth):
                right = load(b, k * product.row + j, lanes)
                t0, t1 = t0 + right * left(i, k), t1 + right * left(i + 1, k)
                t2, t3 = t2 + right * left(i + 2, k), t3 + right * left(i + 3, k)
                t4, t5 = t4 + right * left(i + 4, k), t5 + right * left(i + 5, k)
            if product.rectify:
                t0, t1, t2 = _rectified(t0), _rectified(t1), _rectified(t2)
                t3, t4, t5 = _rectified(t3), _rectified(t4), _rectified(t5)
            finish(i, t0)
            finish(i + 1, t1)
            finish(i + 2, t2)
            finish(i + 3, t3)
            finish(i + 4, t4)
            finish(i + 5, t5)

    compiled: Kernel = inner(tiles, allocates=False)
    return compiled


_wide_tiles, _narrow_tiles = _tiles(TILE), _tiles(LANES)


@cache
def _strips(lanes: int) -> Kernel:
    # It takes eight registers of sums to keep the CPU busy, so a narrow strip has two sets.
    two_sums = lanes < STRIP

    def strips(result: Array, start: Array, a: Array, b: Array, product: Product, j: int) -> None:
        """This many columns from j on, skipping zeros. It reads a row past the end of `a`."""

        def term(at: int, first: int, left_to_do: int) -> Any:
            k = lowest_bit(left_to_do)
            return load(b, (first + k) * product.row + j, lanes) * a[uint64(at + k)]

        for first in range(0, product.depth, TERMS):
            terms = min(TERMS, product.depth - first)
            wanted = ~uint64(0) >> uint64(TERMS - terms)
            so_far, so_far_row = (result, product.row) if first else (start, product.start_row)
            zeros = bits(load(a, first, TERMS) == 0)
            for i in range(product.rows):
                at, left_to_do = i * product.a_row + first, wanted & ~zeros
                # The next row's zeros are sought now, so that they are known when it starts.
                zeros = bits(load(a, at + product.a_row, TERMS) == 0)
                total, other = load(so_far, i * so_far_row + j, lanes), full(float32(-0.0), lanes)
                while left_to_do:
                    total += term(at, first, left_to_do)
                    left_to_do &= left_to_do - uint64(1)
                    if two_sums and left_to_do:
                        other += term(at, first, left_to_do)
                        left_to_do &= left_to_do - uint64(1)
                total += other
                if product.rectify and first + terms == product.depth:
                    total = _rectified(total)
                store(result, i * product.row + j, total)

    compiled: Kernel = inner(strips, allocates=False)
    return compiled


_wide_strips, _narrow_strips = _strips(STRIP), _strips(NARROW_STRIP)


@inner(allocates=False, forceinline=True)
def _rectified(vector: Any) -> Any:
    return where(vector < 0, 0, vector)


@inner(allocates=False)
def transpose(result: Array, result_row: int, matrix: Array, row: int, shape: Any) -> None:
    """In squares of eight by eight, so both arrays must reach to the next multiples of eight."""
    for i in range(0, shape[0], 8):
        for j in range(0, shape[1], 8):

            def line(k: int) -> Any:
                return load(matrix, (i + k) * row + j, 8)  # noqa: B023

            square = line(0), line(1), line(2), line(3), line(4), line(5), line(6), line(7)
            for _ in range(3):  # Three perfect shuffles exchange the bits of row and column.
                a, b, c, d, e, f, g, h = square
                square = interleave(a, e) + interleave(b, f) + interleave(c, g) + interleave(d, h)
            for k in range(8):
                store(result, (j + k) * result_row + i, square[k])
