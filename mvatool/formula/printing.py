"""From a parsed tree back to text."""

import re

from mvatool.errors import UserError
from mvatool.formula.functions import ROOT_SPELLINGS
from mvatool.formula.nodes import Node, fold

MAX_TEXT = 100_000


def to_text(tree: Node, for_root: bool = True) -> str:
    """The expression, with the brackets that the tree records and no others."""
    return fold(tree, _for_root if for_root else _exactly)


def shortened(text: str) -> str:
    """For messages."""
    return text if len(text) <= 200 else f"{text[:150]} ... {text[-45:]}"


def is_infix(tree: Node) -> bool:
    return not tree.op[0].isalpha() and tree.op not in ("()", "[]")


def check_size(parts: list[str]) -> None:
    if sum(map(len, parts)) > MAX_TEXT:
        raise UserError(f"written out, the expression has more than {MAX_TEXT:,} characters")


def _exactly(tree: Node, parts: list[str]) -> str:
    """So that we read it back as the same expression."""
    if tree.op == "name" and not re.fullmatch(r"[^\W\d]\w*(\.\w+)*\$?", tree.value):
        return f"`{tree.value}`"
    if tree.op == "text" and '"' in tree.value:
        return f"'{tree.value}'"
    return f"{parts[0]}.size()" if tree.op == "size" else _for_root(tree, parts)


def _for_root(tree: Node, parts: list[str]) -> str:
    check_size(parts)
    match tree.op:
        case "name" | "number":
            return str(tree.value)
        case "text":
            return f'"{tree.value}"'
        case "every":
            return ""
        case "()":
            return f"({parts[0]})"
        case "cast":
            return parts[0]
        case "negative" | "!":  # ROOT refuses --x and !-x
            operand = f"({parts[0]})" if parts[0].startswith("-") else parts[0]
            return ("!" if tree.op == "!" else "-") + operand
        case "[]":
            return parts[0] + "".join(f"[{position}]" for position in parts[1:])
        case "size":
            return f"Length$({parts[0]})"
        case "?:":
            form = "{} ? ({}) : {}" if tree.args[1].op == "?:" else "{} ? {} : {}"
            return form.format(*parts)
        case "*" | "/" | "^" | "%":
            return tree.op.join(parts)
    if is_infix(tree):
        return f" {tree.op} ".join(parts)
    return f"{ROOT_SPELLINGS.get(tree.op, tree.op)}({', '.join(parts)})"
