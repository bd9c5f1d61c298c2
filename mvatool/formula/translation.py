"""Write expressions for real ROOT, which knows nothing of definitions or of sentinels."""

from functools import cache, partial

import numpy as np

from mvatool.errors import UserError
from mvatool.formula.definitions import Definitions
from mvatool.formula.functions import OPERATIONS
from mvatool.formula.grammar import parse
from mvatool.formula.names import check_definitions
from mvatool.formula.nodes import REDUCTIONS, Node, constant, fold, leaves, node, substitute
from mvatool.formula.printing import is_infix, to_text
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
    return fold(_expanded(expression, definitions), partial(_conditions, definitions.missing))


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


def _conditions(sentinel: float, tree: Node, of_args: list[list[str]]) -> list[str]:
    op = OPERATIONS[tree.op][0] if tree.op in OPERATIONS else tree.op
    if op == "name":
        return [] if tree.value in SPECIAL or tree.value in CONSTANTS else _differs(tree, sentinel)
    if op == "[]":
        return [*(c for position in of_args[1:] for c in position), *_differs(tree, sentinel)]
    if not any(of_args) or op in _NEVER_MISSING or _tests_sentinel(tree, sentinel):
        return []
    present = [f"({' && '.join(conditions)})" if conditions else "1" for conditions in of_args]
    if op in REDUCTIONS:
        counted = [f"({to_text(cut)}) && {present[1]}" for cut in tree.args[1:]]
        return [f"Sum$({' && '.join([*counted, f'!{present[0]}'])}) == 0"]
    if op == "?:":
        return [*of_args[0], f"(({to_text(tree.args[0])}) ? {present[1]} : {present[2]})"]
    if op in ("&&", "||"):
        sides = zip(present, map(to_text, tree.args), strict=True)
        decides = [f"{known} && {'!' * (op == '&&')}({side})" for known, side in sides]
        return [f"({' || '.join([' && '.join(present), *decides])})"]
    return list(dict.fromkeys(condition for conditions in of_args for condition in conditions))


def _differs(stored: Node, sentinel: float) -> list[str]:
    """ROOT compares doubles, and a float32 branch holds -999.9 as another double."""
    forms = dict.fromkeys([float(sentinel), float(np.float32(sentinel))])
    return [f"{to_text(stored)} != {str(form).removesuffix('.0')}" for form in forms]


def _tests_sentinel(tree: Node, sentinel: float) -> bool:
    return tree.op in ("==", "!=") and any(
        side.op in ("name", "[]") and constant(other) == sentinel
        for side, other in (tree.args, tree.args[::-1])
    )
