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
from mvatool.formula.names import faults_in
from mvatool.formula.nodes import Node
from mvatool.formula.operations import operate
from mvatool.formula.resolving import Resolver
from mvatool.formula.values import Lists, Value, merged, rescued_within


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
            scope._evaluator = self._evaluator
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
        (value,) = self._values([(expression, missing)])
        return _written(value, np.empty(self.rows))

    def table(self, variables: Sequence[Variable]) -> Array:
        """The (variables, rows) float32 table that models take."""
        table = np.empty((len(variables), self.rows), np.float32)
        values = self._values([(variable.expr, variable.missing) for variable in variables])
        for row, value in zip(table, values, strict=True):
            _written(value, row)
            can_overflow = value.data.dtype.kind in "fO" and value.data.itemsize > 4
            if can_overflow and self.definitions.propagate_missing:
                row[np.isinf(row)] = np.nan
        return table

    def column(self, expression: str) -> Array:
        """One value per row in its own type: a branch as it is, and integers exact."""
        (value,) = self._values([(expression, None)], allow_text=True)
        if value.is_text:
            return value.data if value.missing is None else np.where(value.missing, "", value.data)
        is_stored = self._resolver.resolve(expression).op == "branch"
        stored_gaps = is_stored and not np.ma.is_masked(self.columns.get(expression))
        if value.data.dtype != object and (value.missing is None or stored_gaps):
            return np.ascontiguousarray(value.data)
        return _written(
            value, np.empty(self.rows, np.float32 if value.data.dtype == "f4" else float)
        )

    def passes(self, cut: str) -> Array:
        """Which rows pass; a cut that ends up missing fails."""
        (value,) = self._values([(cut, None)])
        self._passes[cut] = value.without(unmeasured(value.data, None)).passes
        return self._passes[cut].copy()

    @property
    def rescues(self) -> Counter[tuple[str, str]]:
        return self.rescued()

    def rescued(self, selected: Array | None = None) -> Counter[tuple[str, str]]:
        """How many selected rows ROOT's rescues (x/0, sqrt(-2)) affected, by expression and kind.

        For a cut, the rows that it rejected count too, since the rescue may be why.
        """
        counts: Counter[tuple[str, str]] = Counter()
        for expression, rescues in self._rescues.items():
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

    def _values(
        self, requests: Sequence[tuple[str, float | None]], allow_text: bool = False
    ) -> Iterator[Value]:
        """One value per row for each expression and its sentinel."""
        lists = self._lists
        trees = [self._checked(e, self._resolver.resolve(e, sentinel)) for e, sentinel in requests]
        values = self._evaluator.values(trees)
        for expression, _ in requests:
            with located(f"'{expression}'"):
                value = next(values)
                if value.is_text and not allow_text:
                    raise UserError(f'it is text, not a number. Compare it: {expression} == "..."')
                if value.lists and not lists:
                    value = self._single(value, expression)
                value = arrays.fitted(value, lists).filled(lists, len(self.entries))
            if value.rescued:
                known = True if value.missing is None else ~value.missing
                self._rescues[expression] = merged([rescued_within(value, known)], value.data)
            yield value

    def _single(self, array: Value, expression: str) -> Value:
        if array.padding and not self.definitions.propagate_missing:  # ROOT takes the first
            first = arrays.indexed(array, [Value(np.asarray(0))], strict=False)
            return operate("Alt$", [first, array.padding], strict=False)
        index = (expression if expression.isidentifier() else "x") + "[0]" * len(array.lists)
        raise UserError(
            f"it is an array, but one value per event is needed. Take an element, as in {index}, "
            f"or reduce it, as in Sum$({expression}) or Max$({expression}), or set `per:`"
        )


def _written(value: Value, out: Array) -> Array:
    with np.errstate(over="ignore"):
        out[:] = (
            value.floats if value.data.dtype.kind != "f" and value.data.itemsize > 4 else value.data
        )
    if value.missing is not None:
        np.putmask(out, value.missing, np.nan)
    return out
