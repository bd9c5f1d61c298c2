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


def element_address(
    context: Any, builder: Any, signature: Any, args: Any, which: int, lanes: int = 1
) -> Any:
    """Pointer to an element of the array `args[which]`, at position `args[which + 1]`.

    With NUMBA_BOUNDSCHECK=1, `lanes` elements from there on must exist.
    """
    array = context.make_array(signature.args[which])(context, builder, args[which])
    position = context.cast(builder, args[which + 1], signature.args[which + 1], types.intp)
    if context.enable_boundscheck and lanes:
        starts = builder.sub(array.nitems, position.type(lanes - 1))
        cgutils.do_boundscheck(context, builder, position, starts)
    return builder.gep(array.data, [position])


@intrinsic
def count_bits(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """Start to load an element that will soon be read."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(
            element_address(context, builder, signature, args, 0, lanes=0), cgutils.voidptr_t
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
