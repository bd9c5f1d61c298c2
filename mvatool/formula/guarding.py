"""Spell out rule 6 for ROOT, which knows no missing values: when does an expression have one?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mvatool.formula.definitions import Definitions
from mvatool.formula.functions import OPERATIONS
from mvatool.formula.nodes import (
    COMPARISONS,
    REDUCTIONS,
    Node,
    bottom_up,
    constant,
    fold,
    node,
    unbracketed,
)
from mvatool.formula.printing import check_size, to_text
from mvatool.formula.resolving import CONSTANTS, SPECIAL
from mvatool.formula.translation import expanded_tree

# These hand NaN and infinity on, so that a test of their result covers their arguments.
_TRANSPARENT = frozenset({"+", "-", "*", "negative", "abs", "cast"})
_INFINITE = "1e308"
_LOGIC = frozenset({"&&", "||", "?:", "Alt$", "isnan", "isinf", "isfinite"})


@dataclass(frozen=True)
class Guarded:
    """An expression is present where all `guards` hold and ROOT finds `value` finite."""

    value: str
    guards: tuple[str, ...] = ()
    is_finite: bool = False  # always
    is_stored: bool = False  # a branch, or an element of one
    outcomes: tuple[str, str] | None = None  # of && and ||: when it is surely false, and true

    @property
    def checks(self) -> tuple[str, ...]:
        return _joined(self.guards, [] if self.is_finite else [_is_finite(self.value)])

    @property
    def present(self) -> str:
        return f"({' && '.join(self.checks) or 1})"


def guarded(expression: str, definitions: Definitions, optional: bool = False) -> Guarded:
    """ROOT drops an entry that lacks an array element; with `optional` it only fails the guards."""
    sentinel = definitions.missing
    tree = expanded_tree(expression, definitions, to_guard=sentinel is not None)
    optional |= any(_op(part) in _LOGIC or _is_asked(part, sentinel) for part in bottom_up([tree]))

    def combine(part: Node, args: list[Guarded]) -> Guarded:
        op = _op(part)
        check_size([text for arg in args for text in (arg.value, *arg.guards)])
        if op == "name" and (part.value in CONSTANTS or part.value in SPECIAL):
            return Guarded(part.value, is_finite=True)
        if op in ("name", "[]"):
            return _stored(part, args, sentinel, optional)
        if op in ("number", "text", "every", "size", "Length$") or _compares_text(part):
            return Guarded(to_text(part), is_finite=True)
        if _is_asked(part, sentinel) and (stored := [arg for arg in args if arg.is_stored]):
            return _presence(stored[0], wanted=op == "!=")
        if op in _LOGIC:
            return _logic(op, args)
        if op in REDUCTIONS:
            return _reduction(op, *args)
        value, guards = _written(part, args), (a.guards for a in args)
        if op == "()":
            return replace(args[0], value=value)
        if op in _TRANSPARENT:
            return Guarded(value, _joined(*guards), all(a.is_finite for a in args))
        return Guarded(value, _joined(*(a.checks for a in args)), op in {*COMPARISONS, "!"})

    return fold(tree, combine)


def presence(expression: str, definitions: Definitions) -> list[str]:
    """Conditions for ROOT that all hold where the expression is present."""
    return list(guarded(expression, definitions).guards)


def _is_finite(value: str) -> str:
    return f"abs({value}) < {_INFINITE}"


def _op(tree: Node) -> str:
    return OPERATIONS[tree.op][0] if tree.op in OPERATIONS else tree.op


def _is_asked(tree: Node, sentinel: float | None) -> bool:
    """Whether it is `x == -999` or `x != -999`."""
    asks = sentinel is not None and tree.op in ("==", "!=")
    return asks and sentinel in map(constant, tree.args)


def _compares_text(tree: Node) -> bool:
    return any(unbracketed(arg).op == "text" for arg in tree.args)


def _written(tree: Node, args: Sequence[Guarded]) -> str:
    names = (node("name", value=arg.value) for arg in args)
    return to_text(node(tree.op, *names, value=tree.value))


def _joined(*guards: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(guard for some in guards for guard in some))


def _stored(tree: Node, args: list[Guarded], sentinel: float | None, optional: bool) -> Guarded:
    value, guards = _written(tree, args), [g for position in args[1:] for g in position.checks]
    if optional and args and all(position.op == "number" for position in tree.args[1:]):
        value = f"Alt$({value}, {_INFINITE})"
        guards.append(_is_finite(value))
    # A sentinel such as -999.9 is another number once it has been a float32.
    forms = () if sentinel is None else (sentinel, float(np.float32(sentinel)))
    guards += [f"{value} != {repr(form).removesuffix('.0')}" for form in forms]
    return Guarded(value, _joined(guards), is_stored=True)


def _presence(of: Guarded, wanted: bool) -> Guarded:
    return Guarded(of.present if wanted else f"(!{of.present})", is_finite=True)


def _logic(op: str, args: list[Guarded]) -> Guarded:
    if op in ("isnan", "isinf", "isfinite"):
        return _presence(args[0], wanted=op == "isfinite")
    if op == "Alt$":
        op, args = "?:", [_presence(args[0], wanted=True), replace(args[0], guards=()), args[1]]
    a, b, *others = (f"({arg.value})" for arg in args)
    if op == "?:":
        chosen = f"({a} ? {args[1].present} : {args[2].present})"
        return Guarded(f"({a} ? {b} : {others[0]})", (*args[0].checks, chosen), is_finite=True)
    # One side is enough if it decides the result.
    (false_a, true_a), (false_b, true_b) = map(_outcomes, args)
    other = "||" if op == "&&" else "&&"
    false, true = f"({false_a} {other} {false_b})", f"({true_a} {op} {true_b})"
    return Guarded(f"({a} {op} {b})", (f"({false} || {true})",), True, outcomes=(false, true))


def _outcomes(of: Guarded) -> tuple[str, str]:
    return of.outcomes or (f"({of.present} && !({of.value}))", f"({of.present} && ({of.value}))")


def _reduction(op: str, values: Guarded, condition: Guarded | None = None) -> Guarded:
    """A missing element makes the result missing; one whose condition is missing is left out."""
    if condition is None:
        return Guarded(f"{op}({values.value})", (f"Sum$(!{values.present}) == 0",))
    chosen = f"{condition.present} && ({condition.value})"
    guard = f"Sum$({chosen} && !{values.present}) == 0"
    return Guarded(f"{op}({values.value}, {chosen})", (guard,))
