"""Rewrite expressions: for real ROOT, which knows no definitions, or for other branches."""

import re
from collections.abc import Mapping
from functools import cache

from mvatool.errors import UserError
from mvatool.formula.definitions import Definitions
from mvatool.formula.grammar import parse
from mvatool.formula.names import check_definitions
from mvatool.formula.nodes import Node, leaves, node, substitute
from mvatool.formula.printing import is_infix, to_text
from mvatool.formula.resolving import CONSTANTS


def expand(expression: str, definitions: Definitions) -> str:
    """The expression as ROOT can read it, in brackets if it needs them to be an operand.

    ROOT has no words for a selected collection's arrays, nor for an element of a computed array,
    so it refuses what becomes of those.
    """
    return to_text(expanded_tree(expression, definitions))


def expanded_tree(expression: str, definitions: Definitions, to_guard: bool = False) -> Node:
    """With `to_guard`, a count says that it leaves out the objects whose cut is missing."""
    check_definitions(definitions)

    @cache
    def tree_of(text: str) -> Node:
        tree = _tree_or_title(text)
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
            zero = node("number", value=0)
            passes = node("!=", tree_of(counted.cut), zero)
            return node("Sum$", node("Alt$", passes, zero) if to_guard else passes)
        return None

    return tree_of(expression)


def needs_expanding(expression: str, definitions: Definitions) -> bool:
    """Whether it may have words that ROOT lacks."""
    from mvatool.formula.parser import ADDED  # lark is slow to import

    calls = re.findall(r"([\w:]+)\s*\(", expression)
    return bool(definitions.define or definitions.objects or ADDED.keys() & calls)


def substituted(expression: str, replacements: Mapping[str, str]) -> str:
    """The expression, still in our own language, with names replaced all at once."""
    tree = _tree_or_title(expression)
    trees = {n: _tree_or_title(replacements[n]) for n in leaves(tree, "name") if n in replacements}
    operands = {
        node("name", value=name): new if new.op == "name" else node("()", new)
        for name, new in trees.items()
    }
    return to_text(substitute(tree, operands), for_root=False) if operands else expression


def _tree_or_title(text: str) -> Node:
    try:
        return parse(text)
    except UserError:
        return node("name", value=text)
