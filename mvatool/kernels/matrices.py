"""Products of small float32 matrices, in tiles that stay in the vector registers.

Unlike with BLAS, every element is summed in one fixed order, wherever it lies in the matrix, and
nothing is packed first. Matrices are flat arrays whose rows are a multiple of LANES long.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mvatool.events import Array
from mvatool.kernels.jit import inner

LANES = 16
_INT32 = ir.IntType(32)


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned_zeros(rows: int, length: int) -> Array:
    """A float32 table that starts on a cache line."""
    memory = np.zeros(rows * length + LANES, np.float32)
    first = -memory.ctypes.data % (4 * LANES) // 4
    return memory[first : first + rows * length].reshape(rows, length)


def _plain(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """An intrinsic's arguments as pointers and integers."""
    plain = []
    for kind, value in zip(signature.args, args, strict=True):
        if isinstance(kind, types.Array):
            plain.append(context.make_array(kind)(context, builder, value).data)
        elif isinstance(kind, types.BaseTuple):
            plain += cgutils.unpack_tuple(builder, value)
        else:
            plain.append(context.cast(builder, value, kind, types.intp))
    return plain


class _Vectors:
    """Writes LLVM's portable instructions on vectors of float32."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self.builder, self.kind = builder, ir.VectorType(ir.FloatType(), lanes)

    def at(self, data: Any, step: Any, row: Any, column: Any = 0) -> Any:
        """The address `data + step * row + column`."""
        step, row, column = (
            cgutils.intp_t(n) if isinstance(n, int) else n for n in (step, row, column)
        )
        return self.builder.gep(data, [self.builder.add(self.builder.mul(step, row), column)])

    def variable(self, value: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, value)

    def load(self, address: Any) -> Any:
        return self.builder.load(self.builder.bitcast(address, self.kind.as_pointer()), align=4)

    def store(self, vector: Any, address: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(address, self.kind.as_pointer()), align=4)

    def pick(self, first: Any, second: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(lanes))

    def broadcast(self, address: Any) -> Any:
        one = self.builder.insert_element(self.kind(None), self.builder.load(address), _INT32(0))
        return self.pick(one, one, [0] * self.kind.count)

    def add_product(self, total: Any, a: Any, b: Any) -> None:
        product = self.builder.fmul(a, b, flags=["contract"])
        self.builder.store(
            self.builder.fadd(self.builder.load(total), product, flags=["contract"]), total
        )


def _tiles(builder: Any, arguments: Any, first: Any, end: Any, rows: int, lanes: int) -> None:
    """The rows from `first` to `end` of `multiply`, in tiles of `rows` by `lanes`."""
    result, start, a, b, _, depth, width, start_row, a_row, a_step, rectify = arguments
    v, number = _Vectors(builder, lanes), cgutils.intp_t
    with (
        cgutils.for_range_slice(builder, number(0), width, number(lanes)) as (j, _),
        cgutils.for_range_slice(builder, first, end, number(rows)) as (i, _),
    ):
        own = [builder.add(i, number(k)) for k in range(rows)]
        totals = [v.variable(v.load(v.at(start, start_row, row, j))) for row in own]
        with cgutils.for_range(builder, depth) as k:
            right, left = v.load(v.at(b, width, k.index, j)), v.at(a, a_step, k.index)
            for row, total in zip(own, totals, strict=True):
                v.add_product(total, v.broadcast(v.at(left, a_row, row)), right)
        with builder.if_then(builder.icmp_signed("!=", rectify, number(0))):
            for total in totals:
                value, zero = builder.load(total), v.kind(None)
                builder.store(
                    builder.select(builder.fcmp_ordered("<", value, zero), zero, value), total
                )
        for row, total in zip(own, totals, strict=True):
            v.store(builder.load(total), v.at(result, width, row, j))


def _define_multiply(function: Any) -> None:
    # Compiled once for all its callers, and not unrolled: that only costs time to compile.
    function.linkage = "linkonce_odr"
    function.attributes.add("noinline")
    function.attributes.add("optsize")
    builder, number = ir.IRBuilder(function.append_basic_block()), cgutils.intp_t
    rows, width = function.args[4], function.args[6]
    # Six rows fill the registers of AVX2. Fours take an even remainder, and single rows the rest.
    leftover = builder.urem(rows, number(6))
    two_fours = builder.and_(
        builder.icmp_signed("==", leftover, number(2)), builder.icmp_signed(">", rows, number(6))
    )
    leftover = builder.select(two_fours, number(8), leftover)
    sixes_end = builder.sub(rows, leftover)
    fours_end = builder.sub(rows, builder.urem(leftover, number(4)))
    _tiles(builder, function.args, number(0), sixes_end, 6, LANES)
    _tiles(builder, function.args, sixes_end, fours_end, 4, LANES)
    long_rows = builder.icmp_signed("==", builder.urem(width, number(4 * LANES)), number(0))
    with builder.if_else(long_rows) as branches:
        for branch, lanes in zip(branches, (4 * LANES, LANES), strict=True):
            with branch:
                _tiles(builder, function.args, fours_end, rows, 1, lanes)
    builder.ret_void()


@intrinsic
def multiply(
    typing_context: Any,
    result: Any,
    start: Any,
    a: Any,
    b: Any,
    shape: Any,
    steps: Any,
    rectify: Any,
) -> Any:
    """result[i, j] = start[i, j] + the sum over k of a[i, k] * b[k, j].

    `shape` gives the ranges of i, k and j. `steps` gives the distances between the rows of
    `start`, the rows of `a` and the columns of `a`, so that these can be repeated or transposed.
    With `rectify`, negative results become zero.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        arguments = _plain(context, builder, signature, args)
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(builder.module, kind, "mvatool_multiply")
        if function.is_declaration:
            _define_multiply(function)
        builder.call(function, arguments)

    three = types.UniTuple(types.intp, 3)
    return types.void(result, start, a, b, three, three, types.boolean), generate


