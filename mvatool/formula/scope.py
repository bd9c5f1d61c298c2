"""Evaluate expressions over a chunk of entries."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mvatool.errors import UserError, located
from mvatool.events import Array
from mvatool.formula import arrays
from mvatool.formula.columns import unmeasured
from mvatool.formula.definitions import Definitions, Variable
from mvatool.formula.evaluation import Evaluator
from mvatool.formula.integers import in_one_type
from mvatool.formula.names import faults_in
from mvatool.formula.nodes import Node, node
from mvatool.formula.printing import shortened
from mvatool.formula.resolving import Resolver
from mvatool.formula.values import Lists, Value, rescued_within


class Scope:
    """The rows of one chunk: its entries, or with `per` their objects."""

    def __init__(
        self, columns: Mapping[str, Any], entries: range, definitions: Definitions
    ) -> None:
        self.columns, self.entries, self.definitions = columns, entries, definitions
        self._resolver = Resolver(definitions, columns)
        self._evaluator = Evaluator(columns, entries, definitions.propagate_missing)
        self._rescues: dict[str, dict[str, Array]] = {}
        self._passes: dict[str, Array] = {}

    def varied(self, definitions: Definitions) -> "Scope":
        """The same chunk under other definitions. What they leave alone is not computed again."""
        scope = Scope(self.columns, self.entries, definitions)
        if definitions.propagate_missing == self.definitions.propagate_missing:
            scope._evaluator = self._evaluator.sibling()
        return scope

    @property
    def rows(self) -> int:
        return int(self._lists[0].offsets[-1]) if self._lists else len(self.entries)

    @property
    def counts(self) -> Array | None:
        """With `per`, the number of rows of each entry."""
        return self._lists[0].counts if self._lists else None

    def numbers(self, expression: str, missing: float | None = None) -> Array:
        """One float64 per row, NaN where it is missing."""
        return _written(self._value(expression, missing), np.empty(self.rows))

    def table(self, variables: Sequence[Variable]) -> Array:
        """The (variables, rows) float32 table that models take."""
        table = np.empty((len(variables), self.rows), np.float32)
        others = [
            (v, row) for v, row in zip(variables, table, strict=True) if not self._copied(v, row)
        ]
        values = self._evaluator.values([self._tree(v.expr, v.missing) for v, _ in others])
        for variable, row in others:
            value = self._by_row(variable.expr, values)
            _written(value, row)
            can_overflow = value.data.dtype.kind in "fO" and value.data.itemsize > 4
            if can_overflow and self.definitions.propagate_missing:
                np.putmask(row, np.isinf(row), np.nan)
        return table

    def column(self, expression: str) -> Array:
        """One value per row in its own type: a branch as it is, and integers exact.

        Integers with gaps become floats, for the sake of NaN.
        """
        tree = self._tree(expression)
        tree = node("stored", value=tree.value[0]) if tree.op == "branch" else tree
        value = self._by_row(expression, self._evaluator.values([tree]), allow_text=True)
        if value.is_text:
            return value.data if value.missing is None else np.where(value.missing, "", value.data)
        data = in_one_type(value.data)[0] if value.data.dtype == object else value.data
        if data.dtype != object and value.missing is None:
            return np.ascontiguousarray(data)
        return _written(value, np.empty(self.rows, data.dtype if data.dtype.kind == "f" else float))

    def passes(self, cut: str) -> Array:
        """Which rows pass; a cut that ends up missing fails."""
        value = self._value(cut)
        self._passes[cut] = value.without(unmeasured(value.data, None)).passes
        return self._passes[cut].copy()

    def rescued(self, selected: Array | None = None) -> Counter[tuple[str, str]]:
        """How many selected rows ROOT's rescues (x/0, sqrt(-2)) affected, by expression and kind.

        For a cut, the rows that it rejected count too, since the rescue may be why.
        """
        counts: Counter[tuple[str, str]] = Counter()
        for expression, rescues in [*self._rescues.items(), *self._collection_rescues()]:
            counted = np.asarray(True) if selected is None else selected
            if expression in self._passes:
                counted = counted | ~self._passes[expression]
            for kind, mask in rescues.items():
                counts[expression, kind] = int(np.count_nonzero(mask & counted))
        return +counts

    def lined_up(self, values: Array) -> tuple[Array, Array | None]:
        """Floats by row (the last axis) as floats by object in the file, and the file's counts.

        Where `per` is a defined collection, the objects that it leaves out get NaN.
        """
        if not self.definitions.per:
            return values, None
        tree = self._resolver.collection(self.definitions.per)
        while tree.op == "objects":
            chosen, source = self._evaluator.values([tree, tree.args[0]])
            wider = np.full((*values.shape[:-1], len(source.data)), np.nan)
            wider[..., chosen.data] = values
            values, tree = wider, tree.args[0]
        return values, next(self._evaluator.values([tree])).lists[0].counts

    @cached_property
    def _lists(self) -> tuple[Lists, ...]:
        if not (per := self.definitions.per):
            return ()
        with located(f"per: {per}"):
            tree = self._checked(per, self._resolver.collection(per))
            return next(self._evaluator.values([tree])).lists

    def _checked(self, expression: str, tree: Node) -> Node:
        if faults := faults_in(expression, tree, self.definitions, self.columns):
            raise UserError("\n".join(faults))
        return tree

    def _copied(self, variable: Variable, row: Array) -> bool:
        """Fill the row, if the variable is a plain float32 branch: by far the commonest case."""
        column, definitions = self.columns.get(variable.expr), self.definitions
        is_plain = type(column) is np.ndarray and column.ndim == 1 and column.dtype == np.float32
        if not is_plain or definitions.per or variable.expr in definitions.replace:
            return False
        row[:] = column
        if definitions.propagate_missing:
            sentinel = definitions.missing if variable.missing is None else variable.missing
            if (missing := unmeasured(row, sentinel)) is not None:
                np.putmask(row, missing, np.nan)
        return True

    def _tree(self, expression: str, sentinel: float | None = None) -> Node:
        return self._checked(expression, self._resolver.resolve(expression, sentinel))

    def _value(self, expression: str, sentinel: float | None = None) -> Value:
        return self._by_row(expression, self._evaluator.values([self._tree(expression, sentinel)]))

    def _by_row(self, expression: str, values: Iterator[Value], allow_text: bool = False) -> Value:
        """The next of `values`, which is that of `expression`, with one element for each row."""
        lists = self._lists
        with located(f"'{shortened(expression)}'"):
            value = next(values)
            if value.is_text and not allow_text:
                raise UserError('it is text, not a number. Compare it, as in label == "g"')
            if not lists and not self.definitions.propagate_missing:
                value = arrays.as_root_reads(value)
            if value.lists and not lists:
                raise UserError(_not_single(shortened(expression), len(value.lists)))
            value = arrays.fitted(value, lists).filled(lists, len(self.entries))
        if value.rescued:
            known = True if value.missing is None else ~value.missing
            self._rescues[expression] = rescued_within(value, known)
        return value

    def _collection_rescues(self) -> Iterator[tuple[str, Mapping[str, Array]]]:
        """The rows whose objects were selected or sorted with the help of a rescue."""
        for name, tree in self._resolver.collections.items():
            given = self.definitions.objects[name]
            values = self._evaluator.values(tree.args[1:])
            for text, value in zip((given.cut, given.sort), values, strict=True):
                if text and value.rescued:
                    by_entry = arrays.reduced("Sum$", [value], len(self.entries), strict=True)
                    yield text, by_entry.spread(self._lists).rescued


def _not_single(expression: str, depth: int) -> str:
    element = (expression if expression.isidentifier() else "x") + "[0]" * depth
    return (
        f"it is an array, but one value per event is needed. Take an element, as in {element}, "
        f"or reduce it, as in Sum$({expression}) or Max$({expression}), or set `per:`"
    )


def _written(value: Value, out: Array) -> Array:
    # Wide integers go by way of a double, so that their type cannot change how they are rounded.
    is_wide = value.is_integer and value.data.itemsize > 4
    with np.errstate(over="ignore", invalid="ignore"):
        out[:] = value.floats if is_wide else value.data
    if value.missing is not None:
        np.putmask(out, value.missing, np.nan)
    return out
