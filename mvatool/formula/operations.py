"""Operations that work element by element, on values that are already aligned.

With `strict`, NaN and infinity are missing, and logic is three-valued. Without it they are numbers,
and only what has no value at all is missing, which makes the whole expression missing, as in ROOT.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.formula import integers
from mvatool.formula.columns import unmeasured
from mvatool.formula.functions import FUNCTIONS
from mvatool.formula.values import Value, any_of, merged, rescued_within, shaped

COMPARE: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
BITWISE = {"&": np.bitwise_and, "|": np.bitwise_or, "<<": np.left_shift, ">>": np.right_shift}
REAL = {"+": np.add, "-": np.subtract, "*": np.multiply}
ZERO = Value(np.asarray(0))


def operate(op: str, args: Sequence[Value], strict: bool) -> Value:
    value = _dispatch(op, args, strict)
    return value.without(unmeasured(value.data, None)) if strict else value


def _dispatch(op: str, args: Sequence[Value], strict: bool) -> Value:
    if op in FUNCTIONS:
        return _call(op, args)
    if op in COMPARE:
        return _compare(op, *args)
    if op in REAL:
        return _arithmetic(op, *args)
    if op in BITWISE:
        return _bitwise(op, *args)
    match op:
        case "&&" | "||":
            return _logic(op == "||", args[0], args[1], strict)
        case "?:":
            return _choice(args[0], args[1], args[2], strict)
        case "isnan" | "isinf" | "isfinite":
            return _test(op, args[0], strict)
        case "min" | "max":
            a, b = _in_one_type(*args)
            return _result(np.where(b < a if op == "min" else a < b, b, a), args)
    return OTHERS[op](*args)


def _result(
    data: Any,
    args: Sequence[Value],
    undefined: Array | None = None,
    rescued: Mapping[str, Array] | None = None,
) -> Value:
    """Missing where any argument is, and affected by every rescue that affects one of them."""
    data = np.asarray(data)
    lists = max((arg.lists for arg in args), key=len, default=())
    missing = shaped(any_of(arg.missing for arg in args), data)
    rescues = merged([*(arg.rescued for arg in args), rescued or {}], data)
    return Value(data, lists, missing, rescues).without(undefined)


def _in_one_type(*args: Value) -> list[Array]:
    if all(arg.is_integer for arg in args):
        return integers.in_one_type(*(arg.data for arg in args))
    return [arg.floats for arg in args]


def _call(name: str, args: Sequence[Value]) -> Value:
    function, numbers = FUNCTIONS[name], [arg.floats for arg in args]
    rescued = {function.rescue: function.is_rescued(*numbers)} if function.is_rescued else {}
    return _result(function.calculate(*numbers), args, rescued=rescued)


def _compare(op: str, a: Value, b: Value) -> Value:
    if a.is_text and b.is_text and op in ("==", "!="):
        return _result(COMPARE[op](a.data, b.data), (a, b))
    if not (a.data.size and b.data.size):  # a table without rows cannot show a column's type
        return _result(np.zeros(0, bool), (a, b))
    if a.is_text != b.is_text:
        raise UserError("it compares text with a number. Text goes in quotes, and numbers do not")
    if a.is_integer and b.is_integer:
        return _result(COMPARE[op](a.data, b.data), (a, b))
    # One double is enough: NumPy widens the other side as it goes.
    x, y = (a.floats, b.numbers) if a.data.ndim == 0 else (a.numbers, b.floats)
    return _result(COMPARE[op](x, y), (a, b))


def _arithmetic(op: str, a: Value, b: Value) -> Value:
    if a.is_integer and b.is_integer:
        data, overflow = integers.arithmetic(op, a.data, b.data)
    else:
        data, overflow = REAL[op](a.numbers, b.numbers, dtype=float, casting="unsafe"), None
    value = _result(data, (a, b), overflow)
    return _unless_decided(value, a, b, False) if op == "*" else value


def _divide(a: Value, b: Value) -> Value:
    data, by_zero = np.divide(a.numbers, b.numbers, dtype=float, casting="unsafe"), b.data == 0
    if not np.any(by_zero):
        return _result(data, (a, b))
    rescued = {"division by zero": np.asarray(by_zero)}
    return _result(np.where(by_zero, 0.0, data), (a, b), rescued=rescued)


def _whole_quotient(a: Value, b: Value) -> Value:
    """`a/b` where its fraction is about to be dropped, so that `event/10%10` is exact."""
    value = _divide(a, b)
    if not (a.is_integer and b.is_integer):
        return value
    quotient = integers.divided(a.data, b.data)[0]
    return replace(value, data=np.where(b.data == 0, np.zeros((), quotient.dtype), quotient))


def _power(a: Value, b: Value) -> Value:
    if b.data.ndim == 0 and b.is_integer:
        exponent = int(b.data)
        if a.data.ndim == 0 and a.is_integer and 0 <= exponent < 64 and abs(int(a.data)) < 2**16:
            return _result(
                integers.in_one_type(np.array(int(a.data) ** exponent, object))[0], (a, b)
            )
        if exponent == 2:
            return _result(np.square(a.numbers, dtype=float, casting="unsafe"), (a, b))
    return _result(np.power(a.floats, b.floats), (a, b))


def _int(a: Value) -> Value:
    data, too_large = integers.truncated(a.numbers)
    return _result(data, [a], too_large)


def _modulo(a: Value, b: Value) -> Value:
    a, b = _int(a), _int(b)
    return _result(integers.divided(a.data, b.data)[1], (a, b), np.asarray(b.data == 0))


def _bitwise(op: str, a: Value, b: Value) -> Value:
    a, b = _int(a), _int(b)
    x, y = integers.bits(a.data), integers.bits(b.data)
    return _result(BITWISE[op](x, y), (a, b), np.asarray(y > 63) if op in ("<<", ">>") else None)


def _abs(a: Value) -> Value:
    data = integers.in_one_type(a.data)[0] if a.is_integer else a.numbers
    return _result(np.asarray(np.abs(data), data.dtype), [a])


def _negative(a: Value) -> Value:
    return _arithmetic("-", ZERO, a) if a.is_integer else _result(-a.numbers, [a])


def _strstr(text: Value, part: Value) -> Value:
    if text.data.size and not (text.is_text and part.is_text):
        raise UserError('strstr needs text, as in strstr(name, "part")')
    return _result(np.strings.find(text.data.astype(str), part.data.astype(str)) >= 0, (text, part))


def _decides(value: Value, outcome: bool) -> Array:
    """Where a value is known to be this true or false."""
    equal = value.truth if outcome else ~value.truth
    return equal if value.missing is None else equal & ~value.missing


def _logic(decisive: bool, a: Value, b: Value, strict: bool) -> Value:
    """`||`, which one true side decides, or `&&`, which one false side does."""
    decided = _decides(a, decisive) | _decides(b, decisive)
    value = _result(decided if decisive else ~decided, (a, b))
    if strict and value.missing is not None:
        value = replace(value, missing=None).without(value.missing & ~decided)
    return _unless_decided(value, a, b, decisive)


def _unless_decided(value: Value, a: Value, b: Value, decisive: bool) -> Value:
    """Forget the rescues on one side where the other decides without any: `n>0 && x/n>1`."""
    if not value.rescued:
        return value
    matters = [any_of([~_decides(side, decisive), *side.rescued.values()]) for side in (b, a)]
    return replace(
        value, rescued=merged(map(rescued_within, (a, b), matters, strict=True), value.data)
    )


def _either(first: Array, a: Value, b: Value) -> Value:
    """`a` where `first` holds, and `b` elsewhere."""
    is_text = a.is_text and b.is_text
    x, y = (a.data, b.data) if is_text else _in_one_type(a, b)
    data = np.where(first, x, y)
    gaps = [arm.missing & at for arm, at in ((a, first), (b, ~first)) if arm.missing is not None]
    rescued = merged([rescued_within(a, first), rescued_within(b, ~first)], data)
    return Value(data, max(a.lists, b.lists, key=len), None, rescued, is_text).without(any_of(gaps))


def _choice(condition: Value, a: Value, b: Value, strict: bool) -> Value:
    chosen = _either(condition.truth, a, b)
    value = replace(_result(chosen.data, (condition, chosen)), is_text=chosen.is_text)
    return value if strict else value.without(any_of([a.missing, b.missing]))


def _alternative(a: Value, b: Value) -> Value:
    return _either(np.asarray(True) if a.missing is None else ~a.missing, a, b)


def _test(op: str, a: Value, strict: bool) -> Value:
    if not strict:
        return _result(getattr(np, op)(a.floats), [a])
    missing = np.zeros(a.data.shape, bool) if a.missing is None else a.missing
    return Value(np.asarray(~missing if op == "isfinite" else missing), a.lists)


OTHERS: dict[str, Callable[..., Value]] = {
    "/": _divide,
    "//": _whole_quotient,
    "^": _power,
    "%": _modulo,
    "!": lambda a: _result(~a.truth, [a]),
    "negative": _negative,
    "abs": _abs,
    "int": _int,
    "strstr": _strstr,
    "Alt$": _alternative,
}