@intrinsic
def dot_row(typing_context: Any, matrix: Any, row: Any, vector: Any, width: Any) -> Any:
    """`matrix[row] @ vector`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        v = _Vectors(builder, LANES)
        matrix, row, vector, width = _plain(context, builder, signature, args)
        left, total = v.at(matrix, width, row), v.variable(v.kind(None))
        with cgutils.for_range(builder, builder.udiv(width, cgutils.intp_t(LANES))) as loop:
            v.add_product(total, *(v.load(v.at(a, LANES, loop.index)) for a in (left, vector)))
        sums = builder.load(total)
        while (half := sums.type.count // 2) > 0:
            sums = builder.fadd(*(v.pick(sums, sums, [*range(k, k + half)]) for k in (0, half)))
        return builder.extract_element(sums, _INT32(0))

    return types.float32(matrix, row, vector, width), generate


@intrinsic
def copy_lanes(typing_context: Any, to: Any, to_at: Any, source: Any, source_at: Any) -> Any:
    """Copy LANES elements."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        v = _Vectors(builder, LANES)
        to, to_at, source, source_at = _plain(context, builder, signature, args)
        v.store(v.load(v.at(source, source_at, 1)), v.at(to, to_at, 1))

    return types.void(to, to_at, source, source_at), generate


@intrinsic
def _transpose_8(typing_context: Any, to: Any, to_row: Any, source: Any, source_row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        v = _Vectors(builder, 8)
        to, to_row, source, source_row = _plain(context, builder, signature, args)
        rows = [v.load(v.at(source, source_row, k)) for k in range(8)]
        halves = [0, 8, 1, 9, 2, 10, 3, 11], [4, 12, 5, 13, 6, 14, 7, 15]
        for _ in range(3):  # Three perfect shuffles exchange the bits of row and column.
            rows = [v.pick(rows[k], rows[k + 4], half) for k in range(4) for half in halves]
        for k, row in enumerate(rows):
            v.store(row, v.at(to, to_row, k))

    return types.void(to, to_row, source, source_row), generate


@inner(allocates=False)
def transpose(result: Array, matrix: Array, rows: int, width: int) -> None:
    for i in range(0, rows, 8):
        for j in range(0, width, 8):
            _transpose_8(result[j * rows + i :], rows, matrix[i * width + j :], width)
