"""From the names in an expression to the branches behind them.

A resolved tree says all that there is to compute, with the definitions, the replacements and the
sentinel written into it. So what two expressions or two variations share is the same node.
"""

import math
from collections.abc import Collection as Names
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from mvatool.errors import UserError, located
from mvatool.formula.definitions import Definitions
from mvatool.formula.functions import OPERATIONS
from mvatool.formula.grammar import could_be_title, parse
from mvatool.formula.misreadings import refuse_misreadings
from mvatool.formula.nodes import (
    REDUCTIONS,
    Node,
    bottom_up,
    constant,
    fold,
    node,
    substitute,
    unbracketed,
)

MAX_DEPTH = 50  # of definitions that use definitions
CONSTANTS = {"pi": math.pi, "true": 1, "kTRUE": 1, "false": 0, "kFALSE": 0}
ENTRY, ITERATION = node("Entry$"), node("Iteration$", value="unbound")
SPECIAL = {
    "Entry$": ENTRY,
    "LocalEntry$": ENTRY,
    "Iteration$": ITERATION,
    "Length$": node("Length$", ITERATION),
}
_TRUNCATING = frozenset({"int", "%", "&", "|", "<<", ">>"})


def is_member(name: str, collection: str) -> bool:
    return name.startswith((f"{collection}_", f"{collection}."))


def collection_of(name: str, definitions: Definitions) -> str | None:
    """The defined collection that `name` is an array of."""
    return max((c for c in definitions.objects if is_member(name, c)), key=len, default=None)


def source_name(name: str, collection: str, definitions: Definitions) -> str:
    """`Jet_pt` for `Good_pt`."""
    return definitions.objects[collection].source + name.removeprefix(collection)


@dataclass
class Resolver:
    definitions: Definitions
    available: Names[str]
    replaced: set[str] = field(default_factory=set)  # the replacements that have been used
    _known: dict[tuple[str, float | None], Node] = field(default_factory=dict)
    _collections: dict[str, Node] = field(default_factory=dict)
    _open: list[str] = field(default_factory=list)

    def resolve(self, expression: str, sentinel: float | None = None) -> Node:
        """With `sentinel` in place of the definitions' own."""
        sentinel = self.definitions.missing if sentinel is None else sentinel
        tree = self._expression(expression, sentinel)
        per = self.definitions.per
        return _bind_iteration(tree, *([self.collection(per)] if per else []))

    def collection(self, name: str) -> Node:
        """A node whose value has one element for each object of a collection."""
        if name not in self.definitions.objects:
            return node("source", value=name)
        if name not in self._collections:
            given, sentinel = self.definitions.objects[name], self.definitions.missing
            with self._entering(f"objects '{name}'"):
                source = self.collection(given.source)
                cut, key = (
                    _bind_iteration(self._expression(text, sentinel), source)
                    if text
                    else node("number", value=1)
                    for text in (given.cut, given.sort)
                )
            self._collections[name] = node("objects", source, cut, key, value=name)
        return self._collections[name]

    def _expression(self, expression: str, sentinel: float | None) -> Node:
        return fold(self._parsed(expression), lambda tree, args: self._node(tree, args, sentinel))

    def _parsed(self, expression: str) -> Node:
        if expression in self.available or expression in self.definitions.define:
            return node("name", value=expression)
        try:
            tree = parse(expression)
        except UserError as error:
            if could_be_title(expression):
                return node("unreadable", value=(expression, str(error)))
            raise
        refuse_misreadings(tree, self.definitions.propagate_missing)
        return tree

    def _node(self, tree: Node, args: list[Node], sentinel: float | None) -> Node:
        op = OPERATIONS[tree.op][0] if tree.op in OPERATIONS else tree.op
        if op == "name":
            return self._name(tree.value, sentinel)
        if op in ("()", "cast"):
            return args[0]
        if op in _TRUNCATING:
            args = [node("//", *arg.args) if arg.op == "/" else arg for arg in args]
        if op in REDUCTIONS:
            args = [_bind_iteration(arg, *args) for arg in args]
        if op in ("==", "!=") and sentinel is not None and self.definitions.propagate_missing:
            for side, other in (0, 1), (1, 0):
                if constant(tree.args[other]) == sentinel and self._is_stored(tree.args[side]):
                    is_missing = node("||", node("isnan", args[side]), node("==", *args))
                    return is_missing if op == "==" else node("!", is_missing)
        return node(op, *args, value=tree.value)

    def _is_stored(self, tree: Node) -> bool:
        """Whether it is a branch or an element of one, and so could hold the sentinel."""
        for _ in range(MAX_DEPTH):
            tree = unbracketed(tree)
            tree = tree.args[0] if tree.op == "[]" else tree
            if tree.op != "name" or tree.value not in self.definitions.define:
                break
            tree = self._parsed(self.definitions.define[tree.value])
        return tree.op == "name"

    def _name(self, name: str, sentinel: float | None) -> Node:
        if (name, sentinel) not in self._known:
            self._known[name, sentinel] = self._meaning(name, sentinel)
        return self._known[name, sentinel]

    def _meaning(self, name: str, sentinel: float | None) -> Node:
        definitions = self.definitions
        if name in definitions.replace:
            self.replaced.add(name)
            with located(f"the replacement of '{name}'"):
                tree = self._nominal._expression(definitions.replace[name], sentinel)
            return node("replaced", tree) if tree.args else tree
        if name in definitions.define:
            with self._entering(f"define '{name}'"):
                tree = self._expression(definitions.define[name], sentinel)
            return node("defined", tree) if tree.args else tree  # marked as worth keeping
        if name[:1] == "n" and name[1:] in definitions.objects:
            return node("size", self.collection(name[1:]))
        if collection := collection_of(name, definitions):
            objects = self.collection(collection)
            with self._entering(f"'{name}'"):
                array = self._name(source_name(name, collection, definitions), sentinel)
            return node("member", array, objects, objects.args[0])
        if name not in self.available and name in SPECIAL:
            return SPECIAL[name]
        if name not in self.available and name in CONSTANTS:
            return node("number", value=CONSTANTS[name])
        return node("branch", value=(name, sentinel))

    @cached_property
    def _nominal(self) -> Resolver:
        """Replacements are made all at once, so they are written in terms of the originals."""
        return Resolver(replace(self.definitions, replace={}), self.available)

    @contextmanager
    def _entering(self, definition: str) -> Iterator[None]:
        if definition in self._open:
            cycle = [*self._open[self._open.index(definition) :], definition]
            raise UserError(f"a cycle: {' needs '.join(cycle)}")
        if len(self._open) >= MAX_DEPTH:
            raise UserError(f"{self._open[0]} rests on more than {MAX_DEPTH} other definitions")
        self._open.append(definition)
        try:
            yield
        finally:
            self._open.pop()


def _bind_iteration(tree: Node, *companions: Node) -> Node:
    """Tell `Iteration$` which arrays are looped over with it."""
    if ITERATION not in bottom_up([tree]):
        return tree
    arrays: dict[Node, dict[Node, None]] = {}
    unbound = {ITERATION}
    for part in bottom_up([tree, *companions]):
        if unbound.intersection(part.args) or part is ITERATION:
            unbound.add(part)
            looped = part.args[1:] if part.op == "[]" else part.args
            arrays[part] = {found: None for arg in looped for found in arrays[arg]}
        else:
            arrays[part] = {} if part.op in ("number", "text", "every") else {part: None}
    found = {array: None for root in (tree, *companions) for array in arrays[root]}
    return substitute(tree, {ITERATION: node("Iteration$", *found)})
