"""What ROOT accepts, but surely does not read as its writer meant."""

from functools import lru_cache

from mvatool.errors import UserError
from mvatool.formula.nodes import COMPARISONS, Node, bottom_up, constant, unbracketed
from mvatool.formula.printing import shortened, to_text

MASK_ADVICE = (
    "an index is a position, so ROOT would take element 0 or 1 and select nothing. Write "
    "Sum$(x*(cut)) or MaxIf$(x, cut), or select under `objects:`"
)


@lru_cache(maxsize=4096)
def refuse_misreadings(tree: Node, strict: bool = True) -> None:
    """Without `strict`, only what ROOT reads too erratically to be followed."""
    checks = (_chain, _bits, _modulo, _shifts, _index, _cast) if strict else (_shifts,)
    for part in reversed(bottom_up([tree])):
        for advise in checks:
            if advice := advise(part):
                raise UserError(f"'{shortened(to_text(part))}': {advice}")


def _chain(tree: Node) -> str | None:
    if tree.op not in COMPARISONS:
        return None
    left, right = tree.args
    if right.op in COMPARISONS:
        a, first, b, second, c = left, tree.op, right.args[0], right.op, right.args[1]
    elif left.op in COMPARISONS:
        a, first, b, second, c = left.args[0], left.op, left.args[1], tree.op, right
    else:
        return None
    return (
        "ROOT would compare with the 0 or 1 that the other comparison gives. Write "
        f"{to_text(a)} {first} {to_text(b)} && {to_text(b)} {second} {to_text(c)}, or add brackets"
    )


def _bits(tree: Node) -> str | None:
    if tree.op not in ("&", "|") or not any(side.op in COMPARISONS for side in tree.args):
        return None
    left, right = tree.args
    logical = f"{to_text(left)} {tree.op * 2} {to_text(right)}"
    if left.op in COMPARISONS or left.op in ("&", "|"):
        return f"{tree.op} works on bits. To join conditions, write {logical}"
    mask, other = map(to_text, right.args)
    return (
        f"ROOT would compare first. To test bits, write ({to_text(left)} {tree.op} {mask}) "
        f"{right.op} {other}; to join conditions, write {logical}"
    )


def _modulo(tree: Node) -> str | None:
    if tree.op != "%" or tree.args[1].op not in ("*", "/", "%"):
        return None
    dividend, divisor = map(to_text, tree.args)
    first = tree.args[1]
    while first.op in ("*", "/", "%"):
        first = first.args[0]
    rest = divisor.removeprefix(to_text(first))
    return (
        f"ROOT would read {dividend}%({divisor}). Write that, or "
        f"({dividend}%{to_text(first)}){rest}"
    )


def _shifts(tree: Node) -> str | None:
    erratic = {"<": ["<<"], ">": [">>"], "<<": ["<<", ">>"], ">>": ["<<", ">>"]}.get(tree.op)
    if not erratic:
        return None
    first = tree.args[0]
    while first.op in ("+", "-", "negative"):
        first = first.args[-1]
    if first.op not in erratic:
        return None
    left, right = map(to_text, tree.args)
    return f"ROOT groups this shift erratically. Write ({left}) {tree.op} {right}"


def _index(tree: Node) -> str | None:
    if tree.op != "[]":
        return None
    array, position = tree.args[0], unbracketed(tree.args[1])
    if (number := constant(position)) is not None and number < 0:
        name = to_text(array)
        return f"positions start at 0. To count from the end, write {name}[Length$({name}){number}]"
    # Other masks show only in the data, where it is known which branches are arrays.
    return MASK_ADVICE if position.op in COMPARISONS and array in position.args else None


def _cast(tree: Node) -> str | None:
    if tree.op != "cast" or tree.value in ("float", "double", "Float_t", "Double_t"):
        return None
    return f"ROOT ignores the cast ({tree.value}). Write int({to_text(tree.args[0])})"
