"""From a parsed tree back to text."""

from mvatool.errors import UserError
from mvatool.formula.nodes import Node, fold

MAX_TEXT = 100_000


def to_text(tree: Node) -> str:
    """The expression, with the brackets that the tree records and no others."""
    return fold(tree, _joined)


def is_infix(tree: Node) -> bool:
    return not tree.op[0].isalpha() and tree.op not in ("()", "[]")


def _joined(tree: Node, parts: list[str]) -> str:
    if sum(map(len, parts)) > MAX_TEXT:
        raise UserError(f"written out, the expression has more than {MAX_TEXT:,} characters")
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
        case "negative" | "!":
            return ("!" if tree.op == "!" else "-") + parts[0]
        case "[]":
            return parts[0] + "".join(f"[{position}]" for position in parts[1:])
        case "size":
            return f"Length$({parts[0]})"
        case "?:":
            return "{} ? {} : {}".format(*parts)
        case "*" | "/" | "^" | "%":
            return tree.op.join(parts)
    return f" {tree.op} ".join(parts) if is_infix(tree) else f"{tree.op}({', '.join(parts)})"
