"""Evaluate expressions over a chunk of entries."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mvatool.errors import UserError, suggest
from mvatool.events import Array
from mvatool.formula.definitions import Definitions, Variable
from mvatool.formula.grammar import names_used, parse

OPERATIONS: dict[str, Any] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "^": np.power, "**": np.power,
    "/": lambda a, b: np.where(b == 0, 0, a / b),
    "%": np.fmod,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "==": np.equal, "!=": np.not_equal,
    "abs": np.abs, "fabs": np.abs, "sin": np.sin, "cos": np.cos, "tan": np.tan, "exp": np.exp,
    "sqrt": lambda a: np.sqrt(np.abs(a)), "log": lambda a: np.log(np.where(a > 0, a, 1)),
    "min": np.minimum, "max": np.maximum, "pow": np.power, "atan2": np.arctan2,
}  # fmt: skip


def branches_needed(
    expressions: Iterable[str], definitions: Definitions, available: Collection[str]
) -> list[str]:
    """The branches to read for these expressions. All that are absent are named in one error."""
    needed = {
        name: None
        for expression in expressions
        for name in ([expression] if expression in available else names_used(expression))
        if name != "Entry$"
    }
    if absent := [name for name in needed if name not in available]:
        raise UserError(" ".join(f"no branch '{n}'. {suggest(n, available)}" for n in absent))
    return list(needed)


class Scope:
    """The rows of one chunk: its entries, or with `per` their objects."""

    def __init__(
        self, columns: Mapping[str, Any], entries: range, definitions: Definitions
    ) -> None:
        self.columns, self.entries, self.definitions = columns, entries, definitions
        self.rows = len(entries)
        self.counts: Array | None = None  # with `per`, the number of rows of each entry
        # How often ROOT's rescues (x/0, sqrt(-2)) were used, by (expression, kind of rescue).
        self.rescues: Counter[tuple[str, str]] = Counter()

    def numbers(self, expression: str, missing: float | None = None) -> Array:
        """One float64 per row, NaN where it is missing."""
        sentinel = self.definitions.missing if missing is None else missing
        with np.errstate(all="ignore"):
            if expression in self.columns:
                values = self._branch(expression, sentinel)
            else:
                values = self._evaluate(parse(expression), sentinel)
        return np.broadcast_to(np.where(np.isfinite(values), values, np.nan), self.rows)

    def table(self, variables: Sequence[Variable]) -> Array:
        """The (variables, rows) float32 table that models take."""
        table = np.empty((len(variables), self.rows), np.float32)
        for row, variable in zip(table, variables, strict=True):
            row[:] = self.numbers(variable.expr, variable.missing)
        return table

    def column(self, expression: str) -> Array:
        """One value per row in its own type: a branch as it is, and integers exact."""
        if expression in self.columns:
            return np.asarray(self.columns[expression])
        if expression == "Entry$":
            return np.arange(self.entries.start, self.entries.stop)
        return self.numbers(expression)

    def passes(self, cut: str) -> Array:
        """Which rows pass; a cut that ends up missing fails."""
        result: Array = np.abs(self.numbers(cut)) > 0
        return result

    def _branch(self, name: str, sentinel: float | None) -> Any:
        values = self.columns[name] if name in self.columns else self.column(name)
        if not isinstance(values, np.ndarray) or values.dtype.kind in "OUT" or values.dtype == "u8":
            return values
        return np.where(np.isfinite(values) & (values != sentinel), values.astype(float), np.nan)

    def _evaluate(self, node: Any, sentinel: float | None) -> Any:
        parts: list[Any] = [
            c if isinstance(c, str) else self._evaluate(c, sentinel) for c in node.children
        ]
        match [node.data, *parts]:
            case ["number", text]:
                return int(text) if text.isdecimal() else np.float64(str(text))
            case ["string", text]:
                return text[1:-1]
            case ["name", name]:
                return self._branch(name.strip("`"), sentinel)
            case ["index", array, position]:
                import awkward as ak

                padded = ak.pad_none(array, int(position) + 1)[:, int(position)]
                return ak.to_numpy(ak.fill_none(ak.values_astype(padded, float), np.nan))
            case ["unary", sign, a]:
                return {"+": a, "-": -a, "!": np.where(np.isnan(a), a, a == 0)}[sign]
            case ["both", a, b]:
                return np.where((a == 0) | (b == 0), 0, np.abs(np.sign(a * b)))
            case ["either", a, b]:
                return np.where((abs(a) > 0) | (abs(b) > 0), 1, a + b)
            case ["binary", a, name, b]:
                return _call(name, a, b)
        return _call(*parts)


def _call(name: str, *arguments: Any) -> Any:
    if name not in OPERATIONS:
        raise UserError(f"unknown function '{name}'. {suggest(name, OPERATIONS)}")
    result = OPERATIONS[name](*arguments)
    for argument in arguments:
        result = np.where(argument != argument, np.nan, result)
    return result
