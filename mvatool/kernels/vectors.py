"""Short vectors as values, for the loops that the compiler would not vectorise well by itself.

They are LLVM's portable vectors: right on any CPU, and kept in registers where it has them. They
take `+ - * < <= > ==` lane by lane, with a vector or a number on the right; floats also take `/`,
and integers `&` and `>>`, which shifts zeros in. A position counts the elements of a contiguous
array, whatever its shape, and a number of lanes must be a constant.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.lib.stride_tricks import as_strided

from mvatool.events import Array
from mvatool.kernels.intrinsics import element_address

_INT32 = ir.IntType(32)
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# The float32 in a register, to size tiles by. No result may depend on it.
REGISTER = 16 if "+avx512f" in _FEATURES else 8


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")


@register_model(Vector)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def aligned_zeros(shape: int | tuple[int, ...], dtype: type) -> Array:
    """Zeros that start on a cache line, so that no vector lies across two."""
    size = np.dtype(dtype).itemsize * (shape if isinstance(shape, int) else math.prod(shape))
    memory = np.zeros(size + 64, np.uint8)
    first = -memory.ctypes.data % 64
    return memory[first : first + size].view(dtype).reshape(shape)


def flat_table(x: Array) -> tuple[Array, int]:
    """A float32 table as one array, and the distance between its rows; a slice is not copied."""
    in_rows = x.size and x.strides[0] > x.strides[1] == 4
    if x.flags.c_contiguous or not (x.dtype == np.float32 and in_rows and x.flags.behaved):
        return np.require(x, np.float32, ["C", "W"]).ravel(), x.shape[1]
    stride = x.strides[0] // 4
    return as_strided(x, [(len(x) - 1) * stride + x.shape[1]], [4]), stride


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    """A vector as it is, or a number in every lane."""
    if given == wanted:
        return value
    number = context.cast(builder, value, given, wanted.dtype)
    first_lane = builder.insert_element(context.get_value_type(wanted)(None), number, _INT32(0))
    return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(_INT32, wanted.lanes)(None))


@intrinsic(prefer_literal=True)
def full(typing_context: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane."""
    kind = Vector(types.unliteral(value), lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], value, kind)

    return kind(value, lanes), generate


@intrinsic(prefer_literal=True)
def load(typing_context: Any, array: Any, position: Any, lanes: Any) -> Any:
    kind = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = element_address(context, builder, signature, args, 0, kind.lanes)
        pointer = context.get_value_type(kind).as_pointer()
        return builder.load(builder.bitcast(address, pointer), align=1)

    return kind(array, types.intp, lanes), generate


@intrinsic
def store(typing_context: Any, array: Any, position: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = element_address(context, builder, signature, args, 0, vector.lanes)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return types.void(array, types.intp, Vector(array.dtype, vector.lanes)), generate


@intrinsic
def convert(typing_context: Any, vector: Any, dtype: Any) -> Any:
    """Between floats of two sizes, or between integers; true becomes 1."""
    kind = Vector(dtype.dtype, vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wider = getattr(vector.dtype, "bitwidth", 1) < kind.dtype.bitwidth
        if isinstance(kind.dtype, types.Float):
            change = builder.fpext if wider else builder.fptrunc
        else:
            widen = builder.sext if vector.dtype in types.signed_domain else builder.zext
            change = widen if wider else builder.trunc
        return change(args[0], context.get_value_type(kind))

    return kind(vector, dtype), generate


@intrinsic
def where(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true` may also be a number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = _as_vector(context, builder, args[1], if_true, if_false)
        return builder.select(args[0], chosen, args[2])

    return if_false(condition, if_true, if_false), generate


@intrinsic
def look_up(typing_context: Any, table: Any, index: Any) -> Any:
    """`table[index[k]]` in lane k. AVX2 has one instruction for eight lanes of four bytes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found = args[0]
        for lane in map(_INT32, range(table.lanes)):
            entry = builder.extract_element(args[0], builder.extract_element(args[1], lane))
            found = builder.insert_element(found, entry, lane)
        return found

    return table(table, index), generate


@intrinsic
def gather(typing_context: Any, table: Any, start: Any, indices: Any, position: Any) -> Any:
    """`table[start + indices[position + k]]` in lane k of a register, from arrays in memory."""
    kind = Vector(table.dtype, REGISTER)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entries = element_address(context, builder, signature, args, 0)
        first = element_address(context, builder, signature, args, 2, REGISTER)
        found = context.get_value_type(kind)(None)
        for lane in map(_INT32, range(REGISTER)):
            index = builder.load(builder.gep(first, [lane]))
            index = context.cast(builder, index, indices.dtype, types.intp)
            found = builder.insert_element(found, builder.load(builder.gep(entries, [index])), lane)
        return found

    return kind(table, types.intp, indices, types.intp), generate


@intrinsic
def bits(typing_context: Any, condition: Any) -> Any:
    """A uint64 whose bit k says whether lane k is true."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(condition.lanes)), ir.IntType(64))

    return types.uint64(condition), generate


@intrinsic
def lowest_bit(typing_context: Any, word: Any) -> Any:
    """The first lane that is true, from `bits`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.uint64), generate


@intrinsic
def square_root(typing_context: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type])
        name = f"llvm.sqrt.v{vector.lanes}f{vector.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return vector(vector), generate


def _picked(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(lanes))


@intrinsic
def sum_of_lanes(typing_context: Any, vector: Any) -> Any:
    """Of floats, always in the same order: the halves are added until one lane is left."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        while half := sums.type.count // 2:
            halves = (_picked(builder, sums, sums, [*range(k, k + half)]) for k in (0, half))
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, _INT32(0))

    return vector.dtype(vector), generate


@intrinsic
def interleave(typing_context: Any, first: Any, second: Any) -> Any:
    """first[0], second[0], first[1], second[1] and so on, as two vectors."""
    kind, count = types.UniTuple(first, 2), first.lanes

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = [lane + side for lane in range(count) for side in (0, count)]
        halves = [_picked(builder, args[0], args[1], lanes[k : k + count]) for k in (0, count)]
        return context.make_tuple(builder, kind, halves)

    return kind(first, first), generate


def _define(operation: Any, instruction: Callable[..., Any], gives_truth: bool = False) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        def of(left: Any, right: Any) -> Any:
            if isinstance(left, Vector) and (right == left or isinstance(right, types.Number)):
                return Vector(types.boolean, left.lanes) if gives_truth else left
            return None

        return of

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, right = signature.args
        return instruction(
            builder, kind.dtype, args[0], _as_vector(context, builder, args[1], right, kind)
        )


def _arithmetic(name: str) -> Callable[..., Any]:
    def instruction(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):  # A product and a sum may become one instruction.
            return getattr(builder, f"f{name}")(left, right, flags=["contract"])
        return getattr(builder, name)(left, right)

    return instruction


def _comparison(symbol: str) -> Callable[..., Any]:
    def instruction(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, left, right)

    return instruction


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), _arithmetic(_name))
    _define(getattr(operator, f"i{_name}"), _arithmetic(_name))
_define(operator.truediv, _arithmetic("div"))
_define(operator.and_, _arithmetic("and_"))
_define(operator.rshift, _arithmetic("lshr"))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "eq": "=="}.items():
    _define(getattr(operator, _name), _comparison(_symbol), gives_truth=True)
