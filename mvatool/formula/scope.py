"""Evaluate expressions over a chunk of entries."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from mvatool.errors import UserError, located
from mvatool.events import Array
from mvatool.formula import arrays
from mvatool.formula.columns import at_sentinel, unmeasured
from mvatool.formula.definitions import Definitions, Variable
from mvatool.formula.evaluation import Evaluator
from mvatool.formula.integers import in_one_type
from mvatool.formula.names import faults_in
from mvatool.formula.nodes import Node, bottom_up, node
from mvatool.formula.printing import shortened
from mvatool.formula.resolving import Resolver
from mvatool.formula.values import Lists, Value, any_of, rescued_within

_PLAIN_TYPES = np.typecodes["AllInteger"] + "?fd"
# By expression and sentinel: its resolved tree, and the defined collections within that.
_Trees = dict[tuple[str | None, float | None], tuple[Node, dict[str, Node]]]


class Scope:
    """The rows of one chunk: its entries, or with `per` their objects."""

    def __init__(
        self, columns: Mapping[str, Any], entries: range, definitions: Definitions
    ) -> None:
        self.columns, self.entries, self.definitions = columns, entries, definitions
        self.gappy: set[str] = set()  # the expressions for which `table` may have given NaN
        self._collections: dict[str, Node] = {}  # the defined ones that have been used
        self._evaluator = Evaluator(columns, entries, definitions.propagate_missing)
        self._rescues: dict[str, dict[str, Array]] = {}
        self._passes: dict[str, Array] = {}

    def varied(self, definitions: Definitions) -> Scope:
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
        branches = [self._plain_branch(variable.expr) for variable in variables]
        computed = [k for k, branch in enumerate(branches) if branch is None]
        if len(computed) < len(variables):
            self._copy(variables, branches, table)
        if computed:
            self._compute([variables[k] for k in computed], [table[k] for k in computed])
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
        tree = self._per_tree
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
            return next(self._evaluator.values([self._per_tree])).lists

    def _plain_branch(self, expression: str) -> Array | None:
        """The numbers of a variable that needs no computing: by far the commonest case."""
        column, definitions = self.columns.get(expression), self.definitions
        if type(column) is not np.ndarray or definitions.per or expression in definitions.replace:
            return None
        return column if column.ndim == 1 and column.dtype.char in _PLAIN_TYPES else None

    def _copy(
        self, variables: Sequence[Variable], branches: Sequence[Array | None], table: Array
    ) -> None:
        """Fill the rows of plain branches, and look closer only at those that seem to have gaps."""
        common = self.definitions.missing
        sentinels = [common if each.missing is None else each.missing for each in variables]
        with np.errstate(over="ignore", invalid="ignore"):
            for k, branch in enumerate(branches):
                table[k] = 0 if branch is None else _for_rounding(branch)
            sound = np.isfinite(table).all(axis=1)
            if sentinels.count(None) < len(sentinels):
                sound &= (table != np.array(sentinels, np.float32)[:, None]).all(axis=1)
        for k in np.flatnonzero(~sound).tolist():
            self.gappy.add(variables[k].expr)
            row, branch, sentinel = table[k], branches[k], sentinels[k]
            if branch is not None and self.definitions.propagate_missing:
                exact = row if branch.dtype.char == "f" else branch
                marked = None if sentinel is None else at_sentinel(exact, sentinel)
                _blank(row, any_of([~np.isfinite(row), marked]))

    def _compute(self, variables: Sequence[Variable], rows: Sequence[Array]) -> None:
        values = self._evaluator.values([self._tree(v.expr, v.missing) for v in variables])
        for variable, row in zip(variables, rows, strict=True):
            _written(self._by_row(variable.expr, values), row)
            if (not_finite := unmeasured(row, None)) is not None:
                self.gappy.add(variable.expr)
                if self.definitions.propagate_missing:  # It may be too large for float32.
                    _blank(row, not_finite)

    @property
    def _per_tree(self) -> Node:
        return self._tree(None)

    def _tree(self, expression: str | None, sentinel: float | None = None) -> Node:
        """The resolved tree of an expression, or for None that of the collection of `per`."""
        if (known := self._trees.get((expression, sentinel))) is None:
            per, resolver = self.definitions.per or "", self._resolver
            tree = (
                resolver.collection(per)
                if expression is None
                else resolver.resolve(expression, sentinel)
            )
            if faults := faults_in(expression or per, tree, self.definitions, self.columns):
                raise UserError("\n".join(faults))
            collections = {part.value: part for part in bottom_up([tree]) if part.op == "objects"}
            known = self._trees[expression, sentinel] = tree, collections
        self._collections |= known[1]
        return known[0]

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self.definitions, self.columns)

    @cached_property
    def _trees(self) -> _Trees:
        return _shared_trees(repr(self.definitions), tuple(self.columns))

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
        for name, tree in self._collections.items():
            given = self.definitions.objects[name]
            values = self._evaluator.values(tree.args[1:])
            for text, value in zip((given.cut, given.sort), values, strict=True):
                if text and value.rescued:
                    by_entry = arrays.reduced("Sum$", [value], len(self.entries), strict=True)
                    yield text, by_entry.spread(self._lists).rescued


@lru_cache(maxsize=256)
def _shared_trees(definitions: str, branches: tuple[str, ...]) -> _Trees:
    """So that an expression is resolved once, and not for every chunk."""
    return {}


def _not_single(expression: str, depth: int) -> str:
    element = (expression if expression.isidentifier() else "x") + "[0]" * depth
    return (
        f"it is an array, but one value per event is needed. Take an element, as in {element}, "
        f"or reduce it, as in Sum$({expression}) or Max$({expression}), or set `per:`"
    )


def _written(value: Value, out: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        out[:] = _for_rounding(value.data)
    _blank(out, value.missing)
    return out


def _for_rounding(data: Array) -> Array:
    """Wide integers go by way of a double, so that their type cannot change their rounding."""
    return data.astype(float) if data.itemsize > 4 and data.dtype.kind != "f" else data


def _blank(floats: Array, missing: Array | None) -> None:
    """`floats[missing] = nan`, without the branches that make that slow on scattered gaps."""
    if missing is not None:
        bits = floats.view(f"u{floats.itemsize}")
        bits *= ~missing
        bits += missing * np.array(np.nan, floats.dtype).view(bits.dtype)
