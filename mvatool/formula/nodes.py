"""Expressions as trees. Nothing here recurses, since a long sum is a very deep tree."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
REDUCTIONS = frozenset({"Sum$", "Max$", "Min$", "MaxIf$", "MinIf$", "Length$"})


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An operator, a function or a leaf. Made by `node`, so that equal trees are one object."""

    op: str
    args: tuple[Node, ...]
    value: Any  # the number, text or name of a leaf
    is_varied: bool  # whether it depends on a variation's replacement


_NODES: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()
_LOCK = Lock()


def node(op: str, *args: Node, value: Any = None) -> Node:
    is_varied = op == "replaced" or any(arg.is_varied for arg in args)
    with _LOCK:
        return _NODES.setdefault((op, args, value), Node(op, args, value, is_varied))


def bottom_up(roots: Iterable[Node], skip: Container[Node] = ()) -> list[Node]:
    """Each node once, after its arguments, without entering those in `skip`."""
    order: dict[Node, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        current, entered = stack.pop()
        if entered:
            order[current] = None
        elif current not in order and current not in skip:
            stack.append((current, True))
            stack.extend((arg, False) for arg in reversed(current.args))
    return list(order)


def fold[Result](root: Node, combine: Callable[[Node, list[Result]], Result]) -> Result:
    """`combine` each node with the results for its arguments."""
    results: dict[Node, Result] = {}
    for current in bottom_up([root]):
        results[current] = combine(current, [results[arg] for arg in current.args])
    return results[root]


def substitute(root: Node, replacements: dict[Node, Node]) -> Node:
    return fold(root, lambda n, args: replacements.get(n) or node(n.op, *args, value=n.value))


def leaves(root: Node, op: str) -> list[Any]:
    """The values of the leaves of one kind, from left to right."""
    return [current.value for current in bottom_up([root]) if current.op == op]


def unbracketed(tree: Node) -> Node:
    while tree.op == "()":
        tree = tree.args[0]
    return tree


def constant(tree: Node) -> float | None:
    """The number that a literal, perhaps signed or in brackets, stands for."""
    sign = 1
    while tree.op in ("()", "negative"):
        sign, tree = -sign if tree.op == "negative" else sign, tree.args[0]
    return sign * tree.value if tree.op == "number" else None
