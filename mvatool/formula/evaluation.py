"""Compute resolved trees over the columns of one chunk, each part once."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mvatool.errors import UserError
from mvatool.formula import arrays
from mvatool.formula.columns import unmeasured, value_of
from mvatool.formula.nodes import COMPARISONS, REDUCTIONS, Node, bottom_up
from mvatool.formula.operations import operate
from mvatool.formula.resolving import is_member
from mvatool.formula.values import Lists, Value

# Keeping these costs more, in fresh memory, than computing them again for a later call.
_CHEAP = COMPARISONS | {"+", "-", "*", "/", "^", "!", "&&", "||", "negative", "abs"}
MAX_KEPT_BYTES = 2**28
MAX_OBJECTS = 2**20  # in one entry; a larger `nX` counts something else


@dataclass
class _Store:
    values: dict[Node, Value] = field(default_factory=dict)
    size: int = 0

    def keep(self, part: Node, value: Value) -> None:
        size = 0 if part.op in ("branch", "stored") else value.data.nbytes
        if self.size + size <= MAX_KEPT_BYTES:
            self.values[part] = value
            self.size += size


@dataclass(frozen=True)
class Evaluator:
    columns: Mapping[str, Any]
    entries: range
    strict: bool
    _lists: list[Lists] = field(default_factory=list)
    _common: _Store = field(default_factory=_Store)
    _varied: _Store = field(default_factory=_Store)

    def sibling(self) -> Evaluator:
        """One for another variation. What only one variation needs is freed with it."""
        return replace(self, _varied=_Store())

    def values(self, trees: Sequence[Node]) -> Iterator[Value]:
        """Each tree's value in turn. What only lies on the way is dropped after its last use."""
        live = self._common.values | self._varied.values
        uses = Counter(arg for part in bottom_up(trees, live) for arg in part.args)
        uses.update(trees)

        def use(part: Node) -> Value:
            uses[part] -= 1
            return live[part] if uses[part] else live.pop(part)

        for tree in trees:
            with np.errstate(all="ignore"):
                for part in bottom_up([tree], live):
                    live[part] = self._compute(part, [use(arg) for arg in part.args])
                    if part is tree or part.op not in _CHEAP:
                        (self._varied if part.is_varied else self._common).keep(part, live[part])
            yield use(tree)

    def _compute(self, part: Node, args: list[Value]) -> Value:
        match part.op:
            case "branch":
                return self._branch(*part.value)
            case "stored":
                return value_of(part.value, self.columns[part.value], self._lists)
            case "number" | "text" | "every":
                return Value(np.asarray(part.value), is_text=part.op == "text")
            case "defined" | "replaced":
                return args[0]
            case "Entry$":
                return Value(np.arange(self.entries.start, self.entries.stop))
            case "Iteration$":
                return arrays.iteration(args, self.strict)
            case "[]":
                pairs = zip(part.args[1:], args[1:], strict=True)
                positions = [None if tree.op == "every" else value for tree, value in pairs]
                return arrays.indexed(args[0], positions, self.strict)
            case "size":
                return arrays.size(args[0])
            case "source":
                return self._source(part.value)
            case "objects":
                return arrays.selected(part.value, *args)
            case "member":
                return arrays.member(*args)
        if part.op in REDUCTIONS:
            return arrays.reduced(part.op, args, len(self.entries), self.strict)
        value = operate(part.op, arrays.aligned(args, self.strict), self.strict)
        is_padded = part.op == "Alt$" and len(args[0].lists) == 1 and not args[1].lists
        return replace(value, padding=args[1]) if is_padded else value

    def _branch(self, name: str, sentinel: float | None) -> Value:
        value = value_of(name, self.columns[name], self._lists)
        return value.without(unmeasured(value.data, sentinel)) if self.strict else value

    def _source(self, collection: str) -> Value:
        """The objects of a collection in the file, counted by one of its arrays or by `nJet`."""
        for name in sorted((n for n in self.columns if is_member(n, collection)), key=len):
            if lists := value_of(name, self.columns[name], self._lists).lists:
                break
        else:
            counts = np.asarray(self.columns.get(f"n{collection}", -1))
            if counts.dtype.kind not in "iu" or np.any((counts < 0) | (counts > MAX_OBJECTS)):
                raise UserError(f"'{collection}' is no collection: its branches are not arrays")
            lists = (Lists.of(counts.astype(np.int64)),)
        return Value(np.broadcast_to(0, lists[0].offsets[-1]), lists[:1])
