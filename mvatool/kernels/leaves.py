"""One event against a leaf of stored points, which every method that measures distances shares.

A leaf is (dimensions, LEAF) float32. Its LEAF running results fit in a CPU's vector registers, but
numba would keep them in memory, so these operations are written in LLVM's portable vectors.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mvatool.kernels.intrinsics import as_vector, element_address

LEAF = 64

_LANES = ir.VectorType(ir.FloatType(), LEAF)
_INT32 = ir.IntType(32)


def _broadcast(builder: Any, value: Any) -> Any:
    first_lane = builder.insert_element(_LANES(None), value, _INT32(0))
    return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(_INT32, LEAF)(None))


def _over_dimensions(step: Callable[[Any, Any, Any, Any], Any]) -> Any:
    """`operation(result, at, leaves, leaf, event)`, which fills `result[at : at + LEAF]`.

    Each point's total starts at zero and takes `step(builder, total, point, event)` for every
    dimension. The arrays are contiguous float32.
    """

    @intrinsic
    def operation(
        typing_context: Any, result: Any, at: Any, leaves: Any, leaf: Any, event: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            stored, query = (
                context.make_array(signature.args[k])(context, builder, args[k]) for k in (2, 4)
            )
            rows = as_vector(builder, stored.data, LEAF)
            first_row = builder.gep(rows, [builder.mul(args[3], query.nitems)])
            total = cgutils.alloca_once_value(builder, _LANES(None))
            with cgutils.for_range(builder, query.nitems) as loop:
                points = builder.load(builder.gep(first_row, [loop.index]), align=1)
                value = _broadcast(builder, builder.load(builder.gep(query.data, [loop.index])))
                builder.store(step(builder, builder.load(total), points, value), total)
            target = element_address(context, builder, signature, args, 0, LEAF)
            builder.store(builder.load(total), as_vector(builder, target, LEAF), align=1)

        return types.void(result, at, leaves, types.intp, event), generate

    return operation


def _add_product(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return builder.fadd(total, builder.fmul(left, right, flags=["contract"]), flags=["contract"])


def _add_square(builder: Any, total: Any, points: Any, value: Any) -> Any:
    difference = builder.fsub(value, points)
    return _add_product(builder, total, difference, difference)


def _keep_largest_square(builder: Any, total: Any, points: Any, value: Any) -> Any:
    difference = builder.fsub(value, points)
    square = builder.fmul(difference, difference)
    return builder.select(builder.fcmp_ordered(">", square, total), square, total)


dot_products = _over_dimensions(_add_product)
squared_distances = _over_dimensions(_add_square)
squared_box_distances = _over_dimensions(_keep_largest_square)


@intrinsic
def at_most(typing_context: Any, array: Any, position: Any, limit: Any) -> Any:
    """A uint64 whose bit k says whether float32 element `position + k` is at most `limit`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = element_address(context, builder, signature, args, 0, LEAF)
        address = as_vector(builder, first, LEAF)
        elements, limits = builder.load(address, align=1), _broadcast(builder, args[2])
        return builder.bitcast(builder.fcmp_ordered("<=", elements, limits), ir.IntType(LEAF))

    return types.uint64(array, position, types.float32), generate


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.uint64), generate
