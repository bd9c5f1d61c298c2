"""Write expressions for real ROOT, which knows nothing of definitions or of sentinels."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from mvatool.errors import UserError
from mvatool.formula.definitions import Definitions
from mvatool.formula.functions import OPERATIONS
from mvatool.formula.grammar import parse
from mvatool.formula.names import check_definitions
from mvatool.formula.nodes import REDUCTIONS, Node, constant, fold, leaves, node, substitute
from mvatool.formula.printing import check_size, is_infix, to_text
from mvatool.formula.resolving import CONSTANTS, SPECIAL

_NEVER_MISSING = frozenset({"size", "Length$", "isnan", "isinf", "isfinite"})


def expand(expression: str, definitions: Definitions) -> str:
    """The expression as ROOT can read it, in brackets if it needs them to be an operand.

    ROOT has no words for a selected collection's arrays, so `Good_pt` stays as it is.
    """
    return to_text(_expanded(expression, definitions))


def presence(expression: str, definitions: Definitions) -> list[str]:
    """Conditions for ROOT that all hold unless the sentinel makes the expression missing."""
    if definitions.missing is None:
        return []
    known: _Known = fold(_expanded(expression, definitions), partial(_known, definitions.missing))
    return known.conditions


def _expanded(expression: str, definitions: Definitions) -> Node:
    check_definitions(definitions)

    @cache
    def tree_of(text: str) -> Node:
        try:
            tree = parse(text)
        except UserError:  # a column's title
            return node("name", value=text)
        names = ((name, meaning(name)) for name in leaves(tree, "name"))
        tree = substitute(tree, {node("name", value=name): new for name, new in names if new})
        return node("()", tree) if is_infix(tree) or tree.op in ("negative", "cast") else tree

    def meaning(name: str) -> Node | None:
        if name in definitions.define:
            return tree_of(definitions.define[name])
        if name in CONSTANTS and name != "pi":
            return node("number", value=CONSTANTS[name])
        counted = definitions.objects.get(name[1:]) if name[0] == "n" else None
        if counted and counted.cut and counted.source not in definitions.objects:
            return node("Sum$", node("!=", tree_of(counted.cut), node("number", value=0)))
        return None

    return tree_of(expression)


class _Known(NamedTuple):
    """Conditions under which a part of an expression is not missing."""

    conditions: list[str]
    outcomes: tuple[str, str] | None = None  # of && and ||: when it is surely false, and true

    @property
    def text(self) -> str:
        return f"({' && '.join(self.conditions)})" if self.conditions else "1"


def _known(sentinel: float, tree: Node, args: list[_Known]) -> _Known:
    if tree.op == "()":
        return args[0]
    if tree.op not in ("&&", "||") or not any(arg.conditions for arg in args):
        return _Known(_conditions(sentinel, tree, args))
    falses, trues = zip(*map(_outcomes, tree.args, args), strict=True)
    other = "||" if tree.op == "&&" else "&&"
    false, true = f"({f' {other} '.join(falses)})", f"({f' {tree.op} '.join(trues)})"
    return _Known([f"({false} || {true})"], (false, true))


def _outcomes(tree: Node, known: _Known) -> tuple[str, str]:
    text = to_text(tree)
    return known.outcomes or (f"({known.text} && !({text}))", f"({known.text} && ({text}))")


def _conditions(sentinel: float, tree: Node, args: list[_Known]) -> list[str]:
    op = OPERATIONS[tree.op][0] if tree.op in OPERATIONS else tree.op
    inherited = list(dict.fromkeys(condition for arg in args for condition in arg.conditions))
    check_size(inherited)
    if op == "name":
        return [] if tree.value in SPECIAL or tree.value in CONSTANTS else _differs(tree, sentinel)
    if op == "[]":
        return [
            *(c for position in args[1:] for c in position.conditions),
            *_differs(tree, sentinel),
        ]
    if not inherited or op in _NEVER_MISSING or _tests_sentinel(tree, sentinel):
        return []
    if op in REDUCTIONS:
        counted = [_outcomes(cut, args[1])[1] for cut in tree.args[1:]]
        return [f"Sum$({' && '.join([*counted, f'!{args[0].text}'])}) == 0"]
    if op == "?:":
        choice = f"(({to_text(tree.args[0])}) ? {args[1].text} : {args[2].text})"
        return [*args[0].conditions, choice]
    return inherited


def _differs(stored: Node, sentinel: float) -> list[str]:
    """ROOT compares doubles, and a float32 branch holds -999.9 as another double."""
    forms = dict.fromkeys([float(sentinel), float(np.float32(sentinel))])
    return [f"{to_text(stored)} != {str(form).removesuffix('.0')}" for form in forms]


def _tests_sentinel(tree: Node, sentinel: float) -> bool:
    return tree.op in ("==", "!=") and any(
        side.op in ("name", "[]") and constant(other) == sentinel
        for side, other in (tree.args, tree.args[::-1])
    )
