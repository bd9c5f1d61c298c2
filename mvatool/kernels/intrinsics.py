"""The few machine operations that numba has no word for.

Each is written in LLVM's portable instructions, so it is right on any CPU and fast where the CPU
has a matching instruction. Positions count elements of a contiguous array, whatever its shape.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32 = ir.IntType(32)


def element_address(context: Any, builder: Any, signature: Any, args: Any, which: int) -> Any:
    """Pointer to an element of the array `args[which]`, at position `args[which + 1]`."""
    array = context.make_array(signature.args[which])(context, builder, args[which])
    position = context.cast(builder, args[which + 1], signature.args[which + 1], types.intp)
    return builder.gep(array.data, [position])


def as_vector(builder: Any, address: Any, lanes: int) -> Any:
    return builder.bitcast(address, ir.VectorType(address.type.pointee, lanes).as_pointer())


@intrinsic
def count_below_16(typing_context: Any, array: Any, position: Any, value: Any) -> Any:
    """How many of the 16 float32 elements from `position` on are less than `value`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = element_address(context, builder, signature, args, 0)
        elements = builder.load(as_vector(builder, address, 16), align=1)
        first_lane = builder.insert_element(elements, args[2], _INT32(0))
        values = builder.shuffle_vector(first_lane, first_lane, ir.VectorType(_INT32, 16)(None))
        bits = builder.bitcast(builder.fcmp_ordered("<", elements, values), ir.IntType(16))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(array, position, types.float32), generate


@intrinsic
def add_from_table_8(
    typing_context: Any, total: Any, at: Any, index: Any, index_at: Any, table: Any, table_at: Any
) -> Any:
    """`total[at + k] += table[table_at + index[index_at + k]]` for k < 8; indices are below 8."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        total, index, table = (
            as_vector(builder, element_address(context, builder, signature, args, which), 8)
            for which in (0, 2, 4)
        )
        indices = builder.zext(builder.load(index, align=1), ir.VectorType(_INT32, 8))
        entries = picked = builder.load(table, align=1)
        for lane in map(_INT32, range(8)):
            entry = builder.extract_element(entries, builder.extract_element(indices, lane))
            picked = builder.insert_element(picked, entry, lane)
        builder.store(builder.fadd(builder.load(total, align=1), picked), total, align=1)

    return types.void(total, at, index, index_at, table, table_at), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """Start to load an element that will soon be read."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(
            element_address(context, builder, signature, args, 0), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, position), generate


@intrinsic
def atomic_add(typing_context: Any, array: Any, position: Any, amount: Any) -> Any:
    """Add to an int64 element as one step that all threads see in order; returns its old value."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = element_address(context, builder, signature, args, 0)
        return builder.atomic_rmw("add", address, args[2], "seq_cst")

    return types.int64(array, position, types.int64), generate


yield_processor = types.ExternalFunction("sched_yield", types.intc())
